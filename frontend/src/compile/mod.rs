//! Runs clang on a file as nvcc would take it, for the device and for the host.

mod cache;
mod clang;
mod diagnostics;
mod preprocessed;
mod recover;
mod stand_ins;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cufix_ir::{Kernel, Place, SiteId};
use cufix_rewrite::{Edit, Site, Source};

use self::cache::Cache;
pub(crate) use self::cache::write_whole;
pub(crate) use self::clang::digest;
use self::clang::{Invocation, Side};
pub(crate) use self::preprocessed::Preprocessed;
pub use self::recover::LeftOut;
use self::recover::Recovered;
use crate::lower::{self, SourceMap};
use crate::{Flags, Toolchain, ToolchainError};

/// The user's own files that a compile read.
pub type Sources = BTreeMap<Arc<Path>, Arc<Source>>;

/// Text that stands in for files on disk.
type Overlay = BTreeMap<Arc<Path>, Vec<u8>>;

type Edits = BTreeMap<Arc<Path>, Vec<Edit>>;

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error("{0}")]
    Rejected(String),
    #[error("clang gave no answer in {0} seconds")]
    TimedOut(u64),
    #[error("{0}")]
    Io(#[from] std::io::Error),
}

pub struct Compiler {
    toolchain: Toolchain,
    /// Holds the compatibility header and the precompiled headers.
    support: PathBuf,
    cache: Option<Cache>,
}

/// One side of one file, compiled.
pub(crate) struct Compiled {
    pub text: Preprocessed,
    pub result: Recovered,
}

/// A compiled file.
pub struct Unit {
    pub path: Arc<Path>,
    flags: Flags,
    overlay: Overlay,
    pub(crate) device: Compiled,
    pub(crate) host: Option<Arc<Compiled>>,
    /// Why the host code could not be read, if so.
    pub host_failure: Option<String>,
}

/// Kernels with a marker at each site.
pub struct Marked {
    pub kernels: Vec<Kernel>,
    /// By [`SiteId`].
    pub sites: Vec<(Arc<Source>, Site)>,
}

impl Compiler {
    pub fn new(toolchain: Toolchain, use_cache: bool) -> Result<Compiler, ToolchainError> {
        let support = clang::prepare_support(&toolchain)
            .map_err(|error| ToolchainError::Cache(toolchain.cache.clone(), error))?;
        let cache = use_cache.then(|| Cache::new(toolchain.cache.join("compiled")));
        Ok(Compiler { toolchain, support, cache })
    }

    pub fn compile(&self, path: &Path, flags: &Flags) -> Result<Unit, CompileError> {
        let host = || self.compile_side(&crate::display_path(path), flags, &Overlay::new(), Side::Host, None);
        let (unit, host) = rayon::join(|| self.compile_device(path, flags), host);
        Ok(Unit { host_failure: host.as_ref().err().map(ToString::to_string), host: host.ok().map(Arc::new), ..unit? })
    }

    /// For a caller that needs no launches.
    pub fn compile_device(&self, path: &Path, flags: &Flags) -> Result<Unit, CompileError> {
        let (path, overlay) = (crate::display_path(path), Overlay::new());
        let device = self.compile_side(&path, flags, &overlay, Side::Device, None)?;
        Ok(Unit { device, host: None, host_failure: None, flags: flags.clone(), overlay, path })
    }

    /// Compiles the device side afresh, with new text for some files. The host side is kept.
    pub fn recompile(&self, unit: &Unit, changed: &BTreeMap<Arc<Path>, Vec<u8>>) -> Result<Unit, CompileError> {
        let mut overlay = unit.overlay.clone();
        overlay.extend(changed.iter().map(|(path, text)| (path.clone(), text.clone())));
        let device = self.compile_side(&unit.path, &unit.flags, &overlay, Side::Device, Some(&unit.device.result))?;
        let (path, flags) = (unit.path.clone(), unit.flags.clone());
        Ok(Unit { path, flags, overlay, device, host: unit.host.clone(), host_failure: unit.host_failure.clone() })
    }

    /// The kernels again, with a marker at each site of each function that they run.
    pub fn mark(&self, unit: &Unit, kernels: &[&Kernel]) -> Result<Marked, CompileError> {
        let places: BTreeSet<&Place> =
            kernels.iter().flat_map(|kernel| kernel.spans.frames()).map(|frame| &frame.place).collect();
        let mut sites: Vec<(Arc<Source>, Site)> = Vec::new();
        for source in unit.sources().values() {
            let offsets = places.iter().filter(|place| place.path == source.path).map(|place| source.offset_of(place));
            sites.extend(source.sites(offsets).into_iter().map(|site| (source.clone(), site)));
        }
        let invocation = Invocation::new(self, &unit.path, &unit.flags, Side::Device)?;
        let markers = |sites: &[(Arc<Source>, Site)], dropped: &BTreeSet<SiteId>| -> Edits {
            let mut edits = unit.device.result.edits.clone();
            for source in unit.sources().values() {
                let own = (0..)
                    .map(SiteId)
                    .zip(sites)
                    .filter(|(id, (of, _))| of.path == source.path && !dropped.contains(id));
                let calls: Vec<(&Site, String)> =
                    own.map(|(id, (_, site))| (site, format!("__cufix_site({});", id.0))).collect();
                edits.entry(source.path.clone()).or_default().splice(0..0, source.marking(&calls));
            }
            edits
        };
        let (bitcode, edits) = recover::compile_marked(&invocation, &unit.device, &sites, markers)?;
        let symbols: BTreeSet<&str> = kernels.iter().map(|kernel| kernel.symbol.as_str()).collect();
        let map = SourceMap::new(&unit.device.text, &edits);
        let kernels = lower::kernels(&bitcode, &map, &|symbol, _| symbols.contains(symbol))?;
        Ok(Marked { kernels, sites })
    }

    fn compile_side(
        &self,
        path: &Arc<Path>,
        flags: &Flags,
        overlay: &Overlay,
        side: Side,
        earlier: Option<&Recovered>,
    ) -> Result<Compiled, CompileError> {
        let invocation = Invocation::new(self, path, flags, side)?;
        let text = Preprocessed::new(&invocation, overlay)?;
        let result = recover::compile(&invocation, &text, earlier)?;
        Ok(Compiled { text, result })
    }
}

impl Unit {
    pub fn sources(&self) -> &Sources {
        &self.device.text.sources
    }

    /// What had to be left out for the rest to compile.
    pub fn left_out(&self) -> Vec<&LeftOut> {
        let sides = std::iter::once(&self.device).chain(self.host.as_deref());
        sides.flat_map(|side| &side.result.left_out).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Whether the kernel is named in code that had to be left out.
    pub(crate) fn hides_launch_of(&self, kernel: &Kernel) -> bool {
        let name = regex::bytes::Regex::new(&format!(r"\b{}\b", regex::escape(kernel.plain_name()))).expect("escaped");
        let sides = std::iter::once(&self.device).chain(self.host.as_deref());
        let mut edits =
            sides.flat_map(|side| side.result.edits.iter().map(|(path, edits)| (&side.text.sources[path], edits)));
        edits.any(|(source, edits)| edits.iter().any(|edit| name.is_match(&source.text.bytes[edit.range.clone()])))
    }

    /// The kernels that the user's own files define and that `wanted` accepts by symbol and name.
    pub fn kernels(&self, wanted: &dyn Fn(&str, &str) -> bool) -> Result<Vec<Kernel>, CompileError> {
        lower::kernels(
            &self.device.result.bitcode,
            &SourceMap::new(&self.device.text, &self.device.result.edits),
            wanted,
        )
    }
}
