//! The inputs of some trees: how each feature's values become the keys that their forks compare.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::classes::{Classes, Outcomes};
use super::ranks::Ranks;
use crate::kernels::search::SearchTree;
use crate::kernels::twigs::{BLOCK_ROWS, Column, Fork};
use crate::kernels::vectorized;
use crate::model::{Kind, Reading, Test};
use crate::{Schema, Statistics, Tree};

enum Method {
    Ranks(Ranks),
    Classes(Classes),
}

/// Makes the keys of some consecutive inputs from one feature.
pub struct Coder {
    pub feature: usize,
    pub reading: Reading,
    /// Values are first ranked among these.
    edges: SearchTree,
    first_input: usize,
    method: Method,
}

impl Coder {
    /// Writes a value's keys among those of all inputs, which are `stride` apart.
    #[inline(always)]
    pub fn encode_one(&self, value: f64, keys: &mut [i8], stride: usize) {
        self.write_one(value, vectorized!(simd => self.edges.rank(simd, value)), keys, stride);
    }

    #[inline(always)]
    fn write_one(&self, value: f64, rank: u32, keys: &mut [i8], stride: usize) {
        let keys = &mut keys[self.first_input * stride..];
        match &self.method {
            Method::Ranks(windows) => windows.encode_one(value, rank, keys, stride),
            Method::Classes(classes) => classes.encode_one(value, rank, keys, stride),
        }
    }

    /// [`Self::encode_one`] for a block of rows.
    pub fn encode(&self, values: &[f64], keys: &mut [Column]) {
        let (keys, ranks) = (&mut keys[self.first_input..], &mut [0; BLOCK_ROWS][..values.len()]);
        self.edges.ranks(values, ranks);
        match &self.method {
            Method::Ranks(windows) => windows.encode(values, ranks, keys),
            Method::Classes(classes) => classes.encode(values, ranks, keys),
        }
    }
}

/// One feature's tests of one kind, and the node that each is from.
struct Uses<T> {
    tests: Vec<(T, bool)>,
    nodes: Vec<usize>,
}

fn note<T>(uses: &mut BTreeMap<usize, Uses<T>>, feature: u32, test: (T, bool), node: usize) {
    let uses = uses.entry(feature as usize).or_insert(Uses { tests: vec![], nodes: vec![] });
    uses.tests.push(test);
    uses.nodes.push(node);
}

pub struct Coders {
    /// By ascending feature.
    pub list: Vec<Coder>,
    pub inputs: usize,
    pub outcomes: Outcomes,
    statistics: Arc<Statistics>,
}

impl Coders {
    /// The coders, and a fork for each node of each tree.
    pub fn new(trees: &[Arc<Tree>], schema: &Schema) -> (Self, Vec<Fork>) {
        let (mut thresholds, mut sets, mut forks) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        for (number, node) in trees.iter().flat_map(|tree| tree.nodes()).enumerate() {
            forks.push(Fork::IDLE);
            let Kind::Branch { rule, .. } = &node.kind else { continue };
            match &rule.test {
                Test::Below(t) => {
                    note(&mut thresholds, rule.feature, (*t, rule.missing_left), number);
                }
                Test::Among(s) => note(&mut sets, rule.feature, (&**s, rule.missing_left), number),
            }
        }
        let (outcomes, statistics) = (Outcomes::default(), Arc::clone(&schema.statistics));
        let mut coders = Self { list: Vec::new(), inputs: 0, outcomes, statistics };
        let mut place = |nodes: Vec<usize>, found: Vec<Fork>| {
            nodes.into_iter().zip(found).for_each(|(node, fork)| forks[node] = fork);
        };
        for (feature, Uses { tests, nodes }) in thresholds {
            let (ranks, edges, found) = Ranks::new(&tests, coders.inputs);
            place(nodes, found);
            coders.push(feature, schema, &edges, ranks.inputs(), Method::Ranks(ranks));
        }
        for (feature, Uses { tests, nodes }) in sets {
            let (classes, edges, found) =
                Classes::new(&tests, coders.inputs, &mut coders.outcomes, schema.least_code());
            place(nodes, found);
            coders.push(feature, schema, &edges, classes.inputs(), Method::Classes(classes));
        }
        coders.list.sort_by_key(|coder| coder.feature);
        coders.inputs = coders.inputs.max(1); // idle forks read the first
        (coders, forks)
    }

    fn push(
        &mut self,
        feature: usize,
        schema: &Schema,
        edges: &[f64],
        inputs: usize,
        method: Method,
    ) {
        let reading = schema.reading(feature);
        self.list.push(Coder {
            feature,
            reading,
            edges: SearchTree::new(edges),
            first_input: self.inputs,
            method,
        });
        self.inputs += inputs;
    }

    /// Writes the keys of a row that has a value for every column.
    pub fn encode_row(&self, row: &[f64], keys: &mut [i8]) {
        let longer = (self.statistics.count() > 0).then(|| self.statistics.append_to(row));
        let row = longer.as_deref().unwrap_or(row);
        // In a loop of their own, many searches are under way at once.
        vectorized!(simd => for coders in self.list.chunks(32) {
            let (mut values, mut ranks) = ([0.0; 32], [0; 32]);
            for (value, coder) in values.iter_mut().zip(coders) {
                *value = coder.reading.apply(row[coder.feature]);
            }
            for ((rank, &value), coder) in ranks.iter_mut().zip(&values).zip(coders) {
                *rank = coder.edges.rank(simd, value);
            }
            for ((&rank, &value), coder) in ranks.iter().zip(&values).zip(coders) {
                coder.write_one(value, rank, keys, 1);
            }
        });
    }

    /// The coders that read a feature.
    #[inline]
    pub fn of(&self, feature: usize) -> impl Iterator<Item = &Coder> {
        let first = self.list.partition_point(|coder| coder.feature < feature);
        self.list[first..].iter().take_while(move |coder| coder.feature == feature)
    }
}
