//! Splits a condition or a protocol into names, numbers and signs, as C does.

/// Longer signs come before their prefixes.
const SIGNS: [&str; 34] = [
    "==>", "..", "==", "!=", "<=", ">=", "<<", ">>", "&&", "||", "::", "++", "--", "+", "-", "*", "/", "%", "&", "|",
    "^", "~", "!", "<", ">", "?", ":", "(", ")", "[", "]", ",", ".", "=",
];
/// Keeps the recursion of everything that reads a contract shallow.
pub const MOST_TOKENS: usize = 600;

pub struct Tokens<'a> {
    all: Vec<&'a str>,
    next: usize,
}

pub fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| is_name_part(c) && !c.is_numeric())
}

fn is_name_part(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$')
}

pub fn is_number(token: &str) -> bool {
    token.strip_prefix('.').unwrap_or(token).starts_with(|c: char| c.is_ascii_digit())
}

/// A number ends before the `..` of a range.
fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let belongs = |at: usize| match bytes[at] {
        b'.' => bytes.get(at + 1) != Some(&b'.'),
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E') && !matches!(bytes[1], b'x' | b'X'),
        other => other.is_ascii_alphanumeric() || other == b'\'',
    };
    (1..bytes.len()).find(|&at| !belongs(at)).unwrap_or(bytes.len())
}

/// Skips white space, comments and line continuations.
fn skip_blanks(mut text: &str) -> Result<&str, String> {
    loop {
        text = text.trim_start();
        text = match text.as_bytes() {
            [b'/', b'*', ..] => text[2..].split_once("*/").ok_or("a `/*` has no `*/`")?.1,
            [b'/', b'/', ..] => text.split_once('\n').map_or("", |(_, rest)| rest),
            [b'\\', b'\r' | b'\n', ..] => &text[1..],
            _ => return Ok(text),
        };
    }
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str, most: usize) -> Result<Tokens<'a>, String> {
        let (mut all, mut rest) = (Vec::new(), skip_blanks(text)?);
        while let Some(first) = rest.chars().next() {
            let length = if is_name(rest) {
                rest.find(|c: char| !is_name_part(c)).unwrap_or(rest.len())
            } else if is_number(rest) {
                number_length(rest)
            } else {
                let sign = SIGNS.iter().find(|sign| rest.starts_with(**sign));
                sign.ok_or_else(|| format!("`{}` has no meaning here", first.escape_default()))?.len()
            };
            all.push(&rest[..length]);
            rest = skip_blanks(&rest[length..])?;
        }
        if all.len() > most {
            return Err(format!("it has more than {most} words and signs"));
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
