//! A proptest strategy for text that is almost right: samples with a few tokens dropped, repeated or replaced.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use regex::Regex;

const ODD: &[&str] = &["\n", "\r\n", "\\\n", "\t", "\0", "é", "语", "\u{feff}", "0", "-1", "99999999999999999999"];

/// The seed is fixed unless `PROPTEST_RNG_SEED` gives one. `PROPTEST_CASES` makes a longer run.
pub fn config() -> ProptestConfig {
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    let rng_seed = if config.rng_seed == RngSeed::Random { RngSeed::Fixed(0) } else { config.rng_seed };
    ProptestConfig { rng_seed, ..config }
}

pub fn damaged(samples: &[&'static str]) -> impl Strategy<Value = String> + use<> {
    let token = Regex::new(r"[\w$]+|(?s:.)").expect("a fixed pattern");
    let samples = Vec::from_iter(samples.iter().map(|it| Vec::from_iter(token.find_iter(it).map(|it| it.as_str()))));
    let borrowed = (any::<Index>(), 1..4usize).prop_map({
        let all = samples.concat();
        move |(start, count)| Vec::from_iter(all[start.index(all.len())..].iter().copied().take(count))
    });
    let inserted = prop_oneof![2 => Just(Vec::new()), 1 => select(ODD).prop_map(|odd| vec![odd]), 2 => borrowed];
    // Some tokens at a position are kept a number of times, mostly none, and others are put after them.
    let edit = (any::<Index>(), 0..4usize, prop_oneof![4 => Just(0), 1 => 2..40usize], inserted);
    (select(samples), prop::collection::vec(edit, 1..5)).prop_map(|(mut tokens, edits)| {
        for (start, count, repeats, inserted) in edits {
            let start = start.index(tokens.len() + 1);
            let span = start..tokens.len().min(start + count);
            let replacement = [tokens[span.clone()].repeat(repeats), inserted].concat();
            tokens.splice(span, replacement);
        }
        tokens.concat()
    })
}
