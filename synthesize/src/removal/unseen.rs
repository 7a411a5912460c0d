//! Code that the proof of a removal did not see: other callers, and text that this build leaves out.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use cufix_frontend::Unit;
use cufix_ir::{InstId, Kernel, Op, Place};
use cufix_rewrite::{Inactive, Source};

use super::barrier::{Barrier, Run, Use, nothing_follows};

/// What the user must check before a barrier that is idle in this run can go.
pub fn caveat(run: &Run, barrier: &Barrier) -> Option<String> {
    let callers = || barrier.uses.iter().map(|it| (&run.kernels[it.kernel], it));
    let in_helper = callers().any(|(caller, used)| {
        let kernel = &caller.examined.kernel;
        used.insts.iter().any(|&inst| kernel.spans.user_stack(kernel.inst(inst).span).count() > 1)
    });
    let is_main_file = |unit: &Unit| unit.path == barrier.place.path && unit.path.extension() == Some("cu".as_ref());
    if in_helper && !callers().all(|(caller, _)| is_main_file(caller.unit)) {
        return Some("remove it if no other caller of this header's function needs it".to_owned());
    }
    let mut readers = run.units.iter().filter(|it| it.unit.sources().contains_key(&barrier.place.path));
    if let Some(kernel) = readers.find_map(|it| unexamined_caller(it, &barrier.place, in_helper)) {
        return Some(format!("remove it if `{kernel}`, which was not analysed, does not need it"));
    }
    let inactive = callers()
        .find_map(|(caller, _)| inactive_text(run, caller.unit, &caller.examined.kernel, barrier, in_helper))?;
    Some(format!("remove it if no build needs it with the inactive text at {inactive}"))
}

fn unexamined_caller(analysed: &crate::Analysed, place: &Place, in_helper: bool) -> Option<String> {
    let (unit, examined) = (analysed.unit, analysed.kernels);
    let is_other = |symbol: &str, _: &str| examined.iter().all(|it| it.kernel.symbol != symbol);
    let Ok(others) = unit.kernels(&is_other) else { return Some(unit.path.display().to_string()) };
    let runs_it = |kernel: &&Kernel| {
        kernel.insts().any(|(id, inst)| matches!(inst.op, Op::Barrier(_)) && kernel.place_of(id) == place)
    };
    if let Some(kernel) = others.iter().find(runs_it) {
        return Some(kernel.name.clone());
    }
    // A kernel that was never instantiated, or that did not compile, has only its text to go by.
    let source = unit.sources().get(&place.path).filter(|_| in_helper)?;
    let name = function_name(source, place)?;
    let compiled: BTreeSet<&str> =
        examined.iter().map(|it| &it.kernel).chain(&others).map(Kernel::plain_name).collect();
    let mut definitions = source.kernel_definitions().into_iter().filter(|it| !compiled.contains(it.name.as_str()));
    definitions.find(|it| words(&text_of(source, it.lines.clone())).any(|word| word == name)).map(|it| it.name)
}

/// Inactive text within a function that the kernel runs, or that defines a name which such a function uses, or that
/// calls the barrier's own function.
fn inactive_text(run: &Run, unit: &Unit, kernel: &Kernel, barrier: &Barrier, in_helper: bool) -> Option<Place> {
    let frames = kernel.spans.frames().iter().filter(|frame| frame.is_user);
    let lines: BTreeSet<_> = frames.map(|frame| (&frame.place.path, frame.place.line, frame.place.column)).collect();
    let mut functions: Vec<(&Source, RangeInclusive<u32>)> = Vec::new();
    for (path, line, column) in lines {
        if let Some(source) = unit.sources().get(path)
            && !functions.iter().any(|(known, lines)| known.path == *path && lines.contains(&line))
        {
            let place = Place { path: path.clone(), line, column };
            functions.extend(source.function_lines(source.offset_of(&place)).map(|lines| (&**source, lines)));
        }
    }
    let text: String = functions.iter().map(|(source, lines)| text_of(source, lines.clone())).collect();
    let used: BTreeSet<&str> = words(&text).collect();
    let own = functions.iter().find(|(it, lines)| it.path == barrier.place.path && lines.contains(&barrier.place.line));
    let after = own.map(|(source, lines)| text_of(source, barrier.place.line..=*lines.end())).unwrap_or_default();
    let helper =
        unit.sources().get(&barrier.place.path).filter(|_| in_helper).and_then(|it| function_name(it, &barrier.place));
    // At the very end of a kernel, only text after the barrier could need it.
    let is_last = |used: &&Use| std::ptr::eq(&run.kernels[used.kernel].examined.kernel, kernel);
    let is_last =
        !in_helper && barrier.uses.iter().filter(is_last).flat_map(|it| &it.insts).all(|&it| ends_kernel(kernel, it));
    unit.sources().values().find_map(|source| {
        let matters = |Inactive { lines, code }: &Inactive| {
            let is_inside =
                functions.iter().any(|(own, around)| own.path == source.path && around.contains(&lines.start));
            let has_code = code.lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with("#pragma"));
            let redefines = |is_used: &dyn Fn(&str) -> bool| {
                defined_names(code).any(|name| is_used(name) && !is_always_a_product(unit, name))
            };
            if is_last {
                let names_later = || redefines(&|name| words(&after).any(|word| word == name));
                return is_inside && has_code && lines.start > barrier.place.line || names_later();
            }
            (is_inside && has_code)
                || redefines(&|name| used.contains(name))
                || words(code).any(|word| Some(word) == helper.as_deref())
        };
        // Another build of this run may have it active.
        let copies = || {
            run.units.iter().filter(|it| it.unit.path == unit.path).filter_map(|it| it.unit.sources().get(&source.path))
        };
        let is_unseen = |text: &Inactive| {
            copies().all(|copy| copy.inactive().iter().any(|it| it.lines.contains(&text.lines.start)))
        };
        let found = source.inactive().into_iter().filter(matters).find(is_unseen)?;
        Some(Place { path: source.path.clone(), line: found.lines.start, column: 1 })
    })
}

/// The macros, constants and device functions.
fn defined_names(code: &str) -> impl Iterator<Item = &str> {
    let after = |keyword: &'static str| code.split(keyword).skip(1);
    let macros = after("define ").filter_map(|rest| words(rest).next());
    let functions = after("__device__").filter_map(name_before_parenthesis);
    let constants = after("const")
        .filter_map(|rest| words(rest.split_once('=').filter(|(head, _)| !head.contains(['(', ')', ';']))?.0).last());
    macros.chain(functions).chain(constants)
}

/// Older code picks between `a * b` and `__mul24(a, b)` by a macro, and both give the same index.
fn is_always_a_product(unit: &Unit, name: &str) -> bool {
    let texts = Vec::from_iter(unit.sources().values().map(|source| String::from_utf8_lossy(&source.text.bytes)));
    let lines = texts.iter().flat_map(|text| text.lines());
    let mut definitions = lines
        .filter_map(|line| line.split_once("define "))
        .filter(|(_, rest)| words(rest).next() == Some(name))
        .peekable();
    definitions.peek().is_some() && definitions.all(|(_, definition)| is_product(definition))
}

fn is_product(definition: &str) -> bool {
    let Some((head, body)) = definition.split_once(')') else { return false };
    let [_, a, b] = words(head).collect::<Vec<_>>()[..] else { return false };
    let body: String = body.chars().filter(|letter| !letter.is_whitespace() && !"()".contains(*letter)).collect();
    [format!("{a}*{b}"), format!("__mul24{a},{b}"), format!("__umul24{a},{b}")].contains(&body)
}

/// Whether no loop holds the barrier and no access follows it.
fn ends_kernel(kernel: &Kernel, barrier: InstId) -> bool {
    nothing_follows(kernel, barrier) && kernel.loops.iter().all(|it| !it.contains(barrier.block))
}

fn function_name(source: &Source, place: &Place) -> Option<String> {
    let text = text_of(source, source.function_lines(source.offset_of(place))?);
    name_before_parenthesis(&text).map(str::to_owned)
}

fn name_before_parenthesis(text: &str) -> Option<&str> {
    text.split('(').filter_map(|head| words(head).last()).find(|name| !name.starts_with("__"))
}

fn text_of(source: &Source, lines: RangeInclusive<u32>) -> String {
    lines.map(|line| String::from_utf8_lossy(source.text.line(line))).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}
