//! The help that the command carries with it: rules, shell completions and the manual page.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::Exit;
use crate::options::CommandLine;

const RULES: &str = include_str!("../docs/rules.md");

pub fn show(text: &[u8]) -> Result<Exit> {
    crate::print(std::io::stdout(), text).map(|()| Exit::Clean)
}

/// The rule's section of the manual, in Markdown, with links reduced to their words.
pub fn explanation(rule: &str) -> String {
    let section = RULES.split("\n## ").find_map(|section| section.strip_prefix(rule)?.strip_prefix('\n'));
    let link = regex::Regex::new(r"\[([^\]]+)\]\([a-z]+\.md[^)]*\)").expect("a fixed pattern");
    link.replace_all(section.unwrap_or_default().trim(), "$1").into_owned() + "\n"
}

/// The rule's line in the table of rules.
pub fn meaning(rule: &str) -> &'static str {
    let row = RULES.lines().find(|line| line.starts_with(&format!("| [`{rule}`]")));
    row.and_then(|row| row.split(" | ").nth(2)).unwrap_or_default()
}

pub fn completions(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CommandLine::command(), "cufix", &mut script);
    script
}

pub fn page() -> Result<Vec<u8>> {
    let mut page = Vec::new();
    clap_mangen::Man::new(CommandLine::command()).render(&mut page)?;
    Ok(page)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_rule_is_explained() {
        for rule in crate::report::RULES {
            assert!(super::explanation(rule).len() > 40 && !super::meaning(rule).is_empty(), "{rule}");
        }
    }
}
