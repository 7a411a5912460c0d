//! The `cufix simulate` command that repeats a witness, and the same launch in words.

use std::path::Path;

use cufix_detect::{Blocks, Input, Settings, sample};
use cufix_frontend::Flags;
use cufix_ir::{Fill, Kernel, Launch, Ty};

use crate::cli::options::Common;
use crate::pipeline::unit::LoweredUnit;
use crate::project::builds::Variant;
use crate::project::{arguments, kernel_name, tensor_maps};

/// How to compile a file again as this run did.
pub struct Replay<'a> {
    file: &'a Path,
    /// The name of every kernel in the file.
    names: &'a [String],
    options: &'a Common,
    variant: &'a Variant,
}

impl<'a> Replay<'a> {
    pub fn new(lowered: &'a LoweredUnit, options: &'a Common) -> Replay<'a> {
        let file = lowered.variant.extract.as_ref().map_or(&lowered.unit.path, |extract| &extract.container.path);
        Replay { file, names: &lowered.names, options, variant: &lowered.variant }
    }

    /// The `cufix simulate` command for this input.
    pub fn command(&self, kernel: &Kernel, input: &Input, blocks: &Blocks) -> String {
        self.subcommand(&["simulate".to_owned()], kernel, input, blocks)
    }

    /// As [`Replay::command`], with the words of `start` in place of `simulate`.
    pub fn subcommand(&self, start: &[String], kernel: &Kernel, input: &Input, blocks: &Blocks) -> String {
        let is_unique = self.names.iter().filter(|name| kernel_name::matches(&kernel.name, "", name)).count() <= 1;
        let mut words = Words([&["cufix".to_owned()], start, &[operand(self.file)]].concat());
        words.option("--kernel", if is_unique { &kernel.name } else { &kernel.symbol });
        words.launch(kernel, &input.launch);
        if let Blocks::Sample(extra) = blocks {
            let extra: Vec<String> = extra.iter().map(u64::to_string).collect();
            words.0.push(if extra.is_empty() {
                "--sample".to_owned()
            } else {
                format!("--sample={}", extra.join(","))
            });
        }
        words.flag("--strict", self.options.strict);
        self.finish(words)
    }

    /// The `cufix simulate-host` command for the host code of these files.
    pub fn host_command(&self, files: &[&Path]) -> String {
        let start = ["cufix", "simulate-host"].map(str::to_owned);
        let files = if self.variant.extract.is_some() { &[self.file] } else { files };
        self.finish(Words(start.into_iter().chain(files.iter().map(|file| operand(file))).collect()))
    }

    fn finish(&self, mut words: Words) -> String {
        words.build(self.options, self.variant);
        words.0.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
    }
}

/// A spelling that is not taken for an option.
fn operand(file: &Path) -> String {
    let start = if file.to_string_lossy().starts_with('-') { "." } else { "" };
    Path::new(start).join(file).display().to_string()
}

/// The blocks that the search ran for this input.
pub fn blocks_searched(input: &Input) -> Blocks {
    let grid = input.launch.grid;
    match Settings::for_input(input, false).blocks {
        Blocks::Sample(extra) if sample(grid, &extra).len() as u64 == grid.volume() => Blocks::All,
        blocks => blocks,
    }
}

/// The arguments that `simulate` would not choose by itself, as names and values.
fn stated_arguments(kernel: &Kernel, launch: &Launch) -> Vec<(String, String)> {
    let used = arguments::used(kernel, &launch.tensor_maps);
    let is_plain_pointer =
        |index: usize| kernel.params[index].ty == Ty::Ptr && launch.args[index] == arguments::own_buffer(index);
    let stated = (0..kernel.params.len()).filter(|&index| used[index] && !is_plain_pointer(index));
    stated.map(|index| (arguments::name(kernel, index), arguments::show(kernel, index, launch.args[index]))).collect()
}

/// As in `grid 2, block 16x16 (matmul.cu:40), n = 32`.
pub fn launch_summary(kernel: &Kernel, launch: &Launch, block_origin: Option<String>) -> String {
    let shape = |extents: [u32; 3]| {
        let axes = extents.iter().rposition(|&extent| extent != 1).unwrap_or(0);
        extents[..=axes].iter().map(u32::to_string).collect::<Vec<_>>().join("x")
    };
    let origin = block_origin.map(|origin| format!(" ({origin})")).unwrap_or_default();
    let mut parts = vec![format!("grid {}", shape(launch.grid.0)), format!("block {}{origin}", shape(launch.block.0))];
    parts.extend((launch.cluster.volume() > 1).then(|| format!("cluster {}", shape(launch.cluster.0))));
    parts.extend(stated_arguments(kernel, launch).into_iter().map(|(name, value)| format!("{name} = {value}")));
    parts.join(", ")
}

struct Words(Vec<String>);

impl Words {
    fn flag(&mut self, name: &str, is_set: bool) {
        self.0.extend(is_set.then(|| name.to_owned()));
    }

    fn option(&mut self, name: &str, value: impl ToString) {
        match value.to_string() {
            value if value.starts_with('-') => self.0.push(format!("{name}={value}")),
            value => self.0.extend([name.to_owned(), value]),
        }
    }

    fn each(&mut self, name: &str, values: impl IntoIterator<Item = impl ToString>) {
        values.into_iter().for_each(|value| self.option(name, value));
    }

    fn launch(&mut self, kernel: &Kernel, launch: &Launch) {
        // Naming every field makes the compiler ask for a flag when the launch gains one.
        let Launch { grid, block, cluster, tensor_maps, shared, args: _, buffer_bytes, fill, fills, seed, reversed } =
            launch;
        let name = |index: usize| arguments::name(kernel, index);
        self.option("--grid", grid);
        self.option("--block", block);
        self.each("--cluster", Some(cluster).filter(|cluster| cluster.volume() > 1));
        self.each("--tensor-map", tensor_maps.iter().map(|map| tensor_maps::show(kernel, map)));
        self.each("--shared", shared.filter(|&bytes| bytes != 0 || uses_dynamic_shared(kernel)));
        self.each("--arg", stated_arguments(kernel, launch).iter().map(|(name, value)| format!("{name}={value}")));
        let sizes = buffer_bytes.iter().enumerate();
        self.each("--size", sizes.filter_map(|(index, bytes)| Some(format!("{}={}", name(index), (*bytes)?))));
        self.each("--fill", Some(fill).filter(|&&fill| fill != Fill::default()));
        let buffer_name = |index: usize| match kernel.params.get(index) {
            Some(param) if param.ty == Ty::Ptr => name(index),
            _ => format!("@{index}"),
        };
        self.each("--fill", fills.iter().map(|(buffer, fill)| format!("{}={fill}", buffer_name(buffer.0 as usize))));
        self.each("--seed", Some(seed).filter(|&&seed| seed != 0));
        self.flag("--reversed", *reversed);
    }

    fn build(&mut self, Common { build, .. }: &Common, variant: &Variant) {
        self.each("-I", build.includes.iter().map(|folder| folder.display()));
        self.each("-D", variant.defines.iter().chain(&build.defines));
        self.each("--arch", variant.arch.as_ref().or(build.arch.first()).map(|arch| Flags::arch_name(arch)));
        self.each("-p", build.build_folder.iter().map(|folder| folder.display()));
        self.each("--entry", variant.entry.or(build.entry));
        self.each("--instantiate", &build.instantiate);
        self.each("--cuda-path", build.headers.cuda_path.iter().map(|folder| folder.display()));
        self.each("--python", build.headers.python.iter().map(|program| program.display()));
        self.flag("--offline", build.headers.offline);
        self.flag("--", !build.compiler_flags.is_empty());
        self.0.extend_from_slice(&build.compiler_flags);
    }
}

fn uses_dynamic_shared(kernel: &Kernel) -> bool {
    kernel.objects.iter().any(|object| object.bytes.is_none())
}

/// shlex also quotes `=` and `,`, which are harmless in an argument and stand in most of these.
fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "=,+-_./:@".contains(c)) {
        return word.to_owned();
    }
    shlex::Quoter::new().allow_nul(true).quote(word).map_or_else(|_| word.to_owned(), Into::into)
}
