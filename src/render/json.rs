//! The report for programs.

use crate::report::Report;

pub fn render(report: &Report) -> serde_json::Result<Vec<u8>> {
    if str::from_utf8(&report.patch).is_err() {
        crate::tell("note: the patch holds bytes that JSON cannot carry; --diff or --write keeps them");
    }
    let mut text = serde_json::to_vec_pretty(report)?;
    text.push(b'\n');
    Ok(text)
}
