//! Nodes' sums in a form that processes can add up, however each of them stores its rows.

use std::cmp::Ordering;

use bytemuck::{Pod, Zeroable};

use super::candidates::Sums;
use super::search::best_split;
use super::sparse::SparseHistogram;
use super::{Channels, Context, Finder, Query, Split};
use crate::Result;
use crate::data::{Bins, Numbering};
use crate::gradient::Pair;
use crate::kernels::memory::{extend, reserve};

/// Before its cells, a channel has a line for its total and one for the node's rows.
const HEAD: u64 = 2;

/// One sum that is not zero. Lines go by node, then by channel, and then by cell.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)] // so that it can be read from any place in a message
pub struct Line {
    key: u64,
    g: f64,
    h: f64,
}

impl Line {
    fn new(key: u64, Pair { g, h }: Pair) -> Self {
        Self { key, g, h }
    }

    fn sum(&self) -> Pair {
        Pair { g: self.g, h: self.h }
    }

    /// Adds `theirs` to `ours`. `all` is room to do it in.
    pub fn merge(ours: &mut Vec<Self>, theirs: &[Self], all: &mut Vec<Self>) -> Result<()> {
        let (mut i, mut j) = (0, 0);
        all.clear();
        reserve(all, ours.len() + theirs.len())?;
        while let (Some(a), Some(b)) = (ours.get(i), theirs.get(j)) {
            all.push(match { a.key }.cmp(&{ b.key }) {
                Ordering::Less => *a,
                Ordering::Equal => Self::new(a.key, a.sum() + b.sum()),
                Ordering::Greater => *b,
            });
            (i, j) = (i + usize::from(a.key <= b.key), j + usize::from(b.key <= a.key));
        }
        all.extend(ours[i..].iter().chain(&theirs[j..]));
        std::mem::swap(ours, all);
        Ok(())
    }
}

/// Writes and reads the lines of numbered nodes.
pub struct Summaries {
    /// A column for each feature.
    numbering: Numbering,
}

impl Summaries {
    pub fn new(bins: &Bins) -> Result<Self> {
        let columns = (0..bins.cuts.len()).map(|feature| (feature, bins.unlisted_bin(feature)));
        Numbering::new(columns, &bins.cuts).map(|numbering| Self { numbering })
    }

    fn first_key(&self, node: usize, channel: usize, context: &Context) -> u64 {
        (node * context.channels.len() + channel) as u64
            * (HEAD + self.numbering.cell_count() as u64)
    }

    /// Appends the lines of a node's rows here, for the features that the query allows.
    pub fn write(
        &self,
        node: usize,
        finders: &[Finder],
        query: Query,
        context: &Context,
        lines: &mut Vec<Line>,
    ) -> Result<()> {
        let mut column = Vec::new();
        for channel in 0..context.channels.len() {
            let first = self.first_key(node, channel, context);
            let total = finders.first().map_or(Pair::ZERO, |finder| finder.total(channel));
            let rows = Pair { g: 0.0, h: query.rows as f64 };
            extend(lines, &[Line::new(first, total), Line::new(first + 1, rows)])?;
            for finder in finders {
                finder.for_each_feature(channel, query.allowed, |feature, sums| {
                    column.clear();
                    self.write_feature(first + HEAD, feature, (sums, total), &mut column);
                    extend(lines, &column)
                })?;
            }
        }
        lines.sort_by_key(|line| line.key);
        Ok(())
    }

    fn write_feature(
        &self,
        first: u64,
        feature: usize,
        (sums, total): (Sums, Pair),
        lines: &mut Vec<Line>,
    ) {
        let first = first + u64::from(self.numbering.first_cells[feature]);
        let usual_bin = self.numbering.labels[feature].1;
        sums.for_each(total, |bin, sum| {
            if bin != usual_bin && !sum.is_zero() {
                lines.push(Line::new(first + u64::from(bin), sum));
            }
        });
    }

    /// A node's best split, by the lines of all its rows.
    pub fn best_split(
        &self,
        node: usize,
        lines: &[Line],
        mut query: Query,
        context: &Context,
    ) -> Result<Option<Split>> {
        let mut channels = Channels::new();
        for channel in 0..context.channels.len() {
            let [first, end] = [channel, channel + 1].map(|c| self.first_key(node, c, context));
            let [start, end] = [first, end].map(|key| lines.partition_point(|line| line.key < key));
            let [total, rows, cells @ ..] = &lines[start..end] else { return Ok(None) };
            query.rows = rows.h as usize;
            let cells = cells.iter().map(|line| ((line.key - first - HEAD) as u32, line.sum()));
            channels.push(SparseHistogram::of_cells(&self.numbering, cells, total.sum(), context)?);
        }
        best_split(&channels, query, context)
    }
}
