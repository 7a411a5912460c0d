//! Z3's text of a query, as a script that any solver reads.
//!
//! Z3 prints `(+ x)`, `(and p)` and a bare `and`, which SMT-LIB does not allow, and may add commands of its own.

/// The script of a query that is false as it stands.
pub const FALSE: &str = "(set-logic ALL)\n(assert false)\n(check-sat)\n";

pub fn script(solver: &z3::Solver) -> String {
    standard(&solver.to_string())
}

fn standard(text: &str) -> String {
    // The members so far of each list that is open. Symbols hold no space and no parenthesis.
    let (mut script, mut open) = ("(set-logic ALL)\n".to_owned(), Vec::<Vec<String>>::new());
    for token in text.replace('(', " ( ").replace(')', " ) ").split_ascii_whitespace() {
        let is_operand = open.last().is_some_and(|list| !list.is_empty());
        let member = match token {
            "(" => {
                open.push(Vec::new());
                continue;
            }
            ")" => match &mut open.pop().unwrap_or_default()[..] {
                [operator, only] if ["+", "*", "and", "or"].contains(&operator.as_str()) => std::mem::take(only),
                members => format!("({})", members.join(" ")),
            },
            "and" if is_operand => "true".to_owned(),
            "or" if is_operand => "false".to_owned(),
            atom => atom.to_owned(),
        };
        match open.last_mut() {
            Some(list) => list.push(member),
            None if member.starts_with("(model-") => {}
            None => script += &(member + "\n"),
        }
    }
    script + "(check-sat)\n"
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_only_z3_reads_is_rewritten() {
        let z3 = "(declare-fun |x#1'| () Int)\n(assert (or (and (<= (+ |x#1'|)\n (- 1))) and or))\n(model-del k!0)\n";
        let wanted = "(declare-fun |x#1'| () Int)\n(assert (or (<= |x#1'| (- 1)) true false))\n";
        assert_eq!(super::standard(z3), format!("(set-logic ALL)\n{wanted}(check-sat)\n"));
    }
}
