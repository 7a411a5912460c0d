//! Tensor-core operations.
//!
//! Which lane touches which element of a tile is not specified, so the warp moves a tile as one: the
//! lanes share its words evenly, with a warp barrier on each side. A product is an opaque function of
//! every lane's operands.

use cufix_ir::{BinOp, Op, Operand, Pure, Strength, Ty, WARP};

use super::builder::Builder;
use super::calls::External;

const WHOLE_WARP: Operand = Operand::Const(u32::MAX as u64);

impl Builder {
    /// `words` are the parts of a name such as `m16n16k16.load.a.row.stride.f16`.
    pub fn wmma(&mut self, words: &[&str], call: &External) -> Option<Vec<Operand>> {
        let has = |word| words.contains(&word);
        if has("mma") {
            return Some(self.matrix_product(&call.args, &call.results));
        }
        let shape = words.iter().find(|word| word.starts_with('m') && word.contains('k'))?;
        let sizes: Vec<u64> = shape[1..].split(['n', 'k']).filter_map(|size| size.parse().ok()).collect();
        let &[m, n, k] = &sizes[..] else { return None };
        let (rows, columns) = if has("a") {
            (m, k)
        } else if has("b") {
            (k, n)
        } else {
            (m, n)
        };
        let (lines, length) = if has("row") { (rows, columns) } else { (columns, rows) };
        let element = words
            .iter()
            .rev()
            .find(|word| ["f", "bf", "tf", "s", "u", "b"].contains(&word.trim_end_matches(char::is_numeric)))?;
        let bits: u64 = element.trim_start_matches(char::is_alphabetic).parse().ok()?;
        let (per_line, per_lane) = (length * bits / 32, (lines * length * bits / 32 / WARP as u64).max(1));
        let stride = if has("stride") { *call.args.last()? } else { Operand::Const(length) };
        let stride_bits = self.word(BinOp::Mul, stride, bits);
        let (pitch, lane) = (self.word(BinOp::LShr, stride_bits, 3), self.lane());
        let first = self.word(BinOp::Mul, lane, per_lane);
        let addresses = (0..per_lane).map(|index| {
            let word = self.word(BinOp::Add, first, index);
            let (line, column) = (self.word(BinOp::UDiv, word, per_line), self.word(BinOp::URem, word, per_line));
            let skipped = self.binary(BinOp::Mul, Ty::I32, line, pitch);
            let start = self.pure(Pure::Offset(Ty::I32, 1), &[call.arg(0), skipped]);
            self.pure(Pure::Offset(Ty::I32, 4), &[start, column])
        });
        let addresses: Vec<Operand> = addresses.collect();
        if has("load") {
            let loaded =
                self.load_words(&addresses, if *element == "f32" || *element == "tf32" { Ty::F32 } else { Ty::I32 });
            let needed = call.results.iter().map(|ty| ty.bits() as usize).sum::<usize>().div_ceil(32);
            let parts: Vec<(Operand, Ty)> =
                loaded.into_iter().map(|word| (word, Ty::I32)).cycle().take(needed).collect();
            return Some(self.repack(&parts, &call.results));
        }
        let parts: Vec<(Operand, Ty)> = call.args.iter().copied().zip(call.types.iter().copied()).skip(1).collect();
        let values = self.repack(&parts, &vec![Ty::I32; addresses.len()]);
        self.store_words(&addresses, &values);
        Some(Vec::new())
    }

    /// `ldmatrix`: lanes 8i to 8i+7 name the rows of matrix i, and four lanes share each row.
    pub fn load_matrices(&mut self, row: Operand, count: usize) -> Vec<Operand> {
        let addresses = self.matrix_words(row, count);
        self.load_words(&addresses, Ty::I32)
    }

    pub fn store_matrices(&mut self, row: Operand, values: &[Operand]) {
        let addresses = self.matrix_words(row, values.len());
        self.store_words(&addresses, values);
    }

    fn matrix_words(&mut self, row: Operand, count: usize) -> Vec<Operand> {
        let (row, lane) = (self.fit(row, Ty::I64), self.lane());
        let (line, column) = (self.word(BinOp::LShr, lane, 2), self.word(BinOp::And, lane, 3));
        let addresses = (0..count as u64).filter_map(|matrix| {
            let holder = self.word(BinOp::Add, line, 8 * matrix);
            let start = self.shuffle("idx", Ty::Ptr, [WHOLE_WARP, row, holder, Operand::Const(31)])?[0];
            Some(self.pure(Pure::Offset(Ty::I32, 4), &[start, column]))
        });
        addresses.collect()
    }

    fn load_words(&mut self, addresses: &[Operand], ty: Ty) -> Vec<Operand> {
        self.effect(Op::WarpSync, &[WHOLE_WARP]);
        let values = addresses.iter().map(|&at| self.value(Op::Load(ty, Strength::Plain), ty, &[at])).collect();
        self.effect(Op::WarpSync, &[WHOLE_WARP]);
        values
    }

    fn store_words(&mut self, addresses: &[Operand], values: &[Operand]) {
        self.effect(Op::WarpSync, &[WHOLE_WARP]);
        for (&at, &value) in addresses.iter().zip(values) {
            self.effect(Op::Store(Ty::I32, Strength::Plain), &[at, value]);
        }
        self.effect(Op::WarpSync, &[WHOLE_WARP]);
    }

    pub fn matrix_product(&mut self, args: &[Operand], results: &[Ty]) -> Vec<Operand> {
        let lane = self.lane();
        let own = self.opaque("operands", &[args, &[lane]].concat(), &[Ty::I32])[0];
        let all = self.reduce(BinOp::Add, Ty::I32, WHOLE_WARP, own);
        self.opaque("mma", &[all, lane], results)
    }
}
