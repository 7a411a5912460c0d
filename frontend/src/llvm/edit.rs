//! Changes to a module. The rules of [`crate::llvm`] on live handles hold here too.

use std::ffi::{CStr, CString};

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage};

use super::{Layout, Type, Value, attribute_kind};

/// Adds instructions ahead of one instruction. The caller passes operands of the types that LLVM's IR requires.
pub struct Inserter {
    builder: LLVMBuilderRef,
    context: LLVMContextRef,
    module: LLVMModuleRef,
}

macro_rules! builders {
    ($($(#[$doc:meta])* $name:ident($it:ident $(, $arg:ident: $ty:ty)*) = $body:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self, $($arg: $ty),*) -> Value {
            let $it = self;
            // SAFETY: the builder lives as long as `self` and stands in a block, the operands are live, and each name
            // ends in a NUL.
            Value(unsafe { $body })
        }
    )*};
}

impl Inserter {
    pub fn before(inst: Value) -> Inserter {
        assert!(inst.is_instruction());
        // SAFETY: `inst` is a live instruction, so it has a function, a module and a context. `drop` frees the builder.
        unsafe {
            let module = LLVMGetGlobalParent(inst.function().0);
            let context = LLVMGetModuleContext(module);
            let builder = LLVMCreateBuilderInContext(context);
            LLVMPositionBuilderBefore(builder, inst.0);
            Inserter { builder, context, module }
        }
    }

    /// `inst` is not a terminator.
    pub fn after(inst: Value) -> Inserter {
        Inserter::before(inst.next_instruction().expect("only a terminator ends a block"))
    }

    builders! {
        integer(it, bits: u32, value: u64) = LLVMConstInt(LLVMIntTypeInContext(it.context, bits), value, 0);
        pointer(it, address: u64) = LLVMConstIntToPtr(it.integer(64, address).0, LLVMPointerTypeInContext(it.context, 0));
        /// A byte that another module defines.
        external(it, name: &CStr) = Value::real(LLVMGetNamedGlobal(it.module, name.as_ptr()))
            .map_or_else(|| LLVMAddGlobal(it.module, LLVMInt8TypeInContext(it.context), name.as_ptr()), |known| known.0);
        /// Any one value of the type.
        arbitrary(it, ty: Type) = LLVMBuildFreeze(it.builder, LLVMGetPoison(ty.0), c"".as_ptr());
        alloca(it, ty: Type) = LLVMBuildAlloca(it.builder, ty.0, c"".as_ptr());
        store(it, value: Value, to: Value) = LLVMBuildStore(it.builder, value.0, to.0);
        copy(it, to: Value, from: Value, bytes: Value) = LLVMBuildMemCpy(it.builder, to.0, 1, from.0, 1, bytes.0);
        fill(it, to: Value, byte: Value, bytes: Value) = LLVMBuildMemSet(it.builder, to.0, byte.0, bytes.0, 1);
        /// Calls `ptr name(...)`, which is declared if need be.
        call(it, name: &CStr, argument: Option<Value>) = {
            let ty = LLVMFunctionType(LLVMPointerTypeInContext(it.context, 0), std::ptr::null_mut(), 0, 1);
            let known = Value::real(LLVMGetNamedFunction(it.module, name.as_ptr()));
            let function = known.map_or_else(|| LLVMAddFunction(it.module, name.as_ptr(), ty), |known| known.0);
            let mut arguments = Vec::from_iter(argument.map(|argument| argument.0));
            LLVMBuildCall2(it.builder, ty, function, arguments.as_mut_ptr(), arguments.len() as u32, c"".as_ptr())
        };
    }
}

impl Drop for Inserter {
    fn drop(&mut self) {
        // SAFETY: `before` made the builder, and nothing else holds it.
        unsafe { LLVMDisposeBuilder(self.builder) }
    }
}

impl Value {
    /// Puts `*first = name(argument)` before a call, which is then handed null for its `first` argument.
    pub fn store_through_first_argument(self, name: &str, argument: Option<Value>) {
        let (name, first) = (CString::new(name).expect("function names hold no NUL"), self.operand(0));
        let inserter = Inserter::before(self);
        let null = inserter.pointer(0);
        if first.ty() == null.ty() {
            inserter.store(inserter.call(&name, argument), first);
            // SAFETY: the instruction has this operand, and the new one has its type.
            unsafe { LLVMSetOperand(self.0, 0, null.0) }
        }
    }

    /// Makes a call go to the function of this name, which is declared if need be.
    pub fn redirect(self, name: &str) {
        assert!(self.is_call());
        let name = CString::new(name).expect("function names hold no NUL");
        // SAFETY: this is a live call, whose last operand is its callee, and `name` ends in a NUL.
        unsafe {
            let module = LLVMGetGlobalParent(self.function().0);
            let known = Value::real(LLVMGetNamedFunction(module, name.as_ptr()));
            let function =
                known.map_or_else(|| LLVMAddFunction(module, name.as_ptr(), self.called_type().0), |it| it.0);
            LLVMSetOperand(self.0, LLVMGetNumOperands(self.0) as u32 - 1, function);
        }
    }

    /// Makes the function work on a copy of a struct that it takes by value, which `sroa` can then split.
    pub fn copy_param(self, index: usize, ty: Type, layout: Layout) {
        let (inserter, param) = (Inserter::before(self.blocks()[0].instructions()[0]), self.params()[index]);
        let copy = inserter.alloca(ty);
        param.replace_uses_with(copy);
        inserter.copy(copy, param, inserter.integer(64, layout.size(ty)));
    }

    pub fn replace_uses_with(self, new: Value) {
        debug_assert!(self != new && self.ty() == new.ty());
        // SAFETY: both values are live, and callers pass another value of the same type.
        unsafe { LLVMReplaceAllUsesWith(self.0, new.0) }
    }

    pub fn set_inlined(self, inlined: bool) {
        assert!(self.is_function());
        // SAFETY: this is a live function, and the new attribute is made in its context.
        unsafe {
            for name in ["noinline", "optnone", "alwaysinline"] {
                LLVMRemoveEnumAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute_kind(name));
            }
            let kind = attribute_kind(if inlined { "alwaysinline" } else { "noinline" });
            let attribute = LLVMCreateEnumAttribute(LLVMGetTypeContext(self.ty().0), kind, 0);
            LLVMAddAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute);
        }
    }

    /// Lets `globaldce` drop the function when nothing uses it, or keeps it from doing so.
    pub fn set_exported(self, exported: bool) {
        assert!(self.is_function());
        let linkage = if exported { LLVMLinkage::LLVMExternalLinkage } else { LLVMLinkage::LLVMInternalLinkage };
        // SAFETY: this is a live function, and a null comdat means none.
        unsafe {
            LLVMSetLinkage(self.0, linkage);
            inkwell::llvm_sys::comdat::LLVMSetComdat(self.0, std::ptr::null_mut());
        }
    }

    /// Deletes a global variable or an instruction that nothing uses. Its handle is no longer live.
    pub fn delete(self) {
        debug_assert!((self.is_global() || self.is_instruction()) && self.users().is_empty());
        // SAFETY: callers pass a live value of one of these two kinds, and no other value refers to it.
        unsafe { if self.is_global() { LLVMDeleteGlobal(self.0) } else { LLVMInstructionEraseFromParent(self.0) } }
    }
}
