//! Compiles files: afresh, with changed text, or with a marker at each site.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use cufix_ir::{Kernel, Location, SiteId};
use cufix_rewrite::{Site, Source};
use inkwell::context::Context;

use super::open_macros::OpenMacros;
use super::shortcuts;
use super::unit::{Unit, macros_of};
use crate::cache::Cache;
use crate::compile::environment::Environment;
use crate::compile::extras::Extras;
use crate::compile::files::{Edits, Overlay, Sources};
use crate::compile::invocation::{Invocation, Side};
use crate::compile::preprocessed::Preprocessed;
use crate::compile::recover::{self, Compiled, LeftOut};
use crate::compile::source_map::SourceMap;
use crate::compile::{hip, needed_arch};
use crate::error::{CompileError, ToolchainError};
use crate::flags::Flags;
use crate::toolchain::Toolchain;
use crate::torch::Torch;
use crate::{llvm, lower};

pub struct Compiler {
    pub(super) environment: Environment,
    /// By the include folder that a build names, if any. The error says why there is none.
    torches: Mutex<BTreeMap<Option<PathBuf>, FoundTorch>>,
    pub(super) has_searched_project: AtomicBool,
}

type FoundTorch = Result<Arc<Torch>, String>;

/// Kernels with a marker at each site.
pub struct Marked {
    pub kernels: Vec<Kernel>,
    /// By [`SiteId`].
    pub sites: Vec<(Arc<Source>, Site)>,
}

impl Compiler {
    pub fn new(toolchain: Toolchain, use_cache: bool) -> Result<Compiler, ToolchainError> {
        let environment = Environment::new(toolchain, use_cache)?;
        Ok(Compiler { environment, torches: Mutex::default(), has_searched_project: AtomicBool::default() })
    }

    /// Whether clang has failed for a cause that may pass with no file changing, such as lack of memory.
    pub fn had_transient_failure(&self) -> bool {
        self.environment.had_transient_failure.load(Ordering::Relaxed)
    }

    /// The folder of the headers that cufix adds.
    pub fn support(&self) -> &Path {
        &self.environment.support
    }

    /// `None` if the run keeps nothing.
    pub fn cache(&self) -> Option<&Cache> {
        self.environment.cache.as_ref()
    }

    pub fn toolchain(&self) -> &Toolchain {
        &self.environment.toolchain
    }

    /// The user's own files that a compile would read, without compiling.
    pub fn sources_of(&self, path: &Arc<Path>, flags: &Flags) -> Result<Sources, CompileError> {
        let mut invocation = Invocation::new(&self.environment, path, flags, Side::Device, Extras::default())?;
        invocation.is_first_look = true;
        Ok(hip::choose_target(&mut invocation, |it| Preprocessed::new(it, &Overlay::new()))?.sources)
    }

    pub fn compile(&self, path: &Path, flags: &Flags) -> Result<Unit, CompileError> {
        let has_failed = AtomicBool::new(false);
        let device = || self.compile_device(path, flags).inspect_err(|_| has_failed.store(true, Ordering::Relaxed));
        let host = || match has_failed.load(Ordering::Relaxed) {
            true => Err(CompileError::Rejected("the device side does not compile".to_owned())),
            false => self.compile_side(&crate::paths::display_path(path), flags, &Overlay::new(), Side::Host, None),
        };
        let (unit, host) = rayon::join(device, host);
        Ok(Unit { host_failure: host.as_ref().err().map(ToString::to_string), host: host.ok().map(Arc::new), ..unit? })
    }

    /// For a caller that needs no launches.
    pub fn compile_device(&self, path: &Path, flags: &Flags) -> Result<Unit, CompileError> {
        let (path, overlay) = (crate::paths::display_path(path), Overlay::new());
        let device = self.compile_side(&path, flags, &overlay, Side::Device, None)?;
        let open_macros = OpenMacros::new(&device.text, flags);
        Ok(Unit { device, open_macros, host: None, host_failure: None, flags: flags.clone(), overlay, path })
    }

    /// Compiles the device side afresh, with new text for some files. The host side is kept.
    pub fn recompile(&self, unit: &Unit, changed: &BTreeMap<Arc<Path>, Vec<u8>>) -> Result<Unit, CompileError> {
        let mut overlay = unit.overlay.clone();
        overlay.extend(changed.iter().map(|(path, text)| (path.clone(), text.clone())));
        let device = self.compile_side(&unit.path, &unit.flags, &overlay, Side::Device, Some(&unit.device))?;
        let (path, flags) = (unit.path.clone(), unit.flags.clone());
        let open_macros = OpenMacros::new(&device.text, &flags);
        Ok(Unit {
            path,
            flags,
            overlay,
            device,
            open_macros,
            host: unit.host.clone(),
            host_failure: unit.host_failure.clone(),
        })
    }

    /// Compiles the host side afresh, with new text for some files. `old` is that side as it was.
    pub(crate) fn recompile_host(
        &self,
        unit: &Unit,
        old: &Compiled,
        changed: &Overlay,
    ) -> Result<Compiled, CompileError> {
        self.compile_side(&unit.path, &unit.flags, changed, Side::Host, Some(old))
    }

    /// The kernels again, with a marker at each site of each function that they run.
    pub fn mark(&self, unit: &Unit, kernels: &[&Kernel]) -> Result<Marked, CompileError> {
        let _span = tracing::info_span!("mark sites", path = %unit.path.display()).entered();
        // A header's function that only computes has no site that its callers lack, and its text can stay precompiled.
        let frames = kernels.iter().flat_map(|kernel| {
            let acting = kernel
                .insts()
                .filter(|(_, inst)| inst.op.effects().waits || inst.op.effects().footprints().next().is_some());
            let own =
                kernel.spans.frames().iter().filter(|frame| frame.location.path == unit.path || frame.caller.is_none());
            acting.flat_map(|(_, inst)| kernel.spans.stack(inst.span)).chain(own)
        });
        let locations: BTreeSet<&Location> = frames.map(|frame| &frame.location).collect();
        let mut sites: Vec<(Arc<Source>, Site)> = Vec::new();
        for source in unit.sources().values() {
            let offsets = locations
                .iter()
                .filter(|location| location.path == source.path)
                .map(|location| source.offset_of(location));
            sites.extend(source.sites(offsets).into_iter().map(|site| (source.clone(), site)));
        }
        let macros = macros_of(&[unit]);
        sites.retain(|(source, site)| !source.braces_a_macro(site, &macros));
        if let Some(shortcut) = unit.device.result.shortcut.as_ref().filter(|it| shortcuts::covers(&it.sites, &sites)) {
            let kernels = lower_marked(&unit.device.result.bitcode, &unit.device.source_map(), kernels)?;
            return Ok(Marked { kernels, sites: shortcut.sites.clone() });
        }
        Ok(Marked { kernels: self.mark_with(unit, kernels, &sites, &|_| String::new())?, sites })
    }

    /// The kernels again, with a marker and then its `code` at each of `sites`. What does not compile is left out.
    pub fn mark_with(
        &self,
        unit: &Unit,
        kernels: &[&Kernel],
        sites: &[(Arc<Source>, Site)],
        code: &dyn Fn(SiteId) -> String,
    ) -> Result<Vec<Kernel>, CompileError> {
        let invocation =
            Invocation::new(&self.environment, &unit.path, &unit.flags, Side::Device, unit.device.text.extras.clone())?;
        let markers = |sites: &[(Arc<Source>, Site)], dropped: &BTreeSet<SiteId>| -> Edits {
            let mut edits = unit.device.result.edits.clone();
            for source in unit.sources().values() {
                let own = (0..)
                    .map(SiteId)
                    .zip(sites)
                    .filter(|(id, (of, _))| of.path == source.path && !dropped.contains(id));
                let calls: Vec<(&Site, String)> =
                    own.map(|(id, (_, site))| (site, shortcuts::marker(id) + &code(id))).collect();
                edits.entry(source.path.clone()).or_default().splice(0..0, source.insert_markers(&calls));
            }
            edits
        };
        let (bitcode, edits) = recover::compile_marked(&invocation, &unit.device, sites, markers)?;
        lower_marked(&bitcode, &SourceMap::new(&unit.device.text, &edits), kernels)
    }

    fn compile_side(
        &self,
        path: &Arc<Path>,
        flags: &Flags,
        overlay: &Overlay,
        side: Side,
        earlier: Option<&Compiled>,
    ) -> Result<Compiled, CompileError> {
        let _span = tracing::info_span!("compile", path = %path.display(), ?side).entered();
        let extras = earlier.map(|earlier| earlier.text.extras.clone()).unwrap_or_default();
        let mut invocation = Invocation::new(&self.environment, path, flags, side, extras)?;
        invocation.is_as_saved = earlier.is_none();
        let (text, no_torch) = match earlier {
            Some(_) => (Preprocessed::new(&invocation, overlay)?, None),
            None => self.choose_extras(&mut invocation, overlay)?,
        };
        let shortcut = shortcuts::choose(&invocation, &text, side);
        let mut result = recover::compile(&invocation, &text, earlier.map(|earlier| &earlier.result), shortcut)?;
        let told = earlier.iter().flat_map(|it| &it.result.left_out).filter(|it| matches!(it, LeftOut::Torch(_)));
        result.left_out.extend(told.cloned().chain(no_torch.map(LeftOut::Torch)));
        Ok(Compiled { text, result })
    }

    /// Gives the file as the chosen prelude shows it, and why there is no PyTorch if the file needs it.
    fn choose_extras(
        &self,
        invocation: &mut Invocation,
        overlay: &Overlay,
    ) -> Result<(Preprocessed, Option<String>), CompileError> {
        let chooses_arch = invocation.flags.arch.is_none();
        // A first look for too old an architecture may end at an `#error`.
        let own_text = chooses_arch.then(|| std::fs::read(invocation.path).ok()).flatten();
        invocation.extras.arch = own_text.and_then(|text| needed_arch::of_text(&text));
        let first_look = hip::choose_target(invocation, |invocation| {
            invocation.is_first_look = true;
            let first_look = Preprocessed::new(invocation, overlay);
            invocation.is_first_look = false;
            // An `#error` may have missed the macros of a header that was skipped.
            match first_look {
                Err(CompileError::Rejected(_)) => Preprocessed::new(invocation, overlay),
                other => other,
            }
        })?;
        if chooses_arch && invocation.extras.target.amd().is_none() {
            invocation.extras.arch = needed_arch::of_unit(invocation.path, &first_look);
        }
        let is_final = first_look.skipped.is_empty() && first_look.extras.arch == invocation.extras.arch;
        let torch = first_look.absent.iter().any(|name| Torch::supplies(name)).then(|| self.torch(invocation.flags));
        let no_torch = torch.clone().and_then(Result::err);
        match torch.and_then(Result::ok) {
            None if is_final => return Ok((first_look, no_torch)),
            None => {
                invocation.extras.headers =
                    Extras::costly_in(&first_look.skipped, &first_look.sources, invocation.flags)
            }
            torch => invocation.extras.torch = torch,
        }
        let text = Preprocessed::new(invocation, overlay)?;
        if invocation.extras.torch.is_none() {
            return Ok((text, no_torch));
        }
        // Only `setup.py` says whether the build turns the operators of `half` back on, and cufix runs none of it.
        let errors = recover::count_half_errors(invocation, &text)?;
        if errors > 0 {
            invocation.extras.has_half_operators = true;
            let other = Preprocessed::new(invocation, overlay)?;
            if recover::count_half_errors(invocation, &other)? < errors {
                return Ok((other, None));
            }
            invocation.extras.has_half_operators = false;
        }
        Ok((text, None))
    }

    fn torch(&self, flags: &Flags) -> FoundTorch {
        let named = flags.includes.iter().chain(&flags.system_includes).find(|it| it.join("ATen/ATen.h").is_file());
        let mut known = self.torches.lock().unwrap_or_else(PoisonError::into_inner);
        let find = || Torch::find(&self.environment.toolchain, named.map(PathBuf::as_path)).map(Arc::new);
        known.entry(named.cloned()).or_insert_with(find).clone()
    }
}

fn lower_marked(bitcode: &[u8], map: &SourceMap, kernels: &[&Kernel]) -> Result<Vec<Kernel>, CompileError> {
    let symbols: BTreeSet<&str> = kernels.iter().map(|kernel| kernel.symbol.as_str()).collect();
    lower::kernels(&llvm::load_marked(&Context::create(), bitcode)?, map, &|symbol, _| symbols.contains(symbol))
}
