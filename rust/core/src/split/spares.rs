//! Buffers that nodes have finished with. Reuse keeps them in the cache, and spares page faults.

use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use bytemuck::Zeroable;
use crossbeam_utils::CachePadded;

use super::candidates::Scratch;
use super::general::Room;
use super::occupied::Occupied;
use super::summary::Line;
use crate::Result;
use crate::gradient::{Packed, Pair};
use crate::kernels::accumulate::{Cells, Staged};
use crate::kernels::memory::zeroed;
use crate::pool::lock;

#[derive(Default)]
pub struct Spares {
    pub wide_cells: Shelf<Cells<Pair>>,
    /// Whoever borrows these leaves them zero.
    pub packed_cells: Shelf<Cells<Packed>>,
    /// Whoever borrows these leaves them zero.
    pub dense_sums: Shelf<Pair>,
    /// Whoever borrows these leaves them zero.
    pub dense_packed: Shelf<Packed>,
    /// Whoever borrows these leaves them zero.
    pub touched_cells: Shelf<u64>,
    pub listed_cells: Shelves<u32>,
    pub listed_sums: Shelves<Pair>,
    pub row_numbers: Shelves<u32>,
    pub orders: Shelves<u32>,
    pub bytes: Shelf<u8>,
    pub node_lines: Shelf<Vec<Line>>,
    pub message_lines: Shelf<[Vec<Line>; 2]>,
    pub occupied: Shelf<Occupied>,
    pub scratches: Shelf<(Vec<Pair>, Scratch)>,
    pub rooms: Shelf<Room>,
    pub wide_staging: Shelf<Staged<Pair>>,
    pub packed_staging: Shelf<Staged<Packed>>,
}

/// Buffers of one type, kept apart by the thread that last used them, whose cache they are in.
pub struct Shelf<T>(Box<[CachePadded<Pile<T>>; 16]>);

type Pile<T> = Mutex<Vec<Vec<T>>>;

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self(Box::default())
    }
}

impl<T> Shelf<T> {
    /// This thread's own buffers first, then the others'.
    fn nearest_first(&self) -> impl Iterator<Item = &Pile<T>> {
        let own = rayon::current_thread_index().unwrap_or(0) % self.0.len();
        self.0[own..].iter().chain(&self.0[..own]).map(|spares| &**spares)
    }

    /// A buffer of one item, as its last user left it or else new.
    pub fn borrow_with(&self, new: impl Fn() -> T) -> Loan<'_, T> {
        let spare = self.nearest_first().find_map(|spares| lock(spares).pop());
        Loan { buffer: spare.unwrap_or_else(|| vec![new()]), shelf: self }
    }
}

impl<T: Zeroable> Shelf<T> {
    /// A buffer of at least `len` items, as its last user left it or else zero.
    pub fn borrow(&self, len: usize) -> Result<Loan<'_, T>> {
        let spare = self.nearest_first().find_map(|spares| lock(spares).pop());
        let buffer = spare.filter(|spare| spare.len() >= len).map_or_else(|| zeroed(len), Ok)?;
        Ok(Loan { buffer, shelf: self })
    }
}

/// Shelves for buffers of very different sizes: one for each power of two.
pub struct Shelves<T>(Vec<Shelf<T>>);

impl<T> Default for Shelves<T> {
    fn default() -> Self {
        Self((0..=u32::BITS).map(|_| Shelf::default()).collect())
    }
}

impl<T: Zeroable> Shelves<T> {
    /// A buffer of at least `len` items, and at most twice that.
    pub fn borrow(&self, len: usize) -> Result<Loan<'_, T>> {
        let len = len.next_power_of_two();
        self.0[len.ilog2().min(u32::BITS) as usize].borrow(len)
    }
}

/// A buffer that goes back to its shelf when it is dropped.
pub struct Loan<'a, T> {
    buffer: Vec<T>,
    shelf: &'a Shelf<T>,
}

impl<T> Drop for Loan<'_, T> {
    fn drop(&mut self) {
        if let Some(own) = self.shelf.nearest_first().next() {
            lock(own).push(std::mem::take(&mut self.buffer));
        }
    }
}

impl<T> Deref for Loan<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.buffer
    }
}

impl<T> DerefMut for Loan<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.buffer
    }
}
