//! CUDA source as text: where a barrier can stand, edits, restructurings and unified diffs.
//!
//! Text is bytes throughout, so a patch keeps every encoding and line end that it does not touch.

mod barrier;
mod comments;
mod condition;
pub mod contract;
mod declarations;
mod definitions;
mod diff;
mod directives;
mod edit;
mod restructure;
mod sites;
mod source;
mod syntax;

pub use barrier::Barrier;
pub use comments::{BadComment, Comment, CommentKind};
pub use condition::{ConditionError, parse_condition};
pub use declarations::{KernelDefinition, Piece, Removable};
pub use definitions::{Defines, Definition, words};
pub use diff::{LineMap, unified_diff};
pub use directives::{Conditional, Inactive};
pub use edit::{Edit, apply, original_offset};
pub use restructure::{Change, Obstacle, Restructurer, Step, Stop};
pub use sites::Site;
pub use source::{Expansion, Source, Text};
