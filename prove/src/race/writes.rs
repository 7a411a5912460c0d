//! The thread's writes to the arrays that are followed, and the loads from private arrays that they answer.
//!
//! Blind spot: an array that a summarised loop writes is unknown at the start of each iteration and after the loop.

use cufix_ir::address::{ObjectId, Region};
use cufix_ir::{InstId, Op, Operand, Space, Ty};

use super::conflicts::share_byte;
use super::recorder::{Recorder, Source, Stored, Write};
use crate::exec::{Context, Word};
use crate::logic::{Fact, Level, Term};

/// A load looks no farther back than this many writes that may reach it.
const MOST_WRITES: usize = 40;

impl Recorder<'_> {
    pub fn note_write(&mut self, cx: &mut Context, id: InstId, guard: Fact) {
        let slice = self.setup.slice;
        let inst = slice.program.kernel.inst(id);
        for (&object, _) in slice.followed.writers.iter().filter(|(_, writers)| writers.contains(&id)) {
            let stored = inst.op.writes().and_then(|to| {
                slice.program.provenance.of(inst.args[to]).only().filter(|&it| it == Region::Object(object))?;
                let address = self.unsigned(cx, inst.args[to], Ty::Ptr);
                let (length, source) = match inst.op {
                    Op::Store(ty, _) => (
                        cx.terms.constant(ty.bytes().into()),
                        Source::Value(self.thread.value(cx, inst.args[1], ty), ty),
                    ),
                    Op::Set if inst.args[1] == Operand::Const(0) => {
                        (self.unsigned(cx, inst.args[2], Ty::Ptr), Source::Zeros)
                    }
                    Op::Copy(_) => (
                        self.unsigned(cx, inst.args[2], Ty::Ptr),
                        Source::Copy(self.unsigned(cx, inst.args[1], Ty::Ptr)),
                    ),
                    _ => return None,
                };
                Some(Stored { address, length, source })
            });
            self.writes.push(Write { object, guard, stored });
        }
    }

    /// For the start of an arbitrary iteration of the loop, and for its end.
    pub fn forget_writes_of(&mut self, index: usize) {
        self.memory.clear();
        let forgotten = self.private_arrays_of(index).into_iter();
        self.writes.extend(forgotten.map(|object| Write { object, guard: Fact::TRUE, stored: None }));
    }

    pub fn fills_private_array(&self, index: usize) -> bool {
        !self.private_arrays_of(index).is_empty()
    }

    /// The followed ones that the loop may write.
    fn private_arrays_of(&self, index: usize) -> Vec<ObjectId> {
        let (kernel, writers) = (self.setup.regions.kernel, &self.setup.slice.followed.writers);
        let written = writers.iter().filter(|(_, own)| own.iter().any(|it| kernel.loops[index].contains(it.block)));
        written.map(|(&object, _)| object).filter(|&object| kernel.object(object).space == Space::Local).collect()
    }

    /// The value is right wherever `guard` holds.
    pub fn load_private(&self, cx: &mut Context, object: ObjectId, address: Term, ty: Ty, guard: Fact) -> Word {
        let (unknown, length) = (self.arbitrary(cx, ty, Level::Thread), cx.terms.constant(ty.bytes().into()));
        let mut latest_first = Vec::new();
        for write in self.writes.iter().rev().filter(|write| write.object == object) {
            let is_sure = cx.terms.and(guard, !write.guard) == Fact::FALSE;
            let (touches, value) = match write.stored {
                Some(stored) => {
                    let touches = share_byte(&mut cx.terms, [stored.address, stored.length], [address, length]);
                    if touches == Fact::FALSE {
                        continue;
                    }
                    (touches, self.value_in(cx, stored, address, ty, unknown))
                }
                None => (Fact::TRUE, unknown),
            };
            let decides = cx.terms.and(touches, if is_sure { Fact::TRUE } else { write.guard });
            latest_first.push((decides, value));
            if decides == Fact::TRUE || latest_first.len() == MOST_WRITES {
                break;
            }
        }
        latest_first.into_iter().rev().fold(unknown, |older, (decides, value)| cx.choose(decides, value, older, ty))
    }

    /// What a load that touches the stored bytes gives: `unknown` unless it lies wholly within them.
    fn value_in(&self, cx: &mut Context, stored: Stored, address: Term, ty: Ty, unknown: Word) -> Word {
        let (offset, past) =
            (cx.terms.sub(address, stored.address), cx.terms.offset(stored.length, 1 - i128::from(ty.bytes())));
        let value = match stored.source {
            Source::Value(value, own) if own == ty => value,
            Source::Value(..) => unknown,
            Source::Zeros => cx.word(0, ty),
            Source::Copy(from) => {
                let from = cx.terms.add(from, offset);
                self.load_constant(cx, from, ty, unknown)
            }
        };
        let is_aligned = cx.terms.content(offset) % i128::from(ty.bytes()) == 0;
        let is_whole = is_aligned && cx.terms.value(stored.length).is_some_and(|it| it % i128::from(ty.bytes()) == 0);
        let is_inside = if is_whole { Fact::TRUE } else { cx.terms.between(offset, Term::ZERO, past) };
        cx.choose(is_inside, value, unknown, ty)
    }
}
