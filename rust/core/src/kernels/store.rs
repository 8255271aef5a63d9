//! Where bins are kept: in memory, or in files that are mapped into it.
#![allow(unsafe_code)]

use std::io::{self, BufWriter, Read};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use memmap2::MmapMut;

use super::memory::{ask_for_huge_pages, zeroed};
use crate::{Error, Result};

/// A smaller buffer is not worth a mapping, of which a process may have only so many.
const LEAST_MAPPED_BYTES: usize = 1 << 16;

/// Where bins are kept.
#[derive(Default)]
pub enum Store {
    /// In memory.
    #[default]
    Memory,
    /// The same, but a large table is kept only by row: half the size, and slower to partition.
    LeanMemory,
    /// In files in this folder.
    Files(PathBuf),
}

pub enum Buffer<T> {
    Memory(Vec<T>),
    Mapped(MmapMut),
}

impl Store {
    pub(crate) fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let bytes = len.saturating_mul(size_of::<T>());
        match self.folder_for(bytes) {
            Some(folder) => file_of(folder, io::repeat(0).take(bytes as u64)),
            // The allocator would not give the memory of a dropped column back.
            None if matches!(self, Self::LeanMemory) && bytes >= LEAST_MAPPED_BYTES => {
                let mut map = MmapMut::map_anon(bytes).map_err(|_| Error::OutOfMemory { bytes })?;
                ask_for_huge_pages(&mut map);
                Ok(Buffer::Mapped(map))
            }
            None => zeroed(len).map(Buffer::Memory),
        }
    }

    pub(crate) fn keep<T: Pod>(&self, values: Vec<T>) -> Result<Buffer<T>> {
        match self.folder_for(size_of_val(&values[..])) {
            Some(folder) => file_of(folder, cast_slice::<T, u8>(&values)),
            None => Ok(Buffer::Memory(values)),
        }
    }

    fn folder_for(&self, bytes: usize) -> Option<&Path> {
        match self {
            Self::Files(folder) if bytes >= LEAST_MAPPED_BYTES => Some(folder),
            _ => None,
        }
    }
}

/// The file has no name, so it vanishes with its mapping, even if the process is killed. All of it
/// is written first, so that a full disk is an error now and not a signal later.
fn file_of<T>(folder: &Path, mut content: impl Read) -> Result<Buffer<T>> {
    let mut map = || {
        let mut writer = BufWriter::with_capacity(1 << 20, tempfile::tempfile_in(folder)?);
        io::copy(&mut content, &mut writer)?;
        let file = writer.into_inner()?;
        // SAFETY: nothing else can open the file, so it cannot change or shrink under the mapping.
        unsafe { MmapMut::map_mut(&file) }
    };
    map().map(Buffer::Mapped).map_err(|source| Error::Cache { folder: folder.into(), source })
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self::Memory(Vec::new())
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Memory(values) => values,
            Self::Mapped(map) => cast_slice(map),
        }
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Memory(values) => values,
            Self::Mapped(map) => cast_slice_mut(map),
        }
    }
}
