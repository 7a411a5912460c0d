//! What every compile starts from: CUDA's own headers, the compatibility header and any [`Extras`], precompiled.
//!
//! [`Extras`]: super::extras::Extras

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use super::cache::write_whole;
use super::clang::{ALWAYS, Invocation, SYSTEM_HEADER, digest, joined};
use super::extras::COSTLY;
use super::{CompileError, diagnostics, preprocessed, stand_ins};
use crate::Toolchain;

const COMPAT_NAME: &str = "cufix_compat.h";
const COMPAT: &str = include_str!("../../include/cufix_compat.h");
const PRELUDES: &str = "preludes";
/// Stand-ins for the headers of CUDA's libraries.
pub const LIBRARIES: &str = "libraries";
/// An empty file for each costly header, so that a first look at a file skips them.
pub const SKIPPED: &str = "skipped";

/// For the precompiled headers of one toolchain. One with PyTorch's takes 250 MB.
const MAX_BYTES: u64 = 3 << 30;
/// Another run may still be reading a younger one.
const IN_USE: Duration = Duration::from_secs(3600);

/// Writes the compatibility header and the stand-ins, in a folder of their own for each toolchain.
pub fn prepare_support(toolchain: &Toolchain) -> io::Result<PathBuf> {
    // A toolkit that is upgraded in place keeps its path.
    let toolkit = (&toolchain.cuda.root, toolchain.cuda.root.join("include/cuda_runtime.h").metadata()?.modified()?);
    let identity = (COMPAT, Vec::from_iter(stand_ins::headers()), ALWAYS, COSTLY, &toolchain.clang_version, toolkit);
    let folder = toolchain.cache.join(format!("support-{:016x}", digest(&identity) as u64));
    fs::create_dir_all(folder.join(PRELUDES))?;
    let lock = fs::File::create(folder.join("lock"))?;
    lock.lock()?;
    if !folder.join(COMPAT_NAME).exists() {
        for (name, text) in stand_ins::headers() {
            write_whole(&folder.join(LIBRARIES).join(name), text.as_bytes())?;
        }
        COSTLY.iter().try_for_each(|name| write_whole(&folder.join(SKIPPED).join(name), b""))?;
        write_whole(&folder.join(COMPAT_NAME), COMPAT.as_bytes())?;
    }
    Ok(folder)
}

/// Each part is built on first use, by one thread or process at a time.
pub struct Prelude<'a> {
    invocation: &'a Invocation<'a>,
    folder: PathBuf,
}

impl<'a> Prelude<'a> {
    pub fn of(invocation: &'a Invocation<'a>) -> Prelude<'a> {
        let name = format!("{:016x}", invocation.prelude_identity() as u64);
        Prelude { invocation, folder: invocation.support().join(PRELUDES).join(name) }
    }

    /// The flags that give the preprocessor the prelude's macros alone, which is all that it needs.
    ///
    /// The include guards are among them. A header that says `#pragma once` has none, and gets an empty namesake.
    pub fn for_preprocessing(&self) -> Result<Vec<OsString>, CompileError> {
        let (macros, empty) = (self.folder.join("macros.h"), self.folder.join("empty"));
        self.build_once(&macros, |mut command, input| {
            let listing = self.invocation.scratch().join("prelude-dependencies");
            command.args(["-E", "-dM"]).args(Invocation::listing_dependencies(&listing));
            let text = self.run(command, input)?;
            let roots = self.invocation.extras.torch.iter().flat_map(|torch| torch.own_folders());
            let read = preprocessed::dependencies(&fs::read(listing)?);
            let torchs =
                roots.flat_map(|root| Vec::from_iter(read.iter().filter_map(|it| it.strip_prefix(&root).ok())));
            for name in self.invocation.extras.headers.iter().map(Path::new).chain(torchs) {
                fs::create_dir_all(empty.join(name).parent().unwrap_or(&empty))?;
                fs::write(empty.join(name), b"")?;
            }
            Ok([SYSTEM_HEADER.as_bytes(), &text].concat())
        })?;
        Ok(vec![joined("--include=", &macros), joined("-isystem", &empty)])
    }

    pub fn precompiled(&self) -> Result<PathBuf, CompileError> {
        let header = self.folder.join("prelude.pch");
        self.build_once(&header, |mut command, input| {
            if let Some(torch) = &self.invocation.extras.torch {
                self.invocation.announce(&format!("precompiling the headers of torch {}, once", torch.version));
            }
            drop_old(self.folder.parent().unwrap_or(&self.folder));
            command.args(["-S", "-emit-llvm", "-Xclang=-emit-pch", "-Xclang=-fpch-instantiate-templates"]);
            self.run(command, input)
        })?;
        Ok(header)
    }

    /// For when the system's headers have changed since it was built, or it is damaged.
    pub fn discard(&self) {
        ["prelude.pch", "macros.h"].into_iter().for_each(|name| _ = fs::remove_file(self.folder.join(name)));
    }

    fn build_once(
        &self,
        product: &Path,
        build: impl FnOnce(Command, &Path) -> Result<Vec<u8>, CompileError>,
    ) -> Result<(), CompileError> {
        fs::create_dir_all(&self.folder)?;
        // Its time also tells when the prelude was last used.
        let lock = fs::File::create(self.folder.join("lock"))?;
        lock.lock()?;
        if product.exists() {
            return Ok(());
        }
        let input = self.folder.join("prelude.cu");
        if !input.exists() {
            write_whole(&input, format!("#include <{COMPAT_NAME}>\n{}", self.invocation.extras.text()).as_bytes())?;
        }
        let mut command = self.invocation.clang();
        command.current_dir(&self.folder);
        Ok(write_whole(product, &build(command, &input)?)?)
    }

    fn run(&self, command: Command, input: &Path) -> Result<Vec<u8>, CompileError> {
        let whose = if self.invocation.extras.torch.is_some() { "PyTorch" } else { "CUDA" };
        let failure = |text: String| format!("the {whose} headers do not compile: {}", diagnostics::summary(&text));
        self.invocation.run(command, input)?.map_err(|text| CompileError::Rejected(failure(text)))
    }
}

/// Keeps the preludes that were used last.
fn drop_old(all: &Path) {
    let folders = fs::read_dir(all).into_iter().flatten().flatten().map(|entry| entry.path());
    let used = |folder: &Path| folder.join("lock").metadata().and_then(|lock| lock.modified()).ok();
    let mut folders: Vec<(SystemTime, PathBuf)> = folders.filter_map(|folder| Some((used(&folder)?, folder))).collect();
    folders.sort();
    let mut total = 0;
    for (used, folder) in folders.into_iter().rev() {
        total += folder.join("prelude.pch").metadata().map_or(0, |header| header.len());
        if total > MAX_BYTES && used.elapsed().is_ok_and(|age| age > IN_USE) {
            _ = fs::remove_dir_all(folder);
        }
    }
}
