//! Tells the text what each of its statements does in a pipeline.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use cufix_frontend::Sources;
use cufix_ir::{Bulk, Cluster, Inst, Kernel, Op, Orders, Phase, Product, TensorMemory};
use cufix_rewrite::pipeline::{AsyncGroup, Library, Mark, Pipeline, Role};

/// Whether the kernel has bulk copies, asynchronous matrix products or cluster operations.
pub fn is_pipelined(kernel: &Kernel) -> bool {
    kernel.any_op(|op| op.effects().orders == Orders::Pipeline)
}

/// CuTe's and CUTLASS's own wrappers. They are compiled as the user's code when `-I` names them, but never patched.
pub fn is_library(path: &Path) -> bool {
    let path = path.to_string_lossy();
    ["include/cute/", "cute/arch/", "cutlass/arch/", "cutlass/pipeline/"].iter().any(|folder| path.contains(folder))
}

/// Each of the kernel's files that a patch may change.
pub fn pipelines<'a>(kernel: &Kernel, sources: &'a Sources) -> BTreeMap<&'a Path, Pipeline<'a>> {
    let own = || sources.values().filter(|source| !is_library(&source.path));
    let mut marks: BTreeMap<&Path, BTreeSet<Mark>> = own().map(|source| (&*source.path, BTreeSet::new())).collect();
    for (inst, role) in kernel.insts().filter_map(|(_, inst)| Some((inst, role(inst)?))) {
        let library = library(kernel, inst);
        for place in kernel.spans.user_stack(inst.span) {
            if let Some(marks) = marks.get_mut(&*place.path) {
                marks.insert(Mark { offset: sources[&place.path].offset_of(place), role, library });
            }
        }
    }
    let pipeline = |(path, marks): (&'a Path, BTreeSet<Mark>)| {
        let headers = own().filter(|source| *source.path != *path).map(|source| &**source).collect();
        (path, Pipeline::new(&sources[path], marks.into_iter().collect(), headers))
    };
    marks.into_iter().map(pipeline).collect()
}

/// The group that an asynchronous operation joins. A `cuda::pipeline` counts its own groups, so its copies have none.
pub fn group_of(kernel: &Kernel, inst: &Inst) -> Option<AsyncGroup> {
    match inst.op {
        Op::AsyncCopy => {
            let is_direct = kernel.spans.frame(inst.span).is_user
                || matches!(library(kernel, inst), Some(Library::PipelinePrimitives | Library::Cute));
            is_direct.then_some(AsyncGroup::Copies)
        }
        Op::Bulk(Bulk::Copy { .. } | Bulk::TensorStore { .. }) if role(inst) == Some(Role::Issue) => {
            Some(AsyncGroup::Stores)
        }
        Op::Product(Product::Start { .. }) => Some(AsyncGroup::Products),
        Op::TensorMemory(TensorMemory::Load { .. }) => Some(AsyncGroup::TensorLoads),
        Op::TensorMemory(TensorMemory::Store { .. }) => Some(AsyncGroup::TensorStores),
        _ => None,
    }
}

fn role(inst: &Inst) -> Option<Role> {
    let pending = || inst.args[0].constant();
    Some(match inst.op {
        Op::PhaseBarrier(Phase::Init) => Role::Init,
        Op::PhaseBarrier(Phase::Test | Phase::TestParity) => Role::Wait,
        Op::PhaseBarrier(Phase::Invalidate) => return None,
        Op::PhaseBarrier(_) | Op::TensorMemory(TensorMemory::Commit) => Role::Signal,
        Op::Bulk(Bulk::Copy { .. }) if inst.args[3].constant() == Some(0) => Role::Issue,
        Op::Bulk(Bulk::Copy { .. } | Bulk::TensorLoad { .. } | Bulk::Element { .. }) => Role::Load,
        Op::AsyncCommit => Role::Commit(AsyncGroup::Copies),
        Op::Bulk(Bulk::Commit) => Role::Commit(AsyncGroup::Stores),
        Op::Product(Product::Commit) => Role::Commit(AsyncGroup::Products),
        Op::AsyncWait => Role::GroupWait(AsyncGroup::Copies, pending()),
        Op::Bulk(Bulk::Wait { .. }) => Role::GroupWait(AsyncGroup::Stores, pending()),
        Op::Product(Product::Wait) => Role::GroupWait(AsyncGroup::Products, pending()),
        Op::TensorMemory(TensorMemory::WaitForLoads) => Role::GroupWait(AsyncGroup::TensorLoads, Some(0)),
        Op::TensorMemory(TensorMemory::WaitForStores) => Role::GroupWait(AsyncGroup::TensorStores, Some(0)),
        Op::ProxyFence => Role::ProxyFence,
        Op::Barrier(..) => Role::BlockBarrier,
        Op::NamedBarrier { waits: true } => Role::NamedBarrier,
        Op::Cluster(Cluster::Arrive { .. }) => Role::ClusterArrive,
        Op::Cluster(Cluster::Wait) => Role::ClusterWait,
        _ if inst.op.effects().is_asynchronous => Role::Issue,
        _ => return None,
    })
}

/// The library that the user's code calls, on its way to this instruction.
fn library(kernel: &Kernel, inst: &Inst) -> Option<Library> {
    let inside = kernel.spans.stack(inst.span).take_while(|frame| !frame.is_user || is_library(&frame.location.path));
    let entry = &inside.last()?.location.path;
    let has = |part: &str| entry.to_string_lossy().contains(part);
    if is_library(entry) {
        Some(Library::Cute)
    } else if has("cuda_pipeline") {
        Some(Library::PipelinePrimitives)
    } else if has("__ptx/") {
        Some(Library::CudaPtx)
    } else {
        (has("cuda/") && has("barrier")).then_some(Library::CudaBarrier)
    }
}
