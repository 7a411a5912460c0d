//! The premise of the proof for every size: the race prover agrees, and what it assumes is true.

use cufix_ir::{Assumption, Cast, Compare};

use super::walk::Walk;
use crate::exec::{Context, Domain, Value};
use crate::logic::{Atom, AtomKind, Fact, Subterms, Terms};
use crate::race::{self, Options, Verdict};
use crate::verify::claim::Target;
use crate::verify::launch::Launches;
use crate::verify::reason::Reason;

/// The race prover assumes nothing of a type with fewer values.
const LEAST_ASSUMED_MODULUS: i128 = 1 << 32;

pub fn require(cx: &mut Context, target: &Target, launches: &Launches, walk: &Walk) -> Result<(), Reason> {
    require_no_overflow(cx, walk)?;
    let assumptions = match race::prove(&target.contract.kernel, std::slice::from_ref(target.facts), Options::default())
    {
        Verdict::Proved(assumptions) => assumptions,
        Verdict::Refuted(examples) => return Err(Reason::MayRace(examples[0].hazard)),
        Verdict::Unknown(reason) => return Err(Reason::RacesUnknown(reason)),
    };
    let mut is_true = |assumption: &Assumption| match assumption {
        Assumption::NoOverflow => true,
        Assumption::NonNegative { name, .. } => {
            let variables = target.facts.vars.iter().zip(&launches.variables);
            variables.filter(|(var, _)| var.name == *name).all(|(_, &(variable, ty))| {
                let value = Value::of_term(cx, variable.term, ty);
                let is_natural = Value::Bits(0).compare(cx, Compare::SLe, ty, value, Fact::TRUE);
                is_natural.is_ok_and(|fact| cx.follows(Fact::TRUE, fact))
            })
        }
        _ => false,
    };
    assumptions.into_iter().find(|it| !is_true(it)).map_or(Ok(()), |it| Err(Reason::RaceAssumption(it)))
}

/// No address and no condition of an access may hold a wrap-around, itself or through a value that a loop carries.
fn require_no_overflow(cx: &mut Context, walk: &Walk) -> Result<(), Reason> {
    let (mut subterms, mut next) = (Subterms::entering_binders(), 0);
    walk.stores.control.iter().for_each(|&term| subterms.add_term(&cx.terms, term));
    while let Some(&atom) = subterms.atoms.get(next) {
        next += 1;
        if is_overflow(&cx.terms, atom) {
            return Err(Reason::MayOverflow);
        }
        let symbol = cx.terms.symbol_of(atom);
        for carried in walk.carried.iter().filter(|carried| Some(carried.symbol) == symbol) {
            let sign = if carried.ty.bits() >= 32 { Cast::Signed } else { Cast::Unsigned };
            for &(value, guard) in &carried.sources {
                let source = value.read(cx, carried.ty, sign, guard).map_err(|_| Reason::MayOverflow)?;
                subterms.add_term(&cx.terms, source);
            }
        }
    }
    Ok(())
}

/// A single value that is read in the other sign, or cut to a narrower type, has not overflowed.
fn is_overflow(terms: &Terms, atom: Atom) -> bool {
    let AtomKind::Mod(inner, modulus) = terms.kind(atom) else { return false };
    let is_single =
        |(scale, atom, offset)| scale == 1 && terms.symbol_of(atom).is_some() && [0, modulus / 2].contains(&offset);
    modulus >= LEAST_ASSUMED_MODULUS && !terms.as_linear(inner).is_some_and(is_single)
}
