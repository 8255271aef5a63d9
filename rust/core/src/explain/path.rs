//! Keeping track of the features above a branch, for the methods that need them all.

use super::branch::{Branch, ROOT};
use super::tour::Step;
use crate::Result;
use crate::kernels::memory::zeroed;

/// The distinct features above a place on a tour, and the last edge on each.
pub struct Path {
    features: Vec<u32>,
    /// By feature.
    edges: Vec<u32>,
}

impl Path {
    pub fn new(features: usize) -> Result<Self> {
        Ok(Self { features: Vec::new(), edges: zeroed(features)? })
    }

    pub fn down(&mut self, step: &Step, branch: &Branch) {
        self.take(step.entry_feature, step.above.entry as usize);
        self.features.extend((step.above.earlier as usize == ROOT).then_some(branch.feature));
    }

    /// Goes along an edge from the last branch.
    pub fn take(&mut self, feature: u32, edge: usize) {
        self.edges[feature as usize] = edge as u32;
    }

    pub fn up(&mut self, step: &Step, branch: &Branch) {
        self.take(branch.feature, step.above.earlier as usize);
        self.features
            .truncate(self.features.len() - usize::from(step.above.earlier as usize == ROOT));
    }

    /// Each feature and its edge.
    #[inline(always)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (usize, usize)> + Clone {
        self.features
            .iter()
            .map(|&feature| (feature as usize, self.edges[feature as usize] as usize))
    }
}
