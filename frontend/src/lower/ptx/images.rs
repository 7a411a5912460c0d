//! The PTX instructions of textures and surfaces.
//!
//! Each surface that the kernel takes as a parameter is also an object in global memory, so that the simulator sees
//! races on it. Blind spot: any other handle, and coordinates that are clamped, are left to the prover.

use cufix_ir::{BinOp, Op, Operand, Pure, Strength, Ty};

use super::Reader;
use super::parse::{Instruction, members};

/// The bytes between neighbours along each coordinate of a surface with one, two or three of them.
const PITCHES: [&[i64]; 3] = [&[1], &[1, 1 << 20], &[1, 1 << 16, 1 << 28]];
const MOST_LAYERS: u64 = 1 << 11;

impl Reader<'_> {
    /// The value comes from [`Reader::arithmetic`].
    pub(super) fn fetch(&mut self, inst: &Instruction) -> Option<()> {
        self.out.effect(Op::Texture, &[]);
        self.arithmetic(inst)
    }

    pub(super) fn surface(&mut self, inst: &Instruction) -> Option<()> {
        let writes = inst.opcode != "suld";
        self.out.effect(Op::Surface { writes }, &[]);
        let start = self.texel(inst, usize::from(!writes)).filter(|_| inst.has("b") && inst.opcode != "sured");
        let Some((start, ty)) = start.zip(inst.types().last().map(|ty| ty.whole())) else {
            return if writes { Some(()) } else { self.arithmetic(inst) };
        };
        for (index, name) in (0..).zip(members(inst.operand(usize::from(writes))?)) {
            let address = self.out.offset(start, index * u64::from(ty.bytes()));
            if writes {
                let value = self.read(name, ty)?;
                self.out.effect(Op::Store(ty, Strength::Plain), &[address, value]);
            } else {
                let value = self.out.value(Op::Load(ty, Strength::Plain), ty, &[address]);
                let (held, variable) = self.variables.get_mut(name)?;
                *variable = self.out.fit(value, *held);
            }
        }
        Some(())
    }

    /// The address of `[handle, {coordinates}]`.
    fn texel(&mut self, inst: &Instruction, index: usize) -> Option<Operand> {
        let (handle, coordinates) = inst.operand(index)?.strip_prefix('[')?.strip_suffix(']')?.split_once(',')?;
        let mut address = Operand::Const(*self.surfaces.get(&self.variables.get(handle)?.1)?);
        // A layer comes first.
        let order: &[usize] = match inst.one_of(&["1d", "2d", "3d", "a1d", "a2d"])? {
            "1d" => &[0],
            "2d" => &[0, 1],
            "3d" => &[0, 1, 2],
            "a1d" => &[1, 0],
            _ => &[1, 2, 0],
        };
        for (axis, (&at, &pitch)) in order.iter().zip(PITCHES[order.len() - 1]).enumerate() {
            let mut coordinate = self.read(members(coordinates).get(at)?, Ty::I32)?;
            if axis == 2 {
                coordinate = self.out.word(BinOp::URem, coordinate, MOST_LAYERS);
            }
            address = self.out.pure(Pure::Offset(Ty::I32, pitch), &[address, coordinate]);
        }
        Some(address)
    }
}
