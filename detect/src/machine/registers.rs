//! The registers of a block's threads. A value that all of them share is held once.

use std::ops::Range;

use cufix_ir::{BinOp, Pure, Ty};

use super::lanes::Lanes;
use super::program::{Program, Slot};
use super::vector;

/// The threads that run the current instruction.
#[derive(Default)]
pub struct Active {
    pub lanes: Lanes,
    pub runs: Vec<Range<usize>>,
    pub count: usize,
    /// No other thread will run again, so no other thread's registers matter.
    pub alone: bool,
}

impl Active {
    pub fn set(&mut self, lanes: Lanes, live: Lanes) {
        if lanes != self.lanes {
            lanes.write_runs(&mut self.runs);
            (self.lanes, self.count) = (lanes, lanes.count());
        }
        self.alone = lanes == live;
    }

    /// From the first active thread to the last.
    pub fn span(&self) -> Range<usize> {
        self.runs[0].start..self.runs[self.runs.len() - 1].end
    }

    pub fn threads(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.runs.iter().cloned().flatten()
    }
}

#[derive(Clone, Default)]
struct Register {
    shared: Option<u64>,
    each: Vec<u64>,
}

pub struct Registers {
    slots: Vec<Register>,
    /// Slots from here on hold nothing while their threads wait.
    first_temporary: usize,
    threads: usize,
    spread: [Vec<u64>; 3],
    spare: Vec<Vec<u64>>,
}

impl Registers {
    pub fn new(program: &Program, threads: usize) -> Registers {
        let mut slots = vec![Register { shared: Some(0), each: Vec::new() }; program.slot_count];
        program.constants.iter().for_each(|&(slot, value)| slots[slot.index()].shared = Some(value));
        Registers {
            slots,
            first_temporary: program.first_temporary,
            threads,
            spare: Vec::new(),
            spread: [(); 3].map(|()| vec![0; threads]),
        }
    }

    #[inline]
    pub fn get(&self, slot: Slot, thread: usize) -> u64 {
        let register = &self.slots[slot.index()];
        register.shared.unwrap_or_else(|| register.each[thread])
    }

    #[inline]
    pub fn shared(&self, slot: Slot) -> Option<u64> {
        self.slots[slot.index()].shared
    }

    fn is_free(&self, slot: Slot, active: &Active) -> bool {
        active.alone || slot.index() >= self.first_temporary
    }

    /// Takes out a slot's values for the active threads to set; [`Registers::put`] takes them back.
    pub fn take(&mut self, slot: Slot, active: &Active) -> Vec<u64> {
        let is_free = self.is_free(slot, active);
        let register = &mut self.slots[slot.index()];
        let mut each = std::mem::take(&mut register.each);
        each.resize(self.threads, 0);
        if let Some(value) = register.shared.filter(|_| !is_free) {
            each.fill(value);
        }
        each
    }

    pub fn put(&mut self, slot: Slot, each: Vec<u64>) {
        self.slots[slot.index()] = Register { shared: None, each };
    }

    /// A copy of the active threads' values, in a buffer that [`Registers::recycle`] keeps for the next time.
    pub fn copy_out(&mut self, slot: Slot, active: &Active) -> Vec<u64> {
        let (mut copy, span) = (self.spare.pop().unwrap_or_else(|| vec![0; self.threads]), active.span());
        match &self.slots[slot.index()] {
            Register { shared: Some(value), .. } => copy[span].fill(*value),
            Register { each, .. } => copy[span.clone()].copy_from_slice(&each[span]),
        }
        copy
    }

    pub fn recycle(&mut self, copy: Vec<u64>) {
        self.spare.push(copy);
    }

    pub fn set(&mut self, slot: Slot, active: &Active, value: u64) {
        if self.is_free(slot, active) {
            self.slots[slot.index()].shared = Some(value);
        } else if self.shared(slot) != Some(value) {
            self.set_each(slot, active, |_| value);
        }
    }

    pub fn set_each(&mut self, slot: Slot, active: &Active, mut value: impl FnMut(usize) -> u64) {
        let mut each = self.take(slot, active);
        active.threads().for_each(|thread| each[thread] = value(thread));
        self.put(slot, each);
    }

    pub fn copy(&mut self, to: Slot, from: Slot, active: &Active) {
        if let Some(value) = self.shared(from) {
            return self.set(to, active, value);
        }
        let mut each = self.take(to, active);
        active
            .runs
            .iter()
            .for_each(|run| each[run.clone()].copy_from_slice(&self.slots[from.index()].each[run.clone()]));
        self.put(to, each);
    }

    /// Gives the number of values that it worked out.
    pub fn compute(&mut self, op: Pure, to: Slot, args: &[Slot], active: &Active) -> usize {
        let shared = |at: usize| args.get(at).map_or(Some(0), |&slot| self.shared(slot));
        let shared = [shared(0), shared(1), shared(2)];
        if let [Some(a), Some(b), Some(c)] = shared {
            self.set(to, active, op.eval(a, b, c));
            return 1;
        }
        let (mut each, span) = (self.take(to, active), active.span());
        // Every operation is total, so one long loop can also serve lanes whose values nobody reads.
        let runs =
            if self.is_free(to, active) && active.count * 4 > span.len() { &[span.clone()][..] } else { &active.runs };
        if let (Pure::Bin(op @ (BinOp::SDiv | BinOp::SRem), Ty::I32), [None, Some(divisor), _]) = (op, shared)
            && divisor.is_power_of_two()
            && divisor < 1 << 31
        {
            vector::divide_by_power(op, runs, &mut each, &self.slots[args[0].index()].each, divisor.ilog2());
            self.put(to, each);
            return active.count;
        }
        let used = if matches!(op, Pure::Opaque(..)) { 3 } else { args.len() };
        for (spread, value) in self.spread.iter_mut().zip(shared).take(used) {
            value.inspect(|&value| vector::fill(&mut spread[span.clone()], value));
        }
        let input =
            |at: usize| if shared[at].is_some() { &self.spread[at] } else { &self.slots[args[at].index()].each };
        vector::evaluate(op, runs, &mut each, [input(0), input(1), input(2)]);
        self.put(to, each);
        active.count
    }

    /// The active threads for which the slot is not zero.
    pub fn nonzero_lanes(&self, slot: Slot, active: &Active) -> Lanes {
        let register = &self.slots[slot.index()];
        if let Some(value) = register.shared {
            return if value != 0 { active.lanes } else { Lanes::default() };
        }
        let mut lanes = active.lanes;
        vector::keep_nonzero(&mut lanes.0, &register.each);
        lanes
    }
}
