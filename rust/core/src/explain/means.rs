//! Mean margins when some features, or none, are known: partial dependence and base values.

use ndarray::ArrayView2;

use super::branch::{Branch, ROOT, edges_from};
use super::keys::Coding;
use super::{Explainer, Method};
use crate::error::ensure;
use crate::kernels::memory::{collect, zeroed, zeroed_matrix};
use crate::{Result, Threads};

impl Explainer {
    /// The mean margins when just some features are known: for each row of `grid`, their values.
    pub fn dependence(
        &self,
        features: &[usize],
        grid: ArrayView2<f64>,
        threads: &Threads,
    ) -> Result<Vec<f64>> {
        self.check_covers()?;
        let Coding { used, features: width, .. } = &self.coding;
        let fits = grid.ncols() == features.len() && features.iter().all(|feature| feature < width);
        ensure!(fits, "the grid must have a column for each of the features {features:?}");
        let is_known = used.iter().map(|columns| columns.iter().all(|c| features.contains(c)));
        let is_known = collect(used.len(), is_known)?;
        let mut margins = zeroed_matrix(grid.nrows(), self.intercepts.len())?;
        let points = margins.chunks_mut(self.intercepts.len()).zip(grid.outer_iter());
        let start =
            || Ok((zeroed(*width)?, zeroed(self.coding.inputs())?, zeroed(self.most_edges)?));
        let work = self.work(grid.nrows(), Method::Paths);
        threads.fold(work, points, start, |(row, keys, room), (margins, point)| {
            features.iter().zip(point).for_each(|(&feature, &value)| row[feature] = value);
            self.coding.encode_row(row, keys);
            let key = |b: &Branch| is_known[b.feature as usize].then(|| keys[b.input as usize]);
            (0..).zip(margins).for_each(|(output, margin)| *margin = self.mean(output, key, room));
            Ok(())
        })?;
        Ok(margins)
    }

    /// An output's mean margin, given the key that each branch reads if its feature is known.
    pub(super) fn mean(
        &self,
        output: usize,
        key: impl Fn(&Branch) -> Option<i8>,
        means: &mut [f64],
    ) -> f64 {
        self.trees_of(output).fold(self.intercepts[output], |sum, (tour, values)| {
            means[..values.len()].copy_from_slice(values);
            for (place, branch) in tour.branches.iter().enumerate() {
                let [rare, common] = edges_from(place).map(|edge| means[edge]);
                let part = key(branch).map_or(branch.share, |key| branch.goes_rare(key).into());
                means[branch.above.entry as usize] = part * rare + (1.0 - part) * common;
            }
            sum + means[ROOT]
        })
    }
}
