//! What the statements of a file do in a pipeline.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use tree_sitter::Node;

use crate::sites::Site;
use crate::source::Source;
use crate::syntax::{function_of, outermost_function, statement_of};
use crate::text::words;

/// Asynchronous operations that one instruction waits for together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AsyncGroup {
    /// `cp.async`
    Copies,
    /// Bulk and tensor stores.
    Stores,
    /// `wgmma`
    Products,
    /// `tcgen05.ld`
    TensorLoads,
    /// `tcgen05.st`
    TensorStores,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Sets an `mbarrier` up.
    Init,
    /// Arrives on an `mbarrier`, or announces bytes to it.
    Signal,
    /// Waits on an `mbarrier`.
    Wait,
    /// Starts a copy that completes on an `mbarrier`.
    Load,
    /// Starts any other asynchronous operation.
    Issue,
    Commit(AsyncGroup),
    /// With the number of groups that may stay in flight, if that is a constant.
    GroupWait(AsyncGroup, Option<u64>),
    ProxyFence,
    BlockBarrier,
    NamedBarrier,
    ClusterArrive,
    ClusterWait,
}

impl Role {
    /// Whether other threads learn of the thread's progress here.
    pub(super) fn releases(self) -> bool {
        matches!(self, Role::Signal | Role::BlockBarrier | Role::NamedBarrier | Role::ClusterArrive)
    }

    pub(super) fn waits(self) -> bool {
        matches!(self, Role::Wait | Role::BlockBarrier | Role::NamedBarrier | Role::ClusterWait)
    }
}

/// The library through which a statement reaches its instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Library {
    Cute,
    /// `cuda::barrier`, and the functions beside it in `cuda::device::experimental`.
    CudaBarrier,
    CudaPtx,
    /// `__pipeline_commit` and its like.
    PipelinePrimitives,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    /// Of the call or the `asm` statement.
    pub offset: usize,
    pub role: Role,
    pub library: Option<Library>,
}

/// A function of the user's that runs one PTX instruction.
pub(super) struct Wrapper {
    /// As the caller has to spell it.
    pub name: String,
    pub is_template: bool,
    pub code: String,
}

/// By the instruction's pattern, and the start of the function that would call them.
type Wrappers = BTreeMap<(String, Option<usize>), Rc<[Wrapper]>>;

/// One file of a kernel with asynchronous operations.
pub struct Pipeline<'a> {
    pub(super) source: &'a Source,
    pub(super) marks: Vec<Mark>,
    /// The other files in which a helper may be defined.
    pub(super) headers: Vec<&'a Source>,
    pub(super) wrappers: RefCell<Wrappers>,
    /// By the start of their function.
    sites: RefCell<BTreeMap<usize, Rc<[Site]>>>,
}

impl<'a> Pipeline<'a> {
    pub fn new(source: &'a Source, marks: Vec<Mark>, headers: Vec<&'a Source>) -> Pipeline<'a> {
        Pipeline { source, marks, headers, wrappers: RefCell::default(), sites: RefCell::default() }
    }

    /// Whether the function around `offset` synchronizes in another statement, and so is more than a wrapper.
    pub fn synchronizes_around(&self, offset: usize) -> bool {
        let (Some(function), Some(own)) = (self.function_at(offset), self.statement_at(offset)) else { return false };
        self.marks_in(function.byte_range())
            .any(|mark| (mark.role.releases() || mark.role.waits()) && !own.byte_range().contains(&mark.offset))
    }

    pub(super) fn function_at(&self, offset: usize) -> Option<Node<'a>> {
        function_of(self.source.node_at(offset))
    }

    /// Lambdas count as part of the function that holds them.
    pub(super) fn share_function(&self, a: usize, b: usize) -> bool {
        outermost_function(self.source.node_at(a)).is_some_and(|function| function.byte_range().contains(&b))
    }

    pub(super) fn statement_at(&self, offset: usize) -> Option<Node<'a>> {
        statement_of(self.source.node_at(offset))
    }

    pub(super) fn text(&self, node: Node) -> String {
        self.source.str_of(node).into_owned()
    }

    pub(super) fn marks_in(&self, range: Range<usize>) -> impl Iterator<Item = &Mark> {
        self.marks.iter().filter(move |mark| range.contains(&mark.offset))
    }

    pub(super) fn does(&self, node: Node, test: impl Fn(Role) -> bool) -> bool {
        self.marks_in(node.byte_range()).any(|mark| test(mark.role))
    }

    pub(super) fn uses(&self, library: Library) -> bool {
        self.marks.iter().any(|mark| mark.library == Some(library))
    }

    pub(super) fn sites_around(&self, offset: usize) -> Rc<[Site]> {
        let function = self.function_at(offset).map_or(usize::MAX, |function| function.start_byte());
        self.sites.borrow_mut().entry(function).or_insert_with(|| self.source.sites([offset]).into()).clone()
    }

    /// Whether each local that `code` names at `origin` has a namesake at the site.
    pub(super) fn can_name(&self, code: &str, origin: usize, site: &Site) -> bool {
        words(code)
            .map(str::as_bytes)
            .all(|name| self.source.local(name, origin).is_none() || self.source.local(name, site.next).is_some())
    }

    /// Whether `code` names the very same variables at the site as at `origin`.
    pub(super) fn means_the_same(&self, code: &str, origin: usize, site: &Site) -> bool {
        let is_same =
            |name| self.source.local(name, origin).is_none_or(|it| Some(it) == self.source.local(name, site.next));
        self.share_function(origin, site.next) && words(code).map(str::as_bytes).all(is_same)
    }
}
