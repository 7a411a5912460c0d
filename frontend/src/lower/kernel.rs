//! Lowers whole kernels: chooses them, names their parameters, and assembles the result.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cufix_ir::{
    Dim3, Kernel, Location, ObjectId, Op, Operand, Param, SpanId, Strength, Terminator, Ty, Unmodelled, address, cfg,
    deadline,
};
use inkwell::module::Module;

use super::lowering::Lowering;
use super::prepare::{self, Prepared};
use super::{in_flight, simplify};
use crate::compile::source_map::SourceMap;
use crate::error::CompileError;
use crate::llvm::{self, Kind, Type, Value};
use crate::names;

const MAX_PARAMETER_BYTES: u64 = 32_764;

/// The kernels that the user's own files define and that `wanted` accepts by symbol and name.
pub fn kernels(
    module: &Module,
    map: &SourceMap,
    wanted: &dyn Fn(&str, &str) -> bool,
) -> Result<Vec<Kernel>, CompileError> {
    let _span = tracing::info_span!("lower").entered();
    let chosen = llvm::functions(module).into_iter().filter(|function| function.is_kernel()).filter_map(|function| {
        let (file, line) = function.definition()?;
        let (location, is_user) = map.location(&file, line, 1);
        let symbol = function.name();
        (is_user && wanted(names::base_symbol(&symbol), &names::readable(&symbol))).then_some((function, location))
    });
    let chosen: Vec<(Value, Location)> = chosen.collect();
    let clusters = cluster_sizes(module);
    let prepared = prepare::prepare(module, &chosen.iter().map(|(function, _)| *function).collect::<Vec<_>>());
    // A fault of cufix's own in one kernel should not cost the file its others.
    let contained = |(function, location): (Value, Location)| {
        deadline::check();
        let with = |body: fn(&mut Lowering, Value)| lower(&prepared, map, (function, location.clone()), false, body);
        let kernel = catch_unwind(AssertUnwindSafe(|| with(|lowering, function| lowering.kernel_body(function))))
            .unwrap_or_else(|_| with(|lowering, _| lowering.out.unsupported(Unmodelled::InternalError)));
        Kernel { cluster: clusters.iter().find(|(known, _)| *known == function).map(|&(_, size)| size), ..kernel }
    };
    let mut kernels: Vec<Kernel> = chosen.into_iter().map(contained).collect();
    kernels.sort_by(|a, b| (&a.location, &a.name).cmp(&(&b.location, &b.name)));
    Ok(kernels)
}

fn lower(
    module: &Prepared,
    map: &SourceMap,
    (function, location): (Value, Location),
    is_child: bool,
    body: fn(&mut Lowering, Value),
) -> Kernel {
    let mut lowering = Lowering::new(module, map, location.clone(), is_child);
    body(&mut lowering, function);
    lowering.out.end(Terminator::Exit);

    let Lowering { mut out, spans, params, objects, undefined_calls, children, loop_tests, .. } = lowering;
    let tickets = std::mem::take(&mut out.tickets);
    let (blocks, loops, registers) = simplify::simplify(out, &objects);
    let limits = function.string_attribute("nvvm.maxntid");
    let mut kernel = Kernel {
        symbol: names::base_symbol(&function.name()).to_owned(),
        name: names::readable(&function.name()),
        location,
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
        cluster: None,
        target: map.target(),
        max_threads: limits.and_then(|limits| limits.split(',').map(|limit| limit.parse::<u32>().ok()).product()),
    };
    in_flight::mark_uses(&mut kernel, tickets);
    open_zeroed_globals(&mut kernel);
    kernel.trapping_loops = trapping_loops(&kernel, &loop_tests);
    kernel
}

/// The kernels with a `__cluster_dims__`, which the compatibility header makes an annotation. One with no sizes leaves
/// them to the launch.
fn cluster_sizes(module: &Module) -> Vec<(Value, Dim3)> {
    let lists = llvm::globals(module).into_iter().filter(|global| global.name() == "llvm.global.annotations");
    let annotations = lists.filter_map(Value::initializer).flat_map(|list| (0..).map_while(move |at| list.element(at)));
    annotations.filter_map(|it| Some((it.element(0)?.without_offsets(), cluster_size(it)?))).collect()
}

fn cluster_size(annotation: Value) -> Option<Dim3> {
    let field = |at| Some(annotation.element(at)?.without_offsets()).filter(|it| it.is_global())?.initializer();
    field(1)?.string().filter(|name| name.starts_with("cufix.cluster"))?;
    let (sizes, mut cluster) = (field(4)?, Dim3::ONE);
    for (axis, size) in cluster.0.iter_mut().zip((0..).map_while(|at| sizes.element(at))) {
        *axis = size.integer().filter(|&size| size > 0)? as u32;
    }
    Some(cluster)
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
            return self.out.unsupported(Unmodelled::HugeParameter(MAX_PARAMETER_BYTES));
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
    pub(super) fn child(&mut self, function: Value) -> Option<usize> {
        let (file, line) = function.definition().filter(|_| !self.is_child)?;
        if self.children.iter().all(|(known, _)| *known != function) {
            let start = (function, self.map.location(&file, line, 1).0);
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
}
