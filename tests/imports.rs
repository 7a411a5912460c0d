//! No module of any crate in the workspace imports itself through others.
//!
//! A module imports each module that one of its paths leads into, whether in a `use` or inline. So a child that
//! names an item through its parent, while the parent re-exports from that child, is a cycle too. Test code is exempt.

use std::collections::BTreeMap;
use std::path::Path;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use regex::Regex;

/// The text of each module, by its path from the crate's root.
type Modules = BTreeMap<Vec<String>, String>;

fn read_crate(folder: &Path) -> Modules {
    let source = folder.join("src");
    let files = ignore::Walk::new(&source).map(|entry| entry.unwrap().into_path());
    let modules = files.filter(|file| file.extension() == Some("rs".as_ref())).filter_map(|file| {
        let relative = file.strip_prefix(&source).unwrap().with_extension("");
        let mut path = Vec::from_iter(relative.iter().map(|part| part.to_str().unwrap().to_owned()));
        path.pop_if(|last| last == "mod" || last == "lib");
        let is_exempt = path == ["main"] || path.iter().any(|part| part == "tests");
        (!is_exempt).then(|| (path, std::fs::read_to_string(&file).unwrap()))
    });
    modules.collect()
}

/// Every path in the code, with `use` groups expanded: `a::{b, c::d}` gives `a::b` and `a::c::d`.
fn paths_in<'a>(code: &'a str, token: &Regex) -> Vec<Vec<&'a str>> {
    let tokens = Vec::from_iter(token.find_iter(code).map(|found| found.as_str()));
    // For each open brace, the path that it continues; empty unless it opens a `use` group.
    let (mut groups, mut path, mut found) = (Vec::<Vec<&str>>::new(), Vec::new(), Vec::new());
    for (index, &token) in tokens.iter().enumerate() {
        let continues_path = index > 0 && tokens[index - 1] == "::";
        match token {
            "::" | "," => {}
            "{" => groups.push(if continues_path { path.clone() } else { Vec::new() }),
            "}" => _ = groups.pop(),
            _ => {
                if !continues_path {
                    path = groups.last().cloned().unwrap_or_default();
                }
                // Punctuation after `::`, as in `a::*` or `f::<T>`, ends the path as an item's name would.
                path.push(token);
                found.extend((path.len() > 1 && tokens.get(index + 1) != Some(&"::")).then(|| path.clone()));
            }
        }
    }
    found
}

/// The innermost module that `path` leads into from `from`. A path into another crate leads nowhere, so gives `from`.
fn resolve(modules: &Modules, from: &[String], path: &[&str]) -> Vec<String> {
    let mut at = from.to_vec();
    for &part in path {
        match part {
            "crate" => at.clear(),
            "super" => _ = at.pop(),
            "self" => {}
            _ if modules.contains_key(&[&at[..], &[part.to_owned()]].concat()) => at.push(part.to_owned()),
            _ => break,
        }
    }
    at
}

/// The groups of modules that import each other. Modules deeper than `depth` count as their ancestor.
fn cycles(modules: &Modules, depth: usize) -> Vec<Vec<String>> {
    let ignored =
        r##"(?s)'(\\.|")'|r#".*?"#|"(\\.|[^"\\])*"|//[^\n]*|pub\(in [^)]*\)|\bas \w+|#\[cfg\(test\)\]\s*mod \w+ \{.*"##;
    let [ignored, token] = [ignored, r"\w+|::|\S"].map(|pattern| Regex::new(pattern).unwrap());
    let name = |path: &[String]| [&["crate".to_owned()], &path[..depth.min(path.len())]].concat().join("::");
    let mut edges = Vec::new();
    for (module, text) in modules {
        let code = ignored.replace_all(text, " ");
        edges.extend(paths_in(&code, &token).iter().map(|path| (name(module), name(&resolve(modules, module, path)))));
    }
    let graph: DiGraphMap<&String, ()> = edges.iter().map(|(from, to)| (from, to)).collect();
    let groups = tarjan_scc(&graph).into_iter().filter(|group| group.len() > 1);
    let mut groups: Vec<Vec<String>> = groups.map(|group| group.into_iter().cloned().collect()).collect();
    groups.iter_mut().for_each(|group| group.sort());
    groups
}

#[test]
fn no_module_imports_itself_through_others() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manifest: toml::Table = include_str!("../Cargo.toml").parse().unwrap();
    for member in manifest["workspace"]["default-members"].as_array().unwrap() {
        let modules = read_crate(&root.join(member.as_str().unwrap()));
        assert!(modules.len() > 1, "{member} was not read");
        let cycles = cycles(&modules, usize::MAX);
        assert!(cycles.is_empty(), "in {member}, these modules import each other: {cycles:#?}");
    }
}

#[test]
fn the_folders_of_the_command_are_layered() {
    let cycles = cycles(&read_crate(Path::new(env!("CARGO_MANIFEST_DIR"))), 1);
    assert!(cycles.is_empty(), "these folders of src/ import each other: {cycles:#?}");
}

#[test]
fn a_cycle_is_found_however_its_imports_are_written() {
    let cycles_with = |last: &str| {
        let files = [("", "pub use a::A;"), ("a", "use crate::b::{self, c::{C, D}};"), ("b", ""), ("b/c", last)];
        let path = |name: &str| name.split_terminator('/').map(str::to_owned).collect();
        cycles(&files.into_iter().map(|(name, text)| (path(name), text.to_owned())).collect(), usize::MAX)
    };
    for import in ["use crate::a::A;", "use crate::{b, a};", "fn f() { super::super::a::g() }"] {
        assert_eq!(cycles_with(import), [["crate::a", "crate::b::c"]], "{import}");
    }
    assert_eq!(cycles_with("use crate::A;"), [["crate", "crate::a", "crate::b::c"]]);
    for harmless in ["// crate::a::A", "f(\"crate::a\")", "use std::a::A;", "#[cfg(test)]\nmod tests { use crate::a; }"]
    {
        assert!(cycles_with(harmless).is_empty(), "{harmless}");
    }
}
