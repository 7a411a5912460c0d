//! Appends instructions and blocks.

use cufix_ir::{
    BinOp, Block, BlockId, Cast, Compare, Edge, Inst, Op, Operand, Pure, Reg, SpanId, Special, Terminator, Ty,
    Unmodelled, Varies,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Builder {
    pub blocks: Vec<Block>,
    /// The order in which blocks were started, which is that of the source.
    pub ranks: Vec<u64>,
    pub registers: Vec<Ty>,
    /// What stands for a register that was used before it was defined.
    pub aliases: FxHashMap<Reg, Operand>,
    /// Registers that carry a value across a recursive call, and must stay as they are.
    pub pinned: FxHashSet<Reg>,
    pub span: SpanId,
    pub current: BlockId,
    pub instruction_count: usize,
    /// The file has instructions with a `.cta_group`.
    pub has_pairs: bool,
    /// The ticket of the asynchronous operation that writes each of these registers.
    pub tickets: FxHashMap<Reg, Operand>,
    started: u64,
    specials: FxHashMap<Special, Operand>,
    launch_constants: FxHashMap<String, Operand>,
}

/// A matrix descriptor keeps too few bits of an address to name its variable, so the simulator needs to see where they
/// came from.
fn starts_descriptor(op: Pure, value: u64, by: u64) -> bool {
    const KEPT: u64 = 0x3_fff0;
    let narrows = match op {
        Pure::Bin(BinOp::And, _) => by & KEPT == KEPT && by < 1 << 30,
        Pure::Bin(BinOp::LShr | BinOp::AShr, _) => by == 4,
        Pure::Bin(BinOp::UDiv | BinOp::SDiv, _) => by == 16,
        _ => false,
    };
    narrows && cufix_ir::address::is_shared(value) && (0..=KEPT as i64).contains(&cufix_ir::address::split(value).1)
}

/// The operand that an operation gives, where its operands decide that.
pub fn folded(op: Pure, args: &[Operand]) -> Option<Operand> {
    use Operand::Const;
    let at = |index: usize| args.get(index).map_or(Some(0), |arg| arg.constant());
    if let (Some(a), Some(b), Some(c)) = (at(0), at(1), at(2)) {
        return (!matches!(op, Pure::Opaque(..)) && !starts_descriptor(op, a, b)).then(|| Const(op.eval(a, b, c)));
    }
    match (op, args) {
        (Pure::Select(_), &[Const(condition), yes, no]) => Some(if condition != 0 { yes } else { no }),
        (Pure::Offset(..), &[base, Const(0)]) => Some(base),
        (Pure::Cast(_, from, to), &[value]) if from == to => Some(value),
        (Pure::Bin(op, ty @ Ty::Int(_)) | Pure::Exact(op, ty @ Ty::Int(_)), &[a, b]) => match (op, a, b) {
            (
                BinOp::Add | BinOp::Sub | BinOp::Or | BinOp::Xor | BinOp::Shl | BinOp::LShr | BinOp::AShr,
                value,
                Const(0),
            )
            | (BinOp::Add | BinOp::Or | BinOp::Xor, Const(0), value)
            | (BinOp::Mul | BinOp::UDiv | BinOp::SDiv, value, Const(1))
            | (BinOp::Mul, Const(1), value) => Some(value),
            (BinOp::Mul | BinOp::And, _, Const(0)) | (BinOp::Mul | BinOp::And, Const(0), _) => Some(Const(0)),
            (BinOp::And, value, Const(mask)) if mask == ty.mask() => Some(value),
            _ => None,
        },
        _ => None,
    }
}

impl Builder {
    pub fn new(span: SpanId) -> Builder {
        let mut builder = Builder {
            blocks: Vec::new(),
            ranks: Vec::new(),
            registers: Vec::new(),
            aliases: FxHashMap::default(),
            pinned: FxHashSet::default(),
            span,
            current: BlockId(0),
            instruction_count: 0,
            has_pairs: false,
            tickets: FxHashMap::default(),
            started: 0,
            specials: FxHashMap::default(),
            launch_constants: FxHashMap::default(),
        };
        builder.new_block();
        builder
    }

    pub fn register(&mut self, ty: Ty) -> Reg {
        self.registers.push(ty);
        Reg(self.registers.len() as u32 - 1)
    }

    pub fn new_block(&mut self) -> BlockId {
        self.blocks.push(Block { insts: Vec::new(), end: Terminator::Trap, end_span: self.span });
        self.ranks.push(0);
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn start(&mut self, block: BlockId) {
        self.started += 1;
        self.ranks[block.index()] = self.started;
        self.current = block;
    }

    /// What follows goes into a block that nothing reaches, until another is started.
    pub fn end(&mut self, end: Terminator) {
        let block = &mut self.blocks[self.current.index()];
        (block.end, block.end_span) = (end, self.span);
        self.current = self.new_block();
    }

    pub fn jump(&mut self, to: BlockId, targets: &[Reg], values: &[Operand]) {
        self.end(Terminator::Jump(Edge { to, moves: targets.iter().copied().zip(values.iter().copied()).collect() }));
    }

    /// Takes the edge if the condition holds, and else goes on.
    pub fn leave_if(&mut self, condition: Operand, edge: Edge) {
        let next = self.new_block();
        self.end(Terminator::Branch(condition, [edge, Edge::to(next)]));
        self.start(next);
    }

    fn push(&mut self, block: BlockId, op: Op, result: Option<Reg>, args: &[Operand]) {
        self.instruction_count += 1;
        self.blocks[block.index()].insts.push(Inst { op, result, args: args.to_vec(), span: self.span });
    }

    pub fn effect(&mut self, op: Op, args: &[Operand]) {
        self.push(self.current, op, None, args);
    }

    pub fn value(&mut self, op: Op, ty: Ty, args: &[Operand]) -> Operand {
        let result = self.register(ty);
        self.push(self.current, op, Some(result), args);
        Operand::Reg(result)
    }

    pub fn unsupported(&mut self, what: Unmodelled) {
        self.effect(Op::Unsupported(what), &[]);
    }

    pub fn undefined(&mut self, ty: Ty) -> Operand {
        self.value(Op::Undefined(ty), ty, &[])
    }

    /// The simulator takes `likely`, and the prover any value.
    pub fn unspecified(&mut self, varies: Varies, ty: Ty, likely: Operand) -> Operand {
        self.value(Op::Unspecified(varies), ty, &[likely])
    }

    /// An unspecified value that is the same wherever a launch asks for it by this name.
    pub fn launch_constant(&mut self, name: &str, likely: u64) -> Operand {
        if let Some(&known) = self.launch_constants.get(name) {
            return known;
        }
        let result = self.register(Ty::I32);
        self.push(BlockId(0), Op::Unspecified(Varies::ByLaunch), Some(result), &[Operand::Const(likely)]);
        *self.launch_constants.entry(name.to_owned()).or_insert(Operand::Reg(result))
    }

    /// Read once, at the kernel's entry.
    pub fn special(&mut self, special: Special) -> Operand {
        if let Some(&known) = self.specials.get(&special) {
            return known;
        }
        let result = self.register(Ty::I32);
        self.push(BlockId(0), Op::Special(special), Some(result), &[]);
        *self.specials.entry(special).or_insert(Operand::Reg(result))
    }

    pub fn pure(&mut self, op: Pure, args: &[Operand]) -> Operand {
        if let (Pure::Bin(BinOp::And, ty), &[value, Operand::Const(mask)]) = (op, args)
            && let Some(leader) = self.in_pair_leader(ty, value, mask)
        {
            return leader;
        }
        folded(op, args).unwrap_or_else(|| self.value(Op::Pure(op), op.result(), args))
    }

    pub fn binary(&mut self, op: BinOp, ty: Ty, a: Operand, b: Operand) -> Operand {
        self.pure(Pure::Bin(op, ty), &[a, b])
    }

    /// A 32-bit operation with a constant.
    pub fn word(&mut self, op: BinOp, a: Operand, b: u64) -> Operand {
        self.binary(op, Ty::I32, a, Operand::Const(b))
    }

    pub fn compare(&mut self, how: Compare, ty: Ty, a: Operand, b: Operand) -> Operand {
        self.pure(Pure::Cmp(how, ty), &[a, b])
    }

    pub fn not(&mut self, condition: Operand) -> Operand {
        self.binary(BinOp::Xor, Ty::BOOL, condition, Operand::Const(1))
    }

    pub fn select(&mut self, ty: Ty, condition: Operand, yes: Operand, no: Operand) -> Operand {
        self.pure(Pure::Select(ty), &[condition, yes, no])
    }

    pub fn offset(&mut self, base: Operand, bytes: u64) -> Operand {
        self.pure(Pure::Offset(Ty::I64, 1), &[base, Operand::Const(bytes)])
    }

    /// The same bits, cut or extended with zeros to the width of `ty`.
    pub fn fit(&mut self, value: Operand, ty: Ty) -> Operand {
        match value {
            Operand::Const(constant) => Operand::Const(constant & ty.mask()),
            Operand::Reg(reg) => {
                let [from, to] = [self.registers[reg.index()], ty].map(|ty| Ty::Int(ty.bits() as u8));
                self.pure(Pure::Cast(Cast::Unsigned, from, to), &[value])
            }
        }
    }

    /// The bits of `parts`, lowest first, as values of other widths.
    pub fn repack(&mut self, parts: &[(Operand, Ty)], targets: &[Ty]) -> Vec<Operand> {
        let mut start = 0;
        let mut gather = |ty: Ty| {
            let (wanted, whole) = (start..start + ty.bits(), Ty::Int(ty.bits() as u8));
            let (mut at, mut result) = (0, Operand::Const(0));
            for &(part, part_ty) in parts {
                if at < wanted.end && wanted.start < at + part_ty.bits() {
                    let [down, up] = [wanted.start.saturating_sub(at), at.saturating_sub(wanted.start)]
                        .map(|by| Operand::Const(by.into()));
                    let lowered = self.binary(BinOp::LShr, Ty::Int(part_ty.bits() as u8), part, down);
                    let resized = self.fit(lowered, whole);
                    let placed = self.binary(BinOp::Shl, whole, resized, up);
                    result = self.binary(BinOp::Or, whole, result, placed);
                }
                at += part_ty.bits();
            }
            start = wanted.end;
            result
        };
        targets.iter().map(|&ty| gather(ty)).collect()
    }

    /// Values that depend on `name` and on all of `args`, and on nothing else.
    pub fn opaque(&mut self, name: &str, args: &[Operand], results: &[Ty]) -> Vec<Operand> {
        let salt = xxhash_rust::xxh3::xxh3_64(name.as_bytes()) as u32;
        let mut args = args.to_vec();
        while args.len() > 3 {
            let last = args.split_off(args.len() - 3);
            args.push(self.pure(Pure::Opaque(salt, Ty::I64), &last));
        }
        (0..).zip(results).map(|(index, &ty)| self.pure(Pure::Opaque(salt.wrapping_add(index), ty), &args)).collect()
    }
}
