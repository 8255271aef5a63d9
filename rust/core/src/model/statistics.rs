//! Features that are looked up by the levels of one category, or of two.
//!
//! Trees number them after the columns. A value's *code* is 0 if it is missing, and otherwise one
//! more than the position of its level.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Schema;
use crate::Result;
use crate::error::ensure;
use crate::kernels::memory::collect;

/// What training found out about the levels of a column, or of a pair.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    /// The positions of one or two columns.
    pub columns: Vec<usize>,
    /// For each column, its code in each entry. The entries ascend.
    pub codes: Vec<Vec<u32>>,
    /// For each statistic, its value in each entry. It is 0 for codes that have no entry.
    pub values: Vec<Vec<f32>>,
}

/// A checked [`Lookup`].
#[derive(Debug, PartialEq)]
struct Index {
    lookup: Lookup,
    /// For each code of the first column, where its entries begin; and at last where they end.
    starts: Vec<usize>,
}

/// All of a model's statistics.
#[derive(Debug, Default, PartialEq)]
pub struct Statistics {
    indexes: Vec<Index>,
    /// For each statistic, its lookup and its place there.
    places: Vec<(usize, usize)>,
}

fn code(value: f64) -> u32 {
    (value + 1.0) as u32 // NaN becomes 0
}

impl Index {
    fn new(lookup: Lookup, schema: &Schema) -> Result<Self> {
        let Lookup { columns, codes, values } = &lookup;
        let levels =
            |&column: &usize| schema.columns.get(column).and_then(|_| schema.levels(column));
        let is_of_categories = (1..=2).contains(&columns.len())
            && columns.is_sorted_by(|a, b| a < b)
            && columns.iter().all(|column| levels(column).is_some());
        ensure!(is_of_categories, "statistics need one category or two, got columns {columns:?}");
        let entries = codes.first().map_or(0, Vec::len);
        let is_whole = codes.len() == columns.len()
            && codes.iter().all(|codes| codes.len() == entries)
            && values.iter().all(|all| all.len() == entries && all.iter().all(|v| v.is_finite()))
            && codes[0].iter().zip(&codes[codes.len() - 1]).is_sorted_by(|a, b| a < b);
        ensure!(is_whole, "the statistics of columns {columns:?} do not match their codes");
        let count = levels(&columns[0]).unwrap_or(0) + 2;
        let start = |code| codes[0].partition_point(|&other| (other as usize) < code);
        Ok(Self { starts: collect(count, (0..count).map(start))?, lookup })
    }

    /// The entry for the values of the first column and the last, which may be the same.
    #[inline]
    fn find(&self, [first, last]: [f64; 2]) -> Option<usize> {
        let first = code(first) as usize;
        let (start, end) = (*self.starts.get(first)?, *self.starts.get(first + 1)?);
        let codes = &self.lookup.codes.last()?[start..end];
        codes.binary_search(&code(last)).ok().map(|place| start + place)
    }

    fn columns(&self) -> [usize; 2] {
        let columns = &self.lookup.columns;
        [columns[0], columns[columns.len() - 1]]
    }
}

impl Statistics {
    /// The number of features that they add.
    pub fn count(&self) -> usize {
        self.places.len()
    }

    /// In the order of their features.
    pub fn lookups(&self) -> impl Iterator<Item = &Lookup> {
        self.indexes.iter().map(|index| &index.lookup)
    }

    /// The first and the last column that a statistic is looked up by.
    pub fn columns(&self, statistic: usize) -> [usize; 2] {
        self.indexes[self.places[statistic].0].columns()
    }

    /// A statistic, given the values of those columns.
    #[inline]
    pub(crate) fn value(&self, statistic: usize, values: [f64; 2]) -> f64 {
        let (index, place) = self.places[statistic];
        let index = &self.indexes[index];
        index.find(values).map_or(0.0, |entry| index.lookup.values[place][entry].into())
    }

    /// A row followed by its statistics.
    pub(crate) fn append_to(&self, row: &[f64]) -> Vec<f64> {
        let mut features = Vec::with_capacity(row.len() + self.count());
        features.extend(row);
        for index in &self.indexes {
            let entry = index.find(index.columns().map(|column| row[column]));
            let values = index.lookup.values.iter();
            features.extend(values.map(|all| entry.map_or(0.0, |entry| f64::from(all[entry]))));
        }
        features
    }
}

impl Schema {
    /// The same columns with these statistics, once they have been checked.
    pub fn with_statistics(&self, lookups: Vec<Lookup>) -> Result<Self> {
        let widths = lookups.iter().map(|lookup| lookup.values.len()).enumerate();
        let places =
            widths.flat_map(|(index, width)| (0..width).map(move |p| (index, p))).collect();
        let indexes = lookups.into_iter().map(|lookup| Index::new(lookup, self));
        let statistics = Statistics { indexes: indexes.collect::<Result<_>>()?, places };
        Ok(Self { statistics: Arc::new(statistics), ..self.clone() })
    }

    /// A feature's number among the statistics; `None` for a column.
    pub(crate) fn statistic(&self, feature: usize) -> Option<usize> {
        feature.checked_sub(self.columns.len())
    }

    /// The first and the last column that a feature comes from. They differ only for a pair.
    pub fn sources(&self, feature: usize) -> [usize; 2] {
        self.statistic(feature).map_or([feature; 2], |number| self.statistics.columns(number))
    }
}
