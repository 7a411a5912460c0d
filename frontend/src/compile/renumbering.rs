//! Takes `#line` out of what clang reads. Findings and patches need the locations in the file itself.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

/// Also the short form that preprocessors write, as in `# 12 "name" 3`.
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    let gap = r"(?:[ \t]|\\\r?\n|/\*.*?\*/)";
    let rest = format!(r#"(?:{gap}|"[^"\n]*"|[\w(),])*"#);
    let pattern = format!(r"(?m-u)^((?:\xef\xbb\xbf)?{gap}*)((?:#|%:){gap}*(?:line{gap}+\w|\d){rest})");
    Regex::new(&pattern).expect("a fixed pattern")
});

pub fn is_in(text: &[u8]) -> bool {
    DIRECTIVE.is_match(text)
}

/// No byte moves, and no line.
pub fn blanked(text: &[u8]) -> Cow<'_, [u8]> {
    DIRECTIVE.replace_all(text, |parts: &Captures| {
        // In a macro's body `#line` makes a string of a parameter.
        let before = &text[..parts.get(0).map_or(0, |all| all.start())];
        let is_continued = before.ends_with(b"\\\n") || before.ends_with(b"\\\r\n");
        let blank = |&byte: &u8| if is_continued || b"\r\n".contains(&byte) { byte } else { b' ' };
        Vec::from_iter(parts[1].iter().copied().chain(parts[2].iter().map(blank)))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_spelling_goes_and_nothing_else() {
        let left = |text: &str| String::from_utf8(super::blanked(text.as_bytes()).into()).unwrap().replace(' ', "");
        for (text, rest) in [
            ("#line 1 \"a/b.in\" // why\nx", "//why\nx"),
            ("# 12 \"gen\" 3\r\nx", "\r\nx"),
            ("/* a */ #line \\\n AT(4)\nx", "/*a*/\n\nx"),
            ("#define NAME(line) \\\n #line SUFFIX", "#defineNAME(line)\\\n#lineSUFFIX"),
            ("/*\n#line numbers */", "/*\n*/"),
        ] {
            assert_eq!(left(text), rest, "{text}");
        }
    }
}
