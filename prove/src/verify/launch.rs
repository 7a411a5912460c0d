//! The launches of the targets, and their `requires`, as premises.

use std::collections::BTreeMap;

use cufix_ir::address::{BufferId, Region};
use cufix_ir::{Compare, Expr, Kernel, PointerFact, Ty};

use super::claim::Target;
use super::memory::Environment;
use super::reason::Reason;
use super::spec::symbolic::Symbolic;
use crate::exec::{
    Binding, Context, Domain, Launch, Modelled, Obstacle, Opaque, Position, SideConditions, Value, listed_values,
    signature_of,
};
use crate::logic::{Fact, Level, Range, Term, Variable};

/// Of a longer list of choices, nothing is assumed.
const MOST_CHOICES: u64 = 64;

/// What one target starts with.
pub struct Start {
    pub launch: Launch<Value>,
    allocations: BTreeMap<BufferId, Option<Value>>,
}

impl Start {
    /// For what holds of the launch as a whole, and so of no thread in particular.
    pub fn environment<'a>(&'a self, kernel: &'a Kernel) -> Environment<'a> {
        let index = [Value::Opaque(Opaque::ThreadIndex); 3];
        let position = Position { thread: index, block: index };
        Environment { kernel, launch: &self.launch, allocations: &self.allocations, position }
    }
}

/// The launches of a kernel and, perhaps, of the one that it is compared with. Their facts share all variables.
pub struct Launches {
    pub variables: Vec<(Variable, Ty)>,
    pub starts: Vec<Start>,
}

impl Launches {
    /// Adds the premises of the launches, but for the `requires` that speak of data.
    pub fn new(cx: &mut Context, targets: &[Target]) -> Result<Launches, Reason> {
        if let Some(function) = targets.iter().find_map(|it| it.contract.kernel.undefined_calls.first()) {
            return Err(Reason::UndefinedCall(function.clone()));
        }
        Launches::bind(cx, targets).map_err(|value| Obstacle::OpaqueLaunch(value).into())
    }

    /// The same, with those `requires`.
    pub fn with_data(cx: &mut Context, targets: &[Target]) -> Result<Launches, Reason> {
        let launches = Launches::new(cx, targets)?;
        for (Target { contract, .. }, start) in targets.iter().zip(&launches.starts) {
            for (_, spec) in &contract.requires {
                let environment = start.environment(&contract.kernel);
                let premise = Symbolic { cx, environment, thread: None, reader: None }.fact(spec, Fact::TRUE)?;
                cx.premises.push(premise);
            }
        }
        Ok(launches)
    }

    fn bind(cx: &mut Context, targets: &[Target]) -> Modelled<Launches> {
        let (mut launches, mut values) = (Launches { variables: Vec::new(), starts: Vec::new() }, Vec::new());
        for var in &targets[0].facts.vars {
            let variable = cx.terms.variable(signature_of(&var.name, Level::Launch, var.ty));
            let value = Value::of_term(cx, variable.term, var.ty);
            let allowed = listed_values(var, MOST_CHOICES).filter(|it| matches!(var.ty, Ty::Int(_)) && !it.is_empty());
            if let Some(allowed) = allowed {
                let is = |number: i128| value.compare(cx, Compare::Eq, var.ty, Value::Bits(number as u64), Fact::TRUE);
                let cases = allowed.into_iter().map(is).collect::<Modelled<Vec<Fact>>>()?;
                let premise = cx.terms.any(&cases);
                cx.premises.push(premise);
            }
            launches.variables.push((variable, var.ty));
            values.push(value);
        }
        // The second time, what the first has learnt makes the terms simpler.
        for is_first in [true, false] {
            let starts = targets.iter().map(|Target { contract, facts }| {
                let mut binding = Arrays { variables: &values, allocations: BTreeMap::new() };
                let launch = Launch::new(cx, &contract.kernel, facts, &values, &mut binding)?;
                Ok(Start { launch, allocations: binding.allocations })
            });
            launches.starts = starts.collect::<Modelled<_>>()?;
            if is_first && cx.side_conditions == SideConditions::Solved {
                cx.forget_failed_attempts();
                values.iter().for_each(|&value| learn_sign(cx, value));
            }
        }
        Ok(launches)
    }
}

fn learn_sign(cx: &mut Context, variable: Value) {
    let Value::Word(word) = variable else { return };
    for low in [1, 0] {
        let holds = cx.terms.within(word.term, Range::at_least(low));
        if cx.follows(Fact::TRUE, holds) {
            cx.assume(holds);
        }
    }
}

/// Binds each pointer to an array of its own.
struct Arrays<'a> {
    variables: &'a [Value],
    allocations: BTreeMap<BufferId, Option<Value>>,
}

impl Binding for Arrays<'_> {
    type Value = Value;

    fn assume(&mut self, cx: &mut Context, premise: Fact) {
        cx.assume(premise);
    }

    fn extent(&mut self, cx: &mut Context, _: &Expr, value: Term, legal: Range, _: Level) -> Term {
        let premise = cx.terms.within(value, legal);
        cx.assume(premise);
        value
    }

    fn pointer(&mut self, cx: &mut Context, fact: &PointerFact, offset: Term, is_present: Fact) -> Value {
        if fact.bytes.is_some() || fact.allocated && fact.offset.constant().is_some() {
            let bytes = fact.bytes.as_ref().map(|bytes| Value::evaluate(cx, self.variables, bytes, Ty::I64));
            self.allocations.insert(fact.buffer, bytes.filter(|it| !matches!(it, Value::Opaque(_))));
        }
        Value::choose(cx, is_present, Value::Pointer(Region::Buffer(fact.buffer), offset), Value::Bits(0), Ty::Ptr)
    }
}
