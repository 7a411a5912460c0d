//! LLVM's and NVVM's intrinsics.

use cufix_ir::{
    Alignment, AtomicOp, BinOp, Bulk, Cast, Cluster, Compare, Op, Operand, Order, Phase, Product, Pure, Scope,
    Strength, Terminator, Ty, Varies,
};

use super::builder::Builder;
use super::calls::External;
use super::lowering::Lowering;
use super::warp::ACTIVE_LANES;

/// The simulator's addresses of shared memory, the block's own and its peers'.
const CLUSTER_WINDOW: std::ops::Range<u64> = 1 << 29..1 << 31;

pub fn atomic_named(name: &str, signed: bool) -> Option<AtomicOp> {
    Some(match name {
        "exch" => AtomicOp::Exchange,
        "cas" => AtomicOp::CompareSwap,
        "inc" => AtomicOp::Increment,
        "dec" => AtomicOp::Decrement,
        _ => AtomicOp::Apply(reduction_named(name, signed)?),
    })
}

pub fn reduction_named(name: &str, signed: bool) -> Option<BinOp> {
    Some(match name {
        "add" => BinOp::Add,
        "and" => BinOp::And,
        "or" => BinOp::Or,
        "xor" => BinOp::Xor,
        "min" if signed => BinOp::SMin,
        "max" if signed => BinOp::SMax,
        "min" | "umin" => BinOp::UMin,
        "max" | "umax" => BinOp::UMax,
        _ => return None,
    })
}

impl Builder {
    pub fn is_in_space(&mut self, space: &str, pointer: Operand) -> Operand {
        let window = self.binary(BinOp::LShr, Ty::I64, pointer, Operand::Const(30));
        // The simulator's addresses tell only shared memory from the rest.
        let likely = match space {
            "shared" => return self.compare(Compare::Eq, Ty::I64, window, Operand::Const(1)),
            "cluster" | "global" => {
                let start = self.binary(BinOp::Sub, Ty::I64, pointer, Operand::Const(CLUSTER_WINDOW.start));
                let bytes = Operand::Const(CLUSTER_WINDOW.end - CLUSTER_WINDOW.start);
                let is_in_cluster = self.compare(Compare::ULt, Ty::I64, start, bytes);
                if space == "cluster" {
                    return is_in_cluster;
                }
                self.not(is_in_cluster)
            }
            _ => Operand::Const(0),
        };
        self.unspecified(Varies::WithOperands, Ty::BOOL, likely)
    }
}

impl Lowering<'_> {
    /// `None` for one that is not known. Of those that LLVM declares pure, only the value can be unknown.
    pub(super) fn intrinsic(&mut self, call: &External, is_pure: bool) -> Option<Vec<Operand>> {
        let mut types = call.types.iter().chain(&call.results);
        let computes = is_pure && !call.args.is_empty() && !call.results.is_empty() && types.all(|&ty| ty != Ty::Ptr);
        let words: Vec<&str> = call.name.split('.').skip(1).collect();
        let (ty, value) = (call.result(), call.arg(0));
        Some(match words[..] {
            ["nvvm", ..] => return self.nvvm(&words[1..], call, computes),
            ["memcpy" | "memmove", ..] => self.copy(call),
            ["memset", ..] => self.set(call),
            ["trap" | "debugtrap" | "ubsantrap"] => {
                self.out.end(Terminator::Trap);
                Vec::new()
            }
            ["assume"] => {
                self.out.effect(Op::Assume, &[value]);
                Vec::new()
            }
            ["expect" | "ptr" | "annotation" | "launder" | "strip" | "canonicalize" | "threadlocal", ..] => vec![value],
            ["stacksave" | "stackrestore" | "prefetch" | "donothing" | "sideeffect" | "var", ..]
            | ["is", "constant", ..] => Vec::new(),
            ["objectsize", ..] => vec![Operand::Const(ty.mask())],
            ["ptrmask", ..] => vec![self.out.binary(BinOp::And, Ty::I64, value, call.arg(1))],
            [name @ ("fshl" | "fshr"), ..] => {
                let by = self.out.binary(BinOp::URem, ty, call.arg(2), Operand::Const(ty.bits().into()));
                vec![self.out.funnel_shift(name == "fshl", ty, value, call.arg(1), by)]
            }
            ["uadd", "with", "overflow", ..] => {
                let sum = self.out.binary(BinOp::Add, ty, value, call.arg(1));
                vec![sum, self.out.compare(Compare::ULt, ty, sum, value)]
            }
            ["umul", "with", "overflow", ..] => {
                let [low, high] = [BinOp::Mul, BinOp::UMulHigh].map(|op| self.out.binary(op, ty, value, call.arg(1)));
                vec![low, self.out.compare(Compare::Ne, ty, high, Operand::Const(0))]
            }
            ["readcyclecounter" | "readsteadycounter"] => vec![self.out.special_register("clock64")?],
            _ if computes => self.computed(words[0], call),
            _ => return None,
        })
    }

    fn computed(&mut self, name: &str, call: &External) -> Vec<Operand> {
        let known = (call.results.len() == 1).then(|| self.named_function(name, call)).flatten();
        known.map_or_else(|| self.out.opaque(&call.name, &call.args, &call.results), |value| vec![value])
    }

    fn nvvm(&mut self, words: &[&str], call: &External, computes: bool) -> Option<Vec<Operand>> {
        let has = |word| words.contains(&word);
        let (ty, first) = (call.result(), call.arg(0));
        let out = &mut self.out;
        // Forms with no `sync` in their name have no mask operand.
        let masked = |index: usize| {
            if has("sync") { call.arg(index) } else { index.checked_sub(1).map_or(ACTIVE_LANES, |at| call.arg(at)) }
        };
        // Cooperative groups are what calls the intrinsics for barriers that are not aligned.
        let alignment = if has("aligned") { Alignment::Aligned } else { Alignment::Group };
        let value = match *words {
            ["read", "ptx", "sreg", ..] => out.special_register(&words[3..].join("."))?,
            ["barrier", "cta", "red", mode, ..] if has("all") && first == Operand::Const(0) => {
                out.voting_barrier(mode, alignment, call.arg(1))?
            }
            ["barrier", "cta", how @ ("sync" | "arrive"), ..] => {
                out.numbered_barrier(how == "sync", alignment, first, call.args.get(1).copied());
                return Some(Vec::new());
            }
            ["shfl", "sync", mode, ..] | ["shfl", mode, ..] => return out.shuffle(mode, ty, [0, 1, 2, 3].map(masked)),
            ["vote", mode, ..] => out.vote(mode, masked(0), masked(1))?,
            ["activemask"] => out.ballot(ACTIVE_LANES, Operand::Const(1)),
            ["match", mode, ..] => return Some(out.match_lanes(mode == "all", first, call.arg(1))),
            ["redux", "sync", op, ..] => out.reduce(reduction_named(op, true)?, ty, call.arg(1), first),
            ["atomic", op, "gen", _, scope, ..] => {
                let scope = if scope == "cta" { Scope::Block } else { Scope::Device };
                out.value(Op::Atomic(atomic_named(op, true)?, ty, scope, Order::default()), ty, &call.args)
            }
            ["ldg" | "ldu", ..] => {
                let size = u64::from(ty.bytes());
                let loads = (0..call.results.len() as u64).map(|index| {
                    let address = out.offset(first, index * size);
                    out.value(Op::Load(ty, Strength::Plain), ty, &[address])
                });
                return Some(loads.collect());
            }
            ["isspacep", "shared", "cluster"] => out.is_in_space("cluster", first),
            ["is_explicit_cluster"] => out.cluster_register(words[0])?,
            ["mapa", ..] => out.map_to_rank(first, call.arg(1)),
            ["getctarank", ..] => out.rank_of(first),
            ["elect", "sync"] => return Some(out.elect(first)),
            ["isspacep", space, ..] => out.is_in_space(space, first),
            ["ptr", ..] | ["move", ..] | ["bitcast", ..] => first,
            ["wmma", ..] => return out.wmma(words, call),
            ["mma", ..] => return Some(out.matrix_product(&call.args, &call.results)),
            ["ldmatrix", ..] => return out.load_matrices(words, first, call.results.len()),
            ["tex" | "tld4" | "suld", ..] => {
                out.effect(if has("suld") { Op::Surface { writes: false } } else { Op::Texture }, &[]);
                return Some(out.opaque(&call.name, &call.args, &call.results));
            }
            ["texsurf", "handle", ..] => return Some(out.opaque(&call.name, &call.args, &call.results)),
            ["mbarrier", ..] => return out.mbarrier(&words[1..], &call.args),
            ["i2f" | "i2d" | "ll2f" | "ll2d", ..] => out.pure(Pure::Cast(Cast::Signed, call.types[0], ty), &[first]),
            _ if call.results.is_empty() => return self.nvvm_effect(words, call).map(|()| Vec::new()),
            [name, ..] if computes => return Some(self.computed(name, call)),
            _ => return None,
        };
        Some(vec![self.out.fit(value, ty)])
    }

    fn nvvm_effect(&mut self, words: &[&str], call: &External) -> Option<()> {
        let (out, first) = (&mut self.out, call.arg(0));
        match *words {
            ["bar", "warp", "sync"] => out.effect(Op::WarpSync, &[first]),
            ["membar", scope] => out.effect(Op::Fence(if scope == "cta" { Scope::Block } else { Scope::Device }), &[]),
            ["exit"] => out.end(Terminator::Exit),
            ["fence", "proxy", "async", ..] => out.effect(Op::ProxyFence, &[]),
            ["fence", "sc", "cluster"] | ["fence", "mbarrier_init", ..] => out.effect(Op::Fence(Scope::Cluster), &[]),
            ["barrier", "cluster", "wait", ..] => out.effect(Op::Cluster(Cluster::Wait), &[]),
            ["barrier", "cluster", "arrive", ..] => {
                out.effect(Op::Cluster(Cluster::Arrive { is_relaxed: words.contains(&"relaxed") }), &[]);
            }
            ["cp", "async", "bulk", "commit", "group"] => out.effect(Op::Bulk(Bulk::Commit), &[]),
            ["cp", "async", "bulk", "wait", "group", ..] => {
                out.effect(Op::Bulk(Bulk::Wait { only_reads: words.contains(&"read") }), &[first]);
            }
            ["wgmma", "commit_group", ..] => out.effect(Op::Product(Product::Commit), &[]),
            ["wgmma", "wait_group", ..] => out.effect(Op::Product(Product::Wait), &[first]),
            ["cp", "async", "mbarrier", ..] => out.await_copies(first, words.contains(&"noinc")),
            ["cp", "async", "commit", "group"] => out.effect(Op::AsyncCommit, &[]),
            ["cp", "async", "wait", "group"] => out.effect(Op::AsyncWait, &[first]),
            ["cp", "async", "wait", "all"] => out.await_all_copies(),
            ["cp", "async", "ca" | "cg", "shared", "global", bytes, ..] => {
                let bytes = Operand::Const(bytes.parse().ok()?);
                out.effect(Op::AsyncCopy, &[first, call.arg(1), bytes, call.args.get(2).copied().unwrap_or(bytes)]);
            }
            ["sust", ..] => out.effect(Op::Surface { writes: true }, &[]),
            ["stmatrix", ..] => out.store_matrices(words, first, &call.args[1..])?,
            ["griddepcontrol", "wait"] => out.effect(Op::AwaitGrids, &[]),
            ["pm" | "griddepcontrol" | "setmaxnreg", ..] => out.effect(Op::Progress, &[]),
            ["nanosleep" | "prefetch", ..] | ["wgmma", "fence", ..] => {}
            _ => return None,
        }
        Some(())
    }
}

impl Builder {
    pub fn await_all_copies(&mut self) {
        self.effect(Op::AsyncCommit, &[]);
        self.effect(Op::AsyncWait, &[Operand::Const(0)]);
    }

    pub fn await_copies(&mut self, barrier: Operand, arrives: bool) {
        self.effect(Op::PhaseBarrier(Phase::AwaitCopies), &[barrier]);
        if arrives {
            self.effect(Op::PhaseBarrier(Phase::Arrive), &[barrier, Operand::Const(1)]);
        }
    }
}
