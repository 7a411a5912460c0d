//! Constants, and the global and shared variables that they point to.

use cufix_ir::{Object, Operand, Space, address};

use super::lowering::Lowering;
use crate::llvm::{Kind, Opcode, Value};
use crate::names;

const DYNAMIC_SHARED: &str = "extern __shared__";

/// The zeros that end an initialiser are spelt out up to this size, for the prover to read.
const MOST_TRAILING_ZEROS: u64 = 1 << 20;

impl Lowering<'_> {
    /// The leaves of a constant; `None` for those that are undefined.
    pub(super) fn constant(&mut self, value: Value) -> Vec<Option<u64>> {
        let ty = value.ty();
        let every = |leaf| vec![leaf; self.layout.leaves(ty).len()];
        match (value.kind(), ty.scalar()) {
            (Kind::LLVMUndefValueValueKind | Kind::LLVMPoisonValueKind, _) => every(None),
            (Kind::LLVMGlobalVariableValueKind, _) => vec![Some(self.global(value))],
            (Kind::LLVMGlobalAliasValueKind, _) => self.constant(value.operand(0)),
            (Kind::LLVMFunctionValueKind, _) => {
                let addressed = &self.module.addressed;
                vec![Some(address::of_function(
                    addressed.iter().position(|&known| known == value).unwrap_or(addressed.len()),
                ))]
            }
            (Kind::LLVMConstantExprValueKind, _) => {
                let is_offset = value.opcode() == Some(Opcode::LLVMGetElementPtr);
                let offset = if is_offset { self.layout.offsets(value).0 } else { 0 };
                if !is_offset && value.operands().len() > 1 {
                    return self.arithmetic(value).into_iter().map(Operand::constant).collect();
                }
                let mask = ty.scalar().map_or(u64::MAX, |ty| ty.mask());
                self.constant(value.operand(0))
                    .into_iter()
                    .map(|leaf| Some(leaf?.wrapping_add_signed(offset) & mask))
                    .collect()
            }
            (Kind::LLVMConstantFPValueKind, Some(float)) => vec![Some(float.nearest(value.real_value()))],
            (Kind::LLVMConstantIntValueKind, Some(_)) => vec![value.integer()],
            (Kind::LLVMConstantIntValueKind, None) if ty.is_wide_integer() => value.wide_integer().map(Some).to_vec(),
            _ if value.is_null() => every(Some(0)),
            _ => (0..).map_while(|index| value.element(index)).flat_map(|element| self.constant(element)).collect(),
        }
    }

    fn global(&mut self, global: Value) -> u64 {
        if let Some(&known) = self.globals.get(&global) {
            return known;
        }
        let space = match global.ty().address_space() {
            3 => Space::Shared,
            4 => Space::Constant,
            _ if global.is_constant_global() => Space::Constant,
            _ => Space::Global,
        };
        let (mut element, mut extents) = (global.value_type(), Vec::new());
        while let Some((inner, length)) = element.sequence() {
            extents.push(length);
            element = inner;
        }
        let bytes = Some(self.layout.size(global.value_type())).filter(|&bytes| bytes > 0 || !global.is_declaration());
        let is_dynamic = space == Space::Shared && global.is_declaration();
        let symbol = if is_dynamic { DYNAMIC_SHARED.to_owned() } else { names::base_symbol(&global.name()).to_owned() };
        let name = names::variable(&global.name());
        let bytes = bytes.filter(|_| !is_dynamic);
        let is_final = global.is_constant_global() && !global.is_externally_initialized();
        let object = Object {
            name,
            symbol,
            space,
            bytes,
            extents,
            element_bytes: self.layout.size(element).max(1),
            initial: None,
            is_final,
        };
        let index = self.objects.len();
        let address = if is_dynamic { self.object_once(object) } else { self.add_object(object) };
        self.globals.insert(global, address);
        if let Some(initializer) = global.initializer().filter(|_| space != Space::Shared) {
            let is_zero = initializer.is_null() || initializer.kind() == Kind::LLVMUndefValueValueKind;
            // No bytes at all mark a variable that may be filled from outside.
            let zeros = vec![0; usize::from(is_final)];
            self.objects[index].initial = Some(if is_zero { zeros } else { self.image(initializer) });
        }
        address
    }

    /// The address of the object with this symbol, which is added if it is new.
    pub(super) fn object_once(&mut self, object: Object) -> u64 {
        match self.objects.iter().position(|known| known.symbol == object.symbol) {
            Some(id) => address::of_object(cufix_ir::ObjectId(id as u32), object.space),
            None => self.add_object(object),
        }
    }

    fn image(&mut self, initializer: Value) -> Vec<u8> {
        let mut bytes = vec![0; self.layout.size(initializer.ty()).min(MOST_TRAILING_ZEROS) as usize];
        self.draw(initializer, 0, &mut bytes);
        bytes
    }

    /// Skips the parts that are all zeros, which is what most of a huge array is.
    fn draw(&mut self, value: Value, start: u64, bytes: &mut Vec<u8>) {
        let ty = value.ty();
        if value.is_null() || value.kind() == Kind::LLVMUndefValueValueKind {
            return;
        }
        if ty.is_struct() || ty.sequence().is_some() {
            let members = self.layout.members(ty).zip((0..).map_while(|index| value.element(index)));
            return members.for_each(|((offset, _), member)| self.draw(member, start + offset, bytes));
        }
        for ((offset, ty), leaf) in self.layout.leaves(ty).into_iter().zip(self.constant(value)) {
            let (at, width) = ((start + offset) as usize, ty.bytes() as usize);
            bytes.resize(bytes.len().max(at + width), 0);
            bytes[at..][..width].copy_from_slice(&leaf.unwrap_or(0).to_le_bytes()[..width]);
        }
    }
}
