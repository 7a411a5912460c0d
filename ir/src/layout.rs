//! Puts blocks in the order that lets divergent lanes meet again.
//!
//! Every edge goes forwards, except one back edge from the last block of each loop, and a loop's
//! blocks are adjacent. Running the lanes that are earliest in this order therefore brings them
//! together at each join and at the end of each iteration. Ties keep the order of the source.

use std::collections::BTreeSet;

use crate::kernel::{Block, BlockId, Edge, Loop, Terminator};

/// Drops unreachable blocks, adds latches and reorders. `rank` gives each block's position in the source.
pub fn lay_out(blocks: Vec<Block>, rank: Vec<u64>) -> (Vec<Block>, Vec<Loop>) {
    let mut layout = Layout { blocks, rank, order: Vec::new(), loops: Vec::new() };
    let everything: BTreeSet<usize> = (0..layout.blocks.len()).collect();
    layout.place(&everything, &[0]);

    let mut position = vec![BlockId(0); layout.blocks.len()];
    for (new, &old) in (0..).zip(&layout.order) {
        position[old] = BlockId(new);
    }
    let mut slots: Vec<Option<Block>> = layout.blocks.into_iter().map(Some).collect();
    let mut blocks: Vec<Block> = layout.order.iter().filter_map(|&old| slots[old].take()).collect();
    for edge in blocks.iter_mut().flat_map(|block| block.end.edges_mut()) {
        edge.to = position[edge.to.index()];
    }
    let mut loops: Vec<Loop> =
        layout.loops.iter().map(|&(header, latch)| Loop { header: position[header], latch: position[latch] }).collect();
    loops.sort_by_key(|found| found.header);
    (blocks, loops)
}

struct Layout {
    blocks: Vec<Block>,
    rank: Vec<u64>,
    order: Vec<usize>,
    loops: Vec<(usize, usize)>,
}

impl Layout {
    fn successors<'a>(&'a self, block: usize, region: &'a BTreeSet<usize>) -> impl Iterator<Item = usize> + 'a {
        self.blocks[block].end.edges().iter().map(|edge| edge.to.index()).filter(|to| region.contains(to))
    }

    /// Appends the strongly connected components of `region` in topological order.
    fn place(&mut self, region: &BTreeSet<usize>, entries: &[usize]) {
        let components = self.components(region, entries);
        let mut component_of = vec![usize::MAX; self.blocks.len()];
        for (index, component) in components.iter().enumerate() {
            component.iter().for_each(|&block| component_of[block] = index);
        }
        let mut onward: Vec<Vec<usize>> = vec![Vec::new(); components.len()];
        let mut waiting = vec![0; components.len()];
        for (index, component) in components.iter().enumerate() {
            let targets = component.iter().flat_map(|&block| self.successors(block, region));
            onward[index] = targets.map(|to| component_of[to]).filter(|&to| to != index).collect();
            onward[index].iter().for_each(|&to| waiting[to] += 1);
        }
        let ranks: Vec<u64> = components.iter().map(|component| self.rank[component[0]]).collect();
        let mut ready: BTreeSet<(u64, usize)> =
            (0..components.len()).filter(|&index| waiting[index] == 0).map(|index| (ranks[index], index)).collect();
        while let Some((_, index)) = ready.pop_first() {
            self.place_component(&components[index]);
            for &to in &onward[index] {
                waiting[to] -= 1;
                if waiting[to] == 0 {
                    ready.insert((ranks[to], to));
                }
            }
        }
    }

    fn place_component(&mut self, component: &[usize]) {
        let header = component[0];
        let members: BTreeSet<usize> = component.iter().copied().collect();
        if self.successors(header, &members).next().is_none() {
            self.order.push(header);
            return;
        }
        let latch = self.blocks.len();
        for &member in component {
            for edge in self.blocks[member].end.edges_mut().iter_mut().filter(|edge| edge.to.index() == header) {
                edge.to = BlockId(latch as u32);
            }
        }
        let back = Terminator::Jump(Edge::to(BlockId(header as u32)));
        self.blocks.push(Block { insts: Vec::new(), end: back, end_span: self.blocks[header].end_span });
        self.rank.push(u64::MAX);
        self.place(&members, &[header]);
        self.order.push(latch);
        self.loops.push((header, latch));
    }

    /// Tarjan's algorithm without recursion. Each component starts with the block it was entered by, which becomes the
    /// loop's header: petgraph's versions do not promise that.
    fn components(&self, region: &BTreeSet<usize>, entries: &[usize]) -> Vec<Vec<usize>> {
        const DONE: usize = usize::MAX;
        let (mut number, mut low) = (vec![0; self.blocks.len()], vec![0; self.blocks.len()]);
        let (mut open, mut components, mut count) = (Vec::new(), Vec::new(), 0);
        let mut work: Vec<(usize, usize)> = entries.iter().map(|&entry| (entry, 0)).collect();
        while let Some((block, next)) = work.pop() {
            if next == 0 {
                count += 1;
                (number[block], low[block]) = (count, count);
                open.push(block);
            }
            if let Some(to) = self.successors(block, region).nth(next) {
                work.push((block, next + 1));
                match number[to] {
                    0 => work.push((to, 0)),
                    seen => low[block] = low[block].min(seen),
                }
                continue;
            }
            if let Some(&(parent, _)) = work.last() {
                low[parent] = low[parent].min(low[block]);
            }
            if low[block] == number[block] {
                let component = open.split_off(open.iter().rposition(|&member| member == block).unwrap_or(0));
                component.iter().for_each(|&member| number[member] = DONE);
                components.push(component);
            }
        }
        components
    }
}
