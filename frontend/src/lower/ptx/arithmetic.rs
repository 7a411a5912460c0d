//! The PTX instructions that only compute.

use std::ops::RangeInclusive;

use cufix_ir::{BinOp, Cast, Compare, Math, Operand, Pure, Ty};

use super::Reader;
use super::parse::{Instruction, Type, members};

/// Instructions that read nothing which a thread can write. Those with no model give opaque values.
const COMPUTING: &str = "mov cvt cvta add addc sub subc mul mul24 mad mad24 madc fma div rem min max abs neg and or xor not cnot \
    shl shr shf bfe bfi bfind bmsk szext prmt popc clz brev fns lop3 selp slct set setp testp copysign ex2 lg2 rcp sqrt rsqrt tanh \
    sin cos dp4a dp2a sad createpolicy tex tld4 txq suld suq vadd vsub vabsdiff vmin vmax vshl vshr vmad vset vavrg";

/// The modifiers that choose only a rounding.
const ROUNDINGS: &str = "rn rna rz rm rp ftz approx full";

/// For an instruction that has a model: the numbers of its types and its inputs, and the other modifiers that it
/// covers.
fn modelled_form(opcode: &str) -> Option<(usize, RangeInclusive<usize>, &'static str)> {
    Some(match opcode {
        "mov" | "not" | "neg" | "abs" | "popc" | "clz" | "brev" | "bfind" => (1, 1..=1, ""),
        "ex2" | "lg2" | "rcp" | "sqrt" | "rsqrt" | "tanh" | "sin" | "cos" => (1, 1..=1, ""),
        "cvta" => (1, 1..=1, "to global shared local const param"),
        "cvt" => (2, 1..=2, "rni rzi rmi rpi satfinite"),
        "add" | "sub" => (1, 2..=2, "cc"),
        "mul" | "mul24" => (1, 2..=2, "lo hi wide"),
        "mad" | "mad24" => (1, 3..=3, "lo hi wide cc"),
        "div" | "rem" | "min" | "max" | "and" | "or" | "xor" | "shl" | "shr" | "copysign" => (1, 2..=2, ""),
        "fma" | "selp" | "bfe" | "prmt" | "fns" | "sad" => (1, 3..=3, ""),
        "shf" => (1, 3..=3, "l r wrap clamp"),
        "bfi" => (1, 4..=4, ""),
        "set" | "setp" => {
            let tests = "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu and or xor";
            (if opcode == "set" { 2 } else { 1 }, 2..=3, tests)
        }
        _ => return None,
    })
}

fn sign(ty: Type) -> Cast {
    if ty.signed { Cast::Signed } else { Cast::Unsigned }
}

impl Reader<'_> {
    pub(super) fn arithmetic(&mut self, inst: &Instruction) -> Option<()> {
        if inst.opcode == "isspacep" {
            let pointer = self.input(inst, 1, Ty::Ptr)?;
            let space = if inst.qualifier("shared") == Some("cluster") { "cluster" } else { inst.modifiers.first()? };
            let inside = self.out.is_in_space(space, pointer);
            return self.output(inst, &[inside]);
        }
        if inst.opcode == "mov" && inst.has("b128") {
            let halves: Option<Vec<Operand>> =
                members(inst.operand(1)?).iter().map(|it| self.read(it, Ty::I64)).collect();
            return self.output(inst, &halves.filter(|halves| halves.len() == 2)?);
        }
        let family = if inst.opcode.starts_with('v') { inst.opcode.trim_end_matches(['2', '4']) } else { &inst.opcode };
        COMPUTING.split_whitespace().find(|known| *known == family)?;
        let results = self.output_types(inst)?;
        if ["tex", "tld4", "suld"].contains(&family) && !results[0].is_float() {
            // Whole-number texels are often indices into small tables, so they are kept small.
            let fractions = self.opaque(inst, &vec![Ty::F32; results.len()]);
            let texels = fractions.into_iter().map(|fraction| {
                let scaled = self.out.binary(BinOp::Mul, Ty::F32, fraction, Operand::Const(Ty::F32.nearest(12.0)));
                self.out.pure(Pure::Cast(Cast::Unsigned, Ty::F32, Ty::I32), &[scaled])
            });
            let texels: Vec<Operand> = texels.collect();
            return self.output(inst, &texels);
        }
        let values = self.modelled(inst, &results).unwrap_or_else(|| self.opaque(inst, &results));
        self.output(inst, &values)
    }

    /// A function of the registers that the instruction reads. The rest of its text tells it from other functions.
    fn opaque(&mut self, inst: &Instruction, results: &[Ty]) -> Vec<Operand> {
        let (mut name, mut inputs) = (format!("{}.{}", inst.opcode, inst.modifiers.join(".")), Vec::new());
        let is_sign = |c: char| "{}[],|+-!".contains(c);
        for piece in inst.operands[1..].join(",").split_inclusive(is_sign) {
            let word = piece.trim_end_matches(is_sign);
            // A video instruction selects a part of its operand, as in `a.b0`.
            let whole = word.split('.').next().unwrap_or(word);
            if let Some(&(_, value)) = self.variables.get(whole) {
                inputs.push(value);
                name += &piece.replacen(whole, "$", 1);
                continue;
            } else if let Some(register) = word.strip_prefix('%') {
                inputs.push(self.out.special_register(register).unwrap_or_else(|| self.out.undefined(Ty::I64)));
            }
            name += piece;
        }
        if ["addc", "subc", "madc"].contains(&&*inst.opcode) {
            inputs.push(self.out.undefined(Ty::BOOL));
        }
        self.out.opaque(&name, &inputs, results)
    }

    fn modelled(&mut self, inst: &Instruction, results: &[Ty]) -> Option<Vec<Operand>> {
        let types = inst.types();
        let (type_count, inputs, modifiers) = modelled_form(&inst.opcode)?;
        let is_covered = inst.has_only(&format!("{ROUNDINGS} {modifiers}"));
        if !is_covered || types.len() != type_count || !inputs.contains(&(inst.operands.len() - 1)) {
            return None;
        }
        let last = *types.last()?;
        match inst.opcode.as_str() {
            "mov" | "cvta" => {
                let whole = self.input(inst, 1, last.whole())?;
                // The members of `{_, high}` share the bits equally, though `_` has no type.
                let parts = members(inst.operand(0)?).len();
                let part = Ty::Int((last.whole().bits() as usize / parts).max(1) as u8);
                Some(self.out.repack(&[(whole, last.whole())], &vec![part; parts]))
            }
            "cvt" => {
                let (to, value) = (types[0], self.convert(inst, types[0], last)?);
                // A register that is wider than the result gets its sign.
                let widens = to.signed && !to.element.is_float() && !to.paired && results[0].bits() > to.element.bits();
                Some(vec![if widens {
                    self.out.pure(Pure::Cast(Cast::Signed, to.element, results[0]), &[value])
                } else {
                    value
                }])
            }
            "selp" => {
                let args = [
                    self.input(inst, 3, Ty::BOOL)?,
                    self.input(inst, 1, last.whole())?,
                    self.input(inst, 2, last.whole())?,
                ];
                Some(vec![self.out.pure(Pure::Select(last.whole()), &args)])
            }
            "set" | "setp" if last.paired && inst.operands.len() > 3 => None,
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
                    ("shl" | "shr", 2) if last.element.bits() < 32 => Ty::I32,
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
        let sources = (1..inst.operands.len()).rev().filter(|_| !from.paired);
        let parts = sources.map(|at| {
            let mut value = self.input(inst, at, from.element)?;
            if let Some(rounding) = inst.one_of(&["rni", "rzi", "rmi", "rpi"]) {
                value = self.out.round(&rounding[..2], from.element, value);
            }
            let cast = Pure::Cast(sign(if from.element.is_float() { to } else { from }), from.element, to.element);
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
        let mut both_ways = |how, join| {
            let [forward, backward] = [(a, b), (b, a)].map(|(a, b)| self.out.compare(how, ty, a, b));
            self.out.binary(join, Ty::BOOL, forward, backward)
        };
        let holds = match how.trim_end_matches('u') {
            // With a NaN, `equ` holds and `ne` does not.
            "eq" if how == "equ" => both_ways(Compare::ULe, BinOp::And),
            "ne" if how == "ne" && ty.is_float() => both_ways(Compare::SLt, BinOp::Or),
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
            "setp" => return self.test(inst, of, args),
            "set" => {
                let (holds, to) = (self.test(inst, of, args)?, inst.types()[0]);
                let to = if of.paired && !to.paired { Ty::Int(16) } else { to.element };
                let truth = if to.is_float() { to.nearest(1.0) } else { to.mask() };
                return Some(self.out.select(to, holds, Operand::Const(truth), Operand::Const(0)));
            }
            "mul" | "mad" | "mul24" | "mad24" if !ty.is_float() => return self.multiply(inst, of, args),
            "add" => BinOp::Add,
            "sub" => BinOp::Sub,
            "mul" => BinOp::Mul,
            "div" => by_sign(BinOp::SDiv, BinOp::UDiv),
            "rem" => by_sign(BinOp::SRem, BinOp::URem),
            "min" => by_sign(BinOp::SMin, BinOp::UMin),
            "max" => by_sign(BinOp::SMax, BinOp::UMax),
            name @ ("shl" | "shr") => {
                let op = if name == "shl" { BinOp::Shl } else { by_sign(BinOp::AShr, BinOp::LShr) };
                // The amount is a word, and must not lose its upper half to a narrower type.
                let by = if ty.bits() < 32 { self.out.word(BinOp::UMin, *args.get(1)?, 32) } else { *args.get(1)? };
                let by = self.out.fit(by, ty);
                return Some(self.out.binary(op, ty, a, by));
            }
            "and" => BinOp::And,
            "or" => BinOp::Or,
            "xor" => BinOp::Xor,
            // The sign comes first, unlike in C.
            "copysign" => return Some(self.out.math(Math::CopySign, ty, &[*args.get(1)?, a])),
            name if ty.is_float() => return Some(self.out.math(Math::named(name)?, ty, args)),
            _ => return self.bits(inst, of, args),
        };
        Some(self.out.binary(op, ty, a, *args.get(1)?))
    }

    fn multiply(&mut self, inst: &Instruction, of: Type, args: &[Operand]) -> Option<Operand> {
        let ty = if inst.has("wide") { Ty::Int((2 * of.element.bits()).min(64) as u8) } else { of.element };
        let cast = Pure::Cast(sign(of), of.element, ty);
        let (a, b) = (self.out.pure(cast, &[*args.first()?]), self.out.pure(cast, &[*args.get(1)?]));
        let high = if of.signed { BinOp::SMulHigh } else { BinOp::UMulHigh };
        let product = match inst.opcode.ends_with("24") {
            true => self.out.multiply_24(sign(of), inst.has("hi"), [a, b]),
            false => self.out.binary(if inst.has("hi") { high } else { BinOp::Mul }, ty, a, b),
        };
        Some(self.out.binary(BinOp::Add, ty, product, args.get(2).copied().unwrap_or(Operand::Const(0))))
    }

    fn bits(&mut self, inst: &Instruction, of: Type, args: &[Operand]) -> Option<Operand> {
        let (out, ty, one) = (&mut *self.out, of.element, Operand::Const(1));
        // Only the low byte of a field's position and length counts.
        let (mut args, has_field) = (args.to_vec(), ["bfe", "bfi"].contains(&&*inst.opcode));
        for arg in args.iter_mut().rev().take(if has_field { 2 } else { 0 }) {
            *arg = out.binary(BinOp::And, ty, *arg, Operand::Const(0xff));
        }
        let args = &args[..];
        let mut ones = |length| {
            let next = out.binary(BinOp::Shl, ty, one, length);
            out.binary(BinOp::Sub, ty, next, one)
        };
        Some(match (inst.opcode.as_str(), args) {
            ("bfe", &[value, at, length]) if !of.signed => {
                let (mask, lowered) = (ones(length), out.binary(BinOp::LShr, ty, value, at));
                out.binary(BinOp::And, ty, lowered, mask)
            }
            ("bfe", &[value, at, length]) => {
                let (width, zero) = (Operand::Const(ty.bits().into()), Operand::Const(0));
                let kept = out.binary(BinOp::UMin, ty, length, width);
                let (spare, lowered) =
                    (out.binary(BinOp::Sub, ty, width, kept), out.binary(BinOp::AShr, ty, value, at));
                let raised = out.binary(BinOp::Shl, ty, lowered, spare);
                let (field, is_empty) =
                    (out.binary(BinOp::AShr, ty, raised, spare), out.compare(Compare::Eq, ty, length, zero));
                out.select(ty, is_empty, zero, field)
            }
            ("sad", &[a, b, c]) => out.add_distance(sign(of), ty, [a, b, c]),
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
            ("bfind", &[value]) if !of.signed => {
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
            ("prmt", _) => out.math(Math::Permute, ty, args),
            _ => return None,
        })
    }
}
