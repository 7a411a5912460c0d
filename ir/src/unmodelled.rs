//! The kinds of code that cufix has no model of.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::address::SHARED_WINDOWS;

/// Shown as a noun phrase, to follow "no model of".
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unmodelled {
    /// A function with no definition, which is handed no pointer.
    ExternalFunction(String),
    /// A function with no definition, which is handed a pointer.
    ExternalCall(String),
    /// A function pointer that may lead to a function of another file.
    ExternalPointer,
    /// A function pointer that leads to none of the functions whose address is taken.
    UnknownCallee,
    /// The LLVM instruction with this opcode.
    Instruction(String),
    /// This inline PTX instruction.
    Ptx(String),
    /// This instruction of an AMD GPU, in inline assembly.
    Gcn(String),
    LibraryFunction(String),
    UnusualAtomic,
    /// A statement that was blanked because it did not compile.
    CompileError,
    /// Lowering panicked.
    InternalError,
    /// More than this many instructions.
    TooManyInstructions(usize),
    TooManySharedVariables,
    /// A parameter of more than this many bytes.
    HugeParameter(u64),
    /// A local array of this many bytes.
    HugeLocalArray(u64),
    /// Nothing tells how many bytes a tensor copy moves.
    UnknownBox,
    /// Nothing tells which shared variable a matrix descriptor names, or its fields have no meaning.
    UnknownDescriptor,
    /// An operation on another block's shared memory that cufix cannot follow.
    RemoteAccess,
}

impl fmt::Display for Unmodelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Unmodelled::ExternalFunction(name) => write!(f, "`{name}`, which has no definition here"),
            Unmodelled::ExternalCall(name) => write!(f, "a call of `{name}`, which has no definition here"),
            Unmodelled::ExternalPointer => f.write_str("a function pointer that may lead to another file"),
            Unmodelled::UnknownCallee => f.write_str("a call through a pointer to a function that is not defined here"),
            Unmodelled::Instruction(opcode) => write!(f, "the instruction {opcode}"),
            Unmodelled::Ptx(text) => write!(f, "the PTX instruction `{text}`"),
            Unmodelled::Gcn(text) => write!(f, "the inline assembly `{text}` on an AMD GPU"),
            Unmodelled::LibraryFunction(name) => write!(f, "the library function `{name}`"),
            Unmodelled::UnknownBox => f.write_str("a tensor copy whose box is unknown"),
            Unmodelled::UnknownDescriptor => f.write_str("a matrix descriptor that names no one shared variable"),
            Unmodelled::RemoteAccess => f.write_str("this use of another block's shared memory"),
            Unmodelled::UnusualAtomic => f.write_str("an atomic operation of an unusual kind or width"),
            Unmodelled::CompileError => f.write_str("a statement that did not compile"),
            Unmodelled::InternalError => f.write_str("code that made cufix fail"),
            Unmodelled::TooManyInstructions(most) => write!(f, "more than {most} instructions once calls are inlined"),
            Unmodelled::TooManySharedVariables => write!(f, "more than {SHARED_WINDOWS} shared variables"),
            Unmodelled::HugeParameter(most) => write!(f, "a parameter over CUDA's limit of {most} bytes"),
            Unmodelled::HugeLocalArray(bytes) => write!(f, "a local array of {bytes} bytes in each thread"),
        }
    }
}
