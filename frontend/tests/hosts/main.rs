//! Checks the inferred launches by execution.
//!
//! Generated host programs run against a mock runtime that prints each launch, and every launch must be one that
//! cufix's facts allow. `PROGRAMS` makes a longer run, and `FIRST` names its first seed. Those in `programs/` are
//! written out, each for a construct that the generator lacks.

mod call_graph;
mod covers;
mod generate;
mod launches;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cufix_frontend::{Compiler, Flags, Hosts, Toolchain, ToolchainOptions};
use cufix_ir::{LaunchFacts, Ty};
use rayon::prelude::*;

use self::covers::Record;

#[derive(Default)]
struct Tally {
    launches: usize,
    /// Those that facts with a known block shape allow, and that the search would try.
    exact: usize,
    undecided: usize,
    wrong: Vec<String>,
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/hosts").join(name)
}

/// The distinct launches that the program makes on a few inputs.
fn run(clang: &Path, source: &Path, runtime: &Path) -> BTreeSet<Record> {
    let flags = "-xcuda --cuda-host-only -nocudainc -nocudalib -Xclang=-target-sdk-version=12.8 -w -DDRIVER -include";
    let (object, program) = (source.with_extension("o"), source.with_extension(""));
    output_of(
        Command::new(clang)
            .args(flags.split(' '))
            .arg(fixture("runtime.h"))
            .arg(source)
            .arg("-c")
            .arg("-o")
            .arg(&object),
    );
    output_of(Command::new(clang).args([&object, runtime]).args(["-lstdc++", "-pthread", "-o"]).arg(&program));
    let printed: String = (0..4).map(|input| output_of(Command::new(&program).arg(input.to_string()))).collect();
    printed.lines().map(Record::parse).collect()
}

fn shown(all_facts: &[LaunchFacts]) -> String {
    let each = all_facts.iter().map(|facts| {
        let guards = facts.guards.iter().map(|(guard, _)| guard);
        let parts: Vec<String> = facts.exprs().chain(guards).map(|expr| facts.show(expr, Ty::I32)).collect();
        format!("\n  {}", parts.join(", "))
    });
    each.collect()
}

fn check(compiler: &Compiler, runtime: &Path, title: &str, text: &str) -> Tally {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("program.cu");
    fs::write(&source, text).unwrap();
    let records = run(&compiler.toolchain().clang, &source, runtime);
    let unit = compiler.compile(&source, &Flags::default()).unwrap();
    assert!(unit.left_out().is_empty(), "{title}: {:?}", unit.left_out());
    let kernels = unit.kernels(&|_, _| true).unwrap();
    let launches = Hosts::new(&[&unit]).launches(&unit, &kernels);

    let mut tally = Tally { launches: records.len(), ..Tally::default() };
    for record in records {
        let name = format!("k{}", record.kernel);
        let all_facts = &launches[kernels.iter().position(|kernel| kernel.name == name).unwrap()];
        let answers: Vec<Option<bool>> = all_facts.iter().map(|facts| record.is_covered_by(facts)).collect();
        if answers.contains(&Some(true)) {
            tally.exact += usize::from(
                all_facts
                    .iter()
                    .zip(answers)
                    .any(|(facts, answer)| answer == Some(true) && !facts.hypothetical && !facts.block_is_guessed()),
            );
        } else if answers.contains(&None) {
            tally.undecided += 1;
        } else {
            let function = text.split("static int global").skip(1).find(|part| part.contains(&format!("{name}<<<")));
            tally.wrong.push(format!(
                "{title}: {record:?}\nis none of {}\n{}",
                shown(all_facts),
                function.unwrap_or_default()
            ));
        }
    }
    tally
}

/// Each program comes with a title.
fn check_all(programs: Vec<(String, String)>) -> Vec<Tally> {
    let toolchain = Toolchain::set_up(&ToolchainOptions::default(), |_| {}).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let runtime = folder.path().join("runtime.o");
    output_of(Command::new(&toolchain.clang).arg("-c").arg(fixture("runtime.cpp")).arg("-o").arg(&runtime));
    let compiler = Compiler::new(toolchain, false).unwrap();
    programs.par_iter().map(|(title, text)| check(&compiler, &runtime, title, text)).collect()
}

#[test]
fn written_programs_launch_as_was_inferred() {
    let paths = fs::read_dir(fixture("programs")).unwrap().map(|entry| entry.unwrap().path());
    let programs = paths.map(|path| (path.display().to_string(), generate::around(&fs::read_to_string(path).unwrap())));
    let tallies = check_all(programs.collect());
    let wrong: Vec<&str> = tallies.iter().flat_map(|tally| &tally.wrong).map(String::as_str).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(tallies.iter().all(|tally| tally.launches > 0 && tally.undecided == 0));
}

#[test]
fn generated_programs_launch_as_was_inferred() {
    let setting = |name, default| std::env::var(name).map_or(default, |number| number.parse::<u64>().unwrap());
    let (first, programs) = (setting("FIRST", 0), setting("PROGRAMS", 9));
    let tallies =
        check_all((first..first + programs).map(|seed| (format!("seed {seed}"), generate::program(seed))).collect());
    let sum = |count: fn(&Tally) -> usize| tallies.iter().map(count).sum::<usize>();
    let (launches, exact, undecided) = (sum(|it| it.launches), sum(|it| it.exact), sum(|it| it.undecided));
    let wrong: Vec<&str> = tallies.iter().flat_map(|tally| &tally.wrong).map(String::as_str).collect();
    println!(
        "{programs} programs, {launches} launches: {} not covered, {undecided} undecided, {exact} with a known block",
        wrong.len()
    );
    assert!(wrong.is_empty(), "{}", wrong[..wrong.len().min(8)].join("\n"));
    // Facts that say nothing would cover every launch.
    assert!(exact * 3 > launches && undecided * 50 < launches);
}
