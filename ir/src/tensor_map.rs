//! What the host has encoded in a `CUtensorMap`.

use serde::{Deserialize, Serialize};

use crate::address::BufferId;

/// `T` is an expression in launch facts, and a number in a launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TensorMap<T> {
    /// The symbol of the [`crate::Object`] that holds it, such as a parameter's copy, or the name of the pointer
    /// parameter that leads to it.
    pub holder: String,
    /// Its first byte in the holder.
    pub offset: u64,
    /// What an element takes in shared memory.
    pub element_bits: u32,
    /// The elements that a copy moves along each axis, innermost first.
    pub box_extents: Vec<T>,
    /// The bytes that the swizzle spans; 0 for none.
    pub swizzle: u32,
    /// The tensor's elements along each axis; empty when unknown.
    pub extents: Vec<T>,
    /// The bytes between neighbours along each axis but the innermost; empty when unknown.
    pub strides: Vec<T>,
    /// Where the tensor starts, if that is in a buffer that the kernel also has a pointer to.
    pub base: Option<(BufferId, T)>,
}

impl<T> TensorMap<T> {
    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.box_extents.iter().chain(&self.extents).chain(&self.strides).chain(self.base.iter().map(|(_, at)| at))
    }

    pub fn map<U>(&self, mut change: impl FnMut(&T) -> U) -> TensorMap<U> {
        TensorMap {
            holder: self.holder.clone(),
            offset: self.offset,
            element_bits: self.element_bits,
            box_extents: self.box_extents.iter().map(&mut change).collect(),
            swizzle: self.swizzle,
            extents: self.extents.iter().map(&mut change).collect(),
            strides: self.strides.iter().map(&mut change).collect(),
            base: self.base.as_ref().map(|(buffer, offset)| (*buffer, change(offset))),
        }
    }
}
