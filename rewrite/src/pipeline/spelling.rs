//! Spells a wait, a fence or a barrier: as a statement of the file does, or else through the file's own helper, the
//! library that it uses, or inline PTX, in that order.

use std::collections::BTreeSet;

use super::calls::Passing;
use super::marks::{AsyncGroup, Library, Pipeline, Role};
use super::mbarriers::Use;
use crate::sites::Site;
use crate::text::words;

/// An instruction that takes no operand, or only a count. In the texts, `#` stands for the count.
struct Instruction {
    ptx: &'static str,
    libraries: &'static [(Library, &'static str)],
}

const STORES_READ: Instruction = Instruction {
    ptx: "cp.async.bulk.wait_group.read #",
    libraries: &[
        (Library::Cute, "cute::tma_store_wait<#>();"),
        (Library::CudaPtx, "cuda::ptx::cp_async_bulk_wait_group_read(cuda::ptx::n32_t<#>());"),
        (Library::CudaBarrier, "cuda::device::experimental::cp_async_bulk_wait_group_read<#>();"),
    ],
};
const SHARED_PROXY_FENCE: Instruction = Instruction {
    ptx: "fence.proxy.async.shared::cta",
    libraries: &[
        (Library::Cute, "cute::tma_store_fence();"),
        (Library::CudaPtx, "cuda::ptx::fence_proxy_async(cuda::ptx::space_shared);"),
        (Library::CudaBarrier, "cuda::device::experimental::fence_proxy_async_shared_cta();"),
    ],
};
const PROXY_FENCE: Instruction =
    Instruction { ptx: "fence.proxy.async", libraries: &[(Library::CudaPtx, "cuda::ptx::fence_proxy_async();")] };
const TENSOR_FENCE: Instruction = Instruction { ptx: "tcgen05.fence::after_thread_sync", libraries: &[] };

fn wait_for(group: AsyncGroup) -> Instruction {
    let (ptx, libraries): (_, &[_]) = match group {
        AsyncGroup::Copies => (
            "cp.async.wait_group #",
            &[(Library::Cute, "cute::cp_async_wait<#>();"), (Library::PipelinePrimitives, "__pipeline_wait_prior(#);")],
        ),
        AsyncGroup::Stores => (
            "cp.async.bulk.wait_group #",
            &[(Library::CudaPtx, "cuda::ptx::cp_async_bulk_wait_group(cuda::ptx::n32_t<#>());")],
        ),
        AsyncGroup::Products => ("wgmma.wait_group.sync.aligned #", &[(Library::Cute, "cute::warpgroup_wait<#>();")]),
        AsyncGroup::TensorLoads => {
            ("tcgen05.wait::ld.sync.aligned", &[(Library::Cute, "cutlass::arch::fence_view_async_tmem_load();")])
        }
        AsyncGroup::TensorStores => {
            ("tcgen05.wait::st.sync.aligned", &[(Library::Cute, "cutlass::arch::fence_view_async_tmem_store();")])
        }
    };
    Instruction { ptx, libraries }
}

fn commit_of(group: AsyncGroup) -> Option<Instruction> {
    let (ptx, libraries): (_, &[_]) = match group {
        AsyncGroup::Copies => (
            "cp.async.commit_group",
            &[(Library::Cute, "cute::cp_async_fence();"), (Library::PipelinePrimitives, "__pipeline_commit();")],
        ),
        AsyncGroup::Stores => (
            "cp.async.bulk.commit_group",
            &[
                (Library::Cute, "cute::tma_store_arrive();"),
                (Library::CudaPtx, "cuda::ptx::cp_async_bulk_commit_group();"),
                (Library::CudaBarrier, "cuda::device::experimental::cp_async_bulk_commit_group();"),
            ],
        ),
        AsyncGroup::Products => {
            ("wgmma.commit_group.sync.aligned", &[(Library::Cute, "cute::warpgroup_commit_batch();")])
        }
        AsyncGroup::TensorLoads | AsyncGroup::TensorStores => return None,
    };
    Some(Instruction { ptx, libraries })
}

impl Pipeline<'_> {
    /// With `only_reads`, a store's source is free afterwards, but its destination may not be written yet.
    pub(super) fn group_wait(&self, group: AsyncGroup, pending: u64, only_reads: bool, site: &Site) -> Vec<String> {
        let instruction = if only_reads && group == AsyncGroup::Stores { STORES_READ } else { wait_for(group) };
        let known = self.statements_that(&[Role::GroupWait(group, Some(pending))], site).into_iter().next();
        let known = known.filter(|_| only_reads || group != AsyncGroup::Stores);
        let plain = asm(&instruction.ptx.replace('#', &pending.to_string()));
        vec![known.unwrap_or_else(|| self.spell(&instruction, pending, site)), plain]
    }

    pub(super) fn commit(&self, group: AsyncGroup, site: &Site) -> Option<String> {
        let known = self.statements_that(&[Role::Commit(group)], site).into_iter().next();
        known.or_else(|| Some(self.spell(&commit_of(group)?, 0, site)))
    }

    pub(super) fn proxy_fence(&self, is_shared: bool, site: &Site) -> Vec<String> {
        let instruction = if is_shared { &SHARED_PROXY_FENCE } else { &PROXY_FENCE };
        let known = self.statements_that(&[Role::ProxyFence], site).into_iter().next().filter(|_| is_shared);
        let wrapper = || [instruction, &PROXY_FENCE].into_iter().find_map(|it| self.through_wrapper(it, 0, site));
        vec![known.or_else(wrapper).unwrap_or_else(|| self.spell(instruction, 0, site)), asm(instruction.ptx)]
    }

    /// The fence that the PTX manual wants behind a wait, if the file writes such fences and the site has none yet.
    pub(super) fn tensor_fence(&self, site: &Site) -> Option<String> {
        let is_written = String::from_utf8_lossy(&self.source.text.bytes).contains(TENSOR_FENCE.ptx);
        let fence =
            self.through_wrapper(&TENSOR_FENCE, 0, site).or_else(|| is_written.then(|| asm(TENSOR_FENCE.ptx)))?;
        let next = self.statement_at(site.next).map(|it| self.text(it)).unwrap_or_default();
        (next != fence && !next.contains(TENSOR_FENCE.ptx)).then_some(fence)
    }

    pub(super) fn cluster_barrier(&self, site: &Site) -> Vec<String> {
        let known = self.statements_that(&[Role::ClusterArrive, Role::ClusterWait], site).into_iter().next();
        let wrapper = || {
            let both = r"(?s)barrier\.cluster\.arrive(\.release)?(\.aligned)?;.{0,80}?barrier\.cluster\.wait";
            Some(format!("{}();", self.wrappers(both, 0, site).first()?.name))
        };
        let library = || {
            let of_groups = self.source.group_in_scope(site.next, "cluster").map(|group| format!("{group}.sync();"));
            of_groups.or_else(|| self.uses(Library::Cute).then(|| self.shortened("cute::cluster_sync();")))
        };
        match known.or_else(wrapper).or_else(library) {
            Some(statement) => vec![statement],
            None => vec![asm("barrier.cluster.arrive"), asm("barrier.cluster.wait")],
        }
    }

    pub(super) fn named_barrier(&self, id: u32, threads: u32) -> String {
        asm(&format!("bar.sync {id}, {threads}"))
    }

    /// The statements that have these roles and no other, and that the site could repeat. The nearest comes first.
    pub(super) fn statements_that(&self, roles: &[Role], site: &Site) -> Vec<String> {
        let mut marks: Vec<_> = self.marks.iter().filter(|mark| mark.role == roles[0]).collect();
        marks.retain(|mark| self.share_function(mark.offset, site.next));
        marks.sort_by_key(|mark| mark.offset.abs_diff(site.next));
        let repeatable = marks.into_iter().filter_map(|mark| {
            let statement = self.statement_at(mark.offset).filter(|it| it.kind() == "expression_statement")?;
            let own: BTreeSet<Role> = self.marks_in(statement.byte_range()).map(|it| it.role).collect();
            let text = Some(self.text(statement)).filter(|text| !text.contains('\n'))?;
            (own.iter().eq(roles) && self.means_the_same(&text, mark.offset, site)).then_some(text)
        });
        repeatable.collect()
    }

    fn spell(&self, instruction: &Instruction, count: u64, site: &Site) -> String {
        let counted = |text: &str| text.replace('#', &count.to_string());
        let library = || instruction.libraries.iter().find(|(library, _)| self.uses(*library));
        self.through_wrapper(instruction, count, site)
            .or_else(|| Some(self.shortened(&counted(library()?.1))))
            .unwrap_or_else(|| asm(&counted(instruction.ptx)))
    }

    fn through_wrapper(&self, instruction: &Instruction, count: u64, site: &Site) -> Option<String> {
        let pattern = regex::escape(instruction.ptx).replace(r" \#", &format!(r"\s+({count}|%0)")) + r"\s*;";
        self.wrappers(&pattern, 0, site).iter().find_map(|it| match (it.is_template, it.code.contains("%0")) {
            (true, true) => Some(format!("{}<{count}>();", it.name)),
            (_, false) => Some(format!("{}();", it.name)),
            (false, true) => None,
        })
    }

    /// A library's statement without the namespaces that the file leaves out or abbreviates.
    fn shortened(&self, statement: &str) -> String {
        let text = String::from_utf8_lossy(&self.source.text.bytes);
        let mut statement = statement.to_owned();
        for namespace in ["cute", "cuda::ptx", "cuda::device::experimental"] {
            let alias = text.find(&format!(" = {namespace};")).and_then(|at| words(&text[..at]).last());
            if let Some(alias) = alias {
                statement = statement.replace(&format!("{namespace}::"), &format!("{alias}::"));
            } else if text.contains(&format!("\nusing namespace {namespace};")) {
                statement = statement.replace(&format!("{namespace}::"), "");
            }
        }
        statement
    }

    /// The waits on a `cuda::barrier` for the phases of these tokens, with their costs.
    pub(super) fn token_waits(&self, barrier: &str, tokens: &[String]) -> Vec<(String, u32)> {
        let (object, text) = (object_of(barrier), String::from_utf8_lossy(&self.source.text.bytes));
        let has_std = text.replace("cuda::std::", "").contains("std::move");
        let mover = if has_std { "std::move" } else { "cuda::std::move" };
        tokens.iter().map(|token| (format!("{object}wait({mover}({token}));"), 0)).collect()
    }

    pub(super) fn arrive_and_wait(&self, barrier: &str) -> String {
        let object = object_of(barrier);
        match String::from_utf8_lossy(&self.source.text.bytes).contains(".arrive())") {
            true => format!("{object}wait({object}arrive());"),
            false => format!("{object}arrive_and_wait();"),
        }
    }

    /// A wait on `barrier`, which is written as `model` writes it.
    pub(super) fn parity_wait(&self, uses: &[Use], model: &Use, barrier: &str, parity: &str, site: &Site) -> String {
        let callee = match &model.call.passing {
            _ if model.is_cuda_barrier() => return format!("{}wait_parity({parity});", object_of(barrier)),
            Passing::Receiver { arrow, .. } => return format!("{barrier}{arrow}wait({parity});"),
            Passing::Argument(callee) => callee.as_str(),
            Passing::Operand => {
                let takes_address = |other: &&Use| !self.is_pointer(&self.text(other.call.barrier), site);
                let known =
                    uses.iter().filter(takes_address).find_map(|other| self.wait_like(other, barrier, parity, site));
                return known.unwrap_or_else(|| asm_wait(barrier, parity));
            }
        };
        // CUTLASS's barrier types have their operations as static members.
        let class = callee
            .rsplit_once("::")
            .filter(|(class, _)| words(class).last().is_some_and(|it| it.starts_with(char::is_uppercase)));
        let of_class = class.map(|(class, _)| format!("{class}::wait({barrier}, {parity});"));
        let like_another = || uses.iter().find_map(|other| self.wait_like(other, barrier, parity, site));
        let wrapper = || {
            let wrappers = self.wrappers(r"mbarrier\.(try|test)_wait\.parity", 2, site);
            Some(format!("{}({barrier}, {parity});", wrappers.first()?.name))
        };
        of_class.or_else(like_another).or_else(wrapper).unwrap_or_else(|| match model.mark.library {
            Some(Library::Cute) => format!("cute::wait_barrier({}, {parity});", barrier.trim_start_matches('&')),
            Some(Library::CudaPtx) => {
                self.shortened(&format!("while (!cuda::ptx::mbarrier_try_wait_parity({barrier}, {parity})) {{}}"))
            }
            _ if self.is_pointer(barrier, site) => {
                asm_wait(&format!("unsigned(__cvta_generic_to_shared({barrier}))"), parity)
            }
            _ => asm_wait(barrier, parity),
        })
    }

    /// The statement of `other`, if that is a plain wait, for another barrier and parity.
    fn wait_like(&self, other: &Use, barrier: &str, parity: &str, site: &Site) -> Option<String> {
        let is_wait = other.mark.role == Role::Wait
            && matches!(&other.call.passing, Passing::Argument(callee) if !callee.is_empty());
        let statement = self
            .statement_at(other.mark.offset)
            .filter(|_| is_wait && self.share_function(other.mark.offset, site.next))?;
        let (first, second) = (other.call.barrier, *other.call.rest.first()?);
        let only_waits = !self.does(statement, |role| role != Role::Wait);
        let parts = [statement.start_byte()..first.start_byte(), second.end_byte()..statement.end_byte()];
        let [start, end] = parts.map(|part| String::from_utf8_lossy(&self.source.text.bytes[part]));
        let text = format!("{start}{barrier}, {parity}{end}");
        (only_waits && matches!(statement.kind(), "expression_statement" | "while_statement") && !text.contains('\n'))
            .then_some(text)
    }

    /// Whether the expression is a pointer, and not an address in shared memory.
    fn is_pointer(&self, barrier: &str, site: &Site) -> bool {
        let local = words(barrier).next().and_then(|name| self.source.local(name.as_bytes(), site.next));
        let is_indirect =
            |declarator| self.text(declarator).split('=').next().is_some_and(|it| it.contains(['*', '[']));
        barrier.starts_with('&') || local.is_some_and(|(_, declarator)| is_indirect(declarator))
    }
}

/// A `cuda::barrier`, ready for the name of a method.
fn object_of(barrier: &str) -> String {
    match barrier.strip_prefix('*') {
        Some(pointer) => format!("{pointer}->"),
        None => format!("{}.", barrier.trim_start_matches('&')),
    }
}

fn asm(ptx: &str) -> String {
    format!("asm volatile(\"{ptx};\" ::: \"memory\");")
}

fn asm_wait(address: &str, parity: &str) -> String {
    // A variable may be a `bool`, which is no 32-bit operand.
    let is_variable = words(parity).eq([parity]) && parity.parse::<u32>().is_err();
    let parity = if is_variable { format!("unsigned({parity})") } else { parity.to_owned() };
    let ptx = "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }";
    format!("asm volatile(\"{ptx}\" :: \"r\"({address}), \"r\"({parity}) : \"memory\");")
}
