//! Lifts the locals that a cut would part from their uses.
//!
//! A declaration that any thread can run moves ahead of the branch as it is. Of any other, only the variable moves,
//! and an assignment stays.

use tree_sitter::Node;

use super::code::encode;
use super::expressions::{is_aliased, is_integer, layers, variables};
use super::{Attempt, Code, Obstacle, Restructurer, holds, scope_of, statements};
use crate::Edit;
use crate::syntax::{children, declarators, declared_name, descendants, field, is_body};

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

fn declared_names(declaration: Node) -> Vec<Node> {
    let name = |declarator| declared_name(declarator).or_else(|| layers(declarator).last());
    declarators(declaration).into_iter().filter_map(name).chain(field(declaration, "name")).collect()
}

fn mentions(node: Node) -> impl Iterator<Item = Node> {
    descendants(node).filter(|inner| matches!(inner.kind(), "identifier" | "type_identifier"))
}

fn has_layer(declaration: Node, kind: &str) -> bool {
    declarators(declaration).into_iter().flat_map(layers).any(|layer| layer.kind() == kind)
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
        let mut chosen: Vec<usize> = Vec::new();
        let mut pointer_crosses = false;
        for (index, &statement) in all.iter().enumerate().rev().filter(|(_, statement)| is_declaration(**statement)) {
            let Some(&next_scope) = starts.iter().find(|&&start| start > index) else { continue };
            let uses = |users: &[Node<'a>]| self.uses_of(statement, users);
            let lifted_users: Vec<Node> = chosen.iter().map(|&user| all[user]).collect();
            let needed_ahead = |user: &Node<'a>| self.is_movable(*user, branch) || statement.kind() != "declaration";
            let may_be_pointed_at = has_layer(statement, "array_declarator") || uses(&all).into_iter().any(is_aliased);
            if !uses(&all[next_scope.min(all.len())..]).is_empty()
                || !uses(&lifted_users.into_iter().filter(needed_ahead).collect::<Vec<_>>()).is_empty()
                || (pointer_crosses && may_be_pointed_at)
            {
                pointer_crosses |= has_layer(statement, "pointer_declarator");
                chosen.push(index);
            }
        }
        let mut renames = Vec::new();
        for &index in chosen.iter().rev() {
            for name in declared_names(all[index]) {
                renames.extend(self.renaming(name, &all[index..], branch));
            }
            let declaration = all[index];
            if self.is_movable(declaration, branch) {
                let range = declaration.start_byte()..self.end_of(declaration);
                lifted.declarations.push(self.code(range, declaration.start_byte(), &renames));
                lifted.edits.push(self.dropping(declaration));
                lifted.moved.push(declaration);
            } else {
                let (variables, assignments) = self.separating(declaration, &renames)?;
                lifted.declarations.push(variables);
                lifted.edits.push(Edit::replace(declaration.byte_range(), encode(&assignments)));
            }
        }
        lifted.edits.extend(renames);
        Ok(())
    }

    fn uses_of(&self, declaration: Node, users: &[Node<'a>]) -> Vec<Node<'a>> {
        let names: Vec<String> = declared_names(declaration).into_iter().map(|name| self.text_of(name)).collect();
        let named = users.iter().flat_map(|&user| mentions(user)).filter(|&usage| names.contains(&self.text_of(usage)));
        named
            .filter(|&usage| self.local(usage).is_none_or(|(own, _)| own.start_byte() <= declaration.start_byte()))
            .collect()
    }

    /// Whether the expression, but for the variable `own`, has its value already ahead of `branch`.
    pub(super) fn is_known_outside(&self, expression: Node, branch: Node<'a>, own: Node) -> bool {
        variables(expression).filter(|&variable| self.text_of(variable) != self.text_of(own)).all(|variable| {
            let inner = self.local(variable).map(|(declaration, _)| declaration).filter(|&it| holds(branch, it));
            !self.changes(&[branch], variable) && inner.is_none_or(|declaration| self.is_movable(declaration, branch))
        })
    }

    fn is_movable(&self, declaration: Node, branch: Node<'a>) -> bool {
        let is_static = self.specifiers(declaration).iter().any(|word| word == "constexpr" || word == "static");
        let mut values = declarators(declaration).into_iter().filter_map(|it| Some((it, field(it, "value")?)));
        is_static
            || values.all(|(declarator, value)| {
                // A reference takes the address of an element and does not read it.
                let binds = layers(declarator).any(|layer| layer.kind() == "reference_declarator");
                let parts = if binds && value.kind() == "subscript_expression" { children(value) } else { vec![value] };
                parts.into_iter().all(|part| self.is_steady(part) && self.is_known_outside(part, branch, declaration))
            })
    }

    /// The variables of a declaration with a neutral value, and the assignments that take its place.
    fn separating(&self, declaration: Node, renames: &[Edit]) -> Attempt<(Code, String)> {
        let unliftable = Obstacle("a reference, an array or an object with a constructor would cross the barrier");
        let (mut variables, mut assignments) = (Code::default(), Vec::new());
        let written = field(declaration, "type").map(|ty| self.edited(ty.byte_range(), renames)).ok_or(unliftable)?;
        for declarator in declarators(declaration) {
            let (value, name) = (field(declarator, "value"), declared_name(declarator).ok_or(unliftable)?);
            let shape = field(declarator, "declarator").filter(|_| value.is_some()).unwrap_or(declarator);
            let stars = layers(shape).filter(|layer| layer.kind() == "pointer_declarator").count();
            let qualifiers =
                self.specifiers(declaration).into_iter().filter(|word| word == "const" || word == "volatile");
            let qualifiers: String = qualifiers.filter(|_| stars > 0).map(|word| word + " ").collect();
            let Some(value) = value else {
                variables
                    .push(Code::line(format!("{qualifiers}{written} {};", self.edited(shape.byte_range(), renames))));
                continue;
            };
            if layers(shape).count() != stars + 1 || matches!(value.kind(), "argument_list" | "lambda_expression") {
                return Err(unliftable);
            }
            let (name, text) = (self.edited(name.byte_range(), renames), self.edited(value.byte_range(), renames));
            let (ty, stars) = match written.as_str() {
                "auto" => (self.value_type(value).unwrap_or_else(|| format!("std::decay_t<decltype({text})>")), 0),
                _ => (format!("{qualifiers}{written}"), stars),
            };
            let neutral = match ty.as_str() {
                _ if stars > 0 => " = nullptr",
                "bool" => " = false",
                "float" => " = 0.0f",
                "double" => " = 0.0",
                _ if is_integer(&ty) => " = 0",
                _ => "{}",
            };
            variables.push(Code::line(format!("{ty} {}{name}{neutral};", "*".repeat(stars))));
            assignments.push(format!("{name} = {text};"));
        }
        let at = declaration.start_byte();
        Ok((
            variables,
            assignments.join(&(self.source.text.newline_at(at).to_owned() + &self.source.text.indent_at(at))),
        ))
    }

    /// Gives a local another name if its own would clash or hide something once it stands ahead of `branch`.
    fn renaming(&mut self, name: Node, own_scope: &[Node<'a>], branch: Node<'a>) -> Vec<Edit> {
        let (old, scope) = (self.text_of(name), scope_of(branch));
        let around = branch.parent().filter(|_| !is_body(branch)).unwrap_or(branch);
        let is_own = |usage: Node| own_scope.iter().any(|&statement| holds(statement, usage));
        let mut elsewhere = mentions(around).filter(|&usage| self.text_of(usage) == old && !is_own(usage));
        // What an inner block declares for itself is not affected.
        let is_inner = |usage: Node| {
            let declaration = self
                .local(usage)
                .map(|(it, _)| it)
                .or_else(|| crate::syntax::statement_of(usage).filter(|&it| declared_names(it).contains(&usage)));
            declaration.is_some_and(|it| holds(around, it) && it.parent() != Some(around))
        };
        let visible = self.source.in_scope(branch.start_byte());
        let is_visible = visible.into_iter().any(|(_, declarator)| self.name_of(declarator).as_ref() == Some(&old));
        if !is_visible && !self.is_declared(&old, &scope) && elsewhere.all(is_inner) {
            self.declared.push((old, scope));
            return Vec::new();
        }
        let new = self.fresh_name(&[&old], branch);
        let uses =
            own_scope.iter().flat_map(|&statement| mentions(statement)).filter(|&usage| self.text_of(usage) == old);
        uses.map(|usage| Edit::replace(usage.byte_range(), encode(&new))).collect()
    }
}
