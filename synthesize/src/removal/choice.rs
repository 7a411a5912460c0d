//! Chooses, among barriers that are each idle alone, a set that is idle as a whole and saves the most executions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Mutex, OnceLock};

use cufix_ir::{ArgFact, Callers, Expr, InstId, LaunchFacts};
use cufix_prove::{Pointers, Verdict};
use rayon::prelude::*;

use super::candidates::{Candidate, Candidates, UnitKernel};
use super::{builds, callers, need};
use crate::analysis::KernelAnalysis;

/// How many barriers that lost to others get a try at going first.
const MOST_RESTARTS: usize = 4;

/// The launches that a proof covers, from the fewest to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Generality {
    /// The launches as they are written, with pointers that do not overlap.
    AsWritten,
    /// As `AsWritten`, for any sizes.
    AnySize,
    /// As `AnySize`, and from any code that can launch the kernel.
    AnyCaller,
    /// As `AnyCaller`, with pointers that may overlap. Only this survives an edit of the host code.
    AnyAliasing,
}

/// How much of a kernel's launches in sight holds for every caller and every build.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    Nothing,
    Allocations,
    /// With the allocations.
    Blocks,
    /// With the blocks, and which pointers share a buffer.
    Launches,
}

/// The index of a kernel, the barriers that are removed from it, and the launches to cover.
type Query = (usize, Vec<InstId>, Generality);

pub struct Chooser<'a> {
    pub candidates: &'a Candidates<'a>,
    /// The candidates of the run's own builds. Only their host code was read.
    own: &'a Candidates<'a>,
    scopes: Vec<OnceLock<Scope>>,
    answers: Mutex<HashMap<Query, Verdict>>,
}

/// The copies in one kernel of all these barriers, in rising order.
pub fn insts_in(kernel: usize, chosen: &[&Candidate], barrier: &Candidate) -> Vec<InstId> {
    let copies = chosen.iter().copied().chain([barrier]).flat_map(|it| &it.copies).filter(|it| it.kernel == kernel);
    copies.flat_map(|it| it.insts.iter().copied()).collect::<BTreeSet<_>>().into_iter().collect()
}

impl<'a> Chooser<'a> {
    /// `candidates` are `own`, or those followed by other builds.
    pub fn new(candidates: &'a Candidates<'a>, own: &'a Candidates<'a>) -> Chooser<'a> {
        let scopes = candidates.kernels.iter().map(|_| OnceLock::new()).collect();
        Chooser { candidates, own, scopes, answers: Mutex::default() }
    }

    /// Whether the barrier can go along with `chosen`; the first kernel where it cannot decides.
    pub fn verdict(&self, chosen: &[&Candidate], barrier: &Candidate, generality: Generality) -> Verdict {
        self.verdict_in(barrier.copies.iter().map(|it| it.kernel), chosen, barrier, generality)
    }

    fn verdict_in(
        &self,
        kernels: impl Iterator<Item = usize>,
        chosen: &[&Candidate],
        barrier: &Candidate,
        generality: Generality,
    ) -> Verdict {
        let mut verdicts = kernels.map(|kernel| self.ask((kernel, insts_in(kernel, chosen, barrier), generality)));
        verdicts.find(|verdict| !verdict.is_proved()).unwrap_or(Verdict::Proved(Vec::new()))
    }

    fn ask(&self, query: Query) -> Verdict {
        let answers = || self.answers.lock().expect("nothing panics while it holds the lock");
        let known = answers().get(&query).cloned();
        known.unwrap_or_else(|| {
            let (kernel, barriers, generality) = &query;
            let caller = &self.candidates.kernels[*kernel];
            let pointers =
                if *generality == Generality::AnyAliasing { Pointers::MayOverlap } else { Pointers::Distinct };
            let facts = self.launches(*kernel, &caller.analysis.facts, *generality);
            let seen = (*generality == Generality::AsWritten)
                .then(|| need::prevented_race(self.candidates.cache, caller.analysis, barriers));
            let prove = || self.candidates.cache.idle(&caller.analysis.kernel, &facts, barriers, pointers);
            let verdict = seen.flatten().map_or_else(prove, |race| Verdict::Refuted(vec![race]));
            tracing::debug!(kernel = caller.analysis.kernel.name, ?barriers, ?generality, idle = verdict.is_proved());
            answers().insert(query, verdict.clone());
            verdict
        })
    }

    /// What `facts` of the kernel with this index become at that generality.
    pub fn launches(&self, index: usize, facts: &[LaunchFacts], generality: Generality) -> Vec<LaunchFacts> {
        let scope = match generality {
            Generality::AsWritten => return facts.to_vec(),
            Generality::AnySize => Scope::Launches,
            Generality::AnyCaller | Generality::AnyAliasing => *self.scopes[index].get_or_init(|| self.scope(index)),
        };
        let (kernel, mut general) = (&self.candidates.kernels[index].analysis.kernel, Vec::new());
        for own in facts {
            let mut launch =
                own.generalised(kernel, if scope == Scope::Launches { Callers::Seen } else { Callers::Any });
            if matches!(scope, Scope::Allocations | Scope::Blocks) {
                keep_allocations(&mut launch, own);
            }
            if scope == Scope::Blocks {
                keep_block(&mut launch, own);
            }
            general.extend((!general.contains(&launch)).then_some(launch));
        }
        general
    }

    fn scope(&self, index: usize) -> Scope {
        let of_own = |caller: &UnitKernel| match callers::of_kernel(self.own, caller) {
            Callers::Any => Scope::Nothing,
            Callers::Seen if !builds::may_change_launch(self.own, caller) => Scope::Launches,
            Callers::Seen if builds::has_fixed_blocks(self.own, caller) => Scope::Blocks,
            Callers::Seen => Scope::Allocations,
        };
        if let Some(caller) = self.own.kernels.get(index) {
            return of_own(caller);
        }
        let UnitKernel { unit, analysis: KernelAnalysis { kernel, .. }, .. } = &self.candidates.kernels[index];
        let alike = |it: &&UnitKernel| it.unit.path == unit.path && it.analysis.kernel.location == kernel.location;
        let mut alike = self.own.kernels.iter().filter(alike);
        let scope = alike.clone().map(of_own).min().unwrap_or(Scope::Nothing);
        // Other template arguments may come with other blocks.
        if alike.any(|it| it.analysis.kernel.name == kernel.name) { scope } else { scope.min(Scope::Allocations) }
    }

    pub fn best_set<'b>(&self, idle: &[&'b Candidate], generality: Generality) -> Vec<&'b Candidate> {
        let mut order: Vec<&Candidate> =
            idle.par_iter().copied().filter(|it| self.verdict(&[], it, generality).is_proved()).collect();
        let contested = self.contested(&order, generality);
        // Of two that save as much, the later goes: a barrier belongs after its stores.
        order.sort_by_cached_key(|it| (Reverse(self.candidates.executions(it)), Reverse(it.place.clone())));
        let saving = |set: &[&Candidate]| (set.iter().map(|it| self.candidates.executions(it)).sum::<u64>(), set.len());
        let mut best = self.greedily(order.iter().copied(), &contested, generality);
        let losers: Vec<&Candidate> = order.iter().copied().filter(|it| !contains(&best, it)).collect();
        for first in losers.into_iter().take(MOST_RESTARTS) {
            let other = self.greedily(
                [first].into_iter().chain(best.clone()).chain(order.iter().copied()),
                &contested,
                generality,
            );
            if saving(&other) > saving(&best) {
                best = other;
            }
        }
        best
    }

    /// The kernels from which these barriers cannot all go. Any of them can go from the others, with no more queries.
    fn contested(&self, barriers: &[&Candidate], generality: Generality) -> BTreeSet<usize> {
        let users: BTreeMap<usize, &Candidate> =
            barriers.iter().flat_map(|&barrier| barrier.copies.iter().map(move |it| (it.kernel, barrier))).collect();
        let needs_some = |&(kernel, own): &(usize, &Candidate)| {
            !self.ask((kernel, insts_in(kernel, barriers, own), generality)).is_proved()
        };
        users.into_par_iter().filter(needs_some).map(|(kernel, _)| kernel).collect()
    }

    fn greedily<'b>(
        &self,
        order: impl Iterator<Item = &'b Candidate>,
        contested: &BTreeSet<usize>,
        generality: Generality,
    ) -> Vec<&'b Candidate> {
        let mut chosen = Vec::new();
        for barrier in order {
            let kernels = barrier.copies.iter().map(|it| it.kernel).filter(|kernel| contested.contains(kernel));
            if !contains(&chosen, barrier) && self.verdict_in(kernels, &chosen, barrier, generality).is_proved() {
                chosen.push(barrier);
            }
        }
        chosen
    }
}

/// Keeps the host's separate allocations, but only those that no two parameters share, so that no offset matters.
fn keep_allocations(general: &mut LaunchFacts, own: &LaunchFacts) {
    let pointers = || own.args.iter().filter_map(|arg| if let ArgFact::Pointer(it) = arg { Some(it) } else { None });
    for (any, arg) in general.args.iter_mut().zip(&own.args) {
        if let (ArgFact::Pointer(any), ArgFact::Pointer(pointer)) = (any, arg) {
            any.allocated = pointer.allocated && pointers().filter(|it| it.buffer == pointer.buffer).count() == 1;
        }
    }
}

/// `own` has a constant block. Guards may name the unknowns that it replaces.
fn keep_block(general: &mut LaunchFacts, own: &LaunchFacts) {
    let open = std::mem::replace(&mut general.block, own.block.clone());
    let value =
        |var| open.iter().position(|it| *it == Expr::Var(var)).map_or(Expr::Var(var), |at| own.block[at].clone());
    general.guards.iter_mut().for_each(|(guard, _)| *guard = guard.substitute(&value));
}

pub fn contains(set: &[&Candidate], barrier: &Candidate) -> bool {
    set.iter().any(|it| it.place == barrier.place)
}
