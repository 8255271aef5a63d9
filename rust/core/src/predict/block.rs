//! A block of a table's rows on its way through a forest.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::Forest;
use super::coders::Coder;
use crate::data::{Compressed, Table};
use crate::error::ensure;
use crate::kernels::memory::zeroed;
use crate::kernels::twigs::{BLOCK_ROWS, Column, Walks};
use crate::kernels::vectorized;
use crate::{Matrix, Result};

/// The keys of at most [`BLOCK_ROWS`] rows.
pub struct Block<'a> {
    forest: &'a Forest,
    matrix: &'a Matrix<'a>,
    /// A column for each input. For a table of very few rows, one row after another instead.
    keys: Vec<Column>,
    is_by_row: bool,
    rows: usize,
    /// For a sparse table, each input's key for a blank, and where the keys are not those.
    blanks: Vec<i8>,
    stored: Vec<(&'a Coder, usize)>,
    /// Each row's slot in the crown of the latest tree, counted from that tree's first.
    near: Column,
    walks: Box<Walks>,
}

impl<'a> Block<'a> {
    pub fn new(forest: &'a Forest, matrix: &'a Matrix<'a>) -> Result<Self> {
        ensure!(!matches!(matrix.table(), Table::SparseColumns(_)), "scoring needs sparse rows");
        let is_dense = !matches!(matrix.table(), Table::SparseRows(_));
        ensure!(is_dense || matrix.schema.statistics.count() == 0, "statistics need a dense table");
        let (rows, is_by_row) = (matrix.rows(), matrix.rows() <= forest.most_single_rows);
        let keys = zeroed(if is_by_row {
            (rows * forest.row_len()).div_ceil(BLOCK_ROWS)
        } else {
            forest.coders.inputs + forest.spare_inputs
        })?;
        let (stored, near, walks) = (Vec::new(), Column([0; _]), Box::default());
        let blanks = if is_dense { Vec::new() } else { forest.coders.blank_keys(matrix)? };
        let mut block =
            Self { forest, matrix, keys, is_by_row, rows: 0, blanks, stored, near, walks };
        block.fill_with_blanks();
        Ok(block)
    }

    pub fn load(&mut self, rows: Range<usize>) {
        self.rows = rows.len();
        if let Table::SparseRows(sparse) = self.matrix.table() {
            return self.load_entries(sparse, rows);
        }
        let values = &mut [0.0; BLOCK_ROWS][..rows.len()];
        for coder in &self.forest.coders.list {
            self.read(coder.feature, rows.start, values);
            self.encode(coder, values);
        }
    }

    /// Fills `values` with a column's, or with a statistic's.
    fn read(&self, feature: usize, first: usize, values: &mut [f64]) {
        let (matrix, schema) = (self.matrix, self.matrix.schema);
        let [column, other] = schema.sources(feature);
        matrix.read(column, first, values);
        if let Some(statistic) = schema.statistic(feature) {
            let others = &mut [0.0; BLOCK_ROWS][..values.len()];
            matrix.read(other, first, others);
            for (value, &other) in values.iter_mut().zip(&*others) {
                *value = schema.statistics.value(statistic, [*value, other]);
            }
        }
    }

    fn encode(&mut self, coder: &Coder, values: &[f64]) {
        if !self.is_by_row {
            return coder.encode(values, &mut self.keys);
        }
        vectorized!(simd => for (keys, &value) in self.keys_by_row().zip(values) {
            coder.encode_one(simd, value, keys, 1);
        });
    }

    fn fill_with_blanks(&mut self) {
        if self.is_by_row {
            let rows = cast_slice_mut(&mut self.keys).chunks_exact_mut(self.forest.row_len());
            rows.for_each(|keys| keys[..self.blanks.len()].copy_from_slice(&self.blanks));
        } else {
            self.keys.iter_mut().zip(&self.blanks).for_each(|(keys, &blank)| keys.0.fill(blank));
        }
    }

    /// Undoes the last rows' entries one by one, or all at once if that is quicker.
    fn erase_entries(&mut self) {
        if self.is_by_row || self.stored.len() > self.blanks.len() {
            self.fill_with_blanks();
        } else {
            for &(coder, row) in &self.stored {
                coder.inputs().for_each(|input| self.keys[input].0[row] = self.blanks[input]);
            }
        }
        self.stored.clear();
    }

    fn load_entries(&mut self, sparse: &Compressed, rows: Range<usize>) {
        self.erase_entries();
        let (row_stride, stride) =
            if self.is_by_row { (self.forest.row_len(), 1) } else { (1, BLOCK_ROWS) };
        let (coders, keys, stored) =
            (&self.forest.coders, cast_slice_mut(&mut self.keys), &mut self.stored);
        let (ends, mut row) = (&sparse.starts[rows.start + 1..], 0);
        let mut entry = sparse.starts[rows.start];
        sparse.for_each_block(rows, &mut [[0.0; _]; 2], |features, values| {
            vectorized!(simd => for (&feature, &value) in features.iter().zip(&*values) {
                while ends[row] <= entry {
                    row += 1;
                }
                entry += 1;
                for coder in coders.of(feature as u32 as usize) {
                    let keys = &mut keys[row * row_stride..];
                    coder.encode_one(simd, coder.reading.apply(value), keys, stride);
                    stored.push((coder, row));
                }
            });
        });
    }

    /// Adds the trees' leaves to the margins, a slice for each output, from position `skip` on.
    pub fn add_leaves(&mut self, trees: Range<usize>, margins: &mut [&mut [f64]], skip: usize) {
        if self.is_by_row {
            return self.add_row_by_row(trees, margins);
        }
        let (forest, slots) = (self.forest, &mut [0; BLOCK_ROWS][..self.rows]);
        let rows = skip..skip + self.rows;
        for tree in trees {
            if let Some(output) = forest.layout.plans[tree].output {
                self.add_tree(tree, &mut margins[output][rows.clone()]);
                continue;
            }
            self.find_leaves(tree, slots);
            for (row, &slot) in rows.clone().zip(&*slots) {
                let values = forest.leaf_values(tree, slot);
                margins.iter_mut().zip(values).for_each(|(margins, value)| margins[row] += value);
            }
        }
    }

    /// Adds a tree with one value in a leaf.
    fn add_tree(&mut self, tree: usize, margins: &mut [f64]) {
        let (layout, inputs) = (&self.forest.layout, self.forest.coders.inputs);
        let (crown, values) = (&layout.plans[tree].crown, layout.crown_values(tree));
        vectorized!(simd => {
            crown.run(simd, &mut self.keys, inputs, self.rows, &mut self.near);
            add(margins, &self.near.0, |&slot| values[usize::from(slot as u8)]);
        });
        let values = layout.values.as_slice();
        self.walk_on(tree, move |row, slot| margins[row] += values[slot as usize]);
    }

    /// Writes the number of each row's leaf in each tree, row by row.
    pub fn number_leaves(&mut self, trees: Range<usize>, numbers: &mut [i32]) {
        let (forest, slots) = (self.forest, &mut [0; BLOCK_ROWS][..self.rows]);
        if self.is_by_row {
            for (keys, numbers) in self.keys_by_row().zip(numbers.chunks_mut(trees.len())) {
                forest.number_row_leaves(keys, trees.clone(), numbers);
            }
            return;
        }
        for (column, tree) in trees.clone().enumerate() {
            self.find_leaves(tree, slots);
            for (row, &slot) in numbers.chunks_exact_mut(trees.len()).zip(&*slots) {
                row[column] = forest.leaf_number(tree, slot);
            }
        }
    }

    fn keys_by_row(&mut self) -> impl Iterator<Item = &mut [i8]> {
        cast_slice_mut(&mut self.keys).chunks_mut(self.forest.row_len()).take(self.rows)
    }

    fn add_row_by_row(&mut self, trees: Range<usize>, margins: &mut [&mut [f64]]) {
        let (forest, mut sums) = (self.forest, vec![0.0; margins.len()]);
        for (row, keys) in self.keys_by_row().enumerate() {
            sums.iter_mut().zip(&*margins).for_each(|(sum, margins)| *sum = margins[row]);
            forest.add_row_leaves(keys, trees.clone(), &mut sums);
            margins.iter_mut().zip(&sums).for_each(|(margins, sum)| margins[row] = *sum);
        }
    }

    /// Sets `slots` to the slot of each row's leaf in one tree.
    pub(super) fn find_leaves(&mut self, tree: usize, slots: &mut [u32]) {
        let (layout, inputs) = (&self.forest.layout, self.forest.coders.inputs);
        let (plan, first) = (&layout.plans[tree], layout.first_slots[tree]);
        vectorized!(simd => {
            plan.crown.run(simd, &mut self.keys, inputs, self.rows, &mut self.near);
            for (slot, &near) in slots.iter_mut().zip(&self.near.0) {
                *slot = first + u32::from(near as u8);
            }
        });
        self.walk_on(tree, |row, slot| slots[row] = slot);
    }

    /// Walks the rows that go on below a tree's crown, and tells `land` each slot that one lands in.
    fn walk_on(&mut self, tree: usize, land: impl FnMut(usize, u32)) {
        let (layout, near) = (&self.forest.layout, &self.near);
        let (crown, first) = (&layout.plans[tree].crown, layout.first_slots[tree]);
        if crown.has_exits() {
            let rows = &mut [0; BLOCK_ROWS][..self.rows];
            let len = vectorized!(simd => crown.list_exits(simd, near, rows));
            let start =
                |&row: &u16| (row as u8, first + u32::from(near.0[usize::from(row as u8)] as u8));
            let keys = self.keys.as_slice().into();
            layout.twigs.walk(rows[..len].iter().map(start), keys, &mut self.walks, land);
        }
    }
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
