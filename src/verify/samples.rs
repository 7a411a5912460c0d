//! The launches of a case that are small enough to run, each with contents that meet the `requires`.

use cufix_prove::verify::{self, Example, Failure};

use super::case::Case;
use super::witness::{self, RunSummary};

pub const MAX_THREADS: u64 = 1 << 18;
const MAX_SAMPLE_THREADS: u64 = 2500;

/// No launch and no input meets the `requires`.
pub struct Contradiction;

pub struct Sample<'a> {
    pub launch: Case<'a>,
    /// Zeros, unless the `requires` speak of data. The simulator has seen it meet them.
    pub input: Option<Example>,
}

impl<'a> Sample<'a> {
    pub fn new(launch: Case<'a>) -> Sample<'a> {
        let input = match launch.requires_data() {
            true => verify::some_input(&launch.targets(), &|example| witness::meets_requires(&launch, example)),
            false => Some(launch.plain_input()),
        };
        Sample { launch, input }
    }

    pub fn run(&self) -> Option<RunSummary> {
        witness::run(&self.launch, self.input.as_ref()?)
    }
}

/// The case itself, or a few choices of its open sizes. Each meets the conditions on the launch.
pub fn launches<'a>(case: &Case<'a>) -> Result<Vec<Case<'a>>, Contradiction> {
    let samples = match verify::samples(&case.targets()) {
        Err(Failure::Contradictory) => return Err(Contradiction),
        other => other.unwrap_or_default(),
    };
    let pinned = samples.into_iter().map(|sample| {
        let mut launch = case.clone();
        sample.into_iter().for_each(|(var, bits)| launch.pin(var, bits));
        launch
    });
    Ok(pinned.filter(|launch| launch.launches(&launch.plain_values()).is_some()).collect())
}

/// Whether one of the case's launches is small enough to run.
pub fn fits(case: &Case, launch: &Case) -> bool {
    let most = if case.is_open() { MAX_SAMPLE_THREADS } else { MAX_THREADS };
    launch.threads().is_some_and(|threads| threads <= most)
}

pub fn small_launches<'a>(case: &Case<'a>) -> Vec<Case<'a>> {
    launches(case).unwrap_or_default().into_iter().filter(|launch| fits(case, launch)).collect()
}
