//! Clusters: their registers, and addresses in the shared memory of their blocks.

use cufix_ir::{BinOp, Cluster, Compare, Op, Operand, Special, Ty, Varies};

use super::builder::Builder;

impl Builder {
    /// `name` is as in PTX or in LLVM: `cluster_ctaid.x`, `cluster.ctaid.x`.
    pub fn cluster_register(&mut self, name: &str) -> Option<Operand> {
        let words = Vec::from_iter(name.split(['.', '_']));
        let axis = ["x", "y", "z"].iter().position(|axis| words.last() == Some(axis));
        let mut by_size = |op, special| {
            let (whole, size) = (self.special(special), self.special(Special::ClusterDim(axis?)));
            Some(self.binary(op, Ty::I32, whole, size))
        };
        match words[..] {
            ["clusterid", _] => by_size(BinOp::UDiv, Special::BlockIdx(axis?)),
            ["nclusterid", _] => by_size(BinOp::UDiv, Special::GridDim(axis?)),
            ["cluster", "ctaid", _] => by_size(BinOp::URem, Special::BlockIdx(axis?)),
            ["cluster", "nctaid", _] => Some(self.special(Special::ClusterDim(axis?))),
            ["cluster", "ctarank"] => Some(self.cluster_rank()),
            ["cluster", "nctarank"] => Some(self.cluster_size()),
            // A launch may ask for clusters of one block.
            ["is", "explicit", "cluster"] => {
                let size = self.cluster_size();
                let likely = self.compare(Compare::Ne, Ty::I32, size, Operand::Const(1));
                Some(self.unspecified(Varies::ByLaunch, Ty::BOOL, likely))
            }
            _ => None,
        }
    }

    fn cluster_rank(&mut self) -> Operand {
        (0..3).rev().fold(Operand::Const(0), |outer, axis| {
            let (size, block) = (self.special(Special::ClusterDim(axis)), self.special(Special::BlockIdx(axis)));
            let scaled = self.binary(BinOp::Mul, Ty::I32, outer, size);
            let index = self.binary(BinOp::URem, Ty::I32, block, size);
            self.binary(BinOp::Add, Ty::I32, scaled, index)
        })
    }

    fn cluster_size(&mut self) -> Operand {
        (0..3).fold(Operand::Const(1), |all, axis| {
            let size = self.special(Special::ClusterDim(axis));
            self.binary(BinOp::Mul, Ty::I32, all, size)
        })
    }

    /// The mask of a multicast to every block.
    pub fn whole_cluster(&mut self) -> Operand {
        let size = self.cluster_size();
        let next = self.binary(BinOp::Shl, Ty::I32, Operand::Const(1), size);
        self.word(BinOp::Sub, next, 1)
    }

    /// `mapa`
    pub fn map_to_rank(&mut self, address: Operand, rank: Operand) -> Operand {
        self.value(Op::Cluster(Cluster::Map), Ty::Ptr, &[address, rank])
    }

    /// `getctarank`
    pub fn rank_of(&mut self, address: Operand) -> Operand {
        self.value(Op::Cluster(Cluster::Rank), Ty::I32, &[address])
    }

    /// `value & mask`, if the mask is the one that takes a shared address to the even block of a pair. That rests on
    /// the hardware's addresses, which the simulator's are not.
    pub(super) fn in_pair_leader(&mut self, ty: Ty, value: Operand, mask: u64) -> Option<Operand> {
        const ODD_BLOCK: u64 = 1 << 24;
        (self.has_pairs && mask as u32 >> 8 == !(ODD_BLOCK as u32) >> 8).then(|| {
            let leader = self.value(Op::Cluster(Cluster::PairLeader), ty, &[value]);
            self.binary(BinOp::And, ty, leader, Operand::Const(mask | ODD_BLOCK))
        })
    }
}
