//! The method that stands for a launch: its signature, its loops over blocks and threads, and its statements.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::address::Region;
use cufix_ir::{BlockId, Expr, Reg, Space, Special, Ty, VarId};

use super::effects::Effects;
use super::guesses::Writers;
use super::intervals::Program;
use super::lower::Lowered;
use super::printer::{AXES, Printed, Printer, constant, range_of};
use super::statement::{Check, END, Stmt, all, assigned, mentioned};
use super::unsupported::Unsupported;
use crate::exec::{BLOCK_LIMITS, GRID_LIMITS, MOST_THREADS, listed_values};
use crate::verify::spec::tree::Spec;

/// Of a longer constant table or list of choices, nothing is assumed.
const MOST_LISTED: u64 = 256;

struct Writer<'a> {
    printer: Printer<'a>,
    lowered: &'a Lowered<'a>,
    program: &'a Program,
    clauses: &'a [String],
    text: String,
    indent: usize,
    /// How many loops have been written. Each numbers its copies of the state before it.
    loops: usize,
    /// The interval that is being written.
    interval: Option<&'a [Stmt]>,
}

/// `natural` names the launch's variables that must be shown not to be negative.
pub fn write(lowered: &Lowered, program: &Program, clauses: &[String], natural: &[&str]) -> Printed {
    let (printer, text) = (Printer::new(lowered, program), String::new());
    let mut writer = Writer { printer, lowered, program, clauses, text, indent: 0, loops: 0, interval: None };
    writer.signature()?;
    writer.nest("", |writer| {
        for (index, var) in (0..).zip(&lowered.facts.vars).filter(|(_, var)| natural.contains(&var.name.as_str())) {
            let value = writer.printer.value(&lowered.of_launch(&Expr::Var(VarId(index))), var.ty)?.code;
            writer.line(format!("assert {value} >= 0; // the race proof rests on this"));
        }
        for region in writer.outputs() {
            writer.line(format!("{0} := {0}old;", writer.printer.array(region)));
        }
        writer.blocks(0)
    })?;
    let declarations = Vec::from_iter(writer.printer.declarations);
    let (types, functions): (Vec<_>, Vec<_>) = declarations.into_iter().partition(|it| it.starts_with("type"));
    Ok(format!("{}\n\n{}", [types, functions].concat().join("\n"), writer.text))
}

fn label(block: BlockId) -> String {
    if block == END { "run".to_owned() } else { format!("b{}", block.0) }
}

impl<'a> Writer<'a> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text += &format!("{}{}\n", "  ".repeat(self.indent), line.as_ref());
    }

    fn nest(&mut self, head: &str, body: impl FnOnce(&mut Self) -> Printed<()>) -> Printed<()> {
        self.line(format!("{head} {{").trim_start());
        self.indent += 1;
        body(self)?;
        self.indent -= 1;
        self.line("}");
        Ok(())
    }

    fn clause(&mut self, keyword: &str, clause: usize, condition: &str) {
        self.line(format!("  // {}", self.clauses[clause]));
        self.line(format!("  {keyword} {condition}"));
    }

    fn guesses(&mut self, guesses: impl IntoIterator<Item = String>) {
        guesses.into_iter().for_each(|guess| self.line(format!("  invariant {guess} // guessed")));
    }

    /// Keeps the present value of a variable or an array, and gives the copy's name.
    fn snapshot(&mut self, name: &str) -> String {
        self.line(format!("ghost var {name}at{} := {name};", self.loops));
        format!("{name}at{}", self.loops)
    }

    fn outputs(&self) -> Vec<Region> {
        let arrays = self.lowered.memory.arrays.iter();
        arrays
            .filter(|(_, it)| it.is_written && !matches!(it.space, Space::Shared | Space::Local))
            .map(|it| *it.0)
            .collect()
    }

    fn signature(&mut self) -> Printed<()> {
        let (lowered, facts, printer) = (self.lowered, self.lowered.facts, &mut self.printer);
        let (mut inputs, mut outputs, mut launch) = (Vec::new(), Vec::new(), Vec::new());
        for (&region, array) in
            lowered.memory.arrays.iter().filter(|it| !matches!(it.1.space, Space::Shared | Space::Local))
        {
            let (name, ty) = (printer.array(region), printer.array_type(array.ty));
            inputs.push(format!("{name}{}: {ty}", if array.is_written { "old" } else { "" }));
            outputs.extend(array.is_written.then(|| format!("{name}: {ty}")));
            launch.extend(table(printer, region)?);
        }
        let all_exprs = facts.exprs().chain(facts.guards.iter().map(|it| &it.0));
        for var in BTreeSet::from_iter(all_exprs.flat_map(Expr::vars)) {
            let own = &facts.vars[var.index()];
            let name = printer.value(&lowered.of_launch(&Expr::Var(var)), own.ty)?.code;
            inputs.push(format!("{name}: {}", printer.ty(own.ty)));
            let values = listed_values(own, MOST_LISTED).filter(|it| matches!(own.ty, Ty::Int(_)) && !it.is_empty());
            let cases = values
                .iter()
                .flatten()
                .map(|&it| Ok(format!("{name} == {}", constant(it as u64 & own.ty.mask(), own.ty)?.code)));
            launch.extend(cases.collect::<Printed<Vec<_>>>()?.into_iter().reduce(|a, b| format!("{a} || {b}")));
        }
        for (name, extents, limits) in [("gridDim", &facts.grid, GRID_LIMITS), ("blockDim", &facts.block, BLOCK_LIMITS)]
        {
            for axis in (0..3).filter(|&axis| extents[axis].constant().is_none()) {
                let (name, value) =
                    (format!("{name}{}", AXES[axis]), printer.value(&lowered.of_launch(&extents[axis]), Ty::I32)?);
                inputs.push(format!("{name}: int"));
                launch.push(format!("1 <= {name} <= {} && {name} == {}", limits[axis], value.code));
            }
        }
        if facts.block.iter().any(|it| it.constant().is_none()) {
            launch.push(format!("1 <= {} <= {MOST_THREADS}", printer.threads()?));
        }
        for (guard, _) in &facts.guards {
            launch.push(printer.condition(&lowered.of_launch(guard))?);
        }
        self.line(format!("method Launch({}) returns ({})", inputs.join(", "), outputs.join(", ")));
        launch.into_iter().filter(|it| it != "true").for_each(|condition| self.line(format!("  requires {condition}")));
        let before = self.outputs().into_iter().map(|it| (self.printer.array(it), self.printer.array(it) + "old"));
        self.printer.renamed = before.collect();
        for (keyword, conditions) in [("requires", &lowered.contract.requires), ("ensures", &lowered.contract.ensures)]
        {
            for (clause, spec) in conditions {
                let condition = self.printer.condition(&lowered.resolve(spec))?;
                self.clause(keyword, *clause, &condition);
            }
            self.printer.renamed.clear();
        }
        self.line("  decreases *");
        Ok(())
    }

    /// The loops over the grid's axes from the `level`th on.
    fn blocks(&mut self, level: usize) -> Printed<()> {
        let Some(&axis) = self.printer.grid_axes().get(level) else { return self.block() };
        let (index, extent) = (format!("block{}", AXES[axis]), self.printer.special(Special::GridDim(axis))?.code);
        self.line(format!("var {index} := 0;"));
        self.line(format!("while {index} < {extent}"));
        self.line(format!("  invariant 0 <= {index} <= {extent}"));
        for region in self.outputs() {
            let (writers, before) = (Writers::EarlierBlocks(level + 1), self.printer.array(region) + "old");
            let (frame, progress) =
                (self.printer.frame(writers, &[], region, &before), self.printer.progress(writers, region)?);
            self.guesses(frame.into_iter().chain(progress));
        }
        self.line("  decreases *");
        self.nest("", |writer| {
            writer.blocks(level + 1)?;
            writer.line(format!("{index} := {index} + 1;"));
            Ok(())
        })
    }

    fn block(&mut self) -> Printed<()> {
        for (&region, array) in
            self.lowered.memory.arrays.iter().filter(|it| matches!(it.1.space, Space::Shared | Space::Local))
        {
            let ty = self.printer.array_type(array.ty);
            self.line(format!("var {}: {ty} := *;", self.printer.array(region)));
        }
        for &reg in &self.program.carried {
            let ty = self.printer.array_type(self.lowered.types[reg.index()]);
            self.line(format!("var {}: {ty} := *;", self.printer.of_threads(reg)));
        }
        self.program.common.iter().for_each(|&reg| self.declare(reg, "*"));
        match self.program.returned {
            Some(_) => self.nest("label block:", |writer| writer.statements(&writer.program.body)),
            None => self.statements(&self.program.body),
        }
    }

    fn declare(&mut self, reg: Reg, value: &str) {
        let ty = self.printer.ty(self.lowered.types[reg.index()]);
        self.line(format!("var {}: {ty} := {value};", self.printer.variable(reg)));
    }

    fn statements(&mut self, body: &'a [Stmt]) -> Printed<()> {
        body.iter().try_for_each(|stmt| self.statement(stmt))
    }

    fn statement(&mut self, stmt: &'a Stmt) -> Printed<()> {
        let (lowered, printer) = (self.lowered, &mut self.printer);
        let line = match stmt {
            Stmt::Assign(moves) => {
                let (mut names, mut values) = (Vec::new(), Vec::new());
                for (reg, value) in moves {
                    let ty = lowered.types[reg.index()];
                    if ty == Ty::Ptr && lowered.memory.region(value)? != lowered.memory.region(&Spec::Register(*reg))? {
                        return Err(Unsupported::Pointer);
                    }
                    names.push(printer.variable(*reg));
                    values.push(printer.value(value, ty)?.bare().to_owned());
                }
                format!("{} := {};", names.join(", "), values.join(", "))
            }
            Stmt::Havoc(reg) => format!("{} := *;", printer.variable(*reg)),
            Stmt::Check(check, line) => match self.check(check)? {
                Some((condition, what)) => format!("assert {condition}; // line {line}{what}"),
                None => return Ok(()),
            },
            Stmt::Store { address, value, line } => {
                let region = lowered.memory.region(address)?;
                let (name, value) = (printer.array(region), printer.value(value, lowered.memory.arrays[&region].ty)?);
                let index = printer.index(address)?;
                format!(
                    "{} // line {line}",
                    printer.set(&name, lowered.memory.arrays[&region].ty, &index, value.bare())
                )
            }
            Stmt::Barrier(line) => format!("// The barrier at line {line}."),
            Stmt::Break(to) => format!("break {};", label(*to)),
            Stmt::Return => "break thread;".to_owned(),
            Stmt::If(condition, yes, no) => {
                let head = format!("if {}", printer.condition(condition)?);
                self.nest(&head, |writer| writer.statements(yes))?;
                return if no.is_empty() { Ok(()) } else { self.nest("else", |writer| writer.statements(no)) };
            }
            Stmt::Labelled(own, body) => {
                return self.nest(&format!("label {}:", label(*own)), |it| it.statements(body));
            }
            Stmt::Loop(invariants, body) => return self.source_loop(invariants, body),
            Stmt::Interval(body) => return self.threads(stmt, body),
        };
        self.line(line);
        Ok(())
    }

    /// The condition, and a remark on it. `None` if there is nothing to check.
    fn check(&mut self, check: &Check) -> Printed<Option<(String, &'static str)>> {
        let (lowered, printer) = (self.lowered, &mut self.printer);
        Ok(match check {
            Check::Holds(condition) => Some((printer.condition(condition)?, "")),
            Check::Fits(op, args) => {
                let (value, (low, high)) = (printer.unwrapped(*op, args)?, range_of(op.result()));
                let condition = format!("{low} <= {} <= {high}", value.bare());
                (value.range.0 < low || high < value.range.1)
                    .then_some((condition, ": the race proof needs no overflow"))
            }
            Check::Inside(address) => {
                let (array, offset) =
                    (&lowered.memory.arrays[&lowered.memory.region(address)?], printer.offset(address)?);
                let size = u64::from(array.ty.bytes());
                let end = match &array.bytes {
                    Some(Expr::Const(bytes)) => format!(" < {}", bytes / size),
                    Some(bytes) => format!(" < {} / {size}", printer.value(&lowered.of_launch(bytes), Ty::I64)?.code),
                    None => String::new(),
                };
                array.has_start.then(|| (format!("0 <= {}{end}", offset.bare()), ": in bounds"))
            }
        })
    }

    /// A loop of the kernel's own: the block's if it holds a barrier, and otherwise one thread's.
    fn source_loop(&mut self, invariants: &[(usize, Spec)], body: &'a [Stmt]) -> Printed<()> {
        self.loops += 1;
        let (start, mut guesses) = (format!("start{}", self.loops), Vec::new());
        let counter = self.printer.counter(body, &start);
        if let Some(counter) = &counter {
            self.line(format!("ghost var {start}: int := {};", self.printer.variable(counter.reg)));
            guesses.clone_from(&counter.bounds);
        }
        for region in self.lowered.memory.written(body) {
            let before = self.snapshot(&self.printer.array(region));
            let frontier =
                counter.as_ref().filter(|it| it.rises).and_then(|it| self.printer.frontier(body, region, it.reg));
            let writers = self.interval.map_or(Writers::ThisBlock, |_| Writers::ThisThread(frontier.as_deref()));
            guesses.extend(self.printer.frame(writers, self.interval.unwrap_or_default(), region, &before));
            if self.interval.is_some() && frontier.is_some() {
                guesses.extend(self.printer.progress(writers, region)?);
            }
        }
        let (threads, is_common) = (self.printer.threads()?, self.interval.is_none());
        let returned = self.program.returned.filter(|_| is_common).map(|flag| self.printer.kept(flag, "u"));
        self.line("while true");
        self.printer.other_thread = is_common.then_some("u");
        for (clause, spec) in invariants {
            let mut condition = self.printer.condition(spec)?;
            if is_common {
                let is_running = returned.as_ref().map_or(String::new(), |flag| format!(" && !{flag}"));
                condition = format!("forall u: int :: 0 <= u < {threads}{is_running} ==> ({condition})");
            }
            self.clause("invariant", *clause, &condition);
        }
        self.printer.other_thread = None;
        self.guesses(guesses);
        self.line("  decreases *");
        self.nest("", |writer| {
            // A loop that no thread runs need not end, and would then prove anything.
            returned.inspect(|flag| {
                writer.line(format!("if forall u :: 0 <= u < {threads} ==> {flag} {{ break block; }}"))
            });
            writer.statements(body)
        })
    }

    fn threads(&mut self, interval: &'a Stmt, body: &'a [Stmt]) -> Printed<()> {
        self.loops += 1;
        let (lowered, program, threads) = (self.lowered, self.program, self.printer.threads()?);
        let changed = Vec::from_iter(assigned(body).intersection(&program.carried).copied());
        self.nest("", |writer| {
            let guesses = writer.guesses_for_threads(interval, body, &changed)?;
            writer.line("var t := 0;");
            writer.line(format!("while t < {threads}"));
            writer.line(format!("  invariant 0 <= t <= {threads}"));
            writer.guesses(guesses);
            writer.line("  decreases *");
            writer.nest("", |writer| {
                let is_own = |reg: &Reg| !program.common.contains(reg) && lowered.launch_variable(*reg).is_none();
                for reg in mentioned(body).into_iter().filter(is_own) {
                    let kept = program.carried.contains(&reg).then(|| writer.printer.kept(reg, "t"));
                    writer.declare(reg, kept.as_deref().unwrap_or("*"));
                }
                writer.interval = Some(std::slice::from_ref(interval));
                match all(body).contains(&&Stmt::Return) {
                    true => writer.nest("label thread:", |writer| writer.statements(body))?,
                    false => writer.statements(body)?,
                }
                writer.interval = None;
                for &reg in &changed {
                    let (all, own) = (writer.printer.of_threads(reg), writer.printer.variable(reg));
                    let keep = writer.printer.set(&all, lowered.types[reg.index()], "t", &own);
                    writer.line(keep);
                }
                writer.line("t := t + 1;");
                Ok(())
            })
        })
    }

    /// Also writes the copies of the state that they speak of. `changed` are the carried variables that `body` assigns.
    fn guesses_for_threads(&mut self, interval: &'a Stmt, body: &[Stmt], changed: &[Reg]) -> Printed<Vec<String>> {
        let (memory, effects) = (&self.lowered.memory, Effects::of(self.lowered, self.program, body));
        let (written, mut guesses) = (memory.written(body), Vec::new());
        let names = written
            .iter()
            .map(|&it| self.printer.array(it))
            .chain(changed.iter().map(|&it| self.printer.of_threads(it)));
        let before = Vec::from_iter(names).into_iter().map(|name| (name.clone(), self.snapshot(&name)));
        let before = BTreeMap::from_iter(before);
        (self.printer.renamed, self.printer.other_thread) = (before.clone(), Some("u"));
        for &reg in changed {
            let (name, ty) = (self.printer.of_threads(reg), self.lowered.types[reg.index()]);
            let value =
                effects.values.get(&reg).filter(|it| it.is_exact).and_then(|it| self.printer.value(&it.spec, ty).ok());
            let [now, earlier] = [&name, &before[&name]].map(|array| self.printer.get(array, ty, "u"));
            let each = format!("forall u: int {{:trigger {now}}} ::");
            guesses.push(format!("{each} t <= u ==> {now} == {earlier}"));
            guesses.extend(value.map(|value| format!("{each} 0 <= u < t ==> {now} == {}", value.code)));
        }
        let summaries = Vec::from_iter(
            written.iter().map(|&it| self.printer.summary(&effects, it, &before[&self.printer.array(it)])),
        );
        (self.printer.renamed, self.printer.other_thread) = Default::default();
        for (&region, summary) in written.iter().zip(summaries) {
            if let Some(summary) = summary {
                guesses.push(summary);
                continue;
            }
            let before = &before[&self.printer.array(region)];
            guesses.extend(self.printer.frame(Writers::EarlierThreads, std::slice::from_ref(interval), region, before));
            let mut intervals = all(&self.program.body)
                .into_iter()
                .filter(|it| matches!(it, Stmt::Interval(body) if memory.written(body).contains(&region)));
            if intervals.next_back().is_some_and(|last| std::ptr::eq(last, interval)) {
                guesses.extend(self.printer.progress(Writers::EarlierThreads, region)?);
            }
        }
        Ok(guesses)
    }
}

/// The contents of a constant table, in which zeros follow the image.
fn table(printer: &mut Printer, region: Region) -> Printed<Option<String>> {
    let (lowered, name) = (printer.lowered, printer.array(region));
    let (Region::Object(id), array) = (region, &lowered.memory.arrays[&region]) else { return Ok(None) };
    let (object, size) = (lowered.kernel.object(id), u64::from(array.ty.bytes()));
    let count =
        object.bytes.map(|bytes| bytes / size).filter(|&it| it <= MOST_LISTED && object.is_final && !array.is_written);
    let Some((image, count)) = object.initial.as_ref().zip(count) else { return Ok(None) };
    let entries = (0..count).map(|at| {
        let bytes = image.iter().skip((at * size) as usize).take(size as usize);
        let bits = bytes.rev().fold(0, |all, &byte| all << 8 | u64::from(byte));
        Ok(format!("{} == {}", printer.get(&name, array.ty, &at.to_string()), constant(bits, array.ty)?.code))
    });
    Ok(entries.collect::<Printed<Vec<_>>>()?.into_iter().reduce(|a, b| format!("{a} && {b}")))
}
