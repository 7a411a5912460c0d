//! What another build of the same text could change: macros, `#if` arms, `if constexpr` and template arguments.
//!
//! The text that matters is that of the functions which the kernel runs, and of every macro, type and constant that it
//! names, directly or through others. Blind spot: the headers of the toolkit and the system.

use std::collections::{BTreeMap, BTreeSet};

use cufix_frontend::Unit;
use cufix_ir::provenance::Provenance;
use cufix_ir::{Frame, Kernel, Location, Op};
use cufix_rewrite::{Conditional, Defines, Definition, words};

use super::callers::{is_header, line_start};
use super::candidates::{Candidate, Candidates, UnitKernel};
use super::references::{Defined, Filter, References};
use super::shapes;
use crate::reasons::RemovalAssumption;

const NUMBER_WORDS: [&str; 8] = ["char", "short", "int", "long", "signed", "unsigned", "float", "double"];
/// What differs between the GPUs that one HIP source is built for.
const TARGET_WORDS: [&str; 8] = [
    "warpSize",
    "hipDeviceAttributeWarpSize",
    "__AMDGCN_WAVEFRONT_SIZE",
    "__AMDGCN_WAVEFRONT_SIZE__",
    "__builtin_amdgcn_wavefrontsize",
    "HIPCUB_DEVICE_WARP_THREADS",
    "HIPCUB_HOST_WARP_THREADS",
    "HIPCUB_WARP_THREADS",
];

/// The definitions that a kernel's code depends on.
struct Dependencies<'a> {
    unit: &'a Unit,
    references: &'a References,
    definitions: Vec<Defined<'a>>,
    names: BTreeSet<&'a str>,
    /// Whether its arithmetic types are only element types, so that other types would change no index.
    has_plain_types: bool,
}

/// What must hold of other builds for the barrier to go.
pub fn assumption(candidates: &Candidates, barrier: &Candidate) -> Option<RemovalAssumption> {
    let callers = barrier.copies.iter().map(|it| &candidates.kernels[it.kernel]);
    callers.filter(|caller| !ends_kernel(caller, &barrier.place)).find_map(|caller| {
        let (kernel, code) = (&caller.analysis.kernel, Dependencies::of_kernel(candidates, caller));
        code.by_preprocessor(candidates, &barrier.place)
            .or_else(|| code.discarded_arm())
            .or_else(|| code.template_arguments(kernel))
            .or_else(|| library_of_target(kernel))
    })
}

/// Whether a build of each arm of some `#if`s could settle all that [`assumption`] asks.
pub fn rests_on_arms(candidates: &Candidates, barrier: &Candidate) -> bool {
    let is_arm = |it| matches!(it, RemovalAssumption::InactiveText(_) | RemovalAssumption::ActiveText(_));
    assumption(candidates, barrier).is_some_and(is_arm)
        && barrier.copies.iter().map(|it| &candidates.kernels[it.kernel]).all(|caller| {
            let code = Dependencies::of_kernel(candidates, caller);
            let other =
                code.outside_value(&barrier.place).or_else(|| code.warp_size()).or_else(|| code.discarded_arm());
            let kernel = &caller.analysis.kernel;
            other.or_else(|| code.template_arguments(kernel)).or_else(|| library_of_target(kernel)).is_none()
        })
}

/// Whether another build could launch the kernel with another block, or with other pointers.
pub fn may_change_launch(candidates: &Candidates, caller: &UnitKernel) -> bool {
    Dependencies::of_launches(candidates, caller)
        .by_preprocessor(candidates, &caller.analysis.kernel.location)
        .is_some()
}

/// Whether every build launches the kernel with the blocks of this one, whatever else it changes.
pub fn has_fixed_blocks(candidates: &Candidates, caller: &UnitKernel) -> bool {
    let references = candidates.references(caller.unit_index);
    shapes::constants(references, caller.analysis).is_some_and(|names| {
        let code = Dependencies::starting_from(caller.unit, references, &|(_, it)| it.defines_any(&names));
        code.by_preprocessor(candidates, &caller.analysis.kernel.location).is_none()
    })
}

/// In HIP a lane's number and the barriers inside hipCUB differ between GPUs, and cufix has seen those of one.
fn library_of_target(kernel: &Kernel) -> Option<RemovalAssumption> {
    let differs = |frame: &Frame| !frame.is_user && cufix_frontend::depends_on_warp_size(&frame.location.path);
    (kernel.target.is_hip() && kernel.spans.frames().iter().any(differs)).then_some(RemovalAssumption::SameWarpSize)
}

/// Whether the kernel's closing brace follows the barrier, so that no build can need it.
fn ends_kernel(caller: &UnitKernel, barrier: &Location) -> bool {
    let (start, source) = (&caller.analysis.kernel.location, &caller.unit.sources()[&barrier.path]);
    source.function_lines(source.offset_of(barrier)).is_some_and(|lines| {
        let rest = source.code_of(barrier.line..=*lines.end());
        start.path == barrier.path
            && lines.contains(&start.line)
            && rest.split_once(';').is_some_and(|(_, after)| after.trim() == "}")
    })
}

impl<'a> Dependencies<'a> {
    fn of_kernel(candidates: &'a Candidates, caller: &UnitKernel<'a>) -> Dependencies<'a> {
        let frames = caller.analysis.kernel.spans.frames().iter().filter(|frame| frame.is_user);
        let lines = BTreeSet::from_iter(frames.map(|frame| (&frame.location.path, frame.location.line)));
        let code =
            Dependencies::starting_from(caller.unit, candidates.references(caller.unit_index), &|(source, it)| {
                lines.range((&source.path, *it.lines.start())..=(&source.path, *it.lines.end())).next().is_some()
            });
        let has_plain_types = !code.looks_at_types() && has_one_type_in_each_region(&caller.analysis.kernel);
        Dependencies { has_plain_types, ..code }
    }

    /// The code that launches the kernel, its callers, and the functions of the same file that they call.
    fn of_launches(candidates: &'a Candidates, caller: &UnitKernel<'a>) -> Dependencies<'a> {
        let (unit, references) = (caller.unit, candidates.references(caller.unit_index));
        let kernels = unit.sources()[&unit.path].kernel_definitions();
        let is_host_code = |(source, it): Defined| {
            source.path == unit.path && kernels.iter().all(|kernel| !it.lines.contains(&kernel.line))
        };
        let is_among = |all: &[Defined], (_, it): Defined| all.iter().any(|(_, own)| std::ptr::eq(*own, it));
        let name = BTreeSet::from([caller.analysis.kernel.plain_name()]);
        let callers = references.users(&|it| is_host_code(it) && it.1.uses_any(&name), &|it| !is_host_code(it));
        let code = references.used(&|it| is_host_code(it) && is_among(&callers, it), &is_host_code);
        Dependencies::starting_from(unit, references, &|it| is_among(&code, it))
    }

    /// The active definitions of `start`, and the macros, types and constants that they need.
    fn starting_from(unit: &'a Unit, references: &'a References, start: Filter) -> Dependencies<'a> {
        let is_needed = |(_, it): Defined| it.is_active && it.kind != Defines::Function;
        let definitions = references.used(&|it| it.1.is_active && start(it), &is_needed);
        let names = definitions.iter().flat_map(|(_, it)| words(&it.code)).collect();
        Dependencies { unit, references, definitions, names, has_plain_types: false }
    }

    fn by_preprocessor(&self, candidates: &Candidates, barrier: &Location) -> Option<RemovalAssumption> {
        self.conditional(candidates, barrier)
            .or_else(|| self.other_definition(candidates))
            .or_else(|| self.outside_value(barrier))
            .or_else(|| self.warp_size())
    }

    /// An `#if` within the text, one that gives a macro a default, or one that picks a header.
    fn conditional(&self, candidates: &Candidates, barrier: &Location) -> Option<RemovalAssumption> {
        self.unit.sources().values().find_map(|source| {
            let own = || self.definitions.iter().filter(|(of, _)| of.path == source.path).map(|(_, it)| *it);
            source.conditionals().into_iter().find_map(|conditional| {
                let Conditional { line, tests, arms, has_else } = &conditional;
                let in_arm = |it: &&Definition| arms.iter().any(|arm| arm.contains(it.lines.start()));
                let mut defaults = own().filter(|it| it.kind == Defines::Macro).filter(in_arm);
                if let Some(default) = defaults.find(|it| words(tests).any(|word| it.names[0] == word)) {
                    let name = &default.names[0];
                    return Some(RemovalAssumption::MacroDefault(name.clone(), line_start(source, *line)));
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
                let builds = Vec::from_iter(candidates.builds_of(self.unit, source));
                let taken = BTreeSet::from_iter(builds.iter().map(|copy| copy.arm_taken(&conditional)));
                let mut unseen = (0..arms.len()).map(Some).chain((!has_else).then_some(None));
                let unseen = unseen.find(|arm| !taken.contains(arm) && arm.is_none_or(|arm| has_code(&code[arm])));
                let unseen = unseen.or((taken.len() < 2).then_some(None));
                match unseen.filter(|_| (is_inside || picks_header) && !holds_barrier)? {
                    Some(arm) => Some(RemovalAssumption::InactiveText(line_start(source, arms[arm].start))),
                    None => Some(RemovalAssumption::ActiveText(line_start(source, *line))),
                }
            })
        })
    }

    /// An inactive definition of a name that the code uses.
    fn other_definition(&self, candidates: &Candidates) -> Option<RemovalAssumption> {
        let is_harmless = |it: &Definition| {
            self.has_plain_types && it.names.len() == 1 && self.is_precision(&it.names[0]) || self.undefines_nothing(it)
        };
        let others = self.references.all().filter(|(_, it)| !it.is_active && it.defines_any(&self.names));
        let mut others = others.filter(|(_, it)| !is_harmless(it));
        let (source, other) =
            others.find(|(source, it)| !candidates.is_compiled(self.unit, source, *it.lines.start()))?;
        Some(RemovalAssumption::InactiveText(line_start(source, *other.lines.start())))
    }

    /// Whether it is an `#undef` of a name that is no macro of the user's, such as Windows's `min`.
    fn undefines_nothing(&self, definition: &Definition) -> bool {
        let is_macro = |(_, it): Defined| words(&it.code).next() == Some("define") && it.names == definition.names;
        let mut given = self.unit.flags.macros.iter().filter_map(|(flag, _)| words(flag).next());
        words(&definition.code).next() == Some("undef")
            && !self.references.all().any(is_macro)
            && !given.any(|name| definition.names == [name])
    }

    /// A name that the command line, the compiler or a header's includer defines.
    fn outside_value(&self, barrier: &Location) -> Option<RemovalAssumption> {
        let in_code = |name: &str| {
            let lines = self.definitions.iter().flat_map(|(_, it)| it.code.lines());
            let is_test = |line: &&str| line.trim_start().starts_with('#') && words(line).next() != Some("define");
            lines.filter(|line| !is_test(line)).flat_map(words).any(|word| word == name)
        };
        let given = self.unit.flags.macros.iter().filter_map(|(flag, _)| words(flag).next());
        let in_header = is_header(self.unit, &self.unit.sources()[&barrier.path]);
        let includer = self
            .definitions
            .iter()
            .filter(|(source, it)| in_header && !is_header(self.unit, source) && it.kind != Defines::Function);
        let includer = includer.flat_map(|(_, it)| it.names.iter().map(String::as_str));
        let matters = |&name: &&str| in_code(name) || name == "NDEBUG" && in_code("assert");
        let name = given.chain(["__CUDA_ARCH__"]).chain(includer).find(matters)?;
        Some(RemovalAssumption::OutsideDefinition(name.to_owned()))
    }

    /// In HIP, a use of the warp size. A `constexpr` function that gives it leaves no code, so those are followed too.
    fn warp_size(&self) -> Option<RemovalAssumption> {
        self.unit.target().is_hip().then_some(())?;
        let is_own = |(_, it): Defined| self.definitions.iter().any(|(_, own)| std::ptr::eq(*own, it));
        let is_constant =
            |(_, it): Defined| it.is_active && (it.kind != Defines::Function || it.code.contains("constexpr"));
        let tests_gpu = |word: &str| word.to_lowercase().starts_with("__gfx");
        let differs = |defined @ (_, it): Defined| {
            words(&it.code).any(|word| TARGET_WORDS.contains(&word) || tests_gpu(word) && !is_own(defined))
        };
        self.references.used(&is_own, &is_constant).into_iter().any(differs).then_some(RemovalAssumption::SameWarpSize)
    }

    fn discarded_arm(&self) -> Option<RemovalAssumption> {
        self.definitions.iter().find_map(|(source, it)| {
            let all = Vec::from_iter(words(&it.code));
            all.windows(2).any(|pair| pair == ["if", "constexpr"]).then_some(())?;
            Some(RemovalAssumption::DiscardedArm(line_start(source, *it.lines.start())))
        })
    }

    fn template_arguments(&self, kernel: &Kernel) -> Option<RemovalAssumption> {
        let (name, arguments) = kernel.name.split_once('<')?;
        let are_numbers = words(arguments).all(|word| NUMBER_WORDS.contains(&word)) && !arguments.contains('*');
        (!(are_numbers && self.has_plain_types)).then(|| RemovalAssumption::TemplateArguments(name.to_owned()))
    }

    /// Whether it takes a type's size or traits, or may view one piece of memory as two types.
    fn looks_at_types(&self) -> bool {
        let code = |keeps: fn(&Definition) -> bool| {
            let kept = self.definitions.iter().filter(|(_, it)| keeps(it));
            String::from_iter(kept.flat_map(|(_, it)| it.code.split_whitespace()))
        };
        let (whole, executed) = (code(|_| true), code(|it| it.kind != Defines::Other));
        ["sizeof", "alignof", ">::", "_v<", "union"].iter().any(|sign| whole.contains(sign))
            || ["*)", "*>", "&)", "&>"].iter().any(|cast| executed.contains(cast))
            || executed.matches("extern__shared__").count() > 1
    }

    /// Whether the name is `float` or `double` in every build.
    fn is_precision(&self, name: &str) -> bool {
        self.references.all().filter(|(_, it)| it.names == [name]).all(|(_, it)| {
            matches!(
                Vec::from_iter(words(&it.code).filter(|&word| word != name))[..],
                ["typedef" | "using" | "define", "float" | "double"]
            )
        })
    }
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
