//! LLVM IR to cufix's own.
//!
//! LLVM only inlines and turns locals into registers. No pass runs that could merge, move or drop an
//! access or a barrier: optimisers assume that there are no races, and hide them.

mod builder;
mod calls;
mod constants;
mod function;
mod instructions;
mod intrinsics;
mod libdevice;
mod math;
mod matrix;
mod prepare;
mod ptx;
mod runtime;
mod source_effects;
mod source_map;
mod tidy;
mod warp;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cufix_ir::{
    Frame, Kernel, Location, Object, ObjectId, Op, Operand, Param, Space, SpanId, Spans, Strength, Terminator, Ty,
};
use cufix_ir::{address, cfg};
use inkwell::context::Context;
use rustc_hash::FxHashMap;

use self::builder::Builder;
use self::function::Call;
use self::prepare::Prepared;
pub use self::source_effects::source_effects;
pub use self::source_map::SourceMap;
use crate::llvm::{self, DebugLocation, Kind, Layout, Type, Value};
use crate::{CompileError, names};

const MAX_PARAMETER_BYTES: u64 = 32_764;

/// The kernels that the user's own files define and that `wanted` accepts by symbol and name.
pub fn kernels(
    bitcode: &[u8],
    map: &SourceMap,
    wanted: &dyn Fn(&str, &str) -> bool,
) -> Result<Vec<Kernel>, CompileError> {
    let context = Context::create();
    let module = llvm::load(&context, bitcode)?;
    let chosen = llvm::functions(&module).into_iter().filter(|function| function.is_kernel()).filter_map(|function| {
        let (file, line) = function.definition()?;
        let (place, is_user) = map.place(&file, line, 1);
        let symbol = function.name();
        (is_user && wanted(names::base_symbol(&symbol), &names::readable(&symbol))).then_some((function, place))
    });
    let chosen: Vec<(Value, Location)> = chosen.collect();
    let prepared = prepare::prepare(&module, &chosen.iter().map(|(function, _)| *function).collect::<Vec<_>>());
    // A fault of cufix's own in one kernel should not cost the file its others.
    let contained = |(function, place): (Value, Location)| {
        let with = |body: fn(&mut Lowering, Value)| lower(&prepared, map, (function, place.clone()), false, body);
        catch_unwind(AssertUnwindSafe(|| with(|lowering, function| lowering.kernel_body(function))))
            .unwrap_or_else(|_| with(|lowering, _| lowering.out.unsupported("code that made cufix fail".to_owned())))
    };
    let mut kernels: Vec<Kernel> = chosen.into_iter().map(contained).collect();
    kernels.sort_by(|a, b| (&a.place, &a.name).cmp(&(&b.place, &b.name)));
    Ok(kernels)
}

/// The state of one kernel's lowering.
struct Lowering<'a> {
    module: &'a Prepared,
    layout: Layout,
    map: &'a SourceMap<'a>,
    out: Builder,
    spans: Spans,
    span_ids: FxHashMap<(DebugLocation, Option<SpanId>), SpanId>,
    params: Vec<Param>,
    param_values: Vec<Operand>,
    objects: Vec<Object>,
    globals: FxHashMap<Value, u64>,
    /// The fields of structs passed by value, by their address in the kernel's private copy.
    param_fields: FxHashMap<u64, (Ty, Operand)>,
    /// The calls that are being expanded, the kernel first.
    calls: Vec<Call>,
    undefined_calls: BTreeSet<String>,
    /// Another kernel launches this one, so its own launches are not followed.
    is_child: bool,
    children: Vec<(Value, Kernel)>,
    /// The branches that test whether a loop's body is run.
    loop_tests: BTreeSet<SpanId>,
}

fn lower(
    module: &Prepared,
    map: &SourceMap,
    (function, place): (Value, Location),
    is_child: bool,
    body: fn(&mut Lowering, Value),
) -> Kernel {
    let mut spans = Spans::default();
    let start = spans.push(Frame { place: place.clone(), is_user: true, caller: None });
    let mut lowering = Lowering {
        module,
        layout: module.layout,
        map,
        out: Builder::new(start),
        spans,
        span_ids: FxHashMap::default(),
        params: Vec::new(),
        param_values: Vec::new(),
        objects: Vec::new(),
        globals: FxHashMap::default(),
        param_fields: FxHashMap::default(),
        calls: Vec::new(),
        undefined_calls: BTreeSet::new(),
        is_child,
        children: Vec::new(),
        loop_tests: BTreeSet::new(),
    };
    body(&mut lowering, function);
    lowering.out.end(Terminator::Exit);

    let Lowering { out, spans, params, objects, undefined_calls, children, loop_tests, .. } = lowering;
    let (blocks, loops, registers) = tidy::tidy(out, &objects);
    let limits = function.string_attribute("nvvm.maxntid");
    let mut kernel = Kernel {
        symbol: names::base_symbol(&function.name()).to_owned(),
        name: names::readable(&function.name()),
        place,
        params,
        objects,
        blocks,
        loops,
        registers,
        spans,
        functions: module.addressed.iter().map(|function| names::readable(&function.name())).collect(),
        undefined_calls: undefined_calls.into_iter().collect(),
        children: children.into_iter().map(|(_, child)| child).collect(),
        trapping_loops: Vec::new(),
        max_threads: limits.and_then(|limits| limits.split(',').map(|limit| limit.parse::<u32>().ok()).product()),
    };
    open_zeroed_globals(&mut kernel);
    kernel.trapping_loops = trapping_loops(&kernel, &loop_tests);
    kernel
}

fn trapping_loops(kernel: &Kernel, tests: &BTreeSet<SpanId>) -> Vec<Location> {
    let doomed = cfg::doomed(kernel, |_| false);
    let traps = |end: &Terminator| matches!(end, Terminator::Branch(_, [body, _]) if doomed[body.to.index()]);
    let found = kernel.blocks.iter().filter(|block| tests.contains(&block.end_span) && traps(&block.end));
    found.map(|block| kernel.spans.location(block.end_span).clone()).collect()
}

/// A global with no initialiser is there for the host or another kernel to fill, unless it is a small
/// flag or counter that this kernel sets itself.
fn open_zeroed_globals(kernel: &mut Kernel) {
    let addresses = kernel.insts().filter_map(|(_, inst)| inst.args[inst.op.writes()?].constant());
    let written: BTreeSet<address::Region> = addresses.map(|at| address::split(at).0).collect();
    for (id, object) in (0..).map(ObjectId).zip(&mut kernel.objects) {
        let is_flag = written.contains(&address::Region::Object(id));
        if object.initial.as_ref().is_some_and(Vec::is_empty) && !is_flag {
            object.initial = None;
        }
    }
}

impl Lowering<'_> {
    fn kernel_body(&mut self, function: Value) {
        let mut by_value = (0..function.params().len()).filter_map(|index| function.by_value_type(index));
        if by_value.any(|ty| self.layout.size(ty) > MAX_PARAMETER_BYTES) {
            return self.out.unsupported(format!("a parameter over CUDA's limit of {MAX_PARAMETER_BYTES} bytes"));
        }
        // Shared objects need low ids, so globals are numbered before locals.
        for operand in function.body().flat_map(Value::operands) {
            if matches!(operand.kind(), Kind::LLVMGlobalVariableValueKind | Kind::LLVMConstantExprValueKind) {
                self.constant(operand);
            }
        }
        let args = (0..function.params().len()).map(|index| self.parameter(function, index)).collect();
        self.expand(function, args, None);
    }

    /// The index among `children` of a kernel that this one launches.
    fn child(&mut self, function: Value) -> Option<usize> {
        let (file, line) = function.definition().filter(|_| !self.is_child)?;
        if self.children.iter().all(|(known, _)| *known != function) {
            let start = (function, self.map.place(&file, line, 1).0);
            let child = lower(self.module, self.map, start, true, |lowering, function| lowering.kernel_body(function));
            self.children.push((function, child));
        }
        self.children.iter().position(|(known, _)| *known == function)
    }

    fn parameter(&mut self, function: Value, index: usize) -> Vec<Operand> {
        let param = function.params()[index];
        let name = Some(param.name()).filter(|name| !name.is_empty()).unwrap_or_else(|| format!("arg{index}"));
        let by_value = function.by_value_type(index);
        let mut fields = Vec::new();
        self.name_fields(by_value.unwrap_or(param.ty()), name.clone(), 0, &mut fields);
        let copy = by_value.map(|ty| self.local(name, ty, 1));
        let mut values = Vec::new();
        for (name, offset, ty) in fields {
            let restrict = by_value.is_none() && function.is_restrict(index);
            self.params.push(Param { name, ty, position: (index, offset), restrict });
            let value = self.out.value(Op::Param(self.params.len() - 1), ty, &[]);
            values.push(value);
            self.param_values.push(value);
            if let Some(copy) = copy {
                self.out.effect(Op::Store(ty, Strength::Plain), &[Operand::Const(copy + offset), value]);
                self.param_fields.insert(copy + offset, (ty, value));
            }
        }
        copy.map_or(values, |copy| vec![Operand::Const(copy)])
    }

    fn name_fields(&self, ty: Type, name: String, offset: u64, fields: &mut Vec<(String, u64, Ty)>) {
        if let Some(scalar) = ty.scalar() {
            return fields.push((name, offset, scalar));
        } else if ty.is_wide_integer() {
            return fields.extend(
                self.layout.leaves(ty).into_iter().map(|(at, word)| (format!("{name}[{}]", at / 8), offset + at, word)),
            );
        }
        let members: Vec<(u64, Type)> = self.layout.members(ty).collect();
        for (index, &(at, member)) in members.iter().enumerate() {
            let name = match self.module.field_names.get(&(ty, index as u32)) {
                _ if !ty.is_struct() => format!("{name}[{index}]"),
                Some(field) if !field.starts_with('_') => format!("{name}.{field}"),
                _ if members.len() == 1 => name.clone(),
                _ => format!("{name}.{index}"),
            };
            self.name_fields(member, name, offset + at, fields);
        }
    }

    /// The address of a new private variable.
    fn local(&mut self, name: String, ty: Type, count: u64) -> u64 {
        self.add_object(Object::unnamed(&name, Space::Local, Some(self.layout.size(ty) * count)))
    }

    fn add_object(&mut self, object: Object) -> u64 {
        let (id, space) = (ObjectId(self.objects.len() as u32), object.space);
        if space == Space::Shared && id.0 >= address::SHARED_WINDOWS {
            self.out.unsupported(format!("more than {} shared variables", address::SHARED_WINDOWS));
        }
        self.objects.push(object);
        address::of_object(id, space)
    }

    /// `caller` is the span of the call that cufix, and not LLVM, expanded this code at.
    fn span(&mut self, location: DebugLocation, caller: Option<SpanId>) -> SpanId {
        if let Some(&known) = self.span_ids.get(&(location, caller)) {
            return known;
        }
        let outer = location.inlined_at().map(|call| self.span(call, caller)).or(caller);
        let (place, is_user) = self.map.place(&location.file(), location.line(), location.column());
        let id = self.spans.push(Frame { place, is_user, caller: outer });
        self.span_ids.insert((location, caller), id);
        id
    }
}
