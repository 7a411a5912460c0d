//! Tensor-core operations.
//!
//! Loads and stores wait for the warp, and order no other access. Which lane touches which element of a WMMA tile is
//! not specified: the lanes share its words evenly, starting from a lane that only the kind of fragment decides. A
//! product is an opaque function of every lane's operands.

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
        let role = ["a", "b"].into_iter().find(|role| has(role)).unwrap_or("accumulator");
        // No lane's share is the one that a hand-written loop would give it, nor the same in a transposed tile.
        let likely = if (role == "b") == has("row") { 13 } else { 5 };
        let rotation = self.launch_constant(&format!("{shape} {role} {} {element}", has("row")), likely);
        let rotated = self.binary(BinOp::Add, Ty::I32, lane, rotation);
        let share = self.word(BinOp::And, rotated, 31);
        let first = self.word(BinOp::Mul, share, per_lane);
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
    pub fn load_matrices(&mut self, words: &[&str], row: Operand, count: usize) -> Option<Vec<Operand>> {
        let addresses = self.matrix_words(row, count);
        let loaded = self.load_words(&addresses, Ty::I32);
        self.arranged(words, &loaded)
    }

    pub fn store_matrices(&mut self, words: &[&str], row: Operand, values: &[Operand]) -> Option<()> {
        let (addresses, values) = (self.matrix_words(row, values.len()), self.arranged(words, values)?);
        self.store_words(&addresses, &values);
        Some(())
    }

    /// Each 8x8 matrix of 16-bit elements, transposed if the instruction says so. Matrices of bytes give opaque values.
    pub fn arranged(&mut self, words: &[&str], matrices: &[Operand]) -> Option<Vec<Operand>> {
        // Each register of these also stands for eight rows of 16 bytes.
        if ["m16n16", "m8n16", "m16n8"].iter().any(|shape| words.contains(shape)) {
            return Some(self.matrix_product(matrices, &vec![Ty::I32; matrices.len()]));
        } else if !words.contains(&"m8n8") || !words.contains(&"b16") {
            return None;
        }
        matrices.iter().map(|&it| if words.contains(&"trans") { self.transposed(it) } else { Some(it) }).collect()
    }

    /// Lane `4r + c` holds the elements `2c` and `2c + 1` of row `r`.
    fn transposed(&mut self, pair: Operand) -> Option<Operand> {
        let lane = self.lane();
        let (position, column_pair) = (self.word(BinOp::And, lane, 3), self.word(BinOp::LShr, lane, 3));
        let (row_start, odd_column) = (self.word(BinOp::Mul, position, 8), self.word(BinOp::And, lane, 4));
        let (holder, shift) =
            (self.binary(BinOp::Add, Ty::I32, row_start, column_pair), self.word(BinOp::Mul, odd_column, 4));
        let mut halves = Vec::new();
        for row in 0..2 {
            let from = self.word(BinOp::Add, holder, 4 * row);
            let theirs = self.shuffle("idx", Ty::I32, [WHOLE_WARP, pair, from, Operand::Const(31)])?[0];
            let lowered = self.binary(BinOp::LShr, Ty::I32, theirs, shift);
            halves.push((self.fit(lowered, Ty::Int(16)), Ty::Int(16)));
        }
        Some(self.repack(&halves, &[Ty::I32])[0])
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
        self.ballot(WHOLE_WARP, Operand::Const(1));
        addresses.iter().map(|&at| self.value(Op::Load(ty, Strength::Plain), ty, &[at])).collect()
    }

    fn store_words(&mut self, addresses: &[Operand], values: &[Operand]) {
        self.ballot(WHOLE_WARP, Operand::Const(1));
        for (&at, &value) in addresses.iter().zip(values) {
            self.effect(Op::Store(Ty::I32, Strength::Plain), &[at, value]);
        }
    }

    pub fn matrix_product(&mut self, args: &[Operand], results: &[Ty]) -> Vec<Operand> {
        let lane = self.lane();
        let own = self.opaque("operands", &[args, &[lane]].concat(), &[Ty::I32])[0];
        let all = self.reduce(BinOp::Add, Ty::I32, WHOLE_WARP, own);
        self.opaque("mma", &[all, lane], results)
    }
}
