//! Which definitions of a unit use which: the IR's call graph, with edges from the text where there is no IR.
//!
//! The IR has every call that was compiled, also those that spell no name, such as an operator's, and it tells
//! overloads apart. It has nothing of macros, types, inactive arms, unused functions and branches that clang folded
//! away. There, a word is taken to use every definition of that name. Such an edge can only withhold a removal.
//!
//! Blind spot: a call that spells no name, in code that was not compiled.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cufix_frontend::{CallGraph, Unit};
use cufix_ir::Location;
use cufix_rewrite::{Defines, Definition, Source, words};
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{Dfs, EdgeFiltered, GraphRef, IntoNeighbors, NodeFiltered, Reversed, Visitable, Walker};

/// A definition with its file.
pub type Defined<'a> = (&'a Source, &'a Definition);

/// Selects definitions.
pub type Filter<'a> = &'a dyn Fn(Defined) -> bool;

/// For the node of a user and a name, how often that user's text has the name.
type Mentions<'a> = BTreeMap<(usize, &'a str), usize>;

pub struct References {
    /// The first nodes of the graph, each as a file and an index into its definitions.
    definitions: Vec<(Arc<Source>, usize)>,
    /// An edge leads from a user to what it uses. The other nodes are the functions of system headers.
    graph: DiGraphMap<usize, ()>,
}

impl References {
    pub fn new(unit: &Unit) -> References {
        let definitions = unit.sources().values().flat_map(|it| (0..it.definitions().len()).map(|at| (it.clone(), at)));
        let mut references = References { definitions: definitions.collect(), graph: DiGraphMap::new() };
        let mut by_name = BTreeMap::<&str, Vec<usize>>::new();
        for (node, (_, definition)) in references.nodes() {
            definition.names.iter().for_each(|name| by_name.entry(name).or_default().push(node));
        }
        let mut mentions = Mentions::new();
        for (user, (_, definition)) in references.nodes() {
            let names = words(&definition.code).filter(|word| by_name.contains_key(word));
            names.for_each(|name| *mentions.entry((user, name)).or_default() += 1);
        }
        let edges_of = |&(user, name): &(usize, &str)| by_name[name].iter().map(move |&used| (user, used));
        let varying = references.varying(unit, &mentions.keys().flat_map(edges_of).collect());

        let (mut edges, resolved) = references.compiled_calls(&unit.call_graph().unwrap_or_default());
        for (mention @ &(user, name), &count) in &mentions {
            let is_resolved = !varying.contains(&user) && resolved.get(&(user, name)) == Some(&count);
            let is_function = |node| references.get(node).is_some_and(|(_, it)| it.kind == Defines::Function);
            edges.extend(edges_of(mention).filter(|&(_, used)| !(is_resolved && is_function(used))));
        }
        references.graph.extend(edges);
        references
    }

    /// The definitions that use those of `start`, directly or not, those included. None is reached through one that
    /// `stops_at` selects.
    pub fn users(&self, start: Filter, stops_at: Filter) -> Vec<Defined<'_>> {
        let open = EdgeFiltered::from_fn(&self.graph, |(_, used, _)| !self.get(used).is_some_and(stops_at));
        reachable(Reversed(&open), self.select(start)).filter_map(|node| self.get(node)).collect()
    }

    /// The definitions of `start`, and then those that they use, directly or through others that `within` selects.
    pub fn used(&self, start: Filter, within: Filter) -> Vec<Defined<'_>> {
        let allowed =
            NodeFiltered::from_fn(&self.graph, |node| self.get(node).is_none_or(|it| start(it) || within(it)));
        let found = BTreeSet::from_iter(reachable(&allowed, self.select(start)));
        let mut found = Vec::from_iter(found.into_iter().filter_map(|node| self.get(node)));
        found.sort_by_key(|&it| !start(it));
        found
    }

    pub fn all(&self) -> impl Iterator<Item = Defined<'_>> {
        self.nodes().map(|(_, defined)| defined)
    }

    fn get(&self, node: usize) -> Option<Defined<'_>> {
        self.definitions.get(node).map(|(source, index)| (&**source, &source.definitions()[*index]))
    }

    fn nodes(&self) -> impl Iterator<Item = (usize, Defined<'_>)> {
        (0..).map_while(|node| Some((node, self.get(node)?)))
    }

    fn select(&self, filter: Filter) -> Vec<usize> {
        self.nodes().filter(|&(_, defined)| filter(defined)).map(|(node, _)| node).collect()
    }

    /// The definitions in which another instantiation or another build could pick other overloads.
    fn varying(&self, unit: &Unit, by_text: &DiGraphMap<usize, ()>) -> BTreeSet<usize> {
        let flags = unit.flags.macros.iter().filter_map(|(text, _)| words(text).next());
        let signs = BTreeSet::from_iter(flags.chain(["template", "auto"]));
        let varies = |(source, it): Defined| {
            it.kind == Defines::Macro || it.uses_any(&signs) || it.lines.clone().any(|line| !source.is_active(line))
        };
        reachable(Reversed(by_text), self.select(&varies)).collect()
    }

    /// The edges of the IR, and the mentions that it accounts for.
    fn compiled_calls(&self, calls: &CallGraph) -> (BTreeSet<(usize, usize)>, Mentions<'_>) {
        let node_of = |(index, start): (usize, &Location)| {
            let mut holders = self.nodes().filter(|&(_, it)| it.1.is_active && holds(it, start));
            holders.next().map_or(self.definitions.len() + index, |(node, _)| node)
        };
        let nodes = Vec::from_iter(calls.functions.iter().enumerate().map(node_of));
        let name_of = |node: usize| self.get(node).and_then(|(_, it)| it.names.first());
        // A compiled function accounts for its own name, and a call for the name that stands at its location.
        let mut names = BTreeSet::from_iter(nodes.iter().filter_map(|&node| Some((node, &**name_of(node)?, None))));
        for call in &calls.calls {
            let (user, name) = (nodes[call.caller], name_of(nodes[call.callee]));
            if let Some(((source, _), name)) = self.get(user).filter(|&it| holds(it, &call.at)).zip(name)
                && source.text.bytes[source.offset_of(&call.at)..].starts_with(format!("{name}(").as_bytes())
            {
                names.insert((user, name, Some(&call.at)));
            }
        }
        let mut counts = BTreeMap::new();
        names.into_iter().for_each(|(user, name, _)| *counts.entry((user, name)).or_default() += 1);
        (calls.calls.iter().map(|call| (nodes[call.caller], nodes[call.callee])).collect(), counts)
    }
}

pub fn holds((source, definition): Defined, location: &Location) -> bool {
    definition.lines.contains(&location.line) && source.path == location.path
}

/// Depth first, from the last of `starts`.
fn reachable<G>(graph: G, starts: Vec<usize>) -> impl Iterator<Item = usize>
where
    G: GraphRef + IntoNeighbors<NodeId = usize> + Visitable,
{
    Dfs::from_parts(starts, graph.visit_map()).iter(graph)
}
