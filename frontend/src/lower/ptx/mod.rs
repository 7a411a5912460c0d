//! Reads inline PTX: its registers, predicates and labels here, its instructions in the files beside this.
//!
//! A new instruction that the IR can express takes one file. One that touches memory, orders it or involves other lanes
//! gets an arm in `Reader::effect` ([`effects`]). One that only computes is listed in `COMPUTING`, which gives it an
//! opaque value; for its real value it also gets arms in `modelled_form` and `Reader::bits` ([`arithmetic`]).

mod arithmetic;
mod bulk;
mod effects;
mod images;
mod parse;
mod pasted;
mod products;
mod scopes;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use cufix_ir::{BlockId, Edge, Object, Operand, Reg, Space, Terminator, Ty, Unmodelled};
use rustc_hash::FxHashMap;

use self::parse::{Instruction, Statement};
use super::builder::Builder;
use super::calls::External;
use super::lowering::Lowering;

const RESERVED_BYTES: u64 = 1024;

struct Reader<'a> {
    out: &'a mut Builder,
    variables: BTreeMap<String, (Ty, Operand)>,
    /// Each label's block, with a register for each variable.
    labels: BTreeMap<String, (BlockId, Vec<Reg>)>,
    /// The address of the object that stands for each handle's surface.
    surfaces: FxHashMap<Operand, u64>,
}

impl Lowering<'_> {
    pub(super) fn assembly(&mut self, text: &str, constraints: &str, call: &External) -> Vec<Operand> {
        let mut variables = BTreeMap::new();
        let Some(text) = &self.with_pasted_operands(text, constraints, call) else {
            self.out.unsupported(Unmodelled::Ptx("with a \"C\" operand that is not a constant string".to_owned()));
            return Vec::new();
        };
        if text.contains(Object::RESERVED) {
            let reserved = Object::unnamed("reserved shared memory", Space::Shared, Some(RESERVED_BYTES));
            let reserved = Object { symbol: Object::RESERVED.to_owned(), ..reserved };
            variables.insert(Object::RESERVED.to_owned(), (Ty::I32, Operand::Const(self.object_once(reserved))));
        }
        for (index, &ty) in call.results.iter().enumerate() {
            variables.insert(format!("${index}"), (ty, self.out.undefined(ty)));
        }
        let inputs = constraints.split(',').filter(|constraint| !constraint.starts_with(['=', '~']));
        for (index, (constraint, (&value, &ty))) in inputs.zip(call.args.iter().zip(&call.types)).enumerate() {
            let number = constraint.parse().unwrap_or(call.results.len() + index);
            variables.insert(format!("${number}"), (ty, value));
        }
        let statements = parse::statements(text);
        let uses_surface =
            |it: &Statement| matches!(it, Statement::Run(inst) if ["suld", "sust"].contains(&&*inst.opcode));
        let handles = call.args.iter().filter(|_| statements.iter().any(uses_surface));
        let surfaces = handles.filter_map(|&handle| Some((handle, self.surface_of(handle)?))).collect();
        let inherited = self.load_lasting_registers(text, &statements, &mut variables);
        let mut reader = Reader { out: &mut self.out, variables, labels: BTreeMap::new(), surfaces };
        reader.run(&statements);
        let variables = reader.variables;
        self.store_lasting_registers(inherited, &statements, &variables);
        (0..call.results.len()).map(|index| variables[&format!("${index}")].1).collect()
    }

    fn surface_of(&mut self, handle: Operand) -> Option<u64> {
        let param = &self.params[self.param_values.iter().position(|&value| value == handle)?];
        let surface = Object::unnamed(&param.name, Space::Global, None);
        (param.ty == Ty::I64)
            .then(|| self.object_once(Object { symbol: format!("surface {}", surface.name), ..surface }))
    }
}

impl Reader<'_> {
    fn run(&mut self, statements: &[Statement]) {
        for statement in statements {
            if let Statement::Declare(ty, names) = statement {
                for name in names {
                    self.variables.insert(name.clone(), (*ty, self.out.undefined(*ty)));
                }
            }
        }
        for statement in statements {
            if let Statement::Label(name) = statement {
                let registers = self.variables.values().map(|&(ty, _)| self.out.register(ty)).collect();
                self.labels.insert(name.clone(), (self.out.new_block(), registers));
            }
        }
        for statement in statements {
            match statement {
                Statement::Declare(..) | Statement::Open | Statement::Close => {}
                Statement::Label(name) => {
                    self.jump(name);
                    let (block, registers) = self.labels[name].clone();
                    self.arrive(block, &registers);
                }
                Statement::Run(inst) => {
                    if self.guarded(inst).is_none() {
                        self.out.unsupported(Unmodelled::Ptx(
                            [std::slice::from_ref(&inst.opcode), &inst.modifiers[..]].concat().join("."),
                        ));
                    }
                }
            }
        }
    }

    fn values(&self) -> Vec<Operand> {
        self.variables.values().map(|&(_, value)| value).collect()
    }

    fn jump(&mut self, label: &str) -> Option<()> {
        let (block, registers) = self.labels.get(label)?;
        self.out.jump(*block, registers, &self.values());
        Some(())
    }

    fn arrive(&mut self, block: BlockId, registers: &[Reg]) {
        self.out.start(block);
        self.variables.values_mut().zip(registers).for_each(|((_, value), &reg)| *value = Operand::Reg(reg));
    }

    fn guarded(&mut self, inst: &Instruction) -> Option<()> {
        let Some(guard) = &inst.guard else { return self.instruction(inst) };
        let holds = self.read(guard, Ty::BOOL)?;
        let registers: Vec<Reg> = self.variables.values().map(|&(ty, _)| self.out.register(ty)).collect();
        let (join, skips) = (self.out.new_block(), self.out.not(holds));
        self.out.leave_if(skips, Edge { to: join, moves: registers.iter().copied().zip(self.values()).collect() });
        let done = self.instruction(inst);
        self.out.jump(join, &registers, &self.values());
        self.arrive(join, &registers);
        done
    }

    fn instruction(&mut self, inst: &Instruction) -> Option<()> {
        match inst.opcode.as_str() {
            "bra" => return self.jump(inst.operand(0)?),
            "exit" => self.out.end(Terminator::Exit),
            "trap" | "brkpt" => self.out.end(Terminator::Trap),
            _ => return self.effect(inst).or_else(|| self.arithmetic(inst)),
        }
        Some(())
    }

    fn type_of(&self, name: &str) -> Option<Ty> {
        self.variables.get(name).map(|&(ty, _)| ty)
    }

    fn read(&mut self, text: &str, ty: Ty) -> Option<Operand> {
        if let Some(negated) = text.strip_prefix('!') {
            return self.read(negated, ty).map(|value| self.out.not(value));
        } else if text.starts_with('{') {
            let names = parse::members(text);
            let part = Ty::Int((ty.bits() as usize / names.len()).max(1) as u8);
            let parts: Option<Vec<_>> = names.iter().map(|name| Some((self.read(name, part)?, part))).collect();
            return Some(self.out.repack(&parts?, &[ty])[0]);
        }
        let value = match self.variables.get(text) {
            Some(&(_, value)) => value,
            None => parse::literal(text, ty)
                .map(Operand::Const)
                .or_else(|| self.out.special_register(text.trim_start_matches('%')))?,
        };
        Some(self.out.fit(value, ty))
    }

    /// The `index`th operand.
    fn input(&mut self, inst: &Instruction, index: usize, ty: Ty) -> Option<Operand> {
        self.read(inst.operand(index)?, ty)
    }

    /// Sets the members of the first operand, as far as it has any.
    fn output(&mut self, inst: &Instruction, values: &[Operand]) -> Option<()> {
        for (name, &value) in parse::members(inst.operand(0)?).into_iter().zip(values).filter(|(name, _)| *name != "_")
        {
            let (ty, held) = self.variables.get_mut(name)?;
            *held = self.out.fit(value, *ty);
        }
        Some(())
    }

    fn output_types(&self, inst: &Instruction) -> Option<Vec<Ty>> {
        Some(parse::members(inst.operand(0)?).into_iter().map(|name| self.type_of(name).unwrap_or(Ty::I32)).collect())
    }

    /// Every variable that the operands after the first name.
    fn all_inputs(&self, inst: &Instruction) -> Vec<Operand> {
        let names = inst.operands.iter().skip(1).flat_map(|operand| operand.split(|c| "{}[],|+!".contains(c)));
        names.filter_map(|name| self.variables.get(name)).map(|&(_, value)| value).collect()
    }
}
