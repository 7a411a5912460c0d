//! `--emit-proof` and `--cross-check`: writes the obligations of each proof, and has cvc5 decide them again.

pub mod cvc5;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Error, Result};
use cufix_frontend::digest;
use cufix_prove::audit::{self, Auditor, Disputed, Goal, Proof};

use self::cvc5::{Answer, Cvc5};
use crate::cli::options::{Headers, SecondOpinion};
use crate::report::{CrossCheck, Doubt, Line, Report};

/// The name of the list of proofs in the folder of `--emit-proof`.
const INDEX: &str = "index.tsv";

struct Reviewer {
    folder: Option<PathBuf>,
    cvc5: Option<Cvc5>,
    record: Mutex<Record>,
}

/// The same whatever the order in which the threads made their proofs.
#[derive(Default)]
struct Record {
    proofs: BTreeSet<Reviewed>,
    /// By the digest of the obligation.
    answers: BTreeMap<u128, Answer>,
    failure: Option<Error>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Reviewed {
    at: Line,
    kernel: String,
    goal: Goal,
    /// Their digests.
    obligations: Vec<u128>,
}

/// Runs `work`, with each proof on the threads of the current pool reviewed as `options` ask.
pub fn during(options: &SecondOpinion, headers: &Headers, work: impl FnOnce() -> Result<Report>) -> Result<Report> {
    if !options.cross_check && options.emit_proof.is_none() {
        return work();
    }
    let cvc5 =
        options.cross_check.then(|| Cvc5::find(headers.python.as_deref())).transpose().context("--cross-check")?;
    if let Some(folder) = &options.emit_proof {
        std::fs::create_dir_all(folder).with_context(|| format!("--emit-proof: cannot create {}", folder.display()))?;
    }
    let reviewer = Arc::new(Reviewer { folder: options.emit_proof.clone(), cvc5, record: Mutex::default() });
    rayon::broadcast(|_| audit::set_auditor(Some(reviewer.clone())));
    let report = work();
    rayon::broadcast(|_| audit::set_auditor(None));

    let (mut report, mut record) = (report?, std::mem::take(&mut *reviewer.record()));
    record.failure.take().map_or(Ok(()), Err)?;
    reviewer.write(INDEX, &record.index())?;
    report.cross_check = reviewer.cvc5.as_ref().map(|cvc5| record.summary(cvc5));
    Ok(report)
}

fn file_name(obligation: u128) -> String {
    format!("{obligation:032x}.smt2")
}

impl Auditor for Reviewer {
    fn review(&self, proof: Proof) -> Result<(), Disputed> {
        let handled = self.write_and_decide(&proof);
        let (mut record, obligations) = (self.record(), Vec::from_iter(proof.obligations.iter().map(digest)));
        let is_disputed = handled.is_err() || obligations.iter().any(|it| record.answers.get(it) == Some(&Answer::Sat));
        record.failure = record.failure.take().or(handled.err());
        let (at, kernel) = ((&proof.kernel.location).into(), proof.kernel.name.clone());
        record.proofs.insert(Reviewed { at, kernel, goal: proof.goal, obligations });
        if is_disputed { Err(Disputed) } else { Ok(()) }
    }
}

impl Reviewer {
    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write_and_decide(&self, proof: &Proof) -> Result<()> {
        proof.obligations.iter().try_for_each(|script| self.write(&file_name(digest(script)), script))?;
        let Some(cvc5) = &self.cvc5 else { return Ok(()) };
        let new = proof.obligations.iter().filter(|&script| !self.record().answers.contains_key(&digest(script)));
        let new = Vec::from_iter(new.map(String::as_str));
        let answers = cvc5.decide(&new).context("--cross-check: cannot run cvc5")?;
        self.record().answers.extend(new.iter().map(digest).zip(answers));
        Ok(())
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let Some(path) = self.folder.as_ref().map(|folder| folder.join(name)) else { return Ok(()) };
        std::fs::write(&path, text).with_context(|| format!("--emit-proof: cannot write {}", path.display()))
    }
}

impl Record {
    /// A row for each obligation of each proof, and one for a proof that has none.
    fn index(&self) -> String {
        let mut text = "place\tkernel\tproof of\tobligation\tcvc5\n".to_owned();
        for Reviewed { at, kernel, goal, obligations } in &self.proofs {
            let proof = [at.to_string(), kernel.clone(), goal.to_string()].map(|it| it.replace(char::is_control, " "));
            let proof = proof.join("\t");
            if obligations.is_empty() {
                text += &format!("{proof}\tnone: settled by cufix's simplifier\t-\n");
            }
            for obligation in obligations {
                let answer = self.answers.get(obligation).map_or("-".to_owned(), Answer::to_string);
                text += &format!("{proof}\t{}\t{answer}\n", file_name(*obligation));
            }
        }
        text
    }

    fn summary(&self, cvc5: &Cvc5) -> CrossCheck {
        let count = |answer| self.answers.values().filter(|&&it| it == answer).count();
        let (agreed, disagreed) = (count(Answer::Unsat), count(Answer::Sat));
        let doubts = self.proofs.iter().filter_map(|Reviewed { at, kernel, goal, obligations }| {
            let others = obligations.iter().map(|it| (*it, self.answers[it])).filter(|it| it.1 != Answer::Unsat);
            let (obligation, answer) = others.min_by_key(|it| it.1 != Answer::Sat)?;
            Some(Doubt {
                at: at.clone(),
                kernel: kernel.clone(),
                goal: goal.to_string(),
                withdrawn: answer == Answer::Sat,
                reason: format!("cvc5 {answer} ({})", file_name(obligation)),
            })
        });
        CrossCheck {
            solver: format!("cvc5 {}", cvc5.version),
            proofs: self.proofs.len(),
            without_solver: self.proofs.iter().filter(|proof| proof.obligations.is_empty()).count(),
            agreed,
            undecided: self.answers.len() - agreed - disagreed,
            disagreed,
            doubts: doubts.collect(),
        }
    }
}
