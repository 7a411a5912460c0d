//! From the conditions under which a claim fails to inputs that the simulator confirms.

use cufix_ir::{Ty, mix};

use crate::contract::algebra::{FALSE, TRUE, Term};
use crate::contract::launch::Launches;
use crate::contract::solver::{Answer, Logic, Model, Products};
use crate::contract::values::Value;
use crate::contract::{Claim, Element, Example, Outcome};

/// Conditions that go to Z3 as one question.
const BATCH: usize = 32;
const RANDOM_TRIES: u64 = 3;
/// Each costs a simulation.
const MOST_SHRUNK: usize = 128;

pub struct Refuter<'a> {
    pub launches: &'a Launches,
    pub claim: &'a Claim,
    pub confirms: &'a dyn Fn(&Example) -> bool,
}

impl Refuter<'_> {
    pub fn settle(&self, logic: &mut Logic, failures: &[Term]) -> Outcome {
        let mut failures = failures.to_vec();
        failures.sort();
        failures.dedup();
        if failures.is_empty() {
            logic.ask(FALSE, Products::Abstract, Some(self.claim));
        }
        // The first alone, since one that fails by itself gives the smallest example.
        let (first, rest) = failures.split_at(failures.len().min(1));
        for batch in first.chunks(1).chain(rest.chunks(BATCH)) {
            let failure = logic.terms.any(batch);
            let outcome = self.settle_one(logic, failure);
            if outcome != Outcome::Holds {
                return outcome;
            }
        }
        Outcome::Holds
    }

    fn settle_one(&self, logic: &mut Logic, failure: Term) -> Outcome {
        let mut why = "the solver's budget ran out";
        for products in [Products::Abstract, Products::Exact] {
            let model = match logic.ask(failure, products, Some(self.claim)) {
                Answer::Impossible => return Outcome::Holds,
                Answer::Unknown => break,
                Answer::Possible(model) => model,
            };
            why = match (failure, self.claim) {
                (TRUE, Claim::Safe) => "no barrier orders two accesses, though the simulator shows no error",
                (TRUE, _) => "it fails in an order that the simulator does not run, or by less than a float can show",
                _ => "the solver has inputs on which it may fail, but the simulator does not confirm them",
            };
            let found = of_model(logic, self.launches, &model);
            // Small numbers read better, and show a difference that rounding would hide.
            if let Some(example) = scrambled(&found).chain([found.clone()]).find(|example| (self.confirms)(example)) {
                return Outcome::Refuted(self.shrunk(example));
            }
        }
        Outcome::Unknown(why.to_owned())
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

pub fn of_model(logic: &Logic, launches: &Launches, model: &Model) -> Example {
    let values = launches.variables.iter().zip(&launches.types).map(|(&value, &ty)| match value {
        Value::Word(term) | Value::Real(term) if model.unknowns.contains(&term) => {
            model.bits(&logic.terms, term, ty).unwrap_or_default()
        }
        _ => ty.nearest(1.0),
    });
    let elements = model.unknowns.iter().filter_map(|&term| {
        let function = logic.terms.function_of(term)?;
        let ((array, ty), _) = logic.inputs.iter().find(|(_, input)| **input == function)?;
        let offset = model.bits(&logic.terms, logic.terms.operands(term, false)[0], Ty::I64)? as i64;
        let element = Element { array: array.clone(), offset, ty: *ty, bits: model.bits(&logic.terms, term, *ty)? };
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
