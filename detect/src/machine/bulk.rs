//! Bulk and tensor copies.
//!
//! A plain bulk copy moves its bytes when it is issued. A tensor load leaves made-up values. A swizzle only permutes a
//! box's bytes, so a box is one range of shared memory whatever its swizzle.
//!
//! Blind spot: the global side of a tensor copy is checked only in tile mode, and where the host's map gives the tensor's
//! place in one of the kernel's buffers.

use std::ops::Range;

use cufix_ir::address::{self, Region};
use cufix_ir::{BoxMode, Bulk, TensorMap, Ty, Unmodelled};

use super::boxes::{BoxSize, MapKey};
use super::contents;
use super::lanes::Lanes;
use super::ledger::Queue;
use super::pages::{PAGE, Stamp, pieces};
use super::pending::{SharedPlace, Signal};
use super::program::{Pc, Step};
use super::shadow::{Proxy, Sweep};
use super::state::Executor;
use super::window::Window;
use crate::outcome::Ending;

/// No block has more shared memory, so no copy is longer.
const MOST_BYTES: u64 = 1 << 18;

fn box_bytes(map: &TensorMap<u64>, mode: BoxMode) -> u64 {
    let elements = match mode {
        BoxMode::FourRows => map.box_extents.first().map_or(0, |row| row.saturating_mul(4)),
        BoxMode::Tile | BoxMode::Im2col => {
            map.box_extents.iter().fold(1, |all: u64, &extent| all.saturating_mul(extent))
        }
    };
    (elements.saturating_mul(map.element_bits.into()) / 8).min(MOST_BYTES)
}

/// The addresses of the box's rows, less what hangs over the tensor's edges.
fn rows(map: &TensorMap<u64>, corner: &[u64]) -> Option<Vec<Range<u64>>> {
    let ((buffer, offset), rank) = (map.base?, corner.len());
    let is_whole = [map.box_extents.len(), map.extents.len(), map.strides.len() + 1] == [rank; 3];
    (is_whole && box_bytes(map, BoxMode::Tile) < MOST_BYTES).then_some(())?;
    let inside = |axis: usize| {
        let first = i64::from(corner[axis] as i32);
        first.max(0) as u64..(first.saturating_add_unsigned(map.box_extents[axis]).max(0) as u64).min(map.extents[axis])
    };
    let mut starts = vec![address::of_buffer(buffer).wrapping_add(offset)];
    for (axis, &stride) in (1..).zip(&map.strides) {
        let steps = inside(axis).map(|index| index.wrapping_mul(stride));
        starts = steps.flat_map(|step| starts.iter().map(move |start| start.wrapping_add(step))).collect();
    }
    let [low, high] = [inside(0).start, inside(0).end].map(|index| index * u64::from(map.element_bits) / 8);
    starts.retain(|&start| low < high && address::split(start).0 == Region::Buffer(buffer));
    Some(starts.into_iter().map(|start| start + low..start + high).collect())
}

impl<'a> Executor<'_, 'a> {
    pub fn bulk(&mut self, bulk: Bulk, step: &Step, pc: Pc) -> Result<(), Ending> {
        self.tick(pc)?;
        self.machine.spend(20 * self.block.active.count)?;
        for thread in self.block.active.lanes.iter() {
            let args = Vec::from_iter((0..step.args.len()).map(|index| self.arg(step, index, thread)));
            match bulk {
                Bulk::Copy { reduces } => self.copy_bytes(pc, thread, &args, reduces)?,
                Bulk::TensorLoad { mode, pair } => self.load_box(pc, thread, &args, mode, pair)?,
                Bulk::TensorStore { mode, .. } => self.store_box(pc, thread, &args, mode)?,
                Bulk::Element { bytes, reduces } => {
                    for (to, barrier) in self.destinations(args[0], args[2], args[3], false)? {
                        let stamp = self.issue_signalling(pc, thread, (barrier, Signal::Bytes(bytes.into())), None)?;
                        self.mark_bytes(Sweep { proxy: Proxy::None, ..self.sweep(stamp, true) }, to, bytes.into())?;
                        let value = args[1].to_le_bytes();
                        self.put_bytes(to, &value[..if reduces { 0 } else { value.len().min(bytes as usize) }]);
                    }
                }
                Bulk::Commit => {
                    [Queue::BulkReads, Queue::BulkWrites].into_iter().for_each(|it| self.commit(thread, it))
                }
                Bulk::Wait { only_reads } => {
                    for queue in [Queue::BulkReads, Queue::BulkWrites].into_iter().take(2 - usize::from(only_reads)) {
                        self.await_queue(Lanes::only(thread), thread, queue, Some(args[0] as usize))?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Where a copy goes, each with the barrier that it signals. With `pair`, that is in the even or the odd block of
    /// the destination's pair, as the barrier's address says.
    fn destinations(
        &self,
        to: u64,
        barrier: u64,
        mask: u64,
        pair: bool,
    ) -> Result<Vec<(SharedPlace, SharedPlace)>, Ending> {
        let (to, barrier) = (self.place_of(to)?, self.place_of(barrier)?);
        let signalled = |to: SharedPlace| match (mask, pair) {
            (0, _) => barrier.rank,
            (_, true) => to.rank & !1 | barrier.rank & 1,
            (_, false) => to.rank,
        };
        let all = self.multicast(to, mask)?.into_iter();
        all.map(|to| Ok((to, self.place_in(signalled(to), barrier.address)?))).collect()
    }

    /// Also checks the bounds. Tells whether the bytes are anywhere.
    fn mark_bytes(&mut self, sweep: Sweep, place: SharedPlace, bytes: u64) -> Result<bool, Ending> {
        let is_there = self.locate(sweep.stamp, place.address, bytes as usize, sweep.writes)?;
        if is_there && (sweep.writes || self.block.window.may_race) {
            self.mark(sweep, place.rank, std::iter::once(place.address..place.address + bytes))?;
        }
        Ok(is_there)
    }

    fn copy_bytes(&mut self, pc: Pc, thread: usize, args: &[u64], reduces: bool) -> Result<(), Ending> {
        let (from, bytes) = (self.place_of(args[1])?, args[2].min(MOST_BYTES));
        let mut writes = Vec::new();
        let read = if args[3] == 0 {
            let read = self.issue(pc, thread, thread, Queue::BulkReads)?;
            writes.push((self.place_of(args[0])?, self.issue(pc, thread, thread, Queue::BulkWrites)?));
            read
        } else {
            for (to, barrier) in self.destinations(args[0], args[3], args[4], false)? {
                self.machine.boxes.destinations.entry(to.address).or_default();
                writes.push((to, self.issue_signalling(pc, thread, (barrier, Signal::Bytes(bytes)), None)?));
            }
            writes.iter().find(|(to, _)| to.rank == self.block.rank).unwrap_or(&writes[0]).1
        };
        let is_read = self.mark_bytes(self.sweep(read, false), from, bytes)?;
        let contents = if is_read && !reduces { self.bytes_at(from, bytes) } else { Vec::new() };
        for (to, stamp) in writes {
            if self.mark_bytes(self.sweep(stamp, true), to, bytes)? {
                self.put_bytes(to, &contents);
            }
            self.charge_accesses(contents.len() / 16)?;
        }
        Ok(())
    }

    fn bytes_at(&mut self, from: SharedPlace, bytes: u64) -> Vec<u8> {
        self.in_block(from.rank, |Executor { machine, block }| {
            let (is_shared, mut contents) = (address::is_shared(from.address), Vec::new());
            let (kernel, launch, strict) = (machine.program.kernel, machine.launch, machine.settings.strict);
            for (start, width) in pieces(from.address & !3, bytes) {
                let page = if is_shared { block.shared.page(start) } else { machine.global.page(start) };
                for address in (start..start + width as u64).step_by(4) {
                    let at = address as usize % PAGE;
                    if !is_shared && !page.is_initialised(at, 4) {
                        page.complete(at, 4, contents::initial(kernel, launch, strict, address, Ty::I32, false));
                    }
                    contents.extend((page.read(at, 4) as u32).to_le_bytes());
                }
            }
            contents
        })
    }

    fn put_bytes(&mut self, to: SharedPlace, mut contents: &[u8]) {
        self.in_block(to.rank, |Executor { machine, block }| {
            let pages = if address::is_shared(to.address) { &mut block.shared } else { &mut machine.global };
            for (start, width) in pieces(to.address, contents.len() as u64) {
                let (page, (own, rest)) = (pages.page(start), contents.split_at(width));
                for (at, word) in (start as usize % PAGE..).step_by(8).zip(own.chunks(8)) {
                    page.write(at, word.len(), word.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)));
                }
                contents = rest;
            }
        });
    }

    fn tensor_map(&self, at: u64) -> Result<&'a TensorMap<u64>, MapKey> {
        let (kernel, launch, (region, offset)) = (self.machine.program.kernel, self.machine.launch, address::split(at));
        let is_there = |map: &&TensorMap<u64>| match region {
            Region::Object(id) => {
                kernel.objects.get(id.0 as usize).is_some_and(|it| it.symbol == map.holder)
                    && offset as u64 == map.offset
            }
            _ => {
                let mut pointers = kernel.params.iter().zip(&launch.args);
                pointers.any(|(param, start)| param.name == map.holder && start.wrapping_add(map.offset) == at)
            }
        };
        launch.tensor_maps.iter().find(is_there).ok_or_else(|| match region {
            Region::Buffer(id) if offset != 0 || id.0 as usize >= kernel.params.len() => {
                MapKey::UsedBy(self.machine.running())
            }
            _ => MapKey::At(at),
        })
    }

    /// `args` are those of [`Bulk::TensorLoad`].
    fn load_box(&mut self, pc: Pc, thread: usize, args: &[u64], mode: BoxMode, pair: bool) -> Result<(), Ending> {
        let map = self.tensor_map(args[1]);
        let (size, signal) = match map {
            Ok(map) => (box_bytes(map, mode), Signal::Bytes(box_bytes(map, mode))),
            Err(key) => match self.machine.boxes.loads.get(&key) {
                Some(&BoxSize { bytes, reach }) => {
                    self.machine.boxes.used.insert(self.machine.running(), bytes);
                    (reach.min(MOST_BYTES), Signal::Bytes(bytes))
                }
                None => (0, Signal::Box(key)),
            },
        };
        let mut read = None;
        for (to, barrier) in self.destinations(args[0], args[2], args[3], pair)? {
            let stamp = self.issue_signalling(pc, thread, (barrier, signal), None)?;
            read = read.filter(|_| to.rank != self.block.rank).or(Some(stamp));
            if self.mark_bytes(self.sweep(stamp, true), to, size)? {
                self.machine.boxes.destinations.insert(to.address, map.err());
                self.machine.boxes.limits.insert(self.block.window.inside.end);
                self.in_block(to.rank, |this| {
                    pieces(to.address, size)
                        .for_each(|(start, width)| this.block.shared.page(start).make_up(start, width));
                });
            }
        }
        read.zip(map.ok()).map_or(Ok(()), |(read, map)| self.mark_tensor(read, false, map, mode, &args[4..]))
    }

    /// `args` are those of [`Bulk::TensorStore`].
    fn store_box(&mut self, pc: Pc, thread: usize, args: &[u64], mode: BoxMode) -> Result<(), Ending> {
        let (from, map) = (self.place_of(args[0])?, self.tensor_map(args[1]));
        let bytes = map.map_or_else(|key| self.infer_store(key, from.address), |map| box_bytes(map, mode));
        if self.machine.boxes.is_outdated {
            return Err(self.machine.unmodelled(Unmodelled::UnknownBox));
        }
        let read = self.issue(pc, thread, thread, Queue::BulkReads)?;
        self.mark_bytes(self.sweep(read, false), from, bytes)?;
        let Some(map) = map.ok().filter(|map| map.base.is_some()) else { return Ok(()) };
        let write = self.issue(pc, thread, thread, Queue::BulkWrites)?;
        self.mark_tensor(write, true, map, mode, &args[2..])
    }

    fn infer_store(&mut self, key: MapKey, start: u64) -> u64 {
        let (inst, boxes, shared) = (self.machine.running(), &mut self.machine.boxes, &self.block.shared);
        let loaded = boxes.destinations.get(&start).and_then(|map| boxes.loads.get(map.as_ref()?)).map(|it| it.reach);
        let limit = boxes.limits.range(start + 1..).next().map_or(MOST_BYTES, |limit| MOST_BYTES.min(limit - start));
        let is_stored = |offset: &u64| {
            let last = shared.peek(start + offset).map(|page| page.last_write((start + offset) as usize % PAGE));
            last.is_some_and(|write| write.epoch > 0 && !write.is_in_flight())
        };
        let stored = || 16 * (0..limit).step_by(16).take_while(is_stored).count() as u64;
        let bytes = boxes.store(key, start, || Some(stored()).filter(|&bytes| bytes > 0).or(loaded).unwrap_or(0));
        boxes.used.insert(inst, bytes);
        bytes
    }

    fn mark_tensor(
        &mut self,
        stamp: Stamp,
        writes: bool,
        map: &TensorMap<u64>,
        mode: BoxMode,
        corner: &[u64],
    ) -> Result<(), Ending> {
        let Some((buffer, _)) = map.base.filter(|_| mode == BoxMode::Tile) else { return Ok(()) };
        if let Some(written) = &mut self.machine.written {
            if writes && written.insert(Region::Buffer(buffer)) {
                self.block.window = Window::default();
            } else if !written.contains(&Region::Buffer(buffer)) {
                return Ok(());
            }
        }
        self.mark(self.sweep(stamp, writes), self.block.rank, rows(map, corner).into_iter().flatten())
    }
}
