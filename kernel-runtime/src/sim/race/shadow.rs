//! Shadow memory: the recorded accesses to each 4-byte word.

use super::evicted::Evicted;

/// The latest time that a stamp can hold.
pub const LAST_TIME: u32 = (1 << 30) - 1;

/// How many sites a stamp can tell apart.
pub const SITES: usize = 1 << 12;

/// One access in 56 bits: which bytes of the word, the thread's rank, the site and the time.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp(u64);

impl Stamp {
    #[inline]
    pub fn new(thread: usize, site: usize, time: u32) -> Self {
        Self((thread as u64) << 4 | (site as u64) << 14 | u64::from(time) << 26)
    }

    /// A bit for each byte of the word. With none set, the stamp's cell is free.
    #[inline]
    pub fn bytes(self) -> u8 {
        self.0 as u8 & 15
    }

    #[inline]
    pub fn with_bytes(self, bytes: u8) -> Self {
        Self(self.0 & !15 | u64::from(bytes))
    }

    #[inline]
    pub fn thread(self) -> usize {
        self.0 as usize >> 4 & 1023
    }

    /// Whether the two differ in their threads, and in nothing else.
    #[inline]
    pub fn differs_only_in_thread(self, other: Self) -> bool {
        self != other && (self.0 ^ other.0) & !(1023 << 4) == 0
    }

    #[inline]
    pub fn site(self) -> usize {
        self.0 as usize >> 14 & (SITES - 1)
    }

    #[inline]
    pub fn time(self) -> u32 {
        (self.0 >> 26) as u32
    }
}

/// The words in a 64-byte line of memory, the unit in which shadow memory is allocated.
pub const LINE: usize = 16;

/// One stamp for each word of a line. A line has as many layers as its busiest word needs.
struct Layer {
    low: [u32; LINE],
    middle: [u16; LINE],
    high: [u8; LINE],
    /// The number of the line's next layer. Numbers count from 1, and 0 ends the list.
    next: u32,
}

/// A region's stamps. Only lines that are touched take room.
#[derive(Default)]
pub struct Shadow {
    /// The number of each line's first layer, or 0.
    first: Vec<u32>,
    layers: Vec<Layer>,
    pub(super) evicted: Evicted,
}

/// Where a stamp is kept.
#[derive(Clone, Copy)]
pub struct Cell {
    layer: u32,
    word: usize,
}

impl Shadow {
    pub fn new(bytes: usize) -> Self {
        Self { first: vec![0; bytes / (4 * LINE) + 2], ..Self::default() }
    }

    pub fn clear(&mut self) {
        self.first.fill(0);
        self.layers.clear();
        self.evicted.clear();
    }

    #[inline]
    pub fn first(&self, word: usize) -> Option<Cell> {
        let layer = self.first[word / LINE].checked_sub(1)?;
        Some(Cell { layer, word: word % LINE })
    }

    #[inline]
    pub fn next(&self, cell: Cell) -> Option<Cell> {
        Some(Cell { layer: self.layers[cell.layer as usize].next.checked_sub(1)?, ..cell })
    }

    /// Makes room for one more stamp.
    pub fn grow(&mut self, word: usize) -> Cell {
        let layer = u32::try_from(self.layers.len() + 1).expect("the host has no memory left");
        let next = std::mem::replace(&mut self.first[word / LINE], layer);
        self.layers.push(Layer { low: [0; LINE], middle: [0; LINE], high: [0; LINE], next });
        Cell { layer: layer - 1, word: word % LINE }
    }

    #[inline]
    pub fn get(&self, cell: Cell) -> Stamp {
        let (Layer { low, middle, high, .. }, word) =
            (&self.layers[cell.layer as usize], cell.word % LINE);
        Stamp(u64::from(low[word]) | u64::from(middle[word]) << 32 | u64::from(high[word]) << 48)
    }

    #[inline]
    pub fn set(&mut self, cell: Cell, stamp: Stamp) {
        let (Layer { low, middle, high, .. }, word) =
            (&mut self.layers[cell.layer as usize], cell.word % LINE);
        (low[word], middle[word], high[word]) =
            (stamp.0 as u32, (stamp.0 >> 32) as u16, (stamp.0 >> 48) as u8);
    }
}
