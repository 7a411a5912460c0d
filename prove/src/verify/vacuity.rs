//! Whether the premises rule out a cover point, which would make a proof vacuous.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::provenance::Provenance;
use cufix_ir::{BlockId, Compare, Kernel, Pure, Space, Ty};

use super::claim::{CoverPoint, Obligations};
use super::memory::space;
use super::spec::symbolic::Symbolic;
use super::spec::tree::{Contract, Spec};
use crate::exec::Context;
use crate::logic::Fact;

impl CoverPoint {
    /// Those of the code, each with the blocks of which one runs if it is reached.
    pub fn of_code(kernel: &Kernel) -> BTreeMap<CoverPoint, Vec<BlockId>> {
        let provenance = Provenance::new(kernel);
        let writes = || kernel.insts().filter_map(|(id, inst)| Some((id.block, inst.args[inst.op.writes()?])));
        let global = writes().filter(|&(_, address)| {
            let targets = provenance.of(address);
            targets.is_unknown() || targets.known.iter().any(|&region| space(kernel, region) == Space::Global)
        });
        let mut points = BTreeMap::from([(CoverPoint::Stores, Vec::from_iter(global.map(|(block, _)| block)))]);
        for found in &kernel.loops {
            // The last iteration may leave the loop before its latch.
            let inside = writes().map(|(block, _)| block).filter(|&block| found.contains(block));
            points.insert(CoverPoint::Loop(found.header), inside.chain([found.latch]).collect());
        }
        points.retain(|_, blocks| !blocks.is_empty());
        points
    }

    /// Those of the contract, each with a condition that holds where it is not reached.
    pub fn of_contract(contract: &Contract) -> Vec<(CoverPoint, Spec)> {
        let each = contract.ensures.iter().flat_map(|(clause, spec)| {
            [
                (CoverPoint::Range(*clause), with_false_conclusion(spec, false)),
                (CoverPoint::Conclusion(*clause), with_false_conclusion(spec, true)),
            ]
        });
        each.filter(|(_, spec)| *spec != Spec::Bits(0)).collect()
    }
}

/// The condition with `false` in the place of what it says. Without `is_strict`, only its `forall`s are kept.
fn with_false_conclusion(spec: &Spec, is_strict: bool) -> Spec {
    let select = |condition, yes, no| Spec::Op(Pure::Select(Ty::BOOL), vec![condition, yes, no]);
    let both = |a: Spec, b: Spec| if a == Spec::Bits(0) { a } else { select(a, b, Spec::Bits(0)) };
    match spec {
        Spec::Over(index, Ty::BOOL, parts) => Spec::Over(
            *index,
            Ty::BOOL,
            Box::new([parts[0].clone(), parts[1].clone(), with_false_conclusion(&parts[2], is_strict)]),
        ),
        Spec::Op(Pure::Select(Ty::BOOL), args) => match &args[..] {
            [a, b, Spec::Bits(0)] => both(with_false_conclusion(a, is_strict), with_false_conclusion(b, is_strict)),
            // `!a` has this form too.
            [_, Spec::Bits(_), _] => Spec::Bits(0),
            [a, b, Spec::Bits(1)] if is_strict => select(a.clone(), with_false_conclusion(b, true), Spec::Bits(1)),
            [_, b, Spec::Bits(1)] => with_false_conclusion(b, false),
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

/// The cover points of the code to which no thread of a run can come.
pub fn unreached_code(cx: &mut Context, kernel: &Kernel, obligations: &Obligations) -> BTreeSet<CoverPoint> {
    let mut is_unreached = |blocks: &[BlockId]| {
        let guards = || blocks.iter().filter_map(|block| obligations.visits.get(block)).flatten();
        !guards().any(|&guard| guard == Fact::TRUE) && guards().all(|&guard| cx.rules_out(guard))
    };
    CoverPoint::of_code(kernel).into_iter().filter(|(_, blocks)| is_unreached(blocks)).map(|(point, _)| point).collect()
}

/// The cover points of the contract that no input reaches, in the memory that `end` reads.
pub fn unreached_contract(end: &mut Symbolic, contract: &Contract) -> BTreeSet<CoverPoint> {
    let mut always_holds = |spec: &Spec| match end.fact(spec, Fact::TRUE) {
        Ok(Fact::FALSE) | Err(_) => false,
        Ok(holds) => end.cx.terms.violations(holds).into_iter().all(|violation| end.cx.rules_out(violation)),
    };
    CoverPoint::of_contract(contract)
        .into_iter()
        .filter(|(_, spec)| always_holds(spec))
        .map(|(point, _)| point)
        .collect()
}
