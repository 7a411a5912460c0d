//! The kernels that the preprocessed text defines, whatever macros spell them and whether or not they compile.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::Regex;

pub const GLOBAL: &str = "__attribute__((global))";
const NOT_NAMES: [&str; 5] = ["__attribute__", "__declspec", "alignas", "decltype", "sizeof"];

static CALLED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\w+)\s*(?:<[^;]*>)?\s*\(\)").expect("a fixed pattern"));

/// Where a kernel's definition says `__global__`.
#[derive(Clone, Debug)]
pub struct KernelHead {
    pub path: Arc<Path>,
    pub line: u32,
    pub name: String,
}

/// Is fed the user's code, line by line.
#[derive(Default)]
pub struct Heads {
    pub found: Vec<KernelHead>,
    /// The head that is being read. Its `name` gathers the text outside parentheses.
    open: Option<KernelHead>,
    depth: usize,
}

impl Heads {
    pub fn read(&mut self, path: &Arc<Path>, line: u32, mut text: &str) {
        loop {
            let Some(head) = &mut self.open else {
                let Some((_, rest)) = text.split_once(GLOBAL) else { return };
                (self.open, self.depth) = (Some(KernelHead { path: path.clone(), line, name: String::new() }), 0);
                text = rest;
                continue;
            };
            let end = text.find(|letter| {
                self.depth = self.depth.saturating_sub(usize::from(letter == ')'));
                let is_outside = self.depth == 0;
                self.depth += usize::from(letter == '(');
                head.name.extend(is_outside.then_some(letter));
                is_outside && matches!(letter, '{' | ';')
            });
            let Some(end) = end else { return head.name.extend((self.depth == 0).then_some(' ')) };
            text = &text[end..];
            if let Some(head) = self.open.take().filter(|_| text.starts_with('{')) {
                let mut names = CALLED.captures_iter(&head.name).map(|parts| parts[1].to_owned());
                let name = names.find(|name| !NOT_NAMES.contains(&name.as_str()));
                self.found.extend(name.map(|name| KernelHead { name, ..head.clone() }));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn definitions_are_named_and_declarations_are_not() {
        let lines =
            ["@ void declared(S s = {}); template <> @ void", "__attribute__((x(1))) k<int>(int a) { } @ void l() {"];
        let mut heads = Heads::default();
        (1..)
            .zip(lines)
            .for_each(|(line, text)| heads.read(&Path::new("k.cu").into(), line, &text.replace('@', GLOBAL)));
        assert_eq!(Vec::from_iter(heads.found.iter().map(|it| (it.line, it.name.as_str()))), [(1, "k"), (2, "l")]);
    }
}
