//! Explaining scores: exact Shapley values, partial dependence, and the trees as a table or a dump.
//!
//! `tour` lays each tree out as `branch`es, where the method is described, and `quadrature` gives
//! the points to integrate at. `tile` runs them with many rows in a vector and `row` with many
//! points; both do the same float64 operations in the same order, so they give the same bits.
//! `pairs` adds interactions to a tile, and `background` has the interventional form. `tasks` shares
//! the rows out, and each task writes a `sheet` of the results.

mod background;
mod branch;
mod dump;
mod keys;
mod means;
mod nodes;
mod pairs;
mod path;
mod printing;
mod quadrature;
mod row;
mod sheet;
mod tasks;
mod tile;
mod tour;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use dump::{DotStyle, Dump, DumpFormat, Question};
use keys::{Coding, read_rows};
use ndarray::ArrayView2;
pub use nodes::{NodeRecord, SplitRecord};
use quadrature::Points;
pub use sheet::Explanation;
use tour::Tour;

use crate::error::ensure;
use crate::kernels::memory::{collect, extend, zeroed};
use crate::model::Node;
use crate::{Error, Matrix, Model, Result, Schema, Threads, Tree};

/// The rows of a tile, and of one for a few rows' interactions.
const WIDE: usize = 32;
const NARROW: usize = 8;
/// Up to this many rows, a tile would be too empty to beat taking them one by one.
const MOST_SINGLE_ROWS: usize = 6;
/// Differences and sums of greater leaves could overflow.
const GREATEST_LEAF: f64 = 1e280;

/// Which values to find.
#[derive(Clone, Copy)]
pub enum Method<'a> {
    /// Path-dependent values: an unknown feature goes both ways, in proportion to the covers.
    Paths,
    /// Those, and the interaction of each pair of features.
    Interactions,
    /// Interventional values: an unknown feature takes its values from these rows.
    Background(&'a Matrix<'a>),
}

/// A model laid out for explaining.
pub struct Explainer {
    schema: Arc<Schema>,
    intercepts: Vec<f64>,
    coding: Coding,
    tours: Vec<Tour>,
    /// For each output: the trees that add to it, and which of their leaves' values.
    terms: Vec<Vec<[u32; 2]>>,
    /// By the number of points.
    rules: BTreeMap<usize, Vec<Points>>,
    /// Each output's margin when no feature is known.
    means: Vec<f64>,
    /// A tree whose covers are all zero.
    uncovered: Option<usize>,
    depth: usize,
    most_edges: usize,
    /// Branches times points, over all outputs.
    size: usize,
}

impl Explainer {
    /// Lays a model's trees out.
    pub fn new(model: &Model) -> Result<Self> {
        ensure!(!model.schema.columns.is_empty(), "a model without features cannot be explained");
        let (coding, forks) = Coding::new(&model.trees, &model.schema);
        let is_uncovered = |tree: &Tree| tree.nodes()[1..].iter().all(|node| node.cover == 0.0);
        let mut explainer = Self {
            schema: Arc::clone(&model.schema),
            intercepts: model.intercepts.clone(),
            coding,
            tours: collect(model.trees.len(), [])?,
            terms: vec![Vec::new(); model.outputs()],
            rules: BTreeMap::new(),
            means: Vec::new(),
            uncovered: model.trees.iter().position(|tree| tree.depth() > 0 && is_uncovered(tree)),
            depth: 0,
            most_edges: 0,
            size: 0,
        };
        let mut forks = forks.as_slice();
        for tree in &model.trees {
            explainer.push(tree, Tour::new(tree, forks, &explainer.coding)?)?;
            forks = &forks[tree.nodes().len()..];
        }
        let room = &mut zeroed(explainer.most_edges)?;
        let mean = |output| explainer.mean(output, |_| None, room);
        explainer.means = (0..model.outputs()).map(mean).collect();
        Ok(explainer)
    }

    fn push(&mut self, tree: &Tree, tour: Tour) -> Result<()> {
        let (number, count) = (self.tours.len(), points_for(&tour));
        let mut leaves = tree.nodes().iter().flat_map(Node::values);
        let huge = leaves.find(|value| value.abs() > GREATEST_LEAF);
        ensure!(
            huge.is_none(),
            "tree {number} has a leaf above {GREATEST_LEAF:e}, too great to explain"
        );
        for (column, terms) in (0..tree.width()).zip(&mut self.terms[tree.output()..]) {
            extend(terms, &[[number as u32, column as u32]])?;
        }
        self.rules.entry(count).or_insert_with(|| quadrature::rule(count));
        self.depth = self.depth.max(tour.depth);
        self.most_edges = self.most_edges.max(tour.edges());
        self.size = self.size.saturating_add(tour.branches.len() * count * tree.width());
        self.tours.push(tour);
        Ok(())
    }

    /// A rough estimate of the nanoseconds that explaining so many rows takes.
    pub fn work(&self, rows: usize, method: Method) -> usize {
        let rows = match method {
            Method::Paths => rows,
            Method::Interactions => 4 * rows.next_multiple_of(NARROW),
            Method::Background(background) => 4 * (rows + background.rows()),
        };
        rows.saturating_mul(self.size / 2 + self.coding.features)
    }

    /// Explains each row's margins. `offsets` has a column for each output.
    pub fn explain(
        &self,
        matrix: &Matrix,
        offsets: Option<ArrayView2<f64>>,
        method: Method,
        threads: &Threads,
    ) -> Result<Explanation> {
        let (rows, outputs) = (matrix.rows(), self.intercepts.len());
        let found = offsets.as_ref().map(ArrayView2::dim);
        let needed = self.schema.requires_offset.then_some((rows, outputs));
        ensure!(found == needed, "the offsets must have shape {needed:?}, got {found:?}");
        let has_pairs = matches!(method, Method::Interactions);
        let shape = [rows, self.coding.features, outputs];
        let mut explanation = Explanation::blank(self.read(matrix)?, shape, has_pairs)?;
        let (all, work) = (&mut explanation, self.work(rows, method));
        match method {
            Method::Background(background) => self.compare(all, background, work, threads),
            Method::Paths if rows <= MOST_SINGLE_ROWS => self.run_rows(all, work, threads),
            Method::Interactions if rows <= 2 * NARROW => {
                self.run_tiles::<NARROW>(all, work, threads)
            }
            _ => self.run_tiles::<WIDE>(all, work, threads),
        }?;
        let offsets = offsets.iter().flatten();
        explanation.base_values.iter_mut().zip(offsets).for_each(|(base, offset)| *base += offset);
        Ok(explanation)
    }

    /// The trees that add to an output, with the value of the leaf on each edge.
    fn trees_of(&self, output: usize) -> impl Iterator<Item = (&Tour, &[f64])> {
        self.terms[output].iter().map(|&[tree, column]| {
            let tour = &self.tours[tree as usize];
            (tour, tour.values(column as usize))
        })
    }

    fn passes(&self, output: usize) -> impl Iterator<Item = (&Tour, &[f64], &Points)> {
        self.trees_of(output).flat_map(|(tour, values)| {
            self.rules[&points_for(tour)].iter().map(move |points| (tour, values, points))
        })
    }

    fn read(&self, matrix: &Matrix) -> Result<Vec<f64>> {
        let ours = &*self.schema;
        let is_ours = std::ptr::eq(matrix.schema, ours) || matrix.schema == ours;
        ensure!(is_ours, "a table must be read under the model's own schema");
        read_rows(matrix)
    }

    fn check_covers(&self) -> Result<()> {
        self.uncovered.map_or(Ok(()), |tree| {
            Err(Error::Invalid(format!(
                "tree {tree} has no covers, so it does not say how the training rows divided; \
                 such a model can only be explained with background="
            )))
        })
    }
}

fn points_for(tour: &Tour) -> usize {
    tour.most_features.div_ceil(2)
}
