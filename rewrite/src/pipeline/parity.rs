//! The expressions that may give the parity of the phase to wait for.
//!
//! A short simulation cannot tell a constant from a parity that flips late. So a constant or a loop's counter is only
//! proposed where the text shows that it follows the barrier's phases.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::marks::{Pipeline, Role};
use super::mbarriers::Use;
use super::places::block_of;
use crate::sites::Site;
use crate::syntax::{ancestors, declarators, declared_name, descendants, field, operator, outermost_function};
use crate::text::words;

/// What waiting for the phase before adds to a parity's cost.
const FLIPPED: u32 = 3;

static FLIP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(\^=1|=@\^1|=1\^@|=1-@|=!@|=\(@\+1\)(%2|&1))u?$").expect("a fixed pattern"));

/// A statement such as `phase ^= 1`.
pub(super) struct Flip<'a> {
    pub variable: String,
    /// With its `if`, when that is `is_in_last_stage`.
    pub statement: Node<'a>,
    /// It runs in the last stage of a lap, and so has to follow that stage's wait.
    pub is_in_last_stage: bool,
}

impl<'a> Pipeline<'a> {
    pub(super) fn flips_around(&self, offset: usize) -> Vec<Flip<'a>> {
        let nodes = outermost_function(self.source.node_at(offset)).into_iter().flat_map(descendants);
        let flip = |node: Node<'a>| {
            let variable = self.text(field(node, "left")?);
            let value = self.text(field(node, "right")?).replace(&variable, "@");
            let change: String = format!("{}{value}", operator(node)).split_whitespace().collect();
            let statement = self.statement_at(node.start_byte()).filter(|_| FLIP.is_match(&change))?;
            let branch = ancestors(statement).take(3).find(|it| it.kind() == "if_statement");
            let is_last =
                |it: &Node| field(*it, "condition").is_some_and(|it| self.text(it).replace(' ', "").ends_with("-1)"));
            let guard = branch.filter(is_last);
            Some(Flip { variable, statement: guard.unwrap_or(statement), is_in_last_stage: guard.is_some() })
        };
        nodes.filter(|node| node.kind() == "assignment_expression").filter_map(flip).collect()
    }

    /// With their costs, for a wait at the site on `stage` of the barrier `family`.
    pub(super) fn parities(
        &self,
        (uses, flips): (&[Use], &[Flip]),
        family: &str,
        stage: Option<Node<'a>>,
        site: &Site,
    ) -> Vec<(String, u32)> {
        let flipped = flips.iter().filter(|it| self.means_the_same(&it.variable, it.statement.start_byte(), site));
        let mut found: Vec<(String, u32)> = flipped.map(|it| (it.variable.clone(), 1)).collect();
        found.extend(self.parities_in_scope(site).map(|name| (name, 2)));
        for wait in uses.iter().filter(|it| it.mark.role == Role::Wait && !it.is_cuda_barrier()) {
            let parity = wait.call.rest.first().filter(|it| it.kind() != "number_literal").map(|&it| self.text(it));
            let is_usable = |it: &String| {
                self.share_function(wait.mark.offset, site.next) && self.can_name(it, wait.mark.offset, site)
            };
            found.extend(parity.filter(is_usable).map(|it| (it, if wait.family() == family { 1 } else { 3 })));
        }
        let index = stage.map(|stage| self.definition_of(stage, site));
        let state = index.and_then(|index| Some(self.text(index).strip_suffix("index()")?.to_owned()));
        found.extend(state.map(|state| (format!("{state}phase()"), 0)));
        found.extend(self.counted_parity(index, site).map(|it| (it, 2)));
        for flip in flips.iter().filter(|it| it.is_in_last_stage && it.statement.end_byte() <= site.offset) {
            found.retain(|(parity, _)| {
                *parity != flip.variable || !block_of(flip.statement).byte_range().contains(&site.next)
            });
        }
        for (parity, cost) in &mut found {
            *cost += u32::from(!share_a_word(parity, family));
        }
        let others: Vec<_> = found.iter().map(|(it, cost)| (format!("{} ^ 1", operand(it)), cost + FLIPPED)).collect();
        found.extend(others);
        if self.has_one_phase(uses, family, stage, site) {
            found.extend([("0".to_owned(), 2), ("1".to_owned(), 2 + FLIPPED)]);
        }
        found
    }

    /// Variables that are called a phase or a parity, and the phases of pipeline states.
    fn parities_in_scope(&self, site: &Site) -> impl Iterator<Item = String> {
        self.source.in_scope(site.next).into_iter().filter_map(|(declaration, declarator)| {
            let name = self.text(declared_name(declarator)?);
            let is_named = ["phase", "parity"].iter().any(|word| name.to_lowercase().contains(word));
            match self.text(declaration).contains("PipelineState") {
                true => Some(format!("{name}.phase()")),
                false => is_named.then_some(name),
            }
        })
    }

    /// The initial value of the site's local of that name, or else the expression itself.
    fn definition_of(&self, expression: Node<'a>, site: &Site) -> Node<'a> {
        let local = self.source.local(self.source.bytes_of(expression), site.next);
        match local.map(|(_, declarator)| self.source.values_of(declarator)).as_deref() {
            Some(&[value]) if value.kind() != "number_literal" => value,
            _ => expression,
        }
    }

    /// The lap of a ring whose stage is `step % stages`, or the iteration of the one loop around a single barrier.
    fn counted_parity(&self, index: Option<Node>, site: &Site) -> Option<String> {
        let Some(index) = index else { return Some(format!("{} % 2", self.only_counter(site)?)) };
        let [step, stages] = [field(index, "left")?, field(index, "right")?].map(|it| self.text(it));
        match operator(index) {
            "%" => Some(format!("{step} / {stages} % 2")),
            "&" if stages == "1" => Some(format!("{step} / 2 % 2")),
            _ => None,
        }
    }

    /// The variable that the one loop around the site declares.
    fn only_counter(&self, site: &Site) -> Option<String> {
        let [only] = self.loops_around(site.next)[..] else { return None };
        Some(self.text(declared_name(*declarators(field(only, "initializer")?).first()?)?))
    }

    /// Whether nothing signals the barrier in a loop, or each iteration has a barrier of its own.
    fn has_one_phase(&self, uses: &[Use], family: &str, stage: Option<Node>, site: &Site) -> bool {
        let mut signals = uses.iter().filter(|it| it.family() == family && it.mark.role == Role::Signal);
        let in_no_loop = |offset| self.loops_around(offset).is_empty();
        let is_counter = stage.is_some_and(|stage| Some(self.text(stage)) == self.only_counter(site));
        is_counter || signals.all(|it| in_no_loop(it.mark.offset))
    }
}

fn operand(expression: &str) -> String {
    if expression.contains(' ') { format!("({expression})") } else { expression.to_owned() }
}

/// Whether a parity is named after a barrier, as `mma_phase` is after `mma_barrier`.
fn share_a_word(parity: &str, barrier: &str) -> bool {
    let parts = |text: &str| -> Vec<String> {
        let all = words(text).flat_map(|word| word.split('_')).map(str::to_lowercase);
        all.filter(|part| part.len() > 1 && !part.contains("bar")).collect()
    };
    parts(parity).iter().any(|part| parts(barrier).contains(part))
}
