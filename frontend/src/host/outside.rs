//! The code that runs beside the host code in sight: whose it is, and what it names.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;

use cufix_rewrite::words;
use regex::bytes::Regex;
use rustc_hash::FxHashSet;

use crate::compile::recover::Compiled;
use crate::compile::stand_ins::is_host_library;

/// Those of these undefined C functions that a system header declares.
pub fn in_libraries(sides: &[Arc<Compiled>], symbols: &[String]) -> FxHashSet<String> {
    let mut found =
        FxHashSet::from_iter(["__cufix_left_out", "__cxa_throw", "__cxa_end_catch", "realloc"].map(str::to_owned));
    // It stands in for every function of a header that is absent.
    let mut absent = sides.iter().flat_map(|side| &side.text.absent);
    if absent.all(|header| is_host_library(header)) {
        found.insert("__cufix_unknown".to_owned());
    }
    let open = symbols.iter().filter(|name| !name.starts_with("_Z") && !name.starts_with("__cufix"));
    let names: Vec<String> = open.map(|name| regex::escape(name)).collect();
    // A declaration starts at the left margin, and a call or a comment does not.
    let pattern = format!(r"(?m)^(?:(?-u:\w[\w \t*]*)[ \t*])?({})[ \t]*\(", names.join("|"));
    let Some(declaration) = Regex::new(&pattern).ok().filter(|_| !names.is_empty()) else { return found };
    let headers: FxHashSet<_> = sides
        .iter()
        .flat_map(|side| {
            let headers = side
                .text
                .read
                .iter()
                .chain(&*side.text.prelude_read)
                .filter(|path| path.extension().is_some_and(|it| it == "h"));
            headers.filter(|path| !side.text.sources.contains_key(&crate::paths::display_path(path)))
        })
        .collect();
    for text in headers.into_iter().filter_map(|path| fs::read(path).ok()) {
        found.extend(declaration.captures_iter(&text).map(|parts| String::from_utf8_lossy(&parts[1]).into_owned()));
    }
    found
}

/// The names in host code that did not compile, and in the definitions that those lead to.
pub fn named_in_left_out(sides: &[Arc<Compiled>]) -> FxHashSet<String> {
    let mut named = FxHashSet::default();
    for side in sides {
        let sources = &side.text.sources;
        let edits = side.result.edits.iter().flat_map(|(path, edits)| edits.iter().map(move |edit| (path, edit)));
        let texts = edits.map(|(path, edit)| &sources[path].text.bytes[edit.range.clone()]);
        let mut work = Vec::from_iter(texts.filter(|it| !it.is_empty()).map(|it| String::from_utf8_lossy(it)));
        if work.is_empty() {
            continue;
        }
        let mut definitions =
            Vec::from_iter(sources.values().flat_map(|it| it.definitions()).filter(|it| it.is_active));
        while let Some(text) = work.pop() {
            let names: BTreeSet<&str> = words(&text).collect();
            work.extend(definitions.extract_if(.., |it| it.defines_any(&names)).map(|it| it.code.as_str().into()));
            named.extend(names.into_iter().map(str::to_owned));
        }
    }
    named
}
