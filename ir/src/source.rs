//! Locations in the source, and the inlined call stacks that lead to them.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Lines and byte columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub path: Arc<Path>,
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path.display(), self.line)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpanId(pub u32);

/// One level of a call stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub location: Location,
    /// False in system headers, which are never reported or patched.
    pub is_user: bool,
    /// The call that this code was inlined at; `None` in the kernel itself.
    pub caller: Option<SpanId>,
}

#[derive(Clone, Debug, Default, Hash)]
pub struct Spans(Vec<Frame>);

impl Spans {
    pub fn push(&mut self, frame: Frame) -> SpanId {
        self.0.push(frame);
        SpanId(self.0.len() as u32 - 1)
    }

    pub fn frame(&self, id: SpanId) -> &Frame {
        &self.0[id.0 as usize]
    }

    pub fn frames(&self) -> &[Frame] {
        &self.0
    }

    /// Innermost first.
    pub fn stack(&self, id: SpanId) -> impl Iterator<Item = &Frame> {
        std::iter::successors(Some(self.frame(id)), |frame| frame.caller.map(|caller| self.frame(caller)))
    }

    /// The part of the stack that lies in the user's own code, innermost first.
    pub fn user_stack(&self, id: SpanId) -> impl Iterator<Item = &Location> {
        self.stack(id).filter(|frame| frame.is_user).map(|frame| &frame.location)
    }

    /// The innermost location in the user's own code.
    pub fn location(&self, id: SpanId) -> &Location {
        self.user_stack(id).next().unwrap_or(&self.frame(id).location)
    }

    /// Whether `inner` runs within the same call of a function as `outer` does.
    pub fn within_call_of(&self, inner: SpanId, outer: SpanId) -> bool {
        let call = self.frame(outer).caller;
        self.stack(inner).any(|frame| frame.caller == call)
    }
}
