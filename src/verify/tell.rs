//! Decisions in the report's words.

use std::collections::BTreeSet;

use cufix_detect::Blocks;
use cufix_frontend::Unit;
use cufix_ir::{Fill, Launch, Place};
use cufix_prove::contract::{Claim, Contract, Example, Spec};

use super::case::Case;
use super::decide::{Decision, Verdict};
use super::elements;
use super::prepare::Clauses;
use super::witness::{self, Shown};
use crate::describe;
use crate::replay::{self, Replay};
use crate::report::{self, Condition, Finding, Level, Line, Location, Report, Standing, Status, Witness};

const REAL_NUMBERS: &str = "floats are real numbers: nothing is rounded, and there is no infinity and no NaN";

pub struct Teller<'a> {
    pub unit: &'a Unit,
    pub clauses: &'a Clauses,
    pub replay: Replay<'a>,
}

fn uses_floats(contract: &Contract) -> bool {
    let mut parts = contract.requires.iter().chain(&contract.ensures).flat_map(|(_, spec)| spec.parts());
    contract.kernel.registers.iter().any(|ty| ty.is_float())
        || parts.any(|part| matches!(part, Spec::Op(op, _) if op.operand(0).is_float()))
}

impl Teller<'_> {
    pub fn tell(&self, case: &Case, decision: Decision, report: &mut Report) {
        let kernel = case.kernel();
        let mut entry = report::Kernel::incomplete(kernel.name.clone(), (&kernel.place).into(), String::new());
        (entry.reason, entry.complete, entry.launched) = (None, true, case.sides[0].1.place.is_some());
        entry.status = if decision.verdicts.contains_key(&Claim::Safe) { Status::Proved } else { Status::Tested };
        entry.assumptions = case.assumptions.clone();
        for (contract, _) in &case.sides {
            let required: BTreeSet<usize> = contract.guards.iter().chain(&contract.requires).map(|it| it.0).collect();
            let required = required.into_iter().map(|index| (&self.clauses.all[index].text, self.clauses.line(index)));
            entry
                .assumptions
                .extend(required.map(|(text, at)| format!("{} (required at {at})", text["requires".len()..].trim())));
        }
        if case.sides.iter().any(|(contract, _)| uses_floats(contract)) {
            entry.assumptions.push(REAL_NUMBERS.to_owned());
        }
        for (claim, verdict) in decision.verdicts {
            let (status, reason) = match verdict {
                Verdict::EverySize => (Standing::ProvedForEverySize, None),
                Verdict::ThisLaunch => (Standing::ProvedForThisLaunch, None),
                Verdict::Unknown(why) => (Standing::Unknown, Some(why)),
                Verdict::Refuted(found) => {
                    report.findings.extend(self.findings(&found.0, &claim, &found.1));
                    entry.status = Status::Buggy;
                    (Standing::Refuted, None)
                }
            };
            if entry.complete && reason.is_some() {
                (entry.status, entry.complete, entry.reason) =
                    (entry.status.max(Status::Incomplete), false, reason.clone());
            }
            let (at, text) = self.name(case, &claim);
            let schedules = if status == Standing::ProvedForEverySize { 0 } else { decision.schedules };
            report.conditions.push(Condition { kernel: kernel.name.clone(), at, text, status, reason, schedules });
        }
        // What a refutation leaves open is no gap in the analysis.
        if entry.status == Status::Buggy {
            (entry.complete, entry.reason) = (true, None);
        }
        report.kernels.push(entry);
    }

    pub fn name(&self, case: &Case, claim: &Claim) -> (Line, String) {
        let at = Line::from(&case.kernel().place);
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
        let (Some(shown), Some(launches)) = (witness::show(case, claim, example), case.launches(&example.values))
        else {
            return Vec::new();
        };
        let (what, culprit) = match shown {
            Shown::Breach(what, culprit) => (what, culprit),
            Shown::Errors(side, errors) => {
                let kernel = &case.sides[side].0.kernel;
                let each = errors.iter().map(|error| {
                    let mut witness = self.witness(case, &launches, example);
                    if example.elements.is_empty() {
                        witness.replay = self.replay.command(kernel, &error.witness, &Blocks::All);
                    }
                    describe::finding(kernel, error, witness)
                });
                return each.collect();
            }
        };
        let ((at, text), name) = (self.name(case, claim), &case.kernel().name);
        let line = self.unit.sources().get(&at.path).map(|source| source.text.line(at.line)).unwrap_or_default();
        let keyword = text.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
        let (message, word) = match claim {
            Claim::Same => (format!("`{name}` does not leave the {text}"), case.kernel().plain_name()),
            Claim::Assert(_) => ("an assertion fails".to_owned(), keyword),
            _ => (format!("`{name}` breaks its `{keyword}`"), keyword),
        };
        let column = match claim {
            Claim::Assert(place) => place.column,
            _ => String::from_utf8_lossy(line).find(word).map_or(1, |at| at as u32 + 1),
        };
        let own = Place { path: at.path, line: at.line, column };
        let locations = match culprit {
            Some(place) => vec![
                Location::new(&place, what, true),
                Location::new(&own, "the order is given here".to_owned(), false),
            ],
            None => vec![Location::new(&own, what, true)],
        };
        vec![Finding {
            rule: "contract".to_owned(),
            level: Level::Error,
            kernel: name.clone(),
            message,
            locations,
            witness: Some(self.witness(case, &launches, example)),
            fix: None,
            suggestion: None,
            picture: None,
        }]
    }

    fn witness(&self, case: &Case, launches: &[Launch], example: &Example) -> Witness {
        let kernel = case.kernel();
        let launch = Launch { buffer_bytes: Vec::new(), fill: Fill::default(), ..launches[0].clone() };
        let mut start = format!("cufix verify --input {}", replay::quoted(&elements::show(kernel, &example.elements)));
        if let ([_, (reference, _)], [_, other]) = (&case.sides[..], launches) {
            let name = replay::quoted(&reference.kernel.name);
            start += &format!(" --same-as {name} --same-as-grid {} --same-as-block {}", other.grid, other.block);
        }
        let command = self.replay.command(kernel, &witness::input(&launch), &Blocks::All);
        Witness {
            launch: format!(
                "{}; {}",
                replay::in_words(kernel, &launch, None),
                elements::in_words(kernel, &example.elements)
            ),
            replay: command.replacen("cufix simulate", &start, 1),
        }
    }
}
