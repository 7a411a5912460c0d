//! Puts verdicts into the report's types and words.

use std::collections::BTreeSet;

use cufix_detect::Blocks;
use cufix_frontend::Unit;
use cufix_ir::{Fill, Launch, Origin};
use cufix_prove::verify::{Claim, Contract, Example, Spec};

use super::case::Case;
use super::clauses::Clauses;
use super::simulation::{self, Refutation};
use super::verdict::{CaseResult, Verdict};
use super::{elements, witness};
use crate::pipeline::describe::findings;
use crate::pipeline::describe::replay::{self, Replay};
use crate::report::{self, Condition, ConditionStatus, Finding, Line, Location, Report, Rule, Status, Witness};

const REAL_NUMBERS: &str = "floats are real numbers: nothing is rounded, and there is no infinity and no NaN";

pub struct Reporter<'a> {
    pub unit: &'a Unit,
    pub clauses: &'a Clauses,
    pub replay: Replay<'a>,
}

fn uses_floats(contract: &Contract) -> bool {
    let mut parts = contract.requires.iter().chain(&contract.ensures).flat_map(|(_, spec)| spec.parts());
    contract.kernel.registers.iter().any(|ty| ty.is_float())
        || parts.any(|part| matches!(part, Spec::Op(op, _) if op.operand(0).is_float()))
}

impl Reporter<'_> {
    /// Adds the kernel, its conditions and its findings to the report.
    pub fn add(&self, case: &Case, result: CaseResult, report: &mut Report) {
        let kernel = case.kernel();
        let status = if result.verdicts.contains_key(&Claim::Safe) { Status::Proved } else { Status::Tested };
        let mut entry = report::Kernel::analysed(kernel, status, case.assumptions.clone());
        entry.launched = case.sides[0].1.location.is_some();
        for (contract, _) in &case.sides {
            let required: BTreeSet<usize> = contract.guards.iter().chain(&contract.requires).map(|it| it.0).collect();
            let origin = |index| Origin::Requires(Some(self.clauses.location(index)));
            entry
                .assumptions
                .extend(required.into_iter().map(|it| format!("{} ({})", self.clauses.body(it), origin(it))));
        }
        if case.sides.iter().any(|(contract, _)| uses_floats(contract)) {
            entry.assumptions.push(REAL_NUMBERS.to_owned());
        }
        for (claim, verdict) in result.verdicts {
            let (status, reason) = match verdict {
                Verdict::ProvedForEverySize => (ConditionStatus::ProvedForEverySize, None),
                Verdict::ProvedForThisLaunch => (ConditionStatus::ProvedForThisLaunch, None),
                Verdict::Unknown(why) => (ConditionStatus::Unknown, Some(why.to_string())),
                Verdict::Refuted(found) => {
                    report.findings.extend(self.findings(&found.0, &claim, &found.1));
                    entry.status = Status::Buggy;
                    (ConditionStatus::Refuted, None)
                }
            };
            if entry.complete && reason.is_some() {
                (entry.status, entry.complete, entry.reason) =
                    (entry.status.max(Status::Incomplete), false, reason.clone());
            }
            let (at, text) = self.name(case, &claim);
            let schedules = if status == ConditionStatus::ProvedForEverySize { 0 } else { result.schedules };
            report.conditions.push(Condition { kernel: kernel.name.clone(), at, text, status, reason, schedules });
        }
        // What a refutation leaves open is no gap in the analysis.
        if entry.status == Status::Buggy {
            (entry.complete, entry.reason) = (true, None);
        }
        report.kernels.push(entry);
    }

    /// Where a claim stands, and its text.
    pub fn name(&self, case: &Case, claim: &Claim) -> (Line, String) {
        let at = Line::from(&case.kernel().location);
        match claim {
            Claim::Safe => (at, "no race, and no access out of bounds".to_owned()),
            Claim::Same => (at, format!("same results as `{}`", case.sides[1].0.kernel.name)),
            Claim::Clause(index) => (self.clauses.line(*index), self.clauses.all[*index].text.clone()),
            Claim::Assert(place) => {
                let code =
                    self.unit.sources().get(&place.path).map(|source| source.text.line(place.line)).unwrap_or_default();
                let code = code.get(place.column as usize - 1..).unwrap_or_default();
                (place.into(), String::from_utf8_lossy(code).split(';').next().unwrap_or_default().trim().to_owned())
            }
        }
    }

    /// Empty unless the simulator shows the claim to fail.
    pub fn findings(&self, case: &Case, claim: &Claim, example: &Example) -> Vec<Finding> {
        let (Some(refutation), Some(launches)) =
            (witness::confirm(case, claim, example), case.launches(&example.values))
        else {
            return Vec::new();
        };
        let (what, access) = match refutation {
            Refutation::Failure(what, access) => (what, access),
            Refutation::Errors(side, errors) => {
                let kernel = &case.sides[side].0.kernel;
                let each = errors.iter().map(|error| {
                    let mut witness = self.witness(case, &launches, example);
                    if example.elements.is_empty() {
                        witness.replay = self.replay.command(kernel, &error.witness, &Blocks::All);
                    }
                    findings::finding(kernel, error, witness)
                });
                return each.collect();
            }
        };
        let ((at, text), name) = (self.name(case, claim), &case.kernel().name);
        let line = self.unit.sources().get(&at.path).map(|source| source.text.line(at.line)).unwrap_or_default();
        let column_of = |word: &str| String::from_utf8_lossy(line).find(word).map_or(1, |at| at as u32 + 1);
        let (message, column) = match claim {
            Claim::Assert(location) => ("an assertion fails".to_owned(), location.column),
            Claim::Clause(index) => {
                let keyword = self.clauses.keyword(*index);
                (format!("`{name}` breaks its `{keyword}`"), column_of(keyword))
            }
            // `Safe` fails only with the simulator's own errors, which were returned above.
            Claim::Same | Claim::Safe => {
                (format!("`{name}` does not leave the {text}"), column_of(case.kernel().plain_name()))
            }
        };
        let own = cufix_ir::Location { path: at.path, line: at.line, column };
        let locations = match access {
            Some(place) => vec![
                Location::new(&place, what, true),
                Location::new(&own, "the order is given here".to_owned(), false),
            ],
            None => vec![Location::new(&own, what, true)],
        };
        let witness = Some(self.witness(case, &launches, example));
        vec![Finding { witness, ..Finding::new(Rule::Contract, name.clone(), message, locations) }]
    }

    fn witness(&self, case: &Case, launches: &[Launch], example: &Example) -> Witness {
        let kernel = case.kernel();
        let launch = Launch { buffer_bytes: Vec::new(), fill: Fill::default(), ..launches[0].clone() };
        let mut start = vec!["verify".to_owned(), "--input".to_owned(), elements::show(kernel, &example.elements)];
        if let ([_, (reference, _)], [_, other]) = (&case.sides[..], launches) {
            let (name, grid, block) = (&reference.kernel.name, &other.grid.to_string(), &other.block.to_string());
            start.extend(["--same-as", name, "--same-as-grid", grid, "--same-as-block", block].map(str::to_owned));
        }
        Witness {
            launch: format!(
                "{}; {}",
                replay::launch_summary(kernel, &launch, None),
                elements::summary(kernel, &example.elements)
            ),
            replay: self.replay.subcommand(&start, kernel, &simulation::input(&launch), &Blocks::All),
        }
    }
}
