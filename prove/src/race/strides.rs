//! What all the steps of a counter are multiples of, as in `i += odd ? 2 * blockDim.x : blockDim.x`.

use cufix_ir::Ty;
use num_integer::Integer;

use crate::logic::{Atom, AtomKind, Bounds, Product, Range, Symbol, Term, Terms};

/// A step of more strides than this may well be meant to wrap around, as that of a hash is.
const USUAL_STRIDES: u32 = 16;

#[derive(Clone, Copy)]
pub struct Stride {
    /// The same in every iteration.
    pub term: Term,
    /// Of the number of strides that the counter has gained in all.
    pub count: Bounds,
}

/// A number times atoms.
struct Divisor {
    scale: i128,
    atoms: Vec<Atom>,
}

impl Stride {
    /// Symbols from `first_own` on vary in the loop. `None` if only 1 is sure to divide the step.
    pub fn of(terms: &mut Terms, step: Term, first_own: Symbol, ty: Ty) -> Option<Stride> {
        let Divisor { scale, atoms } = divisor(terms, step, first_own).filter(|_| !ty.is_float())?;
        if scale == 1 && atoms.is_empty() {
            return None;
        }
        let product = terms.product(atoms);
        let Bounds { sure, usual } = cofactor(terms, step, product)?;
        let most = 1 << ty.bits();
        let count = Range::new(if sure.low < 0 { -most } else { 0 }, if sure.high > 0 { most } else { 0 });
        let is_usual = usual.divided(scale).within(Range::signed(USUAL_STRIDES));
        let count = if is_usual { Bounds::usually_small(count) } else { Bounds::of(count) };
        Some(Stride { term: terms.of_parts(vec![(product, scale)]), count })
    }
}

/// The two values of a product that is one choice.
fn arms(terms: &Terms, product: Product) -> Option<[Term; 2]> {
    let [atom] = *terms.factors(product) else { return None };
    if let AtomKind::Choice(_, yes, no) = terms.kind(atom) { Some([yes, no]) } else { None }
}

/// `None` for 0, which everything divides.
fn divisor(terms: &mut Terms, term: Term, first_own: Symbol) -> Option<Divisor> {
    let mut all = Vec::new();
    for &(product, scale) in terms.parts(term).iter() {
        let mut atoms = terms.factors(product).to_vec();
        atoms.retain(|&atom| {
            let own = terms.of_atom(atom);
            terms.symbols_in(own).iter().all(|&symbol| symbol < first_own)
        });
        match arms(terms, product).filter(|_| atoms.is_empty()) {
            Some(arms) => {
                let each = arms.into_iter().filter_map(|arm| divisor(terms, arm, first_own));
                all.extend(each.map(|it| Divisor { scale: it.scale.checked_mul(scale.abs()).unwrap_or(1), ..it }));
            }
            None => all.push(Divisor { scale: scale.abs(), atoms }),
        }
    }
    all.into_iter().reduce(|mut common, mut other| {
        common
            .atoms
            .retain(|atom| other.atoms.iter().position(|it| it == atom).map(|at| other.atoms.remove(at)).is_some());
        Divisor { scale: common.scale.gcd(&other.scale), ..common }
    })
}

/// The bounds of the term divided by the product.
fn cofactor(terms: &mut Terms, term: Term, divisor: Product) -> Option<Bounds> {
    let mut sum = Bounds::of(Range::point(0));
    for &(product, scale) in terms.parts(term).iter() {
        let own = match terms.cofactor(product, divisor) {
            Some(rest) => terms.product_attributes(rest).bounds,
            None => {
                let [yes, no] = arms(terms, product)?;
                cofactor(terms, yes, divisor)?.combine(cofactor(terms, no, divisor)?, Range::hull)
            }
        };
        sum = sum.combine(own.combine(Bounds::of(Range::point(scale)), Range::times), Range::plus);
    }
    Some(sum)
}
