//! The registers of a block's threads. A value that all of them share is held once.

use std::ops::Range;

use cufix_ir::{BinOp, Cast, Compare, Math, Pure, Ty};

use super::lanes::Lanes;
use super::program::{Program, Slot};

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
}

#[inline(always)]
fn apply(runs: &[Range<usize>], out: &mut [u64], [a, b, c]: [&[u64]; 3], function: impl Fn(u64, u64, u64) -> u64) {
    for run in runs {
        let inputs = a[run.clone()].iter().zip(&b[run.clone()]).zip(&c[run.clone()]);
        for (result, ((&a, &b), &c)) in out[run.clone()].iter_mut().zip(inputs) {
            *result = function(a, b, c);
        }
    }
}

/// Gives the common operations a loop of their own, which the compiler vectorises.
#[inline(never)]
fn evaluate(op: Pure, runs: &[Range<usize>], out: &mut [u64], args: [&[u64]; 3]) {
    macro_rules! specialise {
        ($($family:ident($($how:path, $ty:path $(, $to:path)?);*))*) => {
            match op {
                $($(Pure::$family($how, $ty $(, $to)?) => apply(runs, out, args, |a, b, c| Pure::$family($how, $ty $(, $to)?).eval(a, b, c)),)*)*
                Pure::Select(_) => apply(runs, out, args, |a, b, c| if a != 0 { b } else { c }),
                Pure::Offset(I32, scale) => apply(runs, out, args, |a, b, _| Pure::Offset(I32, scale).eval(a, b, 0)),
                Pure::Offset(I64, scale) => apply(runs, out, args, |a, b, _| Pure::Offset(I64, scale).eval(a, b, 0)),
                _ => apply(runs, out, args, |a, b, c| op.eval(a, b, c)),
            }
        };
    }
    use {BinOp::*, Cast::*, Compare::*, Ty::F32, Ty::F64};
    const I32: Ty = Ty::I32;
    const I64: Ty = Ty::I64;
    specialise! {
        Bin(Add, I32; Sub, I32; Mul, I32; And, I32; Or, I32; Xor, I32; Shl, I32; LShr, I32; AShr, I32; SMin, I32)
        Bin(Add, I64; Mul, I64; Add, F32; Sub, F32; Mul, F32; SMax, F32; Add, F64; Sub, F64; Mul, F64)
        Cmp(Eq, I32; Ne, I32; SLt, I32; SLe, I32; ULt, I32; SLt, I64; ULt, I64; SLt, F32)
        Cast(Signed, I32, I64; Unsigned, I32, I64; Unsigned, I64, I32)
        Math(Math::Fma, F32)
    }
}

impl Registers {
    pub fn new(program: &Program, threads: usize) -> Registers {
        let mut slots = vec![Register { shared: Some(0), each: Vec::new() }; program.slot_count];
        program.constants.iter().for_each(|&(slot, value)| slots[slot.index()].shared = Some(value));
        Registers {
            slots,
            first_temporary: program.first_temporary,
            threads,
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

    /// Lends out a slot's values for the active threads to set; [`Registers::put`] takes them back.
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
        let shared = [0, 1, 2].map(|at| args.get(at).map_or(Some(0), |&slot| self.shared(slot)));
        if let [Some(a), Some(b), Some(c)] = shared {
            self.set(to, active, op.eval(a, b, c));
            return 1;
        }
        let mut each = self.take(to, active);
        let span = active.runs[0].start..active.runs[active.runs.len() - 1].end;
        for (spread, value) in
            self.spread.iter_mut().zip(shared).take(if matches!(op, Pure::Opaque(..)) { 3 } else { args.len() })
        {
            value.inspect(|&value| spread[span.clone()].fill(value));
        }
        let inputs = [0, 1, 2]
            .map(|at| if shared[at].is_some() { &self.spread[at][..] } else { &self.slots[args[at].index()].each[..] });
        evaluate(if let Pure::Exact(op, ty) = op { Pure::Bin(op, ty) } else { op }, &active.runs, &mut each, inputs);
        self.put(to, each);
        active.count
    }

    /// The active threads for which the slot is not zero.
    pub fn holding(&self, slot: Slot, active: &Active) -> Lanes {
        let register = &self.slots[slot.index()];
        if let Some(value) = register.shared {
            return if value != 0 { active.lanes } else { Lanes::default() };
        }
        let mut lanes = active.lanes;
        for (word, values) in lanes.0.iter_mut().zip(register.each.chunks(32)).filter(|(word, _)| **word != 0) {
            *word &= values.iter().enumerate().fold(0, |bits, (lane, &value)| bits | u32::from(value != 0) << lane);
        }
        lanes
    }
}
