//! How a barrier is spelt, and how one is taken out.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use crate::edit::Edit;
use crate::source::Source;
use crate::syntax::{declared_name, field, function_of, is_body, previous, statement_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Barrier {
    Block,
    /// Among the lanes of this mask.
    Warp(u32),
    Grid,
}

static BARRIER_STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let group = r"(\w+|(\w+::)*this_thread_block\(\))";
    Regex::new(&format!(r"^(__syncthreads\(\)|{group}\.sync\(\)|(\w+::)*sync\({group}\));$")).expect("a fixed pattern")
});
static FREE_SYNC: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\w+::)+sync\(").expect("a fixed pattern"));

impl Source {
    /// The statement for a barrier at `offset`, in the spelling of the function there.
    pub fn spelling(&self, barrier: Barrier, offset: usize) -> String {
        let function = function_of(self.node_at(offset)).map(|node| self.str_of(node)).unwrap_or_default();
        let group = match barrier {
            Barrier::Warp(u32::MAX) => return "__syncwarp();".to_owned(),
            Barrier::Warp(mask) => return format!("__syncwarp({mask:#x});"),
            Barrier::Block => match self.group_in_scope(offset, "thread_block") {
                Some(group) if !function.contains("__syncthreads") => group,
                _ => return "__syncthreads();".to_owned(),
            },
            Barrier::Grid => match self.group_in_scope(offset, "grid") {
                Some(group) => group,
                None => return "cooperative_groups::this_grid().sync();".to_owned(),
            },
        };
        let method = format!("{group}.sync()");
        let file = String::from_utf8_lossy(&self.text.bytes);
        match FREE_SYNC.find(&function).or_else(|| FREE_SYNC.find(&file)) {
            Some(call) if !function.contains(&method) => format!("{}{group});", call.as_str()),
            _ => format!("{method};"),
        }
    }

    /// A variable that holds the cooperative group of that kind.
    pub(crate) fn group_in_scope(&self, offset: usize, kind: &str) -> Option<String> {
        self.in_scope(offset).into_iter().find_map(|(declaration, declarator)| {
            let ty = self.str_of(field(declaration, "type")?);
            let name = self.str_of(declared_name(declarator)?).into_owned();
            let spelt = ty.trim_end_matches("_group").ends_with(kind);
            let deduced = ty == "auto" && self.str_of(declarator).ends_with(&format!("this_{kind}()"));
            let is_pointer = self.str_of(declarator).starts_with('*');
            ((spelt || deduced) && !is_pointer).then_some(name)
        })
    }

    /// The statement at `offset`, if it is a block barrier and nothing else.
    pub(crate) fn barrier_statement(&self, offset: usize) -> Option<Node<'_>> {
        let statement = statement_of(self.node_at(offset))?;
        let compact: String = self.str_of(statement).split_whitespace().collect();
        BARRIER_STATEMENT.is_match(&compact).then_some(statement)
    }

    pub fn is_barrier_statement(&self, offset: usize) -> bool {
        self.barrier_statement(offset).is_some()
    }

    /// Puts `__syncwarp()` in place of the barrier statement at `offset`.
    pub fn weaken_barrier(&self, offset: usize) -> Option<Edit> {
        let statement = self.barrier_statement(offset)?;
        Some(Edit::replace(statement.byte_range(), self.spelling(Barrier::Warp(u32::MAX), offset)))
    }

    /// Takes out the barrier statement at `offset`, with its line and trailing comment when it has them to itself.
    pub fn remove_barrier(&self, offset: usize) -> Option<Edit> {
        let statement = self.barrier_statement(offset)?;
        let range = statement.byte_range();
        let labelled = previous(statement).is_some_and(|before| before.kind() == ":");
        if is_body(statement) {
            return Some(Edit::replace(range, "{}"));
        } else if labelled && statement.next_named_sibling().is_none() {
            return Some(Edit::replace(range, ";"));
        }
        let bytes = &self.text.bytes;
        let range = match (self.text.starts_line(range.start), self.end_of_trailing_comments(range.end)) {
            (true, Some(end)) => {
                let (first, last) = (self.text.line_of(range.start), self.text.line_of(end));
                let blank = |line: u32| self.text.line(line).trim_ascii().is_empty();
                // Two blank lines would otherwise meet, or one would be left before the closing brace.
                let spare =
                    first > 1 && blank(first - 1) && (blank(last + 1) || self.text.line(last + 1).trim_ascii() == b"}");
                self.text.line_range(first - u32::from(spare)).start..self.text.line_range(last).end
            }
            (true, None) => range.start..bytes.len() - bytes[range.end..].trim_ascii_start().len(),
            (false, _) => bytes[..range.start].trim_ascii_end().len()..range.end,
        };
        Some(Edit::replace(range, ""))
    }
}
