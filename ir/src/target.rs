//! The kind of GPU that a kernel is compiled for, as far as synchronization depends on it.

use crate::launch::WARP;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Target {
    #[default]
    Cuda,
    /// HIP for an NVIDIA GPU. It runs as CUDA does, but a patch has to suit AMD's GPUs too.
    HipOnNvidia,
    Amd(AmdGpu),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AmdGpu {
    /// As in `gfx90a`.
    pub name: &'static str,
    /// Of a wavefront: 32 or 64.
    pub lanes: usize,
    /// No flag names an architecture.
    pub is_default: bool,
    /// Whether running together orders a wavefront's accesses, at its barriers too. It is off only to ask what else would.
    pub is_lockstep: bool,
}

impl Target {
    pub fn amd(self) -> Option<AmdGpu> {
        if let Target::Amd(gpu) = self { Some(gpu) } else { None }
    }

    pub fn is_hip(self) -> bool {
        self != Target::Cuda
    }

    /// The lanes of a warp or a wavefront.
    pub fn warp_size(self) -> usize {
        self.amd().map_or(WARP, |gpu| gpu.lanes)
    }

    pub fn is_lockstep(self) -> bool {
        self.amd().is_some_and(|gpu| gpu.is_lockstep)
    }

    pub fn without_lockstep(self) -> Target {
        self.amd().map_or(self, |gpu| Target::Amd(AmdGpu { is_lockstep: false, ..gpu }))
    }

    /// What a result for this target assumes, beyond what one for CUDA does.
    pub fn assumption(self) -> Option<String> {
        let AmdGpu { name, lanes, is_default, .. } = self.amd()?;
        let origin = if is_default { " (the default for HIP)" } else { "" };
        Some(format!("the architecture is {name}{origin}: wavefronts of {lanes} lanes that run in lockstep"))
    }
}
