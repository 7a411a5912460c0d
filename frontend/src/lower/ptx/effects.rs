//! The PTX instructions that touch memory, order it, or involve other lanes.

use cufix_ir::{Alignment, AtomicOp, Cast, Cluster, Op, Operand, Order, Pure, Scope, Strength, Ty};

use super::Reader;
use super::parse::{Instruction, members};
use crate::lower::intrinsics::{atomic_named, reduction_named};
use crate::lower::warp::ACTIVE_LANES;

/// The modifiers of loads, stores and atomics that are modelled, or that only advise a cache.
const ACCESS_MODIFIERS: &str = "weak volatile relaxed acquire release acq_rel cta cluster gpu sys global shared local const \
    v2 v4 v8 nc ca cg cs lu cv wb wt L1 L2 noftz add and or xor min max inc dec exch cas";

fn scope(inst: &Instruction) -> Scope {
    match inst.one_of(&["cta", "cluster"]) {
        Some("cta") => Scope::Block,
        Some(_) => Scope::Cluster,
        None => Scope::Device,
    }
}

fn order(inst: &Instruction) -> Order {
    let [acquire, release] = ["acquire", "release"].map(|half| inst.has(half) || inst.has("acq_rel"));
    Order { acquire, release, is_explicit: acquire || release || inst.has("relaxed") }
}

fn strength(inst: &Instruction) -> Strength {
    match inst.one_of(&["volatile", "relaxed", "acquire", "release"]) {
        None => Strength::Plain,
        Some("volatile") => Strength::Volatile,
        Some(_) => Strength::Atomic(scope(inst), order(inst)),
    }
}

impl Reader<'_> {
    /// `[base]` or `[base+offset]`.
    pub(super) fn address(&mut self, inst: &Instruction, index: usize) -> Option<Operand> {
        self.sum(inst.operand(index)?.strip_prefix('[')?.strip_suffix(']')?)
    }

    /// What stands between the brackets of an address.
    pub(super) fn sum(&mut self, text: &str) -> Option<Operand> {
        let mut terms = text.split('+');
        let base = self.read(terms.next()?, Ty::Ptr)?;
        terms.try_fold(base, |sum, term| {
            let (ty, offset) = (self.type_of(term).unwrap_or(Ty::I64), self.read(term, Ty::I64)?);
            Some(self.out.pure(Pure::Offset(ty, 1), &[sum, offset]))
        })
    }

    pub(super) fn effect(&mut self, inst: &Instruction) -> Option<()> {
        let first = inst.modifiers.first().map_or("", String::as_str);
        match inst.opcode.as_str() {
            "prefetch" => {}
            _ if inst.has("param") => return None,
            "cp" if inst.has("bulk") => return self.bulk(inst),
            "st" | "red" if first == "async" => return self.async_elements(inst),
            "st" if first == "bulk" => {
                let args = [self.address(inst, 0)?, self.input(inst, 2, Ty::Int(8))?, self.input(inst, 1, Ty::I64)?];
                self.out.effect(Op::Set, &args);
            }
            "clusterlaunchcontrol" => return self.launch_control(inst),
            "tensormap" => return self.tensor_map(inst),
            "wgmma" => return self.warp_group_product(inst),
            "tcgen05" => return self.tensor_memory(inst),
            "barrier" if first == "cluster" => match inst.one_of(&["arrive", "wait"])? {
                "wait" => self.out.effect(Op::Cluster(Cluster::Wait), &[]),
                _ => self.out.effect(Op::Cluster(Cluster::Arrive { is_relaxed: inst.has("relaxed") }), &[]),
            },
            "ld" | "ldu" | "st" | "atom" | "red" if !inst.has_only(ACCESS_MODIFIERS) => return None,
            "ld" | "ldu" => return self.load(inst),
            "st" => return self.store(inst),
            "tex" | "tld4" => return self.fetch(inst),
            "suld" | "sust" | "sured" => return self.surface(inst),
            "atom" | "red" => return self.atomic(inst),
            "bar" | "barrier" => return self.barrier(inst),
            "mbarrier" => return self.phase_barrier(inst),
            "cp" => return self.async_copy(inst),
            "fence" if first == "proxy" && inst.has("async") => self.out.effect(Op::ProxyFence, &[]),
            "fence" | "membar" if first == "proxy" => self.out.effect(Op::Progress, &[]),
            "fence" | "membar" => self.out.effect(Op::Fence(scope(inst)), &[]),
            "griddepcontrol" if first == "wait" => self.out.effect(Op::AwaitGrids, &[]),
            "griddepcontrol" | "pmevent" | "setmaxnreg" => self.out.effect(Op::Progress, &[]),
            "nanosleep" | "prefetchu" | "applypriority" => {}
            "discard" => {
                let (start, bytes) = (self.address(inst, 0)?, self.input(inst, 1, Ty::I64)?);
                let junk = self.out.undefined(Ty::Int(8));
                self.out.effect(Op::Set, &[start, junk, bytes]);
            }
            "stmatrix" => {
                let values: Option<Vec<Operand>> =
                    members(inst.operand(1)?).iter().map(|name| self.read(name, Ty::I32)).collect();
                let row = self.address(inst, 0)?;
                self.out.store_matrices(&inst.words(), row, &values?)?;
            }
            _ => {
                let values = self.exchange(inst)?;
                return self.output(inst, &values);
            }
        }
        Some(())
    }

    fn exchange(&mut self, inst: &Instruction) -> Option<Vec<Operand>> {
        let mode = inst.modifiers.iter().find(|modifier| *modifier != "sync").map_or("", String::as_str);
        let ty = inst.types().last().map_or(Ty::I32, |ty| ty.whole());
        let mask = |reader: &mut Self| {
            if inst.has("sync") { reader.read(inst.operands.last()?, Ty::I32) } else { Some(ACTIVE_LANES) }
        };
        Some(match inst.opcode.as_str() {
            "shfl" => {
                let args = [
                    mask(self)?,
                    self.input(inst, 1, ty)?,
                    self.input(inst, 2, Ty::I32)?,
                    self.input(inst, 3, Ty::I32)?,
                ];
                self.out.shuffle(mode, ty, args)?
            }
            "vote" => {
                let (mask, predicate) = (mask(self)?, self.input(inst, 1, Ty::BOOL)?);
                vec![self.out.vote(mode, mask, predicate)?]
            }
            "match" | "redux" => {
                let (mask, value) = (mask(self)?, self.input(inst, 1, ty)?);
                match reduction_named(mode, inst.types().last()?.signed) {
                    Some(op) => vec![self.out.reduce(op, ty, mask, value)],
                    None => self.out.match_lanes(mode == "all", mask, value),
                }
            }
            "elect" => {
                let mask = mask(self)?;
                self.out.elect(mask)
            }
            "mapa" => {
                let (address, rank) = (self.input(inst, 1, Ty::Ptr)?, self.input(inst, 2, Ty::I32)?);
                vec![self.out.map_to_rank(address, rank)]
            }
            "getctarank" => {
                let address = self.input(inst, 1, Ty::Ptr)?;
                vec![self.out.rank_of(address)]
            }
            "activemask" => vec![self.out.ballot(ACTIVE_LANES, Operand::Const(1))],
            "ldmatrix" => {
                let row = self.address(inst, 1)?;
                self.out.load_matrices(&inst.words(), row, self.output_types(inst)?.len())?
            }
            "movmatrix" => {
                let matrix = self.input(inst, 1, Ty::I32)?;
                self.out.arranged(&inst.words(), &[matrix])?
            }
            "mma" => self.out.matrix_product(&self.all_inputs(inst), &self.output_types(inst)?),
            _ => return None,
        })
    }

    fn load(&mut self, inst: &Instruction) -> Option<()> {
        let (element, base) = (*inst.types().last()?, self.address(inst, 1)?);
        let values = (0..).zip(self.output_types(inst)?).map(|(index, held)| {
            let ty = if held == Ty::Ptr && element.whole().bits() == 64 { held } else { element.whole() };
            let address = self.out.offset(base, index * u64::from(ty.bytes()));
            let value = self.out.value(Op::Load(ty, strength(inst)), ty, &[address]);
            if element.signed && !ty.is_float() {
                self.out.pure(Pure::Cast(Cast::Signed, ty, Ty::Int(held.bits() as u8)), &[value])
            } else {
                value
            }
        });
        let values: Vec<Operand> = values.collect();
        self.output(inst, &values)
    }

    fn store(&mut self, inst: &Instruction) -> Option<()> {
        let (ty, base) = (inst.types().last()?.whole(), self.address(inst, 0)?);
        for (index, name) in (0..).zip(members(inst.operand(1)?)) {
            let (address, value) = (self.out.offset(base, index * u64::from(ty.bytes())), self.read(name, ty)?);
            self.out.effect(Op::Store(ty, strength(inst)), &[address, value]);
        }
        Some(())
    }

    fn atomic(&mut self, inst: &Instruction) -> Option<()> {
        let (element, at) = (*inst.types().last()?, usize::from(inst.opcode == "atom"));
        let op = inst.modifiers.iter().find_map(|modifier| atomic_named(modifier, element.signed))?;
        let op = if element.paired { AtomicOp::AddPair(element.element) } else { op };
        let (ty, base) = (element.whole(), self.address(inst, at)?);
        let mut old = Vec::new();
        for (index, name) in (0..).zip(members(inst.operand(at + 1)?)) {
            let mut args = vec![self.out.offset(base, index * u64::from(ty.bytes())), self.read(name, ty)?];
            if op == AtomicOp::CompareSwap {
                args.push(self.input(inst, at + 2, ty)?);
            }
            old.push(self.out.value(Op::Atomic(op, ty, scope(inst), order(inst)), ty, &args));
        }
        if at == 1 { self.output(inst, &old) } else { Some(()) }
    }

    fn barrier(&mut self, inst: &Instruction) -> Option<()> {
        let is_aligned = inst.opcode == "bar" || inst.has("aligned");
        let alignment = if is_aligned { Alignment::Aligned } else { Alignment::Unaligned };
        if inst.has("red") {
            self.input(inst, 1, Ty::I32).filter(|&id| id == Operand::Const(0) && inst.operands.len() == 3)?;
            let predicate = self.input(inst, 2, Ty::BOOL)?;
            let result = self.out.voting_barrier(inst.one_of(&["popc", "and", "or"])?, alignment, predicate)?;
            return self.output(inst, &[result]);
        }
        let (first, count) = (self.input(inst, 0, Ty::I32)?, self.input(inst, 1, Ty::I32));
        if inst.has("warp") {
            self.out.effect(Op::WarpSync, &[first]);
        } else {
            self.out.numbered_barrier(!inst.has("arrive"), alignment, first, count);
        }
        Some(())
    }

    fn phase_barrier(&mut self, inst: &Instruction) -> Option<()> {
        let words = Vec::from_iter(inst.modifiers.iter().flat_map(|modifier| modifier.split('_')));
        let args = match inst.operands.iter().position(|operand| operand.starts_with('[')) {
            Some(at) if at + 1 < inst.operands.len() => {
                vec![self.address(inst, at)?, self.input(inst, at + 1, Ty::I64)?]
            }
            Some(at) => vec![self.address(inst, at)?],
            None => vec![self.input(inst, 1, Ty::I64).filter(|_| inst.has("pending_count"))?],
        };
        let results = self.out.mbarrier(&words, &args)?;
        self.output(inst, &results)
    }

    fn async_copy(&mut self, inst: &Instruction) -> Option<()> {
        match inst.modifiers.get(1)?.as_str() {
            "commit_group" => self.out.effect(Op::AsyncCommit, &[]),
            "wait_all" => self.out.await_all_copies(),
            "wait_group" => {
                let groups = self.input(inst, 0, Ty::I32)?;
                self.out.effect(Op::AsyncWait, &[groups]);
            }
            "mbarrier" => {
                let barrier = self.address(inst, 0)?;
                self.out.await_copies(barrier, inst.has("noinc"));
            }
            "ca" | "cg" => {
                let (to, from, bytes) = (self.address(inst, 0)?, self.address(inst, 1)?, self.input(inst, 2, Ty::I32)?);
                let read = match inst.operand(3).map(|name| (name, self.type_of(name))) {
                    Some((ignored, Some(Ty::BOOL))) => self
                        .read(ignored, Ty::BOOL)
                        .map(|ignored| self.out.select(Ty::I32, ignored, Operand::Const(0), bytes))?,
                    Some((size, None | Some(Ty::I32))) => self.read(size, Ty::I32)?,
                    _ => bytes,
                };
                self.out.effect(Op::AsyncCopy, &[to, from, bytes, read]);
            }
            _ => return None,
        }
        Some(())
    }
}
