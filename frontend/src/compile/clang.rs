//! The command lines that cufix gives clang.

use std::ffi::OsString;
use std::fs;
use std::hash::Hash;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use wait_timeout::ChildExt;
use xxhash_rust::xxh3::Xxh3;

use super::cache::write_whole;
use super::{CompileError, Compiler, Overlay, stand_ins};
use crate::{Flags, Toolchain};

const COMPAT_NAME: &str = "cufix_compat.h";
const COMPAT: &str = include_str!("../../include/cufix_compat.h");
const SYSTEM_HEADER: &str = "#pragma clang system_header\n";
const LIBRARIES: &str = "libraries";
const DEFAULT_ARCH: &str = "80";
const TIME_LIMIT: Duration = Duration::from_secs(300);

const ALWAYS: [&str; 20] = [
    "-xcuda",
    "-nocudalib",
    "--no-cuda-version-check",
    "-fgpu-rdc",
    "-O0",
    "-w",
    "-Wno-everything",
    "-ferror-limit=0",
    "-fno-caret-diagnostics",
    "-fno-color-diagnostics",
    "-fno-spell-checking",
    "-fno-crash-diagnostics",
    "-fno-discard-value-names",
    "-gline-tables-only",
    "-fdebug-compilation-dir=.",
    "-fuse-cuid=none",
    "-Xclang=-disable-O0-optnone",
    "-Xclang=-disable-llvm-passes",
    // Without libdevice clang does not tell its front end the version, and falls back on CUDA 8's launches.
    "-Xclang=-target-sdk-version=12.8",
    "--cuda-feature=+ptx87",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Device,
    Host,
}

/// What clang wrote, or its diagnostics if it failed.
pub type Answer<T = Vec<u8>> = Result<T, String>;

pub fn digest(value: &impl Hash) -> u128 {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

/// Writes the compatibility header, in a folder of its own for each toolchain.
pub fn prepare_support(toolchain: &Toolchain) -> io::Result<PathBuf> {
    // A toolkit that is upgraded in place keeps its path.
    let toolkit = (&toolchain.cuda.root, toolchain.cuda.root.join("include/cuda_runtime.h").metadata()?.modified()?);
    let identity = (COMPAT, Vec::from_iter(stand_ins::headers()), ALWAYS, &toolchain.clang_version, toolkit);
    let folder = toolchain.cache.join(format!("support-{:016x}", digest(&identity) as u64));
    if !folder.join(COMPAT_NAME).exists() {
        for (name, text) in stand_ins::headers() {
            write_whole(&folder.join(LIBRARIES).join(name), text.as_bytes())?;
        }
        write_whole(&folder.join("prelude.cu"), b"")?;
        write_whole(&folder.join(COMPAT_NAME), COMPAT.as_bytes())?;
    }
    Ok(folder)
}

/// What every file starts with: CUDA's own headers and the compatibility header.
struct Prelude {
    header: PathBuf,
    /// Its macros alone. They are all that the preprocessor needs, and its include guards are among them.
    macros: PathBuf,
}

/// One side of one file, ready to be run in several ways.
pub struct Invocation<'a> {
    compiler: &'a Compiler,
    pub path: &'a Arc<Path>,
    pub flags: &'a Flags,
    side: Side,
    scratch: TempDir,
}

impl<'a> Invocation<'a> {
    pub fn new(
        compiler: &'a Compiler,
        path: &'a Arc<Path>,
        flags: &'a Flags,
        side: Side,
    ) -> io::Result<Invocation<'a>> {
        Ok(Invocation { compiler, path, flags, side, scratch: tempfile::tempdir()? })
    }

    /// Where the files that cufix makes up for this compile lie.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Where the stand-ins for the headers of CUDA's libraries lie.
    pub fn libraries(&self) -> PathBuf {
        self.compiler.support.join(LIBRARIES)
    }

    /// The flags that shape the precompiled header.
    fn prelude_flags(&self) -> Vec<OsString> {
        let standard = match self.flags.standard.as_deref() {
            // The CUDA headers need C++17 at the least.
            Some(newer) if newer.contains("++2") => newer,
            _ => "gnu++17",
        };
        let arch = self.flags.arch.as_deref().unwrap_or(DEFAULT_ARCH);
        let side = if self.side == Side::Device { "--cuda-device-only" } else { "--cuda-host-only" };
        let mut words: Vec<OsString> = ALWAYS.iter().chain([&side]).map(Into::into).collect();
        words.extend([format!("-std={standard}"), format!("--cuda-gpu-arch=sm_{arch}")].map(Into::into));
        let cuda = &self.compiler.toolchain.cuda.root;
        words.push(joined("--cuda-path=", cuda));
        words.push(joined("-idirafter", &cuda.join("include")));
        // CUDA 13 keeps CUB, Thrust and libcu++ in a folder of their own.
        words.push(joined("-idirafter", &cuda.join("include/cccl")));
        words.push(joined("-isystem", &self.compiler.support));
        words.extend(
            self.macros().filter(|word| word[2..].starts_with('_') || word[2..].starts_with("CUDA")).map(Into::into),
        );
        words
    }

    fn macros(&self) -> impl Iterator<Item = String> {
        self.flags.macros.iter().map(|(text, defined)| format!("{}{text}", if *defined { "-D" } else { "-U" }))
    }

    /// `prelude` are the flags that bring it in.
    fn command(&self, prelude: &[OsString], overlay: &Overlay, absent: &[String]) -> io::Result<Command> {
        let mut command = Command::new(&self.compiler.toolchain.clang);
        command.args(self.prelude_flags()).arg("-nocudainc").args(prelude).args(self.macros());
        // A build's own toolkit folder would mix two versions of the headers.
        let no_toolkit = |folder: &&PathBuf| !folder.join("crt/host_defines.h").exists();
        command.args(self.flags.includes.iter().filter(no_toolkit).map(|folder| joined("-I", &plain(folder))));
        command.args(
            self.flags.system_includes.iter().filter(no_toolkit).map(|folder| joined("-isystem", &plain(folder))),
        );
        for file in &self.flags.forced_includes {
            command.arg(joined("--include=", file));
        }
        command.arg(joined("-idirafter", &self.libraries()));
        // Deep enough for an absent header that is named with `..`.
        let stand_ins = self.scratch().join("absent/1/2/3/4/5/6");
        for name in absent {
            let path = stand_ins.join(name);
            fs::create_dir_all(&stand_ins)?;
            if name.matches("..").count() <= 6 && Path::new(name).is_relative() {
                write_whole(&path, b"")?;
            }
        }
        command.arg(joined("-idirafter", &stand_ins));
        for (index, (path, text)) in overlay.iter().enumerate() {
            let copy = self.scratch().join(format!("overlay-{index}"));
            fs::write(&copy, text)?;
            let mut pair = plain(path).into_os_string();
            pair.push(joined(";", &copy));
            command.arg("-Xclang=-remap-file").arg("-Xclang").arg(pair);
        }
        Ok(command)
    }

    /// The preprocessed text, and a `make` rule that lists its headers, the absent ones too.
    pub fn preprocess(&self, overlay: &Overlay) -> Result<Answer<(Vec<u8>, Vec<u8>)>, CompileError> {
        let prelude = [joined("--include=", &self.prelude()?.macros)];
        let (mut command, listing) = (self.command(&prelude, overlay, &[])?, self.scratch().join("dependencies"));
        // Only while it lists dependencies does clang go on past an absent header.
        command
            .args([
                "-E",
                "-Xclang=-MG",
                "-Xclang=-MT",
                "-Xclang=unit",
                "-Xclang=-sys-header-deps",
                "-Xclang=-dependency-file",
                "-Xclang",
            ])
            .arg(&listing);
        Ok(match self.run(command, &plain(self.path))? {
            Ok(text) => Ok((text, fs::read(listing)?)),
            Err(diagnostics) => Err(diagnostics),
        })
    }

    /// `inputs` identifies the text of all the files that are included; `stubs` is declared before them.
    pub fn compile(
        &self,
        inputs: u128,
        overlay: &Overlay,
        absent: &[String],
        stubs: &str,
    ) -> Result<Answer, CompileError> {
        let key = digest(&(inputs, self.prelude_flags(), self.path, overlay, stubs));
        let cache = self.compiler.cache.as_ref();
        match cache.and_then(|cache| cache.get(key)).as_deref() {
            Some([0, bitcode @ ..]) => return Ok(Ok(bitcode.to_vec())),
            Some([1, diagnostics @ ..]) => return Ok(Err(String::from_utf8_lossy(diagnostics).into_owned())),
            _ => {}
        }
        let stubs_file = self.scratch().join("cufix_stubs.h");
        fs::write(&stubs_file, format!("{SYSTEM_HEADER}{stubs}"))?;
        let attempt = || -> Result<(Answer, PathBuf), CompileError> {
            let prelude = self.prelude()?.header;
            let flags = ["-Xclang=-include-pch".into(), joined("-Xclang=", &prelude)];
            let mut command = self.command(&flags, overlay, absent)?;
            command.args(["-c", "-emit-llvm"]).arg(joined("--include=", &stubs_file));
            Ok((self.run(command, &plain(self.path))?, prelude))
        };
        let (mut answer, prelude) = attempt()?;
        if answer.as_ref().is_err_and(|diagnostics| diagnostics.contains(&*prelude.to_string_lossy())) {
            // The system's headers changed since the prelude was built, or it is damaged.
            _ = fs::remove_file(prelude);
            answer = attempt()?.0;
        }
        match (cache, &answer) {
            (Some(cache), Ok(bitcode)) => cache.put(key, &[&[0], &bitcode[..]].concat()),
            (Some(cache), Err(diagnostics)) if diagnostics.contains(" generated") => {
                cache.put(key, &[&[1], diagnostics.as_bytes()].concat())
            }
            _ => {}
        }
        Ok(answer)
    }

    /// Built on first use, by one thread or process at a time.
    fn prelude(&self) -> Result<Prelude, CompileError> {
        let (flags, support) = (self.prelude_flags(), &self.compiler.support);
        let stem = support.join(format!("{:016x}", digest(&flags) as u64));
        let prelude = Prelude { header: stem.with_extension("pch"), macros: stem.with_extension("h") };
        let lock = fs::File::create(stem.with_extension("lock"))?;
        lock.lock()?;
        if prelude.header.exists() && prelude.macros.exists() {
            return Ok(prelude);
        }
        let build = |action: &[&str]| {
            let mut command = Command::new(&self.compiler.toolchain.clang);
            command.args(&flags).args(["-include", COMPAT_NAME]).args(action).current_dir(support);
            self.run(command, &support.join("prelude.cu"))?.map_err(|diagnostics| {
                let first = diagnostics.lines().find(|line| line.contains("error")).unwrap_or_default();
                CompileError::Rejected(format!("the CUDA headers do not compile: {first}"))
            })
        };
        write_whole(&prelude.macros, &[SYSTEM_HEADER.as_bytes(), &build(&["-E", "-dM"])?].concat())?;
        let header = build(&["-S", "-emit-llvm", "-Xclang=-emit-pch", "-Xclang=-fpch-instantiate-templates"])?;
        write_whole(&prelude.header, &header)?;
        Ok(prelude)
    }

    fn run(&self, mut command: Command, input: &Path) -> Result<Answer, CompileError> {
        let (output, diagnostics) = (self.scratch().join("output"), self.scratch().join("diagnostics"));
        command.arg("-o").arg(&output).arg(input).stdin(Stdio::null()).stdout(Stdio::null());
        let mut child = command.stderr(fs::File::create(&diagnostics)?).spawn()?;
        let Some(status) = child.wait_timeout(TIME_LIMIT)? else {
            child.kill()?;
            child.wait()?;
            return Err(CompileError::TimedOut(TIME_LIMIT.as_secs()));
        };
        Ok(match status.code() {
            Some(0) => Ok(fs::read(output)?),
            Some(1) => Err(String::from_utf8_lossy(&fs::read(diagnostics)?).into_owned() + "\nerrors generated"),
            _ => Err(format!("clang: error: clang stopped with {status}")),
        })
    }
}

fn joined(flag: &str, path: &Path) -> OsString {
    let mut word = OsString::from(flag);
    word.push(path);
    word
}

/// A spelling that clang cannot take for a flag or a response file.
fn plain(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}
