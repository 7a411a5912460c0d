//! Takes `#line` out of what clang reads. Findings and patches need the places in the file itself.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

/// Also the short form that preprocessors write, as in `# 12 "name" 3`.
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m-u)^((?:\xef\xbb\xbf)?[ \t]*)(#[ \t]*(?:line[ \t]+\w+|\d+)(?:[ \t]*"[^"\n]*"|[ \t]+\w+)*)"#)
        .expect("a fixed pattern")
});

pub fn is_in(text: &[u8]) -> bool {
    DIRECTIVE.is_match(text)
}

/// No byte moves.
pub fn blanked(text: &[u8]) -> Cow<'_, [u8]> {
    DIRECTIVE.replace_all(text, |parts: &Captures| [&parts[1], &vec![b' '; parts[2].len()][..]].concat())
}
