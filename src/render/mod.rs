//! Prints the report, with one file for each format.

mod github;
mod html;
mod json;
mod omissions;
mod sarif;
mod text;

use std::io::stdout;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::omissions::omissions;
pub use self::text::{counted, kernel_names};
use crate::options::Format;
use crate::report::{FileStatus, Finding, Line, Location, Report};

pub fn report(report: &Report, format: Format, verbose: bool) -> Result<()> {
    warn(report);
    match format {
        Format::Text => crate::print(anstream::stdout(), text::render(report, verbose).as_bytes()),
        Format::Json => crate::print(stdout(), &json::render(report)?),
        Format::Sarif => crate::print(stdout(), format!("{:#}\n", sarif::render(report)).as_bytes()),
        Format::Github => crate::print(stdout(), github::render(report).as_bytes()),
        Format::Html => crate::print(stdout(), html::render(report).as_bytes()),
    }
}

/// The patch, byte for byte. What it cannot tell goes to standard error.
pub fn diff(report: &Report) -> Result<()> {
    warn(report);
    crate::print(stdout(), &report.patch)?;
    if report.patch.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"--- a/../")) {
        crate::tell(
            "note: `git apply` refuses paths outside the working directory; run cufix from a folder above them",
        );
    }
    crate::print(anstream::stderr(), text::beside_diff(report).as_bytes())
}

pub fn warn(report: &Report) {
    report.warnings.iter().for_each(|warning| crate::tell(format_args!("warning: {}", text::printable(warning))));
}

/// GitHub takes paths from the root of the checkout, wherever in it cufix ran.
struct Checkout {
    root: PathBuf,
    here: PathBuf,
}

impl Checkout {
    fn find() -> Checkout {
        let here = std::env::current_dir().unwrap_or_default();
        Checkout { root: here.ancestors().find(|it| it.join(".git").exists()).unwrap_or(&here).to_owned(), here }
    }

    fn path(&self, path: &Path) -> PathBuf {
        let (ups, rest): (Vec<_>, Vec<_>) = path.iter().partition(|&part| part == "..");
        let start = self.here.ancestors().nth(ups.len()).and_then(|start| pathdiff::diff_paths(start, &self.root));
        start.map_or(path.to_owned(), |start| start.join(PathBuf::from_iter(rest)))
    }
}

/// A finding as a few lines of plain text.
fn in_words(alike: &[Finding]) -> String {
    let finding = &alike[0];
    let places = finding.locations.iter().map(|location| format!("{}: {}", location.at, location.label));
    let kernels = format!("kernel: {}", kernel_names(alike.iter().map(|finding| &finding.kernel)));
    let details = finding.details().into_iter().map(|(name, text)| format!("{name}: {text}"));
    [finding.message.clone()].into_iter().chain(places).chain([kernels]).chain(details).collect::<Vec<_>>().join("\n")
}

/// The files and kernels that could not be analysed, each with why.
pub fn gaps(report: &Report) -> impl Iterator<Item = (Line, String)> {
    let why = |reason: &Option<String>| reason.clone().unwrap_or_default();
    let files = report.files.iter().filter(|file| file.status == FileStatus::Failed);
    let files =
        files.map(move |it| (Line { path: it.path.clone(), line: 1 }, format!("not analysed: {}", why(&it.reason))));
    files.chain(report.kernels.iter().filter(|kernel| !kernel.complete).map(move |it| {
        (
            Line { path: it.path.clone(), line: it.line },
            format!("`{}` was not analysed in full: {}", it.name, why(&it.reason)),
        )
    }))
}

/// A location's two columns, counted in UTF-16 units as editors and GitHub do.
fn columns(report: &Report, location: &Location) -> [usize; 2] {
    [location.column, location.end_column].map(|column| match report.texts.get(&location.at.path) {
        Some(text) => {
            let before = &text.bytes[text.offset(location.at.line, 1)..text.offset(location.at.line, column)];
            String::from_utf8_lossy(before).trim_start_matches('\u{feff}').encode_utf16().count() + 1
        }
        None => column as usize,
    })
}
