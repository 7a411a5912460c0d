//! The report for programs.

use super::format::{Format, RenderOptions};
use crate::report::Report;
use crate::runtime::console;

pub const FORMAT: Format = Format::new("json", "For programs, and for `cufix merge`", render);

fn render(report: &Report, _: &RenderOptions) -> String {
    if str::from_utf8(&report.patch).is_err() {
        console::notice("note: the patch holds bytes that JSON cannot carry; --diff or --write keeps them");
    }
    serde_json::to_string_pretty(report).expect("a report's map keys are UTF-8 paths") + "\n"
}
