//! The command lines that cufix gives clang.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use tempfile::TempDir;

use super::budget::Budget;
use super::environment::{ALWAYS, Environment, FALLBACKS, LIBRARIES, WRAPPERS};
use super::extras::Extras;
use super::files::Overlay;
use super::generated::Template;
use super::{diagnostics, hip_headers, lookups, renumbering};
use crate::amd;
use crate::arch::Arch;
use crate::cache::{digest, write_whole};
use crate::error::CompileError;
use crate::flags::Flags;
use crate::llvm::undefined::tags;
use crate::process;
use crate::toolchain::is_toolkit_folder;
use crate::torch::Torch;

/// How the names of macros begin that can change what the prelude means.
const HEADER_SETTINGS: [&str; 8] = ["_", "CUDA", "CUB_", "THRUST_", "CCCL", "LIBCUDACXX", "C10_", "Py_"];
const DEFAULT_ARCH: &str = "80";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Device,
    Host,
}

/// What clang wrote, or its diagnostics if it failed.
pub type Answer<T = Vec<u8>> = Result<T, String>;

/// One side of one file, ready to be run in several ways.
pub struct Invocation<'a> {
    pub environment: &'a Environment,
    pub path: &'a Arc<Path>,
    pub flags: &'a Flags,
    side: Side,
    pub extras: Extras,
    /// Skips the costly headers, to learn which of them the file includes.
    pub is_first_look: bool,
    /// The text is the user's own, and no draft of a patch, so a later run will meet its headers again.
    pub is_as_saved: bool,
    scratch: TempDir,
    pub last_answer: RefCell<Option<(u128, Answer)>>,
}

impl<'a> Invocation<'a> {
    pub fn new(
        environment: &'a Environment,
        path: &'a Arc<Path>,
        flags: &'a Flags,
        side: Side,
        extras: Extras,
    ) -> io::Result<Invocation<'a>> {
        let (scratch, last_answer) = (tempfile::tempdir()?, RefCell::default());
        Ok(Invocation {
            environment,
            path,
            flags,
            side,
            extras,
            is_first_look: false,
            is_as_saved: false,
            scratch,
            last_answer,
        })
    }

    /// Where the files that cufix makes up for this compile lie.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn support(&self) -> &Path {
        &self.environment.support
    }

    pub fn announce(&self, message: &str) {
        (self.environment.toolchain.announce)(message);
    }

    pub fn prelude_identity(&self) -> u128 {
        digest(&(
            self.support(),
            self.prelude_flags(),
            self.extras.text(),
            lookups::clang_environment(),
            self.extras.torch.as_ref().map(|it| &it.version),
        ))
    }

    pub fn clang(&self) -> Command {
        let mut command = Command::new(&self.environment.toolchain.clang);
        command.args(self.prelude_flags());
        command
    }

    /// The flags that shape the precompiled header.
    fn prelude_flags(&self) -> Vec<OsString> {
        let standard = match self.flags.standard.as_deref() {
            // The CUDA headers need C++17 at the least.
            Some(newer) if newer.contains("++2") => newer,
            _ if self.extras.torch.as_ref().is_some_and(|torch| torch.needs_cpp20) => "gnu++20",
            _ => "gnu++17",
        };
        let named = self.flags.arch.as_deref().or(self.extras.arch).filter(|_| self.extras.target.amd().is_none());
        let arch = Arch::new(named.unwrap_or(DEFAULT_ARCH));
        let side = if self.side == Side::Device { "--cuda-device-only" } else { "--cuda-host-only" };
        let mut words: Vec<OsString> = ALWAYS.iter().chain([&side]).map(Into::into).collect();
        words.extend([format!("-std={standard}"), format!("--cuda-gpu-arch={}", arch.clang_target())].map(Into::into));
        words.extend(arch.macros(self.side == Side::Device).into_iter().map(Into::into));
        let amd_macros = self.extras.target.amd().map(|gpu| amd::macros(gpu, self.side == Side::Device));
        words.extend(amd_macros.into_iter().flatten().map(Into::into));
        words
            .extend(hip_headers::folders(self.support(), self.extras.target).iter().map(|folder| joined("-I", folder)));
        words.push(joined("-I", &self.support().join(WRAPPERS)));
        let cuda = &self.environment.toolchain.cuda.root;
        words.push(joined("--cuda-path=", cuda));
        words.push(joined("-idirafter", &cuda.join("include")));
        // CUDA 13 keeps CUB, Thrust and libcu++ in a folder of their own.
        words.push(joined("-idirafter", &cuda.join("include/cccl")));
        words.push(joined("-idirafter", &self.support().join(FALLBACKS)));
        words.push(joined("-isystem", &self.environment.support));
        if let Some(torch) = &self.extras.torch {
            words.extend(torch.folders().iter().map(|folder| joined("-idirafter", folder)));
            words.extend(torch.macros(self.extras.has_half_operators).map(|name| format!("-D{name}").into()));
        }
        let is_for_headers = |word: &String| HEADER_SETTINGS.iter().any(|start| word[2..].starts_with(start));
        words.extend(self.macros().filter(is_for_headers).map(Into::into));
        words
    }

    pub fn shows_undefined(&self) -> bool {
        self.flags.shows_undefined && self.side == Side::Device
    }

    fn macros(&self) -> impl Iterator<Item = String> {
        self.flags.macros.iter().map(|(text, defined)| format!("{}{text}", if *defined { "-D" } else { "-U" }))
    }

    /// `prelude` are the flags that bring it in.
    pub fn command(
        &self,
        prelude: &[OsString],
        overlay: &Overlay,
        absent: &[String],
        templates: &[Template],
    ) -> io::Result<Command> {
        let mut command = self.clang();
        command.arg("-nocudainc");
        command.args(tags::CLANG_FLAGS.iter().filter(|_| self.shows_undefined()));
        command.args(self.extras.torch.iter().map(|_| "-DTORCH_EXTENSION_NAME=extension")).args(self.macros());
        // A build's own toolkit folder would mix two versions of the headers. Its torch folders come with the prelude.
        let no_toolkit = |folder: &&PathBuf| !is_toolkit_folder(folder) && !Torch::is_own_folder(folder);
        command.args(self.flags.includes.iter().filter(no_toolkit).map(|folder| joined("-I", &plain(folder))));
        command.args(
            self.flags.system_includes.iter().filter(no_toolkit).map(|folder| joined("-isystem", &plain(folder))),
        );
        command.args(prelude);
        for file in &self.flags.forced_includes {
            command.arg(joined("--include=", file));
        }
        command.arg(joined("-idirafter", &self.support().join(LIBRARIES)));
        // Not as a system header, or so would be those of the user's that a template includes.
        let generated = templates.iter().map(|template| (&template.header, template.stand_in.as_str()));
        command.arg(joined("-I", &self.write_stand_ins("generated", generated)?));
        command.arg(joined("-idirafter", &self.write_stand_ins("absent", absent.iter().map(|name| (name, "")))?));
        for (index, (path, text)) in overlay.iter().enumerate() {
            let copy = self.scratch().join(format!("overlay-{index}"));
            fs::write(&copy, renumbering::blanked(text))?;
            let mut pair = plain(path).into_os_string();
            pair.push(joined(";", &copy));
            command.arg("-Xclang=-remap-file").arg("-Xclang").arg(pair);
        }
        Ok(command)
    }

    /// Gives the folder to search.
    fn write_stand_ins<'t>(
        &self,
        kind: &str,
        headers: impl Iterator<Item = (&'t String, &'t str)>,
    ) -> io::Result<PathBuf> {
        // Deep enough for a header that is named with `..`.
        let folder = self.scratch().join(kind).join("1/2/3/4/5/6");
        for (name, text) in headers.filter(|(name, _)| name.matches("..").count() <= 6 && Path::new(name).is_relative())
        {
            fs::create_dir_all(&folder)?;
            write_whole(&folder.join(name), text.as_bytes())?;
        }
        Ok(folder)
    }

    /// Only while it lists dependencies does clang go on past an absent header.
    pub fn listing_dependencies(listing: &Path) -> impl Iterator<Item = OsString> {
        let flags = ["-MG", "-MT", "unit", "-sys-header-deps", "-dependency-file"].map(Path::new);
        flags.map(|flag| joined("-Xclang=", flag)).into_iter().chain([joined("-Xclang=", listing)])
    }

    pub fn run(&self, mut command: Command, input: &Path, budget: Budget) -> Result<Answer, CompileError> {
        let (output, start) = (self.scratch().join("output"), Instant::now());
        _ = fs::remove_file(&output);
        command.arg("-o").arg(&output).arg(input).stdin(Stdio::null()).stdout(Stdio::null());
        command.stderr(fs::File::create(self.scratch().join("diagnostics"))?);
        let is_too_long = || output.metadata().is_ok_and(|output| output.len() > budget.output_bytes);
        let is_over = |elapsed| elapsed > budget.wait || is_too_long();
        let status = process::run_until(&mut command, Some(budget.processor_seconds), is_over)?;
        if is_too_long() {
            let megabytes = budget.output_bytes >> 20;
            return Err(CompileError::TooCostly(format!("its macros and includes expand to over {megabytes} MB")));
        }
        match status.and_then(|status| status.code()) {
            Some(0) => return Ok(Ok(fs::read(output)?)),
            Some(1) => return Ok(Err(self.stderr()?)),
            _ => self.note_transient_failure(),
        }
        let status = status.ok_or(CompileError::TimedOut(budget.wait.as_secs()))?;
        let is_killed = status.signal() == Some(rustix::process::Signal::KILL.as_raw());
        if is_killed && start.elapsed().as_secs() + 1 >= budget.processor_seconds {
            Err(CompileError::TooCostly(budget.spent()))
        } else if is_killed || diagnostics::lacked_memory(&self.stderr()?) {
            Err(CompileError::TooCostly("clang ran out of memory".to_owned()))
        } else {
            Ok(Err(format!("clang: error: clang stopped with {status}")))
        }
    }

    /// The standard error of the last run.
    pub fn stderr(&self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.scratch().join("diagnostics"))?).into_owned())
    }

    pub fn note_transient_failure(&self) {
        self.environment.had_transient_failure.store(true, Ordering::Relaxed);
    }
}

pub fn joined(flag: &str, path: &Path) -> OsString {
    let mut word = OsString::from(flag);
    word.push(path);
    word
}

/// A spelling that clang cannot take for a flag or a response file.
pub fn plain(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}
