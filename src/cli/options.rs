//! Commands and options. Their doc comments are the text of `--help` and of the manual page.

use std::ffi::OsString;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use cufix_frontend::ToolchainOptions;
use cufix_ir::Dim3;

use super::values::{self, Assignment, FileLine, RepositoryName, Subject};
use crate::render::format::Format;
use crate::report::shard_data::Shard;

const EXIT_STATUS: &str = "Exit status:
  0  no error or warning is left (with --write: after the patch)
  1  some are left
  2  bad usage or a broken installation
  3  none are left, but a file or kernel could not be analysed";

const VERIFY_EXIT_STATUS: &str = "Exit status:
  0  every condition is proved
  1  one is refuted, or a kernel races
  2  bad usage, a contract that cannot be read, or contradictory `requires`
  3  none is refuted, but one is unknown";

const EXPLAIN_EXIT_STATUS: &str = "Exit status:
  0  the barrier or the rule was explained
  2  bad usage, or no kernel runs a barrier on that line
  3  a file or kernel that may run the barrier could not be analysed";

/// Finds and repairs synchronization bugs in CUDA source, without a GPU.
#[derive(Parser)]
#[command(name = "cufix", version, after_help = EXIT_STATUS, arg_required_else_help = true, args_override_self = true)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, disable_help_subcommand = true)]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub check: Check,
    /// Print each kernel's IR and launch facts, and analyse nothing
    #[arg(long, conflicts_with_all = ["write", "diff", "format", "baseline", "write_baseline", "shard", "since"])]
    pub dump_ir: bool,
    #[command(flatten)]
    pub common: Common,
}

impl CommandLine {
    /// Options may also stand before a subcommand, which clap would then take for a path.
    pub fn read() -> CommandLine {
        let mut words: Vec<OsString> = std::env::args_os().collect();
        let command = CommandLine::command().ignore_errors(true);
        let first_path = command.clone().try_get_matches_from(&words).ok().and_then(|matches| {
            let path = matches.get_raw("paths")?.next()?;
            command.find_subcommand(path).and_then(|_| words.iter().position(|word| word == path))
        });
        if let Some(at) = first_path {
            words[1..=at].rotate_right(1);
        }
        CommandLine::parse_from(words)
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Run exactly one launch of a kernel; replays a finding
    #[command(after_help = EXIT_STATUS, args_override_self = true)]
    Simulate(Box<Simulate>),
    /// Run the host code, and report the races between its streams; replays such a finding
    #[command(after_help = EXIT_STATUS, args_override_self = true)]
    SimulateHost(Box<SimulateHost>),
    /// Check assertions and contracts, for one launch or for every size
    #[command(after_help = VERIFY_EXIT_STATUS, args_override_self = true)]
    Verify(Box<Verify>),
    /// Show which clang, solvers and CUDA headers are used, and what is missing
    Doctor(Headers),
    /// Open, update or close pull requests with the patch
    #[command(args_override_self = true)]
    Pr(Box<PullRequests>),
    /// Join the JSON reports of shards
    #[command(after_help = EXIT_STATUS, args_override_self = true)]
    Merge(Merge),
    /// Say which accesses need a barrier, or what a rule means
    #[command(after_help = EXPLAIN_EXIT_STATUS, args_override_self = true)]
    Explain(Box<Explain>),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

#[derive(Args, Clone, Debug, Default)]
pub struct Check {
    /// CUDA, HIP or Python files, folders to search for them, or `-` for standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The file that standard input stands for, which decides its language, settings and includes [default: stdin.cu]
    #[arg(long, value_name = "FILE", conflicts_with = "shard")]
    pub stdin_filename: Option<PathBuf>,
    /// Standard input, if the path is `-`.
    #[arg(skip)]
    pub stdin: Option<Vec<u8>>,
    /// Apply the patch. Without it no source file changes
    #[arg(long)]
    pub write: bool,
    /// Print the unified diff alone, ready for `git apply`
    #[arg(long, conflicts_with = "format")]
    pub diff: bool,
    /// Do one of the two jobs; the default is both
    #[arg(long, value_name = "JOB")]
    pub only: Option<Job>,
    /// Only look for bugs: make no patch and try no proof, which is quicker
    #[arg(long, conflicts_with_all = ["write", "diff", "unsafe_fixes"])]
    pub no_fix: bool,
    /// Also put the fixes that are withheld into the patch
    #[arg(long)]
    pub unsafe_fixes: bool,
    /// Show each note in full; without this or --verbose they are summed up in one line
    #[arg(long)]
    pub notes: bool,
    /// Report and fix only the findings that this file does not list
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// List all current findings in this file, for --baseline
    #[arg(long, value_name = "FILE", conflicts_with_all = ["baseline", "write", "shard"])]
    pub write_baseline: Option<PathBuf>,
    /// Analyse only what the changes since the merge base with this commit can affect, and report only new findings
    #[arg(long, value_name = "REF", value_parser = revision, conflicts_with_all = ["write_baseline", "stdin_filename"])]
    pub since: Option<String>,
    /// Also post the fixes as review suggestions on this GitHub pull request; needs GITHUB_TOKEN
    #[arg(long, value_name = "NUMBER", requires = "since", conflicts_with = "no_fix")]
    pub suggest: Option<NonZeroU64>,
    /// Analyse the Ith of N parts of the files, from 1; `cufix merge` joins the JSON reports
    #[arg(long, value_name = "I/N", conflicts_with = "write")]
    pub shard: Option<Shard>,
    /// Stop after this many seconds, and report what was found and what was not finished
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds, conflicts_with = "write_baseline")]
    pub time_limit: Option<Duration>,
    /// Apply `excludes` of cufix.toml also to the files that are named, as a commit hook needs
    #[arg(long)]
    pub force_exclude: bool,
    /// Only the kernels of this name, in every instantiation
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new(), help_heading = "Launch")]
    pub kernel: Vec<String>,
    /// Blocks in the grid, in place of what was inferred
    #[arg(long, value_name = "X,Y,Z", value_parser = values::grid, help_heading = "Launch")]
    pub grid: Option<Dim3>,
    /// Threads in a block, in place of what was inferred
    #[arg(long, value_name = "X,Y,Z", value_parser = values::block, help_heading = "Launch")]
    pub block: Option<Dim3>,
    #[command(flatten)]
    pub second_opinion: SecondOpinion,
}

/// git would take a name that starts with `-` for an option.
fn revision(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && !text.starts_with('-');
    is_name.then(|| text.to_owned()).ok_or("expected a branch, a tag or a commit, as in origin/main")
}

#[derive(Args, Clone, Debug, Default)]
pub struct SecondOpinion {
    /// Write each obligation behind a proof or a removal into this folder, as standalone SMT-LIB
    #[arg(long, value_name = "DIR", help_heading = "Second opinion")]
    pub emit_proof: Option<PathBuf>,
    /// Have cvc5 decide each such obligation again; a disagreement withdraws the proof
    #[arg(long, help_heading = "Second opinion")]
    pub cross_check: bool,
}

#[derive(Args, Clone)]
pub struct PullRequests {
    /// CUDA files, or folders to search for them
    #[arg(value_name = "PATH", default_value = ".")]
    pub paths: Vec<PathBuf>,
    /// Clone this repository and work there; it can be repeated
    #[arg(long, value_name = "OWNER/NAME")]
    pub repo: Vec<RepositoryName>,
    /// The branch to analyse and to target [default: the current one if origin has it, else origin's default]
    #[arg(long, value_name = "BRANCH", value_parser = NonEmptyStringValueParser::new())]
    pub base: Option<String>,
    /// Print each title, body and diff, and send nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Maintain one of the two pull requests; the default is both
    #[arg(long, value_name = "JOB")]
    pub only: Option<Job>,
    /// Leave alone the findings that this file lists
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// The same input and seed give the same patch
    #[arg(long, value_name = "N", default_value_t)]
    pub seed: u64,
    /// Every input counts: input-dependent races and early exits are errors
    #[arg(long)]
    pub strict: bool,
    /// Threads to work with [default: one for each core]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pub build: Build,
}

#[derive(Args)]
pub struct Merge {
    /// The JSON report of each shard
    #[arg(required = true, value_name = "REPORT.json")]
    pub reports: Vec<PathBuf>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Print the unified diff alone, ready for `git apply`
    #[arg(long, conflicts_with = "format")]
    pub diff: bool,
    /// Also list each kernel, with its status and what was assumed about its launch
    #[arg(long, short)]
    pub verbose: bool,
    /// Show each note in full; without this or --verbose they are summed up in one line
    #[arg(long)]
    pub notes: bool,
}

#[derive(Args)]
pub struct Explain {
    /// The line of a barrier, or the name of a rule
    #[arg(value_name = "FILE:LINE|RULE", value_parser = values::subject)]
    pub subject: Subject,
    /// The files or folders whose kernels run the barrier [default: FILE]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Only the kernels of this name, in every instantiation
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new(), help_heading = "Launch")]
    pub kernel: Vec<String>,
    /// Blocks in the grid, in place of what was inferred
    #[arg(long, value_name = "X,Y,Z", value_parser = values::grid, help_heading = "Launch")]
    pub grid: Option<Dim3>,
    /// Threads in a block, in place of what was inferred
    #[arg(long, value_name = "X,Y,Z", value_parser = values::block, help_heading = "Launch")]
    pub block: Option<Dim3>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Simulate {
    /// The CUDA file that holds or includes the kernel
    pub file: PathBuf,
    /// The kernel: its plain name, its name with template arguments, or its symbol
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new(), help_heading = "Launch")]
    pub kernel: String,
    /// Blocks in the grid
    #[arg(long, value_name = "X,Y,Z", value_parser = values::grid, help_heading = "Launch")]
    pub grid: Dim3,
    /// Threads in a block
    #[arg(long, value_name = "X,Y,Z", value_parser = values::block, help_heading = "Launch")]
    pub block: Dim3,
    /// Blocks in a cluster [default: the kernel's `__cluster_dims__`, or else 1]
    #[arg(long, value_name = "X,Y,Z", value_parser = values::grid, help_heading = "Launch")]
    pub cluster: Option<Dim3>,
    /// What a tensor map holds, as in map:bits=16,box=64x128,swizzle=128; without it the box is inferred
    #[arg(long, value_name = "NAME:FIELDS", help_heading = "Launch")]
    pub tensor_map: Vec<String>,
    /// What buffers hold: rising, shuffled, spread, offsets, lengths, zeros, ones, small, random, below-N, a whole number,
    /// or a part of a graph of N vertices, such as offsets-of-N and neighbours-of-N
    #[arg(long, value_name = "[POINTER=]FILL", allow_negative_numbers = true, help_heading = "Launch")]
    pub fill: Vec<String>,
    /// The size of the buffer that a pointer points into; without it no access there is out of bounds
    #[arg(long, value_name = "POINTER=BYTES", help_heading = "Launch")]
    pub size: Vec<Assignment>,
    /// Leave out the barrier on this line
    #[arg(long, value_name = "FILE:LINE")]
    pub without: Option<FileLine>,
    /// Run the last block first, and the last lane of each atomic
    #[arg(long, help_heading = "Launch")]
    pub reversed: bool,
    /// Of a big grid, run only the first and last blocks, their neighbours, and the blocks of these linear indices
    #[arg(long, value_name = "BLOCK", num_args = 0.., require_equals = true, value_delimiter = ',')]
    #[arg(help_heading = "Launch")]
    pub sample: Option<Vec<u64>>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
#[command(mut_args = |arg| match arg.get_id().as_str() {
    "strict" | "seed" | "shared" | "args" => arg.hide(true),
    _ => arg,
})]
pub struct SimulateHost {
    /// The CUDA files of the program, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Verify {
    /// The CUDA file that holds or includes the kernels
    pub file: PathBuf,
    /// Write each Z3 query into this folder, as SMT-LIB
    #[arg(long, value_name = "DIR")]
    pub emit_smt: Option<PathBuf>,
    /// In place of the report, print each kernel with its contracts as a sequential program for another verifier
    #[arg(long, value_name = "LANGUAGE", conflicts_with_all = ["emit_smt", "input", "same_as", "format"])]
    #[arg(conflicts_with_all = ["emit_proof", "cross_check"])]
    pub emit: Option<Language>,
    /// Only the kernels of this name [default: all that have an assertion or a contract]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new(), help_heading = "Launch")]
    pub kernel: Option<String>,
    /// Blocks in the grid, in place of what was inferred
    #[arg(long, value_name = "X,Y,Z", value_parser = values::grid, help_heading = "Launch")]
    pub grid: Option<Dim3>,
    /// Threads in a block, in place of what was inferred
    #[arg(long, value_name = "X,Y,Z", value_parser = values::block, help_heading = "Launch")]
    pub block: Option<Dim3>,
    /// Prove nothing, and simulate these contents: `zeros`, or elements as in 'in[3]:i32=5,x[0]:f32=0.5'
    #[arg(long, value_name = "ELEMENTS", conflicts_with = "emit_smt", help_heading = "Launch")]
    pub input: Option<String>,
    /// Check that --kernel leaves the same results as this kernel, each under its own launch
    #[arg(long, value_name = "NAME", requires = "kernel", help_heading = "Equivalence")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub same_as: Option<String>,
    /// As --grid, for the kernel of --same-as
    #[arg(long, value_name = "X,Y,Z", value_parser = values::grid, requires = "same_as", help_heading = "Equivalence")]
    pub same_as_grid: Option<Dim3>,
    /// As --block, for the kernel of --same-as
    #[arg(long, value_name = "X,Y,Z", value_parser = values::block, requires = "same_as", help_heading = "Equivalence")]
    pub same_as_block: Option<Dim3>,
    #[command(flatten)]
    pub second_opinion: SecondOpinion,
    #[command(flatten)]
    pub common: Common,
}

/// The options of every command that analyses a kernel.
#[derive(Args, Clone, Debug, Default)]
pub struct Common {
    /// Every input counts: input-dependent races and early exits are errors
    #[arg(long)]
    pub strict: bool,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Also list each kernel, with its status and what was assumed about its launch
    #[arg(long, short)]
    pub verbose: bool,
    /// Threads to work with [default: one for each core]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// The same input and seed give the same report
    #[arg(long, value_name = "N", default_value_t)]
    pub seed: u64,
    /// Bytes of dynamic shared memory
    #[arg(long, value_name = "BYTES", help_heading = "Launch")]
    pub shared: Option<u64>,
    /// An argument: a number, or for a pointer `null` or `POINTER+BYTES`, an address in that pointer's buffer
    #[arg(long = "arg", value_name = "NAME=VALUE", help_heading = "Launch")]
    pub args: Vec<Assignment>,
    #[command(flatten)]
    pub build: Build,
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Compiling")]
pub struct Build {
    /// Search this folder for headers
    #[arg(short = 'I', value_name = "DIR")]
    pub includes: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// The GPU architecture to compile for, as sm_90 or gfx90a; with several, one patch holds in all [default:
    /// sm_80, or what the instructions need]
    #[arg(long, value_name = "sm_NN", value_parser = values::arch)]
    pub arch: Vec<String>,
    /// The folder that holds compile_commands.json [default: the nearest above each file, or in a build/ there]
    #[arg(short = 'p', value_name = "BUILD_DIR")]
    pub build_folder: Option<PathBuf>,
    /// Of the different commands that compile_commands.json has for a file, or of a Python file's CUDA sources, only
    /// the Nth [default: all; for `simulate` the first]
    #[arg(long, value_name = "N")]
    pub entry: Option<NonZeroUsize>,
    /// Instantiate a kernel template, as in 'scan<float, 256>'
    #[arg(long, value_name = "KERNEL<ARGS>", value_parser = values::instantiation)]
    pub instantiate: Vec<String>,
    /// Neither read nor write the cache of compiled files and reports
    #[arg(long)]
    pub no_cache: bool,
    #[command(flatten)]
    pub headers: Headers,
    /// nvcc or clang flags, such as `-include FILE`
    #[arg(last = true, value_name = "COMPILER FLAGS")]
    pub compiler_flags: Vec<String>,
}

#[derive(Args, Clone, Debug, Default)]
pub struct Headers {
    /// The CUDA toolkit whose headers to use [default: CUDA_HOME, nvcc's, or headers that cufix fetches]
    #[arg(long, value_name = "DIR")]
    pub cuda_path: Option<PathBuf>,
    /// Never fetch the CUDA headers
    #[arg(long)]
    pub offline: bool,
    /// The Python whose environment has PyTorch, CuPy, PyCUDA or cvc5 [default: python3 on the path]
    #[arg(long, value_name = "PATH")]
    pub python: Option<PathBuf>,
}

impl Headers {
    pub fn toolchain_options(&self) -> ToolchainOptions {
        ToolchainOptions { cuda_path: self.cuda_path.clone(), offline: self.offline, python: self.python.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Job {
    /// Find and fix races and divergent barriers
    Bugs,
    /// Delete the barriers that nothing needs, in kernels with no error
    Redundant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Language {
    /// For Dafny 2.3, which Debian packages
    Dafny,
}
