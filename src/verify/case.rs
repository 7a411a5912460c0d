//! One thing to verify: a kernel in one launch configuration, or two kernels on the same arguments.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use cufix_frontend::Unit;
use cufix_ir::address::BufferId;
use cufix_ir::{
    ArgFact, BinOp, Compare, Expr, Kernel, Launch, LaunchFacts, Op, Origin, PointerFact, Pure, Space, Special, Ty,
    VarId, VarKind,
};
use cufix_prove::verify::{Contract, Example, Target, open_sizes, replace};
use regex::bytes::Regex;

use super::clauses::Clauses;
use super::reason::Reason;
use crate::pipeline::describe::assumptions;
use crate::project::arguments;
use crate::project::overrides::LaunchConfig;

#[derive(Clone)]
pub struct Case<'a> {
    /// One, or two of which the first is compared with the second.
    pub sides: Vec<(&'a Contract, LaunchFacts)>,
    pub assumptions: Vec<String>,
    /// The first kernel's launch, before its `requires`.
    config: LaunchConfig,
}

/// The variable that an expression is, perhaps widened.
fn variable(expr: &Expr) -> Option<VarId> {
    match expr {
        Expr::Var(var) => Some(*var),
        Expr::Op(Pure::Cast(_, Ty::Int(from), Ty::Int(to)), args) if from < to => variable(&args[0]),
        _ => None,
    }
}

/// A variable to which a condition leaves one value.
fn pinned_by(guard: &Expr) -> Option<(VarId, u64)> {
    match guard {
        Expr::Op(Pure::Bin(BinOp::And, Ty::BOOL), parts) => parts.iter().find_map(pinned_by),
        Expr::Op(Pure::Cmp(Compare::Eq, Ty::Int(_)), sides) => {
            [0, 1].into_iter().find_map(|side| variable(&sides[side]).zip(sides[1 - side].constant()))
        }
        _ => None,
    }
}

/// Drops a buffer's size if it, or a pointer's offset into the buffer, depends on an unknown that is not passed to
/// the kernel. No `requires` could bound that unknown.
fn forget_unrelated_sizes(facts: &mut LaunchFacts) {
    let scalars = facts.args.iter().filter_map(|arg| if let ArgFact::Scalar(value) = arg { Some(value) } else { None });
    let passed: BTreeSet<VarId> = scalars.chain(&facts.grid).chain(&facts.block).flat_map(Expr::vars).collect();
    let is_unrelated = |var: VarId| facts.vars[var.index()].kind == VarKind::Free && !passed.contains(&var);
    let pointers = facts.args.iter_mut().filter_map(|arg| if let ArgFact::Pointer(it) = arg { Some(it) } else { None });
    let mut pointers: Vec<&mut PointerFact> = pointers.collect();
    let unbounded =
        pointers.iter().filter(|it| it.bytes.iter().chain([&it.offset]).flat_map(Expr::vars).any(is_unrelated));
    let unbounded: BTreeSet<BufferId> = unbounded.map(|pointer| pointer.buffer).collect();
    pointers.iter_mut().filter(|it| unbounded.contains(&it.buffer)).for_each(|pointer| pointer.bytes = None);
}

impl<'a> Case<'a> {
    pub fn new(contract: &'a Contract, config: &LaunchConfig, clauses: &Clauses) -> Case<'a> {
        let mut facts = config.facts.clone();
        for (clause, spec) in &contract.guards {
            let origin = Origin::Requires(Some(clauses.location(*clause)));
            facts.check_precondition(&origin, |launch| spec.as_guards(launch).into_iter().flatten().collect());
            let guards = spec.as_guards(&config.facts).into_iter().flatten().filter(|it| it.constant() != Some(1));
            guards.for_each(|guard| facts.add_guard(guard, origin.clone()));
        }
        Case::with_facts(contract, config, facts)
    }

    /// The first kernel alone, in all the launches that the host code and the user's settings allow.
    pub fn without_requires(&self) -> Case<'a> {
        Case::with_facts(self.sides[0].0, &self.config, self.config.facts.clone())
    }

    fn with_facts(contract: &'a Contract, config: &LaunchConfig, mut facts: LaunchFacts) -> Case<'a> {
        forget_unrelated_sizes(&mut facts);
        let (kernel, facts) = (&contract.kernel, &facts);
        let mut assumptions = assumptions::of_launch(kernel, config);
        assumptions.extend(kernel.target.assumption());
        let mut case = Case { sides: vec![(contract, facts.clone())], assumptions, config: config.clone() };
        let is_unsized = |&index: &usize| match &facts.args[index] {
            ArgFact::Pointer(pointer) => pointer.bytes.is_none() && pointer.present != Expr::Const(0),
            ArgFact::Scalar(_) => false,
        };
        let names: Vec<String> =
            (0..facts.args.len()).filter(is_unsized).map(|it| arguments::name(kernel, it)).collect();
        if !names.is_empty() {
            case.assumptions.push(format!("buffers whose size is not in sight are big enough: {}", names.join(", ")));
        }
        let is_guarded = |var: VarId| facts.guards.iter().any(|(guard, _)| guard.vars().contains(&var));
        let mut unread = Vec::new();
        for axis in 0..3 {
            let of_block = (&facts.block, [Special::ThreadIdx(axis), Special::BlockDim(axis)]);
            for (extents, registers) in [of_block, (&facts.grid, [Special::BlockIdx(axis), Special::GridDim(axis)])] {
                if let Expr::Var(var) = extents[axis]
                    && facts.location.is_none()
                    && !is_guarded(var)
                    && !kernel.any_op(|op| registers.iter().any(|&register| *op == Op::Special(register)))
                {
                    case.pin(var, 1);
                    unread.push(facts.vars[var.index()].name.clone());
                }
            }
        }
        if !unread.is_empty() {
            case.assumptions.push(format!("{} = 1 (the kernel reads no index along it)", unread.join(" = ")));
        }
        case.pin_required();
        let tests_pointers = kernel.any_op(|op| matches!(op, Op::Pure(Pure::Cmp(_, Ty::Ptr))));
        for (id, var) in (0..).map(VarId).zip(&facts.vars).filter(|(_, var)| var.kind == VarKind::Presence) {
            if tests_pointers && case.sides[0].1.exprs().any(|expr| expr.vars().contains(&id)) {
                case.assumptions.push(format!("{} is not null (--arg sets another value)", var.name));
            }
            case.pin(id, 1);
        }
        case
    }

    /// Parameters are paired by name, and those that are left by position.
    pub fn compared_with(&self, other: &Case<'a>) -> Result<Case<'a>> {
        let ((own, mut facts), (reference, mut theirs)) = (self.sides[0].clone(), other.sides[0].clone());
        let (kernel, shift) = (&own.kernel, facts.vars.len() as u32);
        for var in (0..theirs.vars.len() as u32).rev() {
            replace(&mut theirs, VarId(var), &Expr::Var(VarId(var + shift)));
        }
        facts.vars.append(&mut theirs.vars);
        facts.guards.append(&mut theirs.guards);
        let mut assumptions = self.assumptions.clone();
        assumptions.extend(other.assumptions.iter().map(|fact| format!("for `{}`, {fact}", reference.kernel.name)));
        let mut case =
            Case { sides: vec![(own, facts), (reference, theirs)], assumptions, config: self.config.clone() };
        for index in 0..reference.kernel.params.len() {
            let partner = partner(kernel, &reference.kernel, index)?;
            match (partner.map(|partner| case.sides[0].1.args[partner].clone()), case.sides[1].1.args[index].clone()) {
                (Some(ArgFact::Scalar(a)), ArgFact::Scalar(b)) => match (&a, &b) {
                    (value, Expr::Var(var)) | (Expr::Var(var), value)
                        if case.sides[0].1.vars[var.index()].kind == VarKind::Free && !value.vars().contains(var) =>
                    {
                        case.replace(*var, value);
                    }
                    _ => {
                        let same = Expr::compare(Compare::Eq, reference.kernel.params[index].ty, a, b);
                        case.sides[0].1.add_guard(same, Origin::SameArguments);
                    }
                },
                (Some(arg), _) => case.sides[1].1.args[index] = arg,
                (None, ArgFact::Pointer(pointer)) => {
                    let buffer = BufferId((kernel.params.len() + index) as u32);
                    case.sides[1].1.args[index] = ArgFact::Pointer(PointerFact { buffer, ..pointer });
                }
                (None, ArgFact::Scalar(_)) => {}
            }
        }
        (case.sides[1].1.vars, case.sides[1].1.guards) = (case.sides[0].1.vars.clone(), case.sides[0].1.guards.clone());
        case.pin_required();
        Ok(case)
    }

    fn replace(&mut self, var: VarId, value: &Expr) {
        self.sides.iter_mut().for_each(|(_, facts)| replace(facts, var, value));
    }

    /// Gives a variable of the launch one value.
    pub fn pin(&mut self, var: VarId, bits: u64) {
        self.replace(var, &Expr::Const(bits & self.sides[0].1.vars[var.index()].ty.mask()));
    }

    fn pin_required(&mut self) {
        while let Some((var, bits)) = self.sides[0].1.guards.iter().find_map(|(guard, _)| pinned_by(guard)) {
            self.pin(var, bits);
        }
    }

    pub fn targets(&self) -> Vec<Target<'_>> {
        self.sides.iter().map(|(contract, facts)| Target { contract, facts }).collect()
    }

    pub fn kernel(&self) -> &'a Kernel {
        &self.sides[0].0.kernel
    }

    pub fn requires_data(&self) -> bool {
        self.sides.iter().any(|(contract, _)| !contract.requires.is_empty())
    }

    /// Proofs assume that buffers do not overlap variables. That can fail where the host can get a variable's address.
    pub fn may_alias_variable(&self, unit: &Unit) -> Option<Reason> {
        static ADDRESSING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("GetSymbolAddress|ModuleGetGlobal|__managed__").expect("a fixed pattern"));
        let (kernel, facts) = (self.kernel(), &self.sides[0].1);
        let variable =
            kernel.objects.iter().find(|it| matches!(it.space, Space::Global | Space::Constant) && !it.is_final)?;
        let may_alias =
            |arg: &ArgFact| matches!(arg, ArgFact::Pointer(it) if !it.allocated && it.present != Expr::Const(0));
        let pointer = arguments::name(kernel, facts.args.iter().position(may_alias)?);
        let is_addressed = unit.sources().values().any(|source| ADDRESSING.is_match(&source.text.bytes));
        is_addressed.then(|| Reason::MayAliasVariable { pointer, variable: variable.name.clone() })
    }

    /// Whether some integer of the launch is left open.
    pub fn is_open(&self) -> bool {
        !open_sizes(&self.targets()).is_empty()
    }

    /// The threads of the bigger launch, if its dimensions are known.
    pub fn threads(&self) -> Option<u64> {
        let of = |facts: &LaunchFacts| {
            let mut extents = facts.grid.iter().chain(&facts.block);
            extents.try_fold(1u64, |all, extent| Some(all.saturating_mul(extent.constant()?)))
        };
        self.sides.iter().try_fold(0, |most, (_, facts)| Some(of(facts)?.max(most)))
    }

    /// 1 for each variable.
    pub fn plain_values(&self) -> Vec<u64> {
        self.sides[0].1.vars.iter().map(|var| var.ty.nearest(1.0)).collect()
    }

    /// [`Case::plain_values`], and zeros in all memory.
    pub fn plain_input(&self) -> Example {
        Example { values: self.plain_values(), elements: Vec::new() }
    }

    pub fn launches(&self, values: &[u64]) -> Option<Vec<Launch>> {
        self.sides.iter().map(|(_, facts)| facts.launch(values)).collect()
    }
}

/// The parameter of `kernel` that gets the same argument as the `index`th of `reference`.
fn partner(kernel: &Kernel, reference: &Kernel, index: usize) -> Result<Option<usize>> {
    let name = arguments::name(reference, index);
    let is_spare =
        index < kernel.params.len() && arguments::index_of(reference, &arguments::name(kernel, index)).is_none();
    match arguments::index_of(kernel, &name).or(is_spare.then_some(index)) {
        Some(partner) if kernel.params[partner].ty != reference.params[index].ty => {
            let own = arguments::name(kernel, partner);
            bail!("--same-as: `{own}` of `{}` and `{name}` of `{}` differ in type", kernel.name, reference.name)
        }
        found => Ok(found),
    }
}
