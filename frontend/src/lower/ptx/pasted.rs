//! Operands that become part of an instruction's name: numbers, as in `cta_group::%1`, and strings.
//!
//! A string has nvcc's `C` constraint. clang lacks that, and is given `X`, which nvcc lacks.

use std::sync::LazyLock;

use cufix_ir::address::{self, Region};
use regex::Regex;

use crate::lower::calls::External;
use crate::lower::lowering::Lowering;

static OPERAND: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(\d+)").expect("a valid pattern"));
/// An instruction's name, with the operands in it.
static NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b[a-z][a-z0-9]*\.[\w.:]*\$\d[\w.:$]*").expect("a valid pattern"));

impl Lowering<'_> {
    /// `None` if such an operand is not a constant string.
    pub(super) fn with_pasted_operands(&self, text: &str, constraints: &str, call: &External) -> Option<String> {
        let inputs = constraints.split(',').filter(|constraint| !constraint.starts_with(['=', '~']));
        let mut text = text.to_owned();
        for (index, _) in inputs.clone().enumerate().filter(|(_, constraint)| *constraint == "X") {
            let (string, number) = (self.string_at(call.arg(index).constant()?)?, call.results.len() + index);
            let paste =
                |parts: &regex::Captures| if parts[1].parse() == Ok(number) { &string } else { &parts[0] }.to_owned();
            text = OPERAND.replace_all(&text, paste).into_owned();
        }
        let immediate = |number: usize| {
            let index = number.checked_sub(call.results.len())?;
            inputs.clone().nth(index).filter(|constraint| ["n", "i"].contains(constraint))?;
            call.arg(index).constant()
        };
        let paste = |parts: &regex::Captures| {
            parts[1].parse().ok().and_then(immediate).map_or_else(|| parts[0].to_owned(), |value| value.to_string())
        };
        Some(
            NAME.replace_all(&text, |name: &regex::Captures| OPERAND.replace_all(&name[0], paste).into_owned())
                .into_owned(),
        )
    }

    fn string_at(&self, address: u64) -> Option<String> {
        let (Region::Object(id), offset) = address::split(address) else { return None };
        // An object that is all zeroes has no bytes.
        let bytes = self.objects.get(id.0 as usize)?.initial.as_ref()?.iter().skip(usize::try_from(offset).ok()?);
        Some(bytes.take_while(|&&byte| byte != 0).map(|&byte| char::from(byte)).collect())
    }
}
