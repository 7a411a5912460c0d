//! LLVM's operators as cufix's, for device and host code alike.

use cufix_ir::{BinOp, Cast, Compare, Pure, Ty};

use crate::llvm::{IntPredicate, Kind, Opcode, RealPredicate, Value};

#[derive(Clone, Copy)]
pub enum Comparison {
    Forward(Compare),
    /// With the operands swapped.
    Backward(Compare),
    /// Both of those, joined by `And` or `Or`: how floats are tested for NaN.
    BothWays(Compare, BinOp),
    Always(bool),
}

/// The operation of an instruction whose first operand has type `from`, comparisons aside.
pub fn pure(inst: Value, from: Ty, ty: Ty) -> Option<Pure> {
    use Opcode::*;
    let op = match inst.opcode()? {
        LLVMSelect => return Some(Pure::Select(ty)),
        LLVMSExt | LLVMSIToFP | LLVMFPToSI | LLVMFPExt | LLVMFPTrunc => {
            return Some(Pure::Cast(Cast::Signed, from, ty));
        }
        LLVMZExt | LLVMTrunc | LLVMUIToFP | LLVMFPToUI | LLVMPtrToInt | LLVMIntToPtr => {
            return Some(Pure::Cast(Cast::Unsigned, from, ty));
        }
        LLVMAdd | LLVMFAdd => BinOp::Add,
        LLVMSub | LLVMFSub => BinOp::Sub,
        LLVMMul | LLVMFMul => BinOp::Mul,
        LLVMSDiv | LLVMFDiv => BinOp::SDiv,
        LLVMSRem | LLVMFRem => BinOp::SRem,
        LLVMUDiv => BinOp::UDiv,
        LLVMURem => BinOp::URem,
        LLVMAnd => BinOp::And,
        LLVMOr => BinOp::Or,
        LLVMXor => BinOp::Xor,
        LLVMShl => BinOp::Shl,
        LLVMLShr => BinOp::LShr,
        LLVMAShr => BinOp::AShr,
        _ => return None,
    };
    let may_wrap = matches!(inst.opcode()?, LLVMAdd | LLVMSub | LLVMMul | LLVMShl)
        && inst.kind() == Kind::LLVMInstructionValueKind;
    Some(if may_wrap && inst.no_signed_wrap() { Pure::Exact(op, ty) } else { Pure::Bin(op, ty) })
}

/// What an `icmp` or `fcmp` asks.
pub fn comparison(inst: Value) -> Comparison {
    use Comparison::*;
    use IntPredicate::*;
    use RealPredicate::*;
    if inst.opcode() == Some(Opcode::LLVMICmp) {
        return match inst.int_predicate() {
            LLVMIntEQ => Forward(Compare::Eq),
            LLVMIntNE => Forward(Compare::Ne),
            LLVMIntSLT => Forward(Compare::SLt),
            LLVMIntSLE => Forward(Compare::SLe),
            LLVMIntULT => Forward(Compare::ULt),
            LLVMIntULE => Forward(Compare::ULe),
            LLVMIntSGT => Backward(Compare::SLt),
            LLVMIntSGE => Backward(Compare::SLe),
            LLVMIntUGT => Backward(Compare::ULt),
            LLVMIntUGE => Backward(Compare::ULe),
        };
    }
    match inst.real_predicate() {
        LLVMRealOEQ => Forward(Compare::Eq),
        LLVMRealUNE => Forward(Compare::Ne),
        LLVMRealOLT => Forward(Compare::SLt),
        LLVMRealOLE => Forward(Compare::SLe),
        LLVMRealULT => Forward(Compare::ULt),
        LLVMRealULE => Forward(Compare::ULe),
        LLVMRealOGT => Backward(Compare::SLt),
        LLVMRealOGE => Backward(Compare::SLe),
        LLVMRealUGT => Backward(Compare::ULt),
        LLVMRealUGE => Backward(Compare::ULe),
        LLVMRealONE => BothWays(Compare::SLt, BinOp::Or),
        LLVMRealORD => BothWays(Compare::SLe, BinOp::Or),
        LLVMRealUEQ => BothWays(Compare::ULe, BinOp::And),
        LLVMRealUNO => BothWays(Compare::ULt, BinOp::And),
        LLVMRealPredicateTrue => Always(true),
        LLVMRealPredicateFalse => Always(false),
    }
}
