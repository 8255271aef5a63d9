//! Running a [`Program`], a block of rows at a time.
//!
//! Each step is one short vector loop over the block. A block is small enough that every step's
//! result stays in the L1 cache, and large enough that choosing the step costs next to nothing.

use super::program::{Program, Step};
use crate::data::row_blocks;
use crate::kernels::math::{exp, log};
use crate::kernels::memory::{prefetch_range, zeroed_matrix};
use crate::kernels::vectorized;
use crate::{Result, Targets, Threads};

const BLOCK_VALUES: usize = 128;
const LEAST_BLOCK_ROWS: usize = 32;
/// Over all steps and outputs.
const MOST_BLOCK_VALUES: usize = 1 << 20;

/// A program, with room for the results of its steps.
pub struct Machine<'a> {
    program: &'a Program,
    outputs: usize,
    block_rows: usize,
    /// For each step, for each output, a value for each row of the block.
    registers: Vec<f64>,
}

/// A program's results for one block of rows.
pub struct Block<'a> {
    machine: &'a Machine<'a>,
    /// Counted from the first row that was asked for.
    pub start: usize,
    pub rows: usize,
}

impl Block<'_> {
    #[inline(always)]
    pub fn result(&self, result: usize, output: usize) -> &[f64] {
        let Machine { program, outputs, registers, block_rows } = self.machine;
        &registers[program.results[result] * outputs * block_rows + output * self.rows..]
            [..self.rows]
    }
}

impl<'a> Machine<'a> {
    /// A machine for runs of up to about `rows` rows.
    pub fn new(program: &'a Program, outputs: usize, rows: usize) -> Result<Self> {
        let most_rows = (MOST_BLOCK_VALUES / outputs / program.steps.len().max(1)).min(rows).max(1);
        let block_rows =
            (BLOCK_VALUES / outputs).max(1).next_multiple_of(LEAST_BLOCK_ROWS).min(most_rows);
        let mut registers = zeroed_matrix(program.steps.len(), outputs * block_rows)?;
        for (step, register) in program.steps.iter().zip(registers.chunks_mut(outputs * block_rows))
        {
            if let Step::Constant(value) = *step {
                register.fill(value);
            }
        }
        Ok(Self { program, outputs, block_rows, registers })
    }

    /// Runs the program on rows whose margins are one slice for each output, and shows `visit`
    /// each block. `labels` are all the labels, with the number of the first row among them.
    pub fn run(
        &mut self,
        margins: &[&[f64]],
        labels: Option<(&Targets, usize)>,
        mut visit: impl FnMut(&Block),
    ) {
        for start in (0..margins[0].len()).step_by(self.block_rows) {
            let rows = self.block_rows.min(margins[0].len() - start);
            let inputs = Inputs { margins, labels, start, rows };
            self.run_block(&inputs);
            visit(&Block { machine: self, start, rows });
        }
    }

    fn run_block(&mut self, inputs: &Inputs) {
        let (stride, len) = (self.outputs * self.block_rows, self.outputs * inputs.rows);
        vectorized!(for (position, step) in self.program.steps.iter().enumerate() {
            let (earlier, later) = self.registers.split_at_mut(position * stride);
            run_step(
                step,
                |operand| &earlier[operand * stride..][..len],
                inputs,
                &mut later[..len],
            );
        });
    }
}

impl Program {
    /// Applies a link to margins that are output by output.
    pub(crate) fn map(
        &self,
        margins: &[f64],
        outputs: usize,
        threads: &Threads,
    ) -> Result<Vec<f64>> {
        self.expect_link(outputs)?;
        let (rows, mut results) = (margins.len() / outputs, zeroed_matrix(margins.len(), 1)?);
        let start = || Machine::new(self, outputs, rows);
        threads.fold(
            3 * margins.len(),
            row_blocks(&mut results, rows, 4096),
            start,
            |machine, (first, mut results)| {
                let margins: Vec<_> =
                    margins.chunks(rows).map(|all| &all[first..][..results[0].len()]).collect();
                machine.run(&margins, None, |block| {
                    for (output, results) in results.iter_mut().enumerate() {
                        results[block.start..][..block.rows]
                            .copy_from_slice(block.result(0, output));
                    }
                });
                Ok(())
            },
        )?;
        Ok(results)
    }

    /// Applies a formula of margins alone, such as a link, to one row.
    pub fn apply(&self, margins: &[f64]) -> Result<Vec<f64>> {
        self.expect_link(margins.len())?;
        let mut results = Vec::new();
        if !margins.is_empty() {
            let margins: Vec<_> = margins.chunks(1).collect();
            Machine::new(self, margins.len(), 1)?.run(&margins, None, |block| {
                results.extend((0..margins.len()).map(|output| block.result(0, output)[0]));
            });
        }
        Ok(results)
    }
}

struct Inputs<'a> {
    margins: &'a [&'a [f64]],
    labels: Option<(&'a Targets, usize)>,
    start: usize,
    rows: usize,
}

#[inline(always)]
fn run_step<'a>(step: &Step, get: impl Fn(usize) -> &'a [f64], inputs: &Inputs, out: &mut [f64]) {
    let &Inputs { margins, labels, start, rows } = inputs;
    match *step {
        Step::Label => {
            let (targets, first) = labels.expect("only links run without labels");
            for (output, out) in out.chunks_mut(rows).enumerate() {
                targets.read(output, first + start, out);
            }
        }
        Step::Margin => {
            for (margins, out) in margins.iter().zip(out.chunks_mut(rows)) {
                out.copy_from_slice(&margins[start..][..rows]);
                prefetch_range(margins, start + rows..start + 2 * rows);
            }
        }
        Step::Output => out.chunks_mut(rows).zip(0..).for_each(|(out, n)| out.fill(n.into())),
        Step::Column(column) => {
            let (targets, first) = labels.expect("only links run without labels");
            out[..rows].copy_from_slice(&targets.column(column)[first + start..][..rows]);
            repeat_first_output(out, rows);
        }
        Step::Constants(ref values) => {
            out.chunks_mut(rows).zip(values).for_each(|(out, &v)| out.fill(v));
        }
        Step::Mean(_) => out.fill(f64::NAN), // `with_means` replaces it
        Step::Constant(_) => {}
        Step::Negative(a) => unary(out, get(a), |a| -a),
        Step::Absolute(a) => unary(out, get(a), f64::abs),
        Step::Sqrt(a) => unary(out, get(a), f64::sqrt),
        Step::Exp(a) => exp(get(a), out),
        Step::Log(a) => unary(out, get(a), log),
        Step::Max(a) => across_outputs(out, get(a), rows, maximum),
        Step::Sum(a) => across_outputs(out, get(a), rows, |a, b| a + b),
        Step::Argmax(a) => argmax(out, get(a), rows),
        Step::Sort(a) => sort(out, get(a), rows),
        Step::Cumsum(a) => {
            out.copy_from_slice(get(a));
            (rows..out.len()).for_each(|i| out[i] += out[i - rows]);
        }
        Step::Add(a, b) => binary(out, get(a), get(b), |a, b| a + b),
        Step::Subtract(a, b) => binary(out, get(a), get(b), |a, b| a - b),
        Step::Multiply(a, b) => binary(out, get(a), get(b), |a, b| a * b),
        Step::Divide(a, b) => binary(out, get(a), get(b), |a, b| a / b),
        Step::Minimum(a, b) => binary(out, get(a), get(b), |a, b| -maximum(-a, -b)),
        Step::Maximum(a, b) => binary(out, get(a), get(b), maximum),
        Step::Less(a, b) => binary(out, get(a), get(b), |a, b| f64::from(a < b)),
        Step::Equal(a, b) => binary(out, get(a), get(b), |a, b| f64::from(a == b)),
        Step::Where(test, a, b) => {
            for (((out, &test), &a), &b) in out.iter_mut().zip(get(test)).zip(get(a)).zip(get(b)) {
                *out = if test == 0.0 { b } else { a };
            }
        }
    }
}

/// Passes NaN on, as NumPy does, so that a broken formula is noticed.
#[inline(always)]
fn maximum(a: f64, b: f64) -> f64 {
    if (a > b) | a.is_nan() { a } else { b }
}

#[inline(always)]
fn unary(out: &mut [f64], a: &[f64], operation: impl Fn(f64) -> f64) {
    for (out, &a) in out.iter_mut().zip(a) {
        *out = operation(a);
    }
}

#[inline(always)]
fn binary(out: &mut [f64], a: &[f64], b: &[f64], operation: impl Fn(f64, f64) -> f64) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = operation(a, b);
    }
}

#[inline(always)]
fn across_outputs(out: &mut [f64], a: &[f64], rows: usize, combine: impl Fn(f64, f64) -> f64) {
    out[..rows].copy_from_slice(&a[..rows]);
    for output in a.chunks(rows).skip(1) {
        for (out, &a) in out.iter_mut().zip(output) {
            *out = combine(*out, a);
        }
    }
    repeat_first_output(out, rows);
}

#[inline(always)]
fn argmax(out: &mut [f64], a: &[f64], rows: usize) {
    for (row, out) in out[..rows].iter_mut().enumerate() {
        let later = (row + rows..a.len()).step_by(rows);
        let best = later.fold(row, |best, i| if a[i] > a[best] { i } else { best });
        *out = (best / rows) as f64;
    }
    repeat_first_output(out, rows);
}

fn sort(out: &mut [f64], a: &[f64], rows: usize) {
    let mut values = Vec::new();
    for row in 0..rows {
        values.extend(a[row..].iter().step_by(rows));
        values.sort_unstable_by(f64::total_cmp);
        out[row..].iter_mut().step_by(rows).zip(values.drain(..)).for_each(|(out, v)| *out = v);
    }
}

#[inline(always)]
fn repeat_first_output(out: &mut [f64], rows: usize) {
    let (first, others) = out.split_at_mut(rows);
    others.chunks_mut(rows).for_each(|other| other.copy_from_slice(first));
}
