//! Restructurings that open a gap for a barrier where the source has none.
//!
//! Each one is a single step that keeps what every thread computes, and adds no plain barrier itself. The caller
//! compiles the result and asks again, so steps compose: a guarded statement is split, then its guard is cut, then
//! the loop around it gets a shared trip count. What a step may repeat, move or retype is decided by clang's
//! [`Semantics`], and a step that cannot be shown to keep the meaning is refused with an [`Obstacle`].

mod code;
mod counters;
mod cut;
mod effects;
mod expressions;
mod jumps;
mod locals;
mod loops;
mod separation;
mod split;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use tree_sitter::Node;

use self::code::Code;
use crate::macros::Shape;
use crate::semantics::Unknown;
use crate::syntax::{
    ancestors, children, descendants, field, function_of, holds, is_body, is_loop, jump_target, outermost_function,
    statement_of, words,
};
use crate::{Edit, Semantics, Site, Source};

/// A point that all the threads of a block have to reach together.
#[derive(Clone, Copy, Debug)]
pub enum Stop<'a> {
    Gap(&'a Site),
    /// The statement at this offset, which does nothing but wait.
    Barrier(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    SplitStatement,
    SplitBranch,
    LiftBarrier,
    ShareTripCount,
    GuardJump(&'static str),
}

#[derive(Clone, Debug)]
pub struct Change {
    pub step: Step,
    /// The start of the statement that the step is about.
    pub at: usize,
    pub edit: Edit,
}

/// Why the text cannot be restructured, as the end of a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Obstacle(&'static str);

type Attempt<T> = Result<T, Obstacle>;

const UNREADABLE: Obstacle = Obstacle("the code there comes from a macro or could not be parsed");
const CONDITIONAL: Obstacle = Obstacle("an `#if` stands in the code that would have to change");

/// Makes changes to one file that can be applied together if their edits do not overlap.
pub struct Restructurer<'a> {
    source: &'a Source,
    semantics: &'a dyn Semantics,
    /// The names that the changes so far declare, each with its scope.
    declared: Vec<(String, Range<usize>)>,
    temporaries: Vec<split::Temporary>,
    /// Whether a declaration can move ahead of a branch, by the ids of both.
    movable: RefCell<BTreeMap<(usize, usize), bool>>,
}

/// A stop within its list of statements, or beside the body that stands for one.
#[derive(Clone, Copy)]
struct Position<'a> {
    list: Node<'a>,
    /// How many statements come before it.
    index: usize,
    is_barrier: bool,
}

impl<'a> Restructurer<'a> {
    /// Without a compiler: it makes only the steps that need no types and no effects.
    pub fn new(source: &'a Source) -> Restructurer<'a> {
        Restructurer::with(source, &Unknown)
    }

    pub fn with(source: &'a Source, semantics: &'a dyn Semantics) -> Restructurer<'a> {
        Restructurer { source, semantics, declared: Vec::new(), temporaries: Vec::new(), movable: RefCell::default() }
    }

    /// One step towards all threads reaching `stop`. `deciders` are the offsets of the branches that may send only
    /// some of them there. Those of `others` that lie in the same branch are served too.
    pub fn hoisting(&mut self, stop: Stop, deciders: &[usize], others: &[Stop]) -> Attempt<Change> {
        let position = self.position(stop)?;
        let others: Vec<Position> = others.iter().filter_map(|&other| self.position(other).ok()).collect();
        let controls = deciders.iter().map(|&at| statement_of(self.source.node_at(at)).ok_or(UNREADABLE));
        let controls: Vec<Node> = controls.collect::<Attempt<_>>()?;
        let encloses = |control: Node| control != position.list && holds(control, position.list);
        let outermost = ancestors(position.list).filter(|&node| encloses(node) && controls.contains(&node)).last();

        let jumps = controls.iter().filter(|&&control| !encloses(control)).flat_map(|&control| descendants(control));
        let skipping = jumps.filter_map(|jump| Some((jump, jump_target(jump).filter(|&to| holds(to, position.list))?)));
        // A jump out of something that is itself divergent has to wait until that has been dealt with.
        let skipping = skipping.filter(|&(_, to)| outermost.is_none_or(|outer| holds(to, outer)));
        match (skipping.max_by_key(|(jump, to)| (to.byte_range().len(), jump.start_byte())), outermost) {
            (Some((jump, _)), _) => self.guarding_jump(jump),
            (None, Some(control)) if is_loop(control) => self.sharing_trip_count(control),
            (None, Some(control)) => self.cutting_towards(control, position, &others),
            (None, None) => Err(UNREADABLE),
        }
    }

    /// Opens a gap between two accesses of one function that no gap separates. `first` runs first in lockstep.
    /// A statement is split only if `may_split`.
    pub fn parting(&mut self, first: usize, second: usize, may_split: bool) -> Attempt<Change> {
        let (earlier, later) = (self.source.node_at(first), self.source.node_at(second));
        let function = function_of(earlier).ok_or(UNREADABLE)?;
        if self.source.host_may_run(function) {
            return Err(Obstacle("the function also runs on the host"));
        }
        let common = ancestors(earlier).find(|&node| holds(node, later));
        let common =
            common.and_then(|node| if node.kind() == "compound_statement" { Some(node) } else { statement_of(node) });
        let common = common.ok_or(UNREADABLE)?;
        let within = |name, node| field(common, name).is_some_and(|part| holds(part, node));
        match common.kind() {
            "expression_statement" if may_split => self.splitting(common, earlier),
            "if_statement" if within("condition", earlier) && !within("condition", later) => {
                self.naming_condition(common)
            }
            "if_statement" if within("consequence", earlier) && within("alternative", later) => {
                self.parting_arms(common)
            }
            "compound_statement" => {
                let between = descendants(common).filter(|node| (first..second).contains(&node.start_byte()));
                let jump = between.filter(|&jump| jump_target(jump).is_some_and(|to| holds(to, later))).last();
                self.guarding_jump(
                    jump.ok_or(Obstacle("the two threads take paths that do not meet between the accesses"))?,
                )
            }
            _ => Err(Obstacle("both accesses are part of one statement that cannot be split")),
        }
    }

    /// Whether the accesses stand in the first and the second arm of one `if`.
    pub fn are_in_two_arms(&self, first: usize, second: usize) -> bool {
        self.branch_between(first, second).is_some()
    }

    /// Moves the first arm of an `if`, from the access at `read` on, behind the second arm, which holds `write`.
    pub fn deferring(&mut self, read: usize, write: usize) -> Attempt<Change> {
        let branch = self.branch_between(read, write).ok_or(UNREADABLE)?;
        self.deferring_from(branch, self.source.node_at(read))
    }

    fn branch_between(&self, first: usize, second: usize) -> Option<Node<'a>> {
        let parts = |branch: &Node| match arms(*branch)[..] {
            [one, other] => one.byte_range().contains(&first) && other.byte_range().contains(&second),
            _ => false,
        };
        ancestors(self.source.node_at(first)).filter(|node| node.kind() == "if_statement").find(parts)
    }

    fn position(&self, stop: Stop) -> Attempt<Position<'a>> {
        let (list, offset) = match stop {
            Stop::Gap(site) => {
                let inner = self.source.node_at(site.list.start);
                let list = ancestors(inner).filter(|node| node.byte_range() == site.list).last();
                (list.ok_or(UNREADABLE)?, site.offset)
            }
            Stop::Barrier(offset) => {
                let statement = statement_of(self.source.node_at(offset)).ok_or(UNREADABLE)?;
                let is_call = |node: &Node| matches!(node.kind(), "call_expression" | "identifier");
                if statement.kind() != "expression_statement" || !children(statement).iter().all(is_call) {
                    return Err(Obstacle("the barrier is part of a larger statement"));
                }
                let list = if is_body(statement) { Some(statement) } else { statement.parent() };
                (list.ok_or(UNREADABLE)?, statement.start_byte())
            }
        };
        let index = statements(list).iter().filter(|statement| statement.end_byte() <= offset).count();
        Ok(Position { list, index, is_barrier: matches!(stop, Stop::Barrier(_)) })
    }

    /// Refuses text whose meaning the tree does not show.
    fn check_readable(&self, node: Node, range: Range<usize>) -> Attempt<()> {
        let inside = || descendants(node).filter(|inner| range.contains(&inner.start_byte()));
        if inside().any(|inner| inner.has_error() || inner.kind() == "function_definition") {
            Err(UNREADABLE)
        } else if self.source.has_conditional(range.clone()) {
            Err(CONDITIONAL)
        } else if self.has_directive(range.clone()) {
            Err(Obstacle("a `#define` or an `#include` stands in the code that would have to change"))
        } else if inside().any(|inner| self.spills(inner)) {
            Err(Obstacle("a macro there expands to more than its place in the text suggests"))
        } else if inside().any(|inner| matches!(inner.kind(), "goto_statement" | "labeled_statement")) {
            Err(Obstacle("a `goto` or a label stands in the code that would have to change"))
        } else {
            Ok(())
        }
    }

    fn has_directive(&self, range: Range<usize>) -> bool {
        let (text, directives) = (&self.source.text, &self.source.parsed().directives);
        (text.line_of(range.start)..=text.line_of(range.end)).any(|line| {
            directives.lines.iter().any(|(lines, _)| *lines.start() == line) && !code::is_pragma(text.line(line))
        })
    }

    /// Whether this is a statement whose macros reach beyond it.
    fn spills(&self, node: Node) -> bool {
        let resists = || is_body(node) && self.source.resists_braces(node.byte_range(), self.semantics.macros());
        node.kind() == "expression_statement" && (self.shape(node) == Shape::Fragment || resists())
    }

    /// The first of `wishes`, or the first of them with a number, that is free to be declared beside `statement`.
    fn fresh_name(&mut self, wishes: &[&str], statement: Node) -> String {
        let function = outermost_function(statement).unwrap_or(statement);
        let scope = scope_of(statement);
        let visible = self.source.in_scope(statement.start_byte());
        let mut used: BTreeSet<String> = visible.iter().filter_map(|&(_, it)| self.name_of(it)).collect();
        let template = function.parent().filter(|parent| parent.kind() == "template_declaration");
        let mut near = vec![scope.clone()];
        near.extend(template.map(|template| template.start_byte()..function.start_byte()));
        let text = &self.source.text;
        let directives = self.source.parsed().directives.lines.iter();
        used.extend(directives.flat_map(|(lines, _)| {
            words(&self.text(text.line_range(*lines.start()).start..text.line_range(*lines.end()).end))
        }));
        let names = descendants(template.unwrap_or(function)).filter(|node| node.kind().ends_with("identifier"));
        let names = names.filter(|node| near.iter().any(|range| range.contains(&node.start_byte())));
        let macros = self.semantics.macros();
        let names = names.map(|node| self.text_of(node)).chain(self.source.inactive_words(scope.clone()));
        used.extend(names.flat_map(|name| macros.words(&name)));

        let numbered = (2..).map(|number| format!("{}{number}", wishes[0]));
        let mut names = wishes.iter().map(|&wish| wish.to_owned()).chain(numbered);
        let is_free = |name: &String| !used.contains(name) && !macros.defines(name) && !self.is_declared(name, &scope);
        let name = names.find(is_free).unwrap_or_default();
        self.declared.push((name.clone(), scope));
        name
    }

    fn is_declared(&self, name: &str, scope: &Range<usize>) -> bool {
        self.declared.iter().any(|(other, range)| other == name && range.start < scope.end && scope.start < range.end)
    }

    fn change(&self, step: Step, about: Node, edit: Edit) -> Attempt<Change> {
        let braces_directive = is_body(about) && self.source.has_conditional(edit.range.clone());
        if braces_directive || self.source.adjoins_fragment(edit.range.clone()) {
            return Err(CONDITIONAL);
        }
        Ok(Change { step, at: about.start_byte(), edit })
    }
}

/// Where a name that is declared beside `statement` could clash.
fn scope_of(statement: Node) -> Range<usize> {
    statement.parent().filter(|_| !is_body(statement)).unwrap_or(statement).byte_range()
}

/// The statements of a block, or the lone statement that stands for one.
fn statements(list: Node) -> Vec<Node> {
    if list.kind() == "compound_statement" { children(list) } else { vec![list] }
}

/// The bodies of an `if` and of its `else`.
fn arms(branch: Node) -> Vec<Node> {
    let otherwise = field(branch, "alternative").and_then(|clause| children(clause).pop());
    field(branch, "consequence").into_iter().chain(otherwise).collect()
}

/// The expression that an `if` or a loop tests, when it declares nothing.
fn condition_of(control: Node) -> Attempt<Node> {
    let clause = field(control, "condition").ok_or(UNREADABLE)?;
    let parts = if control.kind() == "for_statement" { vec![clause] } else { children(clause) };
    match parts[..] {
        [value] if value.kind() != "declaration" => Ok(value),
        _ => Err(Obstacle("the condition declares a variable")),
    }
}
