//! `cufix explain FILE:LINE`: what the barrier on that line is needed for.

use anyhow::{Result, ensure};
use cufix_frontend::display_path;

use crate::cli::options::{Check, Explain, Job};
use crate::cli::values::FileLine;
use crate::pipeline::request::{Request, Restrictions};
use crate::pipeline::{explain, unit};
use crate::project::builds::Project;
use crate::project::inputs::{self, Inputs};
use crate::render::format::RenderOptions;
use crate::render::print_report;
use crate::report::Line;
use crate::report::exit::Exit;

pub fn run(at: &FileLine, options: &Explain) -> Result<Exit> {
    let Explain { paths, kernel, grid, block, common, .. } = options;
    ensure!(matches!(common.format.name, "text" | "json"), "`explain` prints text or json");
    inputs::check_file(&at.file)?;
    let paths = if paths.is_empty() { vec![at.file.clone()] } else { paths.clone() };
    let (kernel, only) = (kernel.clone(), Some(Job::Redundant));
    let check = &Check { paths, kernel, grid: *grid, block: *block, only, ..Check::default() };
    let mut project = Project::new(&common.build)?;
    let inputs = Inputs::find(&check.paths, false, &mut project)?;
    let (compiler, restrictions) = (&unit::compiler(&common.build)?, &Restrictions::default());
    let at = Line { path: display_path(&at.file), line: at.line };
    let report = explain::barrier(at, &Request { check, common, compiler, restrictions }, &inputs, &mut project)?;
    print_report(&report, common.format, &RenderOptions { verbose: common.verbose, notes: true })?;
    Ok(report.exit())
}
