//! A definition at file or namespace scope, as text.
//!
//! Names are matched as words, with no scopes, so a definition can seem to be used when it is not.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::text::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defines {
    Macro,
    /// A function that is only called at run time. A `constexpr` one counts as `Other`, as it can give a constant.
    Function,
    /// A type, a variable, a constant, or text that did not parse.
    Other,
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub kind: Defines,
    pub names: Vec<String>,
    pub lines: RangeInclusive<u32>,
    /// Without comments.
    pub code: String,
    pub is_active: bool,
}

impl Definition {
    pub fn uses_any(&self, names: &BTreeSet<&str>) -> bool {
        words(&self.code).any(|word| names.contains(word))
    }

    pub fn defines_any(&self, names: &BTreeSet<&str>) -> bool {
        self.names.iter().any(|name| names.contains(name.as_str()))
    }
}
