//! Trees cut into twigs, and the walk through them without vectors.
//!
//! A twig is a complete tree of three levels: seven forks, and eight slots that a row can land in.
//! A slot holds a leaf or leads to another twig. Forks compare bytes, called keys: each input has
//! one for each row.
#![allow(unsafe_code)]

use bytemuck::{Pod, Zeroable};

use super::memory::prefetch;

/// The slots of a twig. Slots are numbered through the whole forest.
pub const SLOTS: usize = 8;
/// The most rows that are scored together.
pub const BLOCK_ROWS: usize = 256;

/// A byte for each row of a block, such as its key for one input.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Column(pub [i8; BLOCK_ROWS]);

/// Sends a row right if its key for an input is at least a limit or, given a set, is in that.
#[derive(Clone, Copy)]
pub struct Fork {
    pub input: u32,
    pub limit: i8,
    pub set: KeySet,
    /// The number of its input and set among all such pairs.
    pub outcome: u32,
}

impl Fork {
    pub const MOST_INPUTS: usize = u32::MAX as usize / BLOCK_ROWS;
    /// Pads a twig: every row goes right.
    pub const IDLE: Self = Self { input: 0, limit: i8::MIN, set: KeySet::EMPTY, outcome: 0 };
}

/// Keys from 0 to 127: a byte for each low nibble, with a bit for each high one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct KeySet(pub [u8; 16]);

impl KeySet {
    pub const KEYS: usize = 128;
    pub const EMPTY: Self = Self([0; 16]);

    pub fn insert(&mut self, key: u8) {
        self.0[usize::from(key % 16)] |= 1 << (key / 16);
    }

    pub fn all_but(keys: impl Iterator<Item = u8>) -> Self {
        let mut set = Self::EMPTY;
        keys.for_each(|key| set.insert(key));
        Self(set.0.map(|byte| !byte))
    }

    #[inline(always)]
    pub fn contains(&self, key: i8) -> bool {
        self.0[key as usize % 16] >> (key as u8 / 16 % 8) & 1 == 1
    }
}

/// Fork 1 is the first, and those after fork `i` are `2i` and `2i + 1`; from 8 on, they are slots.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Twig {
    /// Each input's first key among those of a block.
    offsets: [u32; SLOTS],
    /// The key plus this, over 256, is the next fork: a comparison and a jump in one add.
    biases: [i32; SLOTS],
}

impl Twig {
    fn new(forks: &[Fork; SLOTS]) -> Self {
        let limit = |fork: &Fork| if fork.set == KeySet::EMPTY { fork.limit.into() } else { 128 };
        Self {
            offsets: forks.each_ref().map(|fork| fork.input * BLOCK_ROWS as u32),
            biases: std::array::from_fn(|i| 256 * (2 * i as i32 + 1) - limit(&forks[i])),
        }
    }
}

/// The twigs of a forest, tree by tree. Every fork's input is below `inputs`, and its outcome below `outcomes`.
pub struct Twigs {
    twigs: Vec<Twig>,
    /// The twig that each slot leads to, or 0 if it holds a leaf.
    next: Vec<u32>,
    /// `None` if no fork has one.
    sets: Option<Vec<[KeySet; SLOTS]>>,
    inputs: usize,
    /// A single row has the outcome of every set after its keys. These twigs read those instead.
    row_twigs: Vec<Twig>,
    outcomes: usize,
}

/// Room for the walks that are under way: the number of each, and its next twig.
pub struct Walks([(u8, u32); BLOCK_ROWS]);

impl Default for Walks {
    fn default() -> Self {
        Self([(0, 0); _])
    }
}

/// The keys that some walks read: of one row for all of them, or of a row of the block for each.
#[derive(Clone, Copy)]
pub struct Keys<'a, const IS_BLOCK: bool>(&'a [i8]);

impl<'a> From<&'a [i8]> for Keys<'a, false> {
    fn from(row: &'a [i8]) -> Self {
        Self(row)
    }
}

impl<'a> From<&'a [Column]> for Keys<'a, true> {
    fn from(block: &'a [Column]) -> Self {
        Self(bytemuck::cast_slice(block))
    }
}

impl Twigs {
    pub fn new(inputs: usize, outcomes: usize) -> Self {
        assert!(inputs + outcomes <= Fork::MOST_INPUTS);
        let sets = (outcomes > 0).then(Vec::new);
        Self { twigs: Vec::new(), next: Vec::new(), sets, inputs, row_twigs: Vec::new(), outcomes }
    }

    pub fn slots(&self) -> usize {
        self.next.len()
    }

    /// Adds a twig, and makes the slot `entry` lead to it.
    pub fn push(&mut self, entry: Option<usize>, forks: &[Fork; SLOTS]) {
        assert!(forks.iter().all(|fork| (fork.input as usize) < self.inputs));
        if let Some(entry) = entry {
            self.next[entry] = self.twigs.len() as u32;
        }
        self.twigs.push(Twig::new(forks));
        self.next.extend([0; SLOTS]);
        if let Some(sets) = &mut self.sets {
            assert!(forks.iter().all(|fork| (fork.outcome as usize) < self.outcomes));
            sets.push(forks.map(|fork| fork.set));
            let by_outcome = |fork: Fork| Fork {
                input: self.inputs as u32 + fork.outcome,
                limit: 1,
                ..Fork::IDLE
            };
            self.row_twigs.push(Twig::new(
                &forks.map(|f| if f.set == KeySet::EMPTY { f } else { by_outcome(f) }),
            ));
        }
    }

    /// Takes each `(walk, slot)` on to a leaf, and tells `land` each slot that it lands in.
    ///
    /// In a block, a walk's number is its row.
    #[inline(always)]
    pub fn walk<const IS_BLOCK: bool>(
        &self,
        starts: impl Iterator<Item = (u8, u32)>,
        keys: Keys<IS_BLOCK>,
        Walks(room): &mut Walks,
        mut land: impl FnMut(usize, u32),
    ) {
        let (next, mut len) = (self.next.as_slice(), 0);
        for (walk, slot) in starts {
            let number = next[slot as usize];
            room[len % BLOCK_ROWS] = (walk, number);
            len += usize::from(number != 0);
            self.prefetch::<IS_BLOCK>(number as usize);
        }
        while len > 0 {
            len = match self.sets.as_deref().filter(|_| IS_BLOCK) {
                None => self.step(room, len, keys, &mut land, |_, _, _| false),
                Some(sets) => self.step(room, len, keys, &mut land, |twig, fork, key| {
                    sets[twig][fork % SLOTS].contains(key)
                }),
            };
        }
    }

    #[inline(always)]
    fn prefetch<const IS_BLOCK: bool>(&self, twig: usize) {
        prefetch(self.twigs::<IS_BLOCK>(), twig);
        prefetch(&self.next, twig * SLOTS);
    }

    #[inline(always)]
    fn twigs<const IS_BLOCK: bool>(&self) -> &[Twig] {
        if IS_BLOCK || self.sets.is_none() { &self.twigs } else { &self.row_twigs }
    }

    /// Takes the first `len` walks through one twig each. Keeps and counts those that go on.
    ///
    /// It is kept out of `vectorized!`, where the compiler would make slow vector code of it.
    #[inline(never)]
    fn step<const IS_BLOCK: bool>(
        &self,
        walks: &mut [(u8, u32); BLOCK_ROWS],
        len: usize,
        Keys(keys): Keys<IS_BLOCK>,
        land: &mut impl FnMut(usize, u32),
        is_in_set: impl Fn(usize, usize, i8) -> bool,
    ) -> usize {
        assert!(
            keys.len()
                >= if IS_BLOCK { self.inputs * BLOCK_ROWS } else { self.inputs + self.outcomes }
        );
        let (twigs, next, mut kept) = (self.twigs::<IS_BLOCK>(), self.next.as_slice(), 0);
        for i in 0..len.min(BLOCK_ROWS) {
            let (walk, number) = (walks[i].0, walks[i].1 as usize);
            let (twig, mut fork) = (&twigs[number], 1);
            for _ in 0..3 {
                // SAFETY: a bias leads from fork i to 2i or 2i + 1, so two steps reach 7 at most.
                let (offset, bias) = unsafe {
                    (*twig.offsets.get_unchecked(fork) as usize, *twig.biases.get_unchecked(fork))
                };
                let (row, offset) =
                    if IS_BLOCK { (walk.into(), offset) } else { (0, offset / BLOCK_ROWS) };
                // SAFETY: `push` has checked the input, and the assertion that the row has its key.
                let key = unsafe { *keys.as_ptr().add(row).add(offset) };
                let is_in_set = is_in_set(number, fork, key);
                fork = ((bias + i32::from(key)) as u32 / 256) as usize | usize::from(is_in_set);
            }
            let slot = number * SLOTS + fork - SLOTS;
            land(walk.into(), slot as u32);
            let number = next[slot];
            walks[kept % BLOCK_ROWS] = (walk, number);
            kept += usize::from(number != 0);
            if !IS_BLOCK {
                self.prefetch::<IS_BLOCK>(number as usize);
            }
        }
        kept
    }
}
