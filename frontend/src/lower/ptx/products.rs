//! Asynchronous matrix products: `wgmma`, and `tcgen05` with its tensor memory.

use cufix_ir::{BinOp, Elements, Matrix, Op, Operand, Product, TensorMemory, Ty};

use super::Reader;
use super::parse::{Instruction, members};

const MULTIPLY_MODIFIERS: &str = "mma sp ws cta_group kind block_scale scale_vec block16 block32 collector";

/// The numbers in a modifier such as `m64n8k16` or `16x256b`.
fn numbers(shape: &str) -> Vec<u32> {
    shape.split(char::is_alphabetic).filter_map(|number| number.parse::<u16>().ok()).map(u32::from).collect()
}

/// The numbers of a `tcgen05` instruction's shape.
fn data_shape(inst: &Instruction) -> Option<Vec<u32>> {
    inst.modifiers.iter().find(|word| word.starts_with(char::is_numeric)).map(|shape| numbers(shape))
}

fn element_bits(name: &str) -> Option<u32> {
    Some(match name {
        "f32" | "s32" | "tf32" => 32,
        "f16" | "bf16" => 16,
        "e4m3" | "e5m2" | "s8" | "u8" => 8,
        "b1" => 1,
        _ => return None,
    })
}

impl Reader<'_> {
    pub(super) fn warp_group_product(&mut self, inst: &Instruction) -> Option<()> {
        match inst.modifiers.first()?.as_str() {
            "fence" => {}
            "commit_group" => self.out.effect(Op::Product(Product::Commit), &[]),
            "wait_group" => {
                let groups = self.input(inst, 0, Ty::I32)?;
                self.out.effect(Op::Product(Product::Wait), &[groups]);
            }
            "mma_async" => return self.start_product(inst),
            _ => return None,
        }
        Some(())
    }

    fn start_product(&mut self, inst: &Instruction) -> Option<()> {
        let [m, n, k] = inst.modifiers.iter().find_map(|word| <[u32; 3]>::try_from(numbers(word)).ok())?;
        let [_, a_bits, b_bits] = Vec::from_iter(inst.modifiers.iter().filter_map(|it| element_bits(it)))[..] else {
            return None;
        };
        let a_is_shared = !inst.operand(1)?.starts_with('{');
        // The last operands say so, and only for 16-bit elements.
        let mut is_transposed = |from_end: usize| match a_bits {
            16 => Some(self.input(inst, inst.operands.len().checked_sub(from_end)?, Ty::I32)?.constant()? != 0),
            _ => Some(false),
        };
        let b = Matrix { rows: n, depth: k, element_bits: b_bits, is_transposed: is_transposed(1)? };
        let depth = if inst.has("sp") { k / 2 } else { k };
        let (a, a_descriptor) = if a_is_shared {
            let a = Matrix { rows: m, depth, element_bits: a_bits, is_transposed: is_transposed(2)? };
            (Some(a), self.input(inst, 1, Ty::I64)?)
        } else {
            (None, Operand::Const(0))
        };
        let descriptors = [a_descriptor, self.input(inst, 2, Ty::I64)?];
        let ticket = self.out.value(Op::Product(Product::Start { a, b }), Ty::I64, &descriptors);
        self.deliver(inst, ticket, &descriptors)
    }

    /// Gives all the registers of the first operand one opaque value, which is in flight under the ticket.
    fn deliver(&mut self, inst: &Instruction, ticket: Operand, inputs: &[Operand]) -> Option<()> {
        let thread = self.out.linear_thread();
        let ty = if inst.has("s32") { Ty::I32 } else { Ty::F32 };
        let value = self.out.opaque(&inst.opcode, &[inputs, &[thread]].concat(), &[ty])[0];
        self.out.tickets.insert(value.reg()?, ticket);
        self.output(inst, &vec![value; members(inst.operand(0)?).len()])
    }

    pub(super) fn tensor_memory(&mut self, inst: &Instruction) -> Option<()> {
        let pair = inst.is_paired();
        let (op, args) = match inst.modifiers.first()?.as_str() {
            "fence" | "relinquish_alloc_permit" => return Some(()),
            "alloc" => (TensorMemory::Allocate, vec![self.address(inst, 0)?, self.input(inst, 1, Ty::I32)?]),
            "dealloc" => (TensorMemory::Free, vec![self.input(inst, 0, Ty::I32)?, self.input(inst, 1, Ty::I32)?]),
            "commit" => (TensorMemory::Commit, vec![self.address(inst, 0)?, self.multicast_mask(inst, 1)?]),
            "wait" if inst.qualifier("wait")? == "ld" => (TensorMemory::WaitForLoads, Vec::new()),
            "wait" if inst.qualifier("wait")? == "st" => (TensorMemory::WaitForStores, Vec::new()),
            "shift" => (TensorMemory::Shift { pair }, vec![self.tensor_address(inst, 0)?]),
            "cp" => {
                let [rows, bits] = data_shape(inst)?[..] else { return None };
                let args = vec![self.tensor_address(inst, 0)?, self.input(inst, 1, Ty::I64)?];
                (TensorMemory::Copy { rows, bits, pair }, args)
            }
            "mma" if inst.has_only(MULTIPLY_MODIFIERS) => self.multiply_into_tensor_memory(inst)?,
            "ld" | "st" => return self.transfer(inst),
            _ => return None,
        };
        self.out.effect(Op::TensorMemory(op), &args);
        Some(())
    }

    fn tensor_address(&mut self, inst: &Instruction, index: usize) -> Option<Operand> {
        self.address(inst, index).map(|address| self.out.fit(address, Ty::I32))
    }

    fn multiply_into_tensor_memory(&mut self, inst: &Instruction) -> Option<(TensorMemory, Vec<Operand>)> {
        let elements = match inst.qualifier("kind")? {
            "tf32" => Elements::Tf32,
            "f16" => Elements::F16,
            "i8" | "f8f6f4" | "mxf8f6f4" => Elements::Bytes,
            "mxf4" | "mxf4nvf4" => Elements::Nibbles,
            _ => return None,
        };
        let is_address = |index: &usize| inst.operands[*index].starts_with('[');
        let a_is_shared = !inst.operand(1)?.starts_with('[');
        let mut args = vec![
            self.tensor_address(inst, 0)?,
            if a_is_shared { self.input(inst, 1, Ty::I64)? } else { self.tensor_address(inst, 1)? },
            self.input(inst, 2, Ty::I64)?,
            self.input(inst, 3 + usize::from(inst.has("sp")), Ty::I32)?,
        ];
        // The scales, and a sparse matrix's metadata.
        for index in (3..inst.operands.len()).filter(is_address) {
            args.push(self.tensor_address(inst, index)?);
        }
        Some((
            TensorMemory::Multiply { elements, a_is_shared, is_stationary: inst.has("ws"), pair: inst.is_paired() },
            args,
        ))
    }

    /// `tcgen05.ld` and `tcgen05.st`.
    fn transfer(&mut self, inst: &Instruction) -> Option<()> {
        let shape = data_shape(inst)?;
        let repeats = inst.modifiers.iter().find_map(|word| word.strip_prefix('x')?.parse::<u8>().ok())?;
        let packing = if inst.one_of(&["pack", "unpack"]).is_some() { 2 } else { 1 };
        let (lanes, columns) = (*shape.first()?, shape.get(1)? / 32 * u32::from(repeats) * packing);
        let index = inst.operands.iter().position(|operand| operand.starts_with('['))?;
        let mut starts = vec![self.tensor_address(inst, index)?];
        // In `16x32bx2` the second half of the warp starts at an offset.
        if shape.len() == 3 {
            let offset = self.input(inst, index + 1, Ty::I32)?;
            starts.push(self.out.binary(BinOp::Add, Ty::I32, starts[0], offset));
        }
        let mut ticket = None;
        for &start in &starts {
            if inst.has("ld") {
                ticket =
                    Some(self.out.value(Op::TensorMemory(TensorMemory::Load { lanes, columns }), Ty::I64, &[start]));
            } else {
                self.out.effect(Op::TensorMemory(TensorMemory::Store { lanes, columns }), &[start]);
            }
        }
        ticket.map_or(Some(()), |ticket| self.deliver(inst, ticket, &starts))
    }
}
