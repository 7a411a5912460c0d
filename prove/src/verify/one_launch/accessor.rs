//! The memory of one launch as the running thread uses it, with a record of all accesses.

use std::collections::BTreeMap;

use cufix_ir::address::Region;
use cufix_ir::{Kernel, Op, Space, Strength, Ty, conflict};

use super::arrays::{ArrayId, Arrays, Change};
use super::races::{Access, Epoch};
use crate::exec::{Context, Value};
use crate::logic::Fact;
use crate::verify::memory::{Address, Memory, space};
use crate::verify::reason::Reason;

pub struct Accessor<'a> {
    pub kernel: &'a Kernel,
    pub arrays: Arrays,
    /// Those that have not been checked for races yet.
    pub accesses: BTreeMap<ArrayId, Vec<Access>>,
    /// Of the running thread.
    pub epoch: Epoch,
}

impl Accessor<'_> {
    /// The running thread's copy of a region.
    pub fn array(&self, region: Region) -> ArrayId {
        match space(self.kernel, region) {
            Space::Shared => (region, self.epoch.block),
            Space::Local => (region, self.epoch.block << 10 | self.epoch.thread as u64),
            Space::Global | Space::Constant => (region, 0),
        }
    }

    pub fn record(&mut self, address: Address, kind: conflict::Access, stored: Option<(Value, Ty)>, guard: Fact) {
        if space(self.kernel, address.0) != Space::Local {
            let access = Access { epoch: self.epoch, kind, stored, offset: address.1, guard };
            self.accesses.entry(self.array(address.0)).or_default().push(access);
        }
    }
}

impl Memory for Accessor<'_> {
    fn load(&mut self, cx: &mut Context, address: Address, ty: Ty, guard: Fact) -> Result<Value, Reason> {
        self.record(address, conflict::Access::of(&Op::Load(ty, Strength::Plain), false), None, guard);
        self.arrays.load(cx, self.kernel, self.array(address.0), address.1, ty)
    }

    fn store(&mut self, cx: &mut Context, address: Address, ty: Ty, value: Value, guard: Fact) -> Result<(), Reason> {
        self.record(address, conflict::Access::of(&Op::Store(ty, Strength::Plain), true), Some((value, ty)), guard);
        self.arrays.change(
            cx,
            self.kernel,
            self.array(address.0),
            Change { offset: address.1, ty, value, guard, op: None },
        )
    }

    fn arbitrary(&mut self, cx: &mut Context, ty: Ty) -> Value {
        Value::arbitrary(cx, "undefined", ty, &[])
    }
}
