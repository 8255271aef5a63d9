//! Interventional Shapley values: an unknown feature takes its value from a background row.
//!
//! Take one leaf, a row and a background row. Each *misses* some of the features on the leaf's
//! path, by not agreeing with the last edge on them. If both miss the same feature, no mixture of
//! the two gets to the leaf. Otherwise, say the background row misses a and the row b. Then the a
//! share `value / C(a + b, a)` evenly, and the b share as much against it.
//!
//! Only the pattern of misses matters. So rows are grouped by pattern, leaf by leaf, and the time
//! goes with the sum of the numbers of rows and background rows, until the patterns outnumber them.

use super::branch::{Branch, ROOT, edges_from};
use super::keys::Coding;
use super::path::Path;
use super::tour::{Move, Step, Tour};
use crate::Result;
use crate::kernels::memory::{grow_to, zeroed, zeroed_matrix};
use crate::kernels::vectorized;

/// On a path with more features, few rows share a pattern, and each is a group of its own.
const MOST_GROUPED: usize = 16;

/// Some rows' keys, as a column for each input.
pub struct Columns {
    keys: Vec<i8>,
    pub rows: usize,
}

impl Columns {
    pub fn new(coding: &Coding, values: &[f64]) -> Result<Self> {
        let rows = values.len() / coding.features;
        let mut keys = zeroed_matrix(coding.inputs(), rows)?;
        coding.encode_columns(values, &mut keys, rows)?;
        Ok(Self { keys, rows })
    }
}

/// Rows on their way around a tree.
struct Party<'a> {
    columns: &'a Columns,
    /// A column for each edge.
    agrees: Vec<i8>,
    /// Each row's group at the latest leaf.
    groups: Vec<u32>,
    /// Each group's first row and its number of rows.
    members: Vec<[u32; 2]>,
    count: usize,
    patterns: Vec<u16>,
    /// One more than each pattern's group, or zero.
    numbers: Vec<u32>,
}

impl<'a> Party<'a> {
    fn new(columns: &'a Columns, depth: usize) -> Result<Self> {
        let rows = columns.rows;
        let mut agrees = zeroed_matrix(2 * depth + 2, rows)?;
        agrees[ROOT * rows..][..rows].fill(-1);
        let (groups, members, patterns) = (zeroed(rows)?, zeroed(rows)?, zeroed(rows)?);
        let numbers = zeroed(1 << depth.min(MOST_GROUPED))?;
        Ok(Self { columns, agrees, groups, members, count: 0, patterns, numbers })
    }

    fn down(&mut self, step: &Step, &branch: &Branch) {
        let rows = self.columns.rows;
        let (above, below) = self.agrees.split_at_mut(edges_from(step.level as usize)[0] * rows);
        let (rare, common) = below.split_at_mut(rows);
        let keys = &self.columns.keys[branch.input as usize * rows..][..rows];
        let given = keys.iter().zip(&above[step.above.earlier as usize * rows..]);
        vectorized!(
            for ((rare, common), (&key, &earlier)) in rare.iter_mut().zip(common).zip(given) {
                [*rare, *common] = branch.agreement(key, earlier);
            }
        );
    }

    fn group(&mut self, path: &Path) {
        let rows = self.columns.rows;
        if path.iter().len() > MOST_GROUPED {
            self.count = rows;
            for (row, (group, members)) in (0..).zip(self.groups.iter_mut().zip(&mut self.members))
            {
                (*group, *members) = (row, [row, 1]);
            }
            return;
        }
        self.patterns.fill(0);
        vectorized!(for (_, edge) in path.iter() {
            for (pattern, &agrees) in self.patterns.iter_mut().zip(&self.agrees[edge * rows..]) {
                *pattern = *pattern << 1 | (agrees & 1) as u16;
            }
        });
        let (numbers, members, mut count) = (&mut *self.numbers, &mut *self.members, 0);
        for (row, (group, &pattern)) in (0..).zip(self.groups.iter_mut().zip(&self.patterns)) {
            let number = &mut numbers[usize::from(pattern)];
            if *number == 0 {
                members[count] = [row, 0];
                count += 1;
                *number = count as u32;
            }
            *group = *number - 1;
            members[*group as usize][1] += 1;
        }
        for &[row, _] in &members[..count] {
            numbers[usize::from(self.patterns[row as usize])] = 0;
        }
        self.count = count;
    }

    /// Lists the places on the path of the features that a group misses.
    #[inline]
    fn list_misses<'b>(&self, group: usize, path: &Path, places: &'b mut [u32]) -> &'b [u32] {
        let (agrees, mut len) = (&self.agrees[self.members[group][0] as usize..], 0);
        for (place, (_, edge)) in (0..).zip(path.iter()) {
            places[len] = place;
            len += usize::from(agrees[edge * self.columns.rows] == 0);
        }
        &places[..len]
    }
}

/// The background's groups at one leaf.
#[derive(Default)]
struct Census {
    /// For each group: its number of misses, and then their places, in room for the whole path.
    misses: Vec<u32>,
    /// For each 64 groups and each place on the path, a bit for each group that misses it.
    missers: Vec<u64>,
}

impl Census {
    /// Returns the number of rows that get to the leaf.
    fn take(&mut self, background: &Party, path: &Path) -> Result<u32> {
        let (len, groups, mut arrivals) = (path.iter().len(), background.count, 0);
        let lists = grow_to(&mut self.misses, groups * (len + 1))?;
        let missers = grow_to(&mut self.missers, groups.div_ceil(64) * len)?;
        missers.fill(0);
        for (group, list) in lists.chunks_exact_mut(len + 1).enumerate() {
            let misses = background.list_misses(group, path, &mut list[1..]);
            for &place in misses {
                missers[group / 64 * len + place as usize] |= 1 << (group % 64);
            }
            arrivals += if misses.is_empty() { background.members[group][1] } else { 0 };
            list[0] = misses.len() as u32;
        }
        Ok(arrivals)
    }

    /// Shows `visit` the number and the misses of each group that misses none of these places.
    #[inline(always)]
    fn for_each_match(
        &self,
        [groups, len]: [usize; 2],
        places: &[u32],
        mut visit: impl FnMut(usize, &[u32]),
    ) {
        for (first, missers) in (0..groups).step_by(64).zip(self.missers.chunks(len)) {
            let all = u64::MAX >> (first + 64).saturating_sub(groups);
            let mut bits = places.iter().fold(all, |bits, &place| bits & !missers[place as usize]);
            while bits != 0 {
                let group = first + bits.trailing_zeros() as usize;
                let list = &self.misses[group * (len + 1)..];
                visit(group, &list[1..][..list[0] as usize]);
                bits &= bits - 1;
            }
        }
    }
}

/// Room to compare some rows with the background.
pub struct Comparison<'a> {
    rows: Party<'a>,
    background: Party<'a>,
    path: Path,
    census: Census,
    /// For each group of rows and each place on the path: its credit from the latest leaf.
    table: Vec<f64>,
    places: Vec<u32>,
    /// 1/n, but 0 for 0.
    inverses: Vec<f64>,
    /// `value / C(a + b, a)` for each a, and the latest group's b.
    weights: Vec<f64>,
}

impl<'a> Comparison<'a> {
    pub fn new(
        rows: &'a Columns,
        background: &'a Columns,
        features: usize,
        depth: usize,
    ) -> Result<Self> {
        let mut inverses = zeroed(depth + 1)?;
        (1..=depth).for_each(|n| inverses[n] = 1.0 / n as f64);
        Ok(Self {
            rows: Party::new(rows, depth)?,
            background: Party::new(background, depth)?,
            path: Path::new(features)?,
            census: Census::default(),
            table: Vec::new(),
            places: zeroed(depth)?,
            inverses,
            weights: zeroed(depth + 1)?,
        })
    }

    /// Adds a tree to the credits, a column for each used feature. Returns the background's mean.
    pub fn add(&mut self, tour: &Tour, values: &[f64], credits: &mut [f64]) -> Result<f64> {
        let (mut mean, each) = (values[ROOT], 1.0 / self.background.columns.rows as f64);
        for step in &tour.steps {
            let branch = &tour.branches[step.branch as usize];
            if step.kind != Move::Up {
                self.rows.down(step, branch);
                self.background.down(step, branch);
                self.path.down(step, branch);
                for side in (0..2).filter(|&side| branch.is_leaf[side]) {
                    self.path.take(branch.feature, edges_from(step.level as usize)[side]);
                    let value = each * values[edges_from(step.branch as usize)[side]];
                    mean += value * f64::from(self.add_leaf(value, credits)?);
                }
            }
            if step.kind != Move::Down {
                self.path.up(step, branch);
            }
        }
        Ok(mean)
    }

    /// Returns the number of background rows that get to the leaf.
    fn add_leaf(&mut self, value: f64, credits: &mut [f64]) -> Result<u32> {
        self.rows.group(&self.path);
        self.background.group(&self.path);
        let arrivals = self.census.take(&self.background, &self.path)?;
        let (len, rows) = (self.path.iter().len(), self.rows.columns.rows);
        grow_to(&mut self.table, self.rows.count * len)?.fill(0.0);
        (0..self.rows.count).for_each(|group| self.settle(group, value));
        for (place, (feature, _)) in self.path.iter().enumerate() {
            let table = &self.table[place..];
            for (credit, &group) in credits[feature * rows..].iter_mut().zip(&self.rows.groups) {
                *credit += table[group as usize * len];
            }
        }
        Ok(arrivals)
    }

    /// Works out the credits of one group of rows.
    fn settle(&mut self, group: usize, value: f64) {
        let Self { rows, background, path, inverses, weights, .. } = self;
        let (len, own) = (path.iter().len(), rows.list_misses(group, path, &mut self.places));
        weights[0] = value;
        for a in 1..=len - own.len() {
            weights[a] = weights[a - 1] * (a as f64 * inverses[a + own.len()]);
        }
        let (credits, mut total) = (&mut self.table[group * len..][..len], 0.0);
        self.census.for_each_match([background.count, len], own, |other, theirs| {
            let weight = weights[theirs.len()] * f64::from(background.members[other][1]);
            let credit = weight * inverses[theirs.len()];
            theirs.iter().for_each(|&place| credits[place as usize] += credit);
            total += weight;
        });
        own.iter().for_each(|&place| credits[place as usize] = -total * inverses[own.len()]);
    }
}
