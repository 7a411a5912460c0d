//! The words, numbers and signs of a contract.

/// Longer signs come before their prefixes.
const SIGNS: [&str; 32] = [
    "==>", "..", "==", "!=", "<=", ">=", "<<", ">>", "&&", "||", "::", "+", "-", "*", "/", "%", "&", "|", "^", "~",
    "!", "<", ">", "?", ":", "(", ")", "[", "]", ",", ".", "=",
];
/// Keeps the recursion of everything that reads a contract shallow.
const MOST_TOKENS: usize = 600;

pub struct Tokens<'a> {
    all: Vec<&'a str>,
    next: usize,
}

pub fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

pub fn is_number(token: &str) -> bool {
    token.strip_prefix('.').unwrap_or(token).starts_with(|c: char| c.is_ascii_digit())
}

/// A number ends before the `..` of a range.
fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let belongs = |at: usize| match bytes[at] {
        b'.' => bytes.get(at + 1) != Some(&b'.'),
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E') && !text.starts_with("0x"),
        other => other.is_ascii_alphanumeric() || other == b'\'',
    };
    (1..bytes.len()).find(|&at| !belongs(at)).unwrap_or(bytes.len())
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Tokens<'a>, String> {
        let (mut all, mut rest) = (Vec::new(), text.trim_start());
        while let Some(first) = rest.chars().next() {
            let length = if is_name(rest) {
                rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len())
            } else if is_number(rest) {
                number_length(rest)
            } else {
                let sign = SIGNS.iter().find(|sign| rest.starts_with(**sign));
                sign.ok_or_else(|| format!("`{}` has no meaning here", first.escape_default()))?.len()
            };
            all.push(&rest[..length]);
            rest = rest[length..].trim_start();
        }
        if all.len() > MOST_TOKENS {
            return Err(format!("it has more than {MOST_TOKENS} words and signs"));
        }
        Ok(Tokens { all, next: 0 })
    }

    pub fn into_all(self) -> Vec<&'a str> {
        self.all
    }

    /// Empty past the end.
    pub fn peek(&self, ahead: usize) -> &'a str {
        self.all.get(self.next + ahead).copied().unwrap_or_default()
    }

    pub fn take(&mut self) -> &'a str {
        let token = self.peek(0);
        self.next += 1;
        token
    }

    pub fn skips(&mut self, token: &str) -> bool {
        let is_there = self.peek(0) == token;
        self.next += usize::from(is_there);
        is_there
    }

    pub fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.skips(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn name(&mut self) -> Result<&'a str, String> {
        if is_name(self.peek(0)) { Ok(self.take()) } else { Err(self.expected("a name")) }
    }

    pub fn end(&self) -> Result<(), String> {
        if self.peek(0).is_empty() { Ok(()) } else { Err(self.expected("the end")) }
    }

    pub fn expected(&self, what: &str) -> String {
        match self.peek(0) {
            "" => format!("expected {what} at the end"),
            found => format!("expected {what}, found `{found}`"),
        }
    }
}
