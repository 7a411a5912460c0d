//! From the conditions under which a claim fails to inputs that the simulator confirms.

use cufix_ir::{Ty, mix};

use crate::exec::Context;
use crate::logic::solver::{Answer, Method, Model, Number};
use crate::logic::{AtomKind, Fact};
use crate::verify::budget::{CLAIM_WORK, EXACT_WORK};
use crate::verify::claim::{Claim, distinct};
use crate::verify::launch::Launches;
use crate::verify::reason::Reason;
use crate::verify::results::{Element, Example, Outcome};

/// Violations that go to the solver as one query.
const BATCH: usize = 32;
const RANDOM_TRIES: u64 = 3;
/// Each costs a simulation.
const MOST_SHRUNK: usize = 128;

pub struct Refuter<'a> {
    pub launches: &'a Launches,
    pub claim: &'a Claim,
    /// For its queries.
    pub label: usize,
    pub confirms: &'a dyn Fn(&Example) -> bool,
}

impl Refuter<'_> {
    pub fn decide(&self, cx: &mut Context, violations: &[Fact]) -> Outcome {
        let violations = distinct(violations);
        // The first alone, since one that fails by itself gives the smallest example.
        let mut outcomes = violations[..1].chunks(1).chain(violations[1..].chunks(BATCH)).map(|batch| {
            let violation = cx.terms.any(batch);
            self.decide_one(cx, violation)
        });
        outcomes.find(|outcome| *outcome != Outcome::Holds).unwrap_or(Outcome::Holds)
    }

    /// A model of the linear abstraction may be a false one, so the exact methods come after it.
    fn decide_one(&self, cx: &mut Context, violation: Fact) -> Outcome {
        for (method, work) in
            [(Method::Scaling, CLAIM_WORK), (Method::Nonlinear, EXACT_WORK), (Method::BitVectors, EXACT_WORK)]
        {
            let found = match cx.check(violation, method, work, Some(self.label)) {
                Answer::Unsat => return Outcome::Holds,
                Answer::Sat(model) => of_model(cx, self.launches, &model),
                _ if method == Method::Scaling => return Outcome::Unknown(Reason::SolverBudget),
                Answer::Unknown | Answer::Unsuitable => continue,
            };
            // Small numbers read better, and show a difference that rounding would hide.
            if let Some(example) = scrambled(&found).chain([found.clone()]).find(|example| (self.confirms)(example)) {
                return Outcome::Refuted(self.shrunk(example));
            }
        }
        Outcome::Unknown(match (violation, self.claim) {
            (Fact::TRUE, Claim::Safe) => Reason::UnconfirmedRace,
            (Fact::TRUE, _) => Reason::UnconfirmedFailure,
            _ => Reason::UnconfirmedInputs,
        })
    }

    /// Leaves out the elements that the failure does not need, by halves and then one by one.
    fn shrunk(&self, mut example: Example) -> Example {
        let (mut length, mut tries) = (example.elements.len(), 0..MOST_SHRUNK);
        while length > 0 {
            let mut at = 0;
            while at < example.elements.len() && tries.next().is_some() {
                let mut smaller = example.clone();
                smaller.elements.drain(at..example.elements.len().min(at + length));
                if (self.confirms)(&smaller) { example = smaller } else { at += length }
            }
            length /= 2;
        }
        example
    }
}

fn bits(number: Number, ty: Ty) -> u64 {
    match number {
        Number::Integer(value) => value as u64 & ty.mask(),
        Number::Real(value) => ty.nearest(value),
    }
}

pub fn of_model(cx: &Context, launches: &Launches, model: &Model) -> Example {
    let values = launches.variables.iter().map(|&(variable, ty)| {
        let found = cx.terms.as_atom(variable.term).and_then(|atom| model.of_atom(atom));
        found.map_or(ty.nearest(1.0), |number| bits(number, ty))
    });
    let elements = model.atoms.iter().filter_map(|&atom| {
        let AtomKind::Apply { symbol, args, .. } = cx.terms.kind(atom) else { return None };
        let ((array, ty), _) = cx.inputs.iter().find(|(_, input)| **input == symbol)?;
        let offset = i64::try_from(model.integer(&cx.terms, args[0])?).ok()?;
        let element = Element { array: array.clone(), offset, ty: *ty, bits: bits(model.of_atom(atom)?, *ty) };
        (offset.unsigned_abs() < Element::FARTHEST).then_some(element)
    });
    let mut elements: Vec<Element> = elements.collect();
    elements.sort_by(|a, b| (&a.array, a.offset).cmp(&(&b.array, b.offset)));
    elements.dedup_by(|a, b| (&a.array, a.offset) == (&b.array, b.offset));
    Example { values: values.collect(), elements }
}

/// The same elements, with small numbers in them.
pub fn scrambled(example: &Example) -> impl Iterator<Item = Example> {
    (0..RANDOM_TRIES).map(|seed| {
        let mut example = example.clone();
        for (index, element) in (0..).zip(&mut example.elements) {
            element.bits = element.ty.nearest((1 + mix(seed << 32 | index) % 9) as f64);
        }
        example
    })
}
