//! The mean of a formula over a data set.

use std::borrow::Cow;

use super::program::Step;
use super::{ExactSum, Machine, Program};
use crate::{Result, Targets, Threads};

const TASK_ROWS: usize = 4096;

impl Program {
    /// The program with each mean over all rows worked out for these margins.
    pub(crate) fn with_means(
        &self,
        margins: &[f64],
        targets: &Targets,
        threads: &Threads,
    ) -> Result<Cow<'_, Self>> {
        let mut program = Cow::Borrowed(self);
        for (position, step) in self.steps.iter().enumerate() {
            if let Step::Mean(operand) = *step {
                let part = Self { steps: program.steps[..=operand].into(), results: vec![operand] };
                let means = part.means(margins, targets, targets.outputs(), threads)?;
                program.to_mut().steps[position] = Step::Constants(means.into());
            }
        }
        Ok(program)
    }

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
        if self.results.is_empty() {
            return Ok(Vec::new());
        }
        let program = self.with_means(margins, targets, threads)?;
        let (rows, count) = (targets.rows(), self.results.len() * outputs);
        let start = || {
            Ok((Machine::new(&program, targets.outputs(), rows)?, vec![ExactSum::default(); count]))
        };
        let tasks = (0..rows).step_by(TASK_ROWS);
        let parts = threads.fold(10 * margins.len(), tasks, start, |(machine, sums), first| {
            let task = first..rows.min(first + TASK_ROWS);
            let margins: Vec<_> = margins.chunks(rows).map(|all| &all[task.clone()]).collect();
            machine.run(&margins, Some((targets, first)), |block| {
                let weights = targets.weights().map(|weights| &weights[first + block.start..]);
                for (i, sum) in sums.iter_mut().enumerate() {
                    sum.add_all(block.result(i / outputs, i % outputs), weights);
                }
            });
            Ok(())
        })?;
        targets.means_of(ExactSum::merged(parts.iter().map(|(_, sums)| sums), count))
    }
}
