//! The preconditions that a kernel's own code puts on a launch: `__launch_bounds__`, `assert` and `__builtin_assume`.

use cufix_ir::{
    ArgFact, BinOp, BlockId, Bulk, Cluster, Compare, Edge, Expr, Inst, InstId, Kernel, LaunchFacts, Location, Op,
    Operand, Origin, Pure, Reg, Special, TensorMemory, Terminator, Ty, VarKind, address, cfg,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::algebra::{self, FALSE, TRUE};
use super::slicer::MAX_SIZE;

/// The facts for a kernel with no launch in sight.
pub fn without_host(kernel: &Kernel) -> LaunchFacts {
    let mut facts = LaunchFacts::unknown(kernel);
    if kernel.cluster.is_none() {
        facts.cluster[0] = Expr::Const(least_cluster(kernel));
    }
    add(&mut facts, kernel);
    facts
}

/// The fewest blocks that a cluster needs for the ranks that the kernel's instructions name.
pub fn least_cluster(kernel: &Kernel) -> u64 {
    const MOST: u64 = 16;
    let needs = kernel.insts().filter_map(|(_, inst)| {
        let of_mask = |index: usize| inst.args[index].constant().map_or(2, |mask| (64 - mask.leading_zeros()).into());
        Some(match inst.op {
            Op::Bulk(Bulk::TensorLoad { pair, .. }) => of_mask(3).max(1 + u64::from(pair)),
            Op::Bulk(Bulk::Copy { .. }) => of_mask(4),
            Op::TensorMemory(TensorMemory::Multiply { pair: true, .. }) => 2,
            Op::Cluster(Cluster::Map) => inst.args[1].constant()? + 1,
            _ => return None,
        })
    });
    needs.fold(1, u64::max).min(MOST)
}

/// A launch that the host code spells out keeps its values, even if the kernel would refuse them.
pub fn add(facts: &mut LaunchFacts, kernel: &Kernel) {
    find_function_pointers(facts, kernel);
    // The driver refuses any other grid, and as a guard this lets the solver find one.
    for (blocks, size) in
        facts.grid.clone().into_iter().zip(facts.cluster.clone()).filter(|(_, size)| *size != Expr::Const(1))
    {
        let divides =
            algebra::compare(Compare::Eq, Ty::I32, algebra::binary(BinOp::URem, Ty::I32, blocks, size), FALSE);
        if divides.constant().is_none() && facts.guards.iter().all(|(known, _)| *known != divides) {
            facts.add_guard(divides, Origin::Host(facts.location.clone()));
        }
    }
    let mut preconditions = Reader {
        kernel,
        facts,
        definitions: kernel.definitions(),
        dominators: cfg::dominators(kernel),
        values: FxHashMap::default(),
    }
    .preconditions();
    if let Some(most) = kernel.max_threads.map(u64::from) {
        let threads =
            facts.block.iter().cloned().fold(TRUE, |all, axis| algebra::binary(BinOp::Mul, Ty::I32, all, axis));
        preconditions.push((
            algebra::compare(Compare::ULe, Ty::I32, threads, Expr::Const(most)),
            Origin::LaunchBounds(kernel.location.clone()),
        ));
        if let Expr::Var(width) = facts.block[0] {
            facts.vars[width.index()].hint.get_or_insert(most);
        }
    }
    for (condition, origin) in preconditions {
        facts.check_precondition(&origin, |_| vec![condition.clone()]);
        if condition.constant().is_none() && facts.guards.iter().all(|(known, _)| *known != condition) {
            if facts.location.is_none() && !condition.vars().is_disjoint(&facts.block_vars()) {
                facts.block_origin.get_or_insert(origin.clone());
            }
            facts.guards.push((condition, origin));
        }
    }
}

/// A pointer parameter that is compared with a function's address, as a call through it is, is no buffer.
fn find_function_pointers(facts: &mut LaunchFacts, kernel: &Kernel) {
    let functions = address::of_function(0)..address::of_function(kernel.functions.len());
    let is_function = |arg: &Operand| arg.constant().is_some_and(|value| functions.contains(&value));
    let tests = kernel
        .insts()
        .filter(|(_, inst)| matches!(inst.op, Op::Pure(Pure::Cmp(..))) && inst.args.iter().any(is_function));
    let mut work: Vec<Reg> = tests.flat_map(|(_, inst)| inst.args.iter().filter_map(|arg| arg.reg())).collect();
    let (definitions, mut seen) = (kernel.definitions(), FxHashSet::default());
    while let Some(reg) = work.pop() {
        match definitions[reg.index()].map(|id| kernel.inst(id)) {
            _ if !seen.insert(reg) => {}
            None => {
                work.extend(kernel.moves().filter(|(target, _)| *target == reg).filter_map(|(_, value)| value.reg()))
            }
            Some(&Inst { op: Op::Param(index), .. }) if kernel.params[index].ty == Ty::Ptr => {
                facts.args[index] =
                    ArgFact::Scalar(facts.fresh(kernel.params[index].name.clone(), Ty::Ptr, VarKind::Function));
            }
            Some(Inst { op: Op::Pure(Pure::Select(_) | Pure::Cast(..)), args, .. }) => {
                work.extend(args.iter().filter_map(|arg| arg.reg()))
            }
            Some(_) => {}
        }
    }
}

struct Reader<'a> {
    kernel: &'a Kernel,
    facts: &'a LaunchFacts,
    definitions: Vec<Option<InstId>>,
    dominators: Vec<BlockId>,
    values: FxHashMap<Reg, Option<Expr>>,
}

impl Reader<'_> {
    /// Works back from the ends of the kernel to what a thread needs to get through without a trap.
    fn preconditions(&mut self) -> Vec<(Expr, Origin)> {
        let kernel = self.kernel;
        let mut needs = vec![TRUE; kernel.blocks.len()];
        let mut origins: Vec<(Expr, Origin)> = Vec::new();
        for id in kernel.block_ids().rev() {
            let block = kernel.block(id);
            let need_of = |to: BlockId| needs[to.index()].clone();
            let mut need = match &block.end {
                Terminator::Exit => TRUE,
                Terminator::Trap => FALSE,
                Terminator::Jump(edge) => need_of(edge.to),
                Terminator::Branch(condition, edges) => {
                    let [yes, no] = edges.each_ref().map(|edge| need_of(edge.to));
                    self.either(*condition, yes, no)
                }
            };
            let mut state = |need: &Expr, what: fn(Location) -> Origin, span| {
                let origin = what(kernel.spans.location(span).clone());
                origins.extend(algebra::conjuncts(need).into_iter().map(|part| (part, origin.clone())));
            };
            state(&need, Origin::Assert, block.end_span);
            for inst in block.insts.iter().filter(|inst| inst.op == Op::Assume) {
                let assumed = self.value(inst.args[0], 0).unwrap_or(TRUE);
                state(&assumed, Origin::Assume, inst.span);
                need = algebra::and(assumed, need);
            }
            needs[id.index()] = if need.size() <= MAX_SIZE { need } else { TRUE };
        }
        let origin = |need: &Expr| origins.iter().find(|(stated, _)| stated == need).map(|(_, origin)| origin.clone());
        algebra::conjuncts(&needs[0]).into_iter().filter_map(|need| Some((need.clone(), origin(&need)?))).collect()
    }

    /// A register that two edges set, as `a && b` and `a || b` give.
    fn merged(&mut self, reg: Reg, depth: usize) -> Option<Expr> {
        let kernel = self.kernel;
        let set_by = |edge: &Edge| edge.moves.iter().find(|(target, _)| *target == reg).map(|(_, value)| *value);
        let mut setters =
            kernel.block_ids().filter(|&id| kernel.block(id).end.edges().iter().any(|edge| set_by(edge).is_some()));
        let first = setters.next()?;
        let join = kernel.block(first).end.edges().iter().find(|edge| set_by(edge).is_some())?.to;
        let start = self.dominators[join.index()];
        (kernel.registers[reg.index()] == Ty::BOOL && setters.all(|other| other < join)).then_some(())?;
        let mut from: FxHashMap<BlockId, Expr> = FxHashMap::default();
        for id in (start.0..join.0).rev().map(BlockId) {
            let end = &kernel.block(id).end;
            let mut arm = |edge: &Edge| {
                set_by(edge).map_or_else(|| from.get(&edge.to).cloned(), |value| self.value(value, depth))
            };
            let mut arms = end.edges().iter().map(&mut arm).collect::<Option<Vec<Expr>>>()?;
            let value = match (arms.pop()?, arms.pop()) {
                (no, Some(yes)) => algebra::select(Ty::BOOL, self.value(end.condition()?, depth)?, yes, no),
                (only, None) => only,
            };
            from.insert(id, Some(value).filter(|value| value.size() <= MAX_SIZE)?);
        }
        from.remove(&start)
    }

    /// What both arms need is needed anyway. A condition that differs between threads tells nothing more.
    fn either(&mut self, condition: Operand, yes: Expr, no: Expr) -> Expr {
        let (mut yes, mut no) = (algebra::conjuncts(&yes), algebra::conjuncts(&no));
        let both: Vec<Expr> = yes.extract_if(.., |part| no.contains(part)).collect();
        no.retain(|part| !both.contains(part));
        let [both, yes, no] = [both, yes, no].map(|parts| parts.into_iter().fold(TRUE, algebra::and));
        let apart = match (yes != no).then(|| self.value(condition, 0)).flatten() {
            Some(condition) => algebra::select(Ty::BOOL, condition, yes, no),
            None => algebra::or(yes, no),
        };
        algebra::and(apart, both)
    }

    /// A value that follows from the launch alone.
    fn value(&mut self, operand: Operand, depth: usize) -> Option<Expr> {
        let Operand::Reg(reg) = operand else { return operand.constant().map(Expr::Const) };
        if let Some(known) = self.values.get(&reg) {
            return known.clone();
        }
        let found =
            (depth < 40).then(|| self.compute(reg, depth + 1)).flatten().filter(|value| value.size() <= MAX_SIZE);
        self.values.insert(reg, found.clone());
        found
    }

    fn compute(&mut self, reg: Reg, depth: usize) -> Option<Expr> {
        let Some(inst) = self.definitions[reg.index()].map(|id| self.kernel.inst(id)) else {
            return self.merged(reg, depth);
        };
        match (&inst.op, &inst.args[..]) {
            (Op::Special(Special::BlockDim(axis)), _) => Some(self.facts.block[*axis].clone()),
            (Op::Special(Special::GridDim(axis)), _) => Some(self.facts.grid[*axis].clone()),
            (Op::Param(index), _) => match &self.facts.args[*index] {
                ArgFact::Scalar(value) => Some(value.clone()),
                ArgFact::Pointer(_) => None,
            },
            (
                Op::Pure(Pure::Cmp(how @ (Compare::Eq | Compare::Ne), Ty::Ptr)),
                &[Operand::Reg(pointer), Operand::Const(0)],
            ) => {
                let Op::Param(index) = self.kernel.inst(self.definitions[pointer.index()]?).op else { return None };
                let ArgFact::Pointer(pointer) = &self.facts.args[index] else { return None };
                Some(algebra::compare(*how, Ty::BOOL, pointer.present.clone(), FALSE))
            }
            (Op::Pure(op), args) if !matches!(op, Pure::Opaque(..)) => {
                let args = args.iter().map(|&arg| self.value(arg, depth)).collect::<Option<_>>()?;
                Some(algebra::build(*op, args))
            }
            _ => None,
        }
    }
}
