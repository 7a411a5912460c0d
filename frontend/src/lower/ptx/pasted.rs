//! Operands with nvcc's `C` constraint, which are strings that become part of the instruction.
//!
//! clang lacks that constraint, and is given `X`, which nvcc lacks.

use std::sync::LazyLock;

use cufix_ir::address::{self, Region};
use regex::Regex;

use crate::lower::calls::External;
use crate::lower::lowering::Lowering;

static OPERAND: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(\d+)").expect("a valid pattern"));

impl Lowering<'_> {
    /// `None` if such an operand is not a constant string.
    pub(super) fn with_pasted_operands(&self, text: &str, constraints: &str, call: &External) -> Option<String> {
        let inputs = constraints.split(',').filter(|constraint| !constraint.starts_with(['=', '~']));
        let mut text = text.to_owned();
        for (index, _) in inputs.enumerate().filter(|(_, constraint)| *constraint == "X") {
            let (string, number) = (self.string_at(call.arg(index).constant()?)?, call.results.len() + index);
            let paste =
                |parts: &regex::Captures| if parts[1].parse() == Ok(number) { &string } else { &parts[0] }.to_owned();
            text = OPERAND.replace_all(&text, paste).into_owned();
        }
        Some(text)
    }

    fn string_at(&self, address: u64) -> Option<String> {
        let (Region::Object(id), offset) = address::split(address) else { return None };
        // An object that is all zeroes has no bytes.
        let bytes = self.objects.get(id.0 as usize)?.initial.as_ref()?.iter().skip(usize::try_from(offset).ok()?);
        Some(bytes.take_while(|&&byte| byte != 0).map(|&byte| char::from(byte)).collect())
    }
}
