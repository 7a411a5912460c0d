//! `tcgen05`: tensor memory, and the products and copies that write it.
//!
//! Blind spots: the two `tcgen05.fence`s are taken to be wherever they are needed, and of a scale factor or a shift only
//! the first column is checked.

use std::ops::Range;

use cufix_ir::{Elements, Matrix, TensorMemory, Ty, WARP};

use super::aligned::units;
use super::happens_before::End;
use super::ledger::Queue;
use super::pages::{LANES_TOGETHER, Stamp, TENSOR_COLUMNS, TENSOR_MEMORY};
use super::pending::Signal;
use super::program::{Pc, Step};
use super::shadow::{Proxy, Sweep};
use super::state::Executor;
use crate::outcome::Ending;

const LANES: u64 = 128;
/// Columns are allocated in multiples of this.
pub const COLUMN_UNIT: u64 = 32;
/// What each row of a product's A holds, and of its B unless it is sparse.
const ROW_BITS: u32 = 256;

/// Some lanes and columns, from an address on.
#[derive(Clone, Copy)]
struct Area {
    address: u64,
    lanes: u64,
    columns: u64,
    /// It has only 16 of each warp's 32 lanes.
    is_half: bool,
}

impl Area {
    fn new(address: u64, lanes: u64, columns: u64) -> Area {
        Area { address, lanes, columns, is_half: false }
    }

    fn ranges(self) -> impl Iterator<Item = Range<u64>> {
        let (lane, column) = ((self.address >> 16) % LANES, (self.address & 0xffff).min(TENSOR_COLUMNS));
        let lanes =
            (lane..LANES.min(lane + self.lanes)).step_by((LANES_TOGETHER as usize) << usize::from(self.is_half));
        lanes.map(move |lane| {
            let row = TENSOR_MEMORY + lane / LANES_TOGETHER * TENSOR_COLUMNS;
            row + column..row + TENSOR_COLUMNS.min(column + self.columns)
        })
    }
}

/// A bit for each unit of these columns.
fn column_bits(first: u64, columns: u64) -> u32 {
    ((1 << columns.min(TENSOR_COLUMNS).div_ceil(COLUMN_UNIT)) - 1) << (first % TENSOR_COLUMNS / COLUMN_UNIT)
}

impl Executor<'_, '_> {
    /// The first of this many free columns.
    pub fn free_columns(&self, columns: u64) -> Option<u64> {
        let mut starts = (0..=TENSOR_COLUMNS.checked_sub(columns)?).step_by(COLUMN_UNIT as usize);
        starts.find(|&first| self.block.columns & column_bits(first, columns) == 0)
    }

    pub fn tensor_memory(&mut self, operation: TensorMemory, step: &Step, pc: Pc) -> Result<(), Ending> {
        let (now, lanes, rank) = (self.tick(pc)?, self.block.active.lanes, self.block.rank);
        if step.op.is_some_and(|op| !op.effects().waits) {
            return lanes.iter().try_for_each(|thread| self.tensor_core(operation, step, pc, thread));
        }
        let mut tickets = Vec::new();
        for (owner, lanes) in units(lanes, WARP) {
            let (thread, warp) = (lanes.first().unwrap_or(owner), owner / WARP);
            let args = Vec::from_iter((0..step.args.len()).map(|index| self.arg(step, index, thread)));
            self.block.clocks.pool(warp, lanes.0[warp]);
            match operation {
                TensorMemory::Allocate => {
                    let first = self.free_columns(args[1]).unwrap_or(0);
                    self.block.columns |= column_bits(first, args[1]);
                    self.write(Stamp::new(now, thread), args[0], Ty::I32, first)?;
                    self.block.clocks.warp_barrier(warp, lanes.0[warp], lanes.0[warp] == self.block.all.0[warp], now);
                }
                TensorMemory::Free => {
                    self.block.columns &= !column_bits(args[0], args[1]);
                    self.mark_area(Stamp::new(now, thread), true, rank, Area::new(args[0], LANES, args[1]))?;
                }
                TensorMemory::Load { lanes, columns } | TensorMemory::Store { lanes, columns } => {
                    let writes = matches!(operation, TensorMemory::Store { .. });
                    let stamp =
                        self.issue(pc, thread, owner, if writes { Queue::TensorStores } else { Queue::TensorLoads })?;
                    // A warp reaches only its own quarter of the lanes, whatever the address says.
                    let address = args[0] & 0x1f_ffff | ((owner as u64 % LANES) << 16);
                    self.mark_area(stamp, writes, rank, Area::new(address, lanes.into(), columns.into()))?;
                    tickets.resize(warp + 1, u64::from(stamp.epoch));
                }
                TensorMemory::WaitForLoads => self.await_queue(lanes, owner, Queue::TensorLoads, None)?,
                _ => self.await_queue(lanes, owner, Queue::TensorStores, None)?,
            }
        }
        self.set_tickets(step, &tickets, WARP);
        self.machine.spend(2 * self.block.active.count)
    }

    fn mark_area(&mut self, stamp: Stamp, writes: bool, rank: usize, area: Area) -> Result<(), Ending> {
        self.mark(Sweep { proxy: Proxy::None, ..self.sweep(stamp, writes) }, rank, area.ranges())
    }

    /// The operations that one thread issues.
    fn tensor_core(&mut self, operation: TensorMemory, step: &Step, pc: Pc, thread: usize) -> Result<(), Ending> {
        let args = Vec::from_iter((0..step.args.len()).map(|index| self.arg(step, index, thread)));
        let (TensorMemory::Multiply { pair, .. } | TensorMemory::Copy { pair, .. } | TensorMemory::Shift { pair }) =
            operation
        else {
            return self.commit_to_barrier(pc, thread, args[0], args[1]);
        };
        let stamp = self.issue(pc, thread, thread, Queue::TensorCore)?;
        for rank in [self.block.rank, self.block.rank ^ 1].into_iter().take(1 + usize::from(pair)) {
            self.place_in(rank, 0)?;
            match operation {
                TensorMemory::Multiply { elements, a_is_shared, is_stationary, .. } => {
                    let [a, b] = operands(args[3], elements, pair);
                    let (rows, columns) = (u64::from(a.rows.max(32)), u64::from(b.rows) << usize::from(pair));
                    // With fewer rows than lanes, D is folded to fill the lanes, or else leaves half of them out.
                    let is_half = rows < LANES && !pair && !is_stationary;
                    let columns = if is_half { columns } else { columns * rows.min(LANES) / LANES };
                    if a_is_shared {
                        self.read_matrix(self.sweep(stamp, false), rank, step, 1, a)?;
                    } else {
                        let area = Area::new(args[1], LANES, u64::from(ROW_BITS) / 32);
                        self.mark_area(stamp, false, rank, Area { is_half, ..area })?;
                    }
                    self.read_matrix(self.sweep(stamp, false), rank, step, 2, b)?;
                    args[4..]
                        .iter()
                        .try_for_each(|&scale| self.mark_area(stamp, false, rank, Area::new(scale, LANES, 1)))?;
                    self.mark_area(stamp, true, rank, Area { is_half, ..Area::new(args[0], LANES, columns) })?;
                }
                TensorMemory::Copy { rows, bits, .. } => {
                    let matrix = Matrix { rows, depth: bits / 8, element_bits: 8, is_transposed: false };
                    self.read_matrix(self.sweep(stamp, false), rank, step, 1, matrix)?;
                    // 32 or 64 rows are repeated for the other warps.
                    let lanes = if rows < 32 { rows.into() } else { LANES };
                    self.mark_area(stamp, true, rank, Area::new(args[0], lanes, u64::from(bits) / 32))?;
                }
                _ => self.mark_area(stamp, true, rank, Area::new(args[0], WARP as u64, 1))?,
            }
        }
        Ok(())
    }

    fn commit_to_barrier(&mut self, pc: Pc, thread: usize, barrier: u64, mask: u64) -> Result<(), Ending> {
        let channel = self.machine.history.ledger.channel(self.block.clocks.slot, thread, Queue::TensorCore);
        let after = channel.map(|channel| End { channel, at: self.machine.history.now() });
        let mut places = self.multicast(self.place_of(barrier)?, mask)?;
        // The block's own barrier is the one to name in a report.
        places.sort_by_key(|place| place.rank != self.block.rank);
        for place in places {
            self.issue_signalling(pc, thread, (place, Signal::Arrival), after)?;
            self.commit(thread, Queue::TensorCore);
        }
        Ok(())
    }
}

/// Each block's part of A and of B, from an instruction descriptor.
fn operands(descriptor: u64, elements: Elements, pair: bool) -> [Matrix; 2] {
    let field = |at: u32, bits: u32| (descriptor >> at) as u32 % (1 << bits);
    let (element_bits, depth) = match elements {
        Elements::Tf32 => (32, ROW_BITS / 32),
        Elements::F16 => (16, ROW_BITS / 16),
        Elements::Bytes => (8, ROW_BITS / 8),
        Elements::Nibbles => (4, if field(31, 1) == 1 { 96 } else { ROW_BITS / 4 }),
    };
    let matrix = |rows: u32, depth, transposed| Matrix {
        rows: rows >> u32::from(pair),
        depth,
        element_bits,
        is_transposed: field(transposed, 1) == 1,
    };
    [matrix(field(24, 5) * 16, depth, 15), matrix(field(17, 6) * 8, depth << field(2, 1), 16)]
}
