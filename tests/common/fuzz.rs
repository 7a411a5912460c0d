//! Seeded damage to sample texts, for the property tests of several crates. `ROUNDS` makes a longer run.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

const ODD: [&str; 12] =
    ["", "\n", "\r\n", "\\\n", "\t", "\0", "é", "语", "\u{feff}", "0", "-1", "99999999999999999999"];

/// Words, and each other character by itself.
fn tokens(text: &str) -> Vec<&str> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "_$".contains(letter);
    let mut found = Vec::new();
    for piece in text.split_inclusive(|letter| !is_in_word(letter)) {
        let (word, rest) = piece.split_at(piece.find(|letter| !is_in_word(letter)).unwrap_or(piece.len()));
        found.extend([word, rest].into_iter().filter(|token| !token.is_empty()));
    }
    found
}

/// Runs `check` on the samples with a few tokens dropped, repeated, or taken from another. A failure shows its text.
pub fn each_mutant(samples: &[&str], check: impl Fn(&str)) {
    let rounds = std::env::var("ROUNDS").map_or(500, |rounds| rounds.parse().expect("ROUNDS is a number"));
    let all: Vec<&str> = samples.iter().flat_map(|sample| tokens(sample)).collect();
    for seed in 0..rounds {
        let mut rng = Rng::with_seed(seed);
        let mut text = tokens(samples[rng.usize(..samples.len())]);
        for _ in 0..rng.usize(1..5) {
            let from = rng.usize(..=text.len());
            let span = from..text.len().min(from + rng.usize(..4));
            let new = match rng.u8(..5) {
                0 => Vec::new(),
                1 => text[span.clone()].repeat(rng.usize(2..40)),
                2 => vec![ODD[rng.usize(..ODD.len())]],
                _ => Vec::from_iter(all[rng.usize(..all.len())..].iter().copied().take(span.len().max(1))),
            };
            text.splice(span, new);
        }
        let text = text.concat();
        assert!(catch_unwind(AssertUnwindSafe(|| check(&text))).is_ok(), "seed {seed} fails on {text:?}");
    }
}
