//! `cufix simulate-host`: runs the host code and reports the races between its streams, with no search and no patch.

use anyhow::Result;

use crate::cli::options::SimulateHost;
use crate::pipeline::restore;
use crate::pipeline::{compile, streams, unit};
use crate::project::builds::Project;
use crate::project::inputs::Inputs;
use crate::report::Report;

pub fn report(SimulateHost { paths, common }: &SimulateHost) -> Result<Report> {
    let mut project = Project::new(&common.build)?;
    let inputs = Inputs::find(paths, false, &mut project)?;
    let compiled = compile::lower_all(&unit::compiler(&common.build)?, &inputs, &mut project, &[])?;
    let (units, mut report) = (&compiled.units, Report { is_of_host_code: true, ..Report::new(compiled.files) });
    for unit in units.iter().map(|lowered| &lowered.unit) {
        unit.host_failure
            .iter()
            .for_each(|why| report.fail(&unit.path, format!("its host code does not compile: {why}")));
    }
    let (indices, analyses) = streams::analyse(units, &[], &mut report);
    for (index, analysis) in indices.into_iter().zip(&analyses) {
        report.findings.extend(analysis.races.iter().map(|it| streams::finding(it, &units[index], analysis, common)));
    }
    report.attach_sources(&units.iter().flat_map(|lowered| lowered.unit.sources().clone()).collect());
    restore::report(&mut report, project.extracts(), units);
    report.normalize();
    Ok(report)
}
