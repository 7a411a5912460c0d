//! The syntax tree of a condition.

use cufix_ir::Ty;

/// An arithmetic type of C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub ty: Ty,
    pub is_signed: bool,
}

impl Scalar {
    pub const INT: Scalar = Scalar { ty: Ty::I32, is_signed: true };
    pub const BOOL: Scalar = Scalar { ty: Ty::BOOL, is_signed: false };
}

#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Number(u64, Scalar),
    /// The variable of a `forall` or a `sum`, counted from the outermost.
    Bound(usize),
    /// One of [`Condition::leaves`], and its subscripts.
    Leaf(usize, Vec<Formula>),
    Old(Box<Formula>),
    /// A C operator, `?` or `==>`, with one to three operands.
    Operator(String, Vec<Formula>),
    Cast(Scalar, Box<Formula>),
    Call(String, Vec<Formula>),
    /// The range's start, its end, and the body.
    Forall(Box<[Formula; 3]>),
    Sum(Box<[Formula; 3]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub formula: Formula,
    /// Each variable or element as C text, with 0 for every subscript: `n`, `tile[0][0]`, `points[0].x`.
    pub leaves: Vec<String>,
}

impl Condition {
    /// Whether it is more than a condition on the integers of a launch, which is all that the search can use.
    pub fn needs_verifier(&self) -> bool {
        fn needs(formula: &Formula) -> bool {
            match formula {
                Formula::Number(_, scalar) => scalar.ty.is_float(),
                Formula::Leaf(_, subscripts) => !subscripts.is_empty(),
                Formula::Operator(_, operands) => operands.iter().any(needs),
                Formula::Cast(..) | Formula::Call(..) => false,
                Formula::Bound(_) | Formula::Old(_) | Formula::Forall(_) | Formula::Sum(_) => true,
            }
        }
        needs(&self.formula) || self.leaves.iter().any(|leaf| leaf.contains('['))
    }
}
