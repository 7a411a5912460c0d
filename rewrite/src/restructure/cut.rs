//! Cuts a branch into several with the same condition, so that what stood at the cuts lies outside it.

use tree_sitter::Node;

use super::code::encode;
use super::expressions::unwrapped;
use super::locals::Lifted;
use super::{Attempt, Change, Code, Obstacle, Position, Restructurer, Step, UNREADABLE};
use super::{arms, condition_of, holds, statements};
use crate::Edit;
use crate::syntax::{field, is_loop};

/// A longer condition gets a name and is not repeated.
const SHORT_CONDITION: usize = 48;
const FLAG_NAMES: [&str; 3] = ["active", "selected", "taken"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cut {
    Gap,
    Barrier,
    /// A loop, a block or a uniform branch that all threads enter, with the guard moved into its body.
    Enter,
}

/// The cuts of one arm in order, each with the index of its statement.
type Cuts = Vec<(usize, Cut)>;

/// The statements from one index up to another, or to the end of the arm.
type Segment = (usize, Option<usize>);

/// How each piece of the branch tests its condition.
struct Test {
    /// The statement that names the condition, if it needs a name.
    naming: Code,
    header: Code,
    /// The conditions of the two arms.
    of_arm: [String; 2],
}

impl<'a> Restructurer<'a> {
    /// One step that brings `position` nearer to the outside of `branch`.
    pub(super) fn cutting_towards(
        &mut self,
        branch: Node<'a>,
        position: Position,
        others: &[Position],
    ) -> Attempt<Change> {
        match branch.kind() {
            "if_statement" => {}
            "switch_statement" => return Err(Obstacle("a `switch` cannot be cut in two")),
            _ => return Err(UNREADABLE),
        }
        let arms = arms(branch);
        let arm = arms.iter().position(|&arm| holds(arm, position.list)).ok_or(UNREADABLE)?;
        let mut cuts = [Cuts::new(), Cuts::new()];
        if arms[arm] == position.list {
            for (cuts, &arm) in cuts.iter_mut().zip(&arms) {
                let here = others.iter().chain([&position]).filter(|other| other.list == arm);
                cuts.extend(here.map(|other| (other.index, if other.is_barrier { Cut::Barrier } else { Cut::Gap })));
                cuts.sort();
                cuts.dedup();
            }
            let step = if position.is_barrier { Step::LiftBarrier } else { Step::SplitBranch };
            return self.cutting(branch, cuts, step);
        }
        let inner = statements(arms[arm]);
        let index = inner.iter().position(|&statement| holds(statement, position.list)).ok_or(UNREADABLE)?;
        if !self.can_enter(inner[index], branch) {
            return match is_loop(inner[index]) {
                true => Err(Obstacle("the threads outside the branch cannot run the loop that is inside it")),
                false => self.cutting_towards(inner[index], position, others),
            };
        }
        cuts[arm].push((index, Cut::Enter));
        self.cutting(branch, cuts, if position.is_barrier { Step::LiftBarrier } else { Step::SplitBranch })
    }

    /// `if (c) A else B` becomes `if (c) A` and `if (!c) B`.
    pub(super) fn parting_arms(&mut self, branch: Node<'a>) -> Attempt<Change> {
        let end = arms(branch).first().map_or(0, |&arm| statements(arm).len());
        self.cutting(branch, [vec![(end, Cut::Gap)], Cuts::new()], Step::SplitBranch)
    }

    /// Evaluates the condition in a statement of its own.
    pub(super) fn naming_condition(&mut self, branch: Node<'a>) -> Attempt<Change> {
        let condition = condition_of(branch)?;
        if unwrapped(condition).kind() == "identifier" && self.is_steady(condition) {
            return Err(UNREADABLE);
        }
        let (naming, name) = self.naming(condition, branch);
        let edits = [Edit::replace(condition.byte_range(), encode(&name))];
        let end = self.end_of(branch);
        let code = self.code(branch.start_byte()..end, branch.start_byte(), &edits);
        self.change(Step::SplitStatement, branch, self.replacing(branch, end, naming, code))
    }

    fn naming(&mut self, condition: Node, branch: Node) -> (Code, String) {
        let name = self.fresh_name(&FLAG_NAMES, branch);
        let value =
            if condition.kind() == "comma_expression" { self.operand(condition) } else { self.text_of(condition) };
        (Code::line(format!("const bool {name} = {value};")), name)
    }

    /// Whether the threads that skip `branch` can run the header of `inner` as well.
    fn can_enter(&self, inner: Node<'a>, branch: Node<'a>) -> bool {
        match inner.kind() {
            "compound_statement" => true,
            "for_statement" => self.counter(inner).is_some_and(|counter| {
                counter
                    .inputs()
                    .all(|input| self.is_steady(input) && self.is_known_outside(input, branch, counter.name))
            }),
            "if_statement" => {
                field(inner, "alternative").is_none()
                    && condition_of(inner).is_ok_and(|condition| {
                        self.is_steady(condition)
                            && !self.varies(condition)
                            && self.is_known_outside(condition, branch, branch)
                    })
            }
            _ => false,
        }
    }

    fn cutting(&mut self, branch: Node<'a>, cuts: [Cuts; 2], step: Step) -> Attempt<Change> {
        self.check_readable(branch, branch.byte_range())?;
        let arms = arms(branch);
        let segments = cuts.each_ref().map(segments);
        // Barriers of the two arms are one and the same. Otherwise the first arm ends before the second starts.
        let merges = cuts.iter().flatten().all(|&(_, cut)| cut == Cut::Barrier);
        let first_piece = [0, if merges { 0 } else { cuts[0].len() }];
        let pieces = (0..arms.len()).map(|arm| first_piece[arm] + segments[arm].len()).max().unwrap_or(1);
        let segment_in = |piece: usize, arm: usize| {
            let (from, to) = *segments[arm].get(piece.checked_sub(first_piece[arm])?)?;
            let all = statements(*arms.get(arm)?);
            Some(((from, to), all[from..to.unwrap_or(all.len())].to_vec()))
        };
        let cut_after = |piece: usize, arm: usize| cuts[arm].get(piece.checked_sub(first_piece[arm])?).copied();

        let mut lifted = Lifted::default();
        for (arm, cuts) in arms.iter().zip(&cuts) {
            let starts = cuts.iter().flat_map(|&(index, cut)| [index, index + usize::from(cut != Cut::Gap)]);
            self.lift_locals(branch, *arm, &starts.collect::<Vec<_>>(), &mut lifted)?;
        }
        let in_piece = |piece| (0..2).filter_map(move |arm| segment_in(piece, arm)).flat_map(|(_, nodes)| nodes);
        let enters = cuts.iter().flatten().any(|&(_, cut)| cut == Cut::Enter);
        let last_test = (0..pieces).rfind(|&piece| in_piece(piece).next().is_some()).unwrap_or(0);
        let before_last_test: Vec<Node> =
            if enters { arms.clone() } else { (0..last_test).flat_map(in_piece).collect() };
        let test = self.test(branch, &before_last_test, last_test > 0 || enters)?;

        let mut code = Code::default();
        for piece in 0..pieces {
            let mut bodies = [None, None];
            for (arm, body) in bodies.iter_mut().enumerate() {
                let Some(((from, to), nodes)) = segment_in(piece, arm) else { continue };
                if nodes.iter().any(|node| !lifted.moved.contains(node)) {
                    *body = Some(self.run(arms[arm], from, to, &lifted.edits));
                }
            }
            code.push(match bodies {
                [Some(first), Some(second)] => {
                    let first = self.block(test.header.clone(), first, branch);
                    self.block(self.followed_by(first, "else", branch), second, branch)
                }
                [Some(first), None] => self.block(test.header.clone(), first, branch),
                [None, Some(second)] => self.guarded(&test.of_arm[1], second, branch),
                [None, None] => Code::default(),
            });
            match (0..arms.len()).find_map(|arm| Some((arm, cut_after(piece, arm)?))) {
                Some((arm, (index, Cut::Barrier))) => code.push(self.run(arms[arm], index, Some(index + 1), &[])),
                Some((arm, (index, Cut::Enter))) => {
                    code.push(self.entering(arms[arm], index, &test.of_arm[arm], &lifted.edits))
                }
                _ => {}
            }
        }
        let before = test.naming.then(lifted.declarations);
        self.change(step, branch, self.replacing(branch, branch.end_byte(), before, code))
    }

    /// `between` runs ahead of the last test. `is_deferred` if any test comes after a cut.
    fn test(&mut self, branch: Node<'a>, between: &[Node], is_deferred: bool) -> Attempt<Test> {
        let condition = condition_of(branch)?;
        let is_short = condition.byte_range().len() <= SHORT_CONDITION || between.is_empty();
        if !is_deferred || (is_short && self.survives(condition, between)) {
            let header = self.header_of(branch, arms(branch)[0], &[]);
            return Ok(Test {
                naming: Code::default(),
                header,
                of_arm: [self.text_of(condition), self.negation(condition)],
            });
        }
        let (naming, name) = self.naming(condition, branch);
        Ok(Test { naming, header: self.header("if", &name, branch), of_arm: [name.clone(), format!("!{name}")] })
    }

    /// A statement of an arm, with the arm's condition moved into its body.
    fn entering(&self, arm: Node, index: usize, condition: &str, edits: &[Edit]) -> Code {
        let inner = statements(arm)[index];
        let body = field(inner, "body").or(field(inner, "consequence")).unwrap_or(inner);
        let header = if body == inner { Code::default() } else { self.header_of(inner, body, edits) };
        let guarded = self.guarded(condition, self.run(body, 0, None, edits), inner);
        self.above(arm, index).then(self.block(header, guarded, inner))
    }
}

fn segments(cuts: &Cuts) -> Vec<Segment> {
    let starts = std::iter::once(0).chain(cuts.iter().map(|&(index, cut)| index + usize::from(cut != Cut::Gap)));
    starts.zip(cuts.iter().map(|&(index, _)| Some(index)).chain([None])).collect()
}
