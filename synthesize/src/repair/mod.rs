//! Mends races and divergent barriers.
//!
//! Each round looks at one state of the text. Divergent barriers are lifted first. Then the cheapest barriers that
//! part every race are chosen; a race that none parts has its code restructured, and the next round starts from that
//! text. A patch counts once its final check passes. An error that cannot be mended is given up with advice, and
//! whatever was done for it is undone, so the rest is still mended.
//!
//! Blind spot: steps are greedy. A restructuring is never traded for a smaller one that a later round makes possible.

mod admission;
mod advice;
mod check;
mod lanes;
mod placement;
mod reshape;
mod stage;
mod subject;
mod summary;
mod survey;
mod unseen;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use cufix_frontend::{CompileError, Compiler, Unit};
use rayon::prelude::*;

use self::admission::{Admission, Baseline, Standing};
use self::check::{Checked, check};
use self::placement::{Placement, Placer};
use self::reshape::{Reshaper, Reshaping};
use self::stage::Stage;
pub use self::stage::{recompile, same_kernels};
use self::subject::Subject;
use self::summary::Deed;
use self::survey::{Choice, Demand, Survey, Trial};
use self::unseen::Unseen;
use crate::draft::Draft;
use crate::{Analysed, Confidence, Examined, FindingId, Options, Remedy, Verdict};

/// Rounds of restructuring for one patch.
const MAX_STEPS: usize = 12;
/// How often the final check may send a new input back.
const MAX_LESSONS: usize = 8;

#[derive(Default)]
pub struct Repair {
    pub draft: Draft,
    pub remedies: BTreeMap<FindingId, Remedy>,
    /// Some of the units, compiled with the patch.
    pub units: BTreeMap<usize, Unit>,
    /// The kernels whose code the patch changes, by unit and index.
    pub kernels: BTreeMap<(usize, usize), Examined>,
}

pub fn repair(compiler: &Compiler, units: &[Analysed], ignored: &BTreeSet<FindingId>, options: &Options) -> Repair {
    let mend = |subjects| Mender { compiler, units, options, subjects }.run();
    let parts: Vec<Repair> = subject::groups(units, ignored).into_par_iter().map(mend).collect();
    parts.into_iter().fold(Repair::default(), |mut all, part| {
        all.draft.absorb(part.draft);
        all.remedies.extend(part.remedies);
        all.units.extend(part.units);
        all.kernels.extend(part.kernels);
        all
    })
}

/// Errors of one subject that cannot be mended.
struct Refusal {
    subject: usize,
    origins: BTreeSet<usize>,
    advice: String,
}

impl Refusal {
    fn of(demand: &Demand, advice: String) -> Refusal {
        Refusal { subject: demand.subject, origins: demand.origins.clone(), advice }
    }

    fn all(subject: usize, hopeless: Vec<(BTreeSet<usize>, String)>) -> impl Iterator<Item = Refusal> {
        hopeless.into_iter().map(move |(origins, advice)| Refusal { subject, origins, advice })
    }
}

/// What a round decides.
enum Move {
    Insert(Choice, BTreeSet<Demand>),
    Reshape(Vec<Reshaping>),
    Refuse(Vec<Refusal>),
    /// Let barriers stand behind the early returns of these subjects.
    KeepExits(BTreeSet<usize>),
}

struct Mender<'a> {
    compiler: &'a Compiler,
    units: &'a [Analysed<'a>],
    options: &'a Options,
    subjects: Vec<Subject<'a>>,
}

impl Mender<'_> {
    fn run(mut self) -> Repair {
        for subject in &mut self.subjects {
            subject.give_up_hopeless();
        }
        // A fault of cufix's own in one file should not cost the other files their patches.
        let mended = catch_unwind(AssertUnwindSafe(|| self.mend()));
        let mended = mended.map_err(|_| self.give_up_all("cufix met an internal error"));
        let mut repair = mended.ok().flatten().unwrap_or_default();
        for subject in &self.subjects {
            let advice = subject.advice.iter().filter_map(|(&finding, advice)| Some((subject.id(finding)?, advice)));
            repair.remedies.extend(advice.map(|(id, advice)| (id, Remedy::Suggestion(advice.clone()))));
        }
        repair
    }

    fn has_targets(&self) -> bool {
        self.subjects.iter().any(Subject::is_pending)
    }

    /// Every turn of the loop restructures, learns an input or gives an error up, and each of those is bounded.
    fn mend(&mut self) -> Option<Repair> {
        let first = self.has_targets().then(|| self.stage(Draft::default(), Vec::new()))?;
        let first =
            Rc::new(first.map_err(|error| self.give_up_all(&format!("the sites did not compile: {error}"))).ok()?);
        let (mut stage, mut steps, mut lessons) = (first.clone(), 0, 0);
        while self.has_targets() {
            let refusals = match self.decide(&stage) {
                Move::Refuse(refusals) => refusals,
                Move::KeepExits(subjects) => {
                    subjects.into_iter().for_each(|id| self.subjects[id].tolerates_exits = true);
                    (stage, steps) = (first.clone(), 0);
                    continue;
                }
                Move::Reshape(changes) if steps == MAX_STEPS => {
                    self.blame(&changes, "it takes too many restructurings")
                }
                Move::Reshape(changes) => match self.reshaped(&stage, &changes) {
                    Ok(next) => {
                        (stage, steps) = (Rc::new(next), steps + 1);
                        continue;
                    }
                    Err(refusals) => refusals,
                },
                Move::Insert(choice, demands) => {
                    let (draft, deeds) = inserted(&stage, &choice, &demands);
                    match check(self.compiler, self.units, &self.subjects, &draft, self.options) {
                        Ok(checked) if checked.faults.is_empty() => return Some(self.finish(draft, &deeds, checked)),
                        Ok(checked) if lessons < MAX_LESSONS && self.learn(&checked) => {
                            lessons += 1;
                            continue;
                        }
                        Ok(checked) if self.keep_exits_for(&checked) => {
                            (stage, steps) = (first.clone(), 0);
                            continue;
                        }
                        Ok(checked) => self.refusals_for(checked),
                        Err(error) => {
                            self.give_up_all(&format!("the patch did not compile: {error}"));
                            return None;
                        }
                    }
                }
            };
            self.give_up(&refusals);
            let is_wanted =
                |deed: &Deed| deed.serves.iter().any(|(id, finding)| self.subjects[*id].targets.contains(finding));
            if !stage.deeds.iter().all(is_wanted) {
                (stage, steps) = (first.clone(), 0);
            }
        }
        None
    }

    fn stage(&self, draft: Draft, deeds: Vec<Deed>) -> Result<Stage, CompileError> {
        Stage::new(self.compiler, self.units, &self.subjects, draft, deeds)
    }

    fn decide(&self, stage: &Stage) -> Move {
        let (draft, strict) = (&stage.draft, self.options.strict);
        let trials = self.subjects.iter().zip(&stage.kernels).enumerate();
        let trials: Vec<Trial> =
            trials.map(|(id, (subject, kernel))| Trial { id, subject, kernel, draft, strict }).collect();
        let surveys: Vec<Survey> = trials.par_iter().map(|trial| trial.survey(&Choice::new())).collect();
        let hopeless = surveys.iter().enumerate().flat_map(|(id, survey)| Refusal::all(id, survey.hopeless.clone()));
        let hopeless: Vec<Refusal> = hopeless.collect();
        if !hopeless.is_empty() {
            return Move::Refuse(hopeless);
        }

        let clang = stage.semantics(self.compiler, self.units);
        let unseen = Unseen::new(self.compiler, self.units, stage, &clang, strict);
        let baselines = trials.into_iter().zip(surveys).map(|(trial, it)| Baseline::new(trial, it));
        let admission = Admission::new(baselines.collect(), &unseen);
        let worst = if self.options.unsafe_fixes { Standing::Unproved } else { Standing::AmongRemaining };
        let placer = Placer { admission: &admission, sites: &stage.sites, worst };
        let mut reshaper = Reshaper::run(&placer, &stage.sources, &clang, |reshaper| {
            for baseline in &admission.baselines {
                baseline.survey.divergences.iter().for_each(|(origins, it)| reshaper.lift(baseline, origins, it));
            }
        });
        if reshaper.changes.is_empty() && reshaper.refusals.is_empty() {
            match placer.place() {
                Placement::Found(choice, demands) => return Move::Insert(choice, demands),
                Placement::Refused(refusals) => return Move::Refuse(refusals),
                Placement::Stuck(demands) => {
                    reshaper = Reshaper::run(&placer, &stage.sources, &clang, |it| it.open_gaps(&demands))
                }
            }
        }
        match reshaper {
            Reshaper { keep_exits, .. } if !keep_exits.is_empty() => Move::KeepExits(keep_exits),
            Reshaper { changes, refusals, .. } if refusals.is_empty() && !changes.is_empty() => Move::Reshape(changes),
            Reshaper { refusals, .. } => Move::Refuse(refusals),
        }
    }

    /// If the changes do not compile or resolve a call otherwise, those that fail on their own are to blame.
    fn reshaped(&self, stage: &Stage, changes: &[Reshaping]) -> Result<Stage, Vec<Refusal>> {
        let with = |changes: &[Reshaping]| {
            let draft = stage.draft.edited(changes.iter().map(|it| (&*it.source, it.change.edit.clone())));
            let deeds = stage.deeds.iter().cloned().chain(changes.iter().map(|it| Deed::reshaping(&stage.draft, it)));
            let failed = |_| "the restructured code did not compile".to_owned();
            let next = self.stage(draft, deeds.collect()).map_err(failed)?;
            match next.lost_call(self.units).map_err(failed)? {
                Some(callee) => {
                    Err(format!("the restructured code would call something else in the place of `{callee}`"))
                }
                None => Ok(next),
            }
        };
        with(changes).map_err(|why| {
            let guilty =
                changes.chunks(1).filter(|_| changes.len() > 1).filter_map(|one| Some((one, with(one).err()?)));
            let refusals: Vec<Refusal> = guilty.flat_map(|(one, why)| self.blame(one, &why)).collect();
            if refusals.is_empty() { self.blame(changes, &why) } else { refusals }
        })
    }

    fn blame(&self, changes: &[Reshaping], why: &str) -> Vec<Refusal> {
        let served = changes.iter().flat_map(|change| &change.serves);
        served
            .map(|&(subject, finding)| Refusal {
                subject,
                origins: [finding].into(),
                advice: advice::for_obstacle(why),
            })
            .collect()
    }

    fn learn(&mut self, checked: &Checked) -> bool {
        let faulty: BTreeSet<usize> = checked.faults.iter().map(|fault| fault.subject).collect();
        faulty
            .into_iter()
            .filter(|&id| self.subjects[id].learn(&checked.kernels[&id].exploration, self.options.search()))
            .count()
            > 0
    }

    /// Whether that is a change for any subject.
    fn keep_exits_for(&mut self, checked: &Checked) -> bool {
        let faults = checked.faults.iter().filter(|fault| fault.needs_exits && !self.options.strict);
        faults.filter(|fault| !std::mem::replace(&mut self.subjects[fault.subject].tolerates_exits, true)).count() > 0
    }

    /// A fault in a bystander is laid to the kernels that share code with it.
    fn refusals_for(&self, checked: Checked) -> Vec<Refusal> {
        let mut refusals = Vec::new();
        for check::Fault { subject, origins, why, .. } in checked.faults {
            let (advice, faulty) = (format!("a patch was found and failed its check: {why}"), &self.subjects[subject]);
            if faulty.targets.is_empty() {
                let near = (0..self.subjects.len()).filter(|&id| self.subjects[id].shares_code_with(faulty));
                refusals.extend(near.map(|subject| Refusal {
                    subject,
                    origins: BTreeSet::new(),
                    advice: advice.clone(),
                }));
            } else {
                refusals.push(Refusal { subject, origins, advice });
            }
        }
        refusals
    }

    /// Always gives up at least one error.
    fn give_up(&mut self, refusals: &[Refusal]) {
        let before: Vec<BTreeSet<usize>> = self.subjects.iter().map(|subject| subject.targets.clone()).collect();
        for Refusal { subject, origins, advice } in refusals {
            let known = !origins.is_disjoint(&before[*subject]);
            self.subjects[*subject].give_up(if known { origins } else { &before[*subject] }, advice);
        }
        if self.subjects.iter().zip(&before).all(|(subject, before)| subject.targets == *before) {
            self.give_up_all("no restructuring made progress");
        }
    }

    fn give_up_all(&mut self, why: &str) {
        for subject in &mut self.subjects {
            subject.give_up(&subject.targets.clone(), &advice::for_obstacle(why));
        }
    }

    fn finish(&mut self, draft: Draft, deeds: &[Deed], checked: Checked) -> Repair {
        let mut repair = Repair { draft, units: checked.units, ..Repair::default() };
        for (id, examined) in checked.kernels {
            let subject = &mut self.subjects[id];
            subject.reclaim(&examined, &repair.draft, self.options.search());
            let evidence =
                if matches!(examined.verdict, Verdict::Proved(_)) { Confidence::Proved } else { Confidence::Tested };
            for finding in std::mem::take(&mut subject.targets) {
                let serving = |test: &dyn Fn(&(usize, usize)) -> bool| {
                    Some(deeds.iter().filter(|deed| deed.serves.iter().any(test)).collect::<Vec<_>>())
                        .filter(|own| !own.is_empty())
                };
                let own = serving(&|&served| served == (id, finding)).or_else(|| serving(&|served| served.0 == id));
                let home = &subject.findings()[finding].places.first().unwrap_or(&examined.kernel.place).path;
                let summary = summary::describe(&own.unwrap_or_else(|| deeds.iter().collect()), home);
                repair.remedies.extend(subject.id(finding).map(|id| (id, Remedy::Fix { summary, evidence })));
            }
            repair.kernels.extend(subject.index.map(|index| ((subject.unit, index), examined)));
        }
        self.give_up_all("the error did not show again once sites were marked");
        repair
    }
}

/// The stage's text with the chosen barriers, and all that was done to get it.
fn inserted(stage: &Stage, choice: &Choice, demands: &BTreeSet<Demand>) -> (Draft, Vec<Deed>) {
    let (mut deeds, mut edits) = (stage.deeds.clone(), Vec::new());
    for source in stage.sources.values() {
        let mut statements = Vec::new();
        for (id, &barrier) in choice.iter().filter(|(id, _)| stage.sites[id.0 as usize].0.path == source.path) {
            let site = &stage.sites[id.0 as usize].1;
            let statement = source.spelling(barrier, site.offset);
            let met = demands.iter().filter(|demand| demand.sites.contains(id));
            let serves = met.flat_map(|demand| demand.origins.iter().map(|&origin| (demand.subject, origin)));
            deeds.push(Deed::insertion(&stage.draft, source, site, &statement, serves.collect()));
            statements.push((site, statement));
        }
        edits.extend(source.insert_statements(&statements).into_iter().map(|edit| (&**source, edit)));
    }
    (stage.draft.edited(edits), deeds)
}
