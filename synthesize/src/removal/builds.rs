//! What another build of the same text could change: macros, `#if` arms, `if constexpr` and template arguments.
//!
//! The text that matters is that of the functions which the kernel runs, and of every macro, type and constant that it
//! names, directly or through others. Blind spot: the headers of the toolkit and the system.

use std::collections::{BTreeMap, BTreeSet};

use cufix_frontend::Unit;
use cufix_ir::provenance::Provenance;
use cufix_ir::{Kernel, Op, Place};
use cufix_rewrite::{Conditional, Defines, Definition, Source, words};

use super::barrier::{Barrier, Caller, Run};
use super::callers::{definitions, is_header};

const NUMBER_WORDS: [&str; 8] = ["char", "short", "int", "long", "signed", "unsigned", "float", "double"];

/// The definitions that a kernel's code depends on.
struct Text<'a> {
    unit: &'a Unit,
    definitions: Vec<(&'a Source, &'a Definition)>,
    names: BTreeSet<&'a str>,
    /// Its number types only say what the elements are, so that others in their place change no index.
    has_plain_types: bool,
}

/// What must hold of other builds for the barrier to go, as a clause.
pub fn premise(run: &Run, barrier: &Barrier) -> Option<String> {
    let callers = barrier.uses.iter().map(|it| &run.kernels[it.kernel]);
    callers.filter(|caller| !ends_kernel(caller, &barrier.place)).find_map(|caller| {
        let (kernel, text) = (&caller.examined.kernel, Text::of_kernel(caller));
        text.by_preprocessor(run, &barrier.place)
            .or_else(|| text.discarded_arm())
            .or_else(|| text.template_arguments(kernel))
    })
}

/// Whether another build could launch the kernel with another block.
pub fn may_change_shape(run: &Run, caller: &Caller) -> bool {
    Text::of_launches(caller).by_preprocessor(run, &caller.examined.kernel.place).is_some()
}

/// Whether the kernel's closing brace follows the barrier, so that no build can need it.
fn ends_kernel(caller: &Caller, barrier: &Place) -> bool {
    let (start, source) = (&caller.examined.kernel.place, &caller.unit.sources()[&barrier.path]);
    source.function_lines(source.offset_of(barrier)).is_some_and(|lines| {
        let rest = source.code_of(barrier.line..=*lines.end());
        start.path == barrier.path
            && lines.contains(&start.line)
            && rest.split_once(';').is_some_and(|(_, after)| after.trim() == "}")
    })
}

fn at(source: &Source, line: u32) -> Place {
    Place { path: source.path.clone(), line, column: 1 }
}

impl<'a> Text<'a> {
    fn of_kernel(caller: &Caller<'a>) -> Text<'a> {
        let frames = caller.examined.kernel.spans.frames().iter().filter(|frame| frame.is_user);
        let lines = BTreeSet::from_iter(frames.map(|frame| (&frame.place.path, frame.place.line)));
        let text = Text::starting_from(caller.unit, |source, it| {
            lines.range((&source.path, *it.lines.start())..=(&source.path, *it.lines.end())).next().is_some()
        });
        let has_plain_types = !text.looks_at_types() && has_one_type_in_each_region(&caller.examined.kernel);
        Text { has_plain_types, ..text }
    }

    /// The code that names the kernel, its callers, and the functions of the same file that they call.
    fn of_launches(caller: &Caller<'a>) -> Text<'a> {
        let (unit, kernel) = (caller.unit, &caller.examined.kernel);
        let source = &unit.sources()[&unit.path];
        let kernels = source.kernel_definitions();
        let own =
            source.definitions().iter().filter(|it| kernels.iter().all(|kernel| !it.lines.contains(&kernel.line)));
        let (mut rest, mut chosen) = (Vec::from_iter(own), Vec::new());
        let mut names = BTreeSet::from([kernel.plain_name()]);
        while let Some(at) = rest.iter().position(|it| it.uses_any(&names)) {
            names.extend(rest[at].names.iter().map(String::as_str));
            chosen.push(rest.swap_remove(at));
        }
        let mut names = BTreeSet::from_iter(chosen.iter().flat_map(|it| words(&it.code)));
        while let Some(at) = rest.iter().position(|it| it.defines_any(&names)) {
            names.extend(words(&rest[at].code));
            chosen.push(rest.swap_remove(at));
        }
        Text::starting_from(unit, |_, it| chosen.iter().any(|&own| std::ptr::eq(own, it)))
    }

    fn starting_from(unit: &'a Unit, is_start: impl Fn(&Source, &Definition) -> bool) -> Text<'a> {
        let (mut work, mut rest): (Vec<_>, Vec<_>) =
            definitions(unit).filter(|(_, it)| it.is_active).partition(|(source, it)| is_start(source, it));
        rest.retain(|(_, it)| it.kind != Defines::Function);
        let mut text = Text { unit, definitions: Vec::new(), names: BTreeSet::new(), has_plain_types: false };
        while !work.is_empty() {
            text.names.extend(work.iter().flat_map(|(_, it)| words(&it.code)));
            text.definitions.append(&mut work);
            work.extend(rest.extract_if(.., |(_, it)| it.defines_any(&text.names)));
        }
        text
    }

    fn by_preprocessor(&self, run: &Run, barrier: &Place) -> Option<String> {
        self.conditional(run, barrier).or_else(|| self.other_definition(run)).or_else(|| self.outside_value(barrier))
    }

    /// An `#if` within the text, one that gives a macro a default, or one that picks a header.
    fn conditional(&self, run: &Run, barrier: &Place) -> Option<String> {
        self.unit.sources().values().find_map(|source| {
            let own = || self.definitions.iter().filter(|(of, _)| of.path == source.path).map(|(_, it)| *it);
            source.conditionals().into_iter().find_map(|conditional| {
                let Conditional { line, tests, arms, has_else } = &conditional;
                let in_arm = |it: &&Definition| arms.iter().any(|arm| arm.contains(it.lines.start()));
                let mut defaults = own().filter(|it| it.kind == Defines::Macro).filter(in_arm);
                if let Some(default) = defaults.find(|it| words(tests).any(|word| it.names[0] == word)) {
                    let name = &default.names[0];
                    return Some(format!(
                        "no build gives `{name}` another value than its default at {}",
                        at(source, *line)
                    ));
                }
                let code = Vec::from_iter(arms.iter().map(|arm| source.code_of(arm.start..=arm.end - 1)));
                let has_code = |code: &String| {
                    code.lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with("#pragma"))
                };
                let is_inside = own().any(|it| it.lines.contains(line)) && code.iter().any(has_code);
                let including = code.iter().filter(|code| code.contains("include \"")).count();
                let has_own_header =
                    self.definitions.iter().any(|(of, _)| of.path != source.path && of.path != barrier.path);
                let picks_header =
                    including > 1 && has_own_header || including > 0 && arms.len() > 1 && own().any(|it| in_arm(&it));
                // The barrier is not there when another arm is taken.
                let holds_barrier = source.path == barrier.path && arms.iter().any(|it| it.contains(&barrier.line));
                let builds = Vec::from_iter(run.copies(self.unit, source));
                let taken = BTreeSet::from_iter(builds.iter().map(|copy| copy.arm_taken(&conditional)));
                let mut unseen = (0..arms.len()).map(Some).chain((!has_else).then_some(None));
                let unseen = unseen.find(|arm| !taken.contains(arm) && arm.is_none_or(|arm| has_code(&code[arm])));
                let unseen = unseen.or((taken.len() < 2).then_some(None));
                match unseen.filter(|_| (is_inside || picks_header) && !holds_barrier)? {
                    Some(arm) => Some(inactive_text(source, arms[arm].start)),
                    None => Some(format!("no build needs it without the text of the `#if` at {}", at(source, *line))),
                }
            })
        })
    }

    fn other_definition(&self, run: &Run) -> Option<String> {
        let is_harmless =
            |it: &Definition| self.has_plain_types && it.names.len() == 1 && self.is_precision(&it.names[0]);
        let others = definitions(self.unit).filter(|(_, it)| !it.is_active && it.defines_any(&self.names));
        let mut others = others.filter(|(_, it)| !is_harmless(it));
        let (source, other) = others.find(|(source, it)| !run.is_compiled(self.unit, source, *it.lines.start()))?;
        Some(inactive_text(source, *other.lines.start()))
    }

    /// A name that the command line, the compiler or a header's includer defines.
    fn outside_value(&self, barrier: &Place) -> Option<String> {
        let in_code = |name: &str| {
            let lines = self.definitions.iter().flat_map(|(_, it)| it.code.lines());
            let is_test = |line: &&str| line.trim_start().starts_with('#') && words(line).next() != Some("define");
            lines.filter(|line| !is_test(line)).flat_map(words).any(|word| word == name)
        };
        let given = self.unit.flags.macros.iter().filter_map(|(text, _)| words(text).next());
        let in_header = is_header(self.unit, &self.unit.sources()[&barrier.path]);
        let includer = self
            .definitions
            .iter()
            .filter(|(source, it)| in_header && !is_header(self.unit, source) && it.kind != Defines::Function);
        let includer = includer.flat_map(|(_, it)| it.names.iter().map(String::as_str));
        let matters = |&name: &&str| in_code(name) || name == "NDEBUG" && in_code("assert");
        let name = given.chain(["__CUDA_ARCH__"]).chain(includer).find(matters)?;
        Some(format!("no build defines `{name}` otherwise"))
    }

    fn discarded_arm(&self) -> Option<String> {
        self.definitions.iter().find_map(|(source, it)| {
            let all = Vec::from_iter(words(&it.code));
            all.windows(2).any(|pair| pair == ["if", "constexpr"]).then_some(())?;
            Some(format!(
                "no other arm of the `if constexpr` in the code at {} needs it",
                at(source, *it.lines.start())
            ))
        })
    }

    fn template_arguments(&self, kernel: &Kernel) -> Option<String> {
        let (name, arguments) = kernel.name.split_once('<')?;
        let are_numbers = words(arguments).all(|word| NUMBER_WORDS.contains(&word)) && !arguments.contains('*');
        (!(are_numbers && self.has_plain_types)).then(|| format!("no other template arguments of `{name}` need it"))
    }

    /// Whether it takes a type's size or traits, or may view one piece of memory as two types.
    fn looks_at_types(&self) -> bool {
        let code = |keeps: fn(&Definition) -> bool| {
            let kept = self.definitions.iter().filter(|(_, it)| keeps(it));
            String::from_iter(kept.flat_map(|(_, it)| it.code.split_whitespace()))
        };
        let (all, run) = (code(|_| true), code(|it| it.kind != Defines::Other));
        ["sizeof", "alignof", ">::", "_v<", "union"].iter().any(|sign| all.contains(sign))
            || ["*)", "*>", "&)", "&>"].iter().any(|cast| run.contains(cast))
            || run.matches("extern__shared__").count() > 1
    }

    /// Whether the name is `float` or `double` in every build.
    fn is_precision(&self, name: &str) -> bool {
        definitions(self.unit).filter(|(_, it)| it.names == [name]).all(|(_, it)| {
            matches!(
                Vec::from_iter(words(&it.code).filter(|&word| word != name))[..],
                ["typedef" | "using" | "define", "float" | "double"]
            )
        })
    }
}

fn inactive_text(source: &Source, line: u32) -> String {
    format!("no build needs it with the inactive text at {}", at(source, line))
}

fn has_one_type_in_each_region(kernel: &Kernel) -> bool {
    let (provenance, mut types) = (Provenance::new(kernel), BTreeMap::new());
    kernel.insts().filter(|(_, inst)| provenance.is_visible_access(kernel, inst)).all(|(_, inst)| {
        let ty = match inst.op {
            Op::Load(ty, _) | Op::Store(ty, _) | Op::Atomic(_, ty, ..) => ty,
            _ => return false,
        };
        let regions = provenance.of(inst.args[0]).known;
        !regions.is_empty() && regions.into_iter().all(|region| *types.entry(region).or_insert(ty) == ty)
    })
}
