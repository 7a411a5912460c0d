//! Writes facts as SMT-LIB. Each term gets a name, so the text is as small as the graph.

use std::collections::BTreeSet;
use std::fmt::Write;

use cufix_ir::BinOp;
use rustc_hash::FxHashSet;

use crate::contract::algebra::{FALSE, Function, HUGE, Node, Ratio, Sort, TRUE, Term, Terms, UNIT};

/// How to write a product of two unknowns, and a bitwise operation on them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Products {
    /// As unknowns, so that the arithmetic is linear. A model may then be a false one.
    Abstract,
    Exact,
}

pub fn name(terms: &Terms, term: Term) -> String {
    match terms.constant(term) {
        Some(value) => numeral(terms.sort(term), value),
        None if term == TRUE || term == FALSE => (term == TRUE).to_string(),
        None => format!("t{}", term.0),
    }
}

fn numeral(sort: Sort, Ratio { above, below }: Ratio) -> String {
    let size = match (sort, below) {
        (Sort::Real, 1) => format!("{}.0", above.abs()),
        (Sort::Real, _) => format!("(/ {}.0 {below}.0)", above.abs()),
        _ => above.abs().to_string(),
    };
    if above < 0 { format!("(- {size})") } else { size }
}

fn whole(value: i128) -> String {
    numeral(Sort::Integer, Ratio::whole(value))
}

fn sort_name(sort: Sort) -> &'static str {
    match sort {
        Sort::Truth => "Bool",
        Sort::Integer => "Int",
        Sort::Real => "Real",
    }
}

fn function_name(terms: &Terms, function: Function) -> String {
    let name = terms.signature(function).name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");
    format!("|{name}#{}|", function.0)
}

pub fn write(terms: &Terms, facts: &[Term], products: Products) -> String {
    let mut text = String::new();
    if products == Products::Abstract {
        text += "(declare-fun timesInt (Int Int) Int)\n(declare-fun timesReal (Real Real) Real)\n";
    }
    text += "(declare-fun quotient (Int Int) Int)\n";
    let mut declared = BTreeSet::new();
    for term in terms.below(facts, false, &mut FxHashSet::default()) {
        let (own, sort) = (name(terms, term), sort_name(terms.sort(term)));
        if terms.constant(term).is_some() || term == TRUE || term == FALSE {
            continue;
        }
        if let Node::Apply(function, args) = terms.node(term)
            && declared.insert(*function)
        {
            let sorts: Vec<&str> = args.iter().map(|&arg| sort_name(terms.sort(arg))).collect();
            _ = writeln!(text, "(declare-fun {} ({}) {sort})", function_name(terms, *function), sorts.join(" "));
        }
        _ = writeln!(text, "(declare-const {own} {sort})");
        define(terms, term, products, &mut text);
        if matches!(terms.node(term), Node::Apply(..) | Node::Product(_) | Node::Quotient(..) | Node::Fold(..)) {
            let bounds = terms.bounds(term);
            if bounds.low > -HUGE {
                _ = writeln!(text, "(assert (<= {} {own}))", whole(bounds.low));
            }
            if bounds.high < HUGE {
                _ = writeln!(text, "(assert (<= {own} {}))", whole(bounds.high));
            }
        }
    }
    facts.iter().for_each(|&fact| _ = writeln!(text, "(assert {})", name(terms, fact)));
    text
}

fn define(terms: &Terms, term: Term, products: Products, text: &mut String) {
    let (own, sort) = (name(terms, term), terms.sort(term));
    let operands = terms.operands(term, false);
    let args: Vec<String> = operands.iter().map(|&operand| name(terms, operand)).collect();
    let call = |function: &str| format!("({function} {})", args.join(" "));
    let zero = || numeral(terms.sort(operands[0]), Ratio::whole(0));
    let value = match *terms.node(term) {
        Node::Polynomial(_, ref parts) => {
            let each = parts.iter().map(|&(monomial, by)| match monomial {
                UNIT => numeral(sort, by),
                _ if by == Ratio::whole(1) => name(terms, monomial),
                _ => format!("(* {} {})", numeral(sort, by), name(terms, monomial)),
            });
            let each: Vec<String> = each.collect();
            if let [only] = &each[..] { only.clone() } else { format!("(+ {})", each.join(" ")) }
        }
        Node::Product(_) if products == Products::Exact => call("*"),
        Node::Product(_) => {
            let times = |all: String, next: &String| format!("(times{} {all} {next})", sort_name(sort));
            // Factors that turn out equal may be sorted the other way round.
            if let [a, b] = &args[..] {
                _ = writeln!(text, "(assert (= {own} {}))", times(b.clone(), a));
            }
            let zero = zero();
            args.iter().for_each(|arg| _ = writeln!(text, "(assert (=> (= {arg} {zero}) (= {own} {zero})))"));
            args[1..].iter().fold(args[0].clone(), times)
        }
        Node::Boxed(_) => args[0].clone(),
        Node::Apply(function, _) if args.is_empty() => function_name(terms, function),
        Node::Apply(function, _) => call(&function_name(terms, function)),
        Node::Choice(..) => call("ite"),
        Node::Quotient(_, divisor) if terms.whole(divisor).is_some_and(|by| by > 0) => call("div"),
        Node::Quotient(..) => call("quotient"),
        Node::Wrapped(_, bits, false) => format!("(mod {} {})", args[0], 1u128 << bits),
        Node::Wrapped(_, bits, true) => {
            let half = 1u128 << (bits - 1);
            format!("(- (mod (+ {} {half}) {}) {half})", args[0], 2 * half)
        }
        Node::Fold(op @ (BinOp::SMin | BinOp::SMax), ..) => {
            let sign = if op == BinOp::SMin { "<=" } else { ">=" };
            args.iter().for_each(|arg| _ = writeln!(text, "(assert ({sign} {own} {arg}))"));
            let cases: Vec<String> = args.iter().map(|arg| format!("(= {own} {arg})")).collect();
            _ = writeln!(text, "(assert (or {}))", cases.join(" "));
            return;
        }
        Node::Fold(..) if products == Products::Abstract => return,
        Node::Fold(op, bits, _) => {
            let words: Vec<String> = args.iter().map(|arg| format!("((_ int2bv {bits}) {arg})")).collect();
            format!("(bv2nat (bv{} {}))", format!("{op:?}").to_lowercase(), words.join(" "))
        }
        Node::AsReal(_) => call("to_real"),
        // All that is known of a sum or a `forall` comes from lemmas.
        Node::Over(_) => return,
        Node::AtMostZero(_) => format!("(<= {} {})", args[0], zero()),
        Node::IsZero(_) => format!("(= {} {})", args[0], zero()),
        Node::Not(_) => call("not"),
        Node::All(_) => call("and"),
    };
    _ = writeln!(text, "(assert (= {own} {value}))");
}
