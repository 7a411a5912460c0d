//! What every compile starts from: CUDA's own headers, the compatibility header and any [`Extras`], precompiled.
//!
//! [`Extras`]: super::extras::Extras

use std::ffi::OsString;
use std::fs;
use std::io::{self, BufRead};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::Xxh3;

use super::budget::Budget;
use super::environment::{COMPAT_NAME, Inputs, PRELUDES, restore};
use super::files::SYSTEM_HEADER;
use super::invocation::{Invocation, joined};
use super::{diagnostics, hip_headers, lookups};
use crate::cache::{digest, write_whole};
use crate::error::CompileError;

const MACROS: &str = "macros.h";
const PRECOMPILED: &str = "prelude.pch";
/// A `make` rule of the headers that the prelude reads.
const LISTING: &str = "dependencies";
/// For the precompiled headers of one toolchain. One with PyTorch's takes 250 MB.
const MAX_BYTES: u64 = 3 << 30;
/// Another run may still be reading a younger one.
const IN_USE: Duration = Duration::from_secs(3600);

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
    /// The include guards are among them. A header that says `#pragma once` has none, and gets an empty file of its
    /// name.
    pub fn for_preprocessing(&self) -> Result<Vec<OsString>, CompileError> {
        let (macros, empty) = (self.folder.join(MACROS), self.folder.join("empty"));
        self.build_once(&macros, |mut command, input| {
            let listing = self.invocation.scratch().join("prelude-dependencies");
            command.args(["-E", "-dM"]).args(Invocation::listing_dependencies(&listing));
            let text = self.run(command, input)?;
            let roots = self.invocation.extras.torch.iter().flat_map(|torch| torch.own_folders());
            let listing = fs::read(listing)?;
            write_whole(&self.folder.join(LISTING), &listing)?;
            let read = lookups::dependencies(&listing);
            let torchs =
                roots.flat_map(|root| Vec::from_iter(read.iter().filter_map(|it| it.strip_prefix(&root).ok())));
            for name in self.invocation.extras.headers.iter().map(Path::new).chain(torchs) {
                fs::create_dir_all(empty.join(name).parent().unwrap_or(&empty))?;
                fs::write(empty.join(name), b"")?;
            }
            // A list of the macros that are left does not take away those of the command line.
            let undefining = self.invocation.extras.target.amd().map(|_| hip_headers::undefining());
            Ok([SYSTEM_HEADER.as_bytes(), &text, undefining.unwrap_or_default().as_bytes()].concat())
        })?;
        Ok(vec![joined("--include=", &macros), joined("-isystem", &empty)])
    }

    pub fn precompiled(&self) -> Result<PathBuf, CompileError> {
        let header = self.folder.join(PRECOMPILED);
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

    pub fn inputs(&self) -> Result<Inputs, CompileError> {
        self.for_preprocessing()?;
        Ok(self.checked(&self.folder.join(MACROS)).map_or_else(|| self.read_inputs(), Ok)?)
    }

    /// For when clang turns it down.
    pub fn discard(&self) {
        for product in [PRECOMPILED, MACROS].map(|name| self.folder.join(name)) {
            self.invocation
                .environment
                .verified_preludes
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .remove(&product);
            _ = fs::remove_file(checksum_file(&product));
        }
    }

    fn checked(&self, product: &Path) -> Option<Inputs> {
        self.invocation
            .environment
            .verified_preludes
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(product)
            .cloned()
    }

    fn read_inputs(&self) -> io::Result<Inputs> {
        let files: Arc<[PathBuf]> = lookups::dependencies(&fs::read(self.folder.join(LISTING))?).into();
        let stamps = files.iter().map(|file| file.metadata().ok().map(|it| (file, it.len(), it.modified().ok())));
        Ok(Inputs { stamp: digest(&Vec::from_iter(stamps)), files })
    }

    /// clang crashes on some damage and overlooks other, so each product has a checksum: a digest of it and its inputs.
    fn checksum(&self, product: &Path) -> io::Result<([u8; 16], Inputs)> {
        let inputs = self.read_inputs()?;
        Ok((digest(&(file_digest(product)?, inputs.stamp)).to_le_bytes(), inputs))
    }

    fn build_once(
        &self,
        product: &Path,
        build: impl FnOnce(Command, &Path) -> Result<Vec<u8>, CompileError>,
    ) -> Result<(), CompileError> {
        fs::create_dir_all(&self.folder)?;
        let lock = note_use(&self.folder)?;
        lock.lock()?;
        if self.checked(product).is_some() && product.exists() {
            return Ok(());
        }
        let input = self.folder.join("prelude.cu");
        restore(&input, format!("#include <{COMPAT_NAME}>\n{}", self.invocation.extras.text()).as_bytes())?;
        let inputs = match (self.checksum(product), fs::read(checksum_file(product))) {
            (Ok((checksum, inputs)), Ok(stored)) if stored == checksum => inputs,
            _ => {
                _ = fs::remove_dir_all(product);
                let mut command = self.invocation.clang();
                command.current_dir(&self.folder);
                write_whole(product, &build(command, &input)?)?;
                let (checksum, inputs) = self.checksum(product)?;
                write_whole(&checksum_file(product), &checksum)?;
                inputs
            }
        };
        let mut sound = self.invocation.environment.verified_preludes.lock().unwrap_or_else(PoisonError::into_inner);
        sound.insert(product.to_owned(), inputs);
        Ok(())
    }

    fn run(&self, command: Command, input: &Path) -> Result<Vec<u8>, CompileError> {
        let whose = if self.invocation.extras.torch.is_some() { "PyTorch" } else { "CUDA" };
        let failure = |text: String| format!("the {whose} headers do not compile: {}", diagnostics::summary(&text));
        self.invocation.run(command, input, Budget::whole())?.map_err(|text| CompileError::Rejected(failure(text)))
    }
}

/// The flags that bring a precompiled header in.
pub fn including(header: &Path) -> [OsString; 2] {
    ["-Xclang=-include-pch".into(), joined("-Xclang=", header)]
}

/// Gives the folder's lock, whose time tells when it was last used.
pub fn note_use(folder: &Path) -> io::Result<fs::File> {
    fs::File::create(folder.join("lock"))
}

pub fn file_digest(file: &Path) -> io::Result<u128> {
    let (mut reader, mut hasher) = (io::BufReader::with_capacity(1 << 18, fs::File::open(file)?), Xxh3::new());
    while let piece @ [_, ..] = reader.fill_buf()? {
        let length = piece.len();
        hasher.update(piece);
        reader.consume(length);
    }
    Ok(hasher.digest128())
}

pub fn checksum_file(product: &Path) -> PathBuf {
    product.with_extension("seal")
}

/// Keeps the preludes and preambles that were used last.
pub fn drop_old(all: &Path) {
    let folders = fs::read_dir(all).into_iter().flatten().flatten().map(|entry| entry.path());
    let used = |folder: &Path| folder.join("lock").metadata().and_then(|lock| lock.modified()).ok();
    let mut folders: Vec<(SystemTime, PathBuf)> = folders.filter_map(|folder| Some((used(&folder)?, folder))).collect();
    folders.sort();
    let mut total = 0;
    for (used, folder) in folders.into_iter().rev() {
        let files = fs::read_dir(&folder).into_iter().flatten().flatten();
        total += files.filter_map(|file| Some(file.metadata().ok()?.len())).sum::<u64>();
        if total > MAX_BYTES && used.elapsed().is_ok_and(|age| age > IN_USE) {
            _ = fs::remove_dir_all(folder);
        }
    }
}
