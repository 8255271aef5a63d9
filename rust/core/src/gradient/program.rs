//! Row-wise formulas as data: gradients, metrics and links.

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::{Error, Result};

const MOST_STEPS: usize = 10_000;
/// Steps times outputs: the memory that running a link on one row takes.
const MOST_VALUES: usize = 1 << 21;

/// The position of an earlier step, standing for its result.
type Operand = usize;

/// One operation on a value for each row and output, named as in NumPy.
///
/// Truth is 1 and falsehood 0. `Max`, `Sum` and `Argmax` run across a row's outputs, and give
/// every output the answer. `Sort` and `Cumsum` run across them too. `Output` numbers them from 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Label,
    /// One column of the labels, for all outputs.
    Column(usize),
    Margin,
    Output,
    Constant(f64),
    /// A constant for each output.
    Constants(Box<[f64]>),
    /// The weighted mean over all rows, for each output. Only gradients may use it.
    Mean(Operand),
    Negative(Operand),
    Absolute(Operand),
    Sqrt(Operand),
    Exp(Operand),
    Log(Operand),
    Max(Operand),
    Sum(Operand),
    Argmax(Operand),
    Sort(Operand),
    Cumsum(Operand),
    Add(Operand, Operand),
    Subtract(Operand, Operand),
    Multiply(Operand, Operand),
    Divide(Operand, Operand),
    Minimum(Operand, Operand),
    Maximum(Operand, Operand),
    Less(Operand, Operand),
    Equal(Operand, Operand),
    Where(Operand, Operand, Operand),
}

impl Step {
    fn last_operand(&self) -> Option<Operand> {
        #[allow(clippy::enum_glob_use)]
        use Step::*;
        match *self {
            Label | Margin | Output | Constant(_) | Column(_) | Constants(_) => None,
            Mean(a) | Negative(a) | Absolute(a) | Sqrt(a) | Exp(a) | Log(a) | Max(a) | Sum(a)
            | Argmax(a) | Sort(a) | Cumsum(a) => Some(a),
            Add(a, b)
            | Subtract(a, b)
            | Multiply(a, b)
            | Divide(a, b)
            | Minimum(a, b)
            | Maximum(a, b)
            | Less(a, b)
            | Equal(a, b) => Some(a.max(b)),
            Where(a, b, c) => Some(a.max(b).max(c)),
        }
    }
}

/// A formula of a row's label and margins, checked to be runnable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Program {
    pub(super) steps: Vec<Step>,
    pub(super) results: Vec<Operand>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unchecked {
    steps: Vec<Step>,
    results: Vec<Operand>,
}

impl TryFrom<Unchecked> for Program {
    type Error = Error;

    fn try_from(Unchecked { steps, results }: Unchecked) -> Result<Self> {
        let count = steps.len();
        ensure!(count <= MOST_STEPS, "a formula has {count} steps; the limit is {MOST_STEPS}");
        for (position, step) in steps.iter().enumerate() {
            let is_ordered = step.last_operand().is_none_or(|operand| operand < position);
            ensure!(is_ordered, "step {position} of a formula, {step:?}, uses a later step");
        }
        ensure!(results.iter().all(|&r| r < count), "a formula's result is not one of its steps");
        Ok(Self { steps, results })
    }
}

impl Program {
    /// Parses a program such as `{"steps": ["margin", {"exp": 0}], "results": [1]}`.
    pub fn from_json(json: &str) -> Result<Self> {
        serde_json::from_str(json).map_err(Error::invalid)
    }

    /// Fails unless the program, which is `what`, gives `count` results.
    pub(crate) fn expect_results(&self, count: usize, what: &str) -> Result<()> {
        let found = self.results.len();
        ensure!(found == count, "{what} must have {count} results, got {found}");
        Ok(())
    }

    /// Fails unless the program maps margins to one result, without a label.
    pub(crate) fn expect_link(&self, outputs: usize) -> Result<()> {
        let steps = self.steps.len();
        ensure!(
            steps * outputs <= MOST_VALUES,
            "a link of {steps} steps cannot have {outputs} outputs"
        );
        ensure!(
            !self
                .steps
                .iter()
                .any(|step| matches!(step, Step::Label | Step::Column(_) | Step::Mean(_))),
            "a link cannot use the label, or other rows"
        );
        self.expect_results(1, "a link")
    }

    /// Whether the first result is the number of an output.
    pub(crate) fn picks_an_output(&self) -> bool {
        matches!(self.steps[self.results[0]], Step::Argmax(_))
    }
}
