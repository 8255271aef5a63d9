//! Allocation that can fail, and hints to the memory system.
#![allow(unsafe_code)]

use std::ops::Range;

use bytemuck::Zeroable;

use crate::{Error, Result};

pub const CACHE_LINE: usize = 64;

fn out_of_memory<T>(len: usize) -> Error {
    Error::OutOfMemory { bytes: len.saturating_mul(size_of::<T>()) }
}

/// A vector of `len` zeros.
pub fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let mut values = bytemuck::try_zeroed_vec(len).map_err(|()| out_of_memory::<T>(len))?;
    ask_for_huge_pages(&mut values);
    Ok(values)
}

/// A matrix of zeros, as one vector.
pub fn zeroed_matrix<T: Zeroable>(rows: usize, columns: usize) -> Result<Vec<T>> {
    zeroed(rows.saturating_mul(columns))
}

/// Collects `values`, of which there are at most `most`.
pub fn collect<T>(most: usize, values: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut collected = Vec::new();
    collected.try_reserve_exact(most).map_err(|_| out_of_memory::<T>(most))?;
    collected.extend(values);
    Ok(collected)
}

/// Makes room for so many more items.
#[inline]
pub fn reserve<T>(target: &mut Vec<T>, more: usize) -> Result<()> {
    target.try_reserve(more).map_err(|_| out_of_memory::<T>(target.len().saturating_add(more)))
}

/// Appends `values`.
#[inline]
pub fn extend<T: Copy>(target: &mut Vec<T>, values: &[T]) -> Result<()> {
    reserve(target, values.len())?;
    target.extend_from_slice(values);
    Ok(())
}

/// The first `len` items of a buffer whose contents do not matter.
#[inline]
pub fn grow_to<T: Zeroable>(buffer: &mut Vec<T>, len: usize) -> Result<&mut [T]> {
    if buffer.len() < len {
        *buffer = zeroed(len.max(256))?;
    }
    Ok(&mut buffer[..len])
}

/// Rows are read in scattered order, and with small pages each read would miss the TLB.
#[cfg(target_os = "linux")]
pub fn ask_for_huge_pages<T>(values: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = values.as_mut_ptr().cast::<u8>();
    let skip = start.align_offset(HUGE_PAGE);
    let len = size_of_val(values).saturating_sub(skip) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: the range lies within `values`, and this advice leaves its contents alone.
        unsafe { libc::madvise(start.add(skip).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub fn ask_for_huge_pages<T>(_: &mut [T]) {}

/// Starts loading `values[index]` into the cache. Any index is harmless.
#[inline(always)]
pub fn prefetch<T>(values: &[T], index: usize) {
    let address = values.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and every x86-64 has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Starts loading a range of `values` into the cache. Any range is harmless.
#[inline(always)]
pub fn prefetch_range<T>(values: &[T], range: Range<usize>) {
    range.step_by(CACHE_LINE / size_of::<T>()).for_each(|index| prefetch(values, index));
}
