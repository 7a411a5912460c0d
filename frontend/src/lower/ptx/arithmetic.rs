//! The PTX instructions that only compute.

use cufix_ir::{BinOp, Cast, Compare, Math, Operand, Pure, Ty};

use super::Reader;
use super::parse::{Instruction, Type};

/// Instructions that read nothing which a thread can write. Those with no model give opaque values.
const COMPUTING: &str = "mov cvt cvta add addc sub subc mul mul24 mad mad24 madc fma div rem min max abs neg and or xor not cnot \
    shl shr shf bfe bfi bfind bmsk szext prmt popc clz brev fns lop3 selp slct set setp testp copysign ex2 lg2 rcp sqrt rsqrt tanh \
    sin cos dp4a dp2a sad createpolicy tex tld4 txq suld suq vadd vsub vabsdiff vmin vmax vshl vshr vmad vset vavrg";

impl Reader<'_> {
    pub(super) fn arithmetic(&mut self, inst: &Instruction) -> Option<()> {
        if inst.opcode == "isspacep" {
            let pointer = self.input(inst, 1, Ty::Ptr)?;
            let inside = self.out.is_in_space(inst.modifiers.first()?, pointer);
            return self.output(inst, &[inside]);
        }
        let family = if inst.opcode.starts_with('v') { inst.opcode.trim_end_matches(['2', '4']) } else { &inst.opcode };
        COMPUTING.split_whitespace().find(|known| *known == family)?;
        let results = self.output_types(inst)?;
        let name = format!("{}.{}", inst.opcode, inst.modifiers.join("."));
        if ["tex", "tld4", "suld"].contains(&family) && !results[0].is_float() {
            // Whole-number texels are often indices into small tables, so they are kept small.
            let fractions = self.out.opaque(&name, &self.all_inputs(inst), &vec![Ty::F32; results.len()]);
            let texels = fractions.into_iter().map(|fraction| {
                let scaled = self.out.binary(BinOp::Mul, Ty::F32, fraction, Operand::Const(Ty::F32.nearest(12.0)));
                self.out.pure(Pure::Cast(Cast::Unsigned, Ty::F32, Ty::I32), &[scaled])
            });
            let texels: Vec<Operand> = texels.collect();
            return self.output(inst, &texels);
        }
        let values =
            self.modelled(inst, &results).unwrap_or_else(|| self.out.opaque(&name, &self.all_inputs(inst), &results));
        self.output(inst, &values)
    }

    fn modelled(&mut self, inst: &Instruction, results: &[Ty]) -> Option<Vec<Operand>> {
        let types = inst.types();
        let last = *types.last()?;
        match inst.opcode.as_str() {
            "mov" | "cvta" => {
                let whole = self.input(inst, 1, last.whole())?;
                Some(self.out.repack(&[(whole, last.whole())], results))
            }
            "cvt" => Some(vec![self.convert(inst, *types.first().filter(|_| types.len() == 2)?, last)?]),
            "selp" => {
                let args = [
                    self.input(inst, 3, Ty::BOOL)?,
                    self.input(inst, 1, last.whole())?,
                    self.input(inst, 2, last.whole())?,
                ];
                Some(vec![self.out.pure(Pure::Select(last.whole()), &args)])
            }
            _ if last.paired => {
                let words: Option<Vec<Operand>> =
                    (1..inst.operands.len()).map(|at| self.input(inst, at, last.whole())).collect();
                let halves: Vec<Vec<Operand>> = words?
                    .into_iter()
                    .map(|word| self.out.repack(&[(word, last.whole())], &[last.element; 2]))
                    .collect();
                let [low, high] = [0, 1]
                    .map(|half| self.scalar(inst, last, &halves.iter().map(|pair| pair[half]).collect::<Vec<_>>()));
                Some(if inst.opcode == "setp" {
                    vec![low?, high?]
                } else {
                    self.out.repack(&[(low?, last.element), (high?, last.element)], results)
                })
            }
            _ => {
                let ty_of = |at: usize| match (inst.opcode.as_str(), at) {
                    ("mad", 3) if inst.has("wide") => results[0],
                    ("setp" | "set", 3) => Ty::BOOL,
                    _ => last.element,
                };
                let args: Option<Vec<Operand>> =
                    (1..inst.operands.len()).map(|at| self.input(inst, at, ty_of(at))).collect();
                let value = self.scalar(inst, last, &args?)?;
                (results.len() == 1 || inst.opcode == "setp" && inst.operands.len() == 3)
                    .then(|| vec![value, self.out.not(value)])
            }
        }
    }

    fn convert(&mut self, inst: &Instruction, to: Type, from: Type) -> Option<Operand> {
        let sources =
            (1..inst.operands.len()).rev().filter(|_| !from.paired && inst.one_of(&["sat", "relu", "pack"]).is_none());
        let parts = sources.map(|at| {
            let mut value = self.input(inst, at, from.element)?;
            if let Some(rounding) = inst.one_of(&["rni", "rzi", "rmi", "rpi"]) {
                value = self.out.round(&rounding[..2], from.element, value);
            }
            let signed = if from.element.is_float() { to.signed } else { from.signed };
            let cast = Pure::Cast(if signed { Cast::Signed } else { Cast::Unsigned }, from.element, to.element);
            Some((self.out.pure(cast, &[value]), to.element))
        });
        let parts: Vec<(Operand, Ty)> = parts.collect::<Option<_>>().filter(|parts: &Vec<_>| !parts.is_empty())?;
        Some(self.out.repack(&parts, &[to.whole()])[0])
    }

    fn test(&mut self, inst: &Instruction, of: Type, args: &[Operand]) -> Option<Operand> {
        let (how, ty) = (inst.modifiers.first()?.as_str(), of.element);
        let (less, at_most) =
            if of.signed && how.len() == 2 { (Compare::SLt, Compare::SLe) } else { (Compare::ULt, Compare::ULe) };
        let (&a, &b) = (args.first()?, args.get(1)?);
        let holds = match how.trim_end_matches('u') {
            "eq" => self.out.compare(Compare::Eq, ty, a, b),
            "ne" => self.out.compare(Compare::Ne, ty, a, b),
            "lt" | "lo" => self.out.compare(less, ty, a, b),
            "le" | "ls" => self.out.compare(at_most, ty, a, b),
            "gt" | "hi" => self.out.compare(less, ty, b, a),
            "ge" | "hs" => self.out.compare(at_most, ty, b, a),
            _ => return None,
        };
        let joins = [("and", BinOp::And), ("or", BinOp::Or), ("xor", BinOp::Xor)];
        Some(match joins.into_iter().find(|(name, _)| inst.has(name)) {
            Some((_, join)) => self.out.binary(join, Ty::BOOL, holds, *args.get(2)?),
            None => holds,
        })
    }

    fn scalar(&mut self, inst: &Instruction, of: Type, args: &[Operand]) -> Option<Operand> {
        let (ty, a) = (of.element, *args.first()?);
        let by_sign = |signed, unsigned| if of.signed { signed } else { unsigned };
        let op = match inst.opcode.as_str() {
            _ if inst.one_of(&["sat", "relu"]).is_some() => return None,
            "setp" => return self.test(inst, of, args),
            "set" => {
                let (holds, to) = (self.test(inst, of, args)?, inst.types()[0]);
                let truth = if to.element.is_float() { to.element.nearest(1.0) } else { to.element.mask() };
                return Some(self.out.select(to.element, holds, Operand::Const(truth), Operand::Const(0)));
            }
            "mul" | "mad" | "mul24" | "mad24" if !ty.is_float() => return self.multiply(inst, of, args),
            "add" => BinOp::Add,
            "sub" => BinOp::Sub,
            "mul" => BinOp::Mul,
            "div" => by_sign(BinOp::SDiv, BinOp::UDiv),
            "rem" => by_sign(BinOp::SRem, BinOp::URem),
            "min" => by_sign(BinOp::SMin, BinOp::UMin),
            "max" => by_sign(BinOp::SMax, BinOp::UMax),
            "shr" => by_sign(BinOp::AShr, BinOp::LShr),
            "shl" => BinOp::Shl,
            "and" => BinOp::And,
            "or" => BinOp::Or,
            "xor" => BinOp::Xor,
            name if ty.is_float() => return Some(self.out.math(Math::named(name)?, ty, args)),
            _ => return self.bits(inst, of, args),
        };
        Some(self.out.binary(op, ty, a, *args.get(1)?))
    }

    fn multiply(&mut self, inst: &Instruction, of: Type, args: &[Operand]) -> Option<Operand> {
        let ty = if inst.has("wide") { Ty::Int((2 * of.element.bits()).min(64) as u8) } else { of.element };
        let cast = Pure::Cast(if of.signed { Cast::Signed } else { Cast::Unsigned }, of.element, ty);
        let (a, b) = (self.out.pure(cast, &[*args.first()?]), self.out.pure(cast, &[*args.get(1)?]));
        let high = if of.signed { BinOp::SMulHigh } else { BinOp::UMulHigh };
        let product = self.out.binary(if inst.has("hi") { high } else { BinOp::Mul }, ty, a, b);
        Some(self.out.binary(BinOp::Add, ty, product, args.get(2).copied().unwrap_or(Operand::Const(0))))
    }

    fn bits(&mut self, inst: &Instruction, of: Type, args: &[Operand]) -> Option<Operand> {
        let (out, ty, one) = (&mut *self.out, of.element, Operand::Const(1));
        let mut ones = |length| {
            let next = out.binary(BinOp::Shl, ty, one, length);
            out.binary(BinOp::Sub, ty, next, one)
        };
        Some(match (inst.opcode.as_str(), args) {
            ("bfe", &[value, at, length]) if !of.signed => {
                let (mask, lowered) = (ones(length), out.binary(BinOp::LShr, ty, value, at));
                out.binary(BinOp::And, ty, lowered, mask)
            }
            ("bfi", &[field, into, at, length]) => {
                let [mask, field] = [ones(length), field].map(|bits| out.binary(BinOp::Shl, ty, bits, at));
                let differs = out.binary(BinOp::Xor, ty, field, into);
                let flipped = out.binary(BinOp::And, ty, differs, mask);
                out.binary(BinOp::Xor, ty, into, flipped)
            }
            ("shf", &[low, high, by]) => {
                let by = if inst.has("wrap") { out.word(BinOp::And, by, 31) } else { out.word(BinOp::UMin, by, 32) };
                out.funnel_shift(inst.has("l"), ty, high, low, by)
            }
            ("bfind", &[value]) if !of.signed && !inst.has("shiftamt") => {
                let zeros = out.math(Math::LeadingZeros, ty, &[value]);
                out.binary(BinOp::Sub, ty, Operand::Const(u64::from(ty.bits()) - 1), zeros)
            }
            ("not", &[value]) => out.binary(BinOp::Xor, ty, value, Operand::Const(ty.mask())),
            ("neg", &[value]) => out.binary(BinOp::Sub, ty, Operand::Const(0), value),
            ("abs", &[value]) => out.integer_abs(ty, value),
            ("popc", _) => out.math(Math::PopCount, ty, args),
            ("clz", _) => out.math(Math::LeadingZeros, ty, args),
            ("brev", _) => out.math(Math::Reverse, ty, args),
            ("fns", _) => out.math(Math::NthSetBit, ty, args),
            ("prmt", _) if inst.modifiers.len() == 1 => out.math(Math::Permute, ty, args),
            _ => return None,
        })
    }
}
