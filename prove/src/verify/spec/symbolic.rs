//! The value of a contract's condition as a fact.

use cufix_ir::{Cast, Pure, Ty};
use cufix_rewrite::contract::Scalar;

use super::tree::Spec;
use crate::exec::{Context, Domain, Opaque, SideConditions, Thread, Value, Word};
use crate::logic::{Binder, Fact, Term};
use crate::verify::budget::spend;
use crate::verify::memory::{Address, Environment, initial};
use crate::verify::reason::Reason;

/// In a proof for every size, a longer range is left to lemmas even if its ends are known.
const MOST_WRITTEN_OUT: i128 = 64;

/// Gives the present contents at an address, where a guard holds.
pub type Reader<'a> = &'a mut dyn FnMut(&mut Context, Address, Ty, Fact) -> Result<Value, Reason>;

pub struct Symbolic<'a, 'b> {
    pub cx: &'a mut Context,
    pub environment: Environment<'a>,
    /// For an invariant.
    pub thread: Option<&'a Thread<'a, Value>>,
    /// `None` before the launch.
    pub reader: Option<Reader<'b>>,
}

impl Symbolic<'_, '_> {
    /// The result is right where `guard` holds.
    pub fn fact(&mut self, spec: &Spec, guard: Fact) -> Result<Fact, Reason> {
        self.truth(spec, guard, &mut Vec::new())
    }

    fn truth(&mut self, spec: &Spec, guard: Fact, bound: &mut Vec<Value>) -> Result<Fact, Reason> {
        self.value(spec, guard, bound)?.truth(self.cx).map_err(Reason::OpaqueCondition)
    }

    /// `bound` holds the variables of the ranges round it, outermost first.
    fn value(&mut self, spec: &Spec, guard: Fact, bound: &mut Vec<Value>) -> Result<Value, Reason> {
        spend(self.cx, 1)?;
        let Environment { launch, position, .. } = self.environment;
        Ok(match spec {
            Spec::Bits(bits) => Value::Bits(*bits),
            Spec::Param(index) => launch.args[*index],
            Spec::Special(special) => position.special(self.cx, launch, *special).unwrap_or_else(Value::Opaque),
            Spec::Register(reg) => {
                self.thread.map_or(Value::Opaque(Opaque::ThreadVariable), |it| it.get(self.cx, *reg))
            }
            Spec::Bound(depth) => bound[*depth],
            Spec::Load(pointer, ty, is_old) => {
                let address = self.value(pointer, guard, bound)?.pointer(self.cx).map_err(Reason::OpaqueCondition)?;
                self.element(address, *ty, *is_old, guard)?
            }
            Spec::Op(Pure::Select(ty), args) => match self.truth(&args[0], guard, bound)? {
                Fact::TRUE => self.value(&args[1], guard, bound)?,
                Fact::FALSE => self.value(&args[2], guard, bound)?,
                condition => {
                    let [taken, missed] = [condition, !condition].map(|side| self.cx.terms.and(guard, side));
                    let (yes, no) = (self.value(&args[1], taken, bound)?, self.value(&args[2], missed, bound)?);
                    Value::choose(self.cx, condition, yes, no, *ty)
                }
            },
            Spec::Op(op, args) => {
                let args = args.iter().map(|arg| self.value(arg, guard, bound)).collect::<Result<Vec<_>, _>>()?;
                Value::apply(self.cx, *op, &args, guard)
            }
            Spec::Over(index, ty, parts) => self.over(*index, *ty, parts, guard, bound)?,
        })
    }

    /// One that is out of bounds has any value.
    fn element(&mut self, address: Address, ty: Ty, is_old: bool, guard: Fact) -> Result<Value, Reason> {
        let value = match self.reader.as_mut().filter(|_| !is_old) {
            Some(reader) => reader(self.cx, address, ty, guard)?,
            None => {
                initial(self.cx, self.environment.kernel, address, ty).unwrap_or(Value::Opaque(Opaque::UnwrittenMemory))
            }
        };
        Ok(match self.environment.is_inside(self.cx, address, ty, guard)? {
            is_inside if self.cx.follows(guard, is_inside) => value,
            Fact::FALSE if guard == Fact::TRUE => Value::Opaque(Opaque::OutOfBounds),
            is_inside => {
                let outside = Value::arbitrary(self.cx, "outside", ty, &[address.1]);
                Value::choose(self.cx, is_inside, value, outside, ty)
            }
        })
    }

    /// A sum, or a `forall` if `ty` is `BOOL`.
    fn over(
        &mut self,
        index: Scalar,
        ty: Ty,
        parts: &[Spec; 3],
        guard: Fact,
        bound: &mut Vec<Value>,
    ) -> Result<Value, Reason> {
        let sign = if index.is_signed { Cast::Signed } else { Cast::Unsigned };
        let mut end = |spec| {
            self.value(spec, guard, bound)?.read(self.cx, index.ty, sign, guard).map_err(Reason::OpaqueCondition)
        };
        let (from, to, depth) = (end(&parts[0])?, end(&parts[1])?, bound.len());
        let mut body = |this: &mut Self, at: Value, guard: Fact| {
            bound.push(at);
            let value = this.value(&parts[2], guard, bound)?;
            bound.pop();
            value.term(this.cx, ty).map_err(Reason::OpaqueCondition)
        };
        if let (Some(from), Some(to)) = (self.cx.terms.value(from), self.cx.terms.value(to))
            && (self.cx.side_conditions == SideConditions::Simplified || to - from <= MOST_WRITTEN_OUT)
        {
            let each = (from..to).map(|at| body(self, Value::Bits(at as u64 & index.ty.mask()), guard));
            let (each, cx) = (each.collect::<Result<Vec<Term>, Reason>>()?, &mut *self.cx);
            if ty != Ty::BOOL {
                let total = cx.terms.total(&each);
                return Ok(Value::of_term(cx, total, ty));
            }
            let each = Vec::from_iter(each.into_iter().map(|term| cx.truth(Word::congruent(term))));
            let all = cx.terms.all(&each);
            return Ok(Value::of_fact(cx, all));
        }
        // Side conditions see the variable free, so it must differ from all that are bound anywhere.
        let free = self.cx.terms.any_integer("index");
        let applies = self.cx.terms.between(free.term, from, to);
        let guard = self.cx.terms.and(guard, applies);
        let (body, cx) = (body(self, Value::Word(Word::exact(free.term, sign)), guard)?, &mut *self.cx);
        let variable = cx.terms.bound_variable(depth);
        let body = cx.terms.replace(body, &[(free, variable.term)]);
        if ty != Ty::BOOL {
            let sum = cx.terms.sum(Binder { variable, from, to, body });
            return Ok(Value::of_term(cx, sum, ty));
        }
        let body = cx.truth(Word::congruent(body));
        let all = cx.terms.for_all(Binder { variable, from, to, body });
        Ok(Value::of_fact(cx, all))
    }
}
