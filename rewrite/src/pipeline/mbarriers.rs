//! The `mbarrier`s that a function names, and the stages by which it indexes them.

use tree_sitter::Node;

use super::calls::{Call, Passing};
use super::marks::{Library, Mark, Pipeline, Role};
use crate::sites::Site;
use crate::syntax::{ancestors, descendants, field, operator};

/// One statement's use of a barrier, as in `&full[` `stage` `]`.
pub(super) struct Use<'a> {
    pub mark: Mark,
    pub call: Call<'a>,
    /// The text on each side of the stage. A single barrier has all of its text in the first.
    around: [String; 2],
    pub stage: Option<Node<'a>>,
}

impl Use<'_> {
    /// What all the uses of one barrier, or of one array of them, have in common.
    pub fn family(&self) -> &str {
        self.around[0].trim_start_matches(['&', '*', '(']).trim_end_matches(['[', '+', ' '])
    }

    /// The barrier of another stage, in the form that this use has.
    pub fn at_stage(&self, stage: &str) -> String {
        let is_bare =
            self.around[0].ends_with('[') || stage.chars().all(|it| it.is_alphanumeric() || "_.()".contains(it));
        let stage = if is_bare { stage.to_owned() } else { format!("({stage})") };
        format!("{}{stage}{}", self.around[0], self.around[1])
    }

    pub fn is_cuda_barrier(&self) -> bool {
        self.mark.library == Some(Library::CudaBarrier)
    }
}

impl<'a> Pipeline<'a> {
    /// In the order of the text.
    pub(super) fn barrier_uses(&self) -> Vec<Use<'a>> {
        let marks = self.marks.iter().filter(|mark| matches!(mark.role, Role::Init | Role::Signal | Role::Wait));
        marks.filter_map(|&mark| Some(self.barrier_use(mark, self.call_at(mark.offset)?))).collect()
    }

    fn barrier_use(&self, mark: Mark, call: Call<'a>) -> Use<'a> {
        let (whole, stage) = (call.barrier.byte_range(), stage_of(call.barrier));
        let hole = stage.map_or(whole.end..whole.end, |stage| stage.byte_range());
        let around = [whole.start..hole.start, hole.end..whole.end]
            .map(|part| String::from_utf8_lossy(&self.source.text.bytes[part]).into_owned());
        Use { mark, call, around, stage }
    }

    /// Whether the site can name the barrier of this use, given a stage.
    pub(super) fn is_in_reach(&self, used: &Use, site: &Site) -> bool {
        let class = |offset| ancestors(self.source.node_at(offset)).find(|it| it.kind() == "field_declaration_list");
        let (code, origin) = (used.around.concat(), used.mark.offset);
        let is_near =
            self.share_function(origin, site.next) || class(origin).is_some_and(|it| Some(it) == class(site.next));
        is_near && self.can_name(&code, origin, site)
    }

    /// The stages that the site may mean, likeliest first: those of the barriers near it, and then the subscripts of
    /// the statement at `access`.
    pub(super) fn stages(&self, uses: &[Use<'a>], access: usize, site: &Site) -> Vec<Node<'a>> {
        let mut stages: Vec<Node> =
            uses.iter().filter(|it| it.mark.role != Role::Init).filter_map(|it| it.stage).collect();
        stages.sort_by_key(|stage| (!site.is_near(stage.start_byte()), stage.start_byte().abs_diff(site.next)));
        let subscripts = self.statement_at(access).into_iter().flat_map(descendants).filter(|node| {
            node.kind() == "subscript_expression" && field(*node, "argument").is_some_and(|it| it.kind() != node.kind())
        });
        stages.extend(subscripts.filter_map(subscript));
        stages.retain(|&stage| {
            let has_effect =
                descendants(stage).any(|it| matches!(it.kind(), "update_expression" | "assignment_expression"));
            let origin = stage.start_byte();
            !has_effect && self.share_function(origin, site.next) && self.can_name(&self.text(stage), origin, site)
        });
        // A namesake, as each role's own `stage` is, comes after the variables that are the same.
        stages.sort_by_key(|&stage| !self.means_the_same(&self.text(stage), stage.start_byte(), site));
        let mut seen = std::collections::BTreeSet::new();
        stages.retain(|&stage| seen.insert(self.text(stage)));
        stages
    }

    /// The variables that keep what an arrival on this barrier returned.
    pub(super) fn tokens(&self, uses: &[Use], family: &str, site: &Site) -> Vec<String> {
        let arrivals = uses.iter().filter(|it| it.family() == family && it.mark.role == Role::Signal);
        let token = |arrival: &Use| {
            let keeper = ancestors(arrival.call.barrier).find_map(|node| match node.kind() {
                "assignment_expression" => field(node, "left"),
                "init_declarator" => field(node, "declarator"),
                _ => None,
            })?;
            let (name, end) = (self.text(keeper), self.statement_at(arrival.mark.offset)?.end_byte());
            let is_kept = end <= site.offset && self.source.local(name.as_bytes(), site.next).is_some();
            (is_kept && self.means_the_same(&name, end - 1, site)).then_some(name)
        };
        let mut tokens: Vec<String> = arrivals.filter_map(token).collect();
        tokens.dedup();
        tokens
    }

    /// The wait of a CUTLASS pipeline that goes with this call of it.
    pub(super) fn pipeline_wait(&self, used: &Use, site: &Site) -> Option<String> {
        let Passing::Receiver { arrow, method } = &used.call.passing else { return None };
        let wait = match method.as_str() {
            "consumer_release" | "consumer_wait" => "consumer_wait",
            "producer_commit" | "producer_acquire" | "producer_tail" => "producer_acquire",
            _ => return None,
        };
        let statement =
            format!("{}{arrow}{wait}({});", self.text(used.call.barrier), self.text(*used.call.rest.first()?));
        self.can_name(&statement, used.mark.offset, site).then_some(statement)
    }
}

/// The `s` of `&full[s]`, `full + s` or `address + s * 8`.
fn stage_of(barrier: Node) -> Option<Node> {
    let is_constant = |node: &Node| matches!(node.kind(), "number_literal" | "sizeof_expression");
    descendants(barrier).find_map(|node| match (node.kind(), operator(node)) {
        ("subscript_expression", _) => subscript(node),
        ("binary_expression", "+") => {
            let term = field(node, "right")?;
            let factors = [field(term, "left"), field(term, "right")].into_iter().flatten();
            if operator(term) == "*" { { factors }.find(|it| !is_constant(it)) } else { Some(term) }
        }
        _ => None,
    })
}

fn subscript(node: Node) -> Option<Node> {
    field(node, "indices")?.named_child(0)
}
