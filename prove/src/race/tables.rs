//! Index tables: a shared array that one statement fills, ahead of a barrier and of every load.
//!
//! The store's address is solved for the thread and the iteration that wrote the element. That is only a guess, and the
//! load gives the stored value just where the guess checks out: such a thread exists, ran the store, and alone did so.

use cufix_ir::address::ObjectId;
use cufix_ir::{InstId, Op};

use super::recorder::{Recorder, Source, Stored, Write};
use super::trace::{Action, Summary};
use crate::exec::{Context, Domain, Word};
use crate::logic::{Fact, FactKind, Level, Symbol, Term, Terms, Variable};

impl Recorder<'_> {
    /// `unknown` stands wherever the element may not have been written.
    pub fn load_from_table(
        &self,
        cx: &mut Context,
        load: InstId,
        table: ObjectId,
        at: Term,
        unknown: Word,
    ) -> Option<Word> {
        let (write, summary) = self.only_fill(load, table)?;
        let Stored { address, source: Source::Value(value, ty), .. } = write.stored? else { return None };
        if !matches!(self.setup.regions.kernel.inst(load).op, Op::Load(own, _) if own == ty) {
            return None;
        }
        let (terms, [x, y, z]) = (&mut cx.terms, self.inputs.thread_variables);
        let (width, iteration) = (self.inputs.launch.block[0], summary.map(|it| it.iteration));
        let (base, by_thread) = affine_in(terms, address, x)?;
        let (base, by_iteration) = iteration.map_or(Some((base, Term::ZERO)), |it| affine_in(terms, base, it))?;
        let (offset, by_thread) = (terms.sub(at, base), terms.value(by_thread)?);

        // The variables that the address determines, and what it takes for it to do so.
        let (mut solved, mut holds) = (Vec::new(), Vec::new());
        let unit = if by_thread == 0 { terms.value(by_iteration)? } else { by_thread };
        if unit % i128::from(ty.bytes()) != 0 || unit == 0 || terms.content(by_iteration) % unit != 0 {
            return None;
        }
        let [element, stride] = [offset, by_iteration].map(|term| {
            let upward = terms.scale(term, unit.signum());
            terms.div(upward, unit.abs())
        });
        match iteration.filter(|_| by_iteration != Term::ZERO) {
            None => solved.push((x, element)),
            Some(iteration) if by_thread == 0 => solved.push((iteration, element)),
            Some(iteration) => {
                solved.extend([(x, terms.remainder(element, stride)), (iteration, terms.quotient(element, stride))]);
                holds.push(terms.at_most(width, stride));
            }
        }
        let others = [x, y, z].into_iter().chain(iteration).filter(|it| solved.iter().all(|own| own.0 != *it));
        let guess = Vec::from_iter(others.map(|it| (it, Term::ZERO)).chain(solved.iter().copied()));
        let stores = match summary {
            Some(summary) => without_last(terms, write.guard, summary)?,
            None => write.guard,
        };
        let only_varies_with = |symbols: Vec<Symbol>, allowed: &[(Variable, Term)]| {
            let is_own = |it: Symbol| {
                terms.signature(it).level == Level::Thread || iteration.is_some_and(|own| own.symbol == it)
            };
            symbols.into_iter().all(|symbol| !is_own(symbol) || allowed.iter().any(|it| it.0.symbol == symbol))
        };
        if !(only_varies_with([base, stride].map(|it| terms.symbols_in(it)).concat(), &[])
            && only_varies_with(terms.symbols_in(value.term), &solved)
            && only_varies_with(terms.symbols_in_fact(stores), &guess))
        {
            return None;
        }
        let writer = terms.substitution(None, &guess);
        let (written, thread) = (terms.substitute(writer, address), terms.substitute(writer, x.term));
        holds.extend([terms.keep_bounds(&guess), terms.less(thread, width), terms.equal(written, at)]);
        holds.push(terms.substitute_fact(writer, stores));
        let (is_written, value) = (terms.all(&holds), value.substitute(terms, writer));
        Some(cx.choose(is_written, value, unknown, ty))
    }

    /// The table's one write and its loop, if that is over for the whole block by the time of the load.
    fn only_fill(&self, load: InstId, table: ObjectId) -> Option<(Write, Option<&Summary>)> {
        let store = self.setup.slice.followed.writers[&table][0];
        let mut writes = self.writes.iter().filter(|write| write.object == table);
        let write = *writes.next().filter(|_| writes.next().is_none())?;
        let is_store =
            |&at: &usize| self.events[at].inst == store && matches!(self.events[at].action, Action::Access(_));
        let at = (0..self.events.len()).find(is_store)?;
        let is_over = self.events[at..].iter().any(|it| matches!(it.action, Action::Barrier) && it.guard == Fact::TRUE);
        let repeats =
            self.setup.regions.kernel.loops.iter().any(|it| it.contains(store.block) && it.contains(load.block));
        match *self.events[at].loops {
            _ if repeats || !is_over => None,
            [] => Some((write, None)),
            [only] => Some((write, Some(&self.summaries[only]))),
            _ => None,
        }
    }
}

/// The term as `base + slope * variable`, where neither depends on the variable.
fn affine_in(terms: &mut Terms, term: Term, variable: Variable) -> Option<(Term, Term)> {
    let Some((_, product, _)) = terms.as_affine(variable.term) else { return Some((term, Term::ZERO)) };
    let (slope, base) = terms.factor_out(term, product).unwrap_or((Term::ZERO, term));
    [base, slope].iter().all(|&it| !terms.symbols_in(it).contains(&variable.symbol)).then_some((base, slope))
}

/// Implies the guard, without naming the thread's last iteration. Linear tests that pass in the first iteration and in
/// the one before this pass in all between.
fn without_last(terms: &mut Terms, guard: Fact, summary: &Summary) -> Option<Fact> {
    for &test in terms.conjuncts(summary.continues).iter() {
        let FactKind::AtMostZero(term) = terms.fact_kind(test) else { return None };
        affine_in(terms, term, summary.iteration)?;
    }
    let (number, last) = (summary.iteration.term, terms.apply(summary.last, &[]));
    let (begins, is_later) = (terms.at_most(number, last), terms.nonzero(number));
    let went_on = [Term::ZERO, terms.offset(number, -1)]
        .map(|it| terms.replace_in_fact(summary.continues, &[(summary.iteration, it)]));
    let went_on = terms.all(&went_on);
    let mut facts = Vec::from_iter(terms.conjuncts(guard).iter().copied().filter(|&fact| fact != begins));
    facts.push(terms.implies(&[is_later], went_on));
    Some(terms.all(&facts))
}
