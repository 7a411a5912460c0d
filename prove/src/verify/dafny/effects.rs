//! What one thread does in an interval, as expressions over the state at the interval's start. It only feeds guesses.

use std::collections::BTreeMap;

use cufix_ir::address::Region;
use cufix_ir::{BlockId, Reg, Ty};

use super::intervals::Program;
use super::lower::Lowered;
use super::statement::{FALSE, Stmt, TRUE, all, assigned, not, select, substitute};
use crate::verify::spec::tree::Spec;

const MOST_PARTS: usize = 300;

#[derive(Clone)]
pub struct Guess {
    pub spec: Spec,
    /// Otherwise it is at best the value in a loop's first iteration.
    pub is_exact: bool,
}

pub struct Store {
    pub region: Region,
    pub guard: Spec,
    pub address: Spec,
    pub value: Spec,
    pub is_exact: bool,
    pub is_in_loop: bool,
}

pub struct Effects<'a> {
    lowered: &'a Lowered<'a>,
    program: &'a Program,
    pub values: BTreeMap<Reg, Guess>,
    pub stores: Vec<Store>,
    /// When each label is jumped to.
    breaks: BTreeMap<BlockId, Guess>,
    loops: usize,
}

fn exact(spec: Spec) -> Guess {
    Guess { spec, is_exact: true }
}

fn choose(ty: Ty, condition: &Guess, yes: Guess, no: Guess) -> Guess {
    let is_exact = condition.is_exact && yes.is_exact && (no.is_exact || condition.spec == TRUE);
    match select(ty, condition.spec.clone(), yes.spec, no.spec) {
        spec if spec.parts().len() > MOST_PARTS => Guess { spec: Spec::Bits(1), is_exact: false },
        spec => Guess { spec, is_exact },
    }
}

fn or(a: &Guess, b: Guess) -> Guess {
    if b.spec == FALSE { a.clone() } else { choose(Ty::BOOL, a, exact(TRUE), b) }
}

impl<'a> Effects<'a> {
    pub fn of(lowered: &'a Lowered<'a>, program: &'a Program, interval: &[Stmt]) -> Effects<'a> {
        let (values, stores, breaks) = Default::default();
        let mut effects = Effects { lowered, program, values, stores, breaks, loops: 0 };
        effects.run(interval, exact(TRUE));
        effects
    }

    fn evaluate(&self, spec: &Spec) -> Guess {
        let is_stored = |at: &Spec| self.stores.iter().any(|store| self.lowered.memory.region(at) == Ok(store.region));
        let mut is_exact =
            self.loops == 0 && !spec.parts().iter().any(|it| matches!(it, Spec::Load(at, ..) if is_stored(at)));
        let spec = substitute(spec, &mut |leaf| {
            let Spec::Register(reg) = leaf else { return None };
            self.values.get(reg).inspect(|known| is_exact &= known.is_exact).map(|known| known.spec.clone())
        });
        Guess { spec, is_exact }
    }

    /// Gives the condition under which a thread comes to the end.
    fn run(&mut self, body: &[Stmt], guard: Guess) -> Guess {
        body.iter().fold(guard, |guard, stmt| self.step(stmt, guard))
    }

    fn step(&mut self, stmt: &Stmt, guard: Guess) -> Guess {
        let after = match stmt {
            Stmt::Assign(moves) => {
                for (reg, new) in Vec::from_iter(moves.iter().map(|(reg, value)| (*reg, self.evaluate(value)))) {
                    let kept = self.program.carried.contains(&reg).then(|| exact(Spec::Register(reg)));
                    let old = self.values.get(&reg).cloned().or(kept).unwrap_or_else(|| new.clone());
                    self.values.insert(reg, choose(self.lowered.types[reg.index()], &guard, new, old));
                }
                return guard;
            }
            Stmt::Havoc(reg) => {
                self.values.insert(*reg, Guess { spec: Spec::Register(*reg), is_exact: false });
                return guard;
            }
            Stmt::Store { address: at, value, .. } => {
                let (address, value, is_in_loop) = (self.evaluate(at), self.evaluate(value), self.loops > 0);
                let is_exact = guard.is_exact && address.is_exact && value.is_exact;
                let (condition, address, value) = (guard.spec.clone(), address.spec, value.spec);
                let store = |region| Store { region, guard: condition, address, value, is_exact, is_in_loop };
                self.stores.extend(self.lowered.memory.region(at).map(store));
                return guard;
            }
            Stmt::Break(label) => {
                let earlier = self.breaks.remove(label).unwrap_or(exact(FALSE));
                self.breaks.insert(*label, or(&guard, earlier));
                return exact(FALSE);
            }
            Stmt::Return => return exact(FALSE),
            Stmt::If(condition, yes, no) => {
                let taken = self.evaluate(condition);
                let missed = Guess { spec: not(taken.spec.clone()), ..taken };
                let [taken, missed] = [taken, missed].map(|side| choose(Ty::BOOL, &guard, side, exact(FALSE)));
                or(&self.run(yes, taken), self.run(no, missed))
            }
            Stmt::Labelled(label, body) => {
                or(&self.run(body, guard.clone()), self.breaks.remove(label).unwrap_or(exact(FALSE)))
            }
            Stmt::Loop(_, body) => {
                self.loops += 1;
                self.run(body, Guess { is_exact: false, ..guard });
                self.loops -= 1;
                assigned(body).iter().for_each(|reg| _ = self.values.get_mut(reg).map(|it| it.is_exact = false));
                return exact(FALSE);
            }
            Stmt::Check(..) | Stmt::Barrier(_) | Stmt::Interval(_) => return guard,
        };
        let inner = all(std::slice::from_ref(stmt));
        let leaves = |it: &&Stmt| match it {
            Stmt::Break(label) => !inner.iter().any(|it| matches!(it, Stmt::Labelled(own, _) if own == label)),
            other => **other == Stmt::Return,
        };
        if inner.iter().any(leaves) { after } else { guard }
    }
}
