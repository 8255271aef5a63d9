//! New leaves for a tree whose splits are given.

use super::limits::Limits;
use crate::gradient::Pair;
use crate::model::{Kind, Node};
use crate::split::{Channels, Regularization};
use crate::{Params, Result, Tree};

/// The tree with the leaves and covers that these rows give it. `nodes` has each row's leaf.
///
/// A leaf that no row reaches is fitted to those of its nearest ancestor that has some.
pub fn refit(
    tree: &Tree,
    nodes: &[u32],
    outputs: &[(&[Pair], Pair)],
    params: &Params,
    rate: f64,
) -> Result<Tree> {
    let sums: Vec<_> = outputs.iter().map(|(pairs, _)| sum_by_node(tree, nodes, pairs)).collect();
    let (regularization, mut limits) =
        (Regularization::new(params), vec![Limits::for_root(outputs.len())]);
    let mut sources = vec![0];
    let nodes = tree.nodes().iter().enumerate().map(|(id, node)| {
        let (own, mut kind) = (limits[id].clone(), node.kind.clone());
        match &mut kind {
            Kind::Branch { rule, left, .. } => {
                let is_empty = |node: usize| sums.iter().all(|sums| sums[node].is_zero());
                let ids = [*left as usize, *left as usize + 1]
                    .map(|child| if is_empty(child) { sources[id] } else { child });
                sources.extend(ids);
                let children = |sums: &Vec<Pair>| ids.map(|child| sums[child]);
                let children: Channels<_> = sums.iter().map(children).collect();
                limits.extend(own.for_children(rule, &children, params));
            }
            Kind::Leaf { values } => {
                for ((value, sums), &bounds) in values.iter_mut().zip(&sums).zip(&own.bounds) {
                    *value = rate * regularization.weight(sums[sources[id]], bounds);
                }
            }
        }
        Node { kind, cover: sums.iter().map(|sums| sums[id].h).sum::<f64>() / sums.len() as f64 }
    });
    Tree::new(nodes.collect(), tree.output(), tree.numbers().into())
}

fn sum_by_node(tree: &Tree, nodes: &[u32], pairs: &[Pair]) -> Vec<Pair> {
    let mut sums = vec![Pair::ZERO; tree.nodes().len()];
    nodes.iter().zip(pairs).for_each(|(&node, &pair)| sums[node as usize] += pair);
    for (id, node) in tree.nodes().iter().enumerate().rev() {
        if let Kind::Branch { left, .. } = node.kind {
            sums[id] = sums[left as usize] + sums[left as usize + 1];
        }
    }
    sums
}
