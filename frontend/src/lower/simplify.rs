//! Clears away what lowering leaves behind: stand-in registers, decided branches and unused values.
//!
//! No access to shared or global memory is ever dropped or moved.

use cufix_ir::address::{self, Region};
use cufix_ir::graph::reachable;
use cufix_ir::{Block, Loop, Object, Op, Operand, Reg, Space, Terminator, Ty, lay_out};
use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::{Builder, folded};

struct Graph {
    blocks: Vec<Block>,
    aliases: FxHashMap<Reg, Operand>,
    pinned: FxHashSet<Reg>,
    registers: usize,
}

pub fn simplify(out: Builder, objects: &[Object]) -> (Vec<Block>, Vec<Loop>, Vec<Ty>) {
    let Builder { blocks, ranks, registers, aliases, pinned, .. } = out;
    let mut graph = Graph { blocks, aliases, pinned, registers: registers.len() };
    let mut order: Vec<usize> = (0..graph.blocks.len()).collect();
    order.sort_by_key(|&block| ranks[block]);
    while graph.fold(&order) | graph.drop_unreachable() | graph.alias_plain_phis() {}
    graph.drop_unused(objects);
    graph.join_blocks();
    let (blocks, loops) = lay_out(graph.blocks, ranks);
    (blocks, loops, registers)
}

fn resolve(aliases: &FxHashMap<Reg, Operand>, mut operand: Operand) -> Operand {
    while let Some(&next) = operand.reg().and_then(|reg| aliases.get(&reg)) {
        operand = next;
    }
    operand
}

impl Graph {
    fn fold(&mut self, order: &[usize]) -> bool {
        let (aliases, mut changed) = (&mut self.aliases, false);
        for &block in order {
            let Block { insts, end, .. } = &mut self.blocks[block];
            insts.retain_mut(|inst| {
                inst.args.iter_mut().for_each(|arg| *arg = resolve(aliases, *arg));
                let (Op::Pure(op), Some(result)) = (&inst.op, inst.result) else { return true };
                let value = folded(*op, &inst.args).filter(|&value| value != Operand::Reg(result));
                changed |= value.is_some();
                aliases.extend(value.map(|value| (result, value)));
                value.is_none()
            });
            for edge in end.edges_mut() {
                edge.moves.retain(|(target, _)| !aliases.contains_key(target));
                edge.moves.iter_mut().for_each(|(_, value)| *value = resolve(aliases, *value));
            }
            if let Terminator::Branch(condition, edges) = end {
                *condition = resolve(aliases, *condition);
                if let Operand::Const(holds) = *condition {
                    (*end, changed) = (Terminator::Jump(edges[usize::from(holds == 0)].clone()), true);
                }
            }
        }
        changed
    }

    fn drop_unreachable(&mut self) -> bool {
        let reached = reachable([0], |block: usize| self.blocks[block].end.edges().iter().map(|edge| edge.to.index()));
        let mut changed = false;
        for (_, block) in self.blocks.iter_mut().enumerate().filter(|(index, _)| !reached.contains(index)) {
            changed |= !block.end.edges().is_empty();
            (block.insts, block.end) = (Vec::new(), Terminator::Trap);
        }
        changed
    }

    /// A register that every edge sets to one value is that value.
    fn alias_plain_phis(&mut self) -> bool {
        let mut only: FxHashMap<Reg, Option<Operand>> = FxHashMap::default();
        for &(target, value) in self.blocks.iter().flat_map(|block| block.end.edges()).flat_map(|edge| &edge.moves) {
            let value = resolve(&self.aliases, value);
            if value != Operand::Reg(target) && !self.pinned.contains(&target) && !self.aliases.contains_key(&target) {
                only.entry(target)
                    .and_modify(|known| *known = known.filter(|&known| known == value))
                    .or_insert(Some(value));
            }
        }
        let before = self.aliases.len();
        for (target, value) in only {
            let value = value.map(|value| resolve(&self.aliases, value)).filter(|&value| value != Operand::Reg(target));
            self.aliases.extend(value.map(|value| (target, value)));
        }
        self.aliases.len() > before
    }

    fn drop_unused(&mut self, objects: &[Object]) {
        let private = |operand: &Operand| match address::split(operand.constant()?).0 {
            Region::Object(id) if matches!(objects.get(id.0 as usize)?.space, Space::Local | Space::Constant) => {
                Some(id)
            }
            _ => None,
        };
        let mut inputs: Vec<Vec<Operand>> = vec![Vec::new(); self.registers];
        let mut stored: FxHashMap<_, Vec<Operand>> = FxHashMap::default();
        let mut work: Vec<Operand> = Vec::new();
        let is_optional =
            |op: &Op, args: &[Operand]| op.is_removable() || matches!(op, Op::Load(..)) && private(&args[0]).is_some();
        for block in &self.blocks {
            for inst in &block.insts {
                match (inst.result, inst.args.first().and_then(private)) {
                    (Some(result), _) if is_optional(&inst.op, &inst.args) => inputs[result.index()].extend(&inst.args),
                    (_, Some(object)) if matches!(inst.op, Op::Store(..)) => {
                        stored.entry(object).or_default().push(inst.args[1])
                    }
                    _ => work.extend(&inst.args),
                }
            }
            work.extend(block.end.condition());
            block
                .end
                .edges()
                .iter()
                .flat_map(|edge| &edge.moves)
                .for_each(|&(target, value)| inputs[target.index()].push(value));
        }
        let mut live = vec![false; self.registers];
        while let Some(operand) = work.pop() {
            match operand {
                Operand::Reg(reg) => {
                    live[reg.index()] = true;
                    work.append(&mut inputs[reg.index()]);
                }
                constant => {
                    work.extend(private(&constant).and_then(|object| stored.remove(&object)).into_iter().flatten())
                }
            }
        }
        for block in &mut self.blocks {
            block.insts.retain(|inst| match inst.op {
                Op::Store(..) => !private(&inst.args[0]).is_some_and(|object| stored.contains_key(&object)),
                _ => !is_optional(&inst.op, &inst.args) || inst.result.is_some_and(|result| live[result.index()]),
            });
            block.end.edges_mut().iter_mut().for_each(|edge| edge.moves.retain(|(target, _)| live[target.index()]));
        }
    }

    fn join_blocks(&mut self) {
        let mut entries = vec![0; self.blocks.len()];
        self.blocks.iter().flat_map(|block| block.end.edges()).for_each(|edge| entries[edge.to.index()] += 1);
        for block in 0..self.blocks.len() {
            while let Terminator::Jump(edge) = &self.blocks[block].end
                && (entries[edge.to.index()] == 1 && edge.moves.is_empty() && edge.to.index() != block)
            {
                let next = edge.to.index();
                let insts = std::mem::take(&mut self.blocks[next].insts);
                let (end, end_span) =
                    (std::mem::replace(&mut self.blocks[next].end, Terminator::Trap), self.blocks[next].end_span);
                let joined = &mut self.blocks[block];
                joined.insts.extend(insts);
                (joined.end, joined.end_span) = (end, end_span);
            }
        }
    }
}
