//! A string whose every byte knows where in the Python file it came from.

use std::ops::Range;

/// The ways of filling in a string. Each reads one character, doubled, as that character.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Braces,
    Percent,
    Dollar,
}

/// How new text must be spelt beside a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quoting {
    /// Where the literal starts.
    pub literal: usize,
    pub quote: u8,
    pub is_triple: bool,
    pub is_raw: bool,
    /// How often the byte went through each [`Syntax`].
    pub passes: [u8; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Written(Quoting),
    /// Part of a number or a name that was filled in, and that another run may fill in otherwise.
    Filled,
    /// The library or cufix put it there.
    Added,
    /// Part of an `#include` that stands for the contents of a file.
    Included,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub range: Range<usize>,
    pub kind: Kind,
}

impl Origin {
    pub fn quoting(&self) -> Option<Quoting> {
        if let Kind::Written(quoting) = self.kind { Some(quoting) } else { None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Traced {
    pub bytes: Vec<u8>,
    /// One for each byte.
    pub origins: Vec<Origin>,
}

impl Traced {
    pub fn new(text: impl AsRef<[u8]>, range: Range<usize>, kind: Kind) -> Traced {
        let bytes = text.as_ref().to_vec();
        Traced { origins: vec![Origin { range, kind }; bytes.len()], bytes }
    }

    pub fn append(&mut self, other: &Traced) {
        self.bytes.extend_from_slice(&other.bytes);
        self.origins.extend_from_slice(&other.origins);
    }

    pub fn slice(&self, range: Range<usize>) -> Traced {
        Traced { bytes: self.bytes[range.clone()].to_vec(), origins: self.origins[range].to_vec() }
    }

    pub fn string(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.origins.iter().any(|origin| origin.kind == kind)
    }

    /// The part of the file that some of the bytes stand for, if they lie in order.
    pub fn place_of(&self, range: Range<usize>) -> Range<usize> {
        let (first, last) = (&self.origins[range.start].range, &self.origins[range.end - 1].range);
        first.start..last.end.max(first.end)
    }

    /// The text as part of another. Code keeps its own place, and a mere word takes that of the placeholder.
    pub fn filled_in(&self, placeholder: Range<usize>) -> Traced {
        match self.bytes.iter().any(|byte| b";\n".contains(byte)) {
            true => self.clone(),
            false => Traced::new(&self.bytes, placeholder, Kind::Filled),
        }
    }

    pub fn passed_through(mut self, syntax: Syntax) -> Traced {
        for origin in &mut self.origins {
            if let Kind::Written(Quoting { passes, .. }) = &mut origin.kind {
                passes[syntax as usize] = passes[syntax as usize].saturating_add(1);
            }
        }
        self
    }

    pub fn literals(&self) -> impl Iterator<Item = usize> {
        self.origins.iter().filter_map(|origin| Some(origin.quoting()?.literal))
    }
}
