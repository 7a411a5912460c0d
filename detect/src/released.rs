//! Names from earlier releases.

#[deprecated = "use `Distance`"]
pub type Reach = cufix_ir::conflict::Distance;

#[deprecated = "use `TracedAccess`"]
pub type Touched = crate::outcome::TracedAccess;
