//! Special registers, barriers and warp collectives, by the names that PTX and LLVM share.

use cufix_ir::{Alignment, BarrierKind, BinOp, Collective, Compare, Math, Op, Operand, Shuffle, Special, Ty, Varies};

use super::builder::Builder;

/// As a collective's mask: the lanes that are active.
pub const ACTIVE_LANES: Operand = Operand::Const(0);

impl Builder {
    pub fn linear_thread(&mut self) -> Operand {
        (0..3).rev().fold(Operand::Const(0), |outer, axis| {
            let (extent, index) = (self.special(Special::BlockDim(axis)), self.special(Special::ThreadIdx(axis)));
            let scaled = self.binary(BinOp::Mul, Ty::I32, outer, extent);
            self.binary(BinOp::Add, Ty::I32, scaled, index)
        })
    }

    pub fn lane(&mut self) -> Operand {
        let thread = self.linear_thread();
        self.word(BinOp::And, thread, 31)
    }

    /// `name` is as in PTX, without the `%`: `tid.x`, `lanemask_lt`.
    pub fn special_register(&mut self, name: &str) -> Option<Operand> {
        let (stem, suffix) = name.split_once(['.', '_']).unwrap_or((name, ""));
        let axis = ["x", "y", "z"].iter().position(|axis| *axis == suffix);
        Some(match (stem, axis) {
            ("tid", Some(axis)) => self.special(Special::ThreadIdx(axis)),
            ("ntid", Some(axis)) => self.special(Special::BlockDim(axis)),
            ("ctaid", Some(axis)) => self.special(Special::BlockIdx(axis)),
            ("nctaid", Some(axis)) => self.special(Special::GridDim(axis)),
            ("warpsize" | "WARP", _) => Operand::Const(32),
            ("laneid", _) => self.lane(),
            // The warp's slot in its multiprocessor, which can change while it runs.
            ("warpid", _) => {
                let thread = self.linear_thread();
                let warp = self.word(BinOp::LShr, thread, 5);
                self.unspecified(Varies::ByThread, Ty::I32, warp)
            }
            ("lanemask", _) => {
                let lane = self.lane();
                let own = self.binary(BinOp::Shl, Ty::I32, Operand::Const(1), lane);
                let below = self.word(BinOp::Sub, own, 1);
                let up_to = self.binary(BinOp::Or, Ty::I32, own, below);
                match suffix {
                    "eq" => own,
                    "lt" => below,
                    "le" => up_to,
                    "gt" => self.word(BinOp::Xor, up_to, Ty::I32.mask()),
                    _ => self.word(BinOp::Xor, below, Ty::I32.mask()),
                }
            }
            ("clock" | "clock64" | "globaltimer", _) => self.value(Op::Special(Special::Clock), Ty::I64, &[]),
            ("dynamic", _) => self.special(Special::DynamicSharedBytes),
            ("total" | "smid" | "nsmid", _) => {
                let (varies, likely) = match stem {
                    "total" => (Varies::ByLaunch, Special::DynamicSharedBytes),
                    "smid" => (Varies::ByThread, Special::BlockIdx(0)),
                    _ => (Varies::ByLaunch, Special::GridDim(0)),
                };
                let likely = self.special(likely);
                self.unspecified(varies, Ty::I32, likely)
            }
            ("nwarpid", _) => self.launch_constant(name, 64),
            // Cooperative groups take a zero here for a launch that is not cooperative.
            _ if stem == "gridid" || stem.trim_end_matches(char::is_numeric) == "envreg" => {
                self.launch_constant(name, 1)
            }
            _ => return self.cluster_register(name),
        })
    }

    /// The value, and whether its lane was in range.
    pub fn shuffle(&mut self, mode: &str, ty: Ty, [mask, value, lane, clamp]: [Operand; 4]) -> Option<Vec<Operand>> {
        let kind = match mode {
            "idx" => Shuffle::Index,
            "up" => Shuffle::Up,
            "down" => Shuffle::Down,
            "bfly" => Shuffle::Xor,
            _ => return None,
        };
        let received = self.value(Op::Collective(Collective::Shuffle(kind)), ty, &[mask, value, lane, clamp]);
        let (own, by, segment) = (self.lane(), self.word(BinOp::And, lane, 31), self.word(BinOp::LShr, clamp, 8));
        let (start, inside) = (self.binary(BinOp::And, Ty::I32, own, segment), self.word(BinOp::Xor, segment, 31));
        let (last, inside) = (self.word(BinOp::And, clamp, 31), self.word(BinOp::And, inside, 31));
        let last = self.binary(BinOp::And, Ty::I32, last, inside);
        let limit = self.binary(BinOp::Or, Ty::I32, start, last);
        let source = match kind {
            Shuffle::Up => self.binary(BinOp::Sub, Ty::I32, own, by),
            Shuffle::Down => self.binary(BinOp::Add, Ty::I32, own, by),
            Shuffle::Xor => self.binary(BinOp::Xor, Ty::I32, own, by),
            Shuffle::Index => {
                let within = self.binary(BinOp::And, Ty::I32, by, inside);
                self.binary(BinOp::Or, Ty::I32, start, within)
            }
        };
        let (low, high) = if kind == Shuffle::Up { (limit, source) } else { (source, limit) };
        Some(vec![received, self.compare(Compare::SLe, Ty::I32, low, high)])
    }

    pub fn ballot(&mut self, mask: Operand, predicate: Operand) -> Operand {
        self.value(Op::Collective(Collective::Ballot), Ty::I32, &[mask, predicate])
    }

    pub fn vote(&mut self, mode: &str, mask: Operand, predicate: Operand) -> Option<Operand> {
        let mut nobody = |holds: bool| {
            let tested = if holds { predicate } else { self.not(predicate) };
            let lanes = self.ballot(mask, tested);
            self.compare(Compare::Eq, Ty::I32, lanes, Operand::Const(0))
        };
        Some(match mode {
            "ballot" => self.ballot(mask, predicate),
            "all" => nobody(false),
            "any" => {
                let none = nobody(true);
                self.not(none)
            }
            "uni" => {
                let (all, none) = (nobody(false), nobody(true));
                self.binary(BinOp::Or, Ty::BOOL, all, none)
            }
            _ => return None,
        })
    }

    /// `elect.sync`: the chosen lane, and whether that is this one.
    pub fn elect(&mut self, mask: Operand) -> Vec<Operand> {
        let (present, lane) = (self.ballot(mask, Operand::Const(1)), self.lane());
        let lowest = self.math(Math::TrailingZeros, Ty::I32, &[present]);
        let leader = self.unspecified(Varies::ByThread, Ty::I32, lowest);
        vec![leader, self.compare(Compare::Eq, Ty::I32, lane, leader)]
    }

    pub fn match_lanes(&mut self, all: bool, mask: Operand, value: Operand) -> Vec<Operand> {
        let same = self.value(Op::Collective(Collective::Match), Ty::I32, &[mask, value]);
        if !all {
            return vec![same];
        }
        let present = self.ballot(mask, Operand::Const(1));
        let agree = self.compare(Compare::Eq, Ty::I32, same, present);
        vec![self.select(Ty::I32, agree, mask, Operand::Const(0)), agree]
    }

    pub fn reduce(&mut self, op: BinOp, ty: Ty, mask: Operand, value: Operand) -> Operand {
        self.value(Op::Collective(Collective::Reduce(op)), ty, &[mask, value])
    }

    /// `bar.sync` and `bar.arrive`. Barrier 0 with no count is `__syncthreads()`.
    pub fn numbered_barrier(&mut self, waits: bool, alignment: Alignment, id: Operand, count: Option<Operand>) {
        match (id, count) {
            (Operand::Const(0), None) if waits => self.effect(Op::Barrier(BarrierKind::Plain, alignment), &[]),
            _ => self.effect(Op::NamedBarrier { waits }, &[id, count.unwrap_or(Operand::Const(0))]),
        }
    }

    pub fn voting_barrier(&mut self, mode: &str, alignment: Alignment, predicate: Operand) -> Option<Operand> {
        let (kind, ty) = match mode {
            "popc" => (BarrierKind::Count, Ty::I32),
            "and" => (BarrierKind::All, Ty::BOOL),
            "or" => (BarrierKind::Any, Ty::BOOL),
            _ => return None,
        };
        Some(self.value(Op::Barrier(kind, alignment), ty, &[predicate]))
    }
}
