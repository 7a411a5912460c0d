//! PyTorch's tensors: their sizes, their strides and their buffers.
//!
//! A tensor is known by the one pointer that it holds. Blind spot: a function out of sight that changes
//! its shape in place.

use cufix_ir::{BinOp, Compare, Expr, Ty};

use super::algebra::{binary, compare, displace};
use super::frames::At;
use super::slicer::Slicer;
use super::torch_calls::{Shape, TensorCall, classify};
use super::unknowns::Class;
use crate::llvm::Value;

const MAX_RANK: u64 = 8;

impl Slicer<'_> {
    /// The value of a call that asks about a tensor or the device.
    pub(super) fn tensor_query(&mut self, at: At, query: TensorCall) -> Option<Expr> {
        if query == TensorCall::DeviceProperties {
            return Some(self.remembered((Expr::Const(0), query, 0), |slicer| slicer.external("properties", Ty::Ptr)));
        }
        let tensor = self.tensor_at(at, 0)?;
        Some(match query {
            _ if query != TensorCall::Data && self.program.reshapes_tensors && self.assumes_worst() => return None,
            TensorCall::Size => self.dimension(at).map(|dimension| self.size(at, &tensor, dimension))?,
            TensorCall::Stride => self.dimension(at).map(|dimension| self.stride(at, &tensor, dimension))?,
            TensorCall::Numel => self.numel(at, &tensor),
            TensorCall::Rank => self.measure(at, (self.shaped_as(&tensor), query, 0), "dim"),
            TensorCall::Data if self.is_allocation(&tensor) => tensor,
            TensorCall::Data => self.remembered((tensor, query, 0), |slicer| slicer.external("data", Ty::Ptr)),
            _ => return None,
        })
    }

    pub(super) fn is_device_properties(&self, pointer: &Expr) -> bool {
        self.tensor_facts.get(&(Expr::Const(0), TensorCall::DeviceProperties, 0)) == Some(pointer)
    }

    /// The tensor that a call leaves behind its first argument.
    pub(super) fn made_tensor(&mut self, at: At, call: TensorCall, name: &str) -> Option<Expr> {
        let (tensor, shape) = match call {
            TensorCall::Fresh(first) => {
                (self.allocation(at, name, None), self.listed_sizes(at, first).map(Shape::Listed))
            }
            TensorCall::FreshLike => (self.allocation(at, name, None), self.tensor_at(at, 1).map(Shape::Like)),
            TensorCall::Contiguous => {
                let source = self.tensor_at(at, 1)?;
                let copy = self.remembered((source.clone(), call, 0), |slicer| slicer.external(name, Ty::Ptr));
                (copy, Some(Shape::Like(source)))
            }
            _ => return None,
        };
        self.shapes.extend(shape.map(|shape| (tensor.clone(), shape)));
        Some(tensor)
    }

    fn is_allocation(&self, pointer: &Expr) -> bool {
        matches!(pointer, Expr::Var(var) if matches!(self.class(*var), Class::Allocation { .. }))
    }

    fn tensor_at(&mut self, at: At, argument: usize) -> Option<Expr> {
        let address = self.value(at.0, *at.1.arguments().get(argument)?);
        self.tensors.insert(address.clone());
        Some(self.load(at, &address, Ty::Ptr, "tensor"))
    }

    fn dimension(&mut self, (frame, call): At) -> Option<i64> {
        self.value(frame, *call.arguments().get(1)?).constant().map(|bits| bits as i64)
    }

    fn listed_sizes(&mut self, at: At, first: usize) -> Option<Vec<Expr>> {
        let [list, count]: [Value; 2] = at.1.arguments().get(first..first + 2)?.try_into().ok()?;
        let (list, count) = (self.value(at.0, list), self.value(at.0, count).constant().filter(|&it| it <= MAX_RANK)?);
        Some(
            (0..count as i64).map(|index| self.load(at, &displace(list.clone(), 8 * index), Ty::I64, "size")).collect(),
        )
    }

    /// The first tensor of a chain in which each was made like the one before.
    fn shaped_as(&self, tensor: &Expr) -> Expr {
        let source =
            |tensor: &&Expr| if let Some(Shape::Like(source)) = self.shapes.get(tensor) { Some(source) } else { None };
        std::iter::successors(Some(tensor), source).take(self.shapes.len() + 1).last().unwrap_or(tensor).clone()
    }

    fn listed(&self, tensor: &Expr) -> Option<&[Expr]> {
        if let Some(Shape::Listed(sizes)) = self.shapes.get(tensor) { Some(sizes) } else { None }
    }

    fn size(&mut self, at: At, tensor: &Expr, dimension: i64) -> Expr {
        let tensor = self.shaped_as(tensor);
        let listed = self.listed(&tensor).and_then(|sizes| sizes.get(from_the_front(dimension, sizes)?).cloned());
        listed.unwrap_or_else(|| self.measure(at, (tensor, TensorCall::Size, dimension), "size"))
    }

    fn stride(&mut self, at: At, tensor: &Expr, dimension: i64) -> Expr {
        let later =
            self.listed(tensor).and_then(|sizes| Some(product(sizes.get(from_the_front(dimension, sizes)? + 1..)?)));
        later.unwrap_or_else(|| self.measure(at, (tensor.clone(), TensorCall::Stride, dimension), "stride"))
    }

    /// The sizes that this function asks for, times an unknown for the others.
    fn numel(&mut self, at: At, tensor: &Expr) -> Expr {
        let tensor = self.shaped_as(tensor);
        if let Some(sizes) = self.listed(&tensor) {
            return product(sizes);
        }
        self.remembered((tensor.clone(), TensorCall::Numel, 0), |slicer| {
            let asks =
                |call: &Value| call.called_function().and_then(|it| classify(&it.name())) == Some(TensorCall::Size);
            let mut dimensions = std::collections::BTreeSet::new();
            for call in slicer.frame(at.0).function.body().filter(asks) {
                if slicer.tensor_at((at.0, call), 0).is_some_and(|other| slicer.shaped_as(&other) == tensor) {
                    dimensions.extend(slicer.dimension((at.0, call)));
                }
            }
            // Counted from the two ends, two of them may be one.
            let from_front = dimensions.last().is_some_and(|&last| last >= 0);
            let distinct = dimensions.into_iter().filter(|&dimension| (dimension >= 0) == from_front);
            let mut factors: Vec<Expr> = distinct.map(|dimension| slicer.size(at, &tensor, dimension)).collect();
            factors.push(slicer.measure(at, (tensor.clone(), TensorCall::Numel, 1), "numel"));
            product(&factors)
        })
    }

    /// An unknown that is not negative.
    fn measure(&mut self, at: At, key: (Expr, TensorCall, i64), name: &str) -> Expr {
        let is_input = self.is_input(&key.0);
        self.remembered(key, |slicer| {
            let value = slicer.fresh(name, Ty::I64);
            slicer.newest().is_input = is_input;
            slicer.axioms.push((compare(Compare::SLe, Ty::I64, Expr::Const(0), value.clone()), at.1));
            value
        })
    }

    fn remembered(&mut self, key: (Expr, TensorCall, i64), make: impl FnOnce(&mut Self) -> Expr) -> Expr {
        if !self.tensor_facts.contains_key(&key) {
            let value = make(self);
            self.tensor_facts.insert(key.clone(), value);
        }
        self.tensor_facts[&key].clone()
    }
}

fn from_the_front(dimension: i64, sizes: &[Expr]) -> Option<usize> {
    usize::try_from(if dimension < 0 { dimension + sizes.len() as i64 } else { dimension }).ok()
}

fn product(factors: &[Expr]) -> Expr {
    factors.iter().cloned().fold(Expr::Const(1), |all, factor| binary(BinOp::Mul, Ty::I64, all, factor))
}
