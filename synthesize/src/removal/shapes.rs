//! The names that give a launch its block, where the host code spells that out plainly.
//!
//! Most `#if`s in host code concern timers and file names. A block that is written in literals, in local variables that
//! never change and in constants depends on those constants alone.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use cufix_rewrite::{Defines, words};
use regex::Regex;

use super::references::{Defined, References, holds};
use crate::analysis::KernelAnalysis;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let (literals, operators) = (r#""(\\.|[^"\\\n])*"|'\\?.'"#, r"<<<|>>>|\+\+|--|<<=?|>>=?|[-+*/%&|^=!<>]=");
    Regex::new(&format!(r"{literals}|{operators}|\w+|\S")).expect("a fixed pattern")
});

const ARITHMETIC: [&str; 7] = ["+", "-", "*", "/", "%", "<<", ">>"];
/// These take a kernel, and do not launch it.
const SETTINGS: [&str; 6] = [
    "hipFuncSetAttribute",
    "hipFuncSetCacheConfig",
    "hipFuncSetSharedMemConfig",
    "cudaFuncSetAttribute",
    "cudaFuncSetCacheConfig",
    "cudaFuncSetSharedMemConfig",
];
const TYPES: [&str; 5] = ["dim3", "int", "unsigned", "size_t", "uint32_t"];

/// The constants and macros that the blocks of all the kernel's launches are made of. `None` if anything else may count.
pub fn constants<'a>(references: &'a References, analysis: &KernelAnalysis) -> Option<BTreeSet<&'a str>> {
    let (name, facts) = (analysis.kernel.plain_name(), &analysis.facts);
    facts.iter().all(|it| it.block.iter().all(|extent| extent.constant().is_some())).then_some(())?;
    let launches = BTreeSet::from_iter(facts.iter().filter_map(|it| it.location.as_ref()));
    let (mut found, mut count, wanted) = (BTreeSet::new(), 0, BTreeSet::from([name]));
    let is_user = |(_, it): &Defined| it.uses_any(&wanted) && (it.kind == Defines::Macro || !it.defines_any(&wanted));
    for defined @ (_, definition) in references.all().filter(is_user) {
        (definition.kind == Defines::Function && launches.iter().any(|at| holds(defined, at))).then_some(())?;
        let tokens = Vec::from_iter(TOKEN.find_iter(&definition.code).map(|it| it.as_str()));
        let function = Function { references, tokens };
        for at in function.mentions(name).into_iter().filter(|&at| !SETTINGS.contains(&function.near(at, -2))) {
            function.add_constants(function.block_of(at)?, &mut BTreeSet::new(), &mut found)?;
            count += 1;
        }
    }
    // A launch that was not seen is inactive, or in a branch that a constant turned off.
    (count > 0 && count == launches.len()).then_some(found)
}

struct Function<'a> {
    references: &'a References,
    tokens: Vec<&'a str>,
}

impl<'a> Function<'a> {
    fn mentions(&self, name: &str) -> Vec<usize> {
        (0..self.tokens.len()).filter(|&at| self.tokens[at] == name).collect()
    }

    fn near(&self, at: usize, by: isize) -> &'a str {
        at.checked_add_signed(by).and_then(|at| self.tokens.get(at)).copied().unwrap_or_default()
    }

    /// The second expression between the chevrons that follow the kernel's name, or after that in HIP's launch macro.
    fn block_of(&self, kernel: usize) -> Option<&[&'a str]> {
        let inside = match &self.tokens[kernel + 1..] {
            [",", rest @ ..] if self.near(kernel, -2) == "hipLaunchKernelGGL" => rest,
            rest => rest.strip_prefix(&["<<<"])?.split(|&it| it == ">>>").next()?,
        };
        let mut depth = 0;
        let mut parts = inside.split(|&token| {
            depth += i32::from(matches!(token, "(" | "{")) - i32::from(matches!(token, ")" | "}"));
            depth == 0 && token == ","
        });
        parts.nth(1)
    }

    fn add_constants(
        &self,
        expression: &[&'a str],
        locals: &mut BTreeSet<&'a str>,
        found: &mut BTreeSet<&'a str>,
    ) -> Option<()> {
        for &token in expression {
            let is_punctuation = ARITHMETIC.contains(&token) || ["(", ")", "{", "}", ","].contains(&token);
            if is_punctuation || TYPES.contains(&token) || token.starts_with(|c: char| c.is_ascii_digit()) {
                continue;
            }
            if self.references.all().any(|(_, it)| it.names.iter().any(|name| name == token)) {
                self.is_constant(token).then(|| found.insert(token))?;
            } else if locals.insert(token) {
                self.add_constants(self.only_value(token)?, locals, found)?;
            }
        }
        Some(())
    }

    /// Whether the name is a macro or a constant at file scope, and no parameter or local variable hides it.
    fn is_constant(&self, name: &str) -> bool {
        let mut definitions = self.references.all().filter(|(_, it)| it.names.iter().any(|own| own == name));
        let is_declaration = |at| words(self.near(at, -1)).next().is_some() || self.near(at, -1) == "&";
        definitions.all(|(_, it)| match it.kind {
            Defines::Macro => true,
            Defines::Other => words(&it.code).any(|word| matches!(word, "const" | "constexpr" | "enum")),
            Defines::Function => false,
        }) && !self.mentions(name).into_iter().any(is_declaration)
    }

    /// The initialiser of a local variable that is declared once, and from then on only read.
    fn only_value(&self, name: &str) -> Option<&[&'a str]> {
        let (declared, uses): (Vec<usize>, _) =
            self.mentions(name).into_iter().partition(|&at| TYPES.contains(&self.near(at, -1)));
        let [declared] = declared[..] else { return None };
        let body = self.tokens.iter().position(|&it| it == "{")?;
        let is_const = (-3..-1).any(|by| matches!(self.near(declared, by), "const" | "constexpr"));
        let is_read = |&at: &usize| {
            let (before, after) = (self.near(at, -1), self.near(at, if self.near(at, 1) == "." { 3 } else { 1 }));
            let in_chevrons = self.tokens[..at].iter().rfind(|it| matches!(**it, "<<<" | ">>>" | "(")) == Some(&"<<<");
            let is_operand = ARITHMETIC.contains(&before) || ARITHMETIC.contains(&after);
            let may_change = after.ends_with('=') || [before, after].iter().any(|it| matches!(*it, "++" | "--" | "&"));
            words(before).next().is_none() && !may_change && (is_const || in_chevrons || is_operand)
        };
        let in_macro = |(_, it): Defined| it.kind == Defines::Macro && it.uses_any(&[name].into());
        (declared > body && uses.iter().all(is_read) && !self.references.all().any(in_macro)).then_some(())?;
        let value = self.tokens[declared + 1..].split(|&it| it == ";").next().filter(|it| !it.is_empty())?;
        Some(value.strip_prefix(&["="]).unwrap_or(value))
    }
}
