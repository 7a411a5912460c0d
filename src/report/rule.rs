//! The rules that findings belong to, with their text from `docs/rules.md`.

use std::fmt;

use serde::{Deserialize, Serialize};

const MANUAL: &str = include_str!("../../docs/rules.md");

pub const REDUNDANT_BARRIER: &str = Rule::RedundantBarrier.name();

/// The name of each rule, in the order of [`Rule::ALL`].
pub const RULES: [&str; 8] = {
    let (mut names, mut index) = ([""; 8], 0);
    while index < names.len() {
        names[index] = Rule::ALL[index].name();
        index += 1;
    }
    names
};

/// The kind of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Rule {
    DataRace,
    BarrierDivergence,
    OutOfBounds,
    Contract,
    RedundantBarrier,
    InputDependentRace,
    BenignRace,
    EarlyExit,
}

impl Rule {
    pub const ALL: &[Rule] = &[
        Rule::DataRace,
        Rule::BarrierDivergence,
        Rule::OutOfBounds,
        Rule::Contract,
        Rule::RedundantBarrier,
        Rule::InputDependentRace,
        Rule::BenignRace,
        Rule::EarlyExit,
    ];

    /// The name in reports, baselines and `cufix: ignore[...]` comments.
    pub const fn name(self) -> &'static str {
        match self {
            Rule::DataRace => "data-race",
            Rule::BarrierDivergence => "barrier-divergence",
            Rule::OutOfBounds => "out-of-bounds",
            Rule::Contract => "contract",
            Rule::RedundantBarrier => "redundant-barrier",
            Rule::InputDependentRace => "input-dependent-race",
            Rule::BenignRace => "benign-race",
            Rule::EarlyExit => "early-exit",
        }
    }

    pub fn from_name(name: &str) -> Option<Rule> {
        Rule::ALL.iter().copied().find(|rule| rule.name() == name)
    }

    /// The level of the rule's findings. A redundant barrier that is not proved so is only a note.
    pub fn level(self) -> Level {
        match self {
            Rule::DataRace | Rule::BarrierDivergence | Rule::OutOfBounds | Rule::Contract => Level::Error,
            Rule::RedundantBarrier => Level::Warning,
            Rule::InputDependentRace | Rule::BenignRace | Rule::EarlyExit => Level::Note,
        }
    }

    /// The rule's line in the manual's table.
    pub(crate) fn summary(self) -> &'static str {
        let row = MANUAL.lines().find(|line| line.starts_with(&format!("| [`{self}`]")));
        row.and_then(|row| row.split(" | ").nth(2)).unwrap_or_default()
    }

    /// The rule's section of the manual, in Markdown, with links reduced to their words.
    pub(crate) fn explanation(self) -> String {
        let section = MANUAL.split("\n## ").find_map(|section| section.strip_prefix(self.name())?.strip_prefix('\n'));
        let link = regex::Regex::new(r"\[([^\]]+)\]\([a-z]+\.md[^)]*\)").expect("a fixed pattern");
        link.replace_all(section.unwrap_or_default().trim(), "$1").into_owned() + "\n"
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// From most to least severe.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
    Note,
}

impl Level {
    pub fn word(self) -> &'static str {
        match self {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Note => "note",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_explains_every_rule_and_gives_its_level() {
        for &rule in Rule::ALL {
            assert!(rule.explanation().len() > 40 && !rule.summary().is_empty(), "{rule}");
            assert!(MANUAL.contains(&format!("(#{rule}) | {}", rule.level().word())), "{rule}");
            assert_eq!(Rule::from_name(rule.name()), Some(rule));
        }
    }
}
