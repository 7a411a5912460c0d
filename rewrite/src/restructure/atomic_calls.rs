//! Spells the call of the atomic function that does just what an update does, in every instantiation.
//!
//! Every spelling is put to clang at once, so that one compile settles them all.

use tree_sitter::Node;

use super::change::{Atomic, Sum};
use super::expressions::{type_of, unwrapped};
use super::obstacle::{Attempt, Obstacle};
use super::restructurer::Restructurer;
use super::updates::{Operation, Update};
use crate::semantics::Effect;
use crate::syntax::field;

/// What an address is cast to if it is `volatile`, or if only another name of its type has the atomic.
const STAND_INS: [&str; 6] = ["int", "unsigned", "unsigned long long", "long long", "float", "double"];

pub struct Call {
    pub atomic: Atomic,
    pub text: String,
    /// The call as the old value in the target's own type, unless that takes a cast to a type with no name.
    pub old: Option<String>,
}

impl Restructurer<'_> {
    pub(super) fn atomic_call(&self, update: &Update) -> Attempt<Call> {
        let (own, claims) = (type_of(&self.text_of(update.target)), |it: String| self.claims(update.store, &it));
        // clang declares the sum of doubles everywhere. The sums of `float2` and `float4` serve global memory alone.
        let exists = format!("(!__is_same({own}, double) || __cufix_arch >= 600)");
        let is_small = format!("(!__is_class({own}) || sizeof({own}) <= 4)");
        let is_possible = claims(format!("{} && {exists} && {is_small}", self.converts_exactly(update, &own)));
        let sum = match [format!("__is_integral({own})"), format!("__is_same({own}, float)")].map(claims) {
            _ if !matches!(update.operation, Operation::Add | Operation::Sub) => Sum::Exact,
            [true, _] => Sum::Exact,
            [_, true] => Sum::Rounded,
            _ => Sum::RoundedOnNewerGpus,
        };
        let name = self.value_type(update.target).filter(|name| claims(format!("__is_same({own}, {name})")));

        let ((address, pointer), mut found) = (self.address_of(update.target), Vec::new());
        for stand_in in [None].into_iter().chain(STAND_INS.map(Some)) {
            let (address, ty) = stand_in.map_or((address.clone(), &*own), |ty| (format!("({ty} *){pointer}"), ty));
            let mut is_alike = format!("__is_integral({own}) && __is_integral({ty}) && sizeof({own}) == sizeof({ty})");
            if update.operation.is_extreme() {
                is_alike += &format!(" && __is_signed({own}) == __is_signed({ty})");
            }
            let is_same = format!("__is_same({own}, {ty})");
            let is_own = claims(is_same.clone());
            for (function, argument, condition) in self.functions_for(update, &own) {
                let text = format!("{function}({address}, {argument})");
                let fits = format!("({is_same} || {is_alike} && sizeof({ty}) == 8) && {condition}");
                if claims(format!("{fits} && __is_same(decltype({text}), {ty})")) {
                    let old = if is_own { Some(text.clone()) } else { name.as_ref().map(|it| format!("({it}){text}")) };
                    found.push(Call { atomic: Atomic { function, sum }, text, old });
                }
            }
        }
        found.into_iter().next().filter(|_| is_possible).ok_or(Obstacle::NoAtomic)
    }

    /// The claim that nothing changes if the operand is converted to the target's type, `own`, ahead of the operation.
    fn converts_exactly(&self, update: &Update, own: &str) -> String {
        let (_, operand) = self.operand_of(update);
        let has_own_type = |expression: &str| format!("__is_same({own}, {})", type_of(expression));
        let call = update.value.filter(|value| value.kind() == "call_expression");
        let mut conditions = Vec::from_iter(call.map(|call| has_own_type(&self.text_of(call))));
        conditions.push(match update.operation {
            Operation::Min | Operation::Max => has_own_type(&format!("true ? ({own})0 : {operand}")),
            // `__hadd` of two integers is their mean.
            _ if call.is_some() => format!("__is_class({own})"),
            _ => format!("(!__is_integral({own}) || __is_integral({0}) || __is_enum({0}))", type_of(&operand)),
        });
        if update.terms.len() > 1 {
            conditions.extend(update.terms.iter().map(|&term| has_own_type(&self.text_of(term))));
        }
        conditions.join(" && ")
    }

    /// The functions that may serve, best first, each with its argument and the claim that it needs.
    fn functions_for(&self, update: &Update, own: &str) -> Vec<(&'static str, String, String)> {
        let (value, operand) = self.operand_of(update);
        let function = match update.operation {
            Operation::Add => "atomicAdd",
            Operation::Sub => "atomicSub",
            Operation::And => "atomicAnd",
            Operation::Or => "atomicOr",
            Operation::Xor => "atomicXor",
            Operation::Min => "atomicMin",
            Operation::Max => "atomicMax",
        };
        let mut functions = vec![(function, value, "true".to_owned())];
        if update.operation == Operation::Sub {
            let negated = if operand.starts_with('-') { format!("-({operand})") } else { format!("-{operand}") };
            let is_rounded = format!("!__is_integral({own}) && !__is_unsigned({})", type_of(&operand));
            let wide = match operand.bytes().all(|byte| byte.is_ascii_digit()) {
                true => format!("-{operand}ull"),
                false => format!("-(unsigned long long){operand}"),
            };
            functions
                .extend([("atomicAdd", negated, is_rounded), ("atomicAdd", wide, format!("__is_integral({own})"))]);
        }
        functions
    }

    /// The operand of the update as an argument, and beside an operator.
    pub(super) fn operand_of(&self, update: &Update) -> (String, String) {
        match update.terms[..] {
            [] => ("1".to_owned(), "1".to_owned()),
            [only] => self.as_argument_and_operand(only),
            [first, .., last] => {
                let sum = self.text(first.start_byte()..last.end_byte());
                (sum.clone(), format!("({sum})"))
            }
        }
    }

    /// The target's address as an argument, and behind a cast.
    fn address_of(&self, target: Node) -> (String, String) {
        let is_plain = |sign: &Node| target.kind() == "pointer_expression" && !self.does(*sign, Effect::Calls);
        match field(target, "operator").filter(is_plain).and(field(target, "argument")) {
            Some(pointer) => self.as_argument_and_operand(pointer),
            None => [(); 2].map(|()| format!("&{}", self.operand(target))).into(),
        }
    }

    fn as_argument_and_operand(&self, node: Node) -> (String, String) {
        let (bare, operand) = (unwrapped(node), self.operand(unwrapped(node)));
        (if self.is_list(bare) { operand.clone() } else { self.text_of(bare) }, operand)
    }
}
