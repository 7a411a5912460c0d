//! The code that the front end blanked because it did not compile.

use cufix_frontend::{Diagnostic, LeftOut, OpenMacro, Unit};
use cufix_ir::{Kernel, Location};

use crate::pipeline::unit::LoweredUnit;

pub fn errors(unit: &Unit) -> impl Iterator<Item = (&Location, &Diagnostic)> {
    unit.left_out().into_iter().filter_map(|left_out| match left_out {
        LeftOut::Code(place, error) => Some((place, error)),
        _ => None,
    })
}

pub fn absent_headers(unit: &Unit) -> impl Iterator<Item = &str> {
    unit.left_out().into_iter().filter_map(|left_out| match left_out {
        LeftOut::Header(name) => Some(name.as_str()),
        _ => None,
    })
}

/// With the way out, if the build would generate the header.
pub fn absent_header(unit: &Unit, name: &str) -> String {
    match unit.template_of(name) {
        Some(template) => format!(
            "header `{name}` was not found; the build generates it from {}, so configure the build and pass its folder \
             with -p, or the header's with -I",
            template.path.display()
        ),
        None => format!("header `{name}` was not found"),
    }
}

pub fn has_any(lowered: &LoweredUnit) -> bool {
    errors(&lowered.unit).next().is_some()
}

/// The first compile error in the code that a kernel runs.
pub fn in_kernel(unit: &Unit, kernel: &Kernel) -> Option<String> {
    if let Some(OpenMacro { name, template }) = unit.open_macro_in(kernel) {
        let header = template.map(|it| it.header.as_str()).or(unit.unknown_headers().first().copied());
        let absent = header.map(|header| format!(", and {}", absent_header(unit, header))).unwrap_or_default();
        return Some(format!("it may depend on the macro `{name}`, which -D or -U would settle{absent}"));
    }
    let runs = |place: &Location| {
        let Some(source) = unit.sources().get(&place.path) else { return false };
        let Some(lines) = source.function_lines(source.offset_of(place)) else { return false };
        kernel
            .spans
            .frames()
            .iter()
            .any(|frame| frame.location.path == place.path && lines.contains(&frame.location.line))
    };
    errors(unit).find(|(place, _)| runs(place)).map(|(place, error)| does_not_compile(unit, place, error))
}

/// The reason why a kernel with this error is incomplete.
pub fn does_not_compile(unit: &Unit, place: &Location, error: &Diagnostic) -> String {
    let header = absent_headers(unit).find(|name| unit.template_of(name).is_some()).or(absent_headers(unit).next());
    let absent = header.map(|name| format!(" ({})", absent_header(unit, name)));
    format!("{place} does not compile: {error}{}", absent.unwrap_or_default())
}
