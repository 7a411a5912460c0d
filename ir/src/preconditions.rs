//! Checks preconditions against the launches that the host code spells out.
//!
//! A precondition (a `requires`, an `assert` on the arguments, `__launch_bounds__`) becomes a guard, which takes the
//! launches that fail it out of the analysis. If the host really makes such a launch, a proof would be vacuous for it.
//! Blind spot: only constants and short lists of values are tried, never a free variable.

use crate::arithmetic::Pure;
use crate::expr::Expr;
use crate::facts::{ArgFact, LaunchFacts, VarKind, Violation};
use crate::origin::Origin;
use crate::ty::Ty;

const MOST_TRIED: usize = 4096;

impl LaunchFacts {
    /// Records a `requires`, over the variables of [`LaunchFacts::unknown`], for [`LaunchFacts::generalised`].
    pub fn add_precondition(&mut self, condition: Expr) {
        self.preconditions.required.push(condition);
    }

    /// A launch that the host code makes and a precondition rules out. No proof or removal may ignore it.
    pub fn violation(&self) -> Option<&Violation> {
        self.preconditions.violation.as_ref()
    }

    pub fn set_violation(&mut self, violation: Option<Violation>) {
        self.preconditions.violation = violation;
    }

    /// Records a violation if the host code spells out a launch that fails one of the `conditions` on it.
    pub fn check_precondition(&mut self, origin: &Origin, conditions: impl Fn(&LaunchFacts) -> Vec<Expr>) {
        let Some(location) = &self.location else { return };
        if self.with_each_constant().iter().flat_map(conditions).any(|condition| self.spells_out_failure(&condition)) {
            self.preconditions
                .violation
                .get_or_insert(Violation { launch: location.clone(), precondition: origin.clone() });
        }
    }

    fn spells_out_failure(&self, condition: &Expr) -> bool {
        let (vars, mut launches) = (condition.vars(), vec![vec![0; self.vars.len()]]);
        for var in &vars {
            let values = match &self.vars[var.index()].kind {
                // An unknown `bool` has two values by its type, and not because the host code gives them.
                VarKind::Choice(_) if self.vars[var.index()].ty == Ty::BOOL => return false,
                VarKind::Free | VarKind::Presence | VarKind::Function => return false,
                VarKind::OneOf(values) => values.clone(),
                VarKind::Choice(count) => (0..*count).take(MOST_TRIED).collect(),
            };
            let with = |launch: &Vec<u64>, value: u64| {
                let mut launch = launch.clone();
                launch[var.index()] = value;
                launch
            };
            let wider = launches.iter().flat_map(|launch| values.iter().map(move |&value| with(launch, value)));
            launches = wider.take(MOST_TRIED).collect();
        }
        let guards = Vec::from_iter(self.guards.iter().map(|(guard, _)| guard).filter(|it| it.vars().is_subset(&vars)));
        launches.iter().any(|values| condition.eval(values) == 0 && guards.iter().all(|it| it.eval(values) != 0))
    }

    /// The facts, and a copy for each constant that a `?:` or a branch of the host code may give an argument or an
    /// extent.
    fn with_each_constant(&self) -> Vec<LaunchFacts> {
        fn values(facts: &mut LaunchFacts) -> Vec<&mut Expr> {
            let args = facts.args.iter_mut().map(|arg| match arg {
                ArgFact::Scalar(value) => value,
                ArgFact::Pointer(pointer) => &mut pointer.present,
            });
            args.chain(&mut facts.grid).chain(&mut facts.block).collect()
        }
        let mut all = vec![self.clone()];
        for (index, value) in values(&mut self.clone()).into_iter().enumerate() {
            let mut arms = vec![&*value];
            while let Some(arm) = arms.pop() {
                match arm {
                    Expr::Op(Pure::Select(_), args) => arms.extend(&args[1..]),
                    Expr::Const(_) if arm != value => {
                        let mut copy = self.clone();
                        *values(&mut copy)[index] = arm.clone();
                        all.push(copy);
                    }
                    _ => {}
                }
            }
        }
        all
    }
}
