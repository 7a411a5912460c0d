//! The operations on an `mbarrier`, by the names that PTX and LLVM share.

use cufix_ir::{BinOp, Op, Operand, Phase, Ty};

use super::builder::Builder;

impl Builder {
    /// `words` follow `mbarrier` in the name, and are split at each `.` and `_`. Gives the results.
    pub fn mbarrier(&mut self, words: &[&str], args: &[Operand]) -> Option<Vec<Operand>> {
        let has = |word| words.contains(&word);
        let (&first, second) = (args.first()?, args.get(1).copied());
        let mut run = |phase, args: &[Operand]| {
            self.effect(Op::PhaseBarrier(phase), args);
            Some(Vec::new())
        };
        let value = match *words.first()? {
            "init" => return run(Phase::Init, &[first, second?]),
            "inval" => return run(Phase::Invalidate, &[first]),
            "expect" => return run(Phase::ExpectBytes, &[first, second?]),
            "complete" => return run(Phase::CompleteBytes, &[first, second?]),
            "arrive" => {
                if has("expect") {
                    run(Phase::ExpectBytes, &[first, second?]);
                }
                let count = second.filter(|_| !has("expect")).unwrap_or(Operand::Const(1));
                let phase = if has("drop") { Phase::ArriveAndDrop } else { Phase::Arrive };
                self.value(Op::PhaseBarrier(phase), Ty::I64, &[first, count])
            }
            "test" | "try" => {
                let phase = if has("parity") { Phase::TestParity } else { Phase::Test };
                self.value(Op::PhaseBarrier(phase), Ty::BOOL, &[first, second?])
            }
            "pending" => {
                let count = self.binary(BinOp::LShr, Ty::I64, first, Operand::Const(32));
                self.fit(count, Ty::I32)
            }
            _ => return None,
        };
        Some(vec![value])
    }
}
