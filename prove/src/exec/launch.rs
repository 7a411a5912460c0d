//! Launch facts as values and premises.

use cufix_ir::{ArgFact, Cast, Expr, Kernel, LaunchFacts, PointerFact, Special, Ty, Var, VarKind};

use super::context::Context;
use super::domain::Domain;
use super::obstacle::{Modelled, Opaque};
use super::words::{Word, number_of};
use crate::logic::{Fact, Level, Range, Term};

pub const BLOCK_LIMITS: [i128; 3] = [1024, 1024, 64];
pub const GRID_LIMITS: [i128; 3] = [i32::MAX as i128, 65_535, 65_535];
pub const MOST_THREADS: i128 = 1024;

/// The values that the host code allows a variable, unless they are those of a choice among more than `most`.
pub fn listed_values(var: &Var, most: u64) -> Option<Vec<i128>> {
    match var.kind {
        VarKind::OneOf(ref values) => Some(values.iter().map(|&bits| number_of(bits, var.ty)).collect()),
        VarKind::Choice(count) if count <= most => Some((0..count.into()).collect()),
        _ => None,
    }
}

/// What a client decides about a launch.
pub trait Binding {
    type Value: Domain;

    /// Takes note of something that holds throughout the launch.
    fn assume(&mut self, cx: &mut Context, premise: Fact);

    /// The term for an extent whose `expr` has this `value`, which a launch needs to be `legal`. `level` is that of the
    /// index along it.
    fn extent(&mut self, cx: &mut Context, expr: &Expr, value: Term, legal: Range, level: Level) -> Term;

    /// A pointer argument, which lies `offset` bytes into its buffer and is null unless `is_present`.
    fn pointer(&mut self, cx: &mut Context, fact: &PointerFact, offset: Term, is_present: Fact) -> Self::Value;
}

/// What all threads of a launch start with.
pub struct Launch<V> {
    pub grid: [Term; 3],
    pub block: [Term; 3],
    /// Of dynamic shared memory, if the facts give it.
    pub shared_bytes: Option<V>,
    pub args: Vec<V>,
}

impl<V: Domain> Launch<V> {
    /// `variables` has a value for each variable of the facts.
    pub fn new(
        cx: &mut Context,
        kernel: &Kernel,
        facts: &LaunchFacts,
        variables: &[V],
        binding: &mut impl Binding<Value = V>,
    ) -> Modelled<Launch<V>> {
        for (guard, _) in &facts.guards {
            let premise = V::evaluate(cx, variables, guard, Ty::BOOL).truth(cx)?;
            binding.assume(cx, premise);
        }
        let mut extents = |exprs: &[Expr; 3], limits: [i128; 3], level: Level| -> Modelled<[Term; 3]> {
            let mut extents = [Term::ZERO; 3];
            for ((extent, expr), limit) in extents.iter_mut().zip(exprs).zip(limits) {
                let value = V::evaluate(cx, variables, expr, Ty::I32).read(cx, Ty::I32, Cast::Signed, Fact::TRUE)?;
                *extent = binding.extent(cx, expr, value, Range::new(1, limit), level);
            }
            Ok(extents)
        };
        let block = extents(&facts.block, BLOCK_LIMITS, Level::Thread)?;
        let grid = extents(&facts.grid, GRID_LIMITS, Level::Block)?;
        let threads = block[1..].iter().fold(block[0], |all, &extent| cx.terms.mul(all, extent));
        let premise = cx.terms.within(threads, Range::new(1, MOST_THREADS));
        binding.assume(cx, premise);

        let shared_bytes = facts.shared.as_ref().map(|bytes| V::evaluate(cx, variables, bytes, Ty::I64));
        let args = facts.args.iter().zip(&kernel.params).map(|(arg, param)| match arg {
            ArgFact::Scalar(value) => Ok(V::evaluate(cx, variables, value, param.ty)),
            ArgFact::Pointer(pointer) => {
                let offset = V::evaluate(cx, variables, &pointer.offset, Ty::I64);
                let offset = offset.read(cx, Ty::I64, Cast::Signed, Fact::TRUE)?;
                let is_present = V::evaluate(cx, variables, &pointer.present, Ty::BOOL).truth(cx)?;
                Ok(binding.pointer(cx, pointer, offset, is_present))
            }
        });
        Ok(Launch { grid, block, shared_bytes, args: args.collect::<Modelled<_>>()? })
    }
}

/// One thread's place in a launch.
#[derive(Clone, Copy)]
pub struct Position<V> {
    pub thread: [V; 3],
    pub block: [V; 3],
}

impl<V: Domain> Position<V> {
    pub fn special(&self, cx: &Context, launch: &Launch<V>, special: Special) -> Modelled<V> {
        match special {
            Special::ThreadIdx(axis) => Ok(self.thread[axis]),
            Special::BlockIdx(axis) => Ok(self.block[axis]),
            Special::BlockDim(axis) => Ok(V::of_word(cx, Word::natural(launch.block[axis]), Ty::I32)),
            Special::GridDim(axis) => Ok(V::of_word(cx, Word::natural(launch.grid[axis]), Ty::I32)),
            Special::DynamicSharedBytes => Err(Opaque::SharedSize),
            Special::ClusterDim(_) => Err(Opaque::Unspecified),
            Special::Clock => Err(Opaque::Clock),
        }
    }
}
