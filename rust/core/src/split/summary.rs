//! A node's sums in a form that does not depend on how its rows are stored, or where.
//!
//! Processes add their summaries up before they search a node. Limbs are added up from one too:
//! that rounds, so it must be done the same way for every finder.

use std::cmp::Ordering;

use bytemuck::{Pod, Zeroable};

use super::occupied::Occupied;
use super::search::best_split;
use super::spares::Loan;
use super::{Context, Finder, Query, Split};
use crate::gradient::Pair;
use crate::kernels::memory::{extend, reserve};
use crate::kernels::search::gallop;
use crate::{Result, Share};

/// The most summaries that can be pooled at once.
pub const MOST_POOLED: usize = 1 << (u64::BITS - NODE_SHIFT);

const CELL_SHIFT: u32 = 24;
const NODE_SHIFT: u32 = 58;
/// Two cells come before the features': one for the node's total, and one for its number of rows.
const TOTAL: u64 = 0;
const ROWS: u64 = 1;
const FIRST_CELL: u64 = 2;

/// One limb's sum in one cell, which is not zero.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)] // so that it can be read from any place in a message
pub struct Line {
    /// From the top: the node's place in a message, the cell, and the limb among all channels'.
    key: u64,
    g: f64,
    h: f64,
}

impl Line {
    fn new(cell: u64, limb: usize, Pair { g, h }: Pair) -> Self {
        Self { key: cell << CELL_SHIFT | limb as u64, g, h }
    }

    fn cell(&self) -> u64 {
        self.key >> CELL_SHIFT
    }

    fn limb(&self) -> usize {
        (self.key % (1 << CELL_SHIFT)) as usize
    }

    fn sum(&self) -> Pair {
        Pair { g: self.g, h: self.h }
    }
}

/// Lines by ascending key. A feature's unlisted bin has none.
pub struct Summary<'a>(Loan<'a, Vec<Line>>);

impl<'a> Summary<'a> {
    /// What the finders know of a node's rows here, for the features that are `allowed`.
    pub fn new(
        finders: &[Finder],
        rows: usize,
        allowed: &[bool],
        context: &Context<'a>,
    ) -> Result<Self> {
        let (numbering, mut summary) = (context.bins.numbering()?, Self::empty(context));
        let (lines, limbs) = (&mut summary.0[0], 0..context.limbs().count());
        let totals: Vec<_> =
            limbs.map(|limb| finders.first().map_or(Pair::ZERO, |f| f.total(limb))).collect();
        lines.extend(totals.iter().enumerate().map(|(limb, &sum)| Line::new(TOTAL, limb, sum)));
        lines.push(Line::new(ROWS, 0, Pair { g: 0.0, h: rows as f64 }));
        for (limb, &total) in totals.iter().enumerate() {
            for finder in finders {
                finder.for_each_feature(limb, allowed, |feature, sums| {
                    let first = FIRST_CELL + u64::from(numbering.first_cells[feature]);
                    let unlisted = numbering.labels[feature].1;
                    reserve(lines, sums.most_bins())?;
                    sums.for_each(total, |bin, sum| {
                        if bin != unlisted && !sum.is_zero() {
                            lines.push(Line::new(first + u64::from(bin), limb, sum));
                        }
                    });
                    Ok(())
                })?;
            }
        }
        lines.sort_by_key(|line| line.key);
        Ok(summary)
    }

    fn empty(context: &Context<'a>) -> Self {
        let mut lines = context.spares.node_lines.borrow_with(Vec::new);
        lines[0].clear();
        Self(lines)
    }

    /// Adds every other process's summaries of the same nodes, in one message to each partner.
    pub fn pool(summaries: &mut [&mut Self], share: &Share, context: &Context) -> Result<()> {
        assert!(summaries.len() <= MOST_POOLED);
        let [message, room] = &mut context.spares.message_lines.borrow_with(Default::default)[0];
        let flip =
            |node: u64| move |line: &Line| Line { key: line.key ^ node << NODE_SHIFT, ..*line };
        message.clear();
        for (Self(lines), node) in summaries.iter().zip(0..) {
            reserve(message, lines[0].len())?;
            message.extend(lines[0].iter().map(flip(node)));
        }
        share.pool(message, |ours, theirs| {
            merge([ours, theirs], 1.0, room)?;
            std::mem::swap(ours, room);
            Ok(())
        })?;
        let mut rest = &message[..];
        for (Self(lines), node) in summaries.iter_mut().zip(0..) {
            let own = take_while(&mut rest, |line| line.key >> NODE_SHIFT == node);
            lines[0].clear();
            reserve(&mut lines[0], own.len())?;
            lines[0].extend(own.iter().map(flip(node)));
        }
        Ok(())
    }

    /// The summary of a child's sibling, given their parent's.
    pub fn without(&self, child: &Self, context: &Context<'a>) -> Result<Self> {
        let mut sibling = Self::empty(context);
        merge([&self.0[0], &child.0[0]], -1.0, &mut sibling.0[0])?;
        Ok(sibling)
    }

    /// The best split that the query allows, if any has a gain.
    pub fn best_split(&self, mut query: Query, context: &Context) -> Result<Option<Split>> {
        let (mut lines, mut totals) = (&self.0[0][..], vec![Pair::ZERO; context.limbs().count()]);
        for line in take_while(&mut lines, |line| line.cell() == TOTAL) {
            totals[line.limb()] = line.sum();
        }
        let rows = take_while(&mut lines, |line| line.cell() == ROWS);
        query.rows = rows.first().map_or(0, |line| line.h as usize);

        let occupied = &mut context.spares.occupied.borrow_with(Occupied::default)[0];
        occupied.clear(&totals, context);
        let (first_cells, mut feature) = (&context.bins.numbering()?.first_cells, 0);
        let first_cell = |feature: usize| FIRST_CELL + u64::from(first_cells[feature]);
        while let Some(cell) = lines.first().map(|line| line.cell() - FIRST_CELL) {
            feature += gallop(&first_cells[feature + 1..], |&first| u64::from(first) <= cell);
            let own = take_while(&mut lines, |line| line.cell() < first_cell(feature + 1));
            if query.allowed[feature] {
                let bin = |line: &Line| (line.cell() - first_cell(feature)) as u32;
                let parts = own.iter().map(|line| (bin(line), line.limb(), line.sum()));
                occupied.push(feature, parts, context)?;
            }
        }
        best_split(&occupied.channels(), query, context)
    }
}

/// Takes off the first lines, up to one that fails a test which all later ones fail too.
fn take_while<'l>(lines: &mut &'l [Line], test: impl Fn(&Line) -> bool) -> &'l [Line] {
    let (taken, rest) = lines.split_at(gallop(lines, test));
    *lines = rest;
    taken
}

/// Sets `all` to the first lines plus `sign` times the second.
fn merge([ours, theirs]: [&[Line]; 2], sign: f64, all: &mut Vec<Line>) -> Result<()> {
    let signed = |line: &Line| Line { g: sign * line.g, h: sign * line.h, ..*line };
    let (mut i, mut j) = (0, 0);
    all.clear();
    reserve(all, ours.len() + theirs.len())?;
    while let (Some(&a), Some(b)) = (ours.get(i), theirs.get(j).map(signed)) {
        let line = match { a.key }.cmp(&{ b.key }) {
            Ordering::Less => a,
            Ordering::Equal => Line { g: a.g + b.g, h: a.h + b.h, ..a },
            Ordering::Greater => b,
        };
        if !line.sum().is_zero() {
            all.push(line);
        }
        (i, j) = (i + usize::from(a.key <= b.key), j + usize::from(b.key <= a.key));
    }
    all.extend(theirs[j..].iter().map(signed));
    extend(all, &ours[i..])
}
