//! Launch facts as values and premises.

use std::collections::BTreeMap;

use cufix_ir::address::{BufferId, Region};
use cufix_ir::{ArgFact, Compare, Expr, Param, Ty, VarKind};

use super::Subject;
use super::algebra::{Bounds, HUGE, Node, TRUE, Term, UNIT};
use super::paths::Position;
use super::solver::{Doubts, Logic};
use super::spec::Symbolic;
use super::values::{Modelled, Value};

const BLOCK_LIMITS: [i128; 3] = [1024, 1024, 64];
const GRID_LIMITS: [i128; 3] = [i32::MAX as i128, 65_535, 65_535];

/// What a kernel starts with.
pub struct Start {
    pub grid: [Term; 3],
    pub block: [Term; 3],
    /// The same as values: the grid's, then the block's.
    pub extents: [[Value; 3]; 2],
    pub shared: Option<Value>,
    pub args: Vec<Value>,
    /// The buffers whose start the host code shows, with their sizes in bytes where it shows those too.
    pub allocations: BTreeMap<BufferId, Option<Value>>,
}

/// The launches of a kernel and, perhaps, of the one that it is compared with. Their facts share all variables.
pub struct Launches {
    pub variables: Vec<Value>,
    pub types: Vec<Ty>,
    pub starts: Vec<Start>,
}

impl Launches {
    /// Adds the premises of the launches, but for those on data.
    pub fn of(logic: &mut Logic, subjects: &[Subject]) -> Result<Launches, String> {
        if let Some(function) = subjects.iter().find_map(|it| it.contract.kernel.undefined_calls.first()) {
            return Err(format!("it calls `{function}`, which has no definition here"));
        }
        let vars = &subjects[0].facts.vars;
        let types = vars.iter().map(|var| var.ty).collect();
        let mut launches = Launches { variables: Vec::new(), types, starts: Vec::new() };
        for var in vars {
            let function = logic.terms.next_function();
            let value = logic.unknown(&var.name, var.ty, &[]);
            logic.sizes.insert(function);
            let allowed = match &var.kind {
                VarKind::OneOf(values) if !var.ty.is_float() && var.ty != Ty::Ptr => values.clone(),
                VarKind::Choice(count @ ..=64) => (0..*count).collect(),
                _ => Vec::new(),
            };
            if !allowed.is_empty() {
                let is = |&bits: &u64| logic.compare(Compare::Eq, var.ty, value, Value::Bits(bits), TRUE);
                let cases = allowed.iter().map(is).collect::<Modelled<Vec<Term>>>().map_err(depends)?;
                let premise = logic.terms.any(&cases);
                logic.premises.push(premise);
            }
            launches.variables.push(value);
        }
        // The second time round, what the first has learnt makes the terms simpler.
        for is_first in [true, false] {
            let starts = subjects.iter().map(|&subject| launches.start(logic, subject));
            launches.starts = starts.collect::<Modelled<_>>().map_err(depends)?;
            if is_first && logic.doubts == Doubts::Asked {
                logic.forget_open_questions();
                launches.variables.iter().for_each(|&variable| learn_sign(logic, variable));
            }
        }
        Ok(launches)
    }

    /// Adds the `requires` that speak of data.
    pub fn require_data(&self, logic: &mut Logic, subjects: &[Subject]) -> Result<(), String> {
        for (Subject { contract, .. }, start) in subjects.iter().zip(&self.starts) {
            for (_, spec) in &contract.requires {
                let position = &Position::nobody(&contract.kernel, start);
                let premise = Symbolic { logic, position, path: None, reader: None }.fact(spec, TRUE)?;
                logic.premises.push(premise);
            }
        }
        Ok(())
    }

    fn value(&self, logic: &mut Logic, expr: &Expr) -> Value {
        match expr {
            Expr::Const(bits) => Value::Bits(*bits),
            Expr::Var(var) => self.variables[var.index()],
            Expr::Op(op, args) => {
                let args: Vec<Value> = args.iter().map(|arg| self.value(logic, arg)).collect();
                logic.apply(*op, &args, TRUE)
            }
        }
    }

    fn start(&self, logic: &mut Logic, Subject { contract, facts }: Subject) -> Modelled<Start> {
        for (guard, _) in &facts.guards {
            let value = self.value(logic, guard);
            let premise = logic.truth(value)?;
            assume(logic, premise);
        }
        let mut extents = |exprs: &[Expr; 3], limits: [i128; 3]| -> Modelled<[Term; 3]> {
            let mut terms = [UNIT; 3];
            for (axis, term) in terms.iter_mut().enumerate() {
                let (value, legal) = (self.value(logic, &exprs[axis]), Bounds::new(1, limits[axis]));
                *term = logic.exact(value, Ty::I32, true, TRUE)?;
                let premise = logic.terms.within(*term, legal);
                assume(logic, premise);
            }
            Ok(terms)
        };
        let (block, grid) = (extents(&facts.block, BLOCK_LIMITS)?, extents(&facts.grid, GRID_LIMITS)?);
        let threads = block[1..].iter().fold(block[0], |all, &extent| logic.terms.mul(all, extent));
        let premise = logic.terms.within(threads, Bounds::new(1, BLOCK_LIMITS[0]));
        assume(logic, premise);

        let (mut args, mut allocations) = (Vec::new(), BTreeMap::new());
        for (arg, &Param { ty, .. }) in facts.args.iter().zip(&contract.kernel.params) {
            args.push(match arg {
                ArgFact::Scalar(value) => self.value(logic, value),
                ArgFact::Pointer(pointer) => {
                    if pointer.bytes.is_some() || pointer.allocated && pointer.offset.constant().is_some() {
                        let bytes = pointer.bytes.as_ref().map(|bytes| self.value(logic, bytes));
                        allocations.insert(pointer.buffer, bytes.filter(|it| !matches!(it, Value::Unmodelled(_))));
                    }
                    let (present, offset) = (self.value(logic, &pointer.present), self.value(logic, &pointer.offset));
                    let (present, offset) = (logic.truth(present)?, logic.exact(offset, Ty::I64, true, TRUE)?);
                    logic.choose(present, Value::Pointer(Region::Buffer(pointer.buffer), offset), Value::Bits(0), ty)
                }
            });
        }
        let extents = [grid, block].map(|axes| axes.map(|extent| logic.value_of(extent, Ty::I32)));
        let shared = facts.shared.as_ref().map(|bytes| self.value(logic, bytes));
        Ok(Start { grid, block, extents, shared, args, allocations })
    }
}

fn learn_sign(logic: &mut Logic, variable: Value) {
    let Value::Word(term) = variable else { return };
    for bounds in [1, 0].map(|low| Bounds::new(low, HUGE)) {
        let holds = logic.terms.within(term, bounds);
        if logic.follows(TRUE, holds) {
            logic.terms.narrow(term, bounds);
        }
    }
}

/// A bound on a single variable also becomes that variable's own, which settles much without Z3.
fn assume(logic: &mut Logic, premise: Term) {
    for &fact in logic.terms.conjuncts(premise).iter() {
        if !logic.premises.contains(&fact) {
            logic.premises.push(fact);
        }
        let (inner, holds) = if let Node::Not(inner) = *logic.terms.node(fact) { (inner, false) } else { (fact, true) };
        let (Node::AtMostZero(side) | Node::IsZero(side)) = *logic.terms.node(inner) else { continue };
        let (variable, limit) = match logic.terms.parts(side)[..] {
            [(variable, _)] => (variable, 0),
            [(UNIT, constant), (variable, _)] => (variable, -constant.above),
            _ => continue,
        };
        let bounds = match (matches!(logic.terms.node(inner), Node::IsZero(_)), holds) {
            (true, true) => Bounds::point(limit),
            (true, false) => Bounds::ANY,
            (false, true) => Bounds::new(-HUGE, limit),
            (false, false) => Bounds::new(limit + 1, HUGE),
        };
        logic.terms.narrow(variable, bounds);
    }
}

fn depends(what: &str) -> String {
    format!("its launch depends on {what}")
}
