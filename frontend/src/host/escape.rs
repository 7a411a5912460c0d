//! Where the address of a variable, an allocation or a function can go.
//!
//! The address is followed forwards through registers, calls and the memory that holds it, in any order and with all
//! the fields of an object as one. Where it cannot be followed, the object is lost, and any pointer may lead to it.
//!
//! Blind spot: an address that is turned into text and back.

use cufix_ir::Ty;
use rustc_hash::FxHashSet;

use super::library;
use super::program::{Callee, Callers, Program};
use crate::llvm::{Kind, Opcode, Value};
use crate::names;

/// Stands for this many pointers or more.
const MAX_DEPTH: u8 = 4;
const MAX_STEPS: usize = 20_000;

/// What is done with an address.
#[derive(Default)]
pub struct Uses {
    /// The values that may point into the object.
    pub aliases: FxHashSet<Value>,
    /// The instructions that may write through one of them.
    pub writers: Vec<Value>,
    /// The calls out of sight that are handed memory which holds the address.
    pub handed: FxHashSet<Value>,
    /// The functions that can write it although no argument of theirs points at it.
    pub writing: FxHashSet<Value>,
    /// Something other than the object's own name, with offsets, may point into it.
    pub is_copied: bool,
    /// It went where it cannot be followed, so `aliases` and `writers` are not whole.
    pub is_lost: bool,
    /// A kernel or a function out of sight was handed it, and may have kept it.
    pub is_kept: bool,
    /// Other files can name the object, or memory that holds its address.
    pub is_exported: bool,
    /// Code that was not read may do so.
    pub is_named_outside: bool,
}

struct Tracker<'a> {
    program: &'a Program,
    uses: Uses,
    /// Each value with the number of loads that lead from it to the address.
    work: Vec<(Value, u8)>,
    is_stored: bool,
}

pub fn trace(program: &Program, object: Value) -> Uses {
    let mut tracker = Tracker { program, uses: Uses::default(), work: Vec::new(), is_stored: false };
    tracker.start(object, 0);
    let mut seen = FxHashSet::default();
    while let Some((value, depth)) = tracker.work.pop() {
        if seen.len() > MAX_STEPS {
            tracker.uses.is_lost = true;
            break;
        } else if seen.insert((value, depth)) {
            tracker.uses.aliases.extend((depth == 0).then_some(value));
            value.users().into_iter().for_each(|user| tracker.follow(value, depth, user));
        }
    }
    let Tracker { mut uses, is_stored, .. } = tracker;
    uses.is_copied |= uses.is_lost || uses.is_kept;
    if is_stored || object.is_global() {
        // A local that is written under its own name belongs to the call that is running.
        let by_name = |writer: Value| {
            object.opcode() == Some(Opcode::LLVMAlloca)
                && writer.function() == object.function()
                && writer.opcode() == Some(Opcode::LLVMStore)
                && writer.operand(1).without_offsets() == object
        };
        let writers = uses.writers.iter().filter(|&&writer| !by_name(writer));
        uses.writing = program.with_callers(writers.map(|writer| writer.function()));
    }
    uses
}

/// Whether a register of this type can hold an address.
fn can_hold(value: Value) -> bool {
    matches!(value.ty().scalar(), None | Some(Ty::Ptr | Ty::I64))
}

impl Tracker<'_> {
    fn start(&mut self, object: Value, depth: u8) {
        let (program, depth) = (self.program, depth.min(MAX_DEPTH));
        if !object.is_global() && !object.is_function() {
            return self.work.push((object, depth));
        }
        let object = program.resolve(object);
        self.work.extend(program.declarations(object).into_iter().map(|declaration| (declaration, depth)));
        if object.is_global() && !object.name().starts_with("llvm.") {
            self.uses.is_exported |= object.is_exported();
            self.uses.is_named_outside |= (object.is_exported()
                && (program.has_unread_code || object.is_declaration()))
                || program.left_out.contains(&names::variable(&object.name()));
        }
    }

    fn copy(&mut self, to: Value, depth: u8) {
        self.uses.is_copied = true;
        self.work.push((to, depth));
    }

    fn follow(&mut self, value: Value, depth: u8, user: Value) {
        use Opcode::*;
        let Some(opcode) = user.opcode() else {
            return match user.kind() {
                Kind::LLVMGlobalVariableValueKind => {
                    (self.is_stored, self.uses.is_copied) = (true, true);
                    self.start(user, depth + 1)
                }
                Kind::LLVMFunctionValueKind => {}
                _ => self.copy(user, depth),
            };
        };
        let is_address = |at: u32| user.operand(at).opcode() == Some(LLVMPtrToInt);
        match opcode {
            LLVMGetElementPtr if user.operand(0) == value => self.work.push((user, depth)),
            LLVMLoad => self.read(user, depth),
            LLVMStore | LLVMAtomicRMW | LLVMAtomicCmpXchg => {
                let address = usize::from(opcode == LLVMStore);
                for (index, _) in user.operands().iter().enumerate().filter(|(_, operand)| **operand == value) {
                    if index != address {
                        self.store(user.operand(address as u32), depth + 1);
                    } else if depth == 0 {
                        self.uses.writers.push(user);
                    } else if opcode != LLVMStore {
                        self.read(user, depth);
                    }
                }
            }
            LLVMCall | LLVMInvoke => {
                for (index, _) in user.arguments().iter().enumerate().filter(|(_, argument)| **argument == value) {
                    self.pass(user, index, depth);
                }
            }
            LLVMRet => {
                let (calls, callers) = self.program.callers(user.function());
                self.is_stored = true;
                self.uses.is_lost |= callers != Callers::Seen;
                calls.into_iter().for_each(|call| self.copy(call, depth));
            }
            // Arithmetic is not followed to its end, but some pointer may come of it.
            LLVMPtrToInt => {
                self.uses.is_kept |= self.program.computes_pointers;
                self.copy(user, depth)
            }
            // A distance, an index or a count.
            LLVMSub if is_address(0) && is_address(1) => {}
            LLVMGetElementPtr | LLVMICmp | LLVMSwitch | LLVMAlloca | LLVMMul | LLVMSDiv | LLVMSRem | LLVMURem => {}
            _ if can_hold(user) => self.copy(user, depth),
            _ => {}
        }
    }

    fn read(&mut self, result: Value, depth: u8) {
        if depth > 0 && can_hold(result) {
            self.work.push((result, depth - 1));
            self.work.extend((depth == MAX_DEPTH).then_some((result, depth)));
        } else if depth > 0 && result.ty().scalar() == Some(Ty::Int(8)) {
            // A copy that goes byte by byte.
            let stores = result.users().into_iter().filter(|user| user.opcode() == Some(Opcode::LLVMStore));
            stores.for_each(|store| self.store(store.operand(1), depth));
        }
    }

    /// Goes on from each object that `pointer` may point into.
    fn store(&mut self, pointer: Value, depth: u8) {
        (self.is_stored, self.uses.is_copied) = (true, true);
        let (mut work, mut seen) = (vec![pointer], FxHashSet::default());
        while let Some(base) = work.pop().map(Value::without_offsets) {
            match base.opcode() {
                _ if !seen.insert(base) || (base.is_null() && !base.is_global()) => {}
                _ if seen.len() > 64 => return self.uses.is_lost = true,
                Some(Opcode::LLVMPHI) => work.extend(base.operands()),
                Some(Opcode::LLVMSelect) => work.extend(&base.operands()[1..]),
                Some(Opcode::LLVMAlloca) => self.start(base, depth),
                Some(_) if base.is_call() && self.program.callee(base) == Callee::Allocator => self.start(base, depth),
                None if base.is_global() => self.start(base, depth),
                None if base.kind() == Kind::LLVMArgumentValueKind => {
                    let (function, index) = base.position_as_param();
                    let (calls, callers) = self.program.callers(function);
                    self.uses.is_lost |= callers != Callers::Seen;
                    work.extend(calls.into_iter().filter_map(|call| call.arguments().get(index).copied()));
                }
                _ => self.uses.is_lost = true,
            }
        }
    }

    fn pass(&mut self, call: Value, index: usize, depth: u8) {
        let (callee, is_copy) = (self.program.callee(call), call.passes_by_value(index));
        // A struct that is passed by value hands over what it holds, and not its own address.
        let handed = if is_copy { depth.checked_sub(1) } else { Some(depth) };
        match (callee, handed) {
            (Callee::Body(function), _) => match function.params().get(index) {
                Some(&param) => self.copy(param, depth),
                None => self.uses.is_lost = true,
            },
            (_, None) | (Callee::Allocator, _) => {}
            (Callee::Known(model), _) => {
                if depth == 0 && model.writes(index) {
                    self.uses.writers.push(call);
                    self.uses.is_kept |= model.is_deferred;
                } else if depth > 0 && index > 0 && model.copies {
                    self.store(call.operand(0), depth);
                } else if index == 0 && model.marks_end {
                    self.store(call.operand(1), depth + 1);
                }
                if call.ty().scalar() == Some(Ty::Ptr) {
                    self.copy(call, depth);
                }
            }
            (Callee::Launch, Some(handed)) => {
                let symbol = call.called_function().map(Value::name).unwrap_or_default();
                let is_argument = library::launch_indirection(&symbol).is_some_and(|needed| handed >= needed);
                self.uses.is_kept |= is_argument;
                self.uses.writers.extend((is_argument || (depth == 0 && index == 0)).then_some(call));
            }
            (Callee::Library | Callee::Unseen | Callee::Indirect | Callee::ReturnsTwice, _) => {
                self.uses.is_kept = true;
                self.uses.writers.push(call);
                self.uses.handed.extend((depth > 0).then_some(call));
            }
        }
    }
}
