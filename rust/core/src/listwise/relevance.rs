//! How well each query's rows are ranked.

use serde::Deserialize;

use super::queries::rank;
use crate::gradient::ExactSum;
use crate::kernels::math::{exp, log};
use crate::{Result, Targets, Threads};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Ndcg,
    Map,
    Precision,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Relevance {
    kind: Kind,
    /// How many rows count; `None` is all.
    top: Option<usize>,
    /// The value of a query with nothing relevant.
    if_empty: f64,
    is_exponential: bool,
}

/// What a label is worth to NDCG.
#[inline]
pub fn gain(label: f64, is_exponential: bool) -> f64 {
    match label {
        _ if !is_exponential => label,
        0.0..=62.0 if label == f64::from(label as u8) => ((1u64 << label as u8) - 1) as f64,
        _ => {
            let mut power = [0.0];
            exp(&[label * std::f64::consts::LN_2], &mut power);
            power[0] - 1.0
        }
    }
}

/// Makes sure that `discounts` has 1/log₂(rank + 1) for so many ranks.
pub fn extend_discounts(discounts: &mut Vec<f64>, ranks: usize) {
    discounts
        .extend((discounts.len()..ranks).map(|i| std::f64::consts::LN_2 / log((i + 2) as f64)));
}

/// The discounted sum of the first gains, as many as there are discounts.
fn discounted(gains: &[f64], discounts: &[f64]) -> f64 {
    gains.iter().zip(discounts).map(|(gain, discount)| gain * discount).sum()
}

/// The same for the gains in their best order, which they are left in.
pub fn ideal(gains: &mut Vec<f64>, discounts: &[f64]) -> f64 {
    gains.retain(|&gain| gain > 0.0);
    gains.sort_unstable_by_key(|gain| !gain.to_bits());
    discounted(gains, discounts)
}

impl Relevance {
    pub fn mean(&self, scores: &[f64], targets: &Targets, threads: &Threads) -> Result<f64> {
        mean_over_queries(scores, targets, threads, |labels, _, discounts| {
            let top = self.top.unwrap_or(usize::MAX).min(labels.len());
            let relevant = labels.iter().filter(|&&label| label > 0.0).count();
            let hits = labels[..top].iter().zip(1..).filter(|&(&label, _)| label > 0.0);
            Some(match self.kind {
                Kind::Precision => hits.count() as f64 / top as f64,
                _ if relevant == 0 => self.if_empty,
                Kind::Map => {
                    let precisions =
                        hits.zip(1..).map(|((_, rank), hit)| f64::from(hit) / f64::from(rank));
                    precisions.sum::<f64>() / relevant.min(top) as f64
                }
                Kind::Ndcg => {
                    extend_discounts(discounts, top);
                    labels.iter_mut().for_each(|label| *label = gain(*label, self.is_exponential));
                    discounted(labels, &discounts[..top]) / ideal(labels, &discounts[..top])
                }
            })
        })
    }
}

/// The share of each query's pairs of unequal labels that are in the right order; ties count half.
pub fn pair_accuracy(scores: &[f64], targets: &Targets, threads: &Threads) -> Result<f64> {
    mean_over_queries(scores, targets, threads, |labels, scores, _| {
        // Ranked by falling score, a pair is wrong if its labels rise. A tie is half wrong.
        let mut wrong_twice = 0;
        let mut tied = labels.as_mut_slice();
        for len in scores.chunk_by(|a, b| a == b).map(<[f64]>::len) {
            let run = tied.split_off_mut(..len).expect("a label for each score");
            sort_falling(run, &mut Vec::new());
            wrong_twice += unequal_pairs(run);
        }
        wrong_twice += 2 * sort_falling(labels, &mut Vec::new());
        let all_twice = 2 * unequal_pairs(labels);
        (all_twice > 0).then(|| (all_twice - wrong_twice) as f64 / all_twice as f64)
    })
}

/// A merge sort, which counts the pairs that were rising.
fn sort_falling(labels: &mut [f64], spare: &mut Vec<f64>) -> usize {
    if labels.len() < 2 {
        return 0;
    }
    let middle = labels.len() / 2;
    let mut rising =
        sort_falling(&mut labels[..middle], spare) + sort_falling(&mut labels[middle..], spare);
    spare.splice(.., labels[..middle].iter().copied());
    let (mut early, mut late) = (0, middle);
    while early < middle {
        let takes_late = labels.get(late).is_some_and(|&label| label > spare[early]);
        labels[early + late - middle] = if takes_late { labels[late] } else { spare[early] };
        rising += if takes_late { middle - early } else { 0 };
        (early, late) = (early + usize::from(!takes_late), late + usize::from(takes_late));
    }
    rising
}

fn unequal_pairs(sorted: &[f64]) -> usize {
    let equal: usize = sorted.chunk_by(|a, b| a == b).map(|run| run.len().pow(2)).sum();
    (sorted.len().pow(2) - equal) / 2
}

/// The weighted mean of what `judge` makes of each query's labels and scores, in ranked order.
fn mean_over_queries(
    scores: &[f64],
    targets: &Targets,
    threads: &Threads,
    judge: impl Fn(&mut Vec<f64>, &[f64], &mut Vec<f64>) -> Option<f64> + Sync,
) -> Result<f64> {
    let (queries, all_labels) = (targets.queries()?, targets.column(0));
    let start = || Ok([ExactSum::default(); 2]);
    let parts = threads.fold(30 * scores.len(), queries.lots(), start, |[sum, total], lot| {
        let (mut ranked, mut labels, mut ordered, mut discounts) = (vec![], vec![], vec![], vec![]);
        for rows in lot.map(|query| &queries.rows[queries.span(query)]) {
            rank(rows, scores, &mut ranked);
            let in_order = || ranked.iter().map(|&position| rows[position as usize] as usize);
            labels.splice(.., in_order().map(|row| all_labels[row]));
            ordered.splice(.., in_order().map(|row| scores[row]));
            if let Some(value) = judge(&mut labels, &ordered, &mut discounts) {
                let weight = targets.weight(rows[0] as usize);
                sum.add(weight * value);
                total.add(weight);
            }
        }
        Ok(())
    })?;
    let sums = ExactSum::values_of_all(ExactSum::merged(&parts, 2), targets.share())?;
    Ok(sums[0] / sums[1])
}
