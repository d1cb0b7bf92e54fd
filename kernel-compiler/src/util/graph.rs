//! Cycles in a directed graph.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

/// The strongly connected components, each after all that it has an edge to.
pub fn components<T: Copy + Eq + Hash>(
    nodes: &[T],
    successors: impl Fn(T) -> Vec<T>,
) -> Vec<Vec<T>> {
    // Kosaraju's algorithm: a depth-first search of the reversed graph, then one of the graph.
    let mut predecessors = HashMap::<T, Vec<T>>::new();
    for &node in nodes {
        successors(node)
            .into_iter()
            .for_each(|next| predecessors.entry(next).or_default().push(node));
    }
    let mut seen = HashSet::new();
    let backward = |node| predecessors.get(&node).cloned().unwrap_or_default();
    let finished =
        Vec::from_iter(nodes.iter().flat_map(|&node| postorder(node, &mut seen, backward)));
    seen.clear();
    let found = finished.into_iter().rev().map(|node| postorder(node, &mut seen, &successors));
    found.filter(|component| !component.is_empty()).collect()
}

/// The nodes of `components` that can reach themselves.
pub fn on_cycles<T: Copy>(components: &[Vec<T>], has_self_edge: impl Fn(T) -> bool) -> Vec<T> {
    let cycles = components.iter().filter(|nodes| nodes.len() > 1 || has_self_edge(nodes[0]));
    cycles.flatten().copied().collect()
}

/// The nodes that `start` reaches and that are not yet `seen`, each after those below it.
pub fn postorder<T: Copy + Eq + Hash>(
    start: T,
    seen: &mut HashSet<T>,
    successors: impl Fn(T) -> Vec<T>,
) -> Vec<T> {
    let (mut order, mut path) =
        (Vec::new(), Vec::from_iter(seen.insert(start).then(|| (start, successors(start)))));
    while let Some((node, rest)) = path.last_mut() {
        match rest.pop() {
            Some(next) if seen.insert(next) => path.push((next, successors(next))),
            Some(_) => {}
            None => {
                order.push(*node);
                path.pop();
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn components_follow_their_successors() {
        let edges = [vec![1], vec![2, 3], vec![1], vec![3, 4], vec![]];
        let mut found = components(&[0, 1, 2, 3, 4], |node: usize| edges[node].clone());
        found.iter_mut().for_each(|component| component.sort());
        assert_eq!(found, [vec![4], vec![3], vec![1, 2], vec![0]]);
        assert_eq!(on_cycles(&found, |node| edges[node].contains(&node)), [3, 1, 2]);
    }
}
