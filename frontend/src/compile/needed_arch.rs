//! The architecture that a file's instructions call for, when neither the user nor the build names one.
//!
//! A library holds code for every architecture, so the nearer a text is to the kernels, the more it counts.

use std::path::Path;
use std::sync::LazyLock;

use cufix_rewrite::Source;
use regex::bytes::Regex;

use super::preprocessed::Preprocessed;

/// From old to new, each with its PTX instructions and their names in CUDA's headers, CuTe and CUTLASS.
const SIGNS: [(&str, &str); 4] = [
    (
        "90",
        r"cp[._](?:reduce[._])?async[._]bulk|expect_tx|(?:arrive|async)_tx\b|barrier[._]cluster|shared::cluster|mapa\.|elect\.sync|__cluster_|this_cluster|Cluster(?:Transaction)?Barrier|cluster_sync\b",
    ),
    ("90a", r"wgmma\.|setmaxnreg|\bSM90_|\bSm90|\bGMMA::"),
    ("100a", r"tcgen05|cta_group::|clusterlaunchcontrol|\bSM100_|\bSm100"),
    ("120a", r"\bSM120_|\bSm120"),
];

/// Group `n` is the `n`th of [`SIGNS`]. Comments match no group.
static SIGN: LazyLock<Regex> = LazyLock::new(|| {
    let groups = SIGNS.map(|(_, signs)| format!("({signs})")).join("|");
    Regex::new(&format!(r"(?-u)//.*|/\*(?s:.*?)\*/|{groups}")).expect("a fixed pattern")
});

/// The offset of each sign, and its index in [`SIGNS`].
fn signs(text: &[u8]) -> impl Iterator<Item = (usize, usize)> {
    SIGN.captures_iter(text)
        .filter_map(|found| found.iter().skip(1).enumerate().find_map(|(index, group)| Some((group?.start(), index))))
}

/// What follows `sm_`, judged by one file's text, whatever `#if` makes of it.
pub fn of_text(text: &[u8]) -> Option<&'static str> {
    signs(text).map(|(_, index)| index).max().map(|index| SIGNS[index].0)
}

/// The same for a file with its headers.
pub fn of_unit(path: &Path, text: &Preprocessed) -> Option<&'static str> {
    let is_cutlass = |path: &Path| {
        let mut folders = path.ancestors().skip(1);
        folders.any(|it| it.join("cutlass.h").is_file() || it.ends_with("cute") && it.join("tensor.hpp").is_file())
    };
    // Code that `#if` leaves out counts only beside a kernel, which would else pass for empty.
    let newest = |source: &Source| {
        let has_kernel = *source.path == *path || text.heads.iter().any(|head| head.path == source.path);
        let found = Vec::from_iter(signs(&source.text.bytes));
        let inactive = if has_kernel || found.is_empty() { Vec::new() } else { source.inactive() };
        let counts = |offset: usize| inactive.iter().all(|it| !it.lines.contains(&source.place_at(offset).line));
        let index = found.into_iter().filter(|&(offset, _)| counts(offset)).map(|(_, index)| index).max()?;
        // Any Hopper or Blackwell GPU runs what the first entry lists, so a header may tell more.
        Some((index > 0, *source.path == *path, has_kernel, index))
    };
    let own = text.sources.values().filter(|source| *source.path == *path || !is_cutlass(&source.path));
    own.filter_map(|source| newest(source)).max().map(|(.., index)| SIGNS[index].0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_instruction_outside_comments_decides() {
        assert_eq!(of_text(b"asm(\"cp.async.ca.shared.global\"); // no wgmma.fence yet"), None);
        assert_eq!(of_text(b"cg::this_cluster(); /* tcgen05\n */"), Some("90"));
        assert_eq!(of_text(b"asm(\"tcgen05.fence\"); SM90_TMA_LOAD{};"), Some("100a"));
    }
}
