//! Plans the repair of a wrong warp mask: it becomes the lanes that run the operation.
//!
//! Those are a constant where the thread's index alone decides them and the solver shows which they are. Otherwise they
//! are a ballot ahead of the branch, from a site that whole warps are shown to reach. Validation then rules out that a
//! result changes, or that a shuffle is left without its source.

use std::collections::BTreeSet;

use cufix_detect::{Evidence, MaskFault};
use cufix_ir::flow::Flow;
use cufix_ir::uniformity::Exits;
use cufix_ir::{Collective, Frame, Inst, InstId, Location, Op, SiteId, Special};
use cufix_rewrite::{Barrier, Jump, Step, SyncPoint};

use super::legality::{Convergence, SiteAnalysis};
use super::planner::{Attempt, Planner, frame_beside, user_frames, votes};
use crate::reasons::Declined;

/// A warp operation, in one kernel and at one call.
#[derive(Clone, Copy)]
struct Instance<'a> {
    analysed: &'a SiteAnalysis<'a>,
    inst: InstId,
    frame: &'a Frame,
}

fn is_warp_operation(inst: &Inst) -> bool {
    matches!(inst.op, Op::Collective(_) | Op::WarpSync)
}

impl<'a> Planner<'a> {
    /// One step for each wrong mask whose line is still as it was.
    pub fn mend_masks(&mut self) {
        for analysed in &self.placer.legality.kernels {
            let affected = analysed.marked.affected;
            for &index in &affected.pending {
                let finding = &affected.findings()[index];
                let Evidence::Mask(fault) = &finding.evidence else { continue };
                let instances = self.operations_at(&finding.locations[0]);
                // A mask in HIP has to fit wavefronts of either size.
                if instances.is_empty() || instances.iter().any(|it| it.analysed.marked.kernel.target.is_hip()) {
                    continue;
                }
                let made = match has_one_meaning(affected.analysis.kernel.inst(fault.inst), fault) {
                    true => self.step_for_mask(&instances),
                    false => Err(Declined::NoProgress),
                };
                self.record(analysed.marked.id, &[index].into(), made);
            }
        }
    }

    fn operations_at(&self, original: &Location) -> Vec<Instance<'a>> {
        let all = self.placer.legality.kernels.iter().flat_map(operations_in);
        all.filter(|it| it.analysed.marked.draft.original(&it.frame.location).as_ref() == Some(original)).collect()
    }

    fn step_for_mask(&mut self, instances: &[Instance<'a>]) -> Attempt {
        let Instance { analysed, inst, frame } = instances[0];
        let call = self.offset(frame).ok_or(Declined::SystemHeader)?;
        let own = self.site_before(frame, call).ok_or(Declined::NoProgress)?;
        // A call that was not compiled may come with other lanes.
        let (uncompiled, (source, _)) = (self.placer.legality.uncompiled, &self.placer.sites[own.0 as usize]);
        let constant = self.constant_mask(instances, own).filter(|_| uncompiled.unseen_caller(source, call).is_none());
        if let Some(mask) = constant {
            return self.attempt(frame, |file| file.set_mask(call, mask));
        }
        // The other operations there with the same mask are just as wrong.
        let (kernel, dataflow) = (analysed.marked.kernel, analysed.dataflow(Exits::Ignored));
        let is_alike = |other: &Instance| {
            other.frame.caller == frame.caller
                && kernel.inst(other.inst).args[0] == kernel.inst(inst).args[0]
                && dataflow.deciders(other.inst.block) == dataflow.deciders(inst.block)
        };
        let others = Vec::from_iter(operations_in(analysed).filter(is_alike).filter_map(|it| self.offset(it.frame)));

        let all = self.branches_ahead_of(instances);
        let is_whole = |site| self.placer.legality.decide(site, Barrier::Warp(u32::MAX)) <= Convergence::AmongRemaining;
        let start = all.iter().rev().find_map(|&at| self.site_before(frame, at).filter(|&site| is_whole(site)));
        let start = self.placer.sites[start.ok_or(Declined::DivergentCall)?.0 as usize].1.offset;
        let branches = Vec::from_iter(all.range(start..).copied());
        self.attempt(frame, |file| file.ballot_ahead(call, &others, &branches)).or_else(|why| {
            // A loop or a jump that parts the lanes becomes a branch first.
            let gap = SyncPoint::Gap(&self.placer.sites[own.0 as usize].1);
            let (source, change) = self.attempt(frame, |file| file.hoist(gap, &branches, &[]))?;
            let is_guard = matches!(change.step, Step::MakeLoopUniform | Step::GuardJump(Jump::Break | Jump::Continue));
            let adds_vote = votes(&change.edit.text) > votes(&source.text.bytes[change.edit.range.clone()]);
            if is_guard && !adds_vote { Ok((source, change)) } else { Err(why) }
        })
    }

    /// The offsets of the branches in the operation's own function that may part a warp on its way there.
    fn branches_ahead_of(&self, instances: &[Instance]) -> BTreeSet<usize> {
        let of_instance = |&Instance { analysed, inst, frame }: &Instance| {
            let (kernel, deciders) = (analysed.marked.kernel, analysed.dataflow(Exits::Ignored).deciders(inst.block));
            let frames = deciders.iter().filter_map(|&block| frame_beside(kernel, kernel.block(block).end_span, frame));
            Vec::from_iter(frames.filter_map(|frame| self.offset(frame)))
        };
        instances.iter().flat_map(of_instance).collect()
    }

    /// `site` is the gap ahead of the operation's statement.
    fn constant_mask(&self, instances: &[Instance], site: SiteId) -> Option<u32> {
        let legality = self.placer.legality;
        let mask = legality.kernels.iter().flat_map(|analysed| analysed.executions(site)).next()?.lanes?;
        let is_fixed = |&Instance { analysed, inst, .. }: &Instance| {
            let (kernel, dataflow) = (analysed.marked.kernel, analysed.dataflow(Exits::Ignored));
            let deciders = dataflow.deciders(inst.block);
            let mut gaps = analysed.instances.get(&site).into_iter().flatten();
            let last = gaps.rfind(|&&gap| gap < inst);
            // The lanes may be the same only for the arguments, of the kernel or the template, that are in sight.
            let mut is_free = kernel.name.contains('<') && !deciders.is_empty();
            Flow::new(kernel).walk(
                deciders.iter().filter_map(|&block| kernel.block(block).end.condition()),
                |_, inst| {
                    is_free |= !matches!(inst.op, Op::Pure(_) | Op::Special(Special::ThreadIdx(_)));
                    true
                },
            );
            last.is_some_and(|gap| dataflow.deciders(gap.block) == deciders) && !is_free
        };
        let is_shown = || legality.decide(site, Barrier::Warp(mask)) <= Convergence::AmongRemaining;
        (instances.iter().all(is_fixed) && is_shown()).then_some(mask)
    }
}

fn operations_in<'a>(analysed: &'a SiteAnalysis<'a>) -> impl Iterator<Item = Instance<'a>> {
    let kernel = analysed.marked.kernel;
    let all = kernel.insts().filter(|(_, inst)| is_warp_operation(inst));
    all.filter_map(move |(inst, it)| Some(Instance { analysed, inst, frame: user_frames(kernel, it.span).next()? }))
}

/// Whether the mask is what is wrong, and not the lanes that pass it. A mask also selects what a vote or a reduction
/// takes in, and one that is worked out may be meant to keep its caller away.
fn has_one_meaning(operation: &Inst, fault: &MaskFault) -> bool {
    let is_constant = operation.args[0].constant().is_some();
    match operation.op {
        Op::WarpSync | Op::Collective(Collective::Shuffle(_)) => is_constant || fault.absent.is_some(),
        _ => is_constant && fault.absent.is_some(),
    }
}
