//! petgraph's walks and dominators, for graphs that are given by a function from a node to its successors.

use std::hash::Hash;
use std::marker::PhantomData;

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, DfsPostOrder, GraphBase, IntoNeighbors, Visitable, Walker};
use rustc_hash::FxHashSet;

struct Implicit<N, F>(F, PhantomData<N>);

impl<N: Copy + Eq, F> GraphBase for Implicit<N, F> {
    type NodeId = N;
    type EdgeId = ();
}

impl<N: Copy + Eq + Hash, F> Visitable for Implicit<N, F> {
    type Map = FxHashSet<N>;

    fn visit_map(&self) -> Self::Map {
        FxHashSet::default()
    }

    fn reset_map(&self, map: &mut Self::Map) {
        map.clear();
    }
}

impl<N: Copy + Eq, F: Fn(N) -> I, I: IntoIterator<Item = N>> IntoNeighbors for &Implicit<N, F> {
    type Neighbors = I::IntoIter;

    fn neighbors(self, node: N) -> I::IntoIter {
        (self.0)(node).into_iter()
    }
}

/// `starts`, and all that they lead to.
pub fn reachable<N: Copy + Eq + Hash, I: IntoIterator<Item = N>>(
    starts: impl IntoIterator<Item = N>,
    successors: impl Fn(N) -> I,
) -> FxHashSet<N> {
    let graph = Implicit(successors, PhantomData);
    let mut walk = Dfs::from_parts(Vec::from_iter(starts), FxHashSet::default());
    while walk.next(&graph).is_some() {}
    walk.discovered
}

/// Where it is free to choose, a node's first successor comes first.
pub fn reverse_post_order<N: Copy + Eq + Hash, I: IntoIterator<Item = N>>(
    entry: N,
    successors: impl Fn(N) -> I,
) -> Vec<N> {
    let graph = Implicit(successors, PhantomData);
    let mut order: Vec<N> = DfsPostOrder::new(&graph, entry).iter(&graph).collect();
    order.reverse();
    order
}

/// The immediate dominator of each of `count` nodes; `None` for the root and for what it does not reach.
pub fn dominator_tree(count: usize, root: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<Option<usize>> {
    let mut graph = DiGraph::<(), ()>::with_capacity(count, count);
    (0..count).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(edges.map(|(from, to)| (from as u32, to as u32)));
    let tree = simple_fast(&graph, NodeIndex::new(root));
    graph.node_indices().map(|node| tree.immediate_dominator(node).map(NodeIndex::index)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A diamond 0-1/2-3, a loop 3-4, and a node that nothing reaches.
    const EDGES: [&[usize]; 6] = [&[1, 2], &[3], &[3], &[4], &[3], &[0]];

    fn successors(node: usize) -> Vec<usize> {
        EDGES[node].to_vec()
    }

    #[test]
    fn walks_keep_to_what_is_reached_and_to_the_order_of_the_edges() {
        assert_eq!(reachable([2], successors), FxHashSet::from_iter([2, 3, 4]));
        assert_eq!(reverse_post_order(0, successors), [0, 1, 2, 3, 4]);
    }

    #[test]
    fn a_join_is_dominated_by_its_branch() {
        let edges = (0..6).flat_map(|from| successors(from).into_iter().map(move |to| (from, to)));
        assert_eq!(dominator_tree(6, 0, edges), [None, Some(0), Some(0), Some(0), Some(3), None]);
    }
}
