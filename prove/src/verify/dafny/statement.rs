//! Structured statements. Their expressions are a contract's, in which a register is a variable.

use std::collections::BTreeSet;

use cufix_ir::{BlockId, Pure, Reg, Special, Ty};

use crate::verify::spec::tree::Spec;

/// The label of a block's whole run.
pub const END: BlockId = BlockId(u32::MAX);
pub const TRUE: Spec = Spec::Bits(1);
pub const FALSE: Spec = Spec::Bits(0);

#[derive(Clone, PartialEq)]
pub enum Stmt {
    /// All at once.
    Assign(Vec<(Reg, Spec)>),
    Havoc(Reg),
    /// With its line.
    Check(Check, u32),
    Store {
        address: Spec,
        value: Spec,
        line: u32,
    },
    Barrier(u32),
    If(Spec, Vec<Stmt>, Vec<Stmt>),
    /// Its invariants, each with its clause, and a body that only a jump leaves.
    Loop(Vec<(usize, Spec)>, Vec<Stmt>),
    /// A [`Stmt::Break`] of this label goes to its end.
    Labelled(BlockId, Vec<Stmt>),
    Break(BlockId),
    /// Ends the thread; within a [`Stmt::Interval`], only that interval.
    Return,
    /// Each thread of the block runs this in turn.
    Interval(Vec<Stmt>),
}

#[derive(Clone, PartialEq)]
pub enum Check {
    Holds(Spec),
    /// The address lies within its array.
    Inside(Spec),
    /// The operation does not wrap around.
    Fits(Pure, Vec<Spec>),
}

impl Stmt {
    pub fn bodies(&self) -> Vec<&[Stmt]> {
        match self {
            Stmt::If(_, yes, no) => vec![yes, no],
            Stmt::Loop(_, body) | Stmt::Labelled(_, body) | Stmt::Interval(body) => vec![body],
            _ => Vec::new(),
        }
    }

    pub fn bodies_mut(&mut self) -> Vec<&mut Vec<Stmt>> {
        match self {
            Stmt::If(_, yes, no) => vec![yes, no],
            Stmt::Loop(_, body) | Stmt::Labelled(_, body) | Stmt::Interval(body) => vec![body],
            _ => Vec::new(),
        }
    }

    /// Without those of its bodies.
    pub fn expressions(&self) -> Vec<&Spec> {
        match self {
            Stmt::Assign(moves) => moves.iter().map(|it| &it.1).collect(),
            Stmt::Loop(invariants, _) => invariants.iter().map(|it| &it.1).collect(),
            Stmt::Check(Check::Holds(spec) | Check::Inside(spec), _) | Stmt::If(spec, ..) => vec![spec],
            Stmt::Check(Check::Fits(_, args), _) => args.iter().collect(),
            Stmt::Store { address, value, .. } => vec![address, value],
            _ => Vec::new(),
        }
    }

    /// Without those of its bodies.
    pub fn targets(&self) -> Vec<Reg> {
        match self {
            Stmt::Assign(moves) => moves.iter().map(|it| it.0).collect(),
            Stmt::Havoc(reg) => vec![*reg],
            _ => Vec::new(),
        }
    }
}

/// Each statement, and then those within it.
pub fn all(body: &[Stmt]) -> Vec<&Stmt> {
    body.iter().flat_map(|stmt| std::iter::once(stmt).chain(stmt.bodies().into_iter().flat_map(all))).collect()
}

pub fn assigned(body: &[Stmt]) -> BTreeSet<Reg> {
    all(body).into_iter().flat_map(Stmt::targets).collect()
}

/// The variables that are read or assigned.
pub fn mentioned(body: &[Stmt]) -> BTreeSet<Reg> {
    all(body).into_iter().flat_map(Stmt::expressions).flat_map(variables).chain(assigned(body)).collect()
}

pub fn variables(spec: &Spec) -> impl Iterator<Item = Reg> {
    spec.parts().into_iter().filter_map(|part| if let Spec::Register(reg) = part { Some(*reg) } else { None })
}

pub fn reads_thread_index(spec: &Spec) -> bool {
    spec.parts().iter().any(|part| matches!(part, Spec::Special(Special::ThreadIdx(_))))
}

/// `leaf` is asked about each part that has no operands.
pub fn substitute(spec: &Spec, leaf: &mut impl FnMut(&Spec) -> Option<Spec>) -> Spec {
    match spec {
        Spec::Load(address, ty, is_old) => Spec::Load(Box::new(substitute(address, leaf)), *ty, *is_old),
        Spec::Op(op, args) => Spec::Op(*op, args.iter().map(|arg| substitute(arg, leaf)).collect()),
        Spec::Over(index, ty, parts) => {
            Spec::Over(*index, *ty, Box::new(parts.each_ref().map(|it| substitute(it, leaf))))
        }
        _ => leaf(spec).unwrap_or_else(|| spec.clone()),
    }
}

pub fn select(ty: Ty, condition: Spec, yes: Spec, no: Spec) -> Spec {
    match condition {
        Spec::Bits(0) => no,
        Spec::Bits(_) => yes,
        _ if yes == no => yes,
        _ => Spec::Op(Pure::Select(ty), vec![condition, yes, no]),
    }
}

pub fn not(condition: Spec) -> Spec {
    negated(&condition).cloned().unwrap_or_else(|| select(Ty::BOOL, condition, FALSE, TRUE))
}

/// The operand, if the condition is a negation.
pub fn negated(condition: &Spec) -> Option<&Spec> {
    match condition {
        Spec::Op(Pure::Select(Ty::BOOL), args) if args[1..] == [FALSE, TRUE] => Some(&args[0]),
        _ => None,
    }
}
