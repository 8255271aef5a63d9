//! Cox's partial likelihood, with Breslow's rule for ties. A negative label is a censored time.

use crate::data::order_key;
use crate::gradient::Pair;
use crate::kernels::math::{exp, log};
use crate::kernels::memory::{collect, zeroed};
use crate::kernels::sorting::sort_rows;
use crate::kernels::vectorized;
use crate::{Result, Targets, Threads};

/// Hazards further below the greatest than this, on the log scale, count as this far below.
const WIDEST_GAP: f64 = 300.0;

/// The rows, the latest first.
pub fn by_time(targets: &Targets, threads: &Threads) -> Result<Vec<u32>> {
    let keys = targets.column(0).iter().map(|time| -order_key(time.abs())).zip(0..);
    let mut order = collect(targets.rows(), keys)?;
    sort_rows(&mut order, threads)?;
    collect(order.len(), order.into_iter().map(|(_, row)| row))
}

/// One row, in that order.
#[derive(Clone, Copy)]
struct Subject {
    time: f64,
    weight: f64,
    /// Relative to the greatest.
    hazard: f64,
    /// The weighted hazards of all who are at risk at its time.
    at_risk: f64,
}

impl Subject {
    /// Its weight if its time is that of an event, and otherwise zero.
    fn events(self) -> f64 {
        if self.time > 0.0 { self.weight } else { 0.0 }
    }
}

fn subjects(order: &[u32], margins: &[f64], targets: &Targets) -> Result<Vec<Subject>> {
    let (times, greatest) =
        (targets.column(0), margins.iter().fold(f64::MIN, |a, &b| if b > a { b } else { a }));
    let gaps = order.iter().map(|&row| (margins[row as usize] - greatest).max(-WIDEST_GAP));
    let (gaps, mut hazards, mut at_risk) = (collect(order.len(), gaps)?, zeroed(order.len())?, 0.0);
    vectorized!(exp(&gaps, &mut hazards));
    let subjects = order.iter().zip(hazards).map(|(&row, hazard)| {
        let (time, weight) = (times[row as usize], targets.weight(row as usize));
        at_risk += weight * hazard;
        Subject { time, weight, hazard, at_risk }
    });
    let mut subjects = collect(order.len(), subjects)?;
    for i in (1..subjects.len()).rev() {
        if subjects[i - 1].time.abs() == subjects[i].time.abs() {
            subjects[i - 1].at_risk = subjects[i].at_risk;
        }
    }
    Ok(subjects)
}

pub fn derive(order: &[u32], margins: &[f64], targets: &Targets, pairs: &mut [Pair]) -> Result<()> {
    let (subjects, mut rows) = (subjects(order, margins, targets)?, order.iter().rev());
    // Over the events so far, the sums of 1/D and of 1/D², with D the hazards at risk.
    let (mut first, mut second) = (0.0, 0.0);
    for tied in subjects.chunk_by(|a, b| a.time.abs() == b.time.abs()).rev() {
        let events: f64 = tied.iter().map(|subject| subject.events()).sum();
        let inverse = if events > 0.0 { 1.0 / tied[0].at_risk } else { 0.0 };
        (first, second) = (first + events * inverse, second + events * inverse * inverse);
        for (&Subject { time, weight, hazard, .. }, &row) in tied.iter().rev().zip(&mut rows) {
            let (expected, spread) = (hazard * first, weight * hazard * (hazard * second));
            pairs[row as usize] =
                Pair { g: expected - f64::from(time > 0.0), h: (expected - spread).max(0.0) };
        }
    }
    Ok(())
}

/// The negative log partial likelihood for each event.
pub fn loss(order: &[u32], margins: &[f64], targets: &Targets) -> Result<f64> {
    let subjects = subjects(order, margins, targets)?;
    let parts =
        subjects.iter().filter(|s| s.events() > 0.0).map(|s| s.weight * log(s.at_risk / s.hazard));
    Ok(parts.sum::<f64>() / subjects.iter().map(|subject| subject.events()).sum::<f64>())
}
