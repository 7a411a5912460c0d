//! The fast path for plain loads and stores: adjacent threads, a page at a time. Anything unusual goes to
//! [`access`](super::access).

use cufix_ir::{Space, Ty};

use super::pages::{PAGE, Page, Stamp};
use super::shadow::{Checker, MemoryAccess};
use super::state::Executor;
use super::window::Window;
use crate::outcome::Ending;

/// Keeps the log within the processor's cache when a loop has no barrier.
const MOST_DEFERRED: usize = 1 << 17;

/// The lowest address, and how far above it an access may start, to lie in both the window and the page of `address`.
#[inline(always)]
fn within_page(window: &Window, address: u64, width: usize) -> Option<(u64, u64)> {
    let page = address & !(PAGE as u64 - 1);
    let (low, end) = (page.max(window.inside.start), page.saturating_add(PAGE as u64).min(window.inside.end));
    (low <= address && address.saturating_add(width as u64) <= end).then(|| (low, end - width as u64 - low))
}

/// Reads for as long as the addresses stay in the page and hold a value. Gives how many it read.
#[inline(always)]
fn read_known(page: &Page, (low, slack): (u64, u64), addresses: &[u64], ty: Ty, out: &mut [u64]) -> usize {
    let (width, mask, is_full) = (ty.bytes() as usize, ty.mask(), page.is_full());
    let mut start = 0;
    // Four at a time, with one branch, for as long as all four can be read.
    for (four, out) in addresses.as_chunks::<4>().0.iter().zip(out.as_chunks_mut::<4>().0).take_while(|_| is_full) {
        if four.iter().fold(0, |any, address| any | address.wrapping_sub(low)) > slack {
            break;
        }
        *out = four.map(|address| page.word(address as usize % PAGE) & mask);
        start += 4;
    }
    for (done, (&address, out)) in (start..).zip(addresses[start..].iter().zip(&mut out[start..])) {
        let at = address as usize % PAGE;
        if address.wrapping_sub(low) > slack || !(is_full || page.is_initialised(at, width)) {
            return done;
        }
        *out = page.word(at) & mask;
    }
    addresses.len()
}

#[inline(always)]
fn write_page(page: &mut Page, checker: &mut Checker, first: Stamp, [addresses, values]: [&[u64]; 2], width: usize) {
    let is_aligned = || width == 4 && addresses.iter().fold(0, |any, address| any | address) % 4 == 0;
    if let Some((words, cells)) = page.by_words().filter(|_| is_aligned()) {
        for (lane, (&address, &value)) in addresses.iter().zip(values).enumerate() {
            let (at, new) = (address as usize % PAGE / 4, (value as u32).to_le_bytes());
            let (stamp, repeats) = (first.plus_threads(lane), std::mem::replace(&mut words[at], new) == new);
            if checker.is_quiet(&cells[at], stamp) {
                cells[at].writes[0] = stamp;
            } else {
                checker.check(&mut cells[at], MemoryAccess { stamp, address, width, writes: true, repeats });
            }
        }
        return;
    }
    for (lane, (&address, &value)) in addresses.iter().zip(values).enumerate() {
        let at = address as usize % PAGE;
        let repeats = page.is_initialised(at, width) & (page.read(at, width) == value);
        page.write(at, width, value);
        for cell in page.cells(at, width) {
            checker
                .check(cell, MemoryAccess { stamp: first.plus_threads(lane), address, width, writes: true, repeats });
        }
    }
}

impl Executor<'_, '_> {
    /// Reads one address for each thread from that of `first` on.
    pub fn gather(&mut self, first: Stamp, addresses: &[u64], ty: Ty, out: &mut [u64]) -> Result<(), Ending> {
        let mut done = 0;
        while done < addresses.len() {
            let (stamp, rest, out) = (first.plus_threads(done), &addresses[done..], &mut out[done..]);
            let count = match self.locate(stamp, rest[0], ty.bytes() as usize, false)? {
                false => 0,
                true if self.block.window.space == Space::Local => self.read_private(stamp, rest, ty, out)?,
                true => self.read_pages(stamp, rest, ty, out),
            };
            if count == 0 {
                out[0] = self.read(stamp, rest[0], ty)?;
            }
            done += count.max(1);
        }
        if self.block.deferred.addresses.len() > MOST_DEFERRED {
            self.record_deferred_reads();
        }
        Ok(())
    }

    /// Writes one address for each thread from that of `first` on.
    pub fn scatter(&mut self, first: Stamp, addresses: &[u64], ty: Ty, values: &[u64]) -> Result<(), Ending> {
        let mut done = 0;
        while done < addresses.len() {
            let (stamp, rest, values) = (first.plus_threads(done), &addresses[done..], &values[done..]);
            let count = match self.locate(stamp, rest[0], ty.bytes() as usize, true)? {
                false => 0,
                true if self.block.window.space == Space::Local => self.write_private(stamp, rest, ty, values)?,
                true => self.write_pages(stamp, rest, ty, values),
            };
            if count == 0 {
                self.write(stamp, rest[0], ty, values[0])?;
            }
            done += count.max(1);
        }
        Ok(())
    }

    fn read_pages(&mut self, first: Stamp, addresses: &[u64], ty: Ty, out: &mut [u64]) -> usize {
        let (machine, block, width) = (&mut *self.machine, &mut *self.block, ty.bytes() as usize);
        let (window, is_shared) = (&block.window, block.window.space == Space::Shared);
        let may_defer = is_shared && machine.program.orders_by_barriers_alone;
        let mut checker =
            Checker::new(machine.program, &mut machine.history, &block.clocks, &block.sites, window.space);
        let (pages, mut done) = (if is_shared { &mut block.shared } else { &mut machine.global }, 0);
        while let Some(bounds) = addresses.get(done).and_then(|&address| within_page(window, address, width)) {
            let (page, rest) = (pages.page(addresses[done]), &addresses[done..]);
            let defers = may_defer && page.written_at <= block.clocks.barrier;
            if !defers && page.read_at > block.clocks.barrier {
                break;
            }
            let count = read_known(page, bounds, rest, ty, &mut out[done..]);
            if count == 0 {
                break;
            } else if defers {
                page.read_at = first.epoch;
                block.deferred.add(first.plus_threads(done), width, &rest[..count]);
            } else if window.may_race {
                for (lane, &address) in (done..).zip(&rest[..count]) {
                    let access =
                        MemoryAccess { stamp: first.plus_threads(lane), address, width, writes: false, repeats: false };
                    for cell in page.cells(address as usize % PAGE, width) {
                        checker.check(cell, access);
                    }
                }
            }
            done += count;
        }
        machine.accesses += if window.space == Space::Constant { 0 } else { done as u64 };
        done
    }

    fn write_pages(&mut self, first: Stamp, addresses: &[u64], ty: Ty, values: &[u64]) -> usize {
        let (machine, block, width) = (&mut *self.machine, &mut *self.block, ty.bytes() as usize);
        let (window, is_shared) = (&block.window, block.window.space == Space::Shared);
        let mut checker =
            Checker::new(machine.program, &mut machine.history, &block.clocks, &block.sites, window.space);
        let (pages, mut done) = (if is_shared { &mut block.shared } else { &mut machine.global }, 0);
        while let Some((low, slack)) = addresses.get(done).and_then(|&address| within_page(window, address, width)) {
            let page = pages.page(addresses[done]);
            if page.read_at > block.clocks.barrier {
                break;
            }
            page.written_at = first.epoch;
            let count = addresses[done..].iter().take_while(|address| address.wrapping_sub(low) <= slack).count();
            let (stamp, stores) = (first.plus_threads(done), [addresses, values].map(|all| &all[done..done + count]));
            // The usual width gets a copy of its own, in which it is a constant.
            match width {
                4 => write_page(page, &mut checker, stamp, stores, 4),
                _ => write_page(page, &mut checker, stamp, stores, width),
            }
            done += count;
        }
        machine.accesses += done as u64;
        done
    }

    /// Moves the log into the shadow.
    pub fn record_deferred_reads(&mut self) {
        let (machine, block) = (&mut *self.machine, &mut *self.block);
        let checker = Checker::new(machine.program, &mut machine.history, &block.clocks, &block.sites, Space::Shared);
        for (first, width, range) in block.deferred.groups.iter().cloned() {
            let mut stamp = first;
            for alike in block.deferred.addresses[range].chunk_by(|a, b| a / PAGE as u32 == b / PAGE as u32) {
                let page = block.shared.page(alike[0].into());
                page.read_at = 0;
                let is_aligned = || width == 4 && alike.iter().fold(0, |any, address| any | address) % 4 == 0;
                let reads = alike.iter().enumerate().map(|(lane, &at)| (at as usize % PAGE, stamp.plus_threads(lane)));
                if let Some((_, cells)) = page.by_words().filter(|_| is_aligned()) {
                    reads.for_each(|(at, stamp)| checker.remember_read(&mut cells[at / 4], stamp));
                } else {
                    for (at, stamp) in reads {
                        page.cells(at, width).iter_mut().for_each(|cell| checker.remember_read(cell, stamp));
                    }
                }
                stamp = stamp.plus_threads(alike.len());
            }
        }
        block.deferred.clear();
    }
}
