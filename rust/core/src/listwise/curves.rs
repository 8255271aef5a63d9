//! What a falling threshold on the scores picks up.

use crate::data::order_key;
use crate::kernels::math::log;
use crate::kernels::memory::{collect, zeroed};
use crate::kernels::sorting::sort_rows;
use crate::{Result, Targets, Threads};

/// The weights of the positive and the negative rows down to one score, and their number.
#[derive(Clone, Copy, Default)]
struct Point {
    positives: f64,
    negatives: f64,
    rows: usize,
}

/// A point for no rows, and then one for each distinct score.
pub struct Curve(Vec<Point>);

impl Curve {
    pub fn new(
        scores: &[f64],
        targets: &Targets,
        output: usize,
        threads: &Threads,
    ) -> Result<Self> {
        let mut order =
            collect(scores.len(), scores.iter().map(|&score| !order_key(score)).zip(0..))?;
        sort_rows(&mut order, threads)?;
        let (mut labels, mut point) = (zeroed(scores.len())?, Point::default());
        targets.read(output, 0, &mut labels);
        let points = order.chunk_by(|a, b| a.0 == b.0).map(|tied| {
            for row in tied.iter().map(|&(_, row)| row as usize) {
                point.positives += targets.weight(row) * labels[row];
                point.negatives += targets.weight(row) * (1.0 - labels[row]);
            }
            point.rows += tied.len();
            point
        });
        collect(scores.len() + 1, [Point::default()].into_iter().chain(points)).map(Self)
    }

    fn last(&self) -> Point {
        self.0[self.0.len() - 1]
    }

    pub fn positives(&self) -> f64 {
        self.last().positives
    }

    fn sum_of_steps(&self, area: impl Fn(Point, Point) -> f64) -> f64 {
        self.0.windows(2).map(|ends| area(ends[0], ends[1])).sum()
    }

    pub fn roc_area(&self) -> f64 {
        let twice =
            self.sum_of_steps(|a, b| (b.negatives - a.negatives) * (a.positives + b.positives));
        twice / (2.0 * self.last().positives * self.last().negatives)
    }

    /// Within a tie, negatives are taken to arrive in proportion to positives (Davis and Goadrich, 2006).
    pub fn precision_recall_area(&self) -> f64 {
        let area = self.sum_of_steps(|a, b| {
            let (gained, [before, after]) =
                (b.positives - a.positives, [a, b].map(|p| p.positives + p.negatives));
            if gained == 0.0 {
                return 0.0;
            }
            let precision = gained / (after - before);
            let excess = a.positives - precision * before;
            precision * (gained + if excess == 0.0 { 0.0 } else { excess * log(after / before) })
        });
        area / self.positives()
    }

    /// With a background constant of 10, as in the Higgs boson challenge.
    pub fn significance(&self, share: f64) -> f64 {
        let of = |point: &Point| {
            let (signal, background) = (point.positives, point.negatives + 10.0);
            (2.0 * ((signal + background) * log(1.0 + signal / background) - signal))
                .max(0.0)
                .sqrt()
        };
        let wanted = (share * self.last().rows as f64) as usize;
        match self.0.iter().find(|point| point.rows >= wanted) {
            Some(point) if wanted > 0 => of(point),
            _ => self.0.iter().map(of).fold(0.0, f64::max),
        }
    }
}
