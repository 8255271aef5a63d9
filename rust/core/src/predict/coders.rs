//! The inputs of some trees: how each feature's values become the keys that their forks compare.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Simd;

use super::classes::{Classes, Outcomes};
use super::ranks::Ranks;
use crate::kernels::memory::zeroed;
use crate::kernels::search::SearchTree;
use crate::kernels::twigs::{BLOCK_ROWS, Column, Fork};
use crate::kernels::vectorized;
use crate::model::{Kind, Reading, Test};
use crate::{Matrix, Result, Schema, Statistics, Tree};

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
    inputs: Range<usize>,
    method: Method,
}

impl Coder {
    /// Writes a value's keys among those of all inputs, which are `stride` apart.
    #[inline(always)]
    pub fn encode_one<S: Simd>(&self, simd: S, value: f64, keys: &mut [i8], stride: usize) {
        self.write_one(value, self.edges.rank(simd, value), keys, stride);
    }

    pub fn inputs(&self) -> Range<usize> {
        self.inputs.clone()
    }

    #[inline(always)]
    fn write_one(&self, value: f64, rank: u32, keys: &mut [i8], stride: usize) {
        let keys = &mut keys[self.inputs.start * stride..];
        match &self.method {
            Method::Ranks(windows) => windows.encode_one(value, rank, keys, stride),
            Method::Classes(classes) => classes.encode_one(value, rank, keys, stride),
        }
    }

    /// [`Self::encode_one`] for a block of rows.
    pub fn encode(&self, values: &[f64], keys: &mut [Column]) {
        let (keys, ranks) = (&mut keys[self.inputs.start..], &mut [0; BLOCK_ROWS][..values.len()]);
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
    /// Where each feature's coders start in that list, up to the last that has one.
    starts: Vec<u32>,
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
        let mut coders =
            Self { list: Vec::new(), starts: Vec::new(), inputs: 0, outcomes, statistics };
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
        for (position, coder) in coders.list.iter().enumerate() {
            coders.starts.resize(coder.feature + 1, position as u32);
        }
        coders.starts.push(coders.list.len() as u32);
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
            inputs: self.inputs..self.inputs + inputs,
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

    /// Each input's key for the entries that a sparse table leaves out.
    pub fn blank_keys(&self, matrix: &Matrix) -> Result<Vec<i8>> {
        let mut keys = zeroed(self.inputs)?;
        vectorized!(simd => for coder in &self.list {
            coder.encode_one(simd, matrix.blank(coder.feature).unwrap_or_default(), &mut keys, 1);
        });
        Ok(keys)
    }

    /// The coders that read a feature.
    #[inline(always)]
    pub fn of(&self, feature: usize) -> &[Coder] {
        match self.starts.get(feature..feature + 2) {
            Some(&[start, end]) => &self.list[start as usize..end as usize],
            _ => &[],
        }
    }
}
