//! The value of a contract's condition as a term.

use cufix_ir::{Pure, Ty};
use cufix_rewrite::contract::Scalar;

use super::Spec;
use crate::contract::algebra::{Bounds, FALSE, Sort, TRUE, Term};
use crate::contract::memory::{Place, initial, is_inside};
use crate::contract::paths::{Path, Position};
use crate::contract::solver::{Doubts, Logic};
use crate::contract::values::{Value, domain};

/// In a proof for every size, a longer range is left to lemmas even if its ends are known.
const MOST_WRITTEN_OUT: i128 = 64;

/// Gives the present contents of an array at an offset, where a guard holds.
pub type Reader<'a> = &'a mut dyn FnMut(&mut Logic, Place, Ty, Term) -> Result<Value, String>;

pub struct Symbolic<'a, 'b> {
    pub logic: &'a mut Logic,
    pub position: &'a Position<'a>,
    /// For an invariant.
    pub path: Option<&'a Path>,
    /// `None` before the launch.
    pub reader: Option<Reader<'b>>,
}

impl Symbolic<'_, '_> {
    /// The result is right where `guard` holds.
    pub fn fact(&mut self, spec: &Spec, guard: Term) -> Result<Term, String> {
        let value = self.value(spec, guard, &mut Vec::new())?;
        self.logic.truth(value).map_err(depends)
    }

    fn value(&mut self, spec: &Spec, guard: Term, bound: &mut Vec<Value>) -> Result<Value, String> {
        self.logic.spend(1)?;
        Ok(match spec {
            Spec::Bits(bits) => Value::Bits(*bits),
            Spec::Param(index) => self.position.start.args[*index],
            Spec::Special(special) => self.position.special(*special),
            Spec::Register(reg) => self.path.map_or(Value::Unmodelled("a thread's own variable"), |it| it.get(*reg)),
            Spec::Bound(depth) => bound[*depth],
            Spec::Load(address, ty, is_old) => {
                let address = self.value(address, guard, bound)?;
                let (place, kernel) = (self.logic.pointer(address).map_err(depends)?, self.position.kernel);
                let value = match self.reader.as_mut().filter(|_| !is_old) {
                    Some(reader) => reader(self.logic, place, *ty, guard)?,
                    None => initial(self.logic, kernel, place, *ty).unwrap_or(Value::Unmodelled("unwritten memory")),
                };
                match is_inside(self.logic, self.position, place, *ty, guard)? {
                    inside if self.logic.follows(guard, inside) => value,
                    FALSE if guard == TRUE => Value::Unmodelled("an element outside its array"),
                    inside => {
                        let any = self.logic.unknown("outside", *ty, &[place.1]);
                        self.logic.choose(inside, value, any, *ty)
                    }
                }
            }
            Spec::Op(Pure::Select(ty), args) => {
                let condition = self.value(&args[0], guard, bound)?;
                let condition = self.logic.truth(condition).map_err(depends)?;
                if condition == TRUE || condition == FALSE {
                    return self.value(&args[if condition == TRUE { 1 } else { 2 }], guard, bound);
                }
                let (taken, missed) =
                    (self.logic.terms.and(guard, condition), self.logic.terms.and_not(guard, condition));
                let (yes, no) = (self.value(&args[1], taken, bound)?, self.value(&args[2], missed, bound)?);
                self.logic.choose(condition, yes, no, *ty)
            }
            Spec::Op(op, args) => {
                let args = args.iter().map(|arg| self.value(arg, guard, bound)).collect::<Result<Vec<_>, _>>()?;
                self.logic.apply(*op, &args, guard)
            }
            Spec::Over(index, ty, parts) => {
                let term = self.over(*index, *ty, parts, guard, bound)?;
                self.logic.value_of(term, *ty)
            }
        })
    }

    fn over(
        &mut self,
        index: Scalar,
        ty: Ty,
        parts: &[Spec; 3],
        guard: Term,
        bound: &mut Vec<Value>,
    ) -> Result<Term, String> {
        let mut end = |spec: &Spec| {
            let value = self.value(spec, guard, bound)?;
            self.logic.exact(value, index.ty, index.is_signed, guard).map_err(depends)
        };
        let (from, to) = (end(&parts[0])?, end(&parts[1])?);
        let mut body = |this: &mut Self, at: Value, guard: Term| {
            bound.push(at);
            let value = this.value(&parts[2], guard, bound)?;
            bound.pop();
            this.logic.term(value, ty).map_err(depends)
        };
        if let (Some(from), Some(to)) = (self.logic.terms.whole(from), self.logic.terms.whole(to))
            && (self.logic.doubts == Doubts::Stand || to - from <= MOST_WRITTEN_OUT)
        {
            let each = (from..to).map(|at| body(self, Value::Bits(at as u64 & index.ty.mask()), guard));
            let each = each.collect::<Result<Vec<Term>, String>>()?;
            let terms = &mut self.logic.terms;
            return Ok(if ty == Ty::BOOL { terms.all(&each) } else { terms.total(domain(ty).0, &each) });
        }
        // Side conditions see the variable free, so it must differ from all that are bound anywhere.
        let free = self.logic.terms.fresh("index", Sort::Integer, Bounds::ANY, &[]);
        let applies = self.logic.terms.in_range(free, from, to);
        let guard = self.logic.terms.and(guard, applies);
        let body = body(self, Value::Word(free), guard)?;
        let variable = self.logic.bound_variable(bound.len());
        let body = self.logic.terms.substitute(body, &[(free, variable)]);
        Ok(self.logic.terms.over(variable, from, to, body))
    }
}

fn depends(what: &str) -> String {
    format!("it depends on {what}")
}
