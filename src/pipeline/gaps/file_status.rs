//! Whether one build of a file counts as analysed, and what it left out.

use cufix_frontend::LeftOut;

use super::{compile_errors, hidden_kernels};
use crate::pipeline::unit::LoweredUnit;
use crate::project::inputs::Inputs;
use crate::report::left_out::{FileOutcome, LeftOutKind};

pub fn of_unit(lowered: &LoweredUnit, inputs: &Inputs) -> FileOutcome {
    let unit = &lowered.unit;
    let headers = compile_errors::absent_headers(unit).map(|name| match inputs.folder_with(name.as_ref()) {
        Some(folder) => (
            LeftOutKind::HeaderInProject,
            format!("header `{name}` was not found; -I {} supplies one", folder.display()),
        ),
        None if unit.template_of(name).is_some() => {
            (LeftOutKind::HeaderInProject, compile_errors::absent_header(unit, name))
        }
        None => (LeftOutKind::Header, format!("header `{name}` was not found")),
    });
    let torch = unit.left_out().into_iter().filter_map(|left_out| match left_out {
        LeftOut::Torch(remedy) => Some((LeftOutKind::Code, format!("PyTorch's headers, because {remedy}"))),
        _ => None,
    });
    let errors = compile_errors::errors(unit).map(|(place, error)| format!("{place}: {error}"));
    let host = unit.host_failure.iter().map(|why| format!("all the host code, and so its launches: {why}"));
    let code = errors.chain(host).map(|text| (LeftOutKind::Code, text));
    FileOutcome {
        path: unit.path.clone(),
        failure: hidden_kernels::in_unit(lowered, inputs),
        left_out: torch.chain(headers).chain(code).collect(),
    }
}
