//! A kernel: its parameters, its memory objects and its graph of blocks.

use serde::{Deserialize, Serialize};

use crate::address::{self, ObjectId, Region, Space};
use crate::launch::Dim3;
use crate::op::Op;
use crate::source::{Location, SpanId, Spans};
use crate::target::Target;
use crate::ty::Ty;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BlockId(pub u32);

/// Ordered as the instructions are laid out. The index one past the last instruction is the terminator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InstId {
    pub block: BlockId,
    pub index: u32,
}

impl Reg {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl BlockId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Reg(Reg),
    Const(u64),
}

impl Operand {
    pub fn reg(self) -> Option<Reg> {
        match self {
            Operand::Reg(reg) => Some(reg),
            Operand::Const(_) => None,
        }
    }

    pub fn constant(self) -> Option<u64> {
        match self {
            Operand::Const(value) => Some(value),
            Operand::Reg(_) => None,
        }
    }
}

#[derive(Clone, Debug, Hash)]
pub struct Inst {
    pub op: Op,
    pub result: Option<Reg>,
    pub args: Vec<Operand>,
    pub span: SpanId,
}

/// A jump, and the registers that it sets all at once: SSA's phi nodes, seen from the other end.
#[derive(Clone, Debug, Hash)]
pub struct Edge {
    pub to: BlockId,
    pub moves: Vec<(Reg, Operand)>,
}

impl Edge {
    pub fn to(to: BlockId) -> Edge {
        Edge { to, moves: Vec::new() }
    }
}

#[derive(Clone, Debug, Hash)]
pub enum Terminator {
    Jump(Edge),
    /// The first edge is taken when the condition holds.
    Branch(Operand, [Edge; 2]),
    Exit,
    /// A failed `assert` or a trap: the whole launch ends.
    Trap,
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Branch(_, edges) => edges,
            Terminator::Exit | Terminator::Trap => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_mut(edge),
            Terminator::Branch(_, edges) => edges,
            Terminator::Exit | Terminator::Trap => &mut [],
        }
    }

    pub fn condition(&self) -> Option<Operand> {
        match self {
            Terminator::Branch(condition, _) => Some(*condition),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Hash)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub end: Terminator,
    pub end_span: SpanId,
}

/// The blocks from `header` to `latch`. The latch is empty and holds the only back edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    pub header: BlockId,
    pub latch: BlockId,
}

impl Loop {
    pub fn contains(&self, block: BlockId) -> bool {
        self.header <= block && block <= self.latch
    }
}

/// A named variable in memory.
#[derive(Clone, Debug, Hash)]
pub struct Object {
    pub name: String,
    /// The name that the linker and the host code know it by.
    pub symbol: String,
    pub space: Space,
    /// `None` for `extern` arrays.
    pub bytes: Option<u64>,
    /// Array extents, outermost first.
    pub extents: Vec<u64>,
    pub element_bytes: u64,
    /// The leading bytes, with zeros after them; `None` when the contents are an input or undefined.
    pub initial: Option<Vec<u8>>,
    /// Not even the host code can change it.
    pub is_final: bool,
}

impl Object {
    /// The symbol of the shared memory that the driver sets aside for cooperative groups' large tiles.
    pub const RESERVED: &str = "%reserved_smem_offset_1";

    /// Raw bytes that no declaration stands for.
    pub fn unnamed(name: &str, space: Space, bytes: Option<u64>) -> Object {
        let (name, symbol) = (name.to_owned(), name.to_owned());
        Object { name, symbol, space, bytes, extents: Vec::new(), element_bytes: 1, initial: None, is_final: false }
    }
}

/// A scalar parameter, or one scalar field of a struct that is passed by value.
#[derive(Clone, Debug, Hash)]
pub struct Param {
    pub name: String,
    pub ty: Ty,
    /// Which of the declared parameters holds it, and at what byte.
    pub position: (usize, u64),
    pub restrict: bool,
}

#[derive(Clone, Debug, Hash)]
pub struct Kernel {
    pub symbol: String,
    /// With template arguments: `sum<float, 256>`.
    pub name: String,
    pub location: Location,
    pub params: Vec<Param>,
    pub objects: Vec<Object>,
    /// In the order of [`crate::lay_out`]; the first is the entry.
    pub blocks: Vec<Block>,
    /// Outer loops come before the loops that they hold.
    pub loops: Vec<Loop>,
    pub registers: Vec<Ty>,
    pub spans: Spans,
    /// The functions whose address is taken, by [`crate::address::of_function`] index.
    pub functions: Vec<String>,
    /// Functions with no definition here and no pointer among their arguments. The simulator passes over them.
    pub undefined_calls: Vec<String>,
    /// The kernels that this one launches, without their own.
    pub children: Vec<Kernel>,
    /// The loops in which every iteration ends in a trap. They are not among `loops`.
    pub trapping_loops: Vec<Location>,
    /// From `__launch_bounds__`.
    pub max_threads: Option<u32>,
    /// From `__cluster_dims__`.
    pub cluster: Option<Dim3>,
    pub target: Target,
}

impl Kernel {
    /// The name without namespaces and template arguments.
    pub fn plain_name(&self) -> &str {
        let untemplated = self.name.split('<').next().unwrap_or_default();
        untemplated.rsplit("::").next().unwrap_or_default()
    }

    pub fn block(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }

    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    pub fn inst(&self, id: InstId) -> &Inst {
        &self.block(id.block).insts[id.index as usize]
    }

    pub fn inst_mut(&mut self, id: InstId) -> &mut Inst {
        &mut self.blocks[id.block.index()].insts[id.index as usize]
    }

    pub fn insts(&self) -> impl Iterator<Item = (InstId, &Inst)> {
        self.block_ids().flat_map(move |block| {
            (0..).zip(&self.block(block).insts).map(move |(index, inst)| (InstId { block, index }, inst))
        })
    }

    pub fn any_op(&self, test: impl Fn(&Op) -> bool) -> bool {
        self.insts().any(|(_, inst)| test(&inst.op))
    }

    pub fn moves(&self) -> impl Iterator<Item = &(Reg, Operand)> {
        self.blocks.iter().flat_map(|block| block.end.edges()).flat_map(|edge| &edge.moves)
    }

    #[inline]
    pub fn object(&self, id: ObjectId) -> &Object {
        &self.objects[id.0 as usize]
    }

    /// The address in this kernel of what `other` has at `address`. Their objects are numbered apart.
    pub fn translate(&self, other: &Kernel, address: u64) -> Option<u64> {
        let (Region::Object(id), offset) = address::split(address) else { return Some(address) };
        let object = other.objects.get(id.0 as usize)?;
        let own = self.objects.iter().position(|own| own.symbol == object.symbol)?;
        Some(address::of_object(ObjectId(own as u32), object.space).wrapping_add_signed(offset))
    }

    pub fn is_shared(&self, region: Region) -> bool {
        matches!(region, Region::Object(id) if self.object(id).space == Space::Shared)
    }

    /// The innermost location of an instruction in the user's own code.
    pub fn location_of(&self, id: InstId) -> &Location {
        self.spans.location(self.inst(id).span)
    }

    /// The instruction that sets each register; `None` for those that edges set.
    pub fn definitions(&self) -> Vec<Option<InstId>> {
        let mut definitions = vec![None; self.registers.len()];
        for (id, inst) in self.insts() {
            if let Some(result) = inst.result {
                definitions[result.index()] = Some(id);
            }
        }
        definitions
    }
}
