//! Finds a `requires` that rules out a race which depends on sizes.
//!
//! A candidate must be false in every run that shows the race. It is then tried where it only just holds, again with
//! all other limits doubled, and where it is broken by half, so that a relation that helps only by chance does not pass.

use cufix_ir::Launch;

use super::state::Search;
use super::suspect::Suspect;
use super::wellformed::VariantRuns;
use crate::precondition::{Precondition, Quantity, Relation};

const MAX_TRIED: usize = 6;
const MAX_QUANTITIES: usize = 12;
const TILES: [u64; 6] = [2, 4, 8, 16, 32, 128];

impl Search<'_> {
    pub fn relation(&mut self, witness: usize, suspect: &Suspect, runs: &mut VariantRuns) -> Option<Relation> {
        let (input, race) = (self.runs[witness].input.clone(), suspect.race);
        let mut candidates = self.candidates(&input.launch, suspect);
        let racing =
            Vec::from_iter(self.runs.iter().filter(|run| run.input.facts == input.facts && run.shows(race).is_some()));
        candidates.retain(|relation| racing.iter().all(|run| !relation.holds(&run.input.launch)));
        candidates.into_iter().take(MAX_TRIED).find(|relation| {
            let (mut tight, change) = (input.clone(), &Precondition::SizesAgree(Vec::new()));
            relation.enforce(&mut tight.launch);
            let mut doubled = tight.clone();
            let others = self.integer_params(self.influence.control).into_iter().filter(|&at| !relation.mentions(at));
            others.for_each(|at| {
                doubled.launch.args[at] = (2 * tight.launch.args[at]) & self.kernel.params[at].ty.mask()
            });
            let halved = matches!(relation, Relation::AtLeast(..)).then(|| {
                let mut halved = tight.clone();
                halved.launch.args[relation.param()] /= 2;
                halved
            });
            let after = self.variant_run(witness, &tight, race, runs);
            after.shows(race).is_none()
                && self.takes_same_path(&self.runs[witness], after, suspect, change)
                && self.variant_run(witness, &doubled, race, runs).shows(race).is_none()
                && halved.is_none_or(|halved| self.variant_run(witness, &halved, race, runs).shows(race).is_some())
        })
    }

    /// The simplest first.
    fn candidates(&self, launch: &Launch, suspect: &Suspect) -> Vec<Relation> {
        let (strides, limits) =
            (self.integer_params(suspect.all_sources()), self.integer_params(self.influence.control));
        let params =
            limits.iter().chain(strides.iter().filter(|at| !limits.contains(at))).map(|&at| Quantity::Param(at));
        let axes = (0..3).flat_map(|axis| [Quantity::BlockDim(axis), Quantity::GridDim(axis)]);
        let quantities = Vec::from_iter(params.take(MAX_QUANTITIES).chain(axes.filter(|it| it.value(launch) > 1)));
        let singles = quantities.iter().map(|&it| vec![it]);
        let pairs = (0..quantities.len())
            .flat_map(|b| (0..b).map(move |a| (a, b)))
            .map(|(a, b)| vec![quantities[a], quantities[b]]);
        let at_least = |factors: Vec<Quantity>| {
            let others = strides.iter().filter(|&&at| !factors.contains(&Quantity::Param(at)));
            Vec::from_iter(others.map(|&at| Relation::AtLeast(at, factors.clone())))
        };
        let constants = suspect.constant_strides([true; 2]);
        let at_most = limits.iter().flat_map(|&at| constants.iter().rev().map(move |&most| Relation::AtMost(at, most)));
        let multiples =
            TILES.into_iter().flat_map(|tile| strides.iter().map(move |&at| Relation::MultipleOf(at, tile)));
        singles.flat_map(at_least).chain(at_most).chain(multiples).chain(pairs.flat_map(at_least)).collect()
    }
}
