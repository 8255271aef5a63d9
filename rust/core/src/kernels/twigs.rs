//! Trees cut into twigs, and the walk through them one row at a time.
//!
//! A twig is a complete tree of three levels: seven forks, and eight slots that a row can land in.
//! A slot holds a leaf or leads to another twig. Forks compare bytes, called keys: each input has
//! one for each row.

/// The slots of a twig. Slots are numbered through the whole forest.
pub const SLOTS: usize = 8;
/// The most walks that go on side by side.
pub const MOST_WALKS: usize = 512;
/// Walks that take their steps in turn, so that their loads overlap.
const LANES: usize = 4;

/// Sends a row right if its key for an input is above a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fork(u32);

impl Fork {
    pub const MOST_INPUTS: usize = 1 << 24;
    /// Pads a twig: every row goes left.
    pub const IDLE: Self = Self::new(0, i8::MAX);

    pub const fn new(input: usize, limit: i8) -> Self {
        Self((input as u32) << 8 | limit as u8 as u32)
    }

    #[inline(always)]
    pub fn input(self) -> usize {
        self.0 as usize >> 8
    }

    #[inline(always)]
    pub fn limit(self) -> i8 {
        self.0 as i8
    }
}

/// Keys from 0 to 127: a byte for each low nibble, with a bit for each high one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeySet(pub [u8; 16]);

impl KeySet {
    pub const KEYS: usize = 128;

    pub fn all_but(keys: impl Iterator<Item = u8>) -> Self {
        let mut bytes = [u8::MAX; 16];
        keys.for_each(|key| bytes[usize::from(key % 16)] &= !(1 << (key / 16)));
        Self(bytes)
    }

    #[inline(always)]
    fn contains(&self, key: i8) -> bool {
        self.0[key as usize % 16] >> (key as u8 / 16 % 8) & 1 == 1
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Twig {
    /// Fork 1 is the first, and those after fork `i` are `2i` and `2i + 1`.
    pub forks: [Fork; SLOTS],
    /// The twig that each slot leads to, or 0 if it holds a leaf.
    pub next: [u32; SLOTS],
}

/// The twigs of a forest, tree by tree.
#[derive(Default)]
pub struct Twigs {
    pub twigs: Vec<Twig>,
    /// For each fork of each twig, more keys that go right. Empty if there are none at all.
    pub sets: Vec<[KeySet; SLOTS]>,
}

/// The walks that have not reached a leaf yet.
pub struct Walks<const MOST: usize> {
    numbers: [u16; MOST],
    /// Each walk's next twig, and after a step the slot that it has landed in.
    places: [u32; MOST],
    len: usize,
}

impl<const MOST: usize> Walks<MOST> {
    pub fn new() -> Self {
        Self { numbers: [0; MOST], places: [0; MOST], len: 0 }
    }

    /// Keeps a walk unless `next` is 0, without a branch.
    #[inline(always)]
    fn put(&mut self, len: &mut usize, number: u16, next: u32) {
        (self.numbers[*len % MOST], self.places[*len % MOST]) = (number, next);
        *len += usize::from(next != 0);
    }
}

impl Twigs {
    /// Walks from each of `roots` to a leaf, whose slot it writes. `key(walk, input)` is a key.
    #[inline(always)]
    pub fn walk_from<const MOST: usize>(
        &self,
        roots: &[u32],
        slots: &mut [u32],
        walks: &mut Walks<MOST>,
        key: impl Fn(usize, usize) -> i8,
    ) {
        walks.len = slots.len();
        for (walk, &root) in roots.iter().enumerate() {
            (walks.numbers[walk], walks.places[walk]) = (walk as u16, root);
        }
        self.finish(slots, walks, key);
    }

    /// Moves each of `slots` on to the slot of a leaf.
    #[inline(always)]
    pub fn walk_on<const MOST: usize>(
        &self,
        slots: &mut [u32],
        walks: &mut Walks<MOST>,
        key: impl Fn(usize, usize) -> i8,
    ) {
        let mut len = 0;
        for (walk, &slot) in slots.iter().enumerate() {
            walks.put(&mut len, walk as u16, self.next(slot));
        }
        walks.len = len;
        self.finish(slots, walks, key);
    }

    #[inline(always)]
    fn finish<const MOST: usize>(
        &self,
        slots: &mut [u32],
        walks: &mut Walks<MOST>,
        key: impl Fn(usize, usize) -> i8,
    ) {
        while walks.len > 0 {
            if self.sets.is_empty() {
                self.step(walks, &key, |_, _, _| false);
            } else {
                self.step(walks, &key, |twig, fork, key| self.sets[twig][fork].contains(key));
            }
            let mut len = 0;
            for i in 0..walks.len.min(MOST) {
                let (walk, slot) = (walks.numbers[i], walks.places[i]);
                slots[usize::from(walk)] = slot;
                walks.put(&mut len, walk, self.next(slot));
            }
            walks.len = len;
        }
    }

    /// Takes every walk through one twig.
    #[inline(always)]
    fn step<const MOST: usize>(
        &self,
        walks: &mut Walks<MOST>,
        key: impl Fn(usize, usize) -> i8,
        is_in_set: impl Fn(usize, usize, i8) -> bool,
    ) {
        let (len, whole) = (walks.len, walks.len.next_multiple_of(LANES));
        for spare in len..whole {
            (walks.numbers[spare], walks.places[spare]) = (0, 0);
        }
        let numbers = walks.numbers[..whole].as_chunks::<LANES>().0;
        for (places, numbers) in walks.places.as_chunks_mut::<LANES>().0.iter_mut().zip(numbers) {
            let twigs = places.map(|twig| &self.twigs[twig as usize]);
            let mut forks = [1; LANES];
            for _ in 0..3 {
                for (lane, position) in forks.iter_mut().enumerate() {
                    let fork = twigs[lane].forks[*position];
                    let key = key(numbers[lane].into(), fork.input());
                    let goes_right =
                        (key > fork.limit()) | is_in_set(places[lane] as usize, *position, key);
                    *position = 2 * *position + usize::from(goes_right);
                }
            }
            for (place, position) in places.iter_mut().zip(forks) {
                *place = *place * SLOTS as u32 + (position - SLOTS) as u32;
            }
        }
    }

    #[inline(always)]
    fn next(&self, slot: u32) -> u32 {
        self.twigs[slot as usize / SLOTS].next[slot as usize % SLOTS]
    }
}
