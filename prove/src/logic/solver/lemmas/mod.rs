//! True statements that let linear arithmetic reason about division, bits, products, sums and `forall`s.
//!
//! Only what a query mentions brings lemmas in, and that slices it: an invariant joins when a variable of its loop does.
//! Leaving a lemma out can cost a proof, and never gives a false one.

mod binders;
mod cases;
mod definitions;
mod factoring;
mod monotony;
mod scaling;
mod set;

use self::binders::Binders;
use self::set::Lemmas;
use super::query::{Method, Theory};
use crate::logic::subterms::Subterms;
use crate::logic::terms::{Fact, Terms};

/// A lemma may mention new atoms, which the next pass defines.
const PASSES: usize = 5;

/// The facts and their lemmas, and all that they are made of.
pub fn with_lemmas(terms: &mut Terms, theory: &Theory, facts: &[Fact], method: Method) -> (Vec<Fact>, Subterms) {
    let room = match method {
        Method::Factoring => 400,
        Method::Splitting => 1000,
        Method::Scaling | Method::Nonlinear => 3000,
        Method::BitVectors => 0,
    };
    let (mut lemmas, mut binders, mut defined) = (Lemmas::new(terms, facts, room), Binders::default(), 0);
    let asked = lemmas.subterms.atoms.clone();
    for _ in (0..PASSES).take_while(|_| room > 0) {
        let atoms = lemmas.subterms.atoms.clone();
        atoms[defined..].iter().for_each(|&atom| definitions::add(terms, theory, atom, &mut lemmas));
        binders.add(terms, theory, &atoms, defined, &mut lemmas);
        defined = atoms.len();
    }
    match method {
        Method::Factoring => factoring::add(terms, &asked, &mut lemmas),
        Method::Splitting => {
            let split = cases::add(terms, &mut lemmas);
            monotony::add(terms, &asked, &split, &mut lemmas);
        }
        Method::Scaling | Method::Nonlinear => scaling::add(terms, &mut lemmas),
        Method::BitVectors => {}
    }
    (lemmas.facts, lemmas.subterms)
}
