//! What the translations into Z3's theories have in common.

use z3::ast::Bool;

use super::query::Number;
use crate::logic::subterms::Subterms;
use crate::logic::terms::{Atom, Fact, Symbol, Term, Terms};

/// It asserts what defines an atom when it first meets it.
pub trait Encoding {
    fn fact(&mut self, terms: &Terms, fact: Fact) -> Bool;

    fn atom_value(&mut self, terms: &Terms, model: &z3::Model, atom: Atom) -> Option<Number>;

    fn term_value(&mut self, terms: &Terms, model: &z3::Model, term: Term) -> Option<Number>;

    /// Whether the model gives a product a wrong value. If so, that value is now ruled out.
    fn refine(&mut self, _: &mut Terms, _: &z3::Model, _: &Subterms) -> bool {
        false
    }
}

/// A prime marks the second thread's copy. Names come from users' code, so only plain characters pass.
pub fn name(terms: &Terms, symbol: Symbol, second: bool) -> String {
    let name = terms.signature(symbol).name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");
    format!("{name}#{}{}", symbol.0, if second { "'" } else { "" })
}
