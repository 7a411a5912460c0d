//! Kernels and launch facts as text, for `--dump-ir`. The layout follows LLVM's, and nothing parses it.

use std::fmt::{self, Display, Formatter};

use crate::address::{self, Region, Space};
use crate::arithmetic::Pure;
use crate::expr::Expr;
use crate::facts::{ArgFact, LaunchFacts, VarKind};
use crate::kernel::{Edge, Inst, Kernel, Operand, Terminator};
use crate::op::{Alignment, Op, Strength};
use crate::source::SpanId;
use crate::ty::Ty;

fn joined(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

fn lowercase(value: impl fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}

fn strength(strength: Strength) -> String {
    let Strength::Atomic(scope, order) = strength else {
        return if strength == Strength::Volatile { ".volatile" } else { "" }.to_owned();
    };
    let order = match (order.acquire, order.release) {
        (false, false) => "relaxed",
        (true, false) => "acquire",
        (false, true) => "release",
        (true, true) => "acq_rel",
    };
    format!(".{order}.{}", lowercase(scope))
}

/// Operations with no arm of their own are listed by their `Debug` form, so a new one needs no change here.
fn mnemonic(kernel: &Kernel, op: &Op) -> String {
    match op {
        Op::Pure(Pure::Bin(op, _)) => lowercase(op),
        Op::Pure(Pure::Exact(op, _)) => format!("{}.nsw", lowercase(op)),
        Op::Pure(Pure::Cmp(how, ty)) => format!("cmp.{}.{ty}", lowercase(how)),
        Op::Pure(Pure::Cast(sign, from, _)) => format!("cast.{}.{from}", lowercase(sign)),
        Op::Pure(Pure::Select(_)) => "select".to_owned(),
        Op::Pure(Pure::Offset(_, scale)) => format!("offset.x{scale}"),
        Op::Pure(Pure::Math(function, _)) => lowercase(function),
        Op::Pure(Pure::Opaque(salt, _)) => format!("opaque.{salt:x}"),
        Op::Special(special) => lowercase(special),
        Op::Param(index) => format!("param {}", kernel.params[*index].name),
        Op::Load(_, how) => format!("load{}", strength(*how)),
        Op::Store(ty, how) => format!("store{}.{ty}", strength(*how)),
        Op::Atomic(what, ..) => format!("atomic.{}{}", lowercase(what), strength(op.strength())),
        Op::Barrier(kind, Alignment::Aligned) => format!("barrier({})", lowercase(kind)),
        Op::External(what) => format!("external \"{what}\""),
        Op::Unsupported(what) => format!("unsupported \"{what}\""),
        other => lowercase(other),
    }
}

/// `ty` is the operand's type, where the instruction tells it.
fn operand(kernel: &Kernel, operand: Operand, ty: Option<Ty>) -> String {
    let value = match operand {
        Operand::Reg(reg) => return format!("%{}", reg.0),
        Operand::Const(value) => value,
    };
    if ty.is_none_or(|ty| ty == Ty::Ptr)
        && let (Region::Object(id), offset) = address::split(value)
        && let Some(object) = kernel.objects.get(id.0 as usize)
        && (object.space == Space::Shared) == address::is_shared(value)
    {
        return if offset == 0 { format!("@{}", object.name) } else { format!("@{}{offset:+}", object.name) };
    }
    Expr::Const(value).show(ty.unwrap_or(Ty::I64), &|_| String::new())
}

fn instruction(kernel: &Kernel, inst: &Inst) -> String {
    let ty_of = |index| match inst.op {
        Op::Pure(op) => Some(op.operand(index)),
        Op::Store(ty, _) | Op::Atomic(_, ty, ..) if index > 0 => Some(ty),
        _ => None,
    };
    let args = joined(inst.args.iter().enumerate().map(|(index, &arg)| operand(kernel, arg, ty_of(index))));
    let result = inst.result.map(|reg| format!("%{}: {} = ", reg.0, kernel.registers[reg.index()]));
    format!("{}{} {args}", result.unwrap_or_default(), mnemonic(kernel, &inst.op))
}

fn terminator(kernel: &Kernel, end: &Terminator) -> String {
    let edge = |edge: &Edge| {
        let moves = edge
            .moves
            .iter()
            .map(|&(to, from)| format!("%{} = {}", to.0, operand(kernel, from, Some(kernel.registers[to.index()]))));
        if edge.moves.is_empty() { format!("b{}", edge.to.0) } else { format!("b{}({})", edge.to.0, joined(moves)) }
    };
    match end {
        Terminator::Jump(to) => format!("jump {}", edge(to)),
        Terminator::Branch(condition, [yes, no]) => {
            format!("branch {}, {}, {}", operand(kernel, *condition, Some(Ty::BOOL)), edge(yes), edge(no))
        }
        Terminator::Exit => "exit".to_owned(),
        Terminator::Trap => "trap".to_owned(),
    }
}

/// One instruction, with the user's source lines that lead to it, innermost first.
fn write_line(f: &mut Formatter<'_>, kernel: &Kernel, text: &str, span: SpanId) -> fmt::Result {
    let lines = kernel.spans.user_stack(span).map(|location| match location.path == kernel.location.path {
        true => format!("line {}", location.line),
        false => location.to_string(),
    });
    match Vec::from_iter(lines).join(" from ") {
        lines if lines.is_empty() => writeln!(f, "    {}", text.trim_end()),
        lines => writeln!(f, "    {text:<47} ; {lines}"),
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "kernel {} at {}", self.name, self.location)?;
        if let Some(gpu) = self.target.amd() {
            writeln!(f, "  for {}, with wavefronts of {} lanes", gpu.name, gpu.lanes)?;
        }
        if let Some(most) = self.max_threads {
            writeln!(f, "  at most {most} threads in a block")?;
        }
        for param in &self.params {
            writeln!(f, "  param {}: {}{}", param.name, param.ty, if param.restrict { " restrict" } else { "" })?;
        }
        for object in &self.objects {
            let extents: String = object.extents.iter().map(|extent| format!("[{extent}]")).collect();
            let size = object.bytes.map_or("extern".to_owned(), |bytes| format!("{bytes} bytes"));
            writeln!(f, "  {} @{}{extents}: {size}", lowercase(object.space), object.name)?;
        }
        for (id, block) in self.block_ids().zip(&self.blocks) {
            match self.loops.iter().find(|found| found.header == id) {
                Some(found) => writeln!(f, "  b{}: loop to b{}", id.0, found.latch.0)?,
                None => writeln!(f, "  b{}:", id.0)?,
            }
            block.insts.iter().try_for_each(|inst| write_line(f, self, &instruction(self, inst), inst.span))?;
            write_line(f, self, &terminator(self, &block.end), block.end_span)?;
        }
        self.children.iter().try_for_each(|child| write!(f, "child {child}"))
    }
}

impl Display for LaunchFacts {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let kind = [(self.hypothetical, "hypothetical "), (self.cooperative, "cooperative ")];
        let kind: String = kind.into_iter().filter_map(|(holds, word)| holds.then_some(word)).collect();
        match &self.location {
            Some(location) => writeln!(f, "{kind}launch at {location}")?,
            None => writeln!(f, "{kind}launch, not in sight")?,
        }
        for var in &self.vars {
            let range = match &var.kind {
                VarKind::Free => String::new(),
                VarKind::OneOf(values) => format!(", one of {}", joined(values.iter().map(u64::to_string))),
                VarKind::Choice(count) => format!(", below {count}"),
                VarKind::Presence => ", whether the pointer is not null".to_owned(),
                VarKind::Function => ", a device function".to_owned(),
            };
            writeln!(f, "  unknown {}: {}{range}", var.name, var.ty)?;
        }
        for (name, extents) in [("grid", &self.grid), ("block", &self.block)] {
            writeln!(f, "  {name} = {}", joined(extents.iter().map(|extent| self.show(extent, Ty::I32))))?;
        }
        let list = |values: &[Expr]| joined(values.iter().map(|value| self.show(value, Ty::I64)));
        if self.cluster.iter().any(|blocks| *blocks != Expr::Const(1)) {
            writeln!(f, "  cluster = {}", list(&self.cluster))?;
        }
        for map in &self.tensor_maps {
            write!(f, "  tensor map {}+{}: box {}", map.holder, map.offset, list(&map.box_extents))?;
            writeln!(f, " of [{}], {} bits each, swizzle {}", list(&map.extents), map.element_bits, map.swizzle)?;
        }
        if let Some(bytes) = &self.shared {
            writeln!(f, "  dynamic shared bytes = {}", self.show(bytes, Ty::I64))?;
        }
        for (index, arg) in self.args.iter().enumerate() {
            write!(f, "  arg {index} = ")?;
            match arg {
                // The facts do not hold the parameters' types, so a constant is shown by its bits.
                ArgFact::Scalar(value) => write!(f, "{}", self.show(value, Ty::I64))?,
                ArgFact::Pointer(pointer) => {
                    write!(f, "buffer {} + {}", pointer.buffer.0, self.show(&pointer.offset, Ty::I64))?;
                    if let Some(bytes) = &pointer.bytes {
                        write!(f, ", of {} bytes", self.show(bytes, Ty::I64))?;
                    }
                    if let Some(fill) = pointer.contents {
                        write!(f, ", filled with {fill}")?;
                    }
                    if pointer.present != Expr::Const(1) {
                        write!(f, ", null unless {}", self.show(&pointer.present, Ty::BOOL))?;
                    }
                }
            }
            writeln!(f)?;
        }
        for (guard, origin) in &self.guards {
            writeln!(f, "  guard {} ({origin})", self.show(guard, Ty::BOOL))?;
        }
        self.violation().map_or(Ok(()), |violation| writeln!(f, "  {violation}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        BarrierKind, Block, BlockId, Compare, Frame, Location, Object, ObjectId, Origin, Param, Reg, Spans, Special,
    };

    /// `if (threadIdx.x < 4) tile[1] = 1.5f; __syncthreads();`
    fn kernel() -> Kernel {
        let at = |line| Location { path: std::path::Path::new("k.cu").into(), line, column: 1 };
        let mut spans = Spans::default();
        let [test, barrier] = [3, 4].map(|line| spans.push(Frame { location: at(line), is_user: true, caller: None }));
        let inst = |op, result: Option<u32>, args: &[Operand], span| Inst {
            op,
            result: result.map(Reg),
            args: args.into(),
            span,
        };
        let (to, reg) = (|block| Edge::to(BlockId(block)), |index| Operand::Reg(Reg(index)));
        let element = Operand::Const(address::of_object(ObjectId(0), Space::Shared) + 4);
        let entry = vec![
            inst(Op::Special(Special::ThreadIdx(0)), Some(0), &[], test),
            inst(Op::Pure(Pure::Cmp(Compare::ULt, Ty::I32)), Some(1), &[reg(0), Operand::Const(4)], test),
        ];
        let store =
            inst(Op::Store(Ty::F32, Strength::Volatile), None, &[element, Operand::Const(Ty::F32.nearest(1.5))], test);
        let sync = inst(Op::Barrier(BarrierKind::Plain, Alignment::Aligned), None, &[], barrier);
        Kernel {
            symbol: "k".to_owned(),
            name: "k".to_owned(),
            location: at(1),
            params: vec![Param { name: "out".to_owned(), ty: Ty::Ptr, position: (0, 0), restrict: true }],
            objects: vec![Object { extents: vec![8], ..Object::unnamed("tile", Space::Shared, Some(32)) }],
            blocks: vec![
                Block { insts: entry, end: Terminator::Branch(reg(1), [to(1), to(2)]), end_span: test },
                Block { insts: vec![store], end: Terminator::Jump(to(2)), end_span: test },
                Block { insts: vec![sync], end: Terminator::Exit, end_span: barrier },
            ],
            loops: Vec::new(),
            registers: vec![Ty::I32, Ty::BOOL],
            spans,
            functions: Vec::new(),
            undefined_calls: Vec::new(),
            children: Vec::new(),
            trapping_loops: Vec::new(),
            max_threads: None,
            cluster: None,
            target: crate::Target::Cuda,
        }
    }

    #[test]
    fn a_kernel_is_listed_with_its_names_and_lines() {
        let expected = "\
kernel k at k.cu:1
  param out: ptr restrict
  shared @tile[8]: 32 bytes
  b0:
    %0: i32 = threadidx(0)                          ; line 3
    %1: i1 = cmp.ult.i32 %0, 4                      ; line 3
    branch %1, b1, b2                               ; line 3
  b1:
    store.volatile.f32 @tile+4, 1.5                 ; line 3
    jump b2                                         ; line 3
  b2:
    barrier(plain)                                  ; line 4
    exit                                            ; line 4
";
        assert_eq!(kernel().to_string(), expected);
    }

    #[test]
    fn launch_facts_are_listed_with_their_origins() {
        let mut facts = LaunchFacts::unknown(&kernel());
        facts.grid = [2, 1, 1].map(Expr::Const);
        facts.add_guard(
            Expr::compare(Compare::ULe, Ty::I32, facts.block[0].clone(), Expr::Const(8)),
            Origin::CommandLine,
        );
        let listing = facts.to_string();
        let expected = "  unknown out: i1, whether the pointer is not null
  grid = 2, 1, 1
  block = blockDim.x, blockDim.y, blockDim.z
  arg 0 = buffer 0 + 0, null unless out
  guard blockDim.x <= 8 (the command line)
";
        assert!(listing.starts_with("launch, not in sight\n") && listing.ends_with(expected), "{listing}");
    }
}
