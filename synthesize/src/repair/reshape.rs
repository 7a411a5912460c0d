//! Chooses the restructurings for what no plain insertion mends. Each round makes one step for each problem.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use cufix_detect::{Absence, Divergence, Reach};
use cufix_frontend::{Clang, Sources};
use cufix_ir::uniformity::Exits;
use cufix_ir::{BlockId, Frame, InstId, Kernel, Op, SiteId, SpanId};
use cufix_rewrite::{Barrier, Change, Jump, Restructurer, Source, Step, SyncPoint};

use super::admission::{Baseline, Standing};
use super::placement::{Placer, cheapest};
use super::summary::{Deed, describe};
use super::survey::{Demand, Trial};
use super::{Refusal, advice};

const OUTSIDE: &str = "only some threads call the function that would hold it; make the call from uniform code";
const NO_SOURCE: &str = "the code is in a system header";

/// What each branch that has to be cut adds to the cost of a site.
const CUT_COST: u64 = 1 << 24;

/// A change, and the findings of each subject that it serves.
pub struct Reshaping {
    pub source: Arc<Source>,
    pub change: Change,
    pub serves: BTreeSet<(usize, usize)>,
}

pub struct Reshaper<'a> {
    placer: &'a Placer<'a>,
    sources: &'a Sources,
    files: BTreeMap<&'a Path, Restructurer<'a>>,
    pub changes: Vec<Reshaping>,
    pub refusals: Vec<Refusal>,
    /// The subjects in which a `return` could not be made a guard.
    pub keep_exits: BTreeSet<usize>,
}

impl<'a> Reshaper<'a> {
    /// Makes the steps again until clang has confirmed all that they take for granted.
    pub fn run(placer: &'a Placer<'a>, sources: &'a Sources, clang: &'a Clang, steps: impl Fn(&mut Self)) -> Self {
        loop {
            let files = sources.iter().map(|(path, source)| (&**path, Restructurer::with(source, clang))).collect();
            let (changes, refusals, keep_exits) = Default::default();
            let mut reshaper = Reshaper { placer, sources, files, changes, refusals, keep_exits };
            steps(&mut reshaper);
            if clang.confirm() {
                return reshaper;
            }
        }
    }

    pub fn lift(&mut self, baseline: &Baseline, origins: &BTreeSet<usize>, divergence: &Divergence) {
        let (subject, kernel) = (baseline.trial.id, baseline.trial.kernel);
        let exits = if matches!(divergence.absence, Absence::Returned(_)) { Exits::Diverge } else { Exits::Ignored };
        let deciders = baseline.dataflow(exits).deciders(divergence.barrier.block);
        let lifted = (|| {
            let mut frames = user_frames(kernel, kernel.inst(divergence.barrier).span);
            let (frame, deciders) =
                frames.find_map(|frame| Some((frame, self.offsets(kernel, deciders, frame)?))).ok_or(OUTSIDE)?;
            if !only_waits(kernel, divergence.barrier, frame) {
                return Err(OUTSIDE.to_owned());
            }
            let barriers = kernel.insts().filter(|(_, inst)| matches!(inst.op, Op::Barrier(_)));
            let others = barriers.filter_map(|(id, inst)| {
                let own = frame_beside(kernel, inst.span, frame).filter(|own| only_waits(kernel, id, own))?;
                Some(SyncPoint::Barrier(self.offset(own)?))
            });
            let others: Vec<SyncPoint> = others.collect();
            let point = SyncPoint::Barrier(self.offset(frame).ok_or(NO_SOURCE)?);
            self.attempt(frame, |file| file.hoist(point, &deciders, &others))
        })();
        self.record(subject, origins, lifted);
    }

    pub fn open_gaps(&mut self, stuck: &[Demand]) {
        for demand in stuck {
            let Trial { subject, kernel, draft, .. } = self.baseline(demand).trial;
            let advice =
                demand.spans.iter().find_map(|&span| subject.advice_for_store(draft, kernel.spans.place(span)));
            self.refusals.extend(advice.map(|advice| Refusal::of(demand, advice.clone())));
        }
        if !self.refusals.is_empty() {
            return;
        }
        let (mut gapless, guarded): (Vec<&Demand>, Vec<&Demand>) = stuck.iter().partition(|it| it.sites.is_empty());
        // Any other cut of such a branch would fix the order of its arms.
        gapless.sort_by_key(|demand| self.consumer_arm(demand).is_none());
        for demand in gapless.extract_if(.., |demand| self.is_ambiguous(demand)).collect::<Vec<_>>() {
            self.refusals.push(Refusal::of(demand, advice::UNKNOWN_ORDER.to_owned()));
        }
        let mut parted: BTreeSet<[&cufix_ir::Place; 2]> = BTreeSet::new();
        for demand in &gapless {
            let kernel = self.baseline(demand).trial.kernel;
            let places = demand.spans.map(|span| kernel.spans.place(span));
            let known = self.changes.iter().position(|it| {
                it.source.path == places[0].path && {
                    places.iter().all(|place| {
                        place.path == it.source.path && it.change.edit.range.contains(&it.source.offset_of(place))
                    })
                }
            });
            if let Some(known) = known {
                self.changes[known].serves.extend(demand.origins.iter().map(|&origin| (demand.subject, origin)));
            } else if parted.insert(places) {
                let change = self.part(demand);
                self.record(demand.subject, &demand.origins, change);
            }
        }
        // A split opens gaps, and so may change where a branch is best cut.
        let waits = |demand: &&Demand| gapless.iter().any(|other| other.subject == demand.subject);
        self.hoist(guarded.into_iter().filter(|demand| !waits(demand)).collect());
    }

    fn baseline(&self, demand: &Demand) -> &'a Baseline<'a> {
        &self.placer.admission.baselines[demand.subject]
    }

    /// Each function that holds both accesses, innermost first, with their offsets there.
    fn meetings(&self, demand: &Demand) -> Vec<(&'a Frame, usize, usize)> {
        let kernel = self.baseline(demand).trial.kernel;
        let offsets =
            |first| Some((first, self.offset(first)?, self.offset(frame_beside(kernel, demand.spans[1], first)?)?));
        user_frames(kernel, demand.spans[0]).filter_map(offsets).collect()
    }

    /// Where the first arm of a branch reads what its second arm writes.
    fn consumer_arm(&self, demand: &Demand) -> Option<(&'a Frame, usize, usize)> {
        let in_two_arms = |&(frame, read, write): &(&Frame, usize, usize)| {
            self.files.get(&*frame.place.path).is_some_and(|file| file.are_in_two_arms(read, write))
        };
        self.meetings(demand).into_iter().find(in_two_arms).filter(|_| demand.reads_first)
    }

    /// The order of two arms says nothing, so only memory with no old value shows that the new one is meant.
    fn is_ambiguous(&self, demand: &Demand) -> bool {
        !demand.reads_unwritten && self.consumer_arm(demand).is_some()
    }

    fn part(&mut self, demand: &Demand) -> Result<(Arc<Source>, Change), String> {
        if let Some((frame, read, write)) = self.consumer_arm(demand) {
            return self.attempt(frame, |file| file.defer_read(read, write));
        }
        let mut obstacle = None;
        for (first, from, to) in self.meetings(demand) {
            match self.attempt(first, |file| file.open_gap(from, to, demand.reads_first)) {
                Ok(change) => return Ok(change),
                Err(why) => obstacle = obstacle.or(Some(why)),
            }
        }
        Err(obstacle.unwrap_or(NO_SOURCE.to_owned()))
    }

    /// Brings the cheapest sites that would meet the demands one step nearer to uniform code.
    fn hoist(&mut self, mut demands: Vec<&Demand>) {
        let mut barred: BTreeMap<SiteId, String> = BTreeMap::new();
        while !demands.is_empty() {
            let open = |demand: &Demand| -> Vec<SiteId> {
                demand.sites.iter().copied().filter(|site| !barred.contains_key(site)).collect()
            };
            for demand in demands.extract_if(.., |demand| open(demand).is_empty()) {
                let baseline = self.baseline(demand);
                let is_behind_exit = |&site: &SiteId| self.deciders(baseline, site, Exits::Ignored).is_none();
                if !baseline.trial.strict
                    && !baseline.trial.subject.tolerates_exits
                    && demand.sites.iter().any(is_behind_exit)
                {
                    self.keep_exits.insert(demand.subject);
                } else if let Some(site) = demand
                    .sites
                    .iter()
                    .copied()
                    .filter(|&site| self.is_unproved(site))
                    .min_by_key(|&site| self.cost(site))
                {
                    let (source, gap) = &self.placer.sites[site.0 as usize];
                    let statement = source.spelling(Barrier::Block, gap.offset);
                    let deed = Deed::insertion(baseline.trial.draft, source, gap, &statement, BTreeSet::new());
                    let fix = describe(&[&deed], &baseline.trial.kernel.spans.place(demand.spans[1]).path);
                    self.refusals.push(Refusal::of(
                        demand,
                        advice::for_withheld(&fix, self.placer.admission.unseen.doubt(site)),
                    ));
                } else {
                    let why =
                        demand.sites.iter().min_by_key(|&&site| self.cost(site)).map(|site| barred[site].as_str());
                    self.refusals.push(Refusal::of(demand, advice::for_obstacle(why.unwrap_or_default())));
                }
            }
            let chosen =
                cheapest(&demands.iter().map(|demand| open(demand)).collect::<Vec<_>>(), |&site| self.cost(site));
            for &site in &chosen {
                let served: Vec<&Demand> =
                    demands.iter().copied().filter(|demand| demand.sites.contains(&site)).collect();
                if served.is_empty() {
                    continue;
                }
                match self.hoist_site(site, &chosen, served.iter().all(|demand| demand.reach == Reach::Warp)) {
                    // No run showed the threads apart there, so rewriting a loop would be out of proportion.
                    Ok((_, change)) if change.step == Step::MakeLoopUniform && self.is_unproved(site) => {
                        barred.insert(site, String::new());
                    }
                    Ok(change) => {
                        served
                            .iter()
                            .for_each(|demand| self.record(demand.subject, &demand.origins, Ok(change.clone())));
                        demands.retain(|demand| !demand.sites.contains(&site));
                    }
                    Err(why) => _ = barred.insert(site, why),
                }
            }
        }
    }

    fn is_unproved(&self, site: SiteId) -> bool {
        self.placer.admission.hope(site, Barrier::Block) == Standing::Unproved
    }

    fn cost(&self, site: SiteId) -> u64 {
        let baselines = self.placer.admission.baselines.iter();
        let cuts = baselines.filter_map(|it| self.deciders(it, site, Exits::Diverge)).map(|(_, all)| all.len()).max();
        self.placer.cost(site, Barrier::Block) + CUT_COST * cuts.unwrap_or(0) as u64
    }

    /// The instance of the site that the most branches stand before, with those branches.
    fn deciders(&self, baseline: &'a Baseline, site: SiteId, exits: Exits) -> Option<(InstId, &'a [BlockId])> {
        let all =
            baseline.instances.get(&site)?.iter().map(|&inst| (inst, baseline.dataflow(exits).deciders(inst.block)));
        all.filter(|(_, deciders)| !deciders.is_empty()).max_by_key(|(_, deciders)| deciders.len())
    }

    /// For a warp barrier it is enough to leave the innermost branch.
    fn hoist_site(
        &mut self,
        site: SiteId,
        chosen: &BTreeSet<SiteId>,
        for_warp: bool,
    ) -> Result<(Arc<Source>, Change), String> {
        // A step may add a vote, which is a barrier too.
        if let Some(doubt) = self.placer.admission.unseen.doubt(site).filter(|_| self.placer.worst < Standing::Unproved)
        {
            return Err(doubt);
        }
        let (baselines, sites) = (&self.placer.admission.baselines, self.placer.sites);
        let find = |exits| baselines.iter().find_map(|it| Some((it.trial.kernel, self.deciders(it, site, exits)?)));
        let with_exits = find(Exits::Diverge);
        let (kernel, (inst, deciders)) = find(Exits::Ignored).or(with_exits).ok_or("the threads drift apart there")?;
        let innermost = deciders.iter().max().filter(|_| for_warp).map(std::slice::from_ref);
        let frame = kernel.spans.frame(kernel.inst(inst).span);
        let deciders = self.offsets(kernel, innermost.unwrap_or(deciders), frame).ok_or(OUTSIDE)?;
        let same_file =
            chosen.iter().map(|other| &sites[other.0 as usize]).filter(|(source, _)| source.path == frame.place.path);
        let others: Vec<SyncPoint> = same_file.map(|(_, gap)| SyncPoint::Gap(gap)).collect();
        let (source, gap) = &sites[site.0 as usize];
        let covering =
            self.changes.iter().find(|it| it.source.path == source.path && it.change.edit.range.contains(&gap.offset));
        if let Some(known) = covering {
            return Ok((known.source.clone(), known.change.clone()));
        }
        let step = self.attempt(frame, |file| file.hoist(SyncPoint::Gap(gap), &deciders, &others))?;
        // A vote cannot be cut out of a branch, so a `return` ahead of it becomes a guard first.
        let adds_vote = votes(&step.1.edit.text) > votes(&source.text.bytes[step.1.edit.range.clone()]);
        let tolerates = |it: &Baseline| it.instances.contains_key(&site) && it.tolerates_exits();
        let exits = with_exits.filter(|_| adds_vote && !baselines.iter().any(tolerates));
        let exits = exits
            .and_then(|(kernel, (inst, all))| self.offsets(kernel, all, kernel.spans.frame(kernel.inst(inst).span)));
        let guard =
            exits.and_then(|all| self.attempt(frame, |file| file.hoist(SyncPoint::Gap(gap), &all, &others)).ok());
        Ok(guard.filter(|(_, change)| change.step == Step::GuardJump(Jump::Return)).unwrap_or(step))
    }

    fn offset(&self, frame: &Frame) -> Option<usize> {
        Some(self.sources.get(&frame.place.path)?.offset_of(&frame.place))
    }

    /// Where the branches that end these blocks are, if they all lie in the call that `frame` is in.
    fn offsets(&self, kernel: &Kernel, blocks: &[BlockId], frame: &Frame) -> Option<Vec<usize>> {
        blocks.iter().map(|&block| self.offset(frame_beside(kernel, kernel.block(block).end_span, frame)?)).collect()
    }

    fn attempt(
        &mut self,
        frame: &Frame,
        make: impl FnOnce(&mut Restructurer<'a>) -> Result<Change, cufix_rewrite::Obstacle>,
    ) -> Result<(Arc<Source>, Change), String> {
        let file = self.files.get_mut(&*frame.place.path).ok_or(NO_SOURCE)?;
        Ok((self.sources[&frame.place.path].clone(), make(file).map_err(|obstacle| obstacle.to_string())?))
    }

    /// A change that overlaps an earlier one waits for the next round.
    fn record(&mut self, subject: usize, origins: &BTreeSet<usize>, made: Result<(Arc<Source>, Change), String>) {
        let serves = origins.iter().map(|&origin| (subject, origin));
        match made {
            Err(why) => {
                self.refusals.push(Refusal { subject, origins: origins.clone(), advice: advice::for_obstacle(why) })
            }
            Ok((source, change)) => {
                let range = &change.edit.range;
                let overlaps = |it: &&mut Reshaping| {
                    it.source.path == source.path
                        && it.change.edit.range.start < range.end
                        && range.start < it.change.edit.range.end
                };
                match self.changes.iter_mut().find(overlaps) {
                    Some(earlier) => earlier.serves.extend(serves),
                    None => self.changes.push(Reshaping { source, change, serves: serves.collect() }),
                }
            }
        }
    }
}

fn votes(text: &[u8]) -> usize {
    String::from_utf8_lossy(text).matches("__syncthreads_or").count()
}

/// Innermost first.
fn user_frames(kernel: &Kernel, span: SpanId) -> impl Iterator<Item = &Frame> {
    kernel.spans.stack(span).filter(|frame| frame.is_user)
}

/// The level of the span's stack that lies in the same call as `frame`.
fn frame_beside<'k>(kernel: &'k Kernel, span: SpanId, frame: &Frame) -> Option<&'k Frame> {
    kernel.spans.stack(span).find(|own| own.caller == frame.caller && own.place.path == frame.place.path)
}

/// Whether the call at `frame`, which leads to `barrier`, does nothing but wait.
fn only_waits(kernel: &Kernel, barrier: InstId, frame: &Frame) -> bool {
    let mut inside = kernel.insts().filter(|(_, inst)| kernel.spans.stack(inst.span).skip(1).any(|own| own == frame));
    inside.all(|(id, inst)| id == barrier || inst.op.is_removable() || matches!(inst.op, Op::Site(_) | Op::Returning))
}
