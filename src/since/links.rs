//! Which files may be linked into one program, so that one's calls and variables decide the other's launches.
//!
//! It reads the text, with that of the headers. Blind spot: a function whose name a macro puts together.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};

use super::graph::{self, Graph};
use crate::project::includes::Paths;
use crate::project::inputs;

const STATEMENTS: [&str; 8] = ["if", "else", "for", "while", "switch", "catch", "return", "constexpr"];

static PATTERNS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    // What stands before the name, and the name.
    let head = r"(?m)^[ \t]*((?:[\w<\[}][^;{}=\n]*?[\s*&:~])??)(\w+)\s*";
    let patterns = [
        r#"(?s)//[^\n]*|/\*.*?\*/|'\\?.'|"(?:\\.|[^"\\\n])*""#.to_owned(),
        format!(r"{head}\([^;{{}}]*\)[\s\w]*\{{"),
        r"(?m)^[ \t]*(\w[^;(){}=\n]*?[\s*&])(\w+)\s*[=;\[{]".to_owned(),
        r"(?m)^[ \t]*(\w[^;(){}=\n]*?[\s*&])(\w+)\s*\([^;{}]*\)[\s\w=]*;".to_owned(),
        r"\bextern\b([^;(){}=]*);".to_owned(),
        r"(\w+)\s*[(<]".to_owned(),
    ];
    // Names in ASCII keep the matching quick.
    patterns
        .map(|it| Regex::new(&it.replace(r"\w", "[0-9A-Za-z_]").replace(r"\b", r"(?-u:\b)")).expect("a fixed pattern"))
});

type Set = BTreeSet<String>;

struct Names {
    functions: Set,
    /// The functions and variables that other files can name.
    exported: Set,
    /// By a prototype or `extern`.
    declared: Set,
    /// Outside such declarations, as is `used`.
    called: Set,
    used: Set,
}

impl Names {
    fn of(path: &Path, text: &str) -> Names {
        let [ignored, function, variable, prototype, external, call] = &*PATTERNS;
        let text = ignored.replace_all(text, " ");
        let has = |found: &Captures, words: &[&str]| cufix_rewrite::words(&found[1]).any(|it| words.contains(&it));
        let is_named = |found: &Captures| !STATEMENTS.contains(&&found[2]) && !has(found, &STATEMENTS[..7]);
        let name = |found: Captures| found[2].to_owned();
        let is_exported = |found: &Captures| {
            !has(found, &["static", "__device__"]) && !(inputs::is_header(path) && has(found, &["inline"]))
        };
        let functions = || function.captures_iter(&text).filter(is_named);
        let variables = variable.captures_iter(&text).filter(|it| is_named(it) && !has(it, &["extern"]));
        let variables = variables.filter(|_| !inputs::is_header(path));

        let externs = external.captures_iter(&text).filter(|it| !has(it, &["__shared__"]));
        let mut declared: Set = prototype.captures_iter(&text).filter(is_named).map(name).collect();
        externs.for_each(|found| declared.extend(cufix_rewrite::words(&found[1]).map(str::to_owned)));
        let rest =
            prototype.replace_all(&text, |it: &Captures| if is_named(it) { String::new() } else { it[0].into() });
        let rest = external.replace_all(&rest, "");
        // A variable has its own key, so that a call never means one.
        let variables = variables.filter(is_exported).map(|found| variable_key(&found[2]));
        Names {
            functions: functions().map(name).collect(),
            exported: functions().filter(is_exported).map(name).chain(variables).collect(),
            declared,
            called: call.captures_iter(&rest).map(|found| found[1].to_owned()).collect(),
            used: cufix_rewrite::words(&rest).map(str::to_owned).collect(),
        }
    }
}

fn variable_key(name: &str) -> String {
    format!("={name}")
}

/// Splits the keys of `reads`, which gives the files that each may read.
pub fn groups(reads: &BTreeMap<Arc<Path>, Paths>, graph: &Graph) -> Vec<Paths> {
    let code = graph.nodes.iter().filter(|(path, _)| !graph::is_python(path));
    let names: BTreeMap<&Arc<Path>, Names> = code.map(|(path, node)| (path, Names::of(path, &node.text))).collect();
    let mut definers: BTreeMap<&str, Vec<&Arc<Path>>> = BTreeMap::new();
    for (path, own) in &names {
        own.exported.iter().for_each(|name| definers.entry(name).or_default().push(path));
    }
    let has_main = |path: &Arc<Path>| names.get(path).is_some_and(|it| it.functions.contains("main"));

    let mut groups = Vec::from_iter(reads.keys().map(|path| Paths::from([path.clone()])));
    for (file, read) in reads.iter().filter(|(file, _)| !graph::is_python(file)) {
        let seen = |set: fn(&Names) -> &Set| -> BTreeSet<&String> {
            read.iter().filter_map(|path| names.get(path)).flat_map(set).collect()
        };
        let [used, called] = [seen(|it| &it.used), seen(|it| &it.called)];
        let [declared, own] = [seen(|it| &it.declared), seen(|it| &it.functions)];
        let mut targets = Paths::new();
        for name in used {
            let is_declared = declared.contains(name);
            if !is_declared && (!called.contains(name) || own.contains(name)) {
                continue;
            }
            let keys = [name.clone()].into_iter().chain(is_declared.then(|| variable_key(name)));
            let others = keys.filter_map(|key| definers.get(key.as_str())).flatten().copied();
            let others = others.filter(|&it| !read.contains(it) && (is_declared || !inputs::is_header(it)));
            let others = Vec::from_iter(others.filter(|it| !(has_main(file) && has_main(it))));
            let nearness = |other: &Path| file.iter().zip(other).take_while(|(a, b)| a == b).count();
            // Many programs of one repository may define the same name.
            let best = others.iter().map(|it| nearness(it)).max();
            targets.extend(others.into_iter().filter(|it| Some(nearness(it)) == best).cloned());
        }
        let is_linked = |other: &Arc<Path>| {
            read.contains(other) || !(has_main(file) && has_main(other)) && !reads[other].is_disjoint(&targets)
        };
        let joined = groups.extract_if(.., |group| group.iter().any(is_linked)).flatten().collect();
        groups.push(joined);
    }
    groups.sort();
    groups
}
