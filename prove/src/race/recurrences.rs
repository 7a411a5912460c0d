//! How each value that a loop carries changes from one iteration to the next.
//!
//! A first run of the body, with a variable for each carried value, shows the recurrences. A value that gains the same
//! step each time is `start + iteration * step`, one whose steps are all multiples of a stride is `start + some *
//! stride`, and values that repeat after two iterations go by the iteration's parity. Any other is unknown, but equal in
//! threads for which all that it depends on is equal.

use std::collections::BTreeMap;

use cufix_ir::{Reg, Ty};

use super::recorder::Recorder;
use super::strides::Stride;
use super::verdict::Reason;
use crate::exec::{Context, Domain, Executor, Word, default_sign, range_of};
use crate::logic::{Bounds, Fact, Level, Range, Signature, Subterms, Symbol, Term, Terms, Variable};

pub const MOST_ITERATIONS: i128 = 1 << 62;

/// `is_exact` says that the sum never wraps around.
#[derive(Clone, Copy)]
pub enum Recurrence {
    Affine {
        step: Term,
        is_exact: bool,
    },
    Strided {
        stride: Stride,
        is_exact: bool,
    },
    /// With the value in odd iterations.
    Alternating(Word),
    Unknown {
        is_exact: bool,
    },
}

pub struct Carried {
    pub reg: Reg,
    pub ty: Ty,
    pub start: Word,
    /// Stands for the value in the first run.
    pub variable: Variable,
    pub recurrence: Recurrence,
    /// The threads that agree on whatever the recurrence leaves unknown.
    pub level: Level,
}

impl Carried {
    pub fn has_closed_form(&self) -> bool {
        matches!(self.recurrence, Recurrence::Affine { .. } | Recurrence::Alternating(_))
    }
}

/// A carried value whose next value depends on nothing in the loop but other such values.
struct Closed {
    /// Its index among the carried values.
    at: usize,
    next: Word,
    needs: Vec<Symbol>,
}

pub struct Plan {
    pub carried: Vec<Carried>,
    pub worth_unrolling: bool,
    /// No thread begins a later iteration.
    pub last: i128,
    /// The terms that the body compares with 0, where only the carried values' variables vary in them.
    pub compared: Vec<Term>,
}

impl Recorder<'_> {
    /// Leaves the first run's events behind, for the caller to roll back.
    pub fn plan(&mut self, cx: &mut Context, index: usize) -> Result<Plan, Reason> {
        let (starts, first_own, first_event) =
            (self.thread.carried(cx, index), cx.terms.next_symbol(), self.events.len());
        let mut plan =
            Plan { carried: Vec::new(), worth_unrolling: false, last: MOST_ITERATIONS, compared: Vec::new() };
        for (reg, start) in starts {
            let (ty, level) = (self.thread.type_of(reg), cx.terms.attributes(start.term).level);
            let bounds = Bounds::of(range_of(ty, default_sign(ty)));
            let variable = cx.terms.variable(Signature::integer("carried", Level::Launch, bounds));
            self.thread.set(reg, Word::congruent(variable.term));
            plan.carried.push(Carried {
                reg,
                ty,
                start,
                variable,
                recurrence: Recurrence::Unknown { is_exact: false },
                level,
            });
        }
        if plan.carried.is_empty() {
            return Ok(plan);
        }
        let hints = self.setup.hints.take();
        self.forget_writes_of(index);
        let next = self.iteration(cx, index)?.next;
        self.setup.hints = hints;
        let (nexts, mut closed) = (BTreeMap::from_iter(next.moves), BTreeMap::<Symbol, Closed>::new());
        let variables = Vec::from_iter(plan.carried.iter().map(|value| value.variable.symbol));
        let made_in_loop = |cx: &Context, term: Term| {
            let all = cx.terms.symbols_in(term).into_iter();
            Vec::from_iter(all.filter(|&symbol| symbol >= first_own && !cx.is_operation(symbol)))
        };
        let is_closed = |needs: &[Symbol]| needs.iter().all(|need| variables.contains(need));
        for (at, value) in plan.carried.iter_mut().enumerate() {
            let Some(&next) = nexts.get(&value.reg) else { continue };
            let (step, needs) = (cx.terms.sub(next.term, value.variable.term), made_in_loop(cx, next.term));
            let is_exact = cx.fits(next, value.ty, default_sign(value.ty));
            if made_in_loop(cx, step).is_empty() {
                value.recurrence = Recurrence::Affine { step, is_exact };
                continue;
            } else if is_closed(&needs) && !value.ty.is_float() {
                closed.insert(value.variable.symbol, Closed { at, next, needs });
            }
            value.recurrence =
                Recurrence::Unknown { is_exact: is_exact && value.ty.bits() >= 32 && value.ty != Ty::Ptr };
            if let Some(stride) = Stride::of(&mut cx.terms, step, first_own, value.ty) {
                value.recurrence = Recurrence::Strided { stride, is_exact };
                value.level = cx.terms.attributes(stride.term).level;
            }
        }
        while let Some((&open, _)) =
            closed.iter().find(|(_, it)| it.needs.iter().any(|need| !closed.contains_key(need)))
        {
            closed.remove(&open);
        }
        let closed = Vec::from_iter(closed.into_values());
        plan.worth_unrolling = !find_alternation(cx, &mut plan.carried, &closed);
        // Unrolling from an unknown start gives a chain of quotients, of which an invariant can often say more.
        if plan.worth_unrolling && closed.iter().any(|it| cx.terms.value(plan.carried[it.at].start.term).is_none()) {
            self.unrolled_unknown = true;
            plan.worth_unrolling = hints.is_none();
        }
        plan.last = last_iteration(&cx.terms, &plan.carried, next.guard);
        if plan.last == MOST_ITERATIONS {
            plan.last = last_before_wrapping(&mut cx.terms, &plan.carried, next.guard).unwrap_or(plan.last);
        }
        if hints.is_some() {
            let mut body = Subterms::default();
            body.add_fact(&cx.terms, next.guard);
            nexts.values().for_each(|next| body.add_term(&cx.terms, next.term));
            self.events[first_event..].iter().for_each(|event| body.add_fact(&cx.terms, event.guard));
            let is_plain = |&term: &Term| {
                let atoms =
                    cx.terms.parts(term).iter().flat_map(|it| cx.terms.factors(it.0).to_vec()).collect::<Vec<_>>();
                let is_carried = |atom| cx.terms.symbol_of(atom).is_some_and(|it| variables.contains(&it));
                atoms.into_iter().any(is_carried) && is_closed(&made_in_loop(cx, term))
            };
            plan.compared = body.compared.into_iter().filter(is_plain).collect();
        }
        Ok(plan)
    }

    /// The value at the start of the iteration with this `number`.
    pub fn in_iteration(&mut self, cx: &mut Context, value: &Carried, number: Term) -> Word {
        let (ty, sign, is_later) = (value.ty, default_sign(value.ty), cx.terms.nonzero(number));
        let advanced = |cx: &mut Context, step: Term, times: Term, is_exact: bool| {
            let start = if is_exact { cx.read(value.start, ty, sign, Fact::TRUE) } else { value.start.term };
            let gained = cx.terms.mul(step, times);
            let term = cx.terms.add(start, gained);
            if is_exact { Word::exact(term, sign) } else { Word::congruent(term) }
        };
        let mut unknown = |cx: &mut Context, name: &str, bounds: Bounds| {
            let symbol = cx.terms.declare(Signature::integer(name, value.level, bounds));
            self.loop_values.insert(symbol);
            cx.terms.apply(symbol, &self.iterations)
        };
        match value.recurrence {
            Recurrence::Affine { step, is_exact } => advanced(cx, step, number, is_exact),
            Recurrence::Strided { stride, is_exact } => {
                let later = unknown(cx, "strides", stride.count);
                let count = cx.terms.choose(is_later, later, Term::ZERO);
                advanced(cx, stride.term, count, is_exact)
            }
            Recurrence::Alternating(odd) => {
                let parity = cx.terms.modulo(number, 2);
                let is_odd = cx.terms.nonzero(parity);
                cx.choose(is_odd, odd, value.start, ty)
            }
            Recurrence::Unknown { is_exact } => {
                // A value that wraps around, as a hash does, is not usually small.
                let bounds = if is_exact { Bounds::usually_small } else { Bounds::of };
                let later = Word::congruent(unknown(cx, "value", bounds(range_of(ty, sign))));
                cx.choose(is_later, later, value.start, ty)
            }
        }
    }
}

/// Whether all of `closed` are back at their start after two iterations. If so, that is now their recurrence.
fn find_alternation(cx: &mut Context, carried: &mut [Carried], closed: &[Closed]) -> bool {
    let mut values = Vec::from_iter(closed.iter().map(|it| carried[it.at].start));
    let [first, odd, third] = [(); 3].map(|()| {
        let state = Vec::from_iter(closed.iter().zip(&values).map(|(it, &value)| {
            let Carried { variable, ty, .. } = carried[it.at];
            (variable, cx.read(value, ty, default_sign(ty), Fact::TRUE))
        }));
        let now = cx.terms.substitution(None, &state);
        values = closed.iter().map(|it| it.next.substitute(&mut cx.terms, now)).collect();
        state
    });
    for (it, &(_, odd)) in closed.iter().zip(&odd).filter(|_| first == third) {
        carried[it.at].recurrence = Recurrence::Alternating(Word::exact(odd, default_sign(carried[it.at].ty)));
    }
    first == third
}

/// An iteration in which every thread stops, from a counter that is compared with a constant.
fn last_iteration(terms: &Terms, carried: &[Carried], continues: Fact) -> i128 {
    let mut last = MOST_ITERATIONS;
    for (product, allowed) in terms.conjuncts(continues).iter().filter_map(|&fact| terms.as_bound(fact)) {
        if let Some(value) = carried.iter().find(|it| terms.as_affine(it.variable.term) == Some((1, product, 0)))
            && let (Recurrence::Affine { step, is_exact: true }, [_, Some(limit)]) = (value.recurrence, allowed.ends())
            && let (start, step @ 1..) = (terms.range(value.start.term), terms.range(step).low)
            && start.within(Range::signed(value.ty.bits()))
        {
            last = last.min((limit - start.low).div_euclid(step) + 1);
        }
    }
    last.max(1)
}

/// The same for a counter that is free to wrap around, by trying iterations until one is found in which all stop.
fn last_before_wrapping(terms: &mut Terms, carried: &[Carried], continues: Fact) -> Option<i128> {
    let counters = Vec::from_iter(carried.iter().filter_map(|value| match value.recurrence {
        Recurrence::Affine { step, is_exact: false } => Some((value, step)),
        _ => None,
    }));
    let is_counter = |symbol: &Symbol| counters.iter().any(|(value, _)| value.variable.symbol == *symbol);
    let mut tests = terms.conjuncts(continues).to_vec();
    tests.retain(|&fact| terms.symbols_in_fact(fact).iter().all(is_counter));
    let test = Some(terms.all(&tests)).filter(|&test| test != Fact::TRUE)?;
    let mut stops = |number: i128| {
        let values = Vec::from_iter(counters.iter().map(|&(value, step)| {
            let sum = terms.add_scaled(value.start.term, number, step);
            (value.variable, terms.wrap(sum, range_of(value.ty, default_sign(value.ty))))
        }));
        terms.replace_in_fact(test, &values) == Fact::FALSE
    };
    let bits = (0..30).find(|&bits| stops(1 << bits))?;
    Some((0..bits).rev().fold(1 << bits, |last, bit| if stops(last - (1 << bit)) { last - (1 << bit) } else { last }))
}
