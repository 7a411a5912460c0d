//! Compiles many insertions at once, each behind a branch that a copy of the kernel can take or leave.

use std::collections::BTreeSet;
use std::sync::Arc;

use cufix_frontend::{CompileError, Compiler, Sources};
use cufix_ir::provenance::Provenance;
use cufix_ir::uniformity::{Exits, Uniformity};
use cufix_ir::{BlockId, Collective, Kernel, Op, Operand, SiteId, Special, Terminator};
use cufix_rewrite::Barrier;
use cufix_rewrite::pipeline::Remedy;

use super::plans::Insertion;
use crate::analysis::AnalysedUnit;
use crate::repair::affected::AffectedKernel;
use crate::repair::legality::{Convergence, Legality, SiteAnalysis};
use crate::repair::revision::Revision;
use crate::repair::simulation::site_of;

/// The indices of the insertions that are switched on.
pub type Choice = BTreeSet<SiteId>;

/// The kernels with every switch off. Insertion `n` has the marker of site `n`, unless it did not compile.
pub fn compile(
    compiler: &Compiler,
    (units, sources): (&[AnalysedUnit], &Sources),
    kernels: &[AffectedKernel],
    insertions: &[Insertion],
) -> Result<Revision, CompileError> {
    let sites = insertions.iter().map(|it| (Arc::clone(&sources[&it.path]), it.proposal.site.clone())).collect();
    // The condition only has to be one that no pass can fold, and that stays in the marker's basic block.
    let guarded = |id: SiteId| {
        let statements = insertions[id.0 as usize].proposal.statements.join(" ");
        format!(" if (__nvvm_read_ptx_sreg_clock() == 1) {{ {statements} }}")
    };
    let mut revision = Revision::with_code(compiler, units, kernels, sites, &guarded)?;
    revision.kernels = revision.kernels.iter().map(|kernel| switched(kernel, &Choice::new())).collect();
    Ok(revision)
}

/// Instructions keep their ids.
pub fn switched(kernel: &Kernel, choice: &Choice) -> Kernel {
    let mut kernel = kernel.clone();
    for block in &mut kernel.blocks {
        if let (Some(site), Terminator::Branch(condition, _)) = (block.insts.iter().find_map(site_of), &mut block.end) {
            *condition = Operand::Const(choice.contains(&site).into());
        }
    }
    kernel
}

/// Whether the insertion compiled, and all the threads that it would wait for are sure to reach it.
pub fn is_legal(legality: &Legality, site: SiteId, remedy: Remedy) -> bool {
    let is_reached = |barrier| legality.decide(site, barrier) <= Convergence::AmongRemaining;
    let mut users = legality.kernels.iter().filter(|it| it.instances.contains_key(&site)).peekable();
    users.peek().is_some()
        && match remedy {
            Remedy::Commit(_) | Remedy::GroupWait(_) | Remedy::PhaseWait | Remedy::ProxyFence => true,
            Remedy::WarpBarrier => is_reached(Barrier::Warp(u32::MAX)),
            Remedy::BlockBarrier => is_reached(Barrier::Block),
            Remedy::ClusterBarrier => legality.is_reached_by_all_blocks(site),
            Remedy::NamedBarrier => {
                users.all(|it| is_reached_by_a_role(it, site)) && legality.uncompiled.risk(site).is_none()
            }
        }
}

/// Whether whole warps get to the site, chosen once by their thread indices, and then all equally often.
fn is_reached_by_a_role(analysed: &SiteAnalysis, site: SiteId) -> bool {
    let (kernel, instances) = (analysed.marked.kernel, &analysed.instances[&site]);
    if !analysed.executions(site).all(|it| !it.together && it.lanes == Some(u32::MAX)) {
        return false;
    }
    let fixed = fixed_by_thread_index(kernel);
    let assigns_roles = |&&block: &&BlockId| {
        let is_fixed = |condition: Operand| condition.reg().is_none_or(|reg| fixed[reg.index()]);
        kernel.loops.iter().all(|it| !it.contains(block)) && kernel.block(block).end.condition().is_some_and(is_fixed)
    };
    let deciders = instances.iter().flat_map(|inst| analysed.dataflow(Exits::Diverge).deciders(inst.block));
    let mut pinned = kernel.clone();
    for block in deciders.filter(assigns_roles) {
        if let Terminator::Branch(condition, _) = &mut pinned.blocks[block.index()].end {
            *condition = Operand::Const(1);
        }
    }
    let dataflow = Uniformity::new(&pinned, &Provenance::new(&pinned), [false; 3], Exits::Diverge);
    instances.iter().all(|inst| dataflow.is_uniform(inst.block))
}

/// For each register, whether it follows from the thread's index and the block's size alone.
fn fixed_by_thread_index(kernel: &Kernel) -> Vec<bool> {
    let mut fixed = vec![false; kernel.registers.len()];
    for (result, inst) in kernel.insts().filter_map(|(_, inst)| Some((inst.result?, inst))) {
        fixed[result.index()] = match inst.op {
            Op::Special(Special::ThreadIdx(_) | Special::BlockDim(_)) => true,
            Op::Pure(_) | Op::Collective(Collective::Shuffle(_)) => {
                inst.args.iter().filter_map(|arg| arg.reg()).all(|reg| fixed[reg.index()])
            }
            _ => false,
        };
    }
    fixed
}
