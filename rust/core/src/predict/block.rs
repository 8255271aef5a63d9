//! A block of a table's rows on its way through a forest.

use std::ops::Range;

use super::coders::Coder;
use super::{BLOCK_ROWS, Forest};
use crate::data::{Compressed, Table};
use crate::error::ensure;
use crate::kernels::crown::MOST_LANES;
use crate::kernels::memory::{CACHE_LINE, line_start, zeroed};
use crate::kernels::twigs::{MOST_WALKS, SLOTS, Walks};
use crate::kernels::vectorized;
use crate::{Matrix, Result};

/// Up to this many rows, a vector would be too empty to beat taking them one by one.
const MOST_SINGLE_ROWS: usize = 12;

/// The keys of a block of rows, and room to find their leaves.
pub struct Block<'a> {
    forest: &'a Forest,
    matrix: &'a Matrix<'a>,
    /// From the first cache line on, `stride` keys for each input.
    room: Vec<i8>,
    stride: usize,
    rows: usize,
    /// For a sparse table, the keys that are not those of a blank.
    stored: Vec<(&'a Coder, usize)>,
    walks: Walks<MOST_WALKS>,
}

impl<'a> Block<'a> {
    /// Room for [`Forest::block_rows`] rows of `matrix` at a time.
    pub fn new(forest: &'a Forest, matrix: &'a Matrix<'a>) -> Result<Self> {
        ensure!(!matches!(matrix.table(), Table::SparseColumns(_)), "scoring needs sparse rows");
        let stride = forest.block_rows(matrix.rows()).next_multiple_of(MOST_LANES);
        let room = zeroed((forest.coders.inputs + forest.spare_inputs) * stride + CACHE_LINE)?;
        let (stored, walks) = (Vec::new(), Walks::new());
        let mut block = Self { forest, matrix, room, stride, rows: 0, stored, walks };
        let blanks = &mut [0.0; BLOCK_ROWS][..stride];
        for coder in &forest.coders.list {
            let Some(blank) = matrix.blank(coder.feature) else { break };
            blanks.fill(blank);
            coder.encode(blanks, aligned(&mut block.room), stride);
        }
        Ok(block)
    }

    pub fn load(&mut self, rows: Range<usize>) {
        self.rows = rows.len();
        if let Table::SparseRows(sparse) = self.matrix.table() {
            return self.load_entries(sparse, rows);
        }
        let values = &mut [0.0; BLOCK_ROWS][..rows.len()];
        for coder in &self.forest.coders.list {
            self.matrix.read(coder.feature, rows.start, values);
            coder.encode(values, aligned(&mut self.room), self.stride);
        }
    }

    fn load_entries(&mut self, sparse: &Compressed, rows: Range<usize>) {
        let (keys, stride) = (aligned(&mut self.room), self.stride);
        for (coder, row) in self.stored.drain(..) {
            let blank = coder.reading.apply(sparse.blanks[coder.feature]);
            coder.encode_one(blank, &mut keys[row..], stride);
        }
        let blocks = &mut [[0.0; _]; 2];
        for (row, line) in rows.enumerate() {
            sparse.for_each_block(line, blocks, |features, values| {
                for (&feature, &value) in features.iter().zip(&*values) {
                    for coder in self.forest.coders.of(feature as usize) {
                        coder.encode_one(coder.reading.apply(value), &mut keys[row..], stride);
                        self.stored.push((coder, row));
                    }
                }
            });
        }
    }

    /// Adds the trees' leaves to the margins, which are a slice for each output, tree by tree.
    pub fn add_leaves(&mut self, trees: Range<usize>, margins: &mut [&mut [f64]]) {
        if self.rows <= MOST_SINGLE_ROWS && self.forest.has_stands() {
            return self.add_row_by_row(trees, margins);
        }
        let (forest, rows) = (self.forest, self.rows);
        let (mut near, mut slots) = ([0; BLOCK_ROWS], [0; BLOCK_ROWS]);
        for number in trees {
            let plan = &forest.layout.plans[number];
            self.run_crown(number, &mut near);
            if let (Some(output), false) = (plan.output, plan.has_tail) {
                let values = forest.crown_values(number);
                let value = |slot: &i8| values[usize::from(*slot as u8)];
                vectorized!(add(margins[output], &near, value));
                continue;
            }
            self.run_tail(number, &near, &mut slots[..rows]);
            if let Some(output) = plan.output {
                let values = forest.layout.values.as_slice();
                vectorized!(add(margins[output], &slots, |&slot| values[slot as usize]));
                continue;
            }
            for (row, &slot) in slots[..rows].iter().enumerate() {
                let values = forest.leaf_values(number, slot);
                margins.iter_mut().zip(values).for_each(|(margins, value)| margins[row] += value);
            }
        }
    }

    fn add_row_by_row(&mut self, trees: Range<usize>, margins: &mut [&mut [f64]]) {
        let (mut keys, mut sums) = (self.forest.blank_keys(), vec![0.0; margins.len()]);
        for row in 0..self.rows {
            let ours = aligned(&mut self.room)[row..].iter().step_by(self.stride);
            keys.iter_mut().zip(ours).for_each(|(key, ours)| *key = *ours);
            sums.iter_mut().zip(&*margins).for_each(|(sum, margins)| *sum = margins[row]);
            self.forest.add_row_leaves(&keys, trees.clone(), &mut sums);
            margins.iter_mut().zip(&sums).for_each(|(margins, sum)| margins[row] = *sum);
        }
    }

    /// Sets `slots` to the slot of each row's leaf in one tree.
    pub fn find_leaves(&mut self, tree: usize, slots: &mut [u32]) {
        let mut near = [0; BLOCK_ROWS];
        self.run_crown(tree, &mut near);
        self.run_tail(tree, &near, slots);
    }

    fn run_crown(&mut self, tree: usize, near: &mut [i8; BLOCK_ROWS]) {
        let keys = (aligned(&mut self.room), self.forest.coders.inputs, self.stride);
        let crown = &self.forest.layout.plans[tree].crown;
        vectorized!(simd => crown.run(simd, keys, self.rows, near));
    }

    /// Takes the rows on from their slots in the crown, which count from the tree's first.
    fn run_tail(&mut self, tree: usize, near: &[i8], slots: &mut [u32]) {
        let (layout, stride) = (&self.forest.layout, self.stride);
        let (first, keys) = (layout.roots[tree] * SLOTS as u32, &*aligned(&mut self.room));
        vectorized!({
            for (slot, &near) in slots.iter_mut().zip(near) {
                *slot = first + u32::from(near as u8);
            }
            if layout.plans[tree].has_tail {
                layout.twigs.walk_on(slots, &mut self.walks, |row, input| keys[input * stride + row]);
            }
        });
    }
}

fn aligned(room: &mut [i8]) -> &mut [i8] {
    let skip = line_start(room);
    &mut room[skip..]
}

#[inline(always)]
fn add<T>(margins: &mut [f64], slots: &[T], value: impl Fn(&T) -> f64) {
    let (groups, rest) = margins.as_chunks_mut::<4>();
    for (margins, slots) in groups.iter_mut().zip(slots.as_chunks::<4>().0) {
        let values = [value(&slots[0]), value(&slots[1]), value(&slots[2]), value(&slots[3])];
        *margins = std::array::from_fn(|i| margins[i] + values[i]);
    }
    for (margin, slot) in rest.iter_mut().zip(&slots[4 * groups.len()..]) {
        *margin += value(slot);
    }
}
