//! The host modules that are read together: who calls a function, and who can change a variable.

use std::cell::RefCell;
use std::rc::Rc;

use inkwell::module::Module;
use rustc_hash::{FxHashMap, FxHashSet};

use super::effects::{self, Effect};
use super::graph::Graph;
use super::{library, prepare};
use crate::llvm::{self, Kind, Layout, Opcode, Value};

pub struct Program {
    pub layout: Layout,
    /// Every defined function.
    pub functions: Vec<Value>,
    /// Whether `main` and every caller in the run were read, so that no others are expected.
    pub is_whole: bool,
    /// The fields of `cudaDeviceProp`, by offset.
    pub properties: FxHashMap<i64, String>,
    /// The number in the name of the architecture that the user or the build gave.
    pub arch: Option<u64>,
    /// By name, in every module.
    namesakes: FxHashMap<String, Vec<Value>>,
    graphs: RefCell<FxHashMap<Value, Rc<Graph>>>,
    effects: RefCell<FxHashMap<Value, Rc<[Vec<Effect>]>>>,
    uses: RefCell<FxHashMap<Value, Rc<Uses>>>,
}

/// What is done with the address of a local or global variable.
#[derive(Default)]
pub struct Uses {
    /// The instructions that may write through it.
    pub writers: Vec<Value>,
    /// The functions that hold a writer or lead to one.
    pub writing: FxHashSet<Value>,
    /// A call through a pointer may be one of those functions.
    pub is_written_indirectly: bool,
    /// It is kept in memory or merged with others, so `writers` is not the whole list.
    pub escapes: bool,
}

impl Program {
    /// The first module is the one whose kernels are asked about.
    pub fn new(modules: &[Module], has_every_caller: bool, arch: Option<u64>) -> Program {
        let all: Vec<Value> = modules.iter().flat_map(llvm::functions).collect();
        let mut namesakes: FxHashMap<String, Vec<Value>> = FxHashMap::default();
        for value in all.iter().copied().chain(modules.iter().flat_map(llvm::globals)).filter(|v| v.is_exported()) {
            namesakes.entry(value.name()).or_default().push(value);
        }
        let functions: Vec<Value> = all.into_iter().filter(|function| !function.is_declaration()).collect();
        let is_whole = has_every_caller && functions.iter().any(|function| function.name() == "main");
        let property = |global: Value| {
            let field = global.name().split_once("__cufix_offset_")?.1.to_owned();
            Some((global.initializer()?.integer()? as i64, field))
        };
        let properties = llvm::globals(&modules[0]).into_iter().filter_map(property).collect();
        let (graphs, effects, uses) = Default::default();
        Program {
            layout: Layout::of(&modules[0]),
            functions,
            is_whole,
            properties,
            arch,
            namesakes,
            graphs,
            effects,
            uses,
        }
    }

    pub fn graph(&self, function: Value) -> Rc<Graph> {
        self.graphs.borrow_mut().entry(function).or_insert_with(|| Rc::new(Graph::new(function))).clone()
    }

    /// By the blocks of the function's graph.
    pub fn effects(&self, function: Value) -> Rc<[Vec<Effect>]> {
        let read = || self.graph(function).insts.iter().map(|insts| effects::of_block(self, insts)).collect();
        self.effects.borrow_mut().entry(function).or_insert_with(read).clone()
    }

    /// The definition of a function or variable that another module only declares.
    pub fn resolve(&self, value: Value) -> Value {
        let namesakes = value.is_declaration().then(|| self.namesakes.get(&value.name())).flatten();
        namesakes.and_then(|all| all.iter().copied().find(|other| !other.is_declaration())).unwrap_or(value)
    }

    /// A definition and its declarations in other modules.
    fn spellings(&self, value: Value) -> Vec<Value> {
        let others = self.namesakes.get(&value.name()).into_iter().flatten().copied();
        others.filter(|&other| other != value && self.resolve(other) == value).chain([value]).collect()
    }

    pub fn callee(&self, call: Value) -> Option<Value> {
        call.called_function().map(|function| self.resolve(function))
    }

    /// The calls that may start the function, and whether it may have others.
    pub fn callers(&self, function: Value) -> (Vec<Value>, bool) {
        let mut calls: Vec<Value> =
            self.spellings(function).into_iter().flat_map(|spelling| spelling.calls().into_iter().rev()).collect();
        let mut is_open = function.is_visible() && !self.is_whole;
        let (mut work, mut seen) = (self.spellings(function), FxHashSet::default());
        while let Some(pointer) = work.pop() {
            for user in seen.insert(pointer).then(|| pointer.users()).into_iter().flatten() {
                match user.opcode() {
                    Some(Opcode::LLVMICmp) => {}
                    Some(Opcode::LLVMPHI | Opcode::LLVMSelect) => work.push(user),
                    Some(Opcode::LLVMCall | Opcode::LLVMInvoke) => {
                        calls.extend((user.callee() == pointer && !calls.contains(&user)).then_some(user));
                        for (index, _) in user.arguments().iter().enumerate().filter(|(_, arg)| **arg == pointer) {
                            let body = self.callee(user).filter(|callee| !callee.is_declaration());
                            let param = body.and_then(|callee| callee.params().get(index).copied());
                            is_open |= param.is_none();
                            work.extend(param);
                        }
                    }
                    _ if user.kind() == Kind::LLVMGlobalAliasValueKind => work.push(user),
                    _ => is_open = true,
                }
            }
        }
        calls.retain(|call| self.graph(call.function()).number(call.block()).is_some());
        (calls, is_open)
    }

    /// Whether the function's address goes anywhere but to a query of the CUDA runtime.
    pub fn is_address_taken(&self, function: Value) -> bool {
        let takes = |spelling: Value, user: Value| match user.called_function() {
            _ if user.kind() == Kind::LLVMGlobalAliasValueKind => user.is_address_taken(),
            Some(callee) => user.arguments().contains(&spelling) && !library::only_names_kernel(&callee.name()),
            None => true,
        };
        self.spellings(function).into_iter().any(|spelling| spelling.users().iter().any(|&user| takes(spelling, user)))
    }

    pub fn uses(&self, variable: Value) -> Rc<Uses> {
        if let Some(known) = self.uses.borrow().get(&variable) {
            return known.clone();
        }
        let is_global = variable.kind() == Kind::LLVMGlobalVariableValueKind;
        let mut work = if is_global { self.spellings(variable) } else { vec![variable] };
        let (mut uses, mut seen) = (Uses::default(), FxHashSet::default());
        while let Some(address) = work.pop() {
            for user in seen.insert(address).then(|| address.users()).into_iter().flatten() {
                match user.opcode() {
                    Some(Opcode::LLVMLoad | Opcode::LLVMICmp) => {}
                    Some(Opcode::LLVMGetElementPtr) => work.push(user),
                    Some(Opcode::LLVMStore) if user.operand(0) != address => uses.writers.push(user),
                    Some(Opcode::LLVMCall | Opcode::LLVMInvoke) => {
                        let callee = self.callee(user);
                        let name = callee.map(Value::name).unwrap_or_default();
                        for (index, _) in user.arguments().iter().enumerate().filter(|(_, arg)| **arg == address) {
                            if library::may_write(&name, index) && !user.passes_by_value(index) {
                                uses.writers.push(user);
                                let body = callee.filter(|f| !f.is_declaration() && !library::is_modelled(&name));
                                work.extend(body.and_then(|callee| callee.params().get(index).copied()));
                            }
                        }
                    }
                    _ => uses.escapes = true,
                }
            }
        }
        if is_global {
            let direct = prepare::with_callers(uses.writers.iter().map(|writer| writer.function()));
            uses.writing = prepare::with_callers(direct.into_iter().flat_map(|function| self.spellings(function)));
            uses.is_written_indirectly = uses.writing.iter().any(|&writer| self.is_address_taken(writer));
        }
        let uses = Rc::new(uses);
        self.uses.borrow_mut().insert(variable, uses.clone());
        uses
    }
}
