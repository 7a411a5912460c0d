//! The arrays whose contents the trace follows: private arrays of integers, and index tables in shared memory.

use std::collections::BTreeMap;

use cufix_ir::address::{ObjectId, Region};
use cufix_ir::provenance::Provenance;
use cufix_ir::{Footprint, InstId, Kernel, Op, Space, Strength};

#[derive(Default)]
pub struct Followed {
    readers: BTreeMap<InstId, ObjectId>,
    /// All the instructions that may write each array.
    pub writers: BTreeMap<ObjectId, Vec<InstId>>,
}

impl Followed {
    pub fn read_by(&self, load: InstId) -> Option<ObjectId> {
        self.readers.get(&load).copied()
    }

    /// Follows what the instruction loads, if that can be done. Gives the writers that were not followed before.
    pub fn add(&mut self, kernel: &Kernel, provenance: &Provenance, id: InstId) -> Vec<InstId> {
        let inst = kernel.inst(id);
        let Op::Load(ty, Strength::Plain) = inst.op else { return Vec::new() };
        let Some(Region::Object(object)) = provenance.of(inst.args[0]).only().filter(|_| !ty.is_float()) else {
            return Vec::new();
        };
        if self.writers.contains_key(&object) {
            self.readers.insert(id, object);
            return Vec::new();
        }
        let writers = writers_of(kernel, provenance, object);
        let can_follow = match (kernel.object(object).space, &writers[..]) {
            (Space::Local, _) => true,
            // Arrays with no size share their bytes with one another.
            (Space::Shared, &[only]) => {
                kernel.object(object).bytes.is_some() && kernel.inst(only).op == Op::Store(ty, Strength::Plain)
            }
            _ => false,
        };
        if !can_follow {
            return Vec::new();
        }
        self.readers.insert(id, object);
        self.writers.insert(object, writers.clone());
        writers
    }
}

fn writers_of(kernel: &Kernel, provenance: &Provenance, object: ObjectId) -> Vec<InstId> {
    let writers = kernel.insts().filter(|(_, inst)| match inst.op.effects().writes {
        Footprint::Bytes { address, .. } => provenance.of(inst.args[address]).may_reach(Region::Object(object)),
        Footprint::Pointees(_) | Footprint::Anything => true,
        Footprint::Nothing
        | Footprint::Allocation(_)
        | Footprint::Textures
        | Footprint::Surfaces
        | Footprint::Global => false,
    });
    writers.map(|(id, _)| id).collect()
}
