//! CUDA source as text: where a barrier can stand, edits, restructurings, `cufix:` comments and unified diffs.
//!
//! Text is bytes throughout, so a patch keeps every encoding and line end that it does not touch. Most queries are
//! methods of [`Source`], each in the module of its topic.

mod attributes;
mod barrier;
mod chevrons;
mod comments;
mod conditionals;
pub mod contract;
mod declarations;
mod definition;
mod dialect;
mod diff;
mod directives;
mod edit;
mod grammar;
mod layout;
mod macros;
mod open_macros;
mod outline;
pub mod pipeline;
pub mod python;
mod released;
mod restructure;
mod scopes;
mod semantics;
mod sites;
mod source;
mod streams;
mod syntax;
mod text;
mod uncompiled;

pub use barrier::Barrier;
pub use comments::{BadComment, Comment, CommentKind};
pub use conditionals::{Conditional, Inactive};
pub use declarations::{KernelDefinition, Piece, Removable};
pub use definition::{Defines, Definition};
pub use dialect::Refusal;
pub use diff::{LineMap, Stretch, lines, stretches, unified_diff};
pub use directives::leading_directives;
pub use edit::{Edit, apply, original_offset};
pub use grammar::launch::{ConditionError, parse_condition};
pub use macros::Macros;
pub use open_macros::Dependents;
#[allow(deprecated)]
pub use released::{Effects, Stop};
pub use restructure::{Atomic, Change, Jump, Obstacle, Restructurer, Step, Sum, SyncPoint};
pub use semantics::{Claim, Effect, Local, Semantics, SourceEffects};
pub use sites::{Side, Site};
pub use source::{Expansion, Source};
pub use streams::Wait;
pub use text::{Text, words};
pub use uncompiled::Helper;
