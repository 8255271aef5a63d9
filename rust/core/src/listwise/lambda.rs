//! `LambdaMART` (Burges, 2010): a logistic loss on pairs of a query's rows, each weighted by how much
//! swapping them would change the metric.

use serde::{Deserialize, Serialize};

use super::queries::rank;
use super::relevance::{extend_discounts, gain, ideal};
use crate::gradient::Pair;
use crate::kernels::math::{exp, log};
use crate::kernels::vectorized;
use crate::random::Key;
use crate::{Result, Targets, Threads};

/// Sums over a row's partners have this many parts, on any instruction set.
const LANES: usize = 8;
/// Position bias is estimated for this many of a query's first rows.
const POSITIONS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Target {
    Ndcg,
    Map,
    Pairwise,
}

/// The settings, with the meanings of XGBoost's `lambdarank_` parameters.
#[derive(Deserialize)]
#[allow(clippy::struct_excessive_bools)]
pub struct Ranking {
    target: Target,
    /// Whether each row gets `pairs` random partners. Otherwise the top `pairs` rows get all.
    is_sampled: bool,
    pairs: usize,
    normalization: bool,
    score_normalization: bool,
    is_exponential: bool,
    /// The regularisation of position bias; `None` if that is not estimated.
    bias_norm: Option<f64>,
}

/// For each position, how much likelier than the first it is to be clicked, and to be passed over.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bias([[f64; POSITIONS]; 2]);

impl Default for Bias {
    fn default() -> Self {
        Self([[1.0; _]; _])
    }
}

/// One query's rows in ranked order, padded by [`LANES`].
#[derive(Default)]
struct List {
    ranked: Vec<i64>,
    margins: Vec<f64>,
    /// exp(margin − the top one), which spares each pair an `exp`.
    odds: Vec<f64>,
    gains: Vec<f64>,
    /// Swapping rows i < j changes the metric by |gainᵢ − gainⱼ| · |aboveᵢ − belowⱼ|.
    above: Vec<f64>,
    below: Vec<f64>,
    g: Vec<f64>,
    h: Vec<f64>,
    discounts: Vec<f64>,
    spare: Vec<f64>,
}

/// What a pair needs to know about one of its rows.
#[derive(Clone, Copy)]
struct Side {
    margin: f64,
    odds: f64,
    gain: f64,
    worth: f64,
}

/// The settings of one query's pairs.
#[derive(Clone, Copy)]
struct Scales {
    is_pairwise: bool,
    /// A pair's weight is divided by `slope` times its gap in margin, plus `floor`.
    slope: f64,
    floor: f64,
}

impl Scales {
    /// The gradient of the row that is ranked higher, the Hessian of both, and the pair's weight.
    #[inline(always)]
    fn derive(self, upper: Side, lower: Side) -> (f64, f64, f64) {
        let gap = upper.gain - lower.gain;
        let change = if gap == 0.0 {
            0.0
        } else if self.is_pairwise {
            1.0
        } else {
            gap.abs()
        };
        let weight = change * (upper.worth - lower.worth).abs()
            / (self.slope * (upper.margin - lower.margin) + self.floor);
        let upset = lower.odds / (upper.odds + lower.odds);
        let curvature = upset * (1.0 - upset);
        let g = if gap > 0.0 { -upset } else { 1.0 - upset };
        (g * weight, 2.0 * weight * if curvature > 1e-16 { curvature } else { 1e-16 }, weight)
    }
}

impl Ranking {
    pub(super) fn estimates_bias(&self) -> bool {
        self.bias_norm.is_some()
    }

    pub(super) fn derive(
        &self,
        margins: &[f64],
        targets: &Targets,
        key: Key,
        bias: &mut Bias,
        pairs: &mut [Pair],
        threads: &Threads,
    ) -> Result<()> {
        let queries = targets.queries()?;
        let lots = threads.map(60 * margins.len(), queries.lots(), |lot| {
            let (mut list, mut costs, mut found) =
                (List::default(), [[0.0; POSITIONS]; 2], Vec::new());
            for query in lot {
                let rows = &queries.rows[queries.span(query)];
                let weight = targets.weight(rows[0] as usize);
                list.load(self, rows, margins, targets.column(0));
                let factor = self.pair_up(
                    &mut list,
                    key.child(queries.numbers[query].into()),
                    bias,
                    weight,
                    &mut costs,
                );
                let derivatives = list.ranked.iter().zip(&list.g).zip(&list.h);
                found.extend(
                    derivatives.map(|((&i, g), h)| (rows[i as usize], g * factor, h * factor)),
                );
            }
            Ok((found, costs))
        })?;
        for &(row, g, h) in lots.iter().flat_map(|(found, _)| found) {
            pairs[row as usize] = Pair { g, h };
        }
        if let Some(norm) = self.bias_norm {
            for (side, ratios) in bias.0.iter_mut().enumerate() {
                let cost = |position: usize| {
                    lots.iter().map(|(_, costs)| costs[side][position]).sum::<f64>()
                };
                let first = cost(0);
                for position in
                    (0..POSITIONS).filter(|&position| first > 0.0 && cost(position) > 0.0)
                {
                    exp(
                        &[log(cost(position) / first) / (1.0 + norm)],
                        &mut ratios[position..=position],
                    );
                }
            }
        }
        Ok(())
    }

    /// Sums the list's pairs, and returns what to multiply the sums by.
    fn pair_up(
        &self,
        list: &mut List,
        key: Key,
        bias: &Bias,
        weight: f64,
        costs: &mut [[f64; POSITIONS]; 2],
    ) -> f64 {
        let len = list.ranked.len();
        if list.gains[..len].iter().all(|&gain| gain == list.gains[0]) {
            return 0.0;
        }
        let is_spread = self.score_normalization && list.margins[0] != list.margins[len - 1];
        let (slope, floor) = if is_spread { (1.0, 0.01) } else { (0.0, 1.0) };
        let scales = Scales { is_pairwise: self.target == Target::Pairwise, slope, floor };
        let bias = self.bias_norm.map(|_| bias);
        let pull = if self.is_sampled {
            let (gains, mut pull) = (list.gains[..len].to_vec(), 0.0);
            sample_pairs(&gains, self.pairs, key, |i, j| {
                pull += list.add_pair(i, j, scales, bias, weight, costs);
            });
            pull
        } else if bias.is_some() {
            let pairs = (0..self.pairs.min(len)).flat_map(|i| (i + 1..len).map(move |j| (i, j)));
            pairs.map(|(i, j)| list.add_pair(i, j, scales, bias, weight, costs)).sum()
        } else {
            vectorized!(list.add_top_pairs(self.pairs, scales))
        };
        match 2.0 * pull {
            _ if !self.normalization => 1.0,
            _ if self.is_sampled => 1.0 / self.pairs as f64,
            total @ 1e-12.. => log(1.0 + total) / std::f64::consts::LN_2 / total,
            _ => 1.0 / std::f64::consts::LN_2,
        }
    }
}

/// For each row, so many partners with other gains. Each pair has its higher-ranked row first.
fn sample_pairs(gains: &[f64], count: usize, key: Key, mut visit: impl FnMut(usize, usize)) {
    let mut order: Vec<usize> = (0..gains.len()).collect();
    order.sort_by(|&a, &b| gains[a].total_cmp(&gains[b]));
    let mut start = 0;
    for equals in order.chunk_by(|&a, &b| gains[a] == gains[b]) {
        for (&row, draw) in
            equals.iter().flat_map(|row| (0..count as u64).map(move |draw| (row, draw)))
        {
            let other = key.child(row as u64).child(draw).below((order.len() - equals.len()) as u64)
                as usize;
            let partner = order[if other < start { other } else { other + equals.len() }];
            visit(row.min(partner), row.max(partner));
        }
        start += equals.len();
    }
}

impl List {
    fn load(&mut self, ranking: &Ranking, rows: &[u32], margins: &[f64], labels: &[f64]) {
        rank(rows, margins, &mut self.ranked);
        let in_order = || self.ranked.iter().map(|&position| rows[position as usize] as usize);
        let is_exponential = ranking.is_exponential && ranking.target == Target::Ndcg;
        self.margins.splice(.., in_order().map(|row| margins[row]));
        self.gains.splice(.., in_order().map(|row| gain(labels[row], is_exponential)));
        self.spare
            .splice(.., self.margins.iter().map(|margin| (margin - self.margins[0]).max(-700.0)));
        self.odds.resize(rows.len(), 0.0);
        vectorized!(exp(&self.spare, &mut self.odds));
        self.set_worths(ranking);
        for list in [&mut self.g, &mut self.h] {
            list.clear();
        }
        let Self { margins, odds, gains, below, g, h, .. } = self;
        for list in [margins, odds, gains, below, g, h] {
            list.resize(rows.len() + LANES, 0.0);
        }
    }

    fn set_worths(&mut self, ranking: &Ranking) {
        let len = self.gains.len();
        self.above.clear();
        self.below.clear();
        match ranking.target {
            Target::Pairwise => {
                self.above.resize(len, 1.0);
                self.below.resize(len, 0.0);
            }
            Target::Ndcg => {
                extend_discounts(&mut self.discounts, len);
                self.spare.clone_from(&self.gains);
                let top = if ranking.is_sampled { len } else { ranking.pairs.min(len) };
                let scale = 1.0 / ideal(&mut self.spare, &self.discounts[..top]);
                self.above.extend(self.discounts[..len].iter().map(|discount| discount * scale));
                self.below.clone_from(&self.above);
            }
            Target::Map => {
                let (scale, mut hits, mut reciprocals) =
                    (1.0 / self.gains.iter().sum::<f64>(), 0.0, 0.0);
                for (&label, rank) in self.gains.iter().zip((1..).map(f64::from)) {
                    self.above.push(((hits + 1.0 - label) / rank - reciprocals) * scale);
                    self.below.push(((hits + label) / rank - reciprocals) * scale);
                    (hits, reciprocals) = (hits + label, reciprocals + label / rank);
                }
            }
        }
    }

    #[inline(always)]
    fn side(&self, rank: usize, worths: &[f64]) -> Side {
        Side {
            margin: self.margins[rank],
            odds: self.odds[rank],
            gain: self.gains[rank],
            worth: worths[rank],
        }
    }

    /// Pairs each of the first `top` rows with every later one. Returns the sum of the gradients' sizes.
    #[inline(always)]
    fn add_top_pairs(&mut self, top: usize, scales: Scales) -> f64 {
        let (len, mut pulls) = (self.ranked.len(), [0.0; LANES]);
        for i in 0..top.min(len) {
            let (upper, mut gs, mut hs) = (self.side(i, &self.above), [0.0; LANES], [0.0; LANES]);
            for start in (i + 1..len).step_by(LANES) {
                let lanes = |list: &[f64]| -> [f64; LANES] {
                    *list[start..].first_chunk().expect("it is padded")
                };
                let (margins, odds, gains, worths) = (
                    lanes(&self.margins),
                    lanes(&self.odds),
                    lanes(&self.gains),
                    lanes(&self.below),
                );
                let (mut their_g, mut their_h) = (lanes(&self.g), lanes(&self.h));
                for lane in 0..LANES {
                    let lower = Side {
                        margin: margins[lane],
                        odds: odds[lane],
                        gain: gains[lane],
                        worth: worths[lane],
                    };
                    let (g, h, _) = scales.derive(upper, lower);
                    // Only the padding has no odds.
                    let (g, h) = if lower.odds > 0.0 { (g, h) } else { (0.0, 0.0) };
                    (gs[lane], hs[lane], pulls[lane]) =
                        (gs[lane] + g, hs[lane] + h, pulls[lane] + g.abs());
                    (their_g[lane], their_h[lane]) = (their_g[lane] - g, their_h[lane] + h);
                }
                self.g[start..][..LANES].copy_from_slice(&their_g);
                self.h[start..][..LANES].copy_from_slice(&their_h);
            }
            self.g[i] += gs.iter().sum::<f64>();
            self.h[i] += hs.iter().sum::<f64>();
        }
        pulls.iter().sum()
    }

    /// Adds one pair, corrected for any bias (Hu et al., 2019). Returns the size of its gradient.
    fn add_pair(
        &mut self,
        i: usize,
        j: usize,
        scales: Scales,
        bias: Option<&Bias>,
        weight: f64,
        costs: &mut [[f64; POSITIONS]; 2],
    ) -> f64 {
        let (mut g, mut h, change) =
            scales.derive(self.side(i, &self.above), self.side(j, &self.below));
        let (better, worse) = if self.gains[i] > self.gains[j] { (i, j) } else { (j, i) };
        let [clicked, passed] = [better, worse].map(|rank| self.ranked[rank] as usize);
        if let Some(Bias([clicks, passes])) =
            bias.filter(|_| change > 0.0 && clicked.max(passed) < POSITIONS)
        {
            // XGBoost's cost, which rises with the clicked row's lead.
            let cost = weight * change * log(1.0 + self.odds[better] / self.odds[worse]);
            costs[0][clicked] += cost / passes[passed];
            costs[1][passed] += cost / clicks[clicked];
            let both = (clicks[clicked] * passes[passed]).max(1e-12);
            (g, h) = (g / both, h / both);
        }
        (self.g[i], self.g[j]) = (self.g[i] + g, self.g[j] - g);
        (self.h[i], self.h[j]) = (self.h[i] + h, self.h[j] + h);
        g.abs()
    }
}
