//! Splits inline PTX into statements.

use std::sync::LazyLock;

use cufix_ir::Ty;
use regex::Regex;

pub enum Statement {
    Declare(Ty, Vec<String>),
    Label(String),
    /// `{`.
    Open,
    /// `}`.
    Close,
    Run(Instruction),
}

pub struct Instruction {
    /// The predicate, with a leading `!` when negated.
    pub guard: Option<String>,
    pub opcode: String,
    /// Without their qualifiers.
    pub modifiers: Vec<String>,
    /// The two sides of each modifier such as `shared::cluster`.
    qualified: Vec<(String, String)>,
    pub operands: Vec<String>,
}

impl Instruction {
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.iter().any(|known| known == modifier)
    }

    /// What follows the modifier's `::`.
    pub fn qualifier(&self, modifier: &str) -> Option<&str> {
        self.qualified.iter().find(|(known, _)| known == modifier).map(|(_, qualifier)| qualifier.as_str())
    }

    pub fn is_paired(&self) -> bool {
        self.qualifier("cta_group") == Some("2")
    }

    pub fn one_of<'a>(&self, choices: &[&'a str]) -> Option<&'a str> {
        choices.iter().copied().find(|choice| self.has(choice))
    }

    pub fn words(&self) -> Vec<&str> {
        self.modifiers.iter().map(String::as_str).collect()
    }

    /// Whether each modifier is a type, or one of the words in `known`.
    pub fn has_only(&self, known: &str) -> bool {
        self.modifiers.iter().all(|it| Type::named(it).is_some() || known.split_whitespace().any(|word| word == it))
    }

    pub fn types(&self) -> Vec<Type> {
        self.modifiers.iter().filter_map(|modifier| Type::named(modifier)).collect()
    }

    pub fn operand(&self, index: usize) -> Option<&str> {
        self.operands.get(index).map(String::as_str)
    }
}

#[derive(Clone, Copy)]
pub struct Type {
    pub element: Ty,
    pub signed: bool,
    /// Two elements in one word, as in `f16x2`.
    pub paired: bool,
}

impl Type {
    fn named(name: &str) -> Option<Type> {
        let single = name.strip_suffix("x2").unwrap_or(name);
        let element = match single {
            "pred" => Ty::BOOL,
            "f16" => Ty::F16,
            "bf16" => Ty::BF16,
            "f32" | "tf32" => Ty::F32,
            "f64" => Ty::F64,
            _ => Ty::Int(single.strip_prefix(['b', 's', 'u'])?.parse().ok().filter(|bits| (8..=64).contains(bits))?),
        };
        Some(Type { element, signed: element.is_float() || name.starts_with('s'), paired: single != name })
    }

    pub fn whole(self) -> Ty {
        if self.paired { Ty::Int(2 * self.element.bits() as u8) } else { self.element }
    }
}

/// The members of `{a, b}`, `a|p` or a lone operand.
pub fn members(operand: &str) -> Vec<&str> {
    operand.trim_matches(['{', '}']).split([',', '|']).collect()
}

pub fn statements(text: &str) -> Vec<Statement> {
    static COMMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"//.*|/\*(?s:.*?)\*/|\$\{:uid\}").expect("a valid pattern"));
    static MODIFIED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{(\d+):\w+\}").expect("a valid pattern"));
    static LABEL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^([\w$]+)\s*:(?:[^:]|$)").expect("a valid pattern"));
    let text = MODIFIED.replace_all(&COMMENT.replace_all(text, ""), "$$$1").replace("%%", "%");
    let (mut found, mut wide) = (Vec::new(), Vec::new());
    for mut rest in text.split(';') {
        loop {
            rest = rest.trim_start();
            if let Some(inside) = rest.strip_prefix(['{', '}']) {
                found.push(if rest.starts_with('{') { Statement::Open } else { Statement::Close });
                rest = inside;
            } else if let Some(label) = LABEL.captures(rest).and_then(|start| start.get(1)) {
                found.push(Statement::Label(label.as_str().to_owned()));
                rest = &rest[label.end()..].trim_start()[1..];
            } else {
                break;
            }
        }
        found.extend(statement(rest, &mut wide));
    }
    found
}

fn halves(register: &str) -> [String; 2] {
    ["low", "high"].map(|half| format!("{register}_{half}"))
}

/// `wide` are the 128-bit registers so far. Each becomes a vector of two.
fn statement(text: &str, wide: &mut Vec<String>) -> Option<Statement> {
    let word = |text: &str| text.find(|c: char| c.is_whitespace() || "{[$%".contains(c)).unwrap_or(text.len());
    if let Some(declared) = text.strip_prefix(".reg") {
        let declared = declared.trim_start().strip_prefix('.')?;
        let (ty, names) = declared.split_at(word(declared));
        let names = names.split(',').map(str::trim).flat_map(|name| match name.trim_end_matches('>').split_once('<') {
            Some((stem, count)) => {
                (0..count.parse().unwrap_or(0).min(1024)).map(|number: u32| format!("{stem}{number}")).collect()
            }
            None => vec![name.to_owned()],
        });
        if ty == "b128" {
            let names = Vec::from_iter(names);
            wide.extend_from_slice(&names);
            return Some(Statement::Declare(Ty::I64, names.iter().flat_map(|name| halves(name)).collect()));
        }
        return Some(Statement::Declare(Type::named(ty).map_or(Ty::I64, Type::whole), names.collect()));
    } else if text.is_empty() || text.starts_with(".pragma") {
        return None;
    }
    let guarded = text.strip_prefix('@').and_then(|rest| rest.trim_start().split_once(char::is_whitespace));
    let (guard, text) = guarded.map_or((None, text), |(guard, rest)| (Some(guard.to_owned()), rest.trim_start()));
    let (name, rest) = text.split_at(word(text));
    let mut words = name.split('.').map(|word| word.split("::").next().unwrap_or_default().to_owned());
    let (mut operands, mut depth) = (vec![String::new()], 0);
    for character in rest.chars().filter(|c| !c.is_whitespace()) {
        depth += i32::from("{[".contains(character)) - i32::from("}]".contains(character));
        match operands.last_mut() {
            Some(last) if character != ',' || depth > 0 => last.push(character),
            _ => operands.push(String::new()),
        }
    }
    operands.retain(|operand| !operand.is_empty());
    for operand in operands.iter_mut().filter(|operand| wide.contains(operand)) {
        *operand = format!("{{{}}}", halves(operand).join(","));
    }
    let qualified = name.split('.').filter_map(|word| word.split_once("::")).map(|(a, b)| (a.into(), b.into()));
    let mut inst = Instruction {
        guard,
        opcode: words.next()?,
        modifiers: words.collect(),
        qualified: qualified.collect(),
        operands,
    };
    // An atomic access of 128 bits is not two of 64.
    if ["ld", "st"].contains(&&*inst.opcode) && inst.one_of(&["relaxed", "acquire", "release"]).is_none() {
        inst.modifiers.iter_mut().filter(|word| *word == "b128").for_each(|word| "b64".clone_into(word));
    }
    Some(Statement::Run(inst))
}

pub fn literal(text: &str, ty: Ty) -> Option<u64> {
    let (negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let digits = digits.trim_end_matches('U').to_ascii_lowercase();
    let magnitude = match digits.split_at_checked(2) {
        Some((kind @ ("0f" | "0d"), hex)) if ty.is_float() && ty.bits() != hex.len() as u32 * 4 => {
            let value = if kind == "0f" { Ty::F32 } else { Ty::F64 }.to_float(u64::from_str_radix(hex, 16).ok()?);
            return Some(ty.nearest(if negative { -value } else { value }));
        }
        Some(("0x" | "0f" | "0d", hex)) => u64::from_str_radix(hex, 16).ok()?,
        Some(("0b", bits)) => u64::from_str_radix(bits, 2).ok()?,
        _ if ty.is_float() => return Some(ty.nearest(text.parse().ok()?)),
        _ => u64::from_str_radix(&digits, if digits.starts_with('0') { 8 } else { 10 }).ok()?,
    };
    Some(if negative { magnitude.wrapping_neg() } else { magnitude } & ty.mask())
}
