//! One build of one file, compiled and lowered to the IR.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use cufix_frontend::{CompileError, Compiler, Toolchain, Unit, display_path};
use cufix_ir::Kernel;
use cufix_rewrite::Source;

use crate::cli::options::Build;
use crate::project::builds::Variant;
use crate::project::kernel_name;
use crate::runtime::{console, supervisor};

pub struct LoweredUnit {
    pub unit: Unit,
    /// The kernels that `--kernel` selects.
    pub kernels: Vec<Kernel>,
    /// The name of every kernel in the file.
    pub names: Vec<String>,
    pub variant: Variant,
    /// The file is no part of the run. It is compiled only for the sake of a header that is.
    pub is_auxiliary: bool,
}

pub fn compiler(build: &Build) -> Result<Compiler> {
    let _stage = tracing::info_span!("stage", name = "finding the toolchain").entered();
    let toolchain = Toolchain::set_up(&build.headers.toolchain_options(), |message| console::notice(message))?;
    Ok(Compiler::new(toolchain, !build.no_cache)?)
}

pub fn no_such_kernel(wanted: &str, units: &[LoweredUnit]) -> String {
    format!("no kernel is named `{wanted}`{}", kernels_found(units))
}

/// The end of an error message about a name that matches no kernel.
pub fn kernels_found(units: &[LoweredUnit]) -> String {
    const MAX_LISTED: usize = 12;
    let names: BTreeSet<&str> = units.iter().flat_map(|lowered| &lowered.names).map(String::as_str).collect();
    let listed = names.iter().copied().take(MAX_LISTED).chain((names.len() > MAX_LISTED).then_some("..."));
    let there_are = if names.is_empty() { "none".to_owned() } else { listed.collect::<Vec<_>>().join("; ") };
    format!(" (found: {there_are})")
}

/// Runs `compile`, and lowers the kernels in `wanted`. The error is a reason for the report.
pub fn lower(
    path: &Path,
    compile: impl FnOnce() -> Result<Unit, CompileError>,
    wanted: &[String],
) -> Result<LoweredUnit, String> {
    let _span = tracing::info_span!("file", path = %path.display()).entered();
    let lowered = supervisor::isolate(("compiling", display_path(path)), || {
        let is_plain = display_path(path).to_str().is_some_and(|name| !name.contains([';', '\n']));
        ensure!(is_plain, "clang cannot be given a name that holds `;`, a line break or bytes that are not UTF-8");
        check_text(&std::fs::read(path)?)?;
        let (unit, names) = (compile()?, RefCell::new(Vec::new()));
        unit.sources().values().try_for_each(|source| check_line_ends(source))?;
        let kernels = unit.kernels(&|symbol, name| {
            names.borrow_mut().push(name.to_owned());
            kernel_name::is_selected(wanted, symbol, name)
        })?;
        anyhow::Ok(LoweredUnit {
            unit,
            kernels,
            names: names.into_inner(),
            variant: Variant::default(),
            is_auxiliary: false,
        })
    });
    lowered?.map_err(|error| error.to_string())
}

/// Rejects a binary file. A few zero bytes pass, since clang accepts one in a comment.
fn check_text(bytes: &[u8]) -> Result<()> {
    let zeros = bytes.iter().filter(|&&byte| byte == 0).count();
    let is_binary = zeros > 0 && (zeros > bytes.len() / 8 || str::from_utf8(bytes).is_err());
    ensure!(!is_binary, "it is a binary file, or UTF-16; cufix reads source in UTF-8");
    Ok(())
}

/// clang ends a line at a lone carriage return and git does not, so no location or patch would be right after one.
fn check_line_ends(source: &Source) -> Result<()> {
    if let Some(at) = source.text.lone_carriage_return() {
        bail!("{}: a carriage return has no line feed after it; save the file with LF or CRLF", source.place_at(at));
    }
    Ok(())
}
