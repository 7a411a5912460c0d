//! The arrays of a kernel, each of one type, and the element that an address names.

use std::collections::BTreeMap;

use cufix_ir::address::{self, Region};
use cufix_ir::provenance::Provenance;
use cufix_ir::{ArgFact, BinOp, Expr, Kernel, LaunchFacts, Operand, Pure, Space, Ty};

use super::statement::{Stmt, all};
use super::unsupported::Unsupported;
use crate::verify::memory::space;
use crate::verify::spec::tree::Spec;

pub struct Array<'a> {
    pub name: &'a str,
    pub space: Space,
    pub ty: Ty,
    /// Whether the array is known to start at element 0.
    pub has_start: bool,
    pub bytes: Option<Expr>,
    pub is_written: bool,
    pub is_cached: bool,
    /// The one operation of all its atomics.
    pub atomic: Option<BinOp>,
}

pub struct Memory<'a> {
    kernel: &'a Kernel,
    facts: &'a LaunchFacts,
    provenance: Provenance,
    pub arrays: BTreeMap<Region, Array<'a>>,
}

/// An index: a constant, plus values of the given types with their factors. A pointer variable holds an index.
pub struct Element {
    pub constant: i128,
    pub parts: Vec<(i128, Spec, Ty)>,
}

impl<'a> Memory<'a> {
    pub fn new(kernel: &'a Kernel, facts: &'a LaunchFacts) -> Memory<'a> {
        Memory { kernel, facts, provenance: Provenance::new(kernel), arrays: BTreeMap::new() }
    }

    /// Records an access.
    pub fn note(&mut self, address: &Spec, ty: Ty) -> Result<&mut Array<'a>, Unsupported> {
        let (region, kernel) = (self.region(address)?, self.kernel);
        let (name, has_start, bytes) = match region {
            Region::Buffer(id) => match &self.facts.args[id.0 as usize] {
                ArgFact::Pointer(it) => {
                    (&kernel.params[id.0 as usize].name, it.allocated || it.bytes.is_some(), it.bytes.clone())
                }
                ArgFact::Scalar(_) => return Err(Unsupported::Pointer),
            },
            Region::Object(id) => {
                let dynamic = || self.facts.shared.clone().filter(|_| kernel.is_shared(region));
                (&kernel.object(id).name, true, kernel.object(id).bytes.map(Expr::Const).or_else(dynamic))
            }
            Region::Nowhere => return Err(Unsupported::Pointer),
        };
        // All `extern __shared__` arrays start at one address.
        let is_dynamic =
            |it| kernel.is_shared(it) && matches!(it, Region::Object(id) if kernel.object(id).bytes.is_none());
        let overlaps = is_dynamic(region) && self.arrays.keys().any(|&other| other != region && is_dynamic(other));
        let space = space(kernel, region);
        let new = Array { name, space, ty, has_start, bytes, is_written: false, is_cached: false, atomic: None };
        match self.arrays.entry(region).or_insert(new) {
            _ if ty == Ty::Ptr => Err(Unsupported::Pointer),
            array if array.ty != ty || overlaps => Err(Unsupported::MixedTypes(name.clone())),
            array => Ok(array),
        }
    }

    pub fn region(&self, address: &Spec) -> Result<Region, Unsupported> {
        let buffer = |param: usize| match &self.facts.args[param] {
            ArgFact::Pointer(pointer) if pointer.present != Expr::Const(0) => Some(Region::Buffer(pointer.buffer)),
            _ => None,
        };
        let only = |operand| match self.provenance.of(operand).only()? {
            Region::Buffer(param) => buffer(param.0 as usize),
            other => Some(other),
        };
        let region = match address {
            Spec::Bits(bits) => only(Operand::Const(*bits)),
            Spec::Register(reg) if reg.index() < self.kernel.registers.len() => only(Operand::Reg(*reg)),
            Spec::Param(index) => buffer(*index),
            Spec::Op(Pure::Offset(..), args) => Some(self.region(&args[0])?),
            _ => None,
        };
        region.ok_or(Unsupported::Pointer)
    }

    pub fn element(&self, address: &Spec) -> Result<Element, Unsupported> {
        let region = self.region(address)?;
        let array = self.arrays.get(&region).ok_or(Unsupported::Pointer)?;
        let elements = |bytes: i128| match i128::from(array.ty.bytes()) {
            size if bytes % size == 0 => Ok(bytes / size),
            _ => Err(Unsupported::MixedTypes(array.name.to_owned())),
        };
        let mut element = Element { constant: 0, parts: Vec::new() };
        match address {
            Spec::Bits(bits) => element.constant = elements(address::split(*bits).1.into())?,
            Spec::Param(index) => {
                let ArgFact::Pointer(pointer) = &self.facts.args[*index] else { return Err(Unsupported::Pointer) };
                element.constant = elements((pointer.offset.constant().ok_or(Unsupported::Pointer)? as i64).into())?;
            }
            Spec::Op(Pure::Offset(ty, scale), args) => {
                element = self.element(&args[0])?;
                match args[1] {
                    Spec::Bits(bits) => element.constant += elements(i128::from(ty.signed(bits)) * i128::from(*scale))?,
                    _ => element.parts.push((elements((*scale).into())?, args[1].clone(), *ty)),
                }
            }
            variable => element.parts.push((1, variable.clone(), Ty::Ptr)),
        }
        Ok(element)
    }

    /// The arrays that the statements store to.
    pub fn written(&self, body: &[Stmt]) -> Vec<Region> {
        let stores = all(body).into_iter().filter_map(|stmt| match stmt {
            Stmt::Store { address, .. } => self.region(address).ok(),
            _ => None,
        });
        std::collections::BTreeSet::from_iter(stores).into_iter().collect()
    }
}
