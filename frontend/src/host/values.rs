//! The value of a host instruction, from the values of its operands.

use cufix_ir::{BinOp, Compare, Expr, Math, Pure, Ty};

use super::algebra::{self, binary, build, compare};
use super::frames::{At, Frame, FrameId};
use super::program::Callee;
use super::slicer::{MAX_NESTING, MAX_SIZE, Slicer, word};
use super::unknowns::{Class, PointerSource};
use super::{library, torch_calls};
use crate::llvm::{Kind, Opcode, Ordering, Value};
use crate::names;
use crate::operators::{self, Comparison};

/// What people would call the contents of an address. clang numbers the later uses of a field.
fn field_name(address: Value) -> String {
    let name = address.name();
    match name.trim_end_matches(|c: char| c.is_ascii_digit()) {
        _ if address.opcode() != Some(Opcode::LLVMGetElementPtr) => name,
        "arrayidx" => "element".to_owned(),
        field => field.to_owned(),
    }
}

/// The `x` of `x |= x >> 1; x |= x >> 2; ...` up to half its width, by which code rounds up to a power of two.
fn smeared(result: Value, ty: Ty) -> Option<Value> {
    (0..ty.bits().ilog2()).rev().try_fold(result, |value, step| {
        let [kept, moved] = (value.opcode()? == Opcode::LLVMOr).then(|| [0, 1].map(|at| value.operand(at)))?;
        let is_shift = matches!(moved.opcode()?, Opcode::LLVMLShr | Opcode::LLVMAShr);
        (is_shift && moved.operand(0) == kept && moved.operand(1).integer() == Some(1 << step)).then_some(kept)
    })
}

impl Slicer<'_> {
    pub fn value(&mut self, frame: FrameId, value: Value) -> Expr {
        let ty = value.ty().scalar().unwrap_or(Ty::I64);
        match value.kind() {
            Kind::LLVMConstantIntValueKind if value.integer().is_some() => {
                return Expr::Const(value.integer().unwrap_or(0));
            }
            Kind::LLVMConstantFPValueKind if ty.is_float() => return Expr::Const(ty.nearest(value.real_value())),
            Kind::LLVMConstantPointerNullValueKind => return Expr::Const(0),
            Kind::LLVMFunctionValueKind | Kind::LLVMGlobalVariableValueKind => {
                return self.symbol((Slicer::ROOT, self.program.resolve(value)));
            }
            Kind::LLVMUndefValueValueKind | Kind::LLVMPoisonValueKind => return self.fresh("", ty),
            _ => {}
        }
        match self.values.get(&(frame, value)) {
            Some(Some(known)) => return known.clone(),
            None if self.nesting < MAX_NESTING => {}
            _ => return self.fresh(&value.name(), ty),
        }
        self.values.insert((frame, value), None);
        self.nesting += 1;
        let found = value.ty().scalar().and_then(|ty| self.compute(frame, value, ty));
        self.nesting -= 1;
        let found = found.filter(|expr| expr.size() <= MAX_SIZE).unwrap_or_else(|| {
            let name = value.called_function().map_or_else(|| value.name(), |callee| names::variable(&callee.name()));
            let is_external = value.is_call()
                && match self.program.callee(value) {
                    Callee::Library | Callee::Unseen => true,
                    // Such as `strchr` give back what they were handed.
                    Callee::Known(_) => ty != Ty::Ptr || torch_calls::is_from_torch(&value.callee().name()),
                    _ => false,
                };
            let unknown = if is_external { self.external(&name, ty) } else { self.fresh(&name, ty) };
            self.newest().is_invariant = value.is_instruction() && !self.repeats((frame, value));
            unknown
        });
        self.values.insert((frame, value), Some(found.clone()));
        found
    }

    fn compute(&mut self, frame: FrameId, value: Value, ty: Ty) -> Option<Expr> {
        let Some(opcode) = value.opcode() else {
            let Frame { function, caller } = self.frame(frame);
            let index = function.params().iter().position(|&param| param == value)?;
            let Some((outer, call)) = caller else {
                let input = self.fresh(&value.name(), ty);
                let unknown = self.newest();
                (unknown.is_input, unknown.is_invariant, unknown.is_external) = (true, true, function.name() == "main");
                if ty == Ty::Ptr {
                    unknown.class = Class::Pointer(PointerSource::Parameter);
                }
                return Some(input);
            };
            return Some(self.value(outer, *call.arguments().get(index)?));
        };
        if let Some(source) = smeared(value, ty).filter(|_| ty.bits() >= 32) {
            let zeros = build(Pure::Math(Math::LeadingZeros, ty), vec![self.value(frame, source)]);
            return Some(binary(BinOp::LShr, ty, Expr::Const(ty.mask()), zeros));
        }
        match opcode {
            Opcode::LLVMAlloca => Some(self.symbol((frame, value))),
            Opcode::LLVMPHI => self.phi(frame, value, ty),
            Opcode::LLVMCall | Opcode::LLVMInvoke => self.call(frame, value, ty),
            Opcode::LLVMICmp | Opcode::LLVMFCmp => self.comparison(frame, value),
            Opcode::LLVMExtractValue => self.member(frame, value.operand(0), *value.indices().first()?, ty),
            Opcode::LLVMBitCast | Opcode::LLVMFreeze => {
                value.operand(0).ty().scalar().map(|_| self.value(frame, value.operand(0)))
            }
            // One address plus the distance to another points into the other.
            Opcode::LLVMIntToPtr if value.operand(0).ty().scalar() == Some(Ty::I64) => {
                let address = self.value(frame, value.operand(0));
                let objects = address.vars().into_iter().filter(|&var| *self.class(var) != Class::Number);
                (objects.count() <= 1 || !self.program.computes_pointers).then_some(address)
            }
            Opcode::LLVMLoad => {
                let address = self.value(frame, value.operand(0));
                let name = field_name(value.operand(0));
                let stored = self.load((frame, value), &address, ty, &name);
                if !value.is_volatile() && value.ordering() == Ordering::LLVMAtomicOrderingNotAtomic {
                    return Some(stored);
                }
                // Something out of sight may have changed it.
                let (unknown, is_input) = (self.fresh(&name, ty), self.is_input(&stored));
                (self.newest().var.hint, self.newest().is_input) = (stored.constant(), is_input);
                Some(unknown)
            }
            Opcode::LLVMGetElementPtr => {
                let (fixed, varying) = self.program.layout.offsets(value);
                let mut address = self.value(frame, value.operand(0));
                for (index, scale) in varying {
                    let widen = Pure::Cast(cufix_ir::Cast::Signed, index.ty().scalar()?, Ty::I64);
                    let index = build(widen, vec![self.value(frame, index)]);
                    let bytes = binary(BinOp::Mul, Ty::I64, index, Expr::Const(scale as u64));
                    address = binary(BinOp::Add, Ty::I64, address, bytes);
                }
                Some(algebra::displace(address, fixed))
            }
            _ => {
                let operands = value.operands();
                let op = operators::pure(value, word(operands.first()?.ty().scalar()?), word(ty))?;
                Some(build(op, operands.into_iter().map(|operand| self.value(frame, operand)).collect()))
            }
        }
    }

    fn comparison(&mut self, frame: FrameId, inst: Value) -> Option<Expr> {
        let ty = inst.operand(0).ty().scalar()?;
        let [a, b] = [0, 1].map(|at| self.value(frame, inst.operand(at)));
        Some(match operators::comparison(inst) {
            Comparison::Forward(how @ (Compare::Eq | Compare::Ne)) if ty == Ty::Ptr && b == Expr::Const(0) => {
                compare(how, Ty::BOOL, self.presence(&a), b)
            }
            Comparison::Forward(how @ (Compare::Eq | Compare::Ne)) if ty == Ty::Ptr => match self.are_equal(&a, &b) {
                Some(are_equal) => compare(how, Ty::BOOL, are_equal, algebra::TRUE),
                None => compare(how, Ty::I64, a, b),
            },
            Comparison::Forward(how) => compare(how, word(ty), a, b),
            Comparison::Backward(how) => compare(how, word(ty), b, a),
            Comparison::BothWays(..) => return None,
            Comparison::Always(answer) => Expr::Const(answer.into()),
        })
    }

    /// One field of a struct that is held in a register.
    fn member(&mut self, frame: FrameId, whole: Value, index: u32, ty: Ty) -> Option<Expr> {
        let Some(opcode) = whole.opcode() else {
            let is_constant =
                matches!(whole.kind(), Kind::LLVMConstantStructValueKind | Kind::LLVMConstantAggregateZeroValueKind);
            return is_constant.then(|| whole.element(index)).flatten().map(|field| self.value(frame, field));
        };
        match opcode {
            Opcode::LLVMInsertValue if whole.indices() == [index] => Some(self.value(frame, whole.operand(1))),
            Opcode::LLVMInsertValue => self.member(frame, whole.operand(0), index, ty),
            Opcode::LLVMLoad => {
                let offset = self.program.layout.member(whole.ty(), index).0;
                let address = algebra::displace(self.value(frame, whole.operand(0)), offset as i64);
                Some(self.load((frame, whole), &address, ty, ""))
            }
            Opcode::LLVMCall | Opcode::LLVMInvoke => {
                let (inner, result) = self.returned(frame, whole)?;
                self.member(inner, result, index, ty)
            }
            _ => None,
        }
    }

    /// The operand of the callee's one `ret`.
    fn returned(&mut self, frame: FrameId, call: Value) -> Option<At> {
        let Callee::Body(callee) = self.program.callee(call) else { return None };
        let inner = self.enter((frame, call), callee)?;
        let graph = self.program.graph(callee);
        let [only] = graph.returns().collect::<Vec<_>>()[..] else { return None };
        Some((inner, *graph.blocks[only].terminator().operands().first()?))
    }

    fn call(&mut self, frame: FrameId, call: Value, ty: Ty) -> Option<Expr> {
        let (symbol, arguments) = (call.called_function()?.name(), call.arguments());
        if let Some(query) = torch_calls::classify(&symbol) {
            return self.tensor_query((frame, call), query);
        }
        match self.program.callee(call) {
            Callee::Known(_) => {}
            Callee::Allocator => {
                let size = arguments.first().filter(|_| symbol == library::DEVICE_ALLOCATOR);
                let bytes = size.filter(|size| size.ty().scalar() == Some(Ty::I64)).map(|&it| self.value(frame, it));
                return Some(self.allocation((frame, call), &call.name(), bytes));
            }
            _ => return self.returned(frame, call).map(|(inner, result)| self.value(inner, result)),
        }
        let mut args = |count: usize| -> Option<Vec<Expr>> {
            Some(arguments.get(..count)?.iter().map(|&arg| self.value(frame, arg)).collect())
        };
        let name = symbol.strip_prefix("llvm.").and_then(|rest| rest.split('.').next()).unwrap_or(&symbol);
        let math = Math::named(name).or_else(|| Math::named(name.strip_suffix('f')?));
        let op = match name {
            "expect" => return args(1)?.pop(),
            "minnum" | "fmin" | "fminf" => Pure::Bin(BinOp::SMin, ty),
            "maxnum" | "fmax" | "fmaxf" => Pure::Bin(BinOp::SMax, ty),
            "ctlz" => return Some(build(Pure::Math(Math::LeadingZeros, ty), args(1)?)),
            "cttz" => return Some(build(Pure::Math(Math::TrailingZeros, ty), args(1)?)),
            "ctpop" => Pure::Math(Math::PopCount, ty),
            _ if math.is_some() && ty.is_float() && arguments.iter().all(|arg| arg.ty() == call.ty()) => {
                Pure::Math(math?, ty)
            }
            _ => return None,
        };
        Some(build(op, args(arguments.len())?))
    }
}
