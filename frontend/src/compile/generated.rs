//! Absent headers that a build would generate from a template, such as `config.h` from `config.h.in`.
//!
//! What the template says outright stands in for the header. What the build would fill in stays undefined, and is
//! called open.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::paths::display_path;
use crate::text::read_text;

pub const SUFFIXES: [&str; 7] = [".in", ".cmakein", ".cmake.in", ".cmake", ".meson", ".tmpl", ".template"];
/// Where projects keep templates, below any folder on the way from a source to the root.
const USUAL_FOLDERS: [&str; 7] = ["", "include", "src", "cmake", "cmake/templates", "config", "templates"];

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"@(\w+)@|\$\{(\w+)\}").expect("a fixed pattern"));
static STRING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""[^"\n]*""#).expect("a fixed pattern"));
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\s*#\s*(\w+)\s*(\w*)").expect("a fixed pattern"));

#[derive(Clone, Debug)]
pub struct Template {
    /// As `#include` spells it.
    pub header: String,
    pub path: Arc<Path>,
    pub(crate) stand_in: String,
    pub(crate) open: BTreeSet<String>,
}

impl Template {
    /// `folders` are those where the header was sought, and `source` is the file that is compiled.
    pub(super) fn find(header: &str, folders: &BTreeSet<PathBuf>, source: &Path) -> Option<Template> {
        let (name, here) = (Path::new(header).file_name()?.to_str()?, std::env::current_dir().ok()?);
        let source = source.canonicalize().ok()?;
        let root = source.ancestors().find(|it| it.join(".git").exists());
        let root = root.or(source.ancestors().find(|&it| it == here)).or(source.parent())?;
        let above = source.ancestors().skip(1).take_while(|it| it.starts_with(root));
        let usual = above.flat_map(|folder| USUAL_FOLDERS.map(|below| folder.join(below)));
        let stems =
            folders.iter().map(|it| it.join(header)).chain(usual.flat_map(|it| [it.join(header), it.join(name)]));
        let mut paths =
            stems.flat_map(|stem| SUFFIXES.map(|suffix| PathBuf::from(format!("{}{suffix}", stem.display()))));
        paths.find_map(|path| Some(Template::read(header, display_path(&path), &read_text(&path).ok()?)))
    }

    fn read(header: &str, path: Arc<Path>, text: &str) -> Template {
        let (mut stand_in, mut open) = (String::new(), BTreeSet::new());
        for line in text.replace("\r\n", "\n").replace("\\\n", " ").lines() {
            let directive = DIRECTIVE.captures(line).map(|parts| parts.extract().1);
            let has_blank = VARIABLE.is_match(&STRING.replace_all(line, ""));
            let named = VARIABLE.replace_all(line, "${1}${2}");
            let variables = VARIABLE.captures_iter(line).map(|parts| parts.extract::<1>().1[0].to_owned());
            match directive {
                // Autoconf turns `#undef` into `#define`, but for `inline` or `size_t` only where the compiler lacks it.
                Some(["undef", name]) if !name.contains(char::is_uppercase) => {}
                Some(["cmakedefine" | "cmakedefine01" | "mesondefine" | "undef", name]) => {
                    _ = open.insert(name.to_owned())
                }
                Some(["define", name]) if has_blank => _ = open.insert(name.to_owned()),
                Some(["include", _]) if VARIABLE.is_match(line) => {}
                Some(["if" | "elif" | "ifdef" | "ifndef", _]) => {
                    open.extend(variables);
                    stand_in += &named;
                }
                // A declaration with a blank is dropped, so that its users do not compile. Braces must stay paired.
                None if has_blank && !named.contains(['{', '}']) && !line.contains("/*") && !line.contains("*/") => {}
                _ => stand_in += &named,
            }
            stand_in.push('\n');
        }
        open.remove("");
        Template { header: header.to_owned(), path, stand_in, open }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_build_fills_in_stays_open() {
        let text = "#cmakedefine A\n#define B @B_VALUE@\n#define C \"@PATH@\"\n#if ${D}\ntypedef @T@ real;\n#endif\n\
                    namespace @SPACE@ {\n#define E \\\n 4\n}\n#undef inline\n";
        let template = Template::read("config.h", Path::new("config.h.in").into(), text);
        assert_eq!(Vec::from_iter(template.open), ["A", "B", "D"]);
        assert_eq!(
            template.stand_in,
            "\n\n#define C \"PATH\"\n#if D\n\n#endif\nnamespace SPACE {\n#define E   4\n}\n\n"
        );
    }
}
