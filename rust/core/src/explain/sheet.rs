//! The results, and the share of them that one task writes.

use crate::Result;
use crate::kernels::memory::zeroed_matrix;

/// Shapley values of some rows. For each row and output, the base value and the values sum to the
/// margin.
pub struct Explanation {
    /// Rows, features and outputs.
    pub shape: [usize; 3],
    /// By row and feature: the numbers that the model read.
    pub data: Vec<f64>,
    /// By row and output.
    pub base_values: Vec<f64>,
    /// By row, feature and output.
    pub values: Vec<f64>,
    /// By row, feature, feature and output. A feature's sum to its value.
    pub interactions: Option<Vec<f64>>,
}

/// Some consecutive rows of an [`Explanation`].
pub struct Sheet<'a> {
    features: usize,
    outputs: usize,
    pub data: &'a [f64],
    base_values: &'a mut [f64],
    values: &'a mut [f64],
    interactions: &'a mut [f64],
}

impl Explanation {
    pub(super) fn blank(data: Vec<f64>, shape: [usize; 3], has_pairs: bool) -> Result<Self> {
        let [rows, features, outputs] = shape;
        let values = zeroed_matrix(data.len(), outputs)?;
        let interactions = has_pairs.then(|| zeroed_matrix(values.len(), features)).transpose()?;
        Ok(Self { shape, data, base_values: zeroed_matrix(rows, outputs)?, values, interactions })
    }

    pub(super) fn rows(&self) -> usize {
        self.shape[0]
    }

    /// Sheets of so many rows.
    pub(super) fn sheets(&mut self, rows: usize) -> impl Iterator<Item = Sheet<'_>> {
        let [_, features, outputs] = self.shape;
        let (data, len) = (self.data.chunks(rows * features), rows * features * outputs);
        let mut pairs =
            self.interactions.iter_mut().flat_map(move |all| all.chunks_mut(len * features));
        let results = self.base_values.chunks_mut(rows * outputs).zip(self.values.chunks_mut(len));
        data.zip(results).map(move |(data, (base_values, values))| {
            let interactions = pairs.next().unwrap_or_default();
            Sheet { features, outputs, data, base_values, values, interactions }
        })
    }
}

impl Sheet<'_> {
    /// Writes one output's results, given the credit by position among the players and row.
    pub fn write(
        &mut self,
        output: usize,
        base_value: f64,
        used: &[[usize; 2]],
        credit: impl Fn(usize, usize) -> f64,
    ) {
        for (row, values) in self.values.chunks_mut(self.features * self.outputs).enumerate() {
            self.base_values[row * self.outputs + output] = base_value;
            for (position, player) in used.iter().enumerate() {
                for (column, part) in shared(player, credit(position, row)) {
                    values[column * self.outputs + output] += part;
                }
            }
        }
    }

    /// Halves the interaction of each two players between its two places, and leaves the rest of
    /// each player's credit on the diagonal.
    pub fn write_pairs(
        &mut self,
        output: usize,
        used: &[[usize; 2]],
        credit: impl Fn(usize, usize) -> f64,
        interaction: impl Fn(usize, usize, usize) -> f64,
    ) {
        let (outputs, len) = (self.outputs, self.features * self.outputs);
        for (row, square) in self.interactions.chunks_mut(self.features * len).enumerate() {
            let mut add = |a: usize, b: usize, value: f64| {
                for (column, part) in shared(&used[a], value) {
                    for (other, part) in shared(&used[b], part) {
                        square[column * len + other * outputs + output] += part;
                    }
                }
            };
            for a in 0..used.len() {
                let mut rest = credit(a, row);
                for b in (0..used.len()).filter(|&b| b != a) {
                    let half = interaction(a, b, row) / 2.0;
                    add(a, b, half);
                    rest -= half;
                }
                add(a, a, rest);
            }
        }
    }
}

/// A player's columns, each with an equal part of a value.
#[inline(always)]
fn shared(columns: &[usize; 2], value: f64) -> impl Iterator<Item = (usize, f64)> {
    let (count, part) = if columns[0] == columns[1] { (1, value) } else { (2, value / 2.0) };
    columns[..count].iter().map(move |&column| (column, part))
}
