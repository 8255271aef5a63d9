//! Searching nodes whose rows are spread over several processes.
//!
//! Each process sums its own rows as it would alone. The sums of many nodes are then pooled at
//! once, since waiting for a message costs more than its size does, and all find the same splits.

use super::grower::{Bud, Children, Grower, Open};
use crate::data::Bins;
use crate::kernels::memory::extend;
use crate::pool::Few;
use crate::split::{Finder, Line, Loan, Summaries};
use crate::{Result, Share};

/// The most nodes that are split at once. Their histograms are all in memory.
pub const BATCH_NODES: usize = 32;

pub struct Together<'s> {
    share: &'s Share,
    summaries: Summaries,
}

/// A node with its finders, and what they say of the rows here.
struct Summed<'a, 'c> {
    bud: Bud<'a, 'c>,
    finders: Few<Finder<'a>>,
    number: usize,
    lines: Loan<'a, Vec<Line>>,
}

impl<'s> Together<'s> {
    /// `None` if all the rows are here.
    pub fn new(share: &'s Share, bins: &Bins) -> Result<Option<Self>> {
        share.has_peers().then(|| Ok(Self { share, summaries: Summaries::new(bins)? })).transpose()
    }

    pub fn open_root<'a, 'c>(
        &self,
        grower: &Grower<'a, 'c>,
        root: Bud<'a, 'c>,
    ) -> Result<Option<Open<'a>>> {
        let context = grower.context;
        let finders = context.threads.map(
            grower.work(root.rows.count()),
            context.scopes.iter(),
            |scope| Finder::for_root(scope, &root.rows, context),
        )?;
        let root = self.sum(grower, 0, root, finders)?;
        Ok(self.search(grower, vec![root])?.pop().flatten())
    }

    pub fn split_all<'a>(
        &self,
        grower: &Grower<'a, '_>,
        nodes: Vec<Open<'a>>,
        may_split: bool,
    ) -> Result<Few<Children<'a>>> {
        let (context, work) =
            (grower.context, nodes.iter().map(|node| grower.work_of_one(node)).sum());
        let families = context.threads.map(work, nodes.into_iter().enumerate(), |(i, node)| {
            let Some(([left, right], parents)) = grower.divide(node, may_split)? else {
                return Ok(None);
            };
            let split = |finder: Finder<'a>| {
                finder.split([&left.rows, &right.rows], context).map(<(_, _)>::from)
            };
            let work = grower.work(left.rows.count() + right.rows.count());
            let (lefts, rights) =
                context.threads.map(work, parents.into_iter(), split)?.into_iter().unzip();
            Ok(Some([
                self.sum(grower, 2 * i, left, lefts)?,
                self.sum(grower, 2 * i + 1, right, rights)?,
            ]))
        })?;
        let is_searched: Vec<_> = families.iter().map(Option::is_some).collect();
        let mut found =
            self.search(grower, families.into_iter().flatten().flatten().collect())?.into_iter();
        let children =
            |is_searched| [(); 2].map(|()| if is_searched { found.next().flatten() } else { None });
        Ok(is_searched.into_iter().map(children).collect())
    }

    fn sum<'a, 'c>(
        &self,
        grower: &Grower<'a, '_>,
        number: usize,
        bud: Bud<'a, 'c>,
        finders: Few<Finder<'a>>,
    ) -> Result<Summed<'a, 'c>> {
        let mut lines = grower.context.spares.node_lines.borrow_with(Vec::new);
        lines[0].clear();
        if let Some(query) = bud.query() {
            self.summaries.write(number, &finders, query, grower.context, &mut lines[0])?;
        }
        Ok(Summed { bud, finders, number, lines })
    }

    fn search<'a, 'c>(
        &self,
        grower: &Grower<'a, 'c>,
        nodes: Vec<Summed<'a, 'c>>,
    ) -> Result<Few<Option<Open<'a>>>> {
        if nodes.is_empty() {
            return Ok(Few::new());
        }
        let context = grower.context;
        let [lines, room] = &mut context.spares.batch_lines.borrow_with(Default::default)[0];
        lines.clear();
        nodes.iter().try_for_each(|node| extend(lines, &node.lines[0]))?;
        self.share.pool(lines, |ours, theirs| Line::merge(ours, theirs, room))?;
        context.threads.map(
            3 * lines.len(),
            nodes.into_iter(),
            |Summed { bud, finders, number, .. }| {
                let search = |query| self.summaries.best_split(number, lines, query, context);
                let best = bud.query().map(search).transpose()?.flatten();
                Ok(grower.open_or_close(bud, finders, best))
            },
        )
    }
}
