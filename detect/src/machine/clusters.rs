//! Cluster barriers, and the shared memory of a cluster's other blocks.
//!
//! That memory exists from its block's start to its exit. So an access to it has to be ordered after something that the
//! block did, and before something that one of its threads still does.

use cufix_ir::conflict::Distance;
use cufix_ir::{Cluster as Operation, Op, TensorMemory, Unmodelled, address};

use super::happens_before::{End, Epoch};
use super::lanes::Lanes;
use super::ledger::Queue;
use super::pending::{RemoteAccess, SharedPlace};
use super::program::Step;
use super::state::{Block, Cluster, Executor, Group, Machine, Wait};
use crate::outcome::{Access, AccessKind, Cause, Ending, Race};
use crate::thread::ThreadId;

/// In the hardware's shared addresses, the lowest bit of the rank.
const PEER_BIT: u64 = 1 << 24;

impl Executor<'_, '_> {
    pub fn cluster(&mut self, operation: Operation, step: &Step, group: Group) -> Result<Option<Wait>, Ending> {
        let now = self.tick(group.pc)?;
        match operation {
            Operation::Arrive { is_relaxed } => {
                let clock = match is_relaxed && self.machine.settings.strict {
                    true => self.block.clocks.fenced_by(group.lanes),
                    false => self.block.clocks.snapshot(group.lanes, now),
                };
                self.machine.cluster.arriving.join(&clock);
                self.block.split_barriers.at_cluster = self.block.split_barriers.at_cluster | group.lanes;
                self.charge_clocks(clock.size())?;
            }
            Operation::Wait => {
                self.count_pass(group);
                if !(group.lanes - self.block.split_barriers.past_cluster).is_empty() {
                    self.block.out_of_lockstep |= group.lanes != self.block.live;
                    return Ok(Some(Wait::Cluster));
                }
                self.machine.pass_cluster_barrier(self.block, group.lanes);
            }
            Operation::Map | Operation::Rank | Operation::PairLeader => self.set_results(step, |this, thread| {
                let value = this.arg(step, 0, thread);
                let own = address::is_shared(value).then_some((value, this.block.rank as u32));
                let (local, rank) = match (operation, own.or_else(|| address::remote(value))) {
                    (Operation::Map, Some((local, _))) => (local, this.arg(step, 1, thread) as u32),
                    (Operation::Rank, Some((_, rank))) => return Ok(rank.into()),
                    (Operation::PairLeader, Some((local, rank))) if this.is_variable(local) => (local, rank & !1),
                    (Operation::PairLeader, _) => return Ok(value & !PEER_BIT),
                    _ => return Err(this.machine.unmodelled(Unmodelled::RemoteAccess)),
                };
                // An address beyond the cluster is harmless until it is used.
                let mapped = if rank as usize == this.block.rank { Some(local) } else { address::in_rank(local, rank) };
                Ok(mapped.unwrap_or(0))
            })?,
        }
        Ok(None)
    }

    fn is_variable(&self, local: u64) -> bool {
        let (kernel, (region, offset)) = (self.machine.program.kernel, address::split(local));
        let is_object = matches!(region, address::Region::Object(id) if (id.0 as usize) < kernel.objects.len());
        is_object && kernel.is_shared(region) && (0..1 << 18).contains(&offset)
    }

    pub fn is_remote(&self, address: u64) -> bool {
        self.machine.program.maps_addresses && address::remote(address).is_some()
    }

    pub fn place_of(&self, address: u64) -> Result<SharedPlace, Ending> {
        match address::remote(address) {
            Some((address, rank)) => self.place_in(rank as usize, address),
            None => self.place_in(self.block.rank, address),
        }
    }

    pub fn place_in(&self, rank: usize, address: u64) -> Result<SharedPlace, Ending> {
        match rank < self.machine.cluster.blocks.len() {
            true => Ok(SharedPlace { rank, address }),
            false => Err(self.machine.unmodelled(Unmodelled::RemoteAccess)),
        }
    }

    /// The same place in each block that a multicast's mask names, or without a mask the place alone.
    pub fn multicast(&self, place: SharedPlace, mask: u64) -> Result<Vec<SharedPlace>, Ending> {
        let ranks = super::lanes::bits(if mask as u16 == 0 { 1 << place.rank } else { (mask as u16).into() });
        ranks.map(|rank| self.place_in(rank, place.address)).collect()
    }

    pub fn swap_memory(&mut self, rank: usize) {
        std::mem::swap(&mut self.block.shared, &mut self.machine.cluster.memories[rank]);
    }

    /// Runs `access` with the shared memory of the block of this rank in the place of the running block's.
    pub fn in_block<T>(&mut self, rank: usize, access: impl FnOnce(&mut Self) -> T) -> T {
        if rank == self.block.rank {
            return access(self);
        }
        self.swap_memory(rank);
        self.machine.history.visited = Some(self.machine.cluster.blocks[rank]);
        let result = access(self);
        self.machine.history.visited = None;
        self.swap_memory(rank);
        result
    }

    pub fn check_started(&mut self, rank: usize, access: &RemoteAccess) {
        let slot = self.block.clocks.slot - self.block.rank as u32 + rank as u32;
        let has_met_grid = self.machine.history.grid_barrier > 0;
        if !has_met_grid && !self.block.clocks.has_heard_from(slot, access.stamp.thread()) {
            self.machine.report_absent(access, self.machine.cluster.blocks[rank], Cause::BlockNotStarted);
        }
    }

    pub fn note_remote(&mut self, rank: usize, access: RemoteAccess) {
        if rank != self.block.rank {
            let key = (self.machine.history.pc_at(access.stamp.epoch), self.block.rank, access.stamp.thread(), rank);
            self.machine.cluster.remote_accesses.insert(key, access);
            self.machine.steps += 60;
        }
    }
}

impl Machine<'_> {
    fn pass_cluster_barrier(&mut self, block: &mut Block, lanes: Lanes) {
        block.split_barriers.past_cluster = block.split_barriers.past_cluster - lanes;
        self.steps += 40 * block.clocks.join_lanes(lanes, &self.cluster.completed) as u64;
    }

    /// Completes the cluster barrier's phase if every thread that has not exited has arrived.
    pub fn release_cluster(&mut self, blocks: &mut [Block]) -> bool {
        if blocks.iter().all(|block| block.split_barriers.at_cluster.is_empty())
            || blocks.iter().any(|block| !(block.live - block.split_barriers.at_cluster).is_empty())
        {
            return false;
        }
        self.cluster.completed = self.cluster.arriving.clone();
        self.version += 1;
        for block in blocks {
            block.split_barriers.past_cluster = std::mem::take(&mut block.split_barriers.at_cluster);
            for group in block.take(|group| group.wait == Wait::Cluster) {
                self.pass_cluster_barrier(block, group.lanes);
                block.release(group);
            }
        }
        true
    }

    /// Reports the accesses that the block which they went to did not wait for.
    pub fn check_exits(&mut self, cluster: &Cluster) {
        if cluster.state.remote_accesses.is_empty() {
            return;
        }
        let now = self.history.now();
        let clocks = Vec::from_iter(cluster.blocks.iter().map(|block| block.clocks.snapshot(block.all, now)));
        for (&(.., rank), access) in &cluster.state.remote_accesses {
            let (epoch, thread) = (access.stamp.epoch, access.stamp.thread());
            let is_over = match access.stamp.is_in_flight() {
                true => self.ends_of(epoch, thread).any(|end| clocks[rank].covers_end(end)),
                false => clocks[rank].covers(self.history.slot_at(epoch), thread, epoch),
            };
            if !is_over && epoch > self.history.grid_barrier {
                self.report_absent(access, cluster.state.blocks[rank], Cause::BlockExited);
            }
        }
    }

    /// What shows that an operation is over. A thread's `tcgen05.commit`s arrive in order, so a later one does too.
    fn ends_of(&self, epoch: Epoch, thread: usize) -> impl Iterator<Item = End> {
        let history = &self.history;
        let is_commit = self.program.steps[history.pc_at(epoch)].op == Some(&Op::TensorMemory(TensorMemory::Commit));
        let queue = history.ledger.channel(history.slot_at(epoch), thread, Queue::TensorCore).filter(|_| is_commit);
        history.ledger.end(epoch).into_iter().chain(queue.map(|channel| End { channel, at: epoch }))
    }

    fn report_absent(&mut self, access: &RemoteAccess, block: u64, cause: Cause) {
        let first = self.history.access(self.program, access.stamp, access.writes);
        let second = Access { by: ThreadId { block, thread: 0 }, kind: AccessKind::Write, ..first };
        let (region, offset) = address::split(access.address);
        let race =
            Race { region, offset, bytes: access.bytes as u32, ..Race::between(first, second, Distance::Grid, cause) };
        self.history.add_race(race, [access.stamp; 2], access.address, block);
    }
}
