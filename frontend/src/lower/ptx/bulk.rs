//! Bulk and tensor copies, and the other instructions that complete on an `mbarrier` or in a bulk group.

use cufix_ir::{BoxMode, Bulk, Compare, Op, Operand, Pure, Strength, Ty};

use super::Reader;
use super::parse::{Instruction, members};

const NONE: Operand = Operand::Const(0);
const COPY_MODIFIERS: &str = "reduce async bulk tensor 1d 2d 3d 4d 5d shared global mbarrier bulk_group multicast L2 \
    cta_group tile im2col im2col_no_offs noftz add and or xor min max inc dec";
const ELEMENT_MODIFIERS: &str = "async weak relaxed cluster shared mbarrier v2 v4 add and or xor min max inc dec";
const TENSOR_MAP_BYTES: u64 = 128;

impl Reader<'_> {
    /// `cp.async.bulk` and `cp.reduce.async.bulk`.
    pub(super) fn bulk(&mut self, inst: &Instruction) -> Option<()> {
        let reduces = inst.has("reduce");
        let (op, args) = match () {
            _ if inst.has("prefetch") => return Some(()),
            _ if inst.has("commit_group") => (Bulk::Commit, Vec::new()),
            _ if inst.has("wait_group") => {
                (Bulk::Wait { only_reads: inst.has("read") }, vec![self.input(inst, 0, Ty::I32)?])
            }
            _ if !inst.has_only(COPY_MODIFIERS) => return None,
            _ if inst.has("tensor") => self.tensor_copy(inst, reduces)?,
            _ => {
                let [to, from] = [self.address(inst, 0)?, self.address(inst, 1)?];
                let barrier = if inst.has("mbarrier") { self.address(inst, 3)? } else { NONE };
                let (bytes, mask) = (self.input(inst, 2, Ty::I32)?, self.multicast_mask(inst, 4)?);
                (Bulk::Copy { reduces }, vec![to, from, bytes, barrier, mask])
            }
        };
        self.out.effect(Op::Bulk(op), &args);
        Some(())
    }

    pub(super) fn multicast_mask(&mut self, inst: &Instruction, index: usize) -> Option<Operand> {
        if inst.has("multicast") { self.input(inst, index, Ty::Int(16)) } else { Some(NONE) }
    }

    fn tensor_copy(&mut self, inst: &Instruction, reduces: bool) -> Option<(Bulk, Vec<Operand>)> {
        let mode = match inst.qualifier("tile") {
            Some("gather4" | "scatter4") => BoxMode::FourRows,
            Some(_) => return None,
            None if inst.one_of(&["im2col", "im2col_no_offs"]).is_some() => BoxMode::Im2col,
            None => BoxMode::Tile,
        };
        let is_load = inst.has("mbarrier");
        let tensor = inst.operand(usize::from(is_load))?.strip_prefix('[')?.strip_suffix(']')?;
        let (map, coordinates) = tensor.split_once(',')?;
        let mut args = vec![self.address(inst, usize::from(!is_load))?, self.sum(map)?];
        if is_load {
            // The offsets of an im2col copy move it within the tensor, which is not followed.
            let has_offsets = inst.operand(3).is_some_and(|operand| operand.starts_with('{'));
            args.extend([self.address(inst, 2)?, self.multicast_mask(inst, 3 + usize::from(has_offsets))?]);
        }
        for coordinate in members(coordinates) {
            args.push(self.read(coordinate, Ty::I32)?);
        }
        let op = if is_load {
            Bulk::TensorLoad { mode, pair: inst.is_paired() }
        } else {
            Bulk::TensorStore { mode, reduces }
        };
        Some((op, args))
    }

    /// `st.async` and `red.async`.
    pub(super) fn async_elements(&mut self, inst: &Instruction) -> Option<()> {
        let ty = inst.types().last().filter(|_| inst.has_only(ELEMENT_MODIFIERS))?.whole();
        let (base, barrier) = (self.address(inst, 0)?, self.address(inst, 2)?);
        let op = Bulk::Element { bytes: ty.bytes(), reduces: inst.opcode == "red" };
        for (index, name) in (0..).zip(members(inst.operand(1)?)) {
            let args = [self.out.offset(base, index * u64::from(ty.bytes())), self.read(name, ty)?, barrier, NONE];
            self.out.effect(Op::Bulk(op), &args);
        }
        Some(())
    }

    /// `clusterlaunchcontrol`. Every request is answered with zeros, which say that no block is left to take over.
    pub(super) fn launch_control(&mut self, inst: &Instruction) -> Option<()> {
        if inst.has("try_cancel") {
            let (answer, barrier) = (self.address(inst, 0)?, self.address(inst, 1)?);
            let mask = if inst.has("multicast") { self.out.whole_cluster() } else { NONE };
            for half in [0, 8] {
                let args = [self.out.offset(answer, half), Operand::Const(0), barrier, mask];
                self.out.effect(Op::Bulk(Bulk::Element { bytes: 8, reduces: false }), &args);
            }
            return Some(());
        }
        let answer = self.read(members(inst.operand(1)?).first()?, Ty::I64)?;
        let values = match inst.one_of(&["is_canceled", "get_first_ctaid"])? {
            "is_canceled" => vec![self.out.compare(Compare::Ne, Ty::I64, answer, Operand::Const(0))],
            _ => vec![answer; 4],
        };
        self.output(inst, &values)
    }

    /// `tensormap`. Where a map keeps its fields is not documented, so a change to one writes them all.
    pub(super) fn tensor_map(&mut self, inst: &Instruction) -> Option<()> {
        let map = self.address(inst, 0)?;
        if inst.has("cp_fenceproxy") {
            // The warp makes one copy together.
            let (from, lane) = (self.address(inst, 1)?, self.out.lane());
            let [to, from] = [map, from].map(|start| self.out.pure(Pure::Offset(Ty::I32, 4), &[start, lane]));
            let word = self.out.value(Op::Load(Ty::I32, Strength::Plain), Ty::I32, &[from]);
            self.out.effect(Op::Store(Ty::I32, Strength::Plain), &[to, word]);
            return Some(());
        }
        // What the host says of a box in global memory must stay true.
        let keeps_box = inst.one_of(&["global_address", "global_dim", "global_stride", "shared"]).is_some();
        (inst.has("replace") && keeps_box)
            .then(|| self.out.effect(Op::Set, &[map, Operand::Const(0), Operand::Const(TENSOR_MAP_BYTES)]))
    }
}
