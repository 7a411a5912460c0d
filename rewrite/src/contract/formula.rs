//! Reads the expression of a contract: C, with `forall`, `sum`, `old` and `==>`. Names are left for clang to resolve.

use cufix_ir::Ty;

use super::tokens::{Tokens, is_name, is_number};

/// From the loosest to the tightest.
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
const MOST_DEPTH: usize = 60;

/// An arithmetic type of C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub ty: Ty,
    pub is_signed: bool,
}

impl Scalar {
    pub const INT: Scalar = Scalar { ty: Ty::I32, is_signed: true };
    pub const BOOL: Scalar = Scalar { ty: Ty::BOOL, is_signed: false };
}

#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Number(u64, Scalar),
    /// The variable of a `forall` or a `sum`, counted from the outermost.
    Bound(usize),
    /// One of [`Condition::leaves`], and its subscripts.
    Leaf(usize, Vec<Formula>),
    Old(Box<Formula>),
    /// A C operator, `?` or `==>`, with one to three operands.
    Operator(String, Vec<Formula>),
    Cast(Scalar, Box<Formula>),
    Call(String, Vec<Formula>),
    /// The range's start, its end, and the body.
    Forall(Box<[Formula; 3]>),
    Sum(Box<[Formula; 3]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub formula: Formula,
    /// Each variable or element as C text, with 0 for every subscript: `n`, `tile[0][0]`, `points[0].x`.
    pub leaves: Vec<String>,
}

impl Condition {
    pub fn parse(text: &str) -> Result<Condition, String> {
        let mut parser = Parser { tokens: Tokens::new(text)?, bound: Vec::new(), leaves: Vec::new(), depth: 0 };
        let formula = parser.formula()?;
        parser.tokens.end()?;
        Ok(Condition { formula, leaves: parser.leaves })
    }

    /// Whether it is more than a condition on the integers of a launch, which is all that the search can use.
    pub fn speaks_of_data(&self) -> bool {
        fn speaks(formula: &Formula) -> bool {
            match formula {
                Formula::Number(_, scalar) => scalar.ty.is_float(),
                Formula::Leaf(_, subscripts) => !subscripts.is_empty(),
                Formula::Operator(_, operands) => operands.iter().any(speaks),
                Formula::Cast(..) | Formula::Call(..) => false,
                Formula::Bound(_) | Formula::Old(_) | Formula::Forall(_) | Formula::Sum(_) => true,
            }
        }
        speaks(&self.formula) || self.leaves.iter().any(|leaf| leaf.contains('['))
    }
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    bound: Vec<&'a str>,
    leaves: Vec<String>,
    depth: usize,
}

type Parsed = Result<Formula, String>;

impl Parser<'_> {
    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        if self.depth == MOST_DEPTH {
            return Err("it is nested too deeply".to_owned());
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn formula(&mut self) -> Parsed {
        self.nested(|parser| {
            let mut left = parser.binary(0)?;
            if parser.tokens.skips("?") {
                let yes = parser.formula()?;
                parser.tokens.expect(":")?;
                left = Formula::Operator("?".to_owned(), vec![left, yes, parser.formula()?]);
            } else if parser.tokens.skips("==>") {
                left = Formula::Operator("==>".to_owned(), vec![left, parser.formula()?]);
            }
            Ok(left)
        })
    }

    fn binary(&mut self, loosest: usize) -> Parsed {
        let mut left = self.unary()?;
        while let Some(level) = (loosest..LEVELS.len()).find(|&level| LEVELS[level].contains(&self.tokens.peek(0))) {
            let sign = self.tokens.take();
            left = Formula::Operator(sign.to_owned(), vec![left, self.binary(level + 1)?]);
            let (next, compares) = (self.tokens.peek(0), LEVELS[level].iter().any(|sign| sign.ends_with('=')));
            if compares && LEVELS[level].contains(&next) {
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
            ("forall", _) => self.ranges(Formula::Forall),
            // A variable may be called `sum` too.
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

/// With the type that C gives the literal.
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
    let radix = if digits.starts_with("0x") { 16 } else { 10 - 2 * u32::from(digits.starts_with('0')) };
    let value = u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(digits), radix).map_err(|_| unreadable())?;
    let types = [(Ty::I32, true), (Ty::I32, false), (Ty::I64, true), (Ty::I64, false)];
    let fitting = types.into_iter().find(|&(ty, is_signed)| {
        let is_allowed = if is_signed { !is_unsigned } else { is_unsigned || radix != 10 };
        is_allowed && (ty == Ty::I64 || !is_long) && value <= ty.mask() >> u32::from(is_signed)
    });
    fitting.map(|(ty, is_signed)| Formula::Number(value, Scalar { ty, is_signed })).ok_or_else(unreadable)
}
