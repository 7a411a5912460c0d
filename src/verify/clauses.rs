//! Turns a file's contract comments into a contract for each kernel.
//!
//! The file is compiled again with a probe for each name in a clause, so that clang resolves the name in its scope.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use cufix_frontend::{Compiler, DiagnosticKind, LeftOut, Unit};
use cufix_ir::{Kernel, Location};
use cufix_prove::verify::{Claim, Contract, probe};
use cufix_rewrite::contract::{Clause, ClauseKind};
use cufix_rewrite::{Edit, apply};

use crate::report::{self, Line};

/// The clauses of all the files of a unit.
pub struct Clauses {
    pub all: Vec<Clause>,
    paths: Vec<Arc<Path>>,
}

impl Clauses {
    pub fn read(unit: &Unit) -> Result<Clauses> {
        let mut found = Clauses { all: Vec::new(), paths: Vec::new() };
        for (path, source) in unit.sources() {
            let own = source.clauses().map_err(|error| anyhow!("{}:{}: {error}", path.display(), error.line))?;
            found.paths.extend(own.iter().map(|_| path.clone()));
            found.all.extend(own);
        }
        Ok(found)
    }

    pub fn line(&self, index: usize) -> Line {
        Line { path: self.paths[index].clone(), line: self.all[index].line }
    }

    pub fn location(&self, index: usize) -> Location {
        Location { path: self.paths[index].clone(), line: self.all[index].line, column: 1 }
    }

    /// The word that the clause starts with.
    pub fn keyword(&self, index: usize) -> &'static str {
        match self.all[index].kind {
            ClauseKind::Requires(_) => "requires",
            ClauseKind::Ensures(_) => "ensures",
            ClauseKind::Invariant(_) => "invariant",
            ClauseKind::Protocol(_) => "protocol",
        }
    }

    /// The clause's text after its keyword.
    pub fn body(&self, index: usize) -> &str {
        self.all[index].text[self.keyword(index).len()..].trim()
    }

    pub fn lines(&self) -> Vec<Line> {
        (0..self.all.len()).map(|index| self.line(index)).collect()
    }

    /// The error of an invariant in the file itself that lies in no kernel's code.
    pub fn unused_invariant(&self, unit: &Unit, contracts: &[Contract]) -> Option<anyhow::Error> {
        let is_used = |index: &usize| {
            contracts.iter().any(|it| it.unplaced.contains(index) || it.invariants.iter().any(|own| own.0 == *index))
        };
        let is_invariant = |&index: &usize| matches!(self.all[index].kind, ClauseKind::Invariant(_));
        let mut own = (0..self.all.len()).filter(is_invariant).filter(|&index| self.paths[index] == unit.path);
        let line = self.line(own.find(|index| !is_used(index))?);
        Some(anyhow!("{line}: no kernel runs this loop, so its invariant cannot be checked; --kernel passes over it"))
    }

    /// Whether the clause stands above the kernel whose name is on this line.
    fn belongs_to(&self, index: usize, kernel: &Line) -> bool {
        self.paths[index] == kernel.path && self.all[index].lines.contains(&kernel.line)
    }

    /// Whether the kernel whose name is on this line has a clause other than `requires`.
    pub fn has_obligations_for(&self, kernel: &Line) -> bool {
        let is_claim = |&index: &usize| !matches!(self.all[index].kind, ClauseKind::Requires(_));
        (0..self.all.len()).filter(is_claim).any(|index| self.belongs_to(index, kernel))
    }

    fn error(&self, index: usize, problem: impl Display) -> anyhow::Error {
        anyhow!("{}: cannot read this `cufix:` comment: {problem}", self.line(index))
    }

    /// One contract for each of `kernels`, in their order.
    pub fn contracts(&self, compiler: &Compiler, unit: &Unit, kernels: &[Kernel]) -> Result<Vec<Contract>> {
        let mut edits: BTreeMap<Arc<Path>, Vec<Edit>> = BTreeMap::new();
        for (index, clause) in self.all.iter().enumerate() {
            if let Some(probe) = probe(index, clause) {
                edits.entry(self.paths[index].clone()).or_default().push(clause.probe(&probe));
            }
        }
        let mut probed = kernels.to_vec();
        if !edits.is_empty() {
            let texts =
                edits.iter().map(|(path, edits)| (path.clone(), apply(&unit.sources()[path].text.bytes, edits)));
            let recompiled = compiler.recompile(unit, &texts.collect())?;
            self.check_names(unit, &recompiled, &edits)?;
            let lowered = recompiled.kernels(&|symbol, _| kernels.iter().any(|kernel| kernel.symbol == symbol))?;
            for kernel in &mut probed {
                let Some(found) = lowered.iter().find(|found| found.symbol == kernel.symbol) else {
                    bail!("{}: `{}` does not compile with its contracts", kernel.location, kernel.name);
                };
                *kernel = with_own_columns(found.clone(), unit, &recompiled, &edits);
            }
        }
        let contracts = probed.into_iter().map(|kernel| {
            let at = Line::from(&kernel.location);
            let contract = Contract::new(kernel, &self.all, &|index| self.belongs_to(index, &at));
            contract.map_err(|(index, problem)| self.error(index, problem))
        });
        contracts.collect()
    }

    /// Reports a compile error that only the probes bring as an error in the clause that holds the name.
    fn check_names(&self, unit: &Unit, probed: &Unit, edits: &BTreeMap<Arc<Path>, Vec<Edit>>) -> Result<()> {
        let is_old = |line: &Line| {
            unit.left_out().iter().any(|old| matches!(old, LeftOut::Code(place, _) if Line::from(place) == *line))
        };
        for left_out in probed.left_out() {
            let LeftOut::Code(place, error) = left_out else { continue };
            if is_old(&place.into()) || !edits.contains_key(&place.path) {
                continue;
            }
            let near = (0..self.all.len()).filter(|&index| self.belongs_to(index, &place.into()));
            let names_it = |index: usize| match &self.all[index].kind {
                ClauseKind::Requires(it) | ClauseKind::Ensures(it) | ClauseKind::Invariant(it) => {
                    let mut words = it.leaves.iter().flat_map(|leaf| leaf.split(['[', '.', ':']));
                    words.any(|word| error.quoted_names().any(|name| name == word))
                }
                ClauseKind::Protocol(_) => false,
            };
            match near.max_by_key(|&index| (*self.all[index].lines.start(), names_it(index))) {
                // clang's own words would be about the probe, which the user has never seen.
                Some(index) if error.kind == DiagnosticKind::Typeof => {
                    return Err(self.error(index, "each name must be a number, and a pointer needs a subscript"));
                }
                Some(index) => return Err(self.error(index, error)),
                None => bail!("{place}: the code does not compile with its contracts: {error}"),
            }
        }
        Ok(())
    }
}

/// Maps columns back to the original text: a probe shifts what follows it on its line.
fn with_own_columns(mut kernel: Kernel, unit: &Unit, probed: &Unit, edits: &BTreeMap<Arc<Path>, Vec<Edit>>) -> Kernel {
    let back: BTreeMap<_, _> =
        edits.iter().map(|(path, edits)| (path, cufix_rewrite::original_offset(edits))).collect();
    for mut frame in std::mem::take(&mut kernel.spans).frames().iter().cloned() {
        if let Some(original) = back.get(&frame.location.path) {
            let offset = original(probed.sources()[&frame.location.path].offset_of(&frame.location));
            frame.location = unit.sources()[&frame.location.path].place_at(offset);
        }
        kernel.spans.push(frame);
    }
    kernel
}

/// An explicit specialization has a body of its own, which the `ensures` above its template does not reach.
pub fn specializations_without_ensures(unit: &Unit, contracts: &[Contract]) -> impl Iterator<Item = report::Kernel> {
    let is_bare = |Contract { kernel, ensures, .. }: &&Contract| {
        let is_sibling = |other: &Contract| other.kernel.name.split('<').next() == kernel.name.split('<').next();
        ensures.is_empty()
            && contracts.iter().any(|other| is_sibling(other) && !other.ensures.is_empty())
            && unit
                .sources()
                .get(&kernel.location.path)
                .is_some_and(|source| source.is_specialization(kernel.location.line))
    };
    let why = "an explicit specialization needs an `ensures` of its own";
    let bare = contracts.iter().filter(is_bare).map(|contract| &contract.kernel);
    bare.map(move |kernel| report::Kernel::not_analysed(kernel, why))
}

/// Whether the kernel says anything but `requires` and `protocol`.
pub fn has_conditions(contract: &Contract) -> bool {
    contract.ensures.len() + contract.invariants.len() + contract.unplaced.len() > 0
        || !Claim::asserts(&contract.kernel).is_empty()
}
