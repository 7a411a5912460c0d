//! Which files may be linked into one program, so that one's calls and variables decide the other's launches.
//!
//! A file is linked with the nearest that define a name which it declares and uses, by its text and that of its
//! headers. Blind spot: a function whose name a macro puts together.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use cufix_rewrite::words;
use regex::Regex;

use super::graph::{Graph, Node};
use crate::project::extracts::is_python;
use crate::project::includes::Paths;
use crate::project::inputs;

/// What looks like the name of a function, and is none.
const KEYWORDS: [&str; 12] =
    ["void", "int", "sizeof", "decltype", "if", "for", "while", "switch", "catch", "constexpr", "operator", "main"];

/// Names are taken as ASCII, which keeps the matching quick.
fn pattern(text: &str) -> Regex {
    Regex::new(&text.replace(r"\w", "[0-9A-Za-z_]").replace(r"\b", r"(?-u:\b)")).expect("a fixed pattern")
}

static COMMENT_OR_LITERAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?s)//[^\n]*|/\*.*?\*/|'\\?.'|"(?:\\.|[^"\\\n])*""#));
/// The head of a definition, up to its brace. Attributes and macros may stand before the name, and look like it.
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"[^;{}#]*\)[\s\w:<>&*-]*\{"));
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"#(?:\\\r?\n|[^\n])*"));
static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+)\s*(?:<(?:[^;(){}<>]|<[^;(){}<>]*>)*>\s*)?\("));
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+)\s*[=;,\[{(]"));
static EXTERN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bextern\b([^;(){}=#]*;)"));
/// Also finds one inside a function or a macro.
static PROTOTYPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:void|extern)\b[^;(){}=]*?(\w+)\s*\([^;{}]*;"));
/// Outside a function, it may stand for a prototype.
static MACRO: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[A-Z][A-Z0-9_]+\s*\(([^()]*)\)"));

type Set = BTreeSet<String>;

/// A variable's name is kept with `=` before it, so that a call never means one.
#[derive(Default)]
struct Names {
    has_main: bool,
    exported: Set,
    declared: Set,
    used: Set,
}

fn has(text: &str, wanted: &[&str]) -> bool {
    words(text).any(|word| wanted.contains(&word))
}

fn captured<'a>(pattern: &'a Regex, text: &'a str) -> impl Iterator<Item = &'a str> {
    pattern.captures_iter(text).map(|found| found.extract::<1>().1[0])
}

/// Up to and with the brace that closes one before the text.
fn body(text: &str) -> &str {
    let mut depth = 1;
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    });
    // Braces that `#if` leaves unpaired must not hide the rest of the file.
    end.or_else(|| text.find("\n}")).map_or(text, |end| &text[..=end])
}

impl Names {
    fn of(path: &Path, node: &Node) -> Names {
        let mut names = Names::default();
        node.texts.iter().for_each(|text| names.add(path, text));
        names
    }

    fn add(&mut self, path: &Path, text: &str) {
        let (text, is_header) = (COMMENT_OR_LITERAL.replace_all(text, " "), inputs::is_header(path));
        let variable = |name: &str| format!("={name}");
        let externs = captured(&EXTERN, &text).filter(|it| !has(it, &["__shared__"]));
        self.declared.extend(externs.flat_map(|it| captured(&VARIABLE, it)).map(variable));
        self.declared.extend(captured(&PROTOTYPE, &text).map(str::to_owned));

        let code = DIRECTIVE.replace_all(&text, ";");
        let (mut outside, mut inside) =
            (String::new(), Vec::from_iter(DIRECTIVE.find_iter(&text).map(|it| it.as_str())));
        let mut rest = &*code;
        while let Some(found) = FUNCTION.find(rest) {
            if found.as_str().rsplit(')').next().is_some_and(|it| has(it, &["namespace", "struct", "class", "extern"]))
            {
                outside += &rest[..found.end()];
                rest = &rest[found.end()..];
                continue;
            }
            let (head, body) = (found.as_str(), body(&rest[found.end()..]));
            self.has_main |= captured(&CALL, head).any(|name| name == "main");
            if !(has(head, &["static"]) || is_header && has(head, &["inline"])) {
                let names = captured(&CALL, head).chain(captured(&MACRO, head).flat_map(|it| words(it).take(1)));
                self.exported.extend(names.filter(|name| is_function_name(name)).map(str::to_owned));
            }
            outside += &rest[..found.start()];
            // A constructor's initialisers follow its parameters.
            inside.extend(head.split_once(')').map(|(_, after)| after).into_iter().chain([body]));
            rest = &rest[found.end() + body.len()..];
        }
        outside += rest;
        let in_macros = captured(&MACRO, &outside).flat_map(words);
        self.declared.extend(captured(&CALL, &outside).chain(in_macros).map(str::to_owned));
        for statement in outside.split_inclusive(';') {
            // A table of functions uses them.
            inside.extend(statement.split_once('=').map(|(_, value)| value));
            if !is_header && !has(statement, &["static", "extern"]) {
                self.exported.extend(captured(&VARIABLE, statement).map(variable));
            }
        }
        self.used.extend(inside.into_iter().flat_map(words).map(str::to_owned));
    }
}

/// Not an attribute, nor a macro.
fn is_function_name(name: &str) -> bool {
    !KEYWORDS.contains(&name) && !name.starts_with("__") && name.contains(|letter: char| letter.is_ascii_lowercase())
}

/// Splits the keys of `reads`, which gives the files that each may read.
pub fn groups(reads: &BTreeMap<Arc<Path>, Paths>, graph: &Graph) -> Vec<Paths> {
    let code = graph.nodes.iter().filter(|(path, _)| !is_python(path));
    let names: BTreeMap<&Arc<Path>, Names> = code.map(|(path, node)| (path, Names::of(path, node))).collect();
    let mut definers: BTreeMap<&str, Vec<&Arc<Path>>> = BTreeMap::new();
    for (path, own) in &names {
        own.exported.iter().for_each(|name| definers.entry(name).or_default().push(path));
    }
    let has_main = |path: &Arc<Path>| names.get(path).is_some_and(|it| it.has_main);

    let mut groups = Vec::from_iter(reads.keys().map(|path| Paths::from([path.clone()])));
    for (file, read) in reads.iter().filter(|(file, _)| !is_python(file)) {
        let seen = |set: fn(&Names) -> &Set| -> BTreeSet<&str> {
            read.iter().filter_map(|path| names.get(path)).flat_map(set).map(String::as_str).collect()
        };
        let (used, mut targets) = (seen(|it| &it.used), Paths::new());
        for name in seen(|it| &it.declared).into_iter().filter(|it| used.contains(it.trim_start_matches('='))) {
            let (own, others): (Vec<_>, Vec<_>) =
                definers.get(name).into_iter().flatten().copied().partition(|&it| read.contains(it));
            // Another source may define an overload. What a header defines as well is only a namesake.
            let others = others.into_iter().filter(|it| own.is_empty() || !inputs::is_header(it));
            let others = Vec::from_iter(others.filter(|it| !(has_main(file) && has_main(it))));
            let nearness = |other: &Path| file.iter().zip(other).take_while(|(a, b)| a == b).count();
            // Many programs of one repository may define the same name.
            let best = others.iter().map(|it| nearness(it)).max();
            for other in others.into_iter().filter(|it| Some(nearness(it)) == best) {
                tracing::debug!("{} may use `{name}` of {}", file.display(), other.display());
                targets.insert(other.clone());
            }
        }
        let is_linked = |other: &Arc<Path>| {
            read.contains(other) || !(reads[other].is_disjoint(&targets) || has_main(file) && has_main(other))
        };
        let joined = groups.extract_if(.., |group| group.iter().any(is_linked)).flatten().collect();
        groups.push(joined);
    }
    groups.sort();
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Names {
        let mut names = Names::default();
        names.add(Path::new("k.cu"), text);
        names
    }

    #[test]
    fn a_function_is_found_however_it_is_written() {
        for definition in [
            "void go(int n) {}",
            "namespace a { extern \"C\" {\n  int\n  go(void (*f)(int))\n  { return 0; } } }",
            "template <> void Ops::go<float>(int n) const {}",
            "__global__ void __launch_bounds__(64) go(int n) {}",
            "auto go(int n) -> int {}",
            "SILENCE(all) namespace a { int go() {} }",
            "void f() {\n#if A\n if (a) {\n#else\n if (b) {\n#endif\n }\n}\nvoid go() {}",
        ] {
            assert!(names(definition).exported.contains("go"), "{definition}");
        }
        for caller in [
            "int go(int); void f() { dim3 grid(go(1)); }",
            "template <class T> void go(T = {}); void f() { go<int>(); }",
            "DECLARE(go) int x; void (*table[])() = {go};",
            "void f() { void go(int); go(1); }",
            "struct Ops { int go(); };\n#define RUN(o) \\\n o.go()",
        ] {
            let names = names(caller);
            assert!(names.declared.contains("go") && names.used.contains("go"), "{caller}");
        }
    }

    #[test]
    fn locals_link_nothing_and_shared_variables_do() {
        let local = names("static void go() {} void f() { dim3 grid(1, 2); int threads = 1; cg::reduce(a); }");
        assert_eq!((Vec::from_iter(local.exported), local.declared.len()), (vec!["f".to_owned()], 0));
        assert!(names("int threads = 64;").exported.contains("=threads"));
        assert!(names("extern int threads;").declared.contains("=threads"));
    }
}
