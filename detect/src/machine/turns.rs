//! Runs the blocks of one cluster in turn.
//!
//! Copies are slow: an operation signals its `mbarrier` only once no thread of the cluster can run. So a wait that is
//! too weak passes early, and a thread that merely watches a barrier is not lapped.

use cufix_ir::Dim3;

use super::pages::PAGE;
use super::pages::Pages;
use super::pending::ClusterState;
use super::state::{Block, Cluster, Executor, Machine};
use crate::outcome::Ending;

impl Machine<'_> {
    pub fn start_cluster(&mut self, index: u64) -> Cluster {
        let (grid, shape) = (self.launch.grid, self.launch.cluster);
        let corner = Dim3([0, 1, 2].map(|axis| grid.0[axis] / shape.0[axis])).coordinates(index).0;
        let indices = (0..shape.volume()).map(|rank| {
            let within = shape.coordinates(rank).0;
            grid.linear(Dim3([0, 1, 2].map(|axis| corner[axis] * shape.0[axis] + within[axis])))
        });
        let mut state = ClusterState { blocks: indices.collect(), ..ClusterState::default() };
        if state.blocks.len() > 1 {
            state.memories.resize_with(state.blocks.len(), Pages::default);
        }
        let blocks = state.blocks.iter().enumerate().map(|(rank, &index)| Block::new(self, index, rank)).collect();
        Cluster { blocks, state }
    }

    /// Gives the cluster back if it has to wait for another.
    pub fn resume(&mut self, Cluster { mut blocks, state }: Cluster) -> Result<Option<Cluster>, Ending> {
        self.cluster = state;
        let ran = self.take_turns(&mut blocks);
        for block in &blocks {
            self.visits.iter_mut().zip(&block.visits).for_each(|(most, &own)| *most = own.max(*most));
        }
        ran?;
        let mut cluster = Cluster { blocks, state: std::mem::take(&mut self.cluster) };
        if cluster.blocks.iter().any(|block| !block.live.is_empty()) {
            return Ok(Some(cluster));
        }
        self.check_exits(&cluster);
        if let Some(tracking) = &mut self.tracking {
            for Block { index, shared, .. } in &mut cluster.blocks {
                let mut is_written = |at: u64| shared.page(at).is_initialised(at as usize % PAGE, 1);
                tracking.early_reads.retain(|&(block, address, _)| block != *index || is_written(address));
            }
        }
        Ok(None)
    }

    fn take_turns(&mut self, blocks: &mut [Block]) -> Result<(), Ending> {
        blocks.iter_mut().for_each(|block| block.wake(|_| true));
        self.history.resumed = self.history.now();
        loop {
            let (version, has_peers) = (self.version, blocks.len() > 1);
            for block in blocks.iter_mut().filter(|block| !block.live.is_empty()) {
                let mut executor = Executor { machine: self, block };
                if has_peers {
                    executor.machine.history.resumed = executor.machine.history.now();
                    executor.swap_memory(executor.block.rank);
                }
                executor.until_blocked()?;
                if has_peers {
                    executor.swap_memory(executor.block.rank);
                }
            }
            if !(has_peers && self.version != version || self.release_cluster(blocks) || self.land(None)?) {
                return Ok(());
            }
        }
    }
}
