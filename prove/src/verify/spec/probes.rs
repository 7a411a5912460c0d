//! Has clang resolve the names in a contract, so that macros, templates and scopes mean what they mean in the code.
//!
//! A probe is a C expression that stores the type and the value or address of each name to an address that no program
//! uses. The stores are read off the lowered kernel, and taken out again.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::address::{self, Region};
use cufix_ir::{BlockId, Inst, Kernel, LaunchFacts, ObjectId, Op, Operand, Space, Special, Ty};
use cufix_rewrite::contract::{Clause, ClauseKind, Condition, Mark, Scalar};

use super::tree::{Contract, Spec};
use super::typing::{self, Leaf};

const VALUE_ADDRESS: u64 = 8;
/// Takes the clause's index, after its values.
const END_ADDRESS: u64 = 16;

fn condition(clause: &Clause) -> Option<&Condition> {
    match &clause.kind {
        ClauseKind::Requires(condition) | ClauseKind::Ensures(condition) | ClauseKind::Invariant(condition) => {
            Some(condition)
        }
        ClauseKind::Protocol(_) => None,
    }
}

fn first_name(leaf: &str) -> &str {
    leaf.split(['[', '.', ':']).next().unwrap_or(leaf)
}

/// The probe for the `index`th clause, if it needs one.
pub fn probe(index: usize, clause: &Clause) -> Option<String> {
    let mut stores = Vec::new();
    let mut store = |ty: &str, value: String| stores.push(format!("*({ty} volatile *){VALUE_ADDRESS} = {value}"));
    for leaf in &condition(clause)?.leaves {
        let value = match clause.kind {
            // A pointer, which is of type class 5, stands for whether it is not null.
            ClauseKind::Requires(_) => {
                format!("+__builtin_choose_expr(__builtin_classify_type({leaf}) == 5, (bool)({leaf}), ({leaf}))")
            }
            _ => format!("+({leaf})"),
        };
        let ty = format!("__typeof__({})", if leaf.contains('[') { leaf } else { &value });
        store("const char *", format!("__cufix_expansion({})", first_name(leaf)));
        store("long", format!("sizeof({ty})"));
        store("long", format!("({ty})-1 < 0"));
        store("long", format!("({ty})0.5 != 0"));
        if !leaf.contains('[') {
            store(&ty, value);
            continue;
        }
        store("const volatile void *", format!("&{leaf}"));
        for (number, (at, _)) in leaf.match_indices('[').enumerate() {
            // A stride of 0 marks an `operator[]` or a second pointer on the way, whose rows need not be adjacent.
            let rows = format!("__typeof__({})", &leaf[..at]);
            let is_adjacent = match number {
                0 => format!("!(__is_class({rows}) | __is_union({rows}))"),
                _ => format!("__is_array({rows})"),
            };
            store("long", format!("sizeof({}) * {is_adjacent}", &leaf[..at + 3]));
        }
    }
    stores.push(format!("*(long volatile *){END_ADDRESS} = {index}"));
    Some(format!("(void)({})", stores.join(", ")))
}

/// Reads the probes of one block.
struct Probed<'a> {
    kernel: &'a Kernel,
    insts: &'a [Inst],
    /// The loads that only probes use.
    loads: BTreeSet<usize>,
}

impl Probed<'_> {
    fn spec(&mut self, operand: Operand) -> Spec {
        let reg = match operand {
            Operand::Const(bits) => return Spec::Bits(bits),
            Operand::Reg(reg) => reg,
        };
        let Some(at) = self.insts.iter().position(|inst| inst.result == Some(reg)) else { return Spec::Register(reg) };
        let inst = &self.insts[at];
        match inst.op {
            Op::Param(index) => Spec::Param(index),
            Op::Special(special) => Spec::Special(special),
            Op::Pure(op) => Spec::Op(op, inst.args.iter().map(|&arg| self.spec(arg)).collect()),
            Op::Load(ty, _) => {
                self.loads.insert(at);
                Spec::Load(Box::new(self.spec(inst.args[0])), ty, false)
            }
            _ => Spec::Register(reg),
        }
    }

    fn string(&self, address: Operand) -> Option<&str> {
        let (Region::Object(id), 0) = address::split(address.constant()?) else { return None };
        let bytes = self.kernel.objects.get(id.0 as usize)?.initial.as_ref()?;
        str::from_utf8(bytes).ok().map(|text| text.trim_end_matches('\0'))
    }

    fn leaf(&mut self, text: &str, values: &mut dyn Iterator<Item = Operand>) -> Option<Leaf> {
        let mut constant = || values.next()?.constant();
        let (bytes, is_signed, is_float) = (constant()?, constant()? != 0, constant()? != 0);
        let ty = match (bytes, is_float) {
            (4, true) => Ty::F32,
            (8, true) => Ty::F64,
            (1, _) | (2 | 4 | 8, false) => Ty::Int(8 * bytes as u8),
            _ => return None,
        };
        let value = self.spec(values.next()?);
        let strides = text.matches('[').map(|_| values.next()?.constant().filter(|&stride| stride != 0));
        Some(Leaf { scalar: Scalar { ty, is_signed }, value, strides: strides.collect::<Option<_>>()? })
    }

    fn condition(&mut self, clause: &Clause, values: Vec<Operand>) -> Result<Option<Spec>, String> {
        let Some(condition) = condition(clause) else { return Ok(None) };
        let (mut values, mut leaves) = (values.into_iter(), Vec::new());
        for text in &condition.leaves {
            let name = text.replace("[0]", "[...]");
            if let Some(expansion) = values.next().and_then(|address| self.string(address)) {
                clause.check_macro(first_name(text), expansion)?;
            }
            let leaf = self.leaf(text, &mut values);
            let leaf =
                leaf.ok_or_else(|| format!("`{name}` is not an integer, a `float` or a `double` in one array"))?;
            if !matches!(clause.kind, ClauseKind::Invariant(_))
                && leaf.value.parts().into_iter().any(|it| self.is_own(it))
            {
                return Err(format!("`{name}` differs from thread to thread, so only an invariant can name it"));
            }
            leaves.push(leaf);
        }
        typing::condition(&condition.formula, &leaves).map(Some)
    }

    fn is_own(&self, spec: &Spec) -> bool {
        match *spec {
            Spec::Register(_) | Spec::Special(Special::ThreadIdx(_) | Special::BlockIdx(_) | Special::Clock) => true,
            Spec::Bits(bits) => matches!(address::split(bits), (Region::Object(id), 0..0x10000)
                if address::of_object(id, Space::Local) <= bits
                    && self.kernel.objects.get(id.0 as usize).is_some_and(|it| it.space == Space::Local)),
            _ => false,
        }
    }
}

impl Contract {
    /// `kernel` was compiled with the probes of `clauses`, and `is_own` tells which of their protocols are its own.
    /// An error comes with the index of its clause.
    pub fn new(
        kernel: Kernel,
        clauses: &[Clause],
        is_own: &dyn Fn(usize) -> bool,
    ) -> Result<Contract, (usize, String)> {
        let mut contract = Contract {
            kernel,
            guards: Vec::new(),
            requires: Vec::new(),
            ensures: Vec::new(),
            invariants: Vec::new(),
            unplaced: Vec::new(),
            protocols: Vec::new(),
            cached: BTreeSet::new(),
            marks: BTreeMap::new(),
        };
        for block in contract.kernel.block_ids() {
            contract.take_probes(block, clauses)?;
        }
        for (index, clause) in clauses.iter().enumerate().filter(|(index, _)| is_own(*index)) {
            let is_taken = contract.requires.iter().chain(&contract.ensures).any(|taken| taken.0 == index);
            match &clause.kind {
                ClauseKind::Protocol(protocol) => {
                    let objects = (0..).map(ObjectId).zip(&contract.kernel.objects);
                    let named = objects.filter(|(_, it)| it.space == Space::Shared && it.name == protocol.array);
                    let named: Vec<_> = named.map(|(id, _)| (index, id, protocol.clone())).collect();
                    if named.is_empty() {
                        return Err((index, format!("the kernel uses no shared array `{}`", protocol.array)));
                    }
                    contract.protocols.extend(named);
                }
                ClauseKind::Requires(_) | ClauseKind::Ensures(_) if !is_taken => {
                    return Err((index, "the kernel's start could not be found".to_owned()));
                }
                _ => {}
            }
        }
        let any_launch = LaunchFacts::unknown(&contract.kernel);
        let required = std::mem::take(&mut contract.requires).into_iter();
        let parts = required.flat_map(|(index, spec)| spec.conjuncts().into_iter().map(move |part| (index, part)));
        (contract.guards, contract.requires) = parts.partition(|(_, part)| part.as_guards(&any_launch).is_some());
        Ok(contract)
    }

    fn take_probes(&mut self, block: BlockId, clauses: &[Clause]) -> Result<(), (usize, String)> {
        let (kernel, mut values) = (&self.kernel, Vec::new());
        let mut probed = Probed { kernel, insts: &kernel.block(block).insts, loads: BTreeSet::new() };
        let stored_at = |inst: &Inst| matches!(inst.op, Op::Store(..)).then(|| inst.args[0].constant()).flatten();
        let (mut stores, is_header) = (BTreeSet::new(), kernel.loops.iter().any(|found| found.header == block));
        for (at, inst) in probed.insts.iter().enumerate() {
            let clause = inst
                .args
                .get(1)
                .and_then(|index| Some((index.constant()? as usize, clauses.get(index.constant()? as usize)?)));
            match (stored_at(inst), clause) {
                (Some(VALUE_ADDRESS), _) if !clauses.is_empty() => values.push(inst.args[1]),
                (Some(END_ADDRESS), Some((index, clause))) => {
                    let (values, is_invariant) =
                        (std::mem::take(&mut values), matches!(clause.kind, ClauseKind::Invariant(_)));
                    if is_invariant && !is_header {
                        self.unplaced.push(index);
                    } else {
                        let spec = probed.condition(clause, values).map_err(|problem| (index, problem))?;
                        match clause.kind {
                            ClauseKind::Requires(_) => self.requires.extend(spec.map(|spec| (index, spec))),
                            ClauseKind::Ensures(_) => self.ensures.extend(spec.map(|spec| (index, spec))),
                            _ => self.invariants.extend(spec.map(|spec| (index, block, spec))),
                        }
                    }
                }
                (address, _) => match address.and_then(Mark::at) {
                    Some(Mark::Cached) => self.cached.extend(inst.args[1].reg()),
                    Some(mark) => self.marks.entry(block).or_default().push((mark, inst.args[1], inst.span)),
                    None => continue,
                },
            }
            stores.insert(at);
        }
        let loads = probed.loads;
        let insts = &mut self.kernel.blocks[block.index()].insts;
        for (at, inst) in insts.iter_mut().enumerate() {
            if let (Op::Load(ty, _), true) = (&inst.op, loads.contains(&at)) {
                (inst.op, inst.args) = (Op::Undefined(*ty), Vec::new());
            }
        }
        let mut kept = (0..).map(|at| !stores.contains(&at));
        insts.retain(|_| kept.next() == Some(true));
        Ok(())
    }
}
