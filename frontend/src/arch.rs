//! GPU architectures: what nvcc defines for one, and which of clang's targets stands for it.

/// The targets that clang takes with the PTX version that cufix gives it.
const CLANG_TARGETS: [u32; 20] = [20, 30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100];

/// Ordered from old to new.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arch {
    number: u32,
    features: Features,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Features {
    Portable,
    /// As in `sm_100f`.
    Family,
    /// As in `sm_90a`.
    Specific,
}

impl Arch {
    /// `name` is what follows `sm_`.
    pub fn new(name: &str) -> Arch {
        let digits = name.trim_end_matches(char::is_alphabetic);
        let features = match &name[digits.len()..] {
            "a" => Features::Specific,
            "f" => Features::Family,
            _ => Features::Portable,
        };
        Arch { number: digits.parse().unwrap_or(0), features }
    }

    /// The target only decides which of clang's built-ins exist, since inline PTX is never assembled. So the nearest
    /// older one serves for an architecture that clang lacks.
    pub fn clang_target(self) -> String {
        let number = CLANG_TARGETS.into_iter().rfind(|&known| known <= self.number).unwrap_or(self.number);
        let letter = if number >= 90 && self.features != Features::Portable { "a" } else { "" };
        format!("sm_{number}{letter}")
    }

    /// The flags that put nvcc's macros in the place of those of [`Arch::clang_target`].
    pub fn macros(self, is_device: bool) -> Vec<String> {
        let number = self.number;
        let mut flags = vec![format!("-D__CUDA_ARCH_LIST__={number}0")];
        if is_device {
            flags.extend(["-U__CUDA_ARCH_FEAT_SM100_ALL".to_owned(), format!("-D__CUDA_ARCH__={number}0")]);
            if self.features >= Features::Family {
                flags.push(format!("-D__CUDA_ARCH_FAMILY_SPECIFIC__={number}0"));
            }
            if self.features == Features::Specific {
                flags.push(format!("-D__CUDA_ARCH_SPECIFIC__={number}0"));
                flags.push(format!("-D__CUDA_ARCH_FEAT_SM{number}_ALL"));
            }
        }
        flags
    }
}
