//! Sets each symbolic operation against the simulator's, `Pure::eval`.
//!
//! A short program runs on variables whose ranges hold some concrete inputs. Its result, with those inputs put in, must
//! be the simulator's, and no solver method may rule that result out. `PROPTEST_CASES` sets how many programs run.

use cufix_ir::{BinOp, Cast, Compare, Math, Pure, Ty};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::words::number_of;
use super::{Context, Domain, Overflow, SideConditions, Value, Word, default_sign, is_division, range_of};
use crate::logic::solver::{Method, Query, Solver};
use crate::logic::{Bounds, Fact, Level, Range, Signature, Sort, Term, Variable};

const WORK: u64 = 100_000;
const TYPES: [Ty; 4] = [Ty::Int(8), Ty::Int(16), Ty::I32, Ty::I64];
const COMPARISONS: [Compare; 6] = [Compare::Eq, Compare::Ne, Compare::SLt, Compare::SLe, Compare::ULt, Compare::ULe];
const OPERATIONS: [BinOp; 19] = {
    use BinOp::*;
    [Add, Sub, Mul, UDiv, SDiv, URem, SRem, And, Or, Xor, Shl, LShr, AShr, SMin, SMax, UMin, UMax, SMulHigh, UMulHigh]
};

/// Its operands are inputs or earlier results. All have the program's type.
#[derive(Clone, Debug)]
enum Statement {
    Apply(fn(BinOp, Ty) -> Pure, BinOp, [usize; 2]),
    /// `a ? b : c`, where the condition compares `a` with `b`.
    Select(Compare, [usize; 3]),
    /// To another type and back.
    Convert(Cast, Ty, Cast, usize),
}

/// A value, and how far below and above it the range of its variable goes. With no room it is a constant.
type Input = (u64, [u64; 2]);

fn input() -> impl Strategy<Value = Input> {
    let near_power = (0..64u32, -2..=2i64).prop_map(|(bit, off)| (1u64 << bit).wrapping_add_signed(off));
    let bits =
        prop_oneof![3 => 0..40u64, 1 => (-40..0i64).prop_map(|it| it as u64), 1 => near_power, 1 => any::<u64>()];
    (bits, select(&[[0, 0], [0, 1], [3, 40], [0, 1 << 20], [u64::MAX, 0], [u64::MAX, u64::MAX]][..]))
}

fn statement() -> impl Strategy<Value = Statement> {
    let (kind, sign) =
        (select(&[Pure::Bin as fn(_, _) -> _, Pure::Exact][..]), || select(&[Cast::Signed, Cast::Unsigned][..]));
    let other = prop_oneof![4 => select(&TYPES[..]), 1 => Just(Ty::BOOL)];
    prop_oneof![
        6 => (kind, select(&OPERATIONS[..]), any::<[usize; 2]>()).prop_map(|(kind, op, args)| Statement::Apply(kind, op, args)),
        1 => (select(&COMPARISONS[..]), any::<[usize; 3]>()).prop_map(|(how, args)| Statement::Select(how, args)),
        1 => (sign(), other, sign(), any::<usize>()).prop_map(|(a, ty, b, arg)| Statement::Convert(a, ty, b, arg)),
    ]
}

struct Run<V> {
    cx: Context,
    inputs: Vec<(Variable, Term)>,
    /// Each with the simulator's bits.
    values: Vec<(V, u64)>,
}

impl<V: Domain> Run<V> {
    fn new(overflow: Overflow, ty: Ty, inputs: &[Input]) -> Run<V> {
        let cx = Context::new(overflow, SideConditions::Simplified, Solver::default());
        let mut run = Run { cx, inputs: Vec::new(), values: Vec::new() };
        for &(bits, [below, above]) in inputs {
            let (number, whole) = (number_of(bits, ty), range_of(ty, default_sign(ty)));
            let range = Range::new(number - i128::from(below), number + i128::from(above)).meet(whole).unwrap();
            let variable = run.cx.terms.variable(Signature::integer("input", Level::Launch, Bounds::of(range)));
            run.inputs.push((variable, run.cx.terms.constant(number)));
            run.values.push((V::of_word(&run.cx, Word::congruent(variable.term), ty), bits & ty.mask()));
        }
        run
    }

    /// `None` if C++ leaves it undefined and the context takes it not to happen.
    fn apply(&mut self, op: Pure, args: &[(V, u64)]) -> Option<(V, u64)> {
        let [a, b, c] = [0, 1, 2].map(|at| args.get(at).map_or(0, |arg| arg.1));
        let [x, y] = [a, b].map(|bits| i128::from(op.operand(0).signed(bits)));
        let exact = match op {
            Pure::Exact(BinOp::Add, _) => x + y,
            Pure::Exact(BinOp::Sub, _) => x - y,
            Pure::Exact(BinOp::Mul, _) => x * y,
            Pure::Exact(BinOp::SDiv, _) | Pure::Bin(BinOp::SDiv, _) if y == -1 => -x,
            _ => 0,
        };
        let is_undefined =
            is_division(op) && b == 0 || !Range::point(exact).within(range_of(op.result(), Cast::Signed));
        let symbolic = Vec::from_iter(args.iter().map(|arg| arg.0));
        (!is_undefined || self.cx.overflow == Overflow::Wraps)
            .then(|| (V::apply(&mut self.cx, op, &symbolic, Fact::TRUE), op.eval(a, b, c)))
    }

    fn statement(&mut self, ty: Ty, statement: &Statement) -> Option<(V, u64)> {
        let (values, count) = (self.values.clone(), self.values.len());
        match *statement {
            Statement::Apply(kind, op, args) => self.apply(kind(op, ty), &args.map(|at| values[at % count])),
            Statement::Select(how, args) => {
                let [a, b, c] = args.map(|at| values[at % count]);
                let condition = self.apply(Pure::Cmp(how, ty), &[a, b])?;
                self.apply(Pure::Select(ty), &[condition, b, c])
            }
            Statement::Convert(there, other, back, arg) => {
                let converted = self.apply(Pure::Cast(there, ty, other), &[values[arg % count]])?;
                self.apply(Pure::Cast(back, other, ty), &[converted])
            }
        }
    }

    /// Gives the last result that has a term, read as signed, and the simulator's.
    fn program(&mut self, ty: Ty, statements: &[Statement]) -> Result<Option<(Term, i128)>, TestCaseError> {
        let mut last = None;
        for statement in statements {
            let Some((value, bits)) = self.statement(ty, statement) else { break };
            self.values.push((value, bits));
            for (sign, expected) in [(Cast::Unsigned, i128::from(bits)), (Cast::Signed, ty.signed(bits).into())] {
                let Ok(term) = value.read(&mut self.cx, ty, sign, Fact::TRUE) else { continue };
                let concrete = self.cx.terms.replace(term, &self.inputs);
                // Unless it is uninterpreted, the term is now a constant, and its range is that one value.
                for term in [term, concrete] {
                    let range = self.cx.terms.range(term);
                    prop_assert!(Range::point(expected).within(range), "{statement:?} gives {expected}, not {range:?}");
                }
                last = Some((term, expected));
            }
        }
        Ok(last)
    }

    /// Whether the method rules out that the inputs give this result, and that they give another.
    fn rules_out(&mut self, result: Term, expected: i128, method: Method) -> [bool; 2] {
        let terms = &mut self.cx.terms;
        let pinned = Vec::from_iter(self.inputs.iter().map(|&(variable, value)| terms.equal(variable.term, value)));
        let agrees = terms.within(result, Range::point(expected));
        [agrees, !agrees].map(|fact| {
            let (mut solver, facts) = (Solver { budget: WORK, ..Solver::default() }, [&pinned[..], &[fact]].concat());
            solver.check(terms, Query { refinements: 4, ..Query::new(&facts, method, WORK) }).is_unsat()
        })
    }
}

fn config(share: u32) -> ProptestConfig {
    let default = ProptestConfig::default();
    ProptestConfig { cases: default.cases * share, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..default }
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn fuzz_integer_operations_agree_with_the_simulator(
        ty in select(&TYPES[..]),
        inputs in proptest::array::uniform3(input()),
        statements in proptest::collection::vec(statement(), 1..6),
    ) {
        Run::<Word>::new(Overflow::Undefined, ty, &inputs).program(ty, &statements)?;
        Run::<Value>::new(Overflow::Wraps, ty, &inputs).program(ty, &statements)?;
    }
}

proptest! {
    #![proptest_config(config(1))]

    #[test]
    fn fuzz_no_method_rules_out_what_the_simulator_computes(
        ty in select(&TYPES[..3]),
        inputs in proptest::array::uniform3(input()),
        statements in proptest::collection::vec(statement(), 1..4),
        method in select(&[Method::Factoring, Method::Scaling, Method::Nonlinear, Method::BitVectors][..]),
    ) {
        let mut run = Run::<Word>::new(Overflow::Undefined, ty, &inputs);
        if let Some((result, expected)) = run.program(ty, &statements)? {
            prop_assert!(!run.rules_out(result, expected, method)[0]);
        }
    }

    /// On quarters and small powers of two, which the simulator's floats do not round.
    #[test]
    fn fuzz_real_operations_agree_with_the_simulator(
        quarters in proptest::array::uniform3(-40..40i32),
        divisor in select(&[-4.0, -0.5, 0.25, 2.0][..]),
        ty in select(&[Ty::F32, Ty::F64][..]),
    ) {
        let cx = &mut Context::new(Overflow::Wraps, SideConditions::Simplified, Solver::default());
        let bits = quarters.map(|count| ty.nearest(f64::from(count) / 4.0));
        let signature = Signature { sort: Sort::Real, ..Signature::integer("input", Level::Launch, Bounds::ANY) };
        let inputs = bits.map(|bits| (cx.terms.variable(signature.clone()), Value::Bits(bits).real(cx, ty).unwrap()));
        let binary = [BinOp::Add, BinOp::Sub, BinOp::Mul, BinOp::SDiv, BinOp::SMin, BinOp::SMax].map(|op| Pure::Bin(op, ty));
        let math = [Math::Fma, Math::Neg, Math::Abs].map(|function| Pure::Math(function, ty));
        for op in [&binary[..], &math, &COMPARISONS.map(|how| Pure::Cmp(how, ty))].concat() {
            let (mut args, mut bits) = (inputs.map(|(variable, _)| Value::Real(variable.term)), bits);
            if is_division(op) {
                (args[1], bits[1]) = (Value::Bits(ty.nearest(divisor)), ty.nearest(divisor));
            }
            let result = Value::apply(cx, op, &args, Fact::TRUE).term(cx, op.result()).unwrap();
            let expected = Value::Bits(op.eval(bits[0], bits[1], bits[2])).term(cx, op.result()).unwrap();
            prop_assert_eq!(cx.terms.replace(result, &inputs), expected, "{:?}", op);
        }
    }
}

/// The properties would also hold if every operation were uninterpreted.
#[test]
fn every_integer_operation_has_an_exact_term() {
    for op in OPERATIONS {
        let statements = [Statement::Apply(Pure::Bin, op, [0, 1])];
        let (ty, inputs) = (Ty::Int(8), [(0xf3, [9, 40]), (3, [2, 4])]);
        let mut run = Run::<Word>::new(Overflow::Undefined, ty, &inputs);
        let (result, expected) = run.program(ty, &statements).unwrap().unwrap();
        assert_eq!(run.rules_out(result, expected, Method::BitVectors), [false, true], "{op:?}");
        let mut run = Run::<Value>::new(Overflow::Wraps, ty, &inputs);
        let (result, expected) = run.program(ty, &statements).unwrap().unwrap();
        let concrete = run.cx.terms.replace(result, &run.inputs);
        assert_eq!(run.cx.terms.value(concrete), Some(expected), "{op:?}");
    }
}

#[test]
fn a_side_condition_is_solved_only_where_its_guard_holds() {
    let cx = &mut Context::new(Overflow::Wraps, SideConditions::Solved, Solver { budget: WORK, ..Solver::default() });
    let [index, count] = [(); 2].map(|()| Word::arbitrary(cx, "x", Ty::I32, Level::Launch, &[]).term);
    let (next, is_below) = (Word::congruent(cx.terms.offset(index, 1)), cx.terms.less(index, count));
    assert_eq!(cx.read(next, Ty::I32, Cast::Signed, is_below), next.term);
    assert_ne!(cx.read(next, Ty::I32, Cast::Signed, Fact::TRUE), next.term);
}
