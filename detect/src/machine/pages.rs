//! Memory that appears a page at a time, with a shadow cell for each of its smallest accessed parts.

use rustc_hash::FxHashMap;

use super::happens_before::Epoch;

pub const PAGE: usize = 256;

/// Tensor memory lies among a block's shared pages from this address on, with a byte for each column of 16 lanes.
pub const TENSOR_MEMORY: u64 = 0x7800 << 48;
pub const TENSOR_COLUMNS: u64 = 512;
pub const LANES_TOGETHER: u64 = 16;

/// The range of addresses, in pieces that each lie in one page.
pub fn pieces(start: u64, bytes: u64) -> impl Iterator<Item = (u64, usize)> {
    let first = bytes.min(PAGE as u64 - start % PAGE as u64);
    let rest = (first..bytes).step_by(PAGE).map(move |offset| (offset, (bytes - offset).min(PAGE as u64)));
    let all = [(0, first)].into_iter().chain(rest).filter(|&(_, width)| width > 0);
    all.map(move |(offset, width)| (start.wrapping_add(offset), width as usize))
}

/// The epoch and the thread of one access, as the shadow keeps them. Epoch 0 means no access.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp {
    pub epoch: Epoch,
    thread_and_flag: u32,
}

impl Stamp {
    const IN_FLIGHT: u32 = 1 << 15;

    #[inline]
    pub fn new(epoch: Epoch, thread: usize) -> Stamp {
        Stamp { epoch, thread_and_flag: thread as u32 }
    }

    /// The same access by a later thread.
    #[inline]
    pub fn plus_threads(self, threads: usize) -> Stamp {
        Stamp { thread_and_flag: self.thread_and_flag + threads as u32, ..self }
    }

    /// As late as either, and in flight if either is. Its thread means nothing.
    #[inline]
    pub fn bound(self, other: Stamp) -> Stamp {
        Stamp { epoch: self.epoch.max(other.epoch), thread_and_flag: self.thread_and_flag | other.thread_and_flag }
    }

    /// An asynchronous copy. Neither a barrier nor its own thread's program order comes after it, but only a wait.
    pub fn in_flight(self) -> Stamp {
        Stamp { thread_and_flag: self.thread_and_flag | Stamp::IN_FLIGHT, ..self }
    }

    #[inline]
    pub fn thread(self) -> usize {
        (self.thread_and_flag & !Stamp::IN_FLIGHT) as usize
    }

    #[inline]
    pub fn is_in_flight(self) -> bool {
        self.thread_and_flag & Stamp::IN_FLIGHT != 0
    }
}

/// Of each kind, the latest access and one earlier that it is not ordered with.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Cell {
    pub writes: [Stamp; 2],
    pub reads: [Stamp; 2],
}

/// An atomic does not race with the next atomic, so it cannot stand for a weaker access that came before it.
#[derive(Clone, Copy, Default)]
pub struct Displaced {
    pub write: Stamp,
    pub read: Stamp,
}

#[derive(Clone)]
pub struct Page {
    /// With room after the end to read a whole word at any byte.
    bytes: [u8; PAGE + 8],
    known: [u8; PAGE / 8 + 2],
    /// A cell covers `1 << grain` bytes. A page that was never checked has none.
    grain: u32,
    cells: Vec<Cell>,
    /// For each cell, the last write and the last read that an atomic took the place of, if any did in this page.
    displaced: Vec<Displaced>,
    pub written_at: Epoch,
    /// The epoch of the last read that is not in the cells yet.
    pub read_at: Epoch,
}

#[inline]
pub fn low_bytes(width: usize) -> u64 {
    u64::MAX >> (64 - 8 * width)
}

impl Page {
    #[inline]
    pub fn word(&self, at: usize) -> u64 {
        u64::from_le_bytes(*self.bytes[at..].first_chunk().expect("pages are padded"))
    }

    #[inline]
    fn known_bits(&self, at: usize) -> u16 {
        u16::from_le_bytes([self.known[at / 8], self.known[at / 8 + 1]])
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.known[..PAGE / 8].iter().fold(u8::MAX, |all, bits| all & bits) == u8::MAX
    }

    /// Whether all of these bytes have a value yet.
    #[inline]
    pub fn is_initialised(&self, at: usize, width: usize) -> bool {
        let bits = if at % 8 + width <= 8 { self.known[at / 8].into() } else { self.known_bits(at) };
        !(bits >> (at % 8)) & ((1 << width) - 1) == 0
    }

    #[inline]
    pub fn read(&self, at: usize, width: usize) -> u64 {
        // A wider load would stall on the neighbour that has just been stored.
        match width {
            4 => u32::from_le_bytes(*self.bytes[at..].first_chunk().expect("pages are padded")).into(),
            _ => self.word(at) & low_bytes(width),
        }
    }

    #[inline]
    pub fn write(&mut self, at: usize, width: usize, value: u64) {
        if width == 4 {
            self.bytes[at..at + 4].copy_from_slice(&(value as u32).to_le_bytes());
        } else {
            let word = self.word(at) & !low_bytes(width) | value & low_bytes(width);
            self.bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
        }
        let [low, high] = u16::to_le_bytes(((1 << width) - 1) << (at % 8));
        self.known[at / 8] |= low;
        if high != 0 {
            self.known[at / 8 + 1] |= high;
        }
    }

    /// Gives these bytes made-up values, unless the whole page has values.
    pub fn make_up(&mut self, address: u64, width: usize) {
        if !self.is_full() {
            let words = (address..address + width as u64).step_by(4);
            words.for_each(|word| self.write(word as usize % PAGE / 4 * 4, 4, word / 4 % 1024));
        }
    }

    /// Chooses what a read finds in a byte that has no value yet.
    pub fn plant(&mut self, at: usize, byte: u8) {
        if !self.is_initialised(at, 1) {
            self.bytes[at] = byte;
        }
    }

    pub fn copy_contents(&mut self, other: &Page) {
        (self.bytes, self.known) = (other.bytes, other.known);
    }

    /// Sets only the bytes that have no value yet.
    pub fn complete(&mut self, at: usize, width: usize, value: u64) {
        if (self.known_bits(at) >> (at % 8)) & ((1 << width) - 1) == 0 {
            return self.write(at, width, value);
        }
        for byte in 0..width {
            if !self.is_initialised(at + byte, 1) {
                self.write(at + byte, 1, value >> (8 * byte));
            }
        }
    }

    /// The cells of exactly these bytes, which are split if need be.
    #[inline]
    pub fn cells(&mut self, at: usize, width: usize) -> &mut [Cell] {
        let grain = (at | width).trailing_zeros();
        if grain < self.grain {
            self.refine(grain);
        }
        &mut self.cells[at >> self.grain..(at + width) >> self.grain]
    }

    /// The bytes and the cells, if every byte has a value and each aligned word has one cell.
    #[inline]
    pub fn by_words(&mut self) -> Option<(&mut [[u8; 4]; PAGE / 4], &mut [Cell; PAGE / 4])> {
        self.is_full().then_some(())?;
        Some((self.bytes.as_chunks_mut().0.first_chunk_mut()?, self.cells.as_mut_slice().try_into().ok()?))
    }

    #[inline]
    pub fn has_displaced(&self) -> bool {
        !self.displaced.is_empty()
    }

    /// The cells of exactly these bytes, and what atomics have displaced from each.
    pub fn displaced(&mut self, at: usize, width: usize) -> (&[Cell], &mut [Displaced]) {
        self.cells(at, width);
        self.displaced.resize(self.cells.len(), Displaced::default());
        let range = at >> self.grain..(at + width) >> self.grain;
        (&self.cells[range.clone()], &mut self.displaced[range])
    }

    #[cold]
    fn refine(&mut self, grain: u32) {
        let coarse = (0..PAGE >> grain).map(|cell| cell >> (self.grain - grain));
        if !self.displaced.is_empty() {
            self.displaced = coarse.clone().map(|cell| self.displaced[cell]).collect();
        }
        self.cells = match self.cells.is_empty() {
            true => vec![Cell::default(); PAGE >> grain],
            false => coarse.map(|cell| self.cells[cell]).collect(),
        };
        self.grain = grain;
    }

    pub fn last_write(&self, at: usize) -> Stamp {
        self.cells.get(at >> self.grain).map_or_else(Stamp::default, |cell| cell.writes[0])
    }
}

const RECENT: usize = 1024;

#[derive(Clone)]
pub struct Pages {
    pages: Vec<Page>,
    numbers: FxHashMap<u64, u32>,
    recent: Box<[(u64, u32); RECENT]>,
}

impl Default for Pages {
    fn default() -> Pages {
        Pages { pages: Vec::new(), numbers: FxHashMap::default(), recent: Box::new([(u64::MAX, 0); RECENT]) }
    }
}

impl Pages {
    pub fn len(&self) -> usize {
        self.pages.len()
    }

    #[inline]
    pub fn page(&mut self, address: u64) -> &mut Page {
        let number = address / PAGE as u64;
        let slot = (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54) as usize;
        if self.recent[slot].0 != number {
            self.recent[slot] = (number, self.find(number));
        }
        &mut self.pages[self.recent[slot].1 as usize]
    }

    #[inline(never)]
    fn find(&mut self, number: u64) -> u32 {
        *self.numbers.entry(number).or_insert_with(|| {
            self.pages.push(Page {
                bytes: [0; PAGE + 8],
                known: [0; PAGE / 8 + 2],
                grain: PAGE.ilog2() + 1,
                cells: Vec::new(),
                displaced: Vec::new(),
                written_at: 0,
                read_at: 0,
            });
            self.pages.len() as u32 - 1
        })
    }

    /// Each page with its first address, in no particular order.
    pub fn all(&self) -> impl Iterator<Item = (u64, &Page)> {
        self.numbers.iter().map(|(&number, &index)| (number * PAGE as u64, &self.pages[index as usize]))
    }

    pub fn peek(&self, address: u64) -> Option<&Page> {
        self.numbers.get(&(address / PAGE as u64)).map(|&index| &self.pages[index as usize])
    }
}
