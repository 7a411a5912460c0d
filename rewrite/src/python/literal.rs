//! Python's string literals, in both directions.

use std::ops::Range;

use super::traced::{Kind, Quoting, Syntax, Traced};

const ESCAPES: [(u8, u8); 10] = [
    (b'n', b'\n'),
    (b't', b'\t'),
    (b'r', b'\r'),
    (b'\\', b'\\'),
    (b'\'', b'\''),
    (b'"', b'"'),
    (b'a', 7),
    (b'b', 8),
    (b'f', 12),
    (b'v', 11),
];

impl Quoting {
    /// `opening` is the prefix with the quotes, as in `rf"""`.
    pub fn new(literal: usize, opening: &[u8]) -> Quoting {
        let has = |letter: u8| opening.iter().any(|own| own.eq_ignore_ascii_case(&letter));
        let quote = opening.last().copied().unwrap_or(b'"');
        let mut passes = [0; 3];
        passes[Syntax::Braces as usize] = has(b'f').into();
        Quoting { literal, quote, is_triple: opening.ends_with(&[quote; 3]), is_raw: has(b'r'), passes }
    }

    /// The value of a part of the literal that holds no interpolation.
    pub fn decode(self, file: &[u8], range: Range<usize>) -> Traced {
        let (mut text, mut at) = (Traced::default(), range.start);
        while at < range.end {
            let (length, bytes) = self.next(&file[at..range.end]);
            text.append(&Traced::new(bytes, at..at + length, Kind::Written(self)));
            at += length;
        }
        text
    }

    /// How many bytes the first character takes, and its value.
    fn next(self, rest: &[u8]) -> (usize, Vec<u8>) {
        let number = |skip: usize, most: usize, radix: u32| {
            let digits = rest[skip..].iter().take(most).map_while(|&it| char::from(it).to_digit(radix));
            let (count, value) = digits.fold((0, 0), |(count, value), digit| (count + 1, value * radix + digit));
            (skip + count, char::from_u32(value).unwrap_or(char::REPLACEMENT_CHARACTER).to_string().into_bytes())
        };
        match rest {
            [b'\r', b'\n', ..] => (2, vec![b'\n']),
            [b'{', b'{', ..] | [b'}', b'}', ..] if self.passes[Syntax::Braces as usize] > 0 => (2, vec![rest[0]]),
            [b'\\', letter, ..] if !self.is_raw => match letter {
                b'\n' => (2, Vec::new()),
                b'\r' if rest.get(2) == Some(&b'\n') => (3, Vec::new()),
                b'0'..=b'7' => number(1, 3, 8),
                b'x' => number(2, 2, 16),
                b'u' => number(2, 4, 16),
                b'U' => number(2, 8, 16),
                _ => ESCAPES.iter().find(|it| it.0 == *letter).map_or((1, vec![b'\\']), |it| (2, vec![it.1])),
            },
            _ => (1, rest[..1].to_vec()),
        }
    }

    /// How the literal must spell `text`. A raw one cannot spell everything, so the caller reads the result back.
    pub fn encode(self, text: &[u8], newline: &str) -> Vec<u8> {
        let doubled = |byte: u8, syntax: Syntax| vec![byte; 1 << self.passes[syntax as usize].min(4)];
        let spell = |&byte: &u8| match byte {
            b'{' | b'}' => doubled(byte, Syntax::Braces),
            b'%' => doubled(byte, Syntax::Percent),
            b'$' => doubled(byte, Syntax::Dollar),
            b'\n' if self.is_triple => newline.into(),
            b'\n' => b"\\n".into(),
            _ if !self.is_raw && (byte == b'\\' || byte == self.quote && !self.is_triple) => vec![b'\\', byte],
            _ => vec![byte],
        };
        text.iter().flat_map(spell).collect()
    }
}
