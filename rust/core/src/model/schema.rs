//! What a model expects of its input.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Statistics;
use crate::Result;
use crate::error::ensure;
use crate::kernels::memory::collect;
use crate::kernels::vectorized;

const MOST_UNLISTED: usize = 1 << 24;

/// LightGBM takes anything this small for zero.
pub const NEARLY_ZERO: f64 = 1e-35f32 as f64;

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What a column holds. To the engine all but categories are just numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnKind {
    /// Numbers or booleans.
    Number,
    /// The position of a level.
    Category,
    /// The number that another library gave to a level. Any other number is a level of its own.
    Code,
    /// A time with a zone, as seconds since 1970 in UTC.
    Instant,
    /// A date, or a time without a zone, as seconds since 1970 on the same clock.
    Datetime,
    /// Seconds.
    Duration,
}

/// The precision that a column was trained in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    /// Values are rounded to single precision, so that 0.1 meets the 0.1 that was trained on.
    Float32,
    /// Values are taken as they are.
    Float64,
}

/// One feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    /// Text or an integer; null if the training data had no names.
    pub name: Value,
    /// What it holds.
    pub kind: ColumnKind,
    /// How numbers are rounded before they meet thresholds or levels.
    pub precision: Precision,
    /// A category's values in training.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<Value>,
    /// Whether a category's levels are in an order, and it is split by thresholds on their positions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_ordered: bool,
    /// Whether zero means missing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub zero_is_missing: bool,
}

/// Whose rules a model reads its input by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conventions {
    /// Our own.
    #[default]
    Hedgerow,
    /// An absent sparse entry is missing.
    Xgboost,
    /// Codes are rounded towards zero, and an underscore in a name may stand for a space.
    Lightgbm,
}

/// What to do with a level that was not seen in training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnUnknown {
    /// Score it as missing.
    #[default]
    Missing,
    /// Refuse it.
    Error,
}

/// A model's input contract.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schema {
    /// The features, in the order that trees number them.
    pub columns: Vec<Arc<Column>>,
    /// A number that means missing, as NaN does.
    pub missing: Option<f64>,
    /// For whoever looks levels up.
    pub on_unknown: OnUnknown,
    /// Whether each row needs an offset.
    pub requires_offset: bool,
    /// The name of the column that held the offsets in training, or null.
    pub offset_column: Value,
    /// Whose rules apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conventions: Conventions,
    /// Whether frames cannot be scored, since some columns' levels are not known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub requires_categories: bool,
    /// The features that follow the columns. A file has them apart from the schema.
    #[serde(skip)]
    pub statistics: Arc<Statistics>,
}

impl Schema {
    /// So many columns of float64 numbers, without names.
    pub fn of_numbers(count: usize) -> Self {
        let (kind, precision) = (ColumnKind::Number, Precision::Float64);
        let column = Column {
            name: Value::Null,
            kind,
            precision,
            levels: Vec::new(),
            is_ordered: false,
            zero_is_missing: false,
        };
        Self { columns: std::iter::repeat_n(Arc::new(column), count).collect(), ..Self::default() }
    }

    /// The schema with one column for each run of a shared one, and the lengths of those runs.
    ///
    /// An imported model may have millions of features that its file does not list.
    pub fn runs(&self) -> (Self, Vec<usize>) {
        let runs = self.columns.chunk_by(Arc::ptr_eq).map(|run| (Arc::clone(&run[0]), run.len()));
        let (columns, repeats) = runs.unzip();
        let (offset_column, statistics) = (self.offset_column.clone(), Arc::default());
        (Self { columns, offset_column, statistics, ..*self }, repeats)
    }

    /// The reverse of [`Self::runs`].
    pub fn repeated(self, repeats: &[usize]) -> Result<Self> {
        let count = repeats.iter().fold(0usize, |sum, &count| sum.saturating_add(count));
        let fit = repeats.len() == self.columns.len() && count <= MOST_UNLISTED.max(repeats.len());
        ensure!(fit, "its repeats do not fit its columns, or come to more than {MOST_UNLISTED}");
        let runs =
            self.columns.iter().zip(repeats).flat_map(|(c, &count)| std::iter::repeat_n(c, count));
        Ok(Self { columns: collect(count, runs.cloned())?, ..self })
    }

    /// The number of columns and statistics.
    pub fn features(&self) -> usize {
        self.columns.len() + self.statistics.count()
    }

    /// The least number that stands for the first level.
    pub(crate) fn least_code(&self) -> f64 {
        if self.conventions == Conventions::Lightgbm { (-1f64).next_up() } else { 0.0 }
    }

    /// The number of a feature's levels, if it is a category that is split by sets of them.
    pub(crate) fn levels(&self, feature: usize) -> Option<usize> {
        let column = &self.columns[feature];
        (column.kind == ColumnKind::Category && !column.is_ordered).then_some(column.levels.len())
    }

    pub(crate) fn reading(&self, feature: usize) -> Reading {
        let Some(column) = self.columns.get(feature) else { return Reading::AS_IT_IS };
        let is_number = matches!(column.kind, ColumnKind::Number | ColumnKind::Code);
        let is_single = is_number && column.precision == Precision::Float32;
        let marker = self.missing.filter(|_| is_number).unwrap_or(f64::NAN);
        // A marker such as −999.9 is also met after a trip through float32. The rounding of a
        // whole one, such as 99999999, could be real data.
        let is_whole = marker.abs() < 2f64.powi(53) && marker.fract() == 0.0;
        let rounded = f64::from(marker as f32);
        let is_also_rounded = rounded.is_normal() && (is_single || !is_whole);
        let markers = [marker, if is_also_rounded { rounded } else { marker }];
        let largest_gap = if column.zero_is_missing { NEARLY_ZERO } else { -1.0 };
        Reading { is_single, markers, largest_gap }
    }
}

/// How one column's numbers are taken.
#[derive(Clone, Copy)]
pub struct Reading {
    is_single: bool,
    markers: [f64; 2],
    /// Values up to this size are missing.
    largest_gap: f64,
}

impl Reading {
    const AS_IT_IS: Self = Self { is_single: false, markers: [f64::NAN; 2], largest_gap: -1.0 };

    #[inline(always)]
    pub fn apply(self, value: f64) -> f64 {
        let value = if self.is_single { f64::from(value as f32) } else { value };
        let is_marker = (value == self.markers[0]) | (value == self.markers[1]);
        if is_marker | (value.abs() <= self.largest_gap) { f64::NAN } else { value }
    }

    pub fn apply_to(self, values: &mut [f64]) {
        if self.is_single || !self.markers[0].is_nan() || self.largest_gap > 0.0 {
            vectorized!(for value in values {
                *value = self.apply(*value);
            });
        }
    }
}
