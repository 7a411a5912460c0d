//! The help that the command carries with it: rules, shell completions and the manual page.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::options::CommandLine;
use crate::report::exit::Exit;
use crate::runtime::console;

pub fn show(text: &[u8]) -> Result<Exit> {
    console::print(std::io::stdout(), text).map(|()| Exit::Clean)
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
