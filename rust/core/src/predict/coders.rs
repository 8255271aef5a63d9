//! The inputs of some trees: how each feature's values become the keys that their forks compare.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::classes::Classes;
use super::layout::Gate;
use super::ranks::Ranks;
use crate::kernels::twigs::{Fork, KeySet};
use crate::model::{Kind, Reading, Test};
use crate::{Schema, Tree};

enum Method {
    Ranks(Ranks),
    Classes(Classes),
}

/// Makes the keys of some consecutive inputs from one feature.
pub struct Coder {
    pub feature: usize,
    pub reading: Reading,
    first_input: usize,
    method: Method,
}

impl Coder {
    /// Writes a value's keys among those of all inputs, which are `stride` apart.
    #[inline(always)]
    pub fn encode_one(&self, value: f64, keys: &mut [i8], stride: usize) {
        let keys = &mut keys[self.first_input * stride..];
        match &self.method {
            Method::Ranks(ranks) => ranks.encode_one(value, keys, stride),
            Method::Classes(classes) => classes.encode_one(value, keys, stride),
        }
    }

    /// [`Self::encode_one`] for a block of rows.
    pub fn encode(&self, values: &[f64], keys: &mut [i8], stride: usize) {
        let keys = &mut keys[self.first_input * stride..];
        match &self.method {
            Method::Ranks(ranks) => ranks.encode(values, keys, stride),
            Method::Classes(classes) => classes.encode(values, keys, stride),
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
    pub has_sets: bool,
}

impl Coders {
    /// The coders, and a gate for each node of each tree.
    pub fn new(trees: &[Arc<Tree>], schema: &Schema) -> (Self, Vec<Gate>) {
        let (mut thresholds, mut sets, mut gates) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        for (number, node) in trees.iter().flat_map(|tree| tree.nodes()).enumerate() {
            gates.push((Fork::IDLE, KeySet::default()));
            let Kind::Branch { rule, .. } = &node.kind else { continue };
            match &rule.test {
                Test::Below(t) => note(&mut thresholds, rule.feature, (*t, rule.missing_left), number),
                Test::Among(s) => note(&mut sets, rule.feature, (&**s, rule.missing_left), number),
            }
        }
        let mut coders = Self { list: Vec::new(), inputs: 0, has_sets: !sets.is_empty() };
        let mut place = |nodes: Vec<usize>, found: Vec<Gate>| {
            nodes.into_iter().zip(found).for_each(|(node, gate)| gates[node] = gate);
        };
        for (feature, Uses { tests, nodes }) in thresholds {
            let (ranks, found) = Ranks::new(&tests, coders.inputs);
            place(nodes, found);
            coders.push(feature, schema, ranks.inputs(), Method::Ranks(ranks));
        }
        for (feature, Uses { tests, nodes }) in sets {
            let (classes, found) = Classes::new(&tests, coders.inputs, schema.least_code());
            place(nodes, found);
            coders.push(feature, schema, classes.inputs(), Method::Classes(classes));
        }
        coders.list.sort_by_key(|coder| coder.feature);
        coders.inputs = coders.inputs.max(1); // idle forks read the first
        (coders, gates)
    }

    fn push(&mut self, feature: usize, schema: &Schema, inputs: usize, method: Method) {
        let reading = schema.reading(feature);
        self.list.push(Coder { feature, reading, first_input: self.inputs, method });
        self.inputs += inputs;
    }

    /// The coders that read a feature.
    #[inline]
    pub fn of(&self, feature: usize) -> impl Iterator<Item = &Coder> {
        let first = self.list.partition_point(|coder| coder.feature < feature);
        self.list[first..].iter().take_while(move |coder| coder.feature == feature)
    }
}
