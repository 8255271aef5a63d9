//! Losses and metrics in which a row's part depends on other rows, so that no formula can hold them.

mod cox;
mod curves;
mod lambda;
mod queries;
mod relevance;

use std::sync::Mutex;

pub use lambda::{Bias, Ranking};
pub use queries::Queries;
use serde::Deserialize;

use crate::error::ensure;
use crate::gradient::Pair;
use crate::pool::lock;
use crate::random::Key;
use crate::{Error, Labels, Result, Targets, Threads};

/// A loss with one output.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Loss {
    Cox,
    Ranking(Ranking),
}

/// A loss, ready for one data set.
pub struct Listwise {
    loss: Loss,
    /// For Cox, the rows by time.
    order: Vec<u32>,
    bias: Mutex<Bias>,
}

impl Listwise {
    /// `loss` is JSON. `bias` is where an earlier fit left position debiasing, if one did.
    pub fn new(
        loss: &str,
        targets: &Targets,
        bias: Option<Bias>,
        threads: &Threads,
    ) -> Result<Self> {
        let loss = serde_json::from_str(loss).map_err(Error::invalid)?;
        ensure!(targets.outputs() == 1, "ranking and Cox losses have one output");
        let is_by_query = matches!(&loss, Loss::Ranking(ranking) if !ranking.estimates_bias());
        ensure!(
            is_by_query || !targets.share().has_peers(),
            "objective='cox' and lambdarank_unbiased need all the rows in one process"
        );
        let order = if let Loss::Cox = loss { cox::by_time(targets, threads)? } else { Vec::new() };
        Ok(Self { loss, order, bias: Mutex::new(bias.unwrap_or_default()) })
    }

    /// The estimated position bias.
    pub fn bias(&self) -> Bias {
        lock(&self.bias).clone()
    }

    /// Sets each row's derivatives, before its weight.
    pub(crate) fn derive(
        &self,
        margins: &[f64],
        targets: &Targets,
        key: Key,
        pairs: &mut [Pair],
        threads: &Threads,
    ) -> Result<()> {
        match &self.loss {
            Loss::Cox => cox::derive(&self.order, margins, targets, pairs),
            Loss::Ranking(ranking) => {
                ranking.derive(margins, targets, key, &mut lock(&self.bias), pairs, threads)
            }
        }
    }
}

/// A metric that looks at the order of the scores.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// The area under the ROC curve.
    Auc,
    /// The area under the precision-recall curve.
    Aucpr,
    /// The approximate median significance of this share of the rows; of the best share if 0.
    Ams(f64),
    /// The mean over queries of the relevance at the top.
    Relevance(relevance::Relevance),
    /// The negative log partial likelihood for each event, of margins.
    Cox,
}

impl Measure {
    /// The metric of some scores, which are output by output.
    pub(crate) fn of(&self, scores: &[f64], targets: &Targets, threads: &Threads) -> Result<f64> {
        match self {
            Self::Relevance(relevance) => relevance.mean(scores, targets, threads),
            Self::Auc if targets.has_queries() && targets.outputs() == 1 => {
                relevance::pair_accuracy(scores, targets, threads)
            }
            _ if targets.share().has_peers() => {
                let scores = targets.share().gather(scores, targets.outputs())?;
                self.of(&scores, targets.gathered()?, threads)
            }
            Self::Cox => cox::loss(&cox::by_time(targets, threads)?, scores, targets),
            _ => self.of_outputs(scores, targets, threads),
        }
    }

    /// Each output against the rest. Classes count by their shares, and other outputs equally.
    fn of_outputs(&self, scores: &[f64], targets: &Targets, threads: &Threads) -> Result<f64> {
        let outputs = scores.chunks(targets.rows()).enumerate();
        let parts = threads.map(30 * scores.len(), outputs, |(output, scores)| {
            let curve = curves::Curve::new(scores, targets, output, threads)?;
            let value = match *self {
                Self::Ams(share) => curve.significance(share),
                Self::Aucpr => curve.precision_recall_area(),
                _ => curve.roc_area(),
            };
            Ok((value, if targets.meaning() == Labels::OneHot { curve.positives() } else { 1.0 }))
        })?;
        let parts = parts.iter().filter(|&&(_, weight)| weight > 0.0);
        let (sum, total) =
            parts.fold((0.0, 0.0), |(sum, total), (value, w)| (sum + value * w, total + w));
        Ok(sum / total)
    }
}
