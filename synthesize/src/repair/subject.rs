//! The kernels that one repair has to serve: those with errors, and those that share a function with them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use cufix_detect::{Evidence, Exploration, Finding, Input, Reach, Rule, SearchOptions, search};
use cufix_frontend::Unit;
use cufix_ir::{Kernel, LaunchFacts, Place};

use super::advice;
use crate::draft::Draft;
use crate::{Analysed, Examined, FindingId, Verdict};

/// A function by its file and its first and last line.
type Function = (Arc<Path>, u32, u32);

pub struct Subject<'a> {
    pub unit: usize,
    /// `None` for a kernel that the run does not look at. It is never simulated, but must still reach new barriers.
    pub index: Option<usize>,
    pub examined: Cow<'a, Examined>,
    /// How many findings the report has. Any after those came to light during the repair.
    reported: usize,
    /// Every input that has shown something.
    pub inputs: Vec<Input>,
    /// The errors that are still to be mended, as indices into the findings.
    pub targets: BTreeSet<usize>,
    /// For the errors that were given up, what to tell the user.
    pub advice: BTreeMap<usize, String>,
    /// Whether a barrier may stand behind a `return` that only some threads take.
    pub tolerates_exits: bool,
    functions: BTreeSet<Function>,
}

impl<'a> Subject<'a> {
    fn new(units: &[Analysed], unit: usize, index: Option<usize>, examined: Cow<'a, Examined>) -> Subject<'a> {
        let mut subject = Subject {
            unit,
            index,
            reported: examined.exploration.findings.len(),
            inputs: Vec::new(),
            targets: BTreeSet::new(),
            advice: BTreeMap::new(),
            tolerates_exits: false,
            functions: functions(units[unit].unit, &examined.kernel),
            examined,
        };
        let exploration = subject.examined.exploration.clone();
        subject.keep(exploration.errors().map(|finding| &finding.witness).chain(&exploration.inputs));
        subject
    }

    pub fn findings(&self) -> &[Finding] {
        &self.examined.exploration.findings
    }

    /// Keeps the inputs that are new, and gives them.
    fn keep<'i>(&mut self, inputs: impl Iterator<Item = &'i Input>) -> Vec<Input> {
        let before = self.inputs.len();
        for input in inputs {
            if !self.inputs.contains(input) {
                self.inputs.push(input.clone());
            }
        }
        self.inputs[before..].to_vec()
    }

    /// Keeps the witnesses of errors in the patched kernel, and tells whether any is new. An error that the original
    /// shows on them too was missed by the first search, and is no fault of the patch.
    pub fn learn(&mut self, patched: &Exploration, options: SearchOptions) -> bool {
        let inputs = self.keep(patched.errors().map(|finding| &finding.witness));
        if inputs.is_empty() {
            return false;
        }
        let options = SearchOptions { inputs, only_given: true, ..options };
        for missed in search(&self.examined.kernel, &self.examined.facts, &options).errors() {
            let is_same = |known: &Finding| {
                known.rule == missed.rule && missed.places.iter().all(|place| known.places.contains(place))
            };
            if !self.findings().iter().any(is_same) {
                let index = self.findings().len();
                self.targets.extend((!self.targets.is_empty()).then_some(index));
                self.examined.to_mut().exploration.findings.push(missed.clone());
            }
        }
        self.give_up_hopeless();
        true
    }

    /// Takes back the races across blocks that the patch has mended on the way, as a barrier ahead of a signal can.
    pub fn reclaim(&mut self, patched: &Examined, draft: &Draft, options: SearchOptions) {
        let is_across = |index: &usize| self.findings()[*index].is_across_blocks();
        let mut gone: BTreeSet<usize> = self.advice.keys().copied().filter(is_across).collect();
        if gone.is_empty() || self.targets.is_empty() {
            return;
        }
        let inputs = gone.iter().map(|&index| self.findings()[index].witness.clone()).collect();
        let replayed = search(&patched.kernel, &patched.facts, &SearchOptions { inputs, only_given: true, ..options });
        for left in replayed.findings.iter().chain(&patched.exploration.findings) {
            gone = &gone - &self.origins(draft, true, &left.places);
        }
        for index in gone.into_iter().filter(|_| replayed.incomplete.is_none()) {
            self.advice.remove(&index);
            self.targets.insert(index);
        }
    }

    /// The advice for the store at this place, if several threads make it at once. To restructure round such a store
    /// would only hide that.
    pub fn advice_for_store(&self, draft: &Draft, place: &Place) -> Option<&String> {
        let mut given_up = self.advice.iter().map(|(&index, advice)| (&self.findings()[index], advice));
        let is_there = |finding: &Finding| finding.places.iter().all(|old| draft.descends_from(place, old));
        given_up
            .find(|(finding, advice)| advice::is_about_one_store(advice) && is_there(finding))
            .map(|(_, advice)| advice)
    }

    /// The findings of the original that a race or a divergence at these places of the draft may stand for.
    pub fn origins(&self, draft: &Draft, is_race: bool, places: &[Place]) -> BTreeSet<usize> {
        let descends = |new: usize, old: usize, finding: &Finding| {
            let at = |places: &'_ [Place], index: usize| places.get(index).or(places.first()).cloned();
            at(places, new).zip(at(&finding.places, old)).is_some_and(|(new, old)| draft.descends_from(&new, &old))
        };
        let matches = |finding: &Finding| match finding.rule {
            Rule::DataRace | Rule::InputDependentRace | Rule::BenignRace => {
                is_race && [0, 1].iter().any(|&first| descends(0, first, finding) && descends(1, 1 - first, finding))
            }
            Rule::BarrierDivergence | Rule::EarlyExit => !is_race && descends(0, 0, finding),
            Rule::OutOfBounds => false,
        };
        (0..self.findings().len()).filter(|&index| matches(&self.findings()[index])).collect()
    }

    /// Whether something with these origins is to be mended. What is new always is.
    pub fn wants(&self, origins: &BTreeSet<usize>) -> bool {
        !self.targets.is_empty() && (origins.is_empty() || !origins.is_disjoint(&self.targets))
    }

    pub fn id(&self, finding: usize) -> Option<FindingId> {
        Some(FindingId { unit: self.unit, kernel: self.index?, finding }).filter(|_| finding < self.reported)
    }

    pub fn give_up(&mut self, findings: &BTreeSet<usize>, advice: &str) {
        for &finding in findings {
            if self.targets.remove(&finding) {
                self.advice.insert(finding, advice.to_owned());
            }
        }
    }

    /// Gives up what no barrier mends and takes no markers to recognise.
    pub fn give_up_hopeless(&mut self) {
        for target in self.targets.clone() {
            let advice = match &self.findings()[target].evidence {
                Evidence::OutOfBounds(_) => Some(advice::OUT_OF_BOUNDS.to_owned()),
                Evidence::Race(race) if race.reach == Reach::Grid => {
                    advice::for_race(&self.examined.kernel, race, self.is_cooperative())
                }
                _ => None,
            };
            if let Some(advice) = advice {
                self.give_up(&[target].into(), &advice);
            }
        }
    }

    /// Whether an error of the report is still to be mended.
    pub fn is_pending(&self) -> bool {
        self.targets.first().is_some_and(|&first| first < self.reported)
    }

    pub fn is_cooperative(&self) -> bool {
        self.examined.facts.iter().all(|facts| facts.cooperative)
    }

    pub fn is_changed_by(&self, draft: &Draft) -> bool {
        self.functions.iter().any(|(path, first, last)| draft.touches(path, &(*first..=*last)))
    }

    pub fn shares_code_with(&self, other: &Subject) -> bool {
        !self.functions.is_disjoint(&other.functions)
    }

    fn paths(&self) -> BTreeSet<&Arc<Path>> {
        self.functions.iter().map(|(path, ..)| path).collect()
    }
}

fn functions(unit: &Unit, kernel: &Kernel) -> BTreeSet<Function> {
    let places = kernel.spans.frames().iter().filter(|frame| frame.is_user).map(|frame| &frame.place);
    let mut found: BTreeSet<Function> = BTreeSet::new();
    for place in places.collect::<BTreeSet<_>>() {
        let known =
            found.iter().any(|(path, first, last)| *path == place.path && (*first..=*last).contains(&place.line));
        if let Some(source) = unit.sources().get(&place.path).filter(|_| !known) {
            let lines: RangeInclusive<u32> =
                source.function_lines(source.offset_of(place)).unwrap_or(place.line..=place.line);
            found.insert((place.path.clone(), *lines.start(), *lines.end()));
        }
    }
    found
}

/// Sets of subjects whose patches lie in different files.
pub fn groups<'a>(units: &[Analysed<'a>], ignored: &BTreeSet<FindingId>) -> Vec<Vec<Subject<'a>>> {
    let targets_of = |unit: usize, kernel: usize| -> BTreeSet<usize> {
        let findings = units[unit].kernels[kernel].exploration.findings.iter().enumerate();
        let errors = findings.filter(|(_, finding)| finding.rule.is_error()).map(|(finding, _)| finding);
        errors.filter(|&finding| !ignored.contains(&FindingId { unit, kernel, finding })).collect()
    };
    let all = || (0..units.len()).flat_map(|unit| (0..units[unit].kernels.len()).map(move |kernel| (unit, kernel)));
    let subject = |(unit, kernel): (usize, usize)| Subject {
        targets: targets_of(unit, kernel),
        ..Subject::new(units, unit, Some(kernel), Cow::Borrowed(&units[unit].kernels[kernel]))
    };
    let (buggy, sound): (Vec<_>, Vec<_>) = all().partition(|&(unit, kernel)| !targets_of(unit, kernel).is_empty());

    let mut groups: Vec<Vec<Subject>> = Vec::new();
    for subject in buggy.into_iter().map(subject) {
        let meets = |group: &Vec<Subject>| group.iter().any(|other| !other.paths().is_disjoint(&subject.paths()));
        let (met, apart): (Vec<_>, Vec<_>) = groups.into_iter().partition(meets);
        groups = apart;
        groups.push(met.into_iter().flatten().chain([subject]).collect());
    }
    for group in &mut groups {
        let reads = |unit: usize| {
            group.iter().flat_map(Subject::paths).any(|path| units[unit].unit.sources().contains_key(path))
        };
        let near: Vec<usize> = (0..units.len()).filter(|&unit| reads(unit)).collect();
        let has_helpers = group.iter().any(|subject| subject.functions.len() > 1);
        let unseen = near.iter().filter(|_| has_helpers).flat_map(|&unit| unexamined(units, unit));
        let others = sound.iter().copied().filter(|(unit, _)| near.contains(unit)).map(subject).chain(unseen);
        let bystanders: Vec<Subject> =
            others.filter(|other| group.iter().any(|own| own.shares_code_with(other))).collect();
        group.extend(bystanders);
    }
    groups
}

/// The kernels of a unit that the run's filters left out.
fn unexamined<'a>(units: &[Analysed], unit: usize) -> Vec<Subject<'a>> {
    let is_unseen = |symbol: &str, _: &str| units[unit].kernels.iter().all(|seen| seen.kernel.symbol != symbol);
    let subject = |kernel: Kernel| {
        let (facts, verdict) = (vec![LaunchFacts::unknown(&kernel)], Verdict::Unproved(String::new()));
        Subject::new(
            units,
            unit,
            None,
            Cow::Owned(Examined { kernel, facts, exploration: Exploration::default(), verdict }),
        )
    };
    units[unit].unit.kernels(&is_unseen).unwrap_or_default().into_iter().map(subject).collect()
}
