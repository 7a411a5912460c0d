//! Registers that one `asm` statement declares and later ones use. Between statements each lives in a private variable.
//!
//! PTX scopes follow the text and not the flow of control, and statements are lowered in the order of the text.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::{Object, Op, Operand, Space, Strength, Ty};

use super::parse::Statement;
use crate::lower::lowering::{LastingRegister, Lowering};

type Variables = BTreeMap<String, (Ty, Operand)>;

/// A predicate takes a byte.
fn stored(ty: Ty) -> Ty {
    if ty == Ty::BOOL { Ty::Int(8) } else { ty }
}

impl Lowering<'_> {
    /// Adds the registers of earlier statements that this one names and does not declare, and gives them.
    pub(super) fn load_lasting_registers(
        &mut self,
        text: &str,
        statements: &[Statement],
        variables: &mut Variables,
    ) -> Vec<LastingRegister> {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let words = BTreeSet::from_iter(words);
        let is_declared =
            |name| statements.iter().any(|it| matches!(it, Statement::Declare(_, all) if all.contains(name)));
        let mut inherited = Vec::new();
        for register @ LastingRegister { name, ty, address } in self.ptx_scopes.iter().flatten().rev() {
            if words.contains(name.trim_start_matches(['%', '$']))
                && !is_declared(name)
                && !variables.contains_key(name)
            {
                let held =
                    self.out.value(Op::Load(stored(*ty), Strength::Plain), stored(*ty), &[Operand::Const(*address)]);
                variables.insert(name.clone(), (*ty, self.out.fit(held, *ty)));
                inherited.push(register.clone());
            }
        }
        inherited
    }

    /// Stores the inherited registers, and those of the statement's own whose scope it leaves open.
    pub(super) fn store_lasting_registers(
        &mut self,
        mut lasting: Vec<LastingRegister>,
        statements: &[Statement],
        variables: &Variables,
    ) {
        // The statement's declarations in the scope where it stands, then in each that it has opened.
        let mut open: Vec<Vec<(Ty, &String)>> = vec![Vec::new()];
        for statement in statements {
            match statement {
                Statement::Open => open.push(Vec::new()),
                Statement::Close if open.len() > 1 => _ = open.pop(),
                Statement::Close => {
                    open[0].clear();
                    self.ptx_scopes.truncate(self.ptx_scopes.len().max(2) - 1);
                }
                Statement::Declare(ty, names) => {
                    open.last_mut().into_iter().for_each(|scope| scope.extend(names.iter().map(|name| (*ty, name))));
                }
                Statement::Label(_) | Statement::Run(_) => {}
            }
        }
        for (depth, declared) in open.into_iter().enumerate() {
            self.ptx_scopes.extend((depth > 0).then(Vec::new));
            for (ty, name) in declared {
                let address = self.add_object(Object::unnamed(name, Space::Local, Some(stored(ty).bytes().into())));
                let register = LastingRegister { name: name.clone(), ty, address };
                self.ptx_scopes.last_mut().into_iter().for_each(|scope| scope.push(register.clone()));
                lasting.push(register);
            }
        }
        for LastingRegister { name, ty, address } in lasting {
            let value = self.out.fit(variables[&name].1, stored(ty));
            self.out.effect(Op::Store(stored(ty), Strength::Plain), &[Operand::Const(address), value]);
        }
    }
}
