//! Categories as keys: levels that some sets of levels cannot tell apart share a class.
//!
//! A key has room for 128 classes. That is enough for all the sets on a category with few levels.
//! On a wide one, each input serves as many sets as fit, which is seven at least. Class 0 is for
//! levels in none of an input's sets, so memory follows the sets and not the number of levels.

use std::collections::HashMap;

use crate::kernels::twigs::{BLOCK_ROWS, Column, Fork, KeySet};

/// The places of values that are in no set, and of missing ones. Listed levels come after.
const UNLISTED: usize = 0;
const MISSING: usize = 1;

pub struct Classes {
    /// Values are ranked among the beginnings of the listed levels. For each rank, where it ends.
    ends: Vec<f64>,
    inputs: usize,
    /// For each place, its input and class wherever that is not 0.
    keys: Vec<Vec<(u32, i8)>>,
}

impl Classes {
    /// The coder for these `(levels, missing_left)`, the edges to rank values among, and the fork of each.
    ///
    /// A level takes the values up to the next whole number, and level 0 those from `least_value`.
    pub fn new(
        tests: &[(&[u32], bool)],
        first_input: usize,
        outcomes: &mut Outcomes,
        least_value: f64,
    ) -> (Self, Vec<f64>, Vec<Fork>) {
        let mut levels: Vec<u32> = tests.iter().flat_map(|test| test.0).copied().collect();
        levels.sort_unstable();
        levels.dedup();
        let (mut sets, mut numbers) = (Vec::new(), HashMap::new());
        let mut number = |&(listed, missing_left): &(&[u32], bool)| {
            let place = |level| MISSING + 1 + levels.partition_point(|other| other < level);
            sets.push(listed.iter().map(place).chain(missing_left.then_some(MISSING)).collect());
            sets.len() - 1
        };
        let numbers: Vec<usize> =
            tests.iter().map(|test| *numbers.entry(test).or_insert_with(|| number(test))).collect();

        let begin = |&level: &u32| if level == 0 { least_value } else { level.into() };
        let ends = levels.iter().map(|&level| f64::from(level) + 1.0);
        let mut classes = Self {
            ends: [f64::NEG_INFINITY].into_iter().chain(ends).collect(),
            inputs: 0,
            keys: vec![Vec::new(); MISSING + 1 + levels.len()],
        };
        let forks = classes.add_inputs(&sets, first_input, outcomes);
        (
            classes,
            levels.iter().map(begin).collect(),
            numbers.into_iter().map(|number| forks[number]).collect(),
        )
    }

    fn add_inputs(
        &mut self,
        mut sets: &[Vec<usize>],
        first_input: usize,
        outcomes: &mut Outcomes,
    ) -> Vec<Fork> {
        let (mut forks, mut class_of) = (Vec::new(), vec![0; self.keys.len()]);
        while !sets.is_empty() {
            let served;
            (served, sets) = sets.split_at(refine(sets, &mut class_of));
            let fork = Fork { input: (first_input + self.inputs) as u32, ..Fork::IDLE };
            let rights = |set: &Vec<usize>| KeySet::all_but(set.iter().map(|&p| class_of[p]));
            forks.extend(served.iter().map(|set| Fork { set: rights(set), ..fork }));
            let last_class = served.iter().flatten().map(|&place| class_of[place]).max();
            let first = forks.len() - served.len();
            outcomes.add(&mut forks[first..], last_class.unwrap_or(0));
            for &place in served.iter().flatten() {
                if let class @ 1.. = std::mem::take(&mut class_of[place]) {
                    self.keys[place].push((self.inputs as u32, class as i8));
                }
            }
            self.inputs += 1;
        }
        forks
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// Writes a value's key for each input, `stride` apart.
    pub fn encode_one(&self, value: f64, rank: u32, keys: &mut [i8], stride: usize) {
        (0..self.inputs).for_each(|input| keys[input * stride] = 0);
        self.scatter(value, rank, keys, stride);
    }

    /// Writes a block's keys for each input.
    pub fn encode(&self, values: &[f64], ranks: &[u32], keys: &mut [Column]) {
        let keys = bytemuck::cast_slice_mut(&mut keys[..self.inputs]);
        keys.fill(0);
        for (row, (&value, &rank)) in values.iter().zip(ranks).enumerate() {
            self.scatter(value, rank, &mut keys[row..], BLOCK_ROWS);
        }
    }

    #[inline(always)]
    fn scatter(&self, value: f64, rank: u32, keys: &mut [i8], stride: usize) {
        let otherwise = if value.is_nan() { MISSING } else { UNLISTED };
        let rank = rank as usize;
        let place = if value < self.ends[rank] { MISSING + rank } else { otherwise };
        for &(input, class) in &self.keys[place] {
            keys[input as usize * stride] = class;
        }
    }
}

/// For each class of each input, whether each of its sets sends it right.
///
/// A single row copies its classes' answers, which is quicker than asking fork by fork.
#[derive(Default)]
pub struct Outcomes {
    /// An input, the number of its sets, and their answers class by class.
    tables: Vec<(usize, usize, Vec<i8>)>,
    pub len: usize,
}

impl Outcomes {
    /// Numbers the forks of one input.
    fn add(&mut self, forks: &mut [Fork], last_class: u8) {
        let answers =
            |class| forks.iter().map(move |fork| i8::from(fork.set.contains(class as i8)));
        let table = (0..=last_class).flat_map(answers).collect();
        self.tables.push((forks[0].input as usize, forks.len(), table));
        forks.iter_mut().zip(self.len..).for_each(|(fork, number)| fork.outcome = number as u32);
        self.len += forks.len();
    }

    pub fn copy(&self, keys: &[i8], mut outcomes: &mut [i8]) {
        for &(input, sets, ref table) in &self.tables {
            let ours;
            (ours, outcomes) = outcomes.split_at_mut(sets);
            ours.copy_from_slice(&table[keys[input] as usize * sets..][..sets]);
        }
    }
}

/// Splits classes by one set after another while there is room, and counts the sets.
fn refine(sets: &[Vec<usize>], class_of: &mut [u8]) -> usize {
    // Class 0 always keeps the unlisted values, so no set takes all of it.
    let mut sizes = vec![usize::MAX];
    for (served, set) in sets.iter().enumerate() {
        let mut taken = [0; KeySet::KEYS];
        set.iter().for_each(|&place| taken[usize::from(class_of[place])] += 1);
        let mut renamed = [0; KeySet::KEYS];
        for class in 0..sizes.len() {
            renamed[class] = class as u8;
            if (1..sizes[class]).contains(&taken[class]) {
                if sizes.len() == KeySet::KEYS {
                    return served;
                }
                renamed[class] = sizes.len() as u8;
                sizes[class] -= taken[class];
                sizes.push(taken[class]);
            }
        }
        set.iter().for_each(|&place| class_of[place] = renamed[usize::from(class_of[place])]);
    }
    sets.len()
}
