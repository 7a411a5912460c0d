//! `--dump-ir`: the kernels and launch facts exactly as the search and the prover would get them.

use std::fmt::Write;

use anyhow::Result;

use crate::cli::options::{Check, Common};
use crate::pipeline::launches::KernelLaunches;
use crate::pipeline::request::{Request, Restrictions};
use crate::pipeline::restore;
use crate::pipeline::{prepare, unit};
use crate::project::builds::Project;
use crate::project::inputs::Inputs;
use crate::report::exit::Exit;
use crate::runtime::console;
use crate::{render, report};

pub fn run(check: &Check, common: &Common) -> Result<Exit> {
    let mut project = Project::new(&common.build)?;
    let inputs = Inputs::of(check, &mut project)?;
    let (compiler, restrictions) = (unit::compiler(&common.build)?, Restrictions::default());
    let request = Request { check, common, compiler: &compiler, restrictions: &restrictions };
    let (program, kernels, mut report) = prepare::prepare(&request, &inputs, &mut project)?;
    let mut text = String::new();
    for KernelLaunches { kernel, configs, .. } in kernels {
        writeln!(text, "{kernel}")?;
        match configs {
            Ok(configs) => configs.iter().try_for_each(|config| writeln!(text, "{}", config.facts))?,
            Err(reason) => report.kernels.push(report::Kernel::not_analysed(&kernel, reason)),
        }
    }
    console::print(std::io::stdout(), text.as_bytes())?;
    restore::report(&mut report, &program.extracts, &program.units);
    report.normalize();
    render::print_warnings(&report);
    render::print_not_covered(&report);
    Ok(report.exit())
}
