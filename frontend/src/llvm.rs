//! A thin reading layer over LLVM's C interface, for the parts that inkwell does not reach.
//!
//! A [`Value`] or [`Type`] is valid while its module lives, and none leaves the function that loaded it.

pub mod undefined;

use std::ffi::{CString, c_char};

use inkwell::context::Context;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::target::*;
use inkwell::llvm_sys::transforms::pass_builder::*;
pub use inkwell::llvm_sys::{
    LLVMAtomicOrdering as Ordering, LLVMAtomicRMWBinOp as RmwOp, LLVMIntPredicate as IntPredicate,
    LLVMOpcode as Opcode, LLVMRealPredicate as RealPredicate, LLVMValueKind as Kind,
};
use inkwell::llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage, LLVMTypeKind};
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;

use crate::error::CompileError;
use cufix_ir::Ty;

const PTX_KERNEL: u32 = 71;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(LLVMValueRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(LLVMTypeRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DebugLocation(LLVMMetadataRef);

#[derive(Clone, Copy)]
pub struct Layout(LLVMTargetDataRef);

pub fn load<'c>(context: &'c Context, bitcode: &[u8]) -> Result<Module<'c>, CompileError> {
    let buffer = MemoryBuffer::create_from_memory_range_copy(bitcode, "unit");
    Module::parse_bitcode_from_buffer(&buffer, context)
        .map_err(|error| CompileError::Rejected(format!("unreadable bitcode: {error}")))
}

pub fn run_passes(module: &Module, passes: &str) {
    let passes = CString::new(passes).expect("pass names hold no NUL");
    unsafe {
        let options = LLVMCreatePassBuilderOptions();
        let error = LLVMRunPasses(module.as_mut_ptr(), passes.as_ptr(), std::ptr::null_mut(), options);
        LLVMDisposePassBuilderOptions(options);
        assert!(error.is_null(), "LLVM 22 knows the passes {passes:?}");
    }
}

pub fn functions(module: &Module) -> Vec<Value> {
    chain(unsafe { LLVMGetFirstFunction(module.as_mut_ptr()) }, LLVMGetNextFunction).map(Value).collect()
}

pub fn globals(module: &Module) -> Vec<Value> {
    chain(unsafe { LLVMGetFirstGlobal(module.as_mut_ptr()) }, LLVMGetNextGlobal).map(Value).collect()
}

fn chain<T>(first: *mut T, next: unsafe extern "C" fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let real = |pointer: *mut T| (!pointer.is_null()).then_some(pointer);
    std::iter::successors(real(first), move |&item| real(unsafe { next(item) }))
}

fn text<N: Default + TryInto<usize>>(get: impl FnOnce(&mut N) -> *const c_char) -> String {
    let mut length = N::default();
    let start = get(&mut length);
    match length.try_into() {
        Ok(length @ 1..) => {
            String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start.cast(), length) }).into_owned()
        }
        _ => String::new(),
    }
}

fn attribute_kind(name: &str) -> u32 {
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

macro_rules! getters {
    ($($name:ident -> $result:ty = |$raw:ident| $body:expr;)*) => {
        $(pub fn $name(self) -> $result { let $raw = self.0; unsafe { $body } })*
    };
}

impl Value {
    fn real(raw: LLVMValueRef) -> Option<Value> {
        (!raw.is_null()).then_some(Value(raw))
    }

    getters! {
        kind -> Kind = |v| LLVMGetValueKind(v);
        ty -> Type = |v| Type(LLVMTypeOf(v));
        name -> String = |v| text(|length| LLVMGetValueName2(v, length));
        operands -> Vec<Value> = |v| (0..LLVMGetNumOperands(v) as u32).map(|at| Value(LLVMGetOperand(v, at))).collect();
        users -> Vec<Value> = |v| chain(LLVMGetFirstUse(v), LLVMGetNextUse).map(|used| Value(LLVMGetUser(used))).collect();
        // Functions and globals.
        is_declaration -> bool = |v| LLVMIsDeclaration(v) != 0;
        is_kernel -> bool = |v| LLVMGetFunctionCallConv(v) == PTX_KERNEL;
        is_constant_global -> bool = |v| LLVMIsGlobalConstant(v) != 0;
        is_externally_initialized -> bool = |v| LLVMIsExternallyInitialized(v) != 0;
        is_exported -> bool = |v| !matches!(LLVMGetLinkage(v), LLVMLinkage::LLVMInternalLinkage | LLVMLinkage::LLVMPrivateLinkage);
        // Other modules can use it without a copy of their own.
        is_visible -> bool = |v| matches!(LLVMGetLinkage(v), LLVMLinkage::LLVMExternalLinkage | LLVMLinkage::LLVMWeakODRLinkage | LLVMLinkage::LLVMWeakAnyLinkage);
        is_strong -> bool = |v| LLVMGetLinkage(v) == LLVMLinkage::LLVMExternalLinkage;
        // Another module may define it differently.
        is_interposable -> bool = |v| matches!(LLVMGetLinkage(v), LLVMLinkage::LLVMWeakAnyLinkage | LLVMLinkage::LLVMLinkOnceAnyLinkage);
        initializer -> Option<Value> = |v| Value::real(LLVMGetInitializer(v));
        value_type -> Type = |v| Type(LLVMGlobalGetValueType(v));
        params -> Vec<Value> = |v| chain(LLVMGetFirstParam(v), LLVMGetNextParam).map(Value).collect();
        blocks -> Vec<Value> = |v| chain(LLVMGetFirstBasicBlock(v), LLVMGetNextBasicBlock).map(|b| Value(LLVMBasicBlockAsValue(b))).collect();
        // Blocks.
        instructions -> Vec<Value> = |v| chain(LLVMGetFirstInstruction(LLVMValueAsBasicBlock(v)), LLVMGetNextInstruction).map(Value).collect();
        terminator -> Value = |v| Value(LLVMGetBasicBlockTerminator(LLVMValueAsBasicBlock(v)));
        // Instructions.
        block -> Value = |v| Value(LLVMBasicBlockAsValue(LLVMGetInstructionParent(v)));
        function -> Value = |v| Value(LLVMGetBasicBlockParent(LLVMGetInstructionParent(v)));
        next_instruction -> Option<Value> = |v| Value::real(LLVMGetNextInstruction(v));
        successors -> Vec<Value> = |v| (0..LLVMGetNumSuccessors(v)).map(|at| Value(LLVMBasicBlockAsValue(LLVMGetSuccessor(v, at)))).collect();
        condition -> Option<Value> = |v| (LLVMIsConditional(v) != 0).then(|| Value(LLVMGetCondition(v)));
        case_values -> Vec<u64> = |v| (1..LLVMGetNumSuccessors(v)).map(|at| Value(LLVMGetSwitchCaseValue(v, at)).integer().unwrap_or(0)).collect();
        incoming -> Vec<(Value, Value)> = |v| (0..LLVMCountIncoming(v))
            .map(|at| (Value(LLVMGetIncomingValue(v, at)), Value(LLVMBasicBlockAsValue(LLVMGetIncomingBlock(v, at))))).collect();
        callee -> Value = |v| Value(LLVMGetCalledValue(v));
        called_type -> Type = |v| Type(LLVMGetCalledFunctionType(v));
        arguments -> Vec<Value> = |v| (0..LLVMGetNumArgOperands(v)).map(|at| Value(LLVMGetOperand(v, at))).collect();
        allocated_type -> Type = |v| Type(LLVMGetAllocatedType(v));
        source_element_type -> Type = |v| Type(LLVMGetGEPSourceElementType(v));
        indices -> Vec<u32> = |v| std::slice::from_raw_parts(LLVMGetIndices(v), LLVMGetNumIndices(v) as usize).to_vec();
        shuffle_mask -> Vec<i32> = |v| (0..LLVMGetNumMaskElements(v)).map(|at| LLVMGetMaskValue(v, at)).collect();
        is_volatile -> bool = |v| LLVMGetVolatile(v) != 0;
        no_signed_wrap -> bool = |v| LLVMGetNSW(v) != 0;
        ordering -> Ordering = |v| LLVMGetOrdering(v);
        rmw_op -> RmwOp = |v| LLVMGetAtomicRMWBinOp(v);
        int_predicate -> IntPredicate = |v| LLVMGetICmpPredicate(v);
        real_predicate -> RealPredicate = |v| LLVMGetFCmpPredicate(v);
        location -> Option<DebugLocation> = |v| DebugLocation::real(LLVMInstructionGetDebugLoc(v));
        // Constants.
        is_null -> bool = |v| LLVMIsNull(v) != 0;
        real_value -> f64 = |v| LLVMConstRealGetDouble(v, &mut 0);
        string -> Option<String> = |v| (!LLVMIsAConstantDataArray(v).is_null() && LLVMIsConstantString(v) != 0)
            .then(|| text(|length| LLVMGetAsString(v, length)));
        assembly -> String = |v| text(|length| LLVMGetInlineAsmAsmString(v, length));
        constraints -> String = |v| text(|length| LLVMGetInlineAsmConstraintString(v, length));
    }

    pub fn operand(self, at: u32) -> Value {
        Value(unsafe { LLVMGetOperand(self.0, at) })
    }

    pub fn element(self, at: u32) -> Option<Value> {
        Value::real(unsafe { LLVMGetAggregateElement(self.0, at) })
    }

    /// The opcode of an instruction or a constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        match self.kind() {
            Kind::LLVMInstructionValueKind => Some(unsafe { LLVMGetInstructionOpcode(self.0) }),
            Kind::LLVMConstantExprValueKind => Some(unsafe { LLVMGetConstOpcode(self.0) }),
            _ => None,
        }
    }

    fn has_metadata(self, kind: &str) -> bool {
        unsafe {
            let context = LLVMGetTypeContext(LLVMTypeOf(self.0));
            let kind = LLVMGetMDKindIDInContext(context, kind.as_ptr().cast(), kind.len() as u32);
            !LLVMGetMetadata(self.0, kind).is_null()
        }
    }

    pub fn is_call(self) -> bool {
        matches!(self.opcode(), Some(Opcode::LLVMCall | Opcode::LLVMInvoke))
    }

    pub fn is_function(self) -> bool {
        self.kind() == Kind::LLVMFunctionValueKind
    }

    pub fn is_global(self) -> bool {
        self.kind() == Kind::LLVMGlobalVariableValueKind
    }

    pub fn is_instruction(self) -> bool {
        self.kind() == Kind::LLVMInstructionValueKind
    }

    /// The pointer that a chain of `getelementptr`s starts from.
    pub fn without_offsets(mut self) -> Value {
        while self.opcode() == Some(Opcode::LLVMGetElementPtr) {
            self = self.operand(0);
        }
        self
    }

    /// A parameter's function, and its index there.
    pub fn position_as_param(self) -> (Value, usize) {
        let function = Value(unsafe { LLVMGetParamParent(self.0) });
        (function, function.params().iter().take_while(|&&param| param != self).count())
    }

    /// The function that a call names, through an alias too.
    pub fn called_function(self) -> Option<Value> {
        let callee = self.is_call().then(|| self.callee())?;
        let callee = if callee.kind() == Kind::LLVMGlobalAliasValueKind { callee.operand(0) } else { callee };
        callee.is_function().then_some(callee)
    }

    pub fn integer(self) -> Option<u64> {
        let fits = self.kind() == Kind::LLVMConstantIntValueKind && self.ty().scalar().is_some();
        fits.then(|| unsafe { LLVMConstIntGetZExtValue(self.0) })
    }

    /// The two halves of a 128-bit constant, low first.
    pub fn wide_integer(self) -> [u64; 2] {
        let printed = unsafe { LLVMPrintValueToString(self.0) };
        let shown = unsafe { std::ffi::CStr::from_ptr(printed) }.to_string_lossy().into_owned();
        unsafe { LLVMDisposeMessage(printed) };
        let value: i128 = shown.rsplit(' ').next().and_then(|digits| digits.parse().ok()).unwrap_or(0);
        [value as u64, (value >> 64) as u64]
    }

    /// The phi nodes that start a block.
    pub fn phis(self) -> impl Iterator<Item = Value> {
        let all = chain(unsafe { LLVMGetFirstInstruction(LLVMValueAsBasicBlock(self.0)) }, LLVMGetNextInstruction);
        all.map(Value).take_while(|inst| inst.opcode() == Some(Opcode::LLVMPHI))
    }

    pub fn body(self) -> impl Iterator<Item = Value> {
        self.blocks().into_iter().flat_map(Value::instructions)
    }

    /// The calls of a function, through its aliases too.
    pub fn calls(self) -> Vec<Value> {
        let users = self.users().into_iter();
        let through = users
            .flat_map(|user| if user.kind() == Kind::LLVMGlobalAliasValueKind { user.users() } else { vec![user] });
        let mut calls: Vec<Value> = through.filter(|user| user.called_function() == Some(self)).collect();
        calls.dedup();
        calls
    }

    /// Whether a call hands over a copy of what this argument points at.
    pub fn passes_by_value(self, index: usize) -> bool {
        !unsafe { LLVMGetCallSiteEnumAttribute(self.0, index as u32 + 1, attribute_kind("byval")) }.is_null()
    }

    /// Whether a call builds its result where this argument points.
    pub fn returns_through(self, index: usize) -> bool {
        !unsafe { LLVMGetCallSiteEnumAttribute(self.0, index as u32 + 1, attribute_kind("sret")) }.is_null()
    }

    /// The size of the object that an argument refers to, if it is a reference or `this`.
    pub fn referenced_bytes(self, index: usize) -> Option<u64> {
        let found =
            unsafe { LLVMGetCallSiteEnumAttribute(self.0, index as u32 + 1, attribute_kind("dereferenceable")) };
        (!found.is_null()).then(|| unsafe { LLVMGetEnumAttributeValue(found) })
    }

    /// Puts `*first = name(argument)` before a call, which is then handed null for its `first` argument.
    pub fn store_through_first_argument(self, name: &str, argument: Option<Value>) {
        let name = CString::new(name).expect("function names hold no NUL");
        unsafe {
            let (module, first) = (LLVMGetGlobalParent(self.function().0), LLVMGetOperand(self.0, 0));
            let context = LLVMGetModuleContext(module);
            let ty = LLVMFunctionType(LLVMPointerTypeInContext(context, 0), std::ptr::null_mut(), 0, 1);
            if LLVMTypeOf(first) != LLVMGetReturnType(ty) {
                return;
            }
            let known = Value::real(LLVMGetNamedFunction(module, name.as_ptr()));
            let function = known.map_or_else(|| LLVMAddFunction(module, name.as_ptr(), ty), |known| known.0);
            let builder = LLVMCreateBuilderInContext(context);
            LLVMPositionBuilderBefore(builder, self.0);
            let mut arguments = Vec::from_iter(argument.map(|argument| argument.0));
            let count = arguments.len() as u32;
            LLVMBuildStore(
                builder,
                LLVMBuildCall2(builder, ty, function, arguments.as_mut_ptr(), count, c"".as_ptr()),
                first,
            );
            LLVMSetOperand(self.0, 0, LLVMConstNull(LLVMTypeOf(first)));
            LLVMDisposeBuilder(builder);
        }
    }

    /// Whether the function is used other than by being called.
    pub fn is_address_taken(self) -> bool {
        self.users().iter().any(|user| !user.is_call() || user.arguments().contains(&self))
    }

    /// The file and line of a function's definition.
    pub fn definition(self) -> Option<(String, u32)> {
        let program = Some(unsafe { LLVMGetSubprogram(self.0) }).filter(|program| !program.is_null())?;
        Some((file_of(program), unsafe { LLVMDISubprogramGetLine(program) }))
    }

    fn param_attribute(self, index: usize, name: &str) -> Option<LLVMAttributeRef> {
        Some(unsafe { LLVMGetEnumAttributeAtIndex(self.0, index as u32 + 1, attribute_kind(name)) })
            .filter(|found| !found.is_null())
    }

    pub fn by_value_type(self, param: usize) -> Option<Type> {
        self.param_attribute(param, "byval").map(|attribute| Type(unsafe { LLVMGetTypeAttributeValue(attribute) }))
    }

    pub fn is_restrict(self, param: usize) -> bool {
        self.param_attribute(param, "noalias").is_some()
    }

    pub fn string_attribute(self, name: &str) -> Option<String> {
        let found = unsafe {
            LLVMGetStringAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, name.as_ptr().cast(), name.len() as u32)
        };
        (!found.is_null()).then(|| text(|length| unsafe { LLVMGetStringAttributeValue(found, length) }))
    }

    /// Whether LLVM declares that the function touches no memory and involves no other thread.
    pub fn is_pure(self) -> bool {
        let attribute =
            |name| unsafe { LLVMGetEnumAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute_kind(name)) };
        let memory = attribute("memory");
        !memory.is_null() && unsafe { LLVMGetEnumAttributeValue(memory) } == 0 && attribute("convergent").is_null()
    }

    pub fn set_inlined(self, inlined: bool) {
        unsafe {
            for name in ["noinline", "optnone", "alwaysinline"] {
                LLVMRemoveEnumAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute_kind(name));
            }
            let kind = attribute_kind(if inlined { "alwaysinline" } else { "noinline" });
            let attribute = LLVMCreateEnumAttribute(LLVMGetTypeContext(LLVMTypeOf(self.0)), kind, 0);
            LLVMAddAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute);
        }
    }

    /// Lets `globaldce` drop the definition when nothing uses it, or keeps it from doing so.
    pub fn set_exported(self, exported: bool) {
        unsafe {
            LLVMSetLinkage(
                self.0,
                if exported { LLVMLinkage::LLVMExternalLinkage } else { LLVMLinkage::LLVMInternalLinkage },
            );
            inkwell::llvm_sys::comdat::LLVMSetComdat(self.0, std::ptr::null_mut());
        }
    }

    pub fn delete_global(self) {
        unsafe { LLVMDeleteGlobal(self.0) }
    }

    /// Makes the function work on a copy of a struct that it takes by value, which `sroa` can then split.
    pub fn copy_param(self, index: usize, ty: Type, layout: Layout) {
        unsafe {
            let context = LLVMGetTypeContext(ty.0);
            let builder = LLVMCreateBuilderInContext(context);
            LLVMPositionBuilderBefore(builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(self.0)));
            let (param, copy) = (LLVMGetParam(self.0, index as u32), LLVMBuildAlloca(builder, ty.0, c"".as_ptr()));
            LLVMReplaceAllUsesWith(param, copy);
            LLVMBuildMemCpy(
                builder,
                copy,
                1,
                param,
                1,
                LLVMConstInt(LLVMInt64TypeInContext(context), layout.size(ty), 0),
            );
            LLVMDisposeBuilder(builder);
        }
    }
}

fn file_of(scope: LLVMMetadataRef) -> String {
    let file = unsafe { LLVMDIScopeGetFile(scope) };
    if file.is_null() {
        return String::new();
    }
    let folder = text(|length| unsafe { LLVMDIFileGetDirectory(file, length) });
    std::path::Path::new(&folder)
        .join(text(|length| unsafe { LLVMDIFileGetFilename(file, length) }))
        .display()
        .to_string()
}

impl DebugLocation {
    fn real(raw: LLVMMetadataRef) -> Option<DebugLocation> {
        (!raw.is_null()).then_some(DebugLocation(raw))
    }

    getters! {
        line -> u32 = |at| LLVMDILocationGetLine(at);
        column -> u32 = |at| LLVMDILocationGetColumn(at);
        file -> String = |at| file_of(LLVMDILocationGetScope(at));
        inlined_at -> Option<DebugLocation> = |at| DebugLocation::real(LLVMDILocationGetInlinedAt(at));
    }
}

impl Type {
    getters! {
        kind -> LLVMTypeKind = |ty| LLVMGetTypeKind(ty);
        result -> Type = |ty| Type(LLVMGetReturnType(ty));
        address_space -> u32 = |ty| LLVMGetPointerAddressSpace(ty);
    }

    /// The type as one register, if it fits in one.
    pub fn scalar(self) -> Option<Ty> {
        match self.kind() {
            LLVMTypeKind::LLVMIntegerTypeKind => {
                Some(unsafe { LLVMGetIntTypeWidth(self.0) }).filter(|&bits| bits <= 64).map(|bits| Ty::Int(bits as u8))
            }
            LLVMTypeKind::LLVMPointerTypeKind => Some(Ty::Ptr),
            LLVMTypeKind::LLVMHalfTypeKind => Some(Ty::F16),
            LLVMTypeKind::LLVMBFloatTypeKind => Some(Ty::BF16),
            LLVMTypeKind::LLVMFloatTypeKind => Some(Ty::F32),
            LLVMTypeKind::LLVMDoubleTypeKind => Some(Ty::F64),
            _ => None,
        }
    }

    pub fn is_wide_integer(self) -> bool {
        self.kind() == LLVMTypeKind::LLVMIntegerTypeKind && self.scalar().is_none()
    }

    pub fn is_struct(self) -> bool {
        self.kind() == LLVMTypeKind::LLVMStructTypeKind
    }

    /// The element type and length of an array or a vector.
    pub fn sequence(self) -> Option<(Type, u64)> {
        let length = match self.kind() {
            LLVMTypeKind::LLVMArrayTypeKind => unsafe { LLVMGetArrayLength2(self.0) },
            LLVMTypeKind::LLVMVectorTypeKind => unsafe { LLVMGetVectorSize(self.0) }.into(),
            _ => return None,
        };
        Some((Type(unsafe { LLVMGetElementType(self.0) }), length))
    }
}

impl Layout {
    pub fn of(module: &Module) -> Layout {
        Layout(unsafe { LLVMGetModuleDataLayout(module.as_mut_ptr()) })
    }

    pub fn size(self, ty: Type) -> u64 {
        if unsafe { LLVMTypeIsSized(ty.0) } == 0 { 0 } else { unsafe { LLVMABISizeOfType(self.0, ty.0) } }
    }

    pub fn alignment(self, ty: Type) -> u64 {
        unsafe { LLVMABIAlignmentOfType(self.0, ty.0) }.into()
    }

    /// The offset and type of one field or element.
    pub fn member(self, ty: Type, index: u32) -> (u64, Type) {
        match ty.sequence() {
            Some((element, _)) => (self.size(element) * u64::from(index), element),
            None => unsafe { (LLVMOffsetOfElement(self.0, ty.0, index), Type(LLVMStructGetTypeAtIndex(ty.0, index))) },
        }
    }

    pub fn members(self, ty: Type) -> impl Iterator<Item = (u64, Type)> {
        let fields = if ty.is_struct() { unsafe { LLVMCountStructElementTypes(ty.0) } } else { 0 };
        (0..ty.sequence().map_or(fields, |(_, length)| length as u32)).map(move |index| self.member(ty, index))
    }

    /// The registers that hold a value of this type, each with its offset in memory.
    pub fn leaves(self, ty: Type) -> Vec<(u64, Ty)> {
        if let Some(scalar) = ty.scalar() {
            return vec![(0, scalar)];
        } else if ty.is_wide_integer() {
            return (0..self.size(ty) / 8).map(|word| (8 * word, Ty::I64)).collect();
        }
        let within =
            |(start, member)| self.leaves(member).into_iter().map(move |(offset, leaf)| (start + offset, leaf));
        self.members(ty).flat_map(within).collect()
    }

    /// A `getelementptr` as a constant offset, and indices that are not constant with their scales.
    pub fn offsets(self, gep: Value) -> (i64, Vec<(Value, i64)>) {
        let (mut ty, mut fixed, mut varying) = (gep.source_element_type(), 0i64, Vec::new());
        for (depth, index) in gep.operands().into_iter().skip(1).enumerate() {
            let constant = index.integer().zip(index.ty().scalar()).map(|(value, ty)| ty.signed(value));
            if depth > 0 && ty.is_struct() {
                let (offset, field) = self.member(ty, constant.unwrap_or(0) as u32);
                (fixed, ty) = (fixed.wrapping_add(offset as i64), field);
                continue;
            }
            ty = ty.sequence().filter(|_| depth > 0).map_or(ty, |(element, _)| element);
            let scale = self.size(ty) as i64;
            match constant {
                Some(constant) => fixed = fixed.wrapping_add(constant.wrapping_mul(scale)),
                None => varying.push((index, scale)),
            }
        }
        (fixed, varying)
    }
}
