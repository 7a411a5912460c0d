//! Parses a `protocol` into a Glushkov automaton: one state for each step that it names.

use super::tokens::{MOST_TOKENS, Tokens};

/// A set of steps, one bit each. Bit 0 stands for the start.
pub type Steps = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    Sync,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Protocol {
    pub array: String,
    /// What each step does, and the steps that may follow it.
    steps: Vec<(Use, Steps)>,
    last: Steps,
}

/// A subexpression of the pattern, by the steps that can start and end it.
#[derive(Clone, Copy)]
struct Subpattern {
    first: Steps,
    last: Steps,
    may_be_empty: bool,
}

impl Protocol {
    pub const START: Steps = 1;

    pub fn parse(text: &str) -> Result<Protocol, String> {
        let mut tokens = Tokens::new(text, MOST_TOKENS)?;
        let mut protocol = Protocol { array: tokens.name()?.to_owned(), steps: vec![(Use::Sync, 0)], last: 0 };
        tokens.expect(":")?;
        let whole = protocol.alternatives(&mut tokens)?;
        tokens.end()?;
        protocol.link(Protocol::START, whole.first);
        protocol.last = whole.last | Steps::from(whole.may_be_empty);
        Ok(protocol)
    }

    /// Where the machine can be after one more use; empty if the use is out of turn. A step covers any number of
    /// accesses of its kind in a row, and a barrier that the protocol does not ask for changes nothing.
    pub fn after(&self, now: Steps, next: Use) -> Steps {
        let numbered = || self.steps.iter().enumerate();
        let onward = numbered().filter(|(at, _)| now >> at & 1 == 1).fold(now, |all, (_, step)| all | step.1);
        let alike: Steps = numbered().filter(|(_, step)| step.0 == next).map(|(at, _)| 1 << at).sum();
        onward & alike | if next == Use::Sync { now } else { 0 }
    }

    pub fn may_end(&self, now: Steps) -> bool {
        now & self.last != 0
    }

    fn link(&mut self, from: Steps, to: Steps) {
        self.steps.iter_mut().enumerate().filter(|(at, _)| from >> at & 1 == 1).for_each(|(_, step)| step.1 |= to);
    }

    fn alternatives(&mut self, tokens: &mut Tokens) -> Result<Subpattern, String> {
        let mut all = self.repeated(tokens)?;
        while !["", ")", "|"].contains(&tokens.peek(0)) {
            let next = self.repeated(tokens)?;
            self.link(all.last, next.first);
            all = Subpattern {
                first: all.first | if all.may_be_empty { next.first } else { 0 },
                last: next.last | if next.may_be_empty { all.last } else { 0 },
                may_be_empty: all.may_be_empty && next.may_be_empty,
            };
        }
        if tokens.skips("|") {
            let Subpattern { first, last, may_be_empty } = self.alternatives(tokens)?;
            all = Subpattern {
                first: all.first | first,
                last: all.last | last,
                may_be_empty: all.may_be_empty || may_be_empty,
            };
        }
        Ok(all)
    }

    fn repeated(&mut self, tokens: &mut Tokens) -> Result<Subpattern, String> {
        let mut part = if tokens.skips("(") {
            let inner = self.alternatives(tokens)?;
            tokens.expect(")")?;
            inner
        } else {
            let words = [("read", Use::Read), ("write", Use::Write), ("sync", Use::Sync)];
            let named = words.into_iter().find(|(word, _)| tokens.skips(word));
            let (_, step) = named.ok_or_else(|| tokens.expected("`read`, `write` or `sync`"))?;
            let bit = Steps::checked_shl(1, self.steps.len() as u32).ok_or("it has more than 63 steps")?;
            self.steps.push((step, 0));
            Subpattern { first: bit, last: bit, may_be_empty: false }
        };
        while let Some(sign) = ["*", "+", "?"].into_iter().find(|sign| tokens.skips(sign)) {
            if sign != "?" {
                self.link(part.last, part.first);
            }
            part.may_be_empty |= sign != "+";
        }
        Ok(part)
    }
}
