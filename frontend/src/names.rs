//! Mangled names, and the names that people read.

use cpp_demangle::{DemangleOptions, Symbol};

pub const STUB: &str = "__device_stub__";

/// A symbol without the suffix that clang gives to internal names under `-fgpu-rdc`, or LLVM to copies.
pub fn base_symbol(symbol: &str) -> &str {
    ["__intern__", "__static__", "."].iter().fold(symbol, |rest, suffix| rest.split(suffix).next().unwrap_or(rest))
}

/// `ns::name<float, 256>`: no parameters and no return type.
pub fn readable(symbol: &str) -> String {
    let symbol = base_symbol(symbol);
    let options = DemangleOptions::new().no_params().no_return_type().hide_expression_literal_types();
    let demangled =
        Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z")).and_then(|parsed| parsed.demangle(&options).ok());
    demangled.unwrap_or_else(|| symbol.to_owned()).replace("(anonymous namespace)::", "").replace(" >", ">")
}

/// A variable's own name, without the function or namespace that holds it.
pub fn variable(symbol: &str) -> String {
    let name = readable(symbol);
    name.rsplit("::").next().unwrap_or_default().trim_start_matches("__cufix_raw_").to_owned()
}

/// The device symbol of the kernel that a host stub launches.
pub fn kernel_of_stub(symbol: &str) -> Option<String> {
    let (before, after) = base_symbol(symbol).split_once(STUB)?;
    let digits = before.len() - before.trim_end_matches(|c: char| c.is_ascii_digit()).len();
    // A namespace's name may itself end in digits: take the longest length that fits.
    let length_at = (1..=digits.min(3)).rev().find_map(|width| {
        let (prefix, digits) = before.split_at(before.len() - width);
        let length = digits.parse::<usize>().ok()?.checked_sub(STUB.len())?;
        let fits = length <= after.len() && !digits.starts_with('0') && Symbol::new(symbol).is_ok();
        (fits && !(width == 3 && prefix.ends_with("_N_"))).then(|| format!("{prefix}{length}{after}"))
    });
    Some(length_at.unwrap_or_else(|| format!("{before}{after}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stubs_name_their_kernels() {
        assert_eq!(kernel_of_stub("_Z16__device_stub__kPi").unwrap(), "_Z1kPi");
        assert_eq!(kernel_of_stub("_ZN12_GLOBAL__N_118__device_stub__sumEPi").unwrap(), "_ZN12_GLOBAL__N_13sumEPi");
        assert_eq!(kernel_of_stub("__device_stub__plain").unwrap(), "plain");
        assert_eq!(kernel_of_stub("main"), None);
    }

    #[test]
    fn names_keep_their_template_arguments() {
        assert_eq!(readable("_Z3sumIfLi256EEvPT_"), "sum<float, 256>");
        assert_eq!(readable("f"), "f");
    }
}
