//! Matches the kernel names that users write against those that the compiler gives.

/// Whether `wanted` names a kernel: with or without its namespaces and template arguments, or by its symbol.
pub fn matches(wanted: &str, symbol: &str, name: &str) -> bool {
    let [wanted_name, name] = [wanted, name].map(|text| text.replace(' ', ""));
    let fits = |name: &str| name.strip_suffix(&wanted_name).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"));
    wanted == symbol || fits(&name) || name.split_once('<').is_some_and(|(untemplated, _)| fits(untemplated))
}

/// Whether one of `wanted` names the kernel. An empty list selects every kernel.
pub fn is_selected(wanted: &[String], symbol: &str, name: &str) -> bool {
    wanted.is_empty() || wanted.iter().any(|wanted| matches(wanted, symbol, name))
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_kernel_has_several_names() {
        let named = |wanted| matches(wanted, "_ZN2ns3sumIfLi4EEEvv", "ns::sum<float, 4>");
        for wanted in ["sum", "ns::sum", "sum<float,4>", "ns::sum<float, 4>", "_ZN2ns3sumIfLi4EEEvv"] {
            assert!(named(wanted), "{wanted}");
        }
        for wanted in ["um", "ns", "sum<int, 4>", ""] {
            assert!(!named(wanted), "{wanted}");
        }
    }
}
