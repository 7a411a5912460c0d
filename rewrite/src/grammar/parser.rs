//! Parses a condition: a C expression, with `forall`, `sum`, `old` and `==>`. Names are left unresolved.
//!
//! `==>` binds more loosely than any operator of C, `?:` included, and groups to the right.

use cufix_ir::Ty;

use super::formula::{Condition, Formula, Scalar};
use super::tokens::{MOST_TOKENS, Tokens, is_name, is_number};

/// The binary operators of C, from the loosest to the tightest.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];
const TYPE_WORDS: [&str; 9] = ["unsigned", "signed", "char", "short", "int", "long", "size_t", "float", "double"];

/// What a condition may be, beyond the grammar.
#[derive(Clone, Copy)]
pub struct Limits {
    most_tokens: usize,
    most_depth: usize,
    /// Whether `a < b < c` is read as C reads it. Otherwise it is an error.
    allows_chains: bool,
}

impl Limits {
    /// A chain of comparisons is nearly always a slip, and would have `cufix verify` prove something else.
    const CONTRACT: Limits = Limits { most_tokens: MOST_TOKENS, most_depth: 60, allows_chains: false };
    /// Released settings may hold any C expression of up to 2,000 characters on each side of an `==>`.
    pub const LAUNCH: Limits = Limits { most_tokens: 4001, most_depth: 2002, allows_chains: true };
}

impl Condition {
    /// The condition of a contract.
    pub fn parse(text: &str) -> Result<Condition, String> {
        Condition::parse_within(text, Limits::CONTRACT)
    }

    pub(super) fn parse_within(text: &str, limits: Limits) -> Result<Condition, String> {
        let tokens = Tokens::new(text, limits.most_tokens)?;
        let mut parser = Parser { tokens, limits, bound: Vec::new(), leaves: Vec::new(), depth: 0 };
        let formula = parser.formula()?;
        parser.tokens.end()?;
        Ok(Condition { formula, leaves: parser.leaves })
    }
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    limits: Limits,
    bound: Vec<&'a str>,
    leaves: Vec<String>,
    depth: usize,
}

type Parsed = Result<Formula, String>;

impl Parser<'_> {
    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        if self.depth == self.limits.most_depth {
            return Err("it is nested too deeply".to_owned());
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn formula(&mut self) -> Parsed {
        self.nested(|parser| {
            let premise = parser.conditional()?;
            Ok(match parser.tokens.skips("==>") {
                true => Formula::Operator("==>".to_owned(), vec![premise, parser.formula()?]),
                false => premise,
            })
        })
    }

    fn conditional(&mut self) -> Parsed {
        let test = self.binary(0)?;
        if !self.tokens.skips("?") {
            return Ok(test);
        }
        let yes = self.formula()?;
        self.tokens.expect(":")?;
        Ok(Formula::Operator("?".to_owned(), vec![test, yes, self.nested(Self::conditional)?]))
    }

    fn binary(&mut self, loosest: usize) -> Parsed {
        let mut left = self.unary()?;
        while let Some(level) = (loosest..LEVELS.len()).find(|&level| LEVELS[level].contains(&self.tokens.peek(0))) {
            let sign = self.tokens.take();
            left = Formula::Operator(sign.to_owned(), vec![left, self.binary(level + 1)?]);
            let (next, compares) = (self.tokens.peek(0), LEVELS[level].iter().any(|sign| sign.ends_with('=')));
            if compares && !self.limits.allows_chains && LEVELS[level].contains(&next) {
                return Err(format!(
                    "in C, `a {sign} b {next} c` compares 0 or 1 with `c`; write `a {sign} b && b {next} c`"
                ));
            }
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        let [first, second, fourth] = [0, 1, 3].map(|ahead| self.tokens.peek(ahead));
        if is_number(first) {
            return number(self.tokens.take());
        } else if !is_name(first) && !["(", "!", "-", "+", "~", "*"].contains(&first) {
            return Err(self.tokens.expected("a value"));
        }
        self.tokens.take();
        match (first, second) {
            ("true" | "false", _) => Ok(Formula::Number((first == "true").into(), Scalar::BOOL)),
            ("nullptr" | "NULL", _) => Ok(Formula::Number(0, Scalar::INT)),
            // The one negative `long` whose magnitude is no `long`.
            ("-", _)
                if second.replace('\'', "").trim_end_matches(['l', 'L']) == i64::MIN.unsigned_abs().to_string() =>
            {
                self.tokens.take();
                Ok(Formula::Number(i64::MIN as u64, Scalar { ty: Ty::I64, is_signed: true }))
            }
            ("!" | "-" | "+" | "~", _) => Ok(Formula::Operator(first.to_owned(), vec![self.nested(Self::unary)?])),
            ("*", _) => {
                let pointer = self.tokens.name()?;
                if ["[", "."].contains(&self.tokens.peek(0)) {
                    return Err("`*` takes a plain name; write `[0]` instead".to_owned());
                }
                Ok(self.leaf(format!("{pointer}[0]"), vec![Formula::Number(0, Scalar::INT)]))
            }
            ("(", _) if TYPE_WORDS.contains(&second) => {
                let scalar = self.type_name();
                self.tokens.expect(")")?;
                Ok(Formula::Cast(scalar, Box::new(self.nested(Self::unary)?)))
            }
            ("(", _) => self.closed(Self::formula),
            // A variable may be called `forall` or `sum` too.
            ("forall", _) if is_name(second) => self.ranges(Formula::Forall),
            ("sum", "(") if fourth == "in" => {
                self.tokens.take();
                self.closed(|parser| parser.ranges(Formula::Sum))
            }
            (_, "(") => self.call(first),
            _ => self.variable(first),
        }
    }

    fn closed(&mut self, parse: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        let inner = parse(self)?;
        self.tokens.expect(")")?;
        Ok(inner)
    }

    /// `i in 0..n, j in 0..m: body`
    fn ranges(&mut self, make: fn(Box<[Formula; 3]>) -> Formula) -> Parsed {
        let name = self.tokens.name()?;
        self.tokens.expect("in")?;
        let from = self.nested(|parser| parser.binary(0))?;
        self.tokens.expect("..")?;
        let to = self.nested(|parser| parser.binary(0))?;
        self.bound.push(name);
        let body = if self.tokens.skips(",") {
            self.nested(|parser| parser.ranges(make))?
        } else {
            self.tokens.expect(":")?;
            self.formula()?
        };
        self.bound.pop();
        Ok(make(Box::new([from, to, body])))
    }

    fn call(&mut self, function: &str) -> Parsed {
        self.tokens.take();
        let mut args = vec![self.formula()?];
        while function != "old" && self.tokens.skips(",") {
            args.push(self.formula()?);
        }
        self.tokens.expect(")")?;
        Ok(if function == "old" {
            Formula::Old(Box::new(args.remove(0)))
        } else {
            Formula::Call(function.into(), args)
        })
    }

    fn variable(&mut self, name: &str) -> Parsed {
        if let Some(depth) = self.bound.iter().rposition(|bound| *bound == name) {
            return Ok(Formula::Bound(depth));
        }
        let (mut text, mut subscripts) = (name.to_owned(), Vec::new());
        loop {
            if self.tokens.skips("[") {
                subscripts.push(self.formula()?);
                self.tokens.expect("]")?;
                text += "[0]";
            } else if [".", "::"].contains(&self.tokens.peek(0)) {
                text += self.tokens.take();
                text += self.tokens.name()?;
            } else {
                return Ok(self.leaf(text, subscripts));
            }
        }
    }

    fn leaf(&mut self, text: String, subscripts: Vec<Formula>) -> Formula {
        let known = self.leaves.iter().position(|leaf| *leaf == text);
        self.leaves.extend(known.is_none().then_some(text));
        Formula::Leaf(known.unwrap_or(self.leaves.len() - 1), subscripts)
    }

    fn type_name(&mut self) -> Scalar {
        let mut scalar = Scalar::INT;
        while TYPE_WORDS.contains(&self.tokens.peek(0)) {
            match self.tokens.take() {
                "unsigned" => scalar.is_signed = false,
                "char" => scalar.ty = Ty::Int(8),
                "short" => scalar.ty = Ty::Int(16),
                "long" => scalar.ty = Ty::I64,
                "size_t" => scalar = Scalar { ty: Ty::I64, is_signed: false },
                "float" => scalar.ty = Ty::F32,
                "double" => scalar.ty = Ty::F64,
                _ => {}
            }
        }
        scalar
    }
}

/// A literal, with the type that C gives it.
fn number(token: &str) -> Parsed {
    let (text, unreadable) = (token.replace('\'', "").to_lowercase(), || format!("`{token}` is not a number"));
    if !text.starts_with("0x") && text.contains(['.', 'e']) {
        let (digits, ty) = text.strip_suffix('f').map_or((&*text, Ty::F64), |digits| (digits, Ty::F32));
        return Ok(Formula::Number(
            ty.nearest(digits.parse().map_err(|_| unreadable())?),
            Scalar { ty, is_signed: true },
        ));
    }
    let digits = text.trim_end_matches(['u', 'l']);
    let (is_unsigned, is_long) = (text[digits.len()..].contains('u'), text[digits.len()..].contains('l'));
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    let value = u64::from_str_radix(digits, radix).map_err(|_| unreadable())?;
    let types = [(Ty::I32, true), (Ty::I32, false), (Ty::I64, true), (Ty::I64, false)];
    let fitting = types.into_iter().find(|&(ty, is_signed)| {
        let is_allowed = if is_signed { !is_unsigned } else { is_unsigned || radix != 10 };
        is_allowed && (ty == Ty::I64 || !is_long) && value <= ty.mask() >> u32::from(is_signed)
    });
    fitting.map(|(ty, is_signed)| Formula::Number(value, Scalar { ty, is_signed })).ok_or_else(unreadable)
}
