//! `--emit dafny`: a module for each kernel in each launch configuration.
//!
//! Whatever the translation rests on and cufix has not shown is a lemma that fails, so Dafny cannot pass over it.

use anyhow::Result;
use cufix_frontend::Unit;
use cufix_prove::verify::dafny;

use super::case::Case;
use super::clauses::Clauses;
use super::reason::Reason;
use super::verdict::{CaseResult, Verdict};
use super::{check, decide, vacuity};
use crate::render::words::printable;
use crate::report::exit::Exit;
use crate::report::{FileStatus, Report};
use crate::runtime::{console, supervisor};

const PREAMBLE: &str = "\
// Written by `cufix verify --emit dafny`. Check it with `dafny /compile:0 FILE.dfy`.
//
// The blocks run in turn, and each barrier interval is a loop over a block's threads. Integers wrap as on the device,
// floats are real numbers, and loops are taken to end. An invariant marked `guessed` may be changed or deleted.
";

#[derive(Default)]
pub struct Emitted {
    text: String,
    modules: usize,
    /// What the program leaves unproved, whatever invariants it is given.
    gaps: Vec<String>,
}

impl Emitted {
    pub fn is_empty(&self) -> bool {
        self.modules == 0
    }

    pub fn add(&mut self, cases: &[Case], unit: &Unit, clauses: &Clauses) -> Result<()> {
        let texts = Vec::from_iter(
            clauses.all.iter().enumerate().map(|(at, it)| one_line(&format!("{}: {}", clauses.line(at), it.text))),
        );
        for configs in cases.chunk_by(|a, b| std::ptr::eq(a.kernel(), b.kernel())) {
            self.add_kernel(configs, unit, clauses, &texts)?;
        }
        Ok(())
    }

    fn add_kernel(&mut self, configs: &[Case], unit: &Unit, clauses: &Clauses, texts: &[String]) -> Result<()> {
        // cufix's own attempt shows whether the contracts are vacuous, which Dafny would not say.
        let mut results = Vec::from_iter(configs.iter().map(|case| decide::decide(case, clauses, None).ok()));
        if results.iter().all(Option::is_none) {
            return Err(check::contradiction(configs[0].kernel()));
        }
        vacuity::withdraw(configs[0].sides[0].0, &mut Vec::from_iter(results.iter_mut().flatten()), None);
        for (case, result) in configs.iter().zip(results) {
            let ((contract, facts), kernel) = (&case.sides[0], case.kernel());
            let reasons = [
                result.map_or(Some(Reason::LaunchExcluded(facts.location.clone())), why_vacuous),
                facts.violation().cloned().map(Reason::PreconditionViolated),
                case.may_alias_variable(unit),
                contract.unplaced.first().map(|_| Reason::InvariantWithoutLoop),
            ];
            let mut gaps = Vec::from_iter(reasons.into_iter().flatten().map(|it| it.to_string()));
            let translated =
                supervisor::catch_panic(|| dafny::translate(case.targets()[0], texts).map_err(|why| why.to_string()));
            let body = match translated.and_then(|it| it) {
                Ok(translation) => {
                    gaps.extend(translation.unproved.map(|it| it.to_string()));
                    translation.text
                }
                Err(why) => {
                    gaps.push(format!("it has no sequential program: {why}"));
                    String::new()
                }
            };
            let assumptions = case.assumptions.iter().map(|it| format!("Assuming {it}"));
            let protocols = contract.protocols.iter().map(|it| format!("Left to `cufix verify`: {}", texts[it.0]));
            let title = format!("{}: {}", kernel.location, kernel.name);
            self.module(kernel.plain_name(), &title, &Vec::from_iter(assumptions.chain(protocols)), &body, &gaps);
        }
        Ok(())
    }

    /// Prints the program. `report` has the files and kernels that gave no code.
    pub fn print(mut self, report: &Report) -> Result<Exit> {
        let files = report
            .files
            .iter()
            .filter(|it| it.status == FileStatus::Failed)
            .map(|it| (it.path.display().to_string(), &it.reason));
        for (title, reason) in
            files.chain(report.kernels.iter().map(|it| (format!("{}: {}", it.at(), it.name), &it.reason)))
        {
            self.module("missing", &title, &[], "", &[reason.clone().unwrap_or_default()]);
        }
        console::print(std::io::stdout(), format!("{PREAMBLE}{}", self.text).as_bytes())?;
        self.gaps.iter().for_each(|gap| console::notice(format_args!("incomplete: {gap}")));
        Ok(if self.gaps.is_empty() { Exit::Clean } else { Exit::Incomplete })
    }

    fn module(&mut self, name: &str, title: &str, remarks: &[String], body: &str, gaps: &[String]) {
        self.modules += 1;
        self.text += &format!("\n// {}\n", one_line(title));
        self.text.extend(remarks.iter().map(|remark| format!("// {}\n", one_line(remark))));
        let name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        self.text += &format!("module K{}_{name} {{\n", self.modules);
        for (number, gap) in gaps.iter().enumerate() {
            self.text += &format!("  // Not shown: {}\n  lemma Gap{number}() ensures false {{}}\n", one_line(gap));
            self.gaps.push(one_line(&format!("{title}: {gap}")));
        }
        self.text.extend(body.lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n"));
        self.text += "}\n";
    }
}

fn why_vacuous(result: CaseResult) -> Option<Reason> {
    result.verdicts.into_values().find_map(|verdict| match verdict {
        Verdict::Unknown(
            why @ (Reason::LoopNeverRuns(_)
            | Reason::NoStoreRuns
            | Reason::EmptyRange
            | Reason::NoCaseLeft
            | Reason::NoInput),
        ) => Some(why),
        _ => None,
    })
}

/// The user's text must not end its comment.
fn one_line(text: &str) -> String {
    printable(&Vec::from_iter(text.split_whitespace()).join(" ")).to_string()
}
