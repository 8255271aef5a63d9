//! The mean of a formula over a data set.

use super::{ExactSum, Machine, Program};
use crate::{Result, Targets, Threads};

const TASK_ROWS: usize = 4096;

impl Program {
    /// The weighted mean of each result, for each of the first `outputs` outputs in turn.
    ///
    /// `margins` holds all of the first output's, then all of the second's, and so on.
    pub fn means(
        &self,
        margins: &[f64],
        targets: &Targets,
        outputs: usize,
        threads: &Threads,
    ) -> Result<Vec<f64>> {
        let (rows, count) = (targets.rows(), self.results.len() * outputs);
        let start =
            || Ok((Machine::new(self, targets.outputs(), rows)?, vec![ExactSum::default(); count]));
        let tasks = (0..rows).step_by(TASK_ROWS);
        let parts = threads.fold(10 * margins.len(), tasks, start, |(machine, sums), first| {
            let task = first..rows.min(first + TASK_ROWS);
            let margins: Vec<_> = margins.chunks(rows).map(|all| &all[task.clone()]).collect();
            machine.run(&margins, Some((targets, first)), |block| {
                for (i, sum) in sums.iter_mut().enumerate() {
                    let values =
                        block.result(i / outputs, i % outputs).iter().zip(first + block.start..);
                    values.for_each(|(value, row)| sum.add(value * targets.weight(row)));
                }
            });
            Ok(())
        })?;
        let mean = |i: usize| {
            let mut sum = ExactSum::default();
            for (_, sums) in &parts {
                sum.merge(&sums[i]);
            }
            sum.value() / targets.total_weight()
        };
        Ok((0..count).map(mean).collect())
    }
}
