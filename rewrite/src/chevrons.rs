//! Launches with blanks inside their chevrons, as in `k << <1, 64 >> > (x)`, which is how Visual Studio formats them.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::edit::Edit;

static LAUNCH: LazyLock<Regex> = LazyLock::new(|| {
    let (open, close) = (r"(operator\s*)?(<<[ \t]*<)", r"(>[ \t]*>[ \t]*>)[ \t]*(?:\(|\\?\r?\n|/[/*]|\z)");
    Regex::new(&format!("(?-u){open}[^;]*?{close}")).expect("a fixed pattern")
});

/// Each edit keeps its length, so the result also serves for parsing.
pub fn joined(text: &[u8]) -> Vec<Edit> {
    let launches = LAUNCH.captures_iter(text).filter(|parts| parts.get(1).is_none());
    let chevrons = launches.flat_map(|parts| [parts.get(2), parts.get(3)]).flatten().filter(|it| it.len() > 3);
    let join = |it: regex::bytes::Match| [vec![it.as_bytes()[0]; 3], vec![b' '; it.len() - 3]].concat();
    chevrons.map(|it| Edit::replace(it.range(), join(it))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_launches_are_joined() {
        for (text, expected) in [
            ("k<a<b<1>> > << <n >> 1, 2 >> > (x);", "k<a<b<1>> > <<< n >> 1, 2 >>>  (x);"),
            ("k<<<1, 2>> >();", "k<<<1, 2>>> ();"),
            ("friend S operator<< <a<b<T>> >(S);", "friend S operator<< <a<b<T>> >(S);"),
        ] {
            assert_eq!(crate::edit::apply(text.as_bytes(), &joined(text.as_bytes())), expected.as_bytes());
        }
    }
}
