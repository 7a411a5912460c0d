//! The memory of one launch. An element at a known offset has a cell; a store to an unknown offset is kept aside, and
//! a cell catches up with such stores when it is next used.

use std::collections::BTreeMap;

use cufix_ir::address::Region;
use cufix_ir::{BinOp, Kernel, Pure, Ty};

use crate::exec::{Context, Domain, Modelled, Value};
use crate::logic::{Fact, Term};
use crate::verify::budget::spend;
use crate::verify::memory::{Address, initial};
use crate::verify::reason::Reason;

/// An array, with its block if it is shared or its thread if it is local.
pub type ArrayId = (Region, u64);

#[derive(Clone, Copy)]
pub struct Change {
    pub offset: Term,
    pub ty: Ty,
    pub value: Value,
    pub guard: Fact,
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
    /// The changes at unknown offsets, in order.
    scattered: Vec<Change>,
    /// One bit for each width in use.
    widths: u32,
    has_unknown_offsets: bool,
}

#[derive(Default)]
pub struct Arrays(BTreeMap<ArrayId, Elements>);

fn changed(cx: &mut Context, old: Value, offset: Term, change: &Change) -> Value {
    let is_here = cx.terms.equal(offset, change.offset);
    let (applies, ty) = (cx.terms.and(is_here, change.guard), change.ty);
    let new =
        change.op.map_or(change.value, |op| Value::apply(cx, Pure::Bin(op, ty), &[old, change.value], Fact::TRUE));
    Value::choose(cx, applies, new, old, ty)
}

/// In one sum, since adding one by one would take time in the square of their number.
fn with_all_added(cx: &mut Context, old: Value, offset: Term, changes: &[Change]) -> Modelled<Value> {
    let ty = changes[0].ty;
    let mut addends = vec![old.term(cx, ty)?];
    for change in changes {
        let amount = changed(cx, Value::Bits(0), offset, &Change { op: None, ..*change });
        addends.push(amount.term(cx, ty)?);
    }
    let total = cx.terms.total(&addends);
    Ok(Value::of_term(cx, total, ty))
}

impl Elements {
    fn note_use(&mut self, offset: Option<i128>, ty: Ty) -> Result<(), Reason> {
        let width = i128::from(ty.bytes());
        self.widths |= 1 << width;
        self.has_unknown_offsets |= offset.is_none();
        let straddles = |at: i128| {
            let mut near =
                self.cells.range(at - 7..at + width).map(|(&start, cell)| (start, i128::from(cell.ty.bytes())));
            near.any(|(start, own)| start + own > at && (start, own) != (at, width))
        };
        let is_mixed = !self.widths.is_power_of_two() && (self.has_unknown_offsets || offset.is_some_and(straddles));
        if is_mixed { Err(Reason::MixedWidths) } else { Ok(()) }
    }

    fn catch_up(&self, cx: &mut Context, cell: &mut Cell, offset: Term) -> Result<(), Reason> {
        let missed = &self.scattered[std::mem::replace(&mut cell.seen, self.scattered.len())..];
        let adds = |change: &Change| change.op == Some(BinOp::Add);
        for run in missed.chunk_by(|a, b| adds(a) && adds(b) && a.ty == b.ty) {
            spend(cx, run.len() as u64)?;
            cell.value = match run {
                [change] => changed(cx, cell.value, offset, change),
                _ => with_all_added(cx, cell.value, offset, run).unwrap_or_else(Value::Opaque),
            };
        }
        Ok(())
    }

    fn load(&mut self, cx: &mut Context, kernel: &Kernel, address: Address, ty: Ty) -> Result<Value, Reason> {
        let (offset, known) = (address.1, cx.terms.value(address.1));
        self.note_use(known, ty)?;
        let mut cell = known.and_then(|at| self.cells.get(&at).copied()).unwrap_or_else(|| {
            let value = initial(cx, kernel, address, ty).unwrap_or_else(|| Value::arbitrary(cx, "unwritten", ty, &[]));
            Cell { ty, value, is_written: false, seen: 0 }
        });
        self.catch_up(cx, &mut cell, offset)?;
        if let Some(at) = known {
            self.cells.insert(at, cell);
            return Ok(cell.value);
        }
        spend(cx, self.cells.len() as u64 / 8)?;
        for at in self.written() {
            let own = cx.terms.constant(at);
            let (is_here, value) = (cx.terms.equal(offset, own), self.load(cx, kernel, (address.0, own), ty)?);
            cell.value = Value::choose(cx, is_here, value, cell.value, ty);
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
        cx: &mut Context,
        kernel: &Kernel,
        array: ArrayId,
        offset: Term,
        ty: Ty,
    ) -> Result<Value, Reason> {
        self.0.entry(array).or_default().load(cx, kernel, (array.0, offset), ty)
    }

    pub fn change(&mut self, cx: &mut Context, kernel: &Kernel, array: ArrayId, change: Change) -> Result<(), Reason> {
        let (elements, Change { offset, ty, .. }) = (self.0.entry(array).or_default(), change);
        let known = cx.terms.value(offset);
        elements.note_use(known, ty)?;
        let Some(at) = known else {
            elements.scattered.push(change);
            return Ok(());
        };
        let value = if change.guard == Fact::TRUE && change.op.is_none() {
            change.value
        } else {
            let old = elements.load(cx, kernel, (array.0, offset), ty)?;
            changed(cx, old, offset, &change)
        };
        elements.cells.insert(at, Cell { ty, value, is_written: true, seen: elements.scattered.len() });
        Ok(())
    }

    pub fn forget(&mut self, array: ArrayId) {
        self.0.remove(&array);
    }

    /// Every element that a store may have reached.
    pub fn outputs(&self, cx: &mut Context) -> Vec<(Address, Ty)> {
        let mut outputs = Vec::new();
        for (&(region, _), elements) in &self.0 {
            let cells = elements.written().into_iter();
            outputs.extend(cells.map(|at| ((region, cx.terms.constant(at)), elements.cells[&at].ty)));
            outputs.extend(elements.scattered.iter().map(|change| ((region, change.offset), change.ty)));
        }
        outputs
    }
}
