//! Lifts the locals that a cut would separate from their uses.
//!
//! A declaration that any thread can run moves ahead of the branch as it is. Of any other, only the variable moves,
//! and an assignment stays. A local whose address is kept has to live as long as before, so it is lifted too.

use tree_sitter::Node;

use super::code::{Code, encode};
use super::expressions::{layers, mentions};
use super::obstacle::{Attempt, Obstacle};
use super::restructurer::Restructurer;
use super::statements::{scope_of, statements};
use crate::edit::Edit;
use crate::macros::Shape;
use crate::semantics::Local;
use crate::syntax::{declarators, declared_name, descendants, field, holds, is_body, statement_of};

#[derive(Default)]
pub struct Lifted<'a> {
    /// To stand ahead of the branch.
    pub declarations: Code,
    /// To the text of the arms.
    pub edits: Vec<Edit>,
    /// The statements that leave nothing behind.
    pub moved: Vec<Node<'a>>,
}

fn is_declaration(node: Node) -> bool {
    matches!(node.kind(), "declaration" | "type_definition" | "alias_declaration")
}

pub fn declared_names(declaration: Node) -> Vec<Node> {
    let names =
        declarators(declaration).into_iter().filter(|_| is_declaration(declaration)).flat_map(
            |declarator| match layers(declarator).find(|layer| layer.kind() == "structured_binding_declarator") {
                Some(bindings) => mentions(bindings).collect(),
                None => Vec::from_iter(declared_name(declarator).or_else(|| layers(declarator).last())),
            },
        );
    names.chain(field(declaration, "name")).collect()
}

/// Whether a statement may declare names that [`declared_names`] does not list. `shape` is that of its macros.
pub fn may_declare_unseen(statement: Node, shape: Shape) -> bool {
    match statement.kind() {
        "expression_statement" => shape >= Shape::Declaration,
        "static_assert_declaration" | "for_range_loop" => false,
        _ if is_declaration(statement) => {
            field(statement, "type").is_some_and(|ty| descendants(ty).any(|part| part.kind() == "enumerator"))
        }
        kind => !kind.ends_with("_statement"),
    }
}

impl<'a> Restructurer<'a> {
    /// `starts` are the indices of the statements of `arm` that will start a scope of their own.
    pub(super) fn lift_locals(
        &mut self,
        branch: Node<'a>,
        arm: Node<'a>,
        starts: &[usize],
        lifted: &mut Lifted<'a>,
    ) -> Attempt<()> {
        let all = statements(arm);
        let Some(&last_start) = starts.iter().filter(|&&start| start < all.len()).max() else { return Ok(()) };
        if self.destroys_from_before(arm, all[last_start].start_byte()) {
            return Err(Obstacle::LocalDestructor);
        } else if all[..last_start].iter().any(|&it| may_declare_unseen(it, self.shape(it))) {
            return Err(Obstacle::HiddenDeclaration);
        }
        let mut chosen: Vec<usize> = Vec::new();
        for (index, &statement) in all[..last_start].iter().enumerate().rev().filter(|(_, it)| is_declaration(**it)) {
            let next_scope = starts.iter().copied().filter(|&start| start > index).min().unwrap_or(last_start);
            let is_used_ahead = |user: Node<'a>| {
                let parts = if self.is_movable(user, branch) { vec![user] } else { self.type_parts(user) };
                self.is_used(statement, &parts)
            };
            if self.is_used(statement, &all[next_scope..])
                || chosen.iter().any(|&user| is_used_ahead(all[user]))
                || self.escapes(statement, &declared_names(statement), arm)
            {
                chosen.push(index);
            }
        }
        let mut renames = Vec::new();
        for &index in chosen.iter().rev() {
            for name in declared_names(all[index]) {
                renames.extend(self.rename_if_needed(name, &all[index..], branch)?);
            }
            let declaration = all[index];
            if self.is_movable(declaration, branch) {
                let range = declaration.start_byte()..self.end_of(declaration);
                lifted.declarations.push(self.code(range, declaration.start_byte(), &renames));
                lifted.edits.push(self.delete_statement(declaration));
                lifted.moved.push(declaration);
            } else {
                let (variables, assignments) = self.split_initialisers(declaration, branch, &renames)?;
                lifted.declarations.push(variables);
                lifted.edits.push(Edit::replace(declaration.byte_range(), encode(&assignments)));
            }
        }
        lifted.edits.extend(renames);
        Ok(())
    }

    /// The parts of a declaration that go with its variables when they are separated from their initialisers.
    fn type_parts(&self, declaration: Node<'a>) -> Vec<Node<'a>> {
        let shapes = declarators(declaration)
            .into_iter()
            .map(|it| field(it, "value").and(field(it, "declarator")).unwrap_or(it));
        field(declaration, "type").into_iter().chain(shapes).collect()
    }

    fn is_used(&self, declaration: Node, users: &[Node<'a>]) -> bool {
        let names: Vec<String> = declared_names(declaration).into_iter().map(|name| self.text_of(name)).collect();
        users.iter().flat_map(|&user| mentions(user)).any(|usage| {
            names.iter().any(|name| self.may_name(usage, name))
                && self.local(usage).is_none_or(|(own, _)| own.start_byte() <= declaration.start_byte())
        })
    }

    /// Whether the code has its value already ahead of `branch`, but for the counter of the loop `own`.
    pub(super) fn is_known_outside(&self, code: Node, branch: Node<'a>, own: Option<Node>) -> bool {
        let counter = own.and_then(|own| field(own, "initializer"));
        let declarations =
            self.names_in(code).into_iter().filter_map(|name| self.source.local(&encode(&name), code.start_byte()));
        let mut inner = declarations.map(|(it, _)| it).filter(|&it| holds(branch, it) && Some(it) != counter);
        let is_own = |local: &Local| counter.into_iter().chain([code]).any(|it| self.belongs_to(local, it));
        let mut read = self.locals_read(code).into_iter().filter(|local| !is_own(local));
        read.all(|local| !self.changes(&[branch], &local)) && inner.all(|it| self.is_movable(it, branch))
    }

    fn is_movable(&self, declaration: Node, branch: Node<'a>) -> bool {
        let known = self.movable.borrow().get(&(declaration.id(), branch.id())).copied();
        known.unwrap_or_else(|| {
            let is_static = self.specifiers(declaration).iter().any(|word| word == "constexpr" || word == "static");
            let is_movable = is_static
                || declaration.kind() != "declaration"
                || (self.can_speculate(declaration) && self.is_known_outside(declaration, branch, None));
            self.movable.borrow_mut().insert((declaration.id(), branch.id()), is_movable);
            is_movable
        })
    }

    /// Gives a local another name if its own would clash or hide something once it stands ahead of `branch`.
    fn rename_if_needed(&mut self, name: Node, own_scope: &[Node<'a>], branch: Node<'a>) -> Attempt<Vec<Edit>> {
        let (old, scope) = (self.text_of(name), scope_of(branch));
        let around = branch.parent().filter(|_| !is_body(branch)).unwrap_or(branch);
        let is_own =
            |usage: Node| usage.start_byte() >= name.start_byte() && own_scope.iter().any(|&it| holds(it, usage));
        let mut elsewhere = mentions(around).filter(|&usage| self.may_name(usage, &old) && !is_own(usage));
        // What an inner block declares for itself is not affected.
        let is_inner = |usage: Node| {
            let declaration = self
                .local(usage)
                .map(|(it, _)| it)
                .or_else(|| statement_of(usage).filter(|&it| declared_names(it).contains(&usage)));
            declaration.is_some_and(|it| holds(around, it) && it.parent() != Some(around))
        };
        let visible = self.source.in_scope(branch.start_byte());
        let is_visible = visible.into_iter().any(|(_, declarator)| self.name_of(declarator).as_ref() == Some(&old));
        let is_in_other_builds = self.source.inactive_words(scope.clone()).any(|word| word == old);
        if !is_visible && !is_in_other_builds && !self.is_declared(&old, &scope) && elsewhere.all(is_inner) {
            self.declared.push((old, scope));
            return Ok(Vec::new());
        }
        let new = self.fresh_name(&[&old], branch);
        let uses = own_scope.iter().flat_map(|&it| mentions(it)).filter(|&it| is_own(it) && self.may_name(it, &old));
        uses.map(|usage| match self.text_of(usage) == old {
            true => Ok(Edit::replace(usage.byte_range(), encode(&new))),
            false => Err(Obstacle::MacroUsesLocal),
        })
        .collect()
    }
}
