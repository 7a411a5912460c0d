//! Invariants for the loops over blocks and threads, and for counters.
//!
//! Where a store's index is linear in the indices of the thread and the block, it is read backwards, digit by digit, to
//! give the *writer* of each element. The invariants then say that an element is as it was until its writer has run.

use std::cmp::Reverse;

use cufix_ir::address::Region;
use cufix_ir::{BinOp, Compare, Pure, Reg, Space, Special, Ty};

use super::effects::{Effects, Store};
use super::printer::{AXES, Printed, Printer, Text, symbol};
use super::statement::{Stmt, TRUE, all, assigned, negated, reads_thread_index, variables};
use crate::verify::spec::tree::Spec;

const MOST_TERMS: usize = 32;

/// A constant times some values.
type Monomial = (i128, Vec<(Spec, Ty)>);

/// Whose elements a guess is about.
#[derive(Clone, Copy)]
pub enum Writers<'a> {
    /// The blocks that have run, by this many of the loops over them.
    EarlierBlocks(usize),
    ThisBlock,
    EarlierThreads,
    /// Only below this index, if one is given.
    ThisThread(Option<&'a str>),
}

pub struct Counter {
    pub reg: Reg,
    /// By a fixed step.
    pub rises: bool,
    pub bounds: Vec<String>,
}

/// As if nothing wrapped around.
fn expand(spec: &Spec, ty: Ty) -> Vec<Monomial> {
    let times = |a: &[Monomial], b: &[Monomial]| {
        let pairs = a.iter().flat_map(|x| b.iter().map(move |y| (x.0.saturating_mul(y.0), [&x.1[..], &y.1].concat())));
        Vec::from_iter(pairs)
    };
    let expanded = match spec {
        Spec::Bits(bits) => Some(vec![(ty.signed(*bits).into(), Vec::new())]),
        Spec::Op(Pure::Cast(_, from @ Ty::Int(32..), Ty::Int(32..)), args) => Some(expand(&args[0], *from)),
        Spec::Op(Pure::Bin(op, _) | Pure::Exact(op, _), args) => match (op, expand(&args[0], ty), &args[1]) {
            (BinOp::Add, a, b) => Some([a, expand(b, ty)].concat()),
            (BinOp::Sub, a, b) => Some([a, times(&expand(b, ty), &[(-1, Vec::new())])].concat()),
            (BinOp::Mul, a, b) => Some(times(&a, &expand(b, ty))),
            (BinOp::Shl, a, Spec::Bits(bits @ ..64)) => Some(times(&a, &[(1 << bits, Vec::new())])),
            _ => None,
        },
        _ => None,
    };
    expanded.filter(|terms| terms.len() <= MOST_TERMS).unwrap_or_else(|| vec![(1, vec![(spec.clone(), ty)])])
}

impl Printer<'_> {
    /// The axes along which the grid may have several blocks, outermost loop first.
    pub fn grid_axes(&self) -> Vec<usize> {
        (0..3).rev().filter(|&axis| self.lowered.facts.grid[axis].constant() != Some(1)).collect()
    }

    /// The writer of the element `index`: its block along each of [`Printer::grid_axes`], if `over_grid`, and its thread.
    fn writer(&mut self, store: &Store, over_grid: bool, index: &str) -> Option<(Vec<String>, String)> {
        let element = self.lowered.memory.element(&store.address).ok()?;
        let scaled = |(factor, spec, ty): &(i128, Spec, Ty)| {
            Vec::from_iter(expand(spec, *ty).into_iter().map(|it| (it.0.saturating_mul(*factor), it.1)))
        };
        let axis_of = |spec: &Spec| match *spec {
            Spec::Special(own @ Special::ThreadIdx(axis)) => Some((own, Special::BlockDim(axis))),
            Spec::Special(own @ Special::BlockIdx(axis)) if over_grid => Some((own, Special::GridDim(axis))),
            _ => None,
        };
        let (mut rest, mut digits) =
            (if index.contains(' ') { format!("({index})") } else { index.to_owned() }, Vec::new());
        for (scale, mut factors) in element.parts.iter().flat_map(scaled).chain([(element.constant, Vec::new())]) {
            let axis =
                factors.iter().position(|it| axis_of(&it.0).is_some()).and_then(|at| axis_of(&factors.remove(at).0));
            let is_fixed =
                |reg| self.lowered.launch_variable(reg).is_some() || !over_grid && self.program.common.contains(&reg);
            let varies = |it: &Spec| axis_of(it).is_some() || matches!(it, Spec::Load(..));
            if factors.iter().any(|it| it.0.parts().into_iter().any(varies) || !variables(&it.0).all(is_fixed)) {
                return None;
            }
            let factors =
                factors.iter().map(|(spec, ty)| Some(self.value(spec, *ty).ok()?.code)).collect::<Option<Vec<_>>>()?;
            let constant = (scale != 1 || factors.is_empty()).then(|| Text::number(scale).code);
            let term = Vec::from_iter(constant.into_iter().chain(factors.clone())).join(" * ");
            match axis {
                _ if scale == 0 => {}
                None => rest = format!("({rest} - {term})"),
                Some((axis, extent)) => {
                    let extent = self.special(extent).ok()?;
                    // A digit that counts down starts from its last value.
                    rest = if scale < 0 { format!("({rest} - {term} * ({} - 1))", extent.code) } else { rest };
                    digits.push((factors, scale, axis, extent));
                }
            }
        }
        digits.sort_by_key(|(factors, scale, ..)| Reverse((factors.len(), factors.clone(), scale.unsigned_abs())));
        let (mut rest, mut found) = (Text::of_type(rest, Ty::I64), Vec::new());
        for group in digits.chunk_by(|a, b| a.0 == b.0) {
            let stride = if group[0].0.is_empty() {
                Text::number(1)
            } else {
                Text::of_type(format!("({})", group[0].0.join(" * ")), Ty::I64)
            };
            let mut within = self.divided(&rest, &stride);
            rest = self.remainder(&rest, &stride);
            for (_, scale, axis, extent) in group {
                let step = Text::number(scale.saturating_abs());
                let mut digit = self.divided(&within, &step);
                within = self.remainder(&within, &step);
                if store.is_in_loop && found.is_empty() {
                    digit = self.remainder(&digit, extent);
                }
                found.push((
                    *axis,
                    if *scale < 0 { format!("({} - 1 - {})", extent.code, digit.code) } else { digit.code },
                ));
            }
        }
        let digit = |axis| found.iter().find(|it| it.0 == axis).map(|it| it.1.clone());
        let mut thread = None;
        for axis in (0..3).rev() {
            let width = self.special(Special::BlockDim(axis)).ok()?.code;
            let parts = Vec::from_iter(
                thread.map(|outer| format!("{width} * {outer}")).into_iter().chain(digit(Special::ThreadIdx(axis))),
            );
            thread = (!parts.is_empty()).then(|| format!("({})", parts.join(" + ")));
        }
        let blocks = self
            .grid_axes()
            .into_iter()
            .filter(|_| over_grid)
            .map(|axis| digit(Special::BlockIdx(axis)).unwrap_or("0".to_owned()));
        Some((blocks.collect(), thread.unwrap_or("0".to_owned())))
    }

    /// That one of `writers` writes the element `index`. The array's first store in `body` stands for all.
    fn is_written_by(&mut self, writers: Writers, body: &[Stmt], region: Region, index: &str) -> Option<String> {
        let (lowered, program) = (self.lowered, self.program);
        let array = &lowered.memory.arrays[&region];
        let is_global = array.space == Space::Global;
        let intervals = all(if is_global { &program.body } else { body }).into_iter();
        let intervals = intervals.filter_map(|it| if let Stmt::Interval(body) = it { Some(body) } else { None });
        let store = intervals.flat_map(|it| Effects::of(lowered, program, it).stores).find(|it| it.region == region)?;
        let is_within_block =
            array.space == Space::Shared && matches!(writers, Writers::EarlierThreads | Writers::ThisThread(_));
        (array.atomic.is_none() && (is_global || is_within_block)).then_some(())?;
        let (blocks, thread) = self.writer(&store, is_global, index)?;
        let (axes, mut conditions) = (self.grid_axes(), Vec::new());
        let is = |at: usize, relation: &str| format!("{} {relation} block{}", blocks[at], AXES[axes[at]]);
        if let Writers::EarlierBlocks(loops) = writers {
            for (block, &axis) in blocks.iter().zip(&axes) {
                conditions.push(format!("0 <= {block} < {}", self.special(Special::GridDim(axis)).ok()?.code));
            }
            let outward = |inner, at| format!("({} || ({} && {inner}))", is(at, "<"), is(at, "=="));
            conditions.push((0..loops - 1).rev().fold(is(loops - 1, "<"), outward));
        } else {
            conditions.extend((0..blocks.len()).map(|at| is(at, "==")));
        }
        match writers {
            Writers::EarlierThreads => conditions.push(format!("0 <= {thread} < t")),
            Writers::ThisThread(end) => {
                conditions.push(format!("{thread} == t"));
                conditions.extend(end.map(|end| format!("{index} < {end}")));
            }
            _ => {}
        }
        (!conditions.is_empty()).then(|| conditions.join(" && "))
    }

    /// That only `writers` have changed the array since it was `before`.
    pub fn frame(&mut self, writers: Writers, body: &[Stmt], region: Region, before: &str) -> Option<String> {
        let (is_written, name) = (self.is_written_by(writers, body, region, "a")?, self.array(region));
        let [now, before] = [&name, before].map(|array| self.get(array, self.lowered.memory.arrays[&region].ty, "a"));
        Some(format!("forall a: int {{:trigger {now}}} :: ({is_written}) || {now} == {before}"))
    }

    /// The `ensures` about an array, for the elements of `writers`.
    pub fn progress(&mut self, writers: Writers, region: Region) -> Printed<Vec<String>> {
        let lowered = self.lowered;
        let each = lowered.contract.ensures.iter().map(|it| self.partial(&lowered.resolve(&it.1), writers, region));
        each.filter_map(Result::transpose).collect()
    }

    fn partial(&mut self, spec: &Spec, writers: Writers, region: Region) -> Printed<Option<String>> {
        if let Spec::Over(index, Ty::BOOL, parts) = spec {
            let range = self.range(*index, parts)?;
            self.bound.push(*index);
            let body = self.partial(&parts[2], writers, region)?;
            self.bound.pop();
            return Ok(body.map(|body| format!("{range} ==> {body}")));
        } else if let Spec::Op(Pure::Select(Ty::BOOL), args) = spec
            && args[2] == Spec::Bits(0)
        {
            let parts = [self.partial(&args[0], writers, region)?, self.partial(&args[1], writers, region)?];
            return Ok(parts.into_iter().flatten().map(|it| format!("({it})")).reduce(|a, b| format!("{a} && {b}")));
        }
        let is_in_scope =
            |at: &Spec| !at.parts().iter().any(|it| matches!(it, Spec::Bound(own) if *own >= self.bound.len()));
        let address = spec.parts().into_iter().find_map(|part| match part {
            Spec::Load(at, _, false) if self.lowered.memory.region(at) == Ok(region) && is_in_scope(at) => Some(at),
            _ => None,
        });
        let Some(address) = address else { return Ok(None) };
        let (index, claim) = (self.index(address)?, self.value(spec, Ty::BOOL)?.code);
        Ok(self.is_written_by(writers, &[], region, &index).map(|is_written| format!("{is_written} ==> {claim}")))
    }

    /// Each element of an array after the earlier threads, if all the interval's stores to it are known exactly.
    /// The names of the state at the interval's start must be in force.
    pub fn summary(&mut self, effects: &Effects, region: Region, before: &str) -> Option<String> {
        let array = &self.lowered.memory.arrays[&region];
        let mut value = self.get(before, array.ty, "a");
        (array.atomic.is_none() && array.space != Space::Local).then_some(())?;
        for store in effects.stores.iter().filter(|store| store.region == region) {
            let writer = self.writer(store, false, "a").filter(|_| store.is_exact)?.1;
            let guard = if store.guard == TRUE {
                String::new()
            } else {
                format!(" && {}", self.value(&store.guard, Ty::BOOL).ok()?.code)
            };
            let (index, stored) = (self.index(&store.address).ok()?, self.value(&store.value, array.ty).ok()?);
            value = format!(
                "(var u: int := {writer}; if 0 <= u < t{guard} && {index} == a then {} else {value})",
                stored.bare()
            );
        }
        let now = self.get(&self.array(region), array.ty, "a");
        Some(format!("forall a: int {{:trigger {now}}} :: {now} == {value}"))
    }

    /// The index of a loop's only store to an array, if it is the counter and something fixed, as in a grid-stride loop.
    pub fn frontier(&mut self, body: &[Stmt], region: Region, counter: Reg) -> Option<String> {
        let (memory, changed) = (&self.lowered.memory, assigned(body));
        let stores = all(body).into_iter().filter_map(|it| match it {
            Stmt::Store { address, .. } if memory.region(address) == Ok(region) => Some(address),
            _ => None,
        });
        let [address] = Vec::from_iter(stores)[..] else { return None };
        let parts =
            memory.element(address).ok()?.parts.into_iter().filter(|it| it.0 > 0).flat_map(|it| expand(&it.1, it.2));
        let moving =
            Vec::from_iter(parts.filter(|it| it.1.iter().any(|it| variables(&it.0).any(|reg| changed.contains(&reg)))));
        let [(1.., factors)] = &moving[..] else { return None };
        matches!(factors[..], [(Spec::Register(reg), _)] if reg == counter).then_some(())?;
        self.index(address).ok()
    }

    /// The counter that a loop's first branch tests, and bounds on it given its value `before` the loop.
    pub fn counter(&mut self, body: &[Stmt], before: &str) -> Option<Counter> {
        let Stmt::If(test, ..) = body.iter().find(|it| !matches!(it, Stmt::Check(..) | Stmt::Interval(_)))? else {
            return None;
        };
        let Spec::Op(Pure::Cmp(how, ty @ Ty::Int(2..)), sides) = negated(test)? else { return None };
        let changed = assigned(body);
        let is_fixed = |spec: &Spec| variables(spec).all(|reg| !changed.contains(&reg));
        let side = sides.iter().position(|it| !is_fixed(it)).filter(|&side| is_fixed(&sides[1 - side]))?;
        let Spec::Register(reg) = sides[side] else { return None };
        let moves =
            all(body).into_iter().filter_map(|it| if let Stmt::Assign(moves) = it { Some(moves) } else { None });
        let Spec::Op(Pure::Bin(op, _) | Pure::Exact(op, _), args) = &moves.flatten().find(|it| it.0 == reg)?.1 else {
            return None;
        };
        let is_common = self.program.common.contains(&reg);
        (args[0] == sides[side] && is_fixed(&args[1]) && !(is_common && reads_thread_index(&args[1]))).then_some(())?;
        let (name, step, limit) =
            (self.variable(reg), self.value(&args[1], *ty).ok()?, self.value(&sides[1 - side], *ty).ok()?.code);
        let (previous, rises) = match op {
            BinOp::Add => (format!("{name} - {}", step.code), step.range.1 > 0),
            BinOp::Sub => (format!("{name} + {}", step.code), step.range.1 < 0),
            BinOp::Mul | BinOp::Shl => {
                return Some(Counter { reg, rises: false, bounds: vec![format!("{before} <= {name}")] });
            }
            BinOp::SDiv | BinOp::UDiv | BinOp::AShr | BinOp::LShr => {
                return Some(Counter {
                    reg,
                    rises: false,
                    bounds: vec![format!("{name} == {before} || 0 <= {name} <= {before}")],
                });
            }
            _ => return None,
        };
        let mut guesses = vec![format!("{before} {} {name}", if rises { "<=" } else { ">=" })];
        let [left, right] = if side == 0 { [previous, limit] } else { [limit, previous] };
        guesses.extend((*how != Compare::Ne).then(|| format!("{name} == {before} || {left} {} {right}", symbol(*how))));
        if step.range.0 == step.range.1 && step.range.0.abs() > 1 {
            guesses.push(format!("({name} - {before}) % {} == 0", step.range.0.abs()));
        }
        Some(Counter { reg, rises, bounds: guesses })
    }
}
