//! CUDA source as text: where a barrier can stand, edits, restructurings and unified diffs.
//!
//! Text is bytes throughout, so a patch keeps every encoding and line end that it does not touch.

mod barrier;
mod builds;
mod callers;
mod comments;
mod condition;
pub mod contract;
mod declarations;
mod definitions;
mod diff;
mod directives;
mod edit;
mod macros;
mod origins;
mod restructure;
mod semantics;
mod sites;
mod source;
mod syntax;

pub use barrier::Barrier;
pub use callers::Helper;
pub use comments::{BadComment, Comment, CommentKind};
pub use condition::{ConditionError, parse_condition};
pub use declarations::{KernelDefinition, Piece, Removable};
pub use definitions::{Defines, Definition, words};
pub use diff::{LineMap, unified_diff};
pub use directives::{Conditional, Inactive};
pub use edit::{Edit, apply, original_offset};
pub use macros::Macros;
pub use restructure::{Change, Obstacle, Restructurer, Step, Stop};
pub use semantics::{Claim, Effect, Effects, Local, Semantics};
pub use sites::Site;
pub use source::{Expansion, Source, Text};
