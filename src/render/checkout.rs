//! Paths and columns as GitHub wants them, for the formats that it reads.

use std::path::{Path, PathBuf};

use crate::report::{Location, Report};

/// GitHub takes paths from the root of the checkout, wherever in it cufix ran.
pub struct Checkout {
    pub root: PathBuf,
    here: PathBuf,
}

impl Checkout {
    pub fn find() -> Checkout {
        let here = std::env::current_dir().unwrap_or_default();
        Checkout { root: here.ancestors().find(|it| it.join(".git").exists()).unwrap_or(&here).to_owned(), here }
    }

    pub fn path(&self, path: &Path) -> PathBuf {
        let (ups, rest): (Vec<_>, Vec<_>) = path.iter().partition(|&part| part == "..");
        let start = self.here.ancestors().nth(ups.len()).and_then(|start| pathdiff::diff_paths(start, &self.root));
        start.map_or(path.to_owned(), |start| start.join(PathBuf::from_iter(rest)))
    }
}

/// A location's two columns, counted in UTF-16 units as editors and GitHub do.
pub fn columns(report: &Report, location: &Location) -> [usize; 2] {
    [location.column, location.end_column].map(|column| match report.texts.get(&location.at.path) {
        Some(text) => {
            let before = &text.bytes[text.offset(location.at.line, 1)..text.offset(location.at.line, column)];
            String::from_utf8_lossy(before).trim_start_matches('\u{feff}').encode_utf16().count() + 1
        }
        None => column as usize,
    })
}
