//! The plain loads and stores of adjacent threads, a page at a time. Whatever is unusual goes the general way.
//!
//! A read of shared memory that nothing has written since the last barrier can only race with a later write. It is
//! noted in a log, which the next barrier throws away; the shadow gets it only if such a write comes first.

use std::ops::Range;

use cufix_ir::{Space, Ty};

use super::pages::{Mark, PAGE, Page};
use super::schedule::Run;
use super::shadow::{Checker, Touch};
use super::window::Window;
use crate::Ending;

/// Keeps the log within the processor's cache when a loop has no barrier.
const MOST_DEFERRED: usize = 1 << 17;

#[derive(Default)]
pub struct DeferredReads {
    /// The first thread's mark, the width, and a range of `addresses` with one for each thread.
    stretches: Vec<(Mark, usize, Range<usize>)>,
    addresses: Vec<u32>,
}

impl DeferredReads {
    pub fn clear(&mut self) {
        self.stretches.clear();
        self.addresses.clear();
    }

    #[inline]
    fn add(&mut self, first: Mark, width: usize, addresses: &[u64]) {
        let start = self.addresses.len();
        self.addresses.extend(addresses.iter().map(|&address| address as u32));
        match self.stretches.last_mut() {
            Some((mark, _, known)) if mark.ahead(known.len()) == first => known.end = self.addresses.len(),
            _ => self.stretches.push((first, width, start..self.addresses.len())),
        }
    }
}

/// The lowest address, and how far above it an access may start, to lie in both the window and the page of `address`.
#[inline(always)]
fn within_page(window: &Window, address: u64, width: usize) -> Option<(u64, u64)> {
    let page = address & !(PAGE as u64 - 1);
    let (low, end) = (page.max(window.inside.start), page.saturating_add(PAGE as u64).min(window.inside.end));
    (low <= address && address.saturating_add(width as u64) <= end).then(|| (low, end - width as u64 - low))
}

/// Reads for as long as the addresses stay in the page and hold a value. Gives how many it read.
#[inline(always)]
fn read_known(page: &Page, (low, reach): (u64, u64), addresses: &[u64], ty: Ty, out: &mut [u64]) -> usize {
    let (width, mask, is_full) = (ty.bytes() as usize, ty.mask(), page.is_full());
    for (done, (&address, out)) in addresses.iter().zip(out).enumerate() {
        let at = address as usize % PAGE;
        if address.wrapping_sub(low) > reach || !(is_full || page.knows(at, width)) {
            return done;
        }
        *out = page.word(at) & mask;
    }
    addresses.len()
}

#[inline(always)]
fn write_page(page: &mut Page, checker: &mut Checker, first: Mark, [addresses, values]: [&[u64]; 2], width: usize) {
    for (lane, (&address, &value)) in addresses.iter().zip(values).enumerate() {
        let at = address as usize % PAGE;
        let repeats = page.knows(at, width) & (page.read(at, width) == value);
        page.write(at, width, value);
        for cell in page.cells(at, width) {
            checker.check(cell, Touch { mark: first.ahead(lane), address, width, writes: true, repeats });
        }
    }
}

impl Run<'_, '_> {
    /// Reads one address for each thread from that of `first` on.
    pub fn gather(&mut self, first: Mark, addresses: &[u64], ty: Ty, out: &mut [u64]) -> Result<(), Ending> {
        let mut done = 0;
        while done < addresses.len() {
            let (mark, rest, out) = (first.ahead(done), &addresses[done..], &mut out[done..]);
            let count = match self.locate(mark, rest[0], ty.bytes() as usize, false)? {
                false => 0,
                true if self.block.window.space == Space::Local => self.read_private(mark, rest, ty, out)?,
                true => self.read_pages(mark, rest, ty, out),
            };
            if count == 0 {
                out[0] = self.read(mark, rest[0], ty)?;
            }
            done += count.max(1);
        }
        if self.block.deferred.addresses.len() > MOST_DEFERRED {
            self.record_deferred_reads();
        }
        Ok(())
    }

    /// Writes one address for each thread from that of `first` on.
    pub fn scatter(&mut self, first: Mark, addresses: &[u64], ty: Ty, values: &[u64]) -> Result<(), Ending> {
        let mut done = 0;
        while done < addresses.len() {
            let (mark, rest, values) = (first.ahead(done), &addresses[done..], &values[done..]);
            let count = match self.locate(mark, rest[0], ty.bytes() as usize, true)? {
                false => 0,
                true if self.block.window.space == Space::Local => self.write_private(mark, rest, ty, values)?,
                true => self.write_pages(mark, rest, ty, values),
            };
            if count == 0 {
                self.write(mark, rest[0], ty, values[0])?;
            }
            done += count.max(1);
        }
        Ok(())
    }

    fn read_pages(&mut self, first: Mark, addresses: &[u64], ty: Ty, out: &mut [u64]) -> usize {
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
                page.read_at = first.time;
                block.deferred.add(first.ahead(done), width, &rest[..count]);
            } else if window.is_watched {
                for (lane, &address) in (done..).zip(&rest[..count]) {
                    let touch = Touch { mark: first.ahead(lane), address, width, writes: false, repeats: false };
                    for cell in page.cells(address as usize % PAGE, width) {
                        checker.check(cell, touch);
                    }
                }
            }
            done += count;
        }
        machine.accesses += if window.space == Space::Constant { 0 } else { done as u64 };
        done
    }

    fn write_pages(&mut self, first: Mark, addresses: &[u64], ty: Ty, values: &[u64]) -> usize {
        let (machine, block, width) = (&mut *self.machine, &mut *self.block, ty.bytes() as usize);
        let (window, is_shared) = (&block.window, block.window.space == Space::Shared);
        let mut checker =
            Checker::new(machine.program, &mut machine.history, &block.clocks, &block.sites, window.space);
        let (pages, mut done) = (if is_shared { &mut block.shared } else { &mut machine.global }, 0);
        while let Some((low, reach)) = addresses.get(done).and_then(|&address| within_page(window, address, width)) {
            let page = pages.page(addresses[done]);
            if page.read_at > block.clocks.barrier {
                break;
            }
            page.written_at = first.time;
            let count = addresses[done..].iter().take_while(|address| address.wrapping_sub(low) <= reach).count();
            let (mark, stores) = (first.ahead(done), [addresses, values].map(|all| &all[done..done + count]));
            // The usual width gets a copy of its own, in which it is a constant.
            match width {
                4 => write_page(page, &mut checker, mark, stores, 4),
                _ => write_page(page, &mut checker, mark, stores, width),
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
        for (first, width, range) in block.deferred.stretches.iter().cloned() {
            let mut mark = first;
            for alike in block.deferred.addresses[range].chunk_by(|a, b| a / PAGE as u32 == b / PAGE as u32) {
                let page = block.shared.page(alike[0].into());
                page.read_at = 0;
                for &address in alike {
                    for cell in page.cells(address as usize % PAGE, width) {
                        checker.remember_read(cell, mark);
                    }
                    mark = mark.ahead(1);
                }
            }
        }
        block.deferred.clear();
    }
}
