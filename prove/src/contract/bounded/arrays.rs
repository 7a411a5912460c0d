//! The memory of one launch. An element at a known offset has a cell; a store to an unknown offset is kept aside, and
//! a cell catches up with such stores when it is next used.

use std::collections::BTreeMap;

use cufix_ir::address::Region;
use cufix_ir::{BinOp, Kernel, Pure, Ty};

use crate::contract::algebra::{TRUE, Term};
use crate::contract::memory::{MIXED, Place, initial};
use crate::contract::solver::Logic;
use crate::contract::values::{Modelled, Value, domain};

/// An array, with its block if it is shared or its thread if it is local.
pub type Home = (Region, u64);

#[derive(Clone, Copy)]
pub struct Change {
    pub offset: Term,
    pub ty: Ty,
    pub value: Value,
    pub guard: Term,
    /// Joins the value to the old one, instead of replacing it.
    pub op: Option<BinOp>,
}

#[derive(Clone, Copy)]
struct Cell {
    ty: Ty,
    value: Value,
    is_written: bool,
    /// How many of the scattered changes it has seen.
    seen: usize,
}

#[derive(Default)]
struct Elements {
    cells: BTreeMap<i128, Cell>,
    scattered: Vec<Change>,
    /// One bit for each width in use.
    widths: u32,
    has_unknown_offsets: bool,
}

#[derive(Default)]
pub struct Arrays(BTreeMap<Home, Elements>);

fn changed(logic: &mut Logic, old: Value, offset: Term, change: &Change) -> Value {
    let is_here = logic.terms.equal(offset, change.offset);
    let (applies, ty) = (logic.terms.and(is_here, change.guard), change.ty);
    let new = change.op.map_or(change.value, |op| logic.apply(Pure::Bin(op, ty), &[old, change.value], TRUE));
    logic.choose(applies, new, old, ty)
}

/// In one sum, since adding one by one would take time in the square of their number.
fn with_all_added(logic: &mut Logic, old: Value, offset: Term, changes: &[Change]) -> Modelled<Value> {
    let ty = changes[0].ty;
    let mut addends = vec![logic.term(old, ty)?];
    for change in changes {
        let amount = changed(logic, Value::Bits(0), offset, &Change { op: None, ..*change });
        addends.push(logic.term(amount, ty)?);
    }
    let total = logic.terms.total(domain(ty).0, &addends);
    Ok(logic.value_of(total, ty))
}

impl Elements {
    fn note_use(&mut self, offset: Option<i128>, ty: Ty) -> Result<(), String> {
        let width = i128::from(ty.bytes());
        self.widths |= 1 << width;
        self.has_unknown_offsets |= offset.is_none();
        let straddles = |at: i128| {
            let mut near =
                self.cells.range(at - 7..at + width).map(|(&start, cell)| (start, i128::from(cell.ty.bytes())));
            near.any(|(start, own)| start + own > at && (start, own) != (at, width))
        };
        let is_mixed = !self.widths.is_power_of_two() && (self.has_unknown_offsets || offset.is_some_and(straddles));
        if is_mixed { Err(MIXED.to_owned()) } else { Ok(()) }
    }

    fn catch_up(&self, logic: &mut Logic, cell: &mut Cell, offset: Term) -> Result<(), String> {
        let missed = &self.scattered[std::mem::replace(&mut cell.seen, self.scattered.len())..];
        let adds = |change: &Change| change.op == Some(BinOp::Add);
        for run in missed.chunk_by(|a, b| adds(a) && adds(b) && a.ty == b.ty) {
            logic.spend(run.len() as u64)?;
            cell.value = match run {
                [change] => changed(logic, cell.value, offset, change),
                _ => with_all_added(logic, cell.value, offset, run).unwrap_or_else(Value::Unmodelled),
            };
        }
        Ok(())
    }

    fn load(&mut self, logic: &mut Logic, kernel: &Kernel, place: Place, ty: Ty) -> Result<Value, String> {
        let (offset, known) = (place.1, logic.terms.whole(place.1));
        self.note_use(known, ty)?;
        let mut cell = known.and_then(|at| self.cells.get(&at).copied()).unwrap_or_else(|| {
            let value = initial(logic, kernel, place, ty).unwrap_or_else(|| logic.unknown("unwritten", ty, &[]));
            Cell { ty, value, is_written: false, seen: 0 }
        });
        self.catch_up(logic, &mut cell, offset)?;
        if let Some(at) = known {
            self.cells.insert(at, cell);
            return Ok(cell.value);
        }
        logic.spend(self.cells.len() as u64 / 8)?;
        for at in self.written() {
            let own = logic.terms.integer(at);
            let (is_here, value) = (logic.terms.equal(offset, own), self.load(logic, kernel, (place.0, own), ty)?);
            cell.value = logic.choose(is_here, value, cell.value, ty);
        }
        Ok(cell.value)
    }

    fn written(&self) -> Vec<i128> {
        self.cells.iter().filter(|(_, cell)| cell.is_written).map(|(&at, _)| at).collect()
    }
}

impl Arrays {
    pub fn load(
        &mut self,
        logic: &mut Logic,
        kernel: &Kernel,
        home: Home,
        offset: Term,
        ty: Ty,
    ) -> Result<Value, String> {
        self.0.entry(home).or_default().load(logic, kernel, (home.0, offset), ty)
    }

    pub fn change(&mut self, logic: &mut Logic, kernel: &Kernel, home: Home, change: Change) -> Result<(), String> {
        let (elements, Change { offset, ty, .. }) = (self.0.entry(home).or_default(), change);
        let known = logic.terms.whole(offset);
        elements.note_use(known, ty)?;
        let Some(at) = known else {
            elements.scattered.push(change);
            return Ok(());
        };
        let value = if change.guard == TRUE && change.op.is_none() {
            change.value
        } else {
            let old = elements.load(logic, kernel, (home.0, offset), ty)?;
            changed(logic, old, offset, &change)
        };
        elements.cells.insert(at, Cell { ty, value, is_written: true, seen: elements.scattered.len() });
        Ok(())
    }

    pub fn forget(&mut self, home: Home) {
        self.0.remove(&home);
    }

    /// Every element that a store may have reached.
    pub fn outputs(&self, logic: &mut Logic) -> Vec<(Place, Ty)> {
        let mut outputs = Vec::new();
        for (&(region, _), elements) in &self.0 {
            let cells = elements.written().into_iter();
            outputs.extend(cells.map(|at| ((region, logic.terms.integer(at)), elements.cells[&at].ty)));
            outputs.extend(elements.scattered.iter().map(|change| ((region, change.offset), change.ty)));
        }
        outputs
    }
}
