//! A kernel with its contract, made ready to run: its traps, its invariants, and what its pointers may reach.

use std::collections::BTreeSet;

use cufix_ir::address::Region;
use cufix_ir::provenance::Provenance;
use cufix_ir::{Block, BlockId, Inst, Kernel, Location, Op, Operand, Space, Terminator, Ty, cfg};
use cufix_rewrite::contract::Mark;

use super::claim::{Claim, Obligations};
use super::memory::{self, Address, Environment};
use super::reason::Reason;
use super::spec::symbolic::Symbolic;
use super::spec::tree::{Contract, Spec};
use crate::exec::{Context, Launch, Program, Thread, Value};
use crate::logic::Fact;

pub struct Code<'a> {
    pub contract: &'a Contract,
    pub kernel: &'a Kernel,
    pub program: Program<'a>,
    /// For each block from which a thread can only trap, the locations of those traps.
    traps: Vec<BTreeSet<Location>>,
}

impl<'a> Code<'a> {
    pub fn new(contract: &'a Contract) -> Code<'a> {
        let kernel = &contract.kernel;
        let (doomed, mut traps) = (cfg::doomed(kernel, |_| false), vec![BTreeSet::new(); kernel.blocks.len()]);
        for block in kernel.block_ids().rev().filter(|block| doomed[block.index()]) {
            traps[block.index()] = match kernel.block(block) {
                Block { end: Terminator::Trap, end_span, .. } => [kernel.spans.location(*end_span).clone()].into(),
                _ => cfg::successors(kernel, block).flat_map(|to| traps[to.index()].clone()).collect(),
            };
        }
        let in_invariants = contract.invariants.iter().flat_map(|(.., spec)| spec.parts());
        let in_invariants =
            in_invariants.filter_map(|spec| if let Spec::Register(reg) = spec { Some(*reg) } else { None });
        let marked = contract.marks.values().flatten().filter_map(|(_, pointer, _)| pointer.reg());
        let (needed, observed) = (vec![true; kernel.registers.len()], Vec::from_iter(in_invariants.chain(marked)));
        Code {
            contract,
            kernel,
            program: Program::new(kernel, Provenance::new(kernel), needed, doomed, &observed),
            traps,
        }
    }

    /// A thread would enter the block when `guard` holds. False if it can only trap there, which becomes an obligation.
    pub fn may_enter(&self, block: BlockId, guard: Fact, obligations: &mut Obligations) -> bool {
        let traps = &self.traps[block.index()];
        traps.iter().for_each(|location| obligations.add(Claim::Assert(location.clone()), guard));
        traps.is_empty()
    }

    /// Records that a thread has run the block's instructions, and checks the marks on their pointers.
    pub fn finish_block(
        &self,
        cx: &mut Context,
        thread: &Thread<Value>,
        block: BlockId,
        guard: Fact,
        obligations: &mut Obligations,
    ) -> Result<(), Reason> {
        obligations.visits.entry(block).or_default().insert(guard);
        for &(mark, pointer, span) in self.contract.marks.get(&block).into_iter().flatten() {
            let pointer = thread.value(cx, pointer, Ty::Ptr);
            self.check_mark(cx, mark, pointer, guard)
                .map_err(|it| it.at_line(self.kernel.spans.location(span).line))?;
        }
        Ok(())
    }

    fn check_mark(&self, cx: &mut Context, mark: Mark, pointer: Value, guard: Fact) -> Result<(), Reason> {
        let (region, offset) = pointer.pointer(cx).map_err(Reason::OpaqueAddress)?;
        match (mark, memory::space(self.kernel, region)) {
            (Mark::Aligned(bytes), _) => memory::require_aligned(cx, offset, bytes, guard),
            // The IR tells only shared memory from the rest.
            (Mark::SpaceTested, Space::Local | Space::Constant) => Err(Reason::SpaceTest),
            (Mark::SpaceTested | Mark::Cached, _) => Ok(()),
        }
    }

    /// The invariants of the loop with this header, each by its clause, for a thread that is about to start an iteration.
    pub fn invariants(
        &self,
        cx: &mut Context,
        environment: Environment,
        thread: &Thread<Value>,
        header: BlockId,
        guard: Fact,
    ) -> Vec<(usize, Result<Fact, Reason>)> {
        let mut reader = |cx: &mut Context, address: Address, ty, _| {
            let value = memory::initial(cx, self.kernel, address, ty);
            value.filter(|_| !self.may_write(environment.launch, address.0)).ok_or(Reason::ReadsWrittenMemory)
        };
        let mut symbolic = Symbolic { cx, environment, thread: Some(thread), reader: Some(&mut reader) };
        let own = self.contract.invariants.iter().filter(|invariant| invariant.1 == header);
        own.map(|(clause, _, spec)| (*clause, symbolic.fact(spec, guard))).collect()
    }

    fn may_write(&self, launch: &Launch<Value>, region: Region) -> bool {
        let mut addresses = self.kernel.insts().filter_map(|(_, inst)| Some(inst.args[inst.op.writes()?]));
        addresses.any(|address| self.may_reach(launch, address, region))
    }

    /// Provenance names a buffer by its parameter, and the launch says which buffer that is.
    pub fn may_reach(&self, launch: &Launch<Value>, address: Operand, region: Region) -> bool {
        let targets = self.program.provenance.of(address);
        let is_same = |&target: &Region| match target {
            Region::Buffer(param) => match launch.args[param.0 as usize] {
                Value::Pointer(actual, _) => actual == region,
                other => other != Value::Bits(0),
            },
            _ => target == region,
        };
        targets.is_unknown() || targets.known.iter().any(is_same)
    }

    /// The type in which a copy or a fill moves bytes: one that the arrays are accessed in elsewhere.
    pub fn element_type(&self, copy: &Inst) -> Ty {
        let regions = |address: Operand| self.program.provenance.of(address).known;
        let ends = Vec::from_iter(copy.args[..2].iter().flat_map(|&address| regions(address)));
        let in_code = self.kernel.insts().find_map(|(_, inst)| match inst.op {
            Op::Load(ty, _) | Op::Store(ty, _) | Op::Atomic(_, ty, ..) => {
                regions(inst.args[0]).iter().any(|region| ends.contains(region)).then_some(ty)
            }
            _ => None,
        });
        let mut in_contract = self.contract.ensures.iter().flat_map(|(_, spec)| spec.parts());
        let in_contract =
            || in_contract.find_map(|spec| if let Spec::Load(_, ty, _) = spec { Some(*ty) } else { None });
        in_code.or_else(in_contract).unwrap_or(Ty::I32)
    }
}
