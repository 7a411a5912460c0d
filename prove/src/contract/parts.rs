//! The parts of a kernel and its contract without which a proof is empty, and whether the premises rule them out.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::provenance::Provenance;
use cufix_ir::{BlockId, Compare, Kernel, Pure, Space, Ty};

use super::algebra::{FALSE, TRUE};
use super::memory::space;
use super::paths::{Code, Duties};
use super::solver::Logic;
use super::spec::{Contract, Spec, Symbolic};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// A round of the loop with this header.
    Loop(BlockId),
    /// Any store to global memory.
    Stores,
    /// The ranges of the `forall`s of an `ensures`, by the index of its clause.
    Range(usize),
    /// What an `ensures` says, past its ranges and the left sides of its `==>`, with a term in each sum.
    Conclusion(usize),
}

impl Part {
    /// The parts of the code, each with the blocks of which one runs if it does.
    pub fn of_code(kernel: &Kernel) -> BTreeMap<Part, Vec<BlockId>> {
        let provenance = Provenance::new(kernel);
        let writes = || kernel.insts().filter_map(|(id, inst)| Some((id.block, inst.args[inst.op.writes()?])));
        let global = writes().filter(|&(_, address)| {
            let targets = provenance.of(address);
            targets.is_unknown() || targets.known.iter().any(|&region| space(kernel, region) == Space::Global)
        });
        let mut parts = BTreeMap::from([(Part::Stores, Vec::from_iter(global.map(|(block, _)| block)))]);
        for found in &kernel.loops {
            // The last round may leave the loop before its latch.
            let inside = writes().map(|(block, _)| block).filter(|&block| found.contains(block));
            parts.insert(Part::Loop(found.header), inside.chain([found.latch]).collect());
        }
        parts.retain(|_, blocks| !blocks.is_empty());
        parts
    }

    /// The parts of the contract, each with a condition that holds where the part is not reached.
    pub fn of_contract(contract: &Contract) -> Vec<(Part, Spec)> {
        let each = contract.ensures.iter().flat_map(|(clause, spec)| {
            [(Part::Range(*clause), hollow(spec, false)), (Part::Conclusion(*clause), hollow(spec, true))]
        });
        each.filter(|(_, spec)| *spec != Spec::Bits(0)).collect()
    }
}

/// The condition with `false` in the place of what it says. Without `is_strict`, only its `forall`s are kept.
fn hollow(spec: &Spec, is_strict: bool) -> Spec {
    let select = |condition, yes, no| Spec::Op(Pure::Select(Ty::BOOL), vec![condition, yes, no]);
    let both = |a: Spec, b: Spec| if a == Spec::Bits(0) { a } else { select(a, b, Spec::Bits(0)) };
    match spec {
        Spec::Over(index, Ty::BOOL, parts) => {
            Spec::Over(*index, Ty::BOOL, Box::new([parts[0].clone(), parts[1].clone(), hollow(&parts[2], is_strict)]))
        }
        Spec::Op(Pure::Select(Ty::BOOL), args) => match &args[..] {
            [a, b, Spec::Bits(0)] => both(hollow(a, is_strict), hollow(b, is_strict)),
            // `!a` has this form too.
            [_, Spec::Bits(_), _] => Spec::Bits(0),
            [a, b, Spec::Bits(1)] if is_strict => select(a.clone(), hollow(b, true), Spec::Bits(1)),
            [_, b, Spec::Bits(1)] => hollow(b, false),
            _ => Spec::Bits(0),
        },
        _ if is_strict => empty_sums(spec).into_iter().reduce(both).unwrap_or(Spec::Bits(0)),
        _ => Spec::Bits(0),
    }
}

/// For each outermost sum, that it has no terms.
fn empty_sums(spec: &Spec) -> Vec<Spec> {
    match spec {
        Spec::Over(index, _, parts) => {
            let at_most = Pure::Cmp(if index.is_signed { Compare::SLe } else { Compare::ULe }, index.ty);
            vec![Spec::Op(at_most, vec![parts[1].clone(), parts[0].clone()])]
        }
        Spec::Op(_, args) => args.iter().flat_map(empty_sums).collect(),
        _ => Vec::new(),
    }
}

/// The parts of the code to which no thread of a run can come.
pub(super) fn unreached_code(logic: &mut Logic, code: &Code, duties: &Duties) -> BTreeSet<Part> {
    let mut is_unreached = |blocks: &[BlockId]| {
        let guards = || blocks.iter().filter_map(|block| duties.visits.get(block)).flatten();
        !guards().any(|&guard| guard == TRUE) && guards().all(|&guard| logic.rules_out(guard))
    };
    code.parts.iter().filter(|(_, blocks)| is_unreached(blocks)).map(|(part, _)| *part).collect()
}

/// The parts of the contract that no input reaches, in the memory that `end` reads.
pub(super) fn unreached_contract(end: &mut Symbolic, contract: &Contract) -> BTreeSet<Part> {
    let mut always_holds = |spec: &Spec| match end.fact(spec, TRUE) {
        Ok(FALSE) | Err(_) => false,
        Ok(holds) => end.logic.failures(holds).into_iter().all(|failure| end.logic.rules_out(failure)),
    };
    Part::of_contract(contract).into_iter().filter(|(_, spec)| always_holds(spec)).map(|(part, _)| part).collect()
}
