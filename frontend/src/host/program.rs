//! The host modules that are read together: what a call runs, and who calls a function.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use cufix_ir::graph::reachable;
use inkwell::module::Module;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::Graph;
use super::models::{self, Model, OutputQuirks};
use super::{library, outside, torch_calls};
use crate::compile::recover::Compiled;
use crate::llvm::{self, Kind, Layout, Opcode, Value};
use crate::names;

pub struct Program {
    pub layout: Layout,
    /// Every defined function.
    pub functions: Vec<Value>,
    /// Whether `main` and every caller in the run were read.
    pub is_whole: bool,
    /// Whether the program has code of its own that was not read.
    pub has_unread_code: bool,
    /// The names that code which did not compile may use.
    pub left_out: FxHashSet<String>,
    /// Whether some tensor's shape is changed in place.
    pub reshapes_tensors: bool,
    /// Whether some pointer is worked out by arithmetic on integers.
    pub computes_pointers: bool,
    /// The fields of `cudaDeviceProp`, by offset.
    pub properties: FxHashMap<i64, String>,
    /// The number in the name of the architecture that the user or the build gave.
    pub arch: Option<u64>,
    pub target: cufix_ir::Target,
    /// The functions that run before `main`.
    pub constructors: FxHashSet<Value>,
    /// Those of the first module.
    variables: Vec<Value>,
    /// By name, in every module.
    by_name: FxHashMap<String, Vec<Value>>,
    callees: FxHashMap<Value, Callee>,
    graphs: RefCell<FxHashMap<Value, Rc<Graph>>>,
}

/// What a call runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Callee {
    Body(Value),
    Known(Model),
    Allocator,
    Launch,
    /// `setjmp` and the like.
    ReturnsTwice,
    /// Declared in a system header. It may keep pointers and call back, but knows none of the program's names.
    Library,
    /// The program's own code, in a file that was not read.
    Unseen,
    Indirect,
}

/// Whether a function has callers beside those that were found.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Callers {
    Seen,
    /// Nothing points to others, but they cannot be ruled out.
    Possible,
    Open,
}

fn is_computed_pointer(inst: Value) -> bool {
    inst.opcode() == Some(Opcode::LLVMIntToPtr)
        && inst.operand(0).opcode().is_some_and(|from| !matches!(from, Opcode::LLVMLoad | Opcode::LLVMPtrToInt))
}

impl Program {
    /// The first module is the one whose kernels are asked about.
    pub fn new(modules: &[Module], sides: &[Arc<Compiled>], has_every_caller: bool, arch: Option<u64>) -> Program {
        let all: Vec<Value> = modules.iter().flat_map(llvm::functions).collect();
        let globals: Vec<Value> = modules.iter().flat_map(llvm::globals).collect();
        let mut by_name: FxHashMap<String, Vec<Value>> = FxHashMap::default();
        for &value in all.iter().chain(&globals).filter(|value| value.is_exported()) {
            by_name.entry(value.name()).or_default().push(value);
        }
        let functions: Vec<Value> = all.iter().copied().filter(|function| !function.is_declaration()).collect();
        let property = |global: &Value| {
            let field = global.name().split_once("__cufix_offset_")?.1.to_owned();
            Some((global.initializer()?.integer()? as i64, field))
        };
        let lists = by_name.get("llvm.global_ctors").into_iter().flatten().filter_map(|list| list.initializer());
        let mut program = Program {
            layout: Layout::of(&modules[0]),
            is_whole: has_every_caller && functions.iter().any(|function| function.name() == "main"),
            has_unread_code: false,
            left_out: outside::named_in_left_out(sides),
            reshapes_tensors: all.iter().any(|function| torch_calls::reshapes(&function.name())),
            computes_pointers: functions.iter().flat_map(|function| function.body()).any(is_computed_pointer),
            properties: globals.iter().filter_map(property).collect(),
            arch,
            target: sides.first().map(|side| side.text.extras.target).unwrap_or_default(),
            constructors: lists.flat_map(Value::operands).filter_map(|entry| entry.element(1)).collect(),
            functions,
            variables: llvm::globals(&modules[0]),
            by_name,
            callees: FxHashMap::default(),
            graphs: RefCell::default(),
        };
        let quirks = OutputQuirks::of(&globals);
        program.callees = all.iter().map(|&function| (function, program.classify(function, quirks))).collect();
        let mut unseen: Vec<Value> = all.into_iter().filter(|it| program.callees[it] == Callee::Unseen).collect();
        // A personality routine is named, and never called.
        unseen.retain(|function| function.users().iter().any(|user| !user.is_function()));
        let in_libraries = outside::in_libraries(sides, &Vec::from_iter(unseen.iter().map(|it| it.name())));
        for function in unseen {
            if function.is_declaration() && in_libraries.contains(&function.name()) {
                program.callees.insert(function, Callee::Library);
            } else {
                program.has_unread_code = true;
            }
        }
        program.has_unread_code |= !program.is_whole;
        program
    }

    fn classify(&self, function: Value, quirks: OutputQuirks) -> Callee {
        let (function, name) = (self.resolve(function), function.name());
        match models::of(&name) {
            _ if library::is_stub(&name) => Callee::Launch,
            // A program may count its allocations in an `operator new` of its own.
            _ if library::is_allocator(&name) && function.is_declaration() => Callee::Allocator,
            _ if function.is_interposable() => Callee::Unseen,
            _ if !function.is_declaration() && !library::is_modelled(&name) => Callee::Body(function),
            Some(_) if quirks.void_model_of(&name) => Callee::Library,
            Some(model) => Callee::Known(model),
            None if library::launch_indirection(&name).is_some() => Callee::Launch,
            None if library::returns_twice(&name) => Callee::ReturnsTwice,
            None if library::within_std(&name).is_some() => Callee::Library,
            None => Callee::Unseen,
        }
    }

    /// What stands on the host for the device's variable with this symbol.
    pub fn variable(&self, symbol: &str) -> Option<Value> {
        self.variables.iter().copied().find(|variable| names::base_symbol(&variable.name()) == symbol)
    }

    pub fn graph(&self, function: Value) -> Rc<Graph> {
        self.graphs.borrow_mut().entry(function).or_insert_with(|| Rc::new(Graph::new(function))).clone()
    }

    /// The definition that the linker would take. A function that several files define stays undefined.
    pub fn resolve(&self, value: Value) -> Value {
        // Each module keeps its own copy of an inline function, but an inline variable is one.
        let is_own = !value.is_declaration() && !value.is_interposable() && (value.is_function() || value.is_strong());
        let Some(all) = (!is_own && value.is_exported()).then(|| self.by_name.get(&value.name())).flatten() else {
            return value;
        };
        let defined = || all.iter().copied().filter(|other| !other.is_declaration());
        match defined().filter(|other| other.is_strong()).collect::<Vec<_>>()[..] {
            [_, _, ..] if value.is_function() => value,
            [strong, ..] => strong,
            [] => defined().next().unwrap_or(all[0]),
        }
    }

    /// A definition, and what may stand for it in other modules.
    pub fn declarations(&self, value: Value) -> Vec<Value> {
        let others = value.is_exported().then(|| self.by_name.get(&value.name())).flatten().into_iter().flatten();
        let stands_for = |other: Value| other.is_declaration() || self.resolve(other) == value;
        others.copied().filter(|&other| other != value && stands_for(other)).chain([value]).collect()
    }

    pub fn callee(&self, call: Value) -> Callee {
        call.called_function().map_or(Callee::Indirect, |function| self.callee_of(function))
    }

    pub fn callee_of(&self, function: Value) -> Callee {
        self.callees[&function]
    }

    /// These functions, and all that call them by name through any chain.
    pub fn with_callers(&self, functions: impl IntoIterator<Item = Value>) -> FxHashSet<Value> {
        reachable(functions, |function| {
            self.declarations(function).into_iter().flat_map(Value::calls).map(Value::function)
        })
    }

    pub fn is_callable_outside(&self, function: Value) -> bool {
        self.has_unread_code && function.is_visible() && function.name() != "main"
    }

    /// The calls that may start the function.
    pub fn callers(&self, function: Value) -> (Vec<Value>, Callers) {
        let mut calls: Vec<Value> = self
            .declarations(function)
            .into_iter()
            .flat_map(|declaration| declaration.calls().into_iter().rev())
            .collect();
        let mut is_open = function.is_visible() && !self.is_whole;
        let (mut work, mut seen) = (self.declarations(function), FxHashSet::default());
        while let Some(pointer) = work.pop() {
            for user in seen.insert(pointer).then(|| pointer.users()).into_iter().flatten() {
                match user.opcode() {
                    Some(Opcode::LLVMICmp) => {}
                    Some(Opcode::LLVMPHI | Opcode::LLVMSelect) => work.push(user),
                    Some(Opcode::LLVMCall | Opcode::LLVMInvoke) => {
                        calls.extend((user.callee() == pointer && !calls.contains(&user)).then_some(user));
                        for (index, _) in user.arguments().iter().enumerate().filter(|(_, arg)| **arg == pointer) {
                            let param = match self.callee(user) {
                                Callee::Body(callee) => callee.params().get(index).copied(),
                                _ => None,
                            };
                            is_open |= param.is_none();
                            work.extend(param);
                        }
                    }
                    _ if user.kind() == Kind::LLVMGlobalAliasValueKind => work.push(user),
                    _ => is_open = true,
                }
            }
        }
        // The calls that only unwinding reaches are in no graph.
        let found = calls.len();
        calls.retain(|call| self.graph(call.function()).number(call.block()).is_some());
        let may_have_others = calls.len() < found || self.is_callable_outside(function);
        let others = if may_have_others { Callers::Possible } else { Callers::Seen };
        (calls, if is_open { Callers::Open } else { others })
    }

    /// Whether the function's address goes anywhere but to a launch or a query of the CUDA runtime.
    pub fn is_address_taken(&self, function: Value) -> bool {
        let takes = |declaration: Value, user: Value| match user.called_function() {
            _ if user.kind() == Kind::LLVMGlobalAliasValueKind => user.is_address_taken(),
            Some(_) => {
                user.arguments().contains(&declaration)
                    && !matches!(self.callee(user), Callee::Known(_) | Callee::Launch)
            }
            None => true,
        };
        self.declarations(function)
            .into_iter()
            .any(|declaration| declaration.users().iter().any(|&user| takes(declaration, user)))
    }
}
