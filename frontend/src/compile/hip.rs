//! Tells HIP from CUDA, and which vendor's GPU it is compiled for.

use std::fs;
use std::io;
use std::path::Path;
use std::sync::PoisonError;

use cufix_ir::{AmdGpu, Target};

use super::environment::{Environment, restore};
use super::hip_headers::{self, FOLDER, LANE, WRITTEN};
use super::invocation::Invocation;
use super::preprocessed::Preprocessed;
use crate::amd;
use crate::error::CompileError;
use crate::flags::Flags;

/// Sets the invocation's target, and gives what `look` then sees of the file.
pub fn choose_target(
    invocation: &mut Invocation,
    look: impl Fn(&mut Invocation) -> Result<Preprocessed, CompileError>,
) -> Result<Preprocessed, CompileError> {
    let flags = invocation.flags;
    let is_known = invocation.path.extension().is_some_and(|it| it == "hip")
        || flags.arch.as_ref().is_some_and(|arch| arch.starts_with(amd::PREFIX))
        || ["__HIP_PLATFORM_AMD__", "__HIP_PLATFORM_HCC__", "__HIP_PLATFORM_NVIDIA__"]
            .iter()
            .any(|it| defines(flags, it));
    if !is_known {
        match look(invocation) {
            Ok(text) if includes_hip(&text) => {}
            // ROCm's own headers stop when no platform is named.
            Err(CompileError::Rejected(why)) if why.contains("hip/") || why.contains("__HIP_PLATFORM_") => {}
            cuda => return cuda,
        }
    }
    invocation.extras.target = target(flags).map_err(CompileError::Rejected)?;
    invocation.extras.arch = invocation.extras.arch.filter(|_| invocation.extras.target.amd().is_none());
    write_headers(invocation.environment)?;
    look(invocation)
}

fn defines(flags: &Flags, name: &str) -> bool {
    let last = flags.macros.iter().rfind(|(text, _)| text.split('=').next() == Some(name));
    last.is_some_and(|(_, is_defined)| *is_defined)
}

fn includes_hip(text: &Preprocessed) -> bool {
    let is_hips = |name: &Path| {
        let is_in = |folder: &str| name.parent().is_some_and(|it| it.ends_with(folder));
        let file = name.file_name().unwrap_or_default().to_string_lossy();
        is_in("hip") && file.starts_with("hip_") || is_in("hipcub") || file == "hiprand_kernel.h"
    };
    text.lookups.names.iter().any(|name| is_hips(name))
}

fn target(flags: &Flags) -> Result<Target, String> {
    let gpu = match flags.arch.as_deref() {
        Some(name) if name.starts_with(amd::PREFIX) => amd::gpu(name)?,
        None if !defines(flags, "__HIP_PLATFORM_NVIDIA__") => amd::DEFAULT,
        _ => return Ok(Target::HipOnNvidia),
    };
    Ok(Target::Amd(if defines(flags, amd::WIDE_WAVEFRONTS) { AmdGpu { lanes: 64, ..gpu } } else { gpu }))
}

/// Once in a run, and only for HIP.
fn write_headers(environment: &Environment) -> io::Result<()> {
    let mut are_written = environment.has_hip_headers.lock().unwrap_or_else(PoisonError::into_inner);
    if !*are_written {
        let (root, lock) = (environment.support.join(&*FOLDER), fs::File::create(environment.support.join("lock"))?);
        lock.lock()?;
        let derived = hip_headers::derived(&environment.toolchain.cuda.root.join("include"));
        let all = WRITTEN.into_iter().chain(derived.iter().map(|(folder, name, text)| (*folder, &**name, &**text)));
        { all }.try_for_each(|(folder, name, text)| restore(&root.join(folder).join(name), text.as_bytes()))?;
        *are_written = true;
    }
    Ok(())
}

/// Whether what the code of this library header does depends on the warp size, which differs between HIP's targets.
pub fn depends_on_warp_size(header: &Path) -> bool {
    header.ends_with(LANE) || header.iter().any(|part| part == "cub" || part == "hipcub")
}
