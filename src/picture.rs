//! Who touches which bytes between which barriers, before and after the patch, as data for a plot.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use cufix_detect::{Evidence, Finding, Input, Touched};
use cufix_frontend::{Compiler, Unit};
use cufix_ir::address::Region;
use cufix_ir::{InstId, Kernel, ObjectId};
use cufix_synthesize::Examined;
use serde::{Deserialize, Serialize};

use crate::{arguments, report};

/// Rows and columns of a plot; more threads or addresses share a cell.
pub const CELLS: u64 = 64;
const MOST_INTERVALS: usize = 6;
/// A page with more would not open in good time.
const MOST_PICTURES: usize = 100;

#[derive(Serialize, Deserialize)]
pub struct Picture {
    pub variable: String,
    pub before: Plots,
    pub after: Option<Plots>,
}

#[derive(Serialize, Deserialize)]
pub struct Plots {
    pub threads: u64,
    pub bytes: std::ops::Range<i64>,
    pub size: [u64; 2],
    pub interval_count: usize,
    /// Each with its number, and with an SVG path round the cells of its reads, its writes and its conflicts.
    pub intervals: Vec<(u32, [String; 3])>,
}

/// From least to most telling.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Read,
    Write,
    Conflict,
}

pub struct Painter<'a> {
    compiler: &'a Compiler,
    texts: &'a BTreeMap<Arc<Path>, Vec<u8>>,
    /// The kernels of each file, compiled with the patch.
    patched: BTreeMap<Arc<Path>, Vec<Kernel>>,
    drawn: BTreeSet<Vec<(report::Line, u32)>>,
}

impl<'a> Painter<'a> {
    pub fn new(compiler: &'a Compiler, texts: &'a BTreeMap<Arc<Path>, Vec<u8>>) -> Painter<'a> {
        Painter { compiler, texts, patched: BTreeMap::new(), drawn: BTreeSet::new() }
    }

    /// One picture serves all the findings at the same places.
    pub fn paint(
        &mut self,
        unit: &Unit,
        examined: &Examined,
        shown: Option<&Finding>,
        told: &report::Finding,
    ) -> Option<Picture> {
        (self.drawn.len() < MOST_PICTURES && self.drawn.insert(told.places())).then_some(())?;
        let (kernel, input) = (&examined.kernel, shown.map(|it| &it.witness).or(examined.exploration.inputs.first())?);
        let (blocks, region) = match shown.map(|finding| &finding.evidence) {
            Some(Evidence::Race(race)) => ([race.first.by.block, race.second.by.block], Some(race.region)),
            Some(Evidence::OutOfBounds(overrun)) => ([overrun.access.by.block; 2], Some(overrun.region)),
            Some(Evidence::Divergence(divergence)) => ([divergence.waiting.block; 2], None),
            None => ([0; 2], None),
        };
        let region = region.or_else(|| {
            let touches = cufix_detect::trace(kernel, input, blocks, None).1;
            touches
                .iter()
                .min_by_key(|touch| (!kernel.is_shared(touch.region), !touch.writes))
                .map(|touch| touch.region)
        })?;
        let after = told.fix.as_ref().and_then(|_| {
            let compile = || self.compiler.recompile(unit, self.texts)?.kernels(&|_, _| true);
            let all = self.patched.entry(unit.path.clone()).or_insert_with(|| compile().unwrap_or_default());
            let patched = all.iter().find(|other| other.symbol == kernel.symbol)?;
            plots(patched, input, blocks, same_region(kernel, patched, region)?)
        });
        let variable = match region {
            Region::Object(id) => kernel.object(id).name.clone(),
            Region::Buffer(id) if (id.0 as usize) < kernel.params.len() => arguments::name(kernel, id.0 as usize),
            _ => "a buffer".to_owned(),
        };
        Some(Picture { variable, before: plots(kernel, input, blocks, region)?, after })
    }
}

fn same_region(old: &Kernel, new: &Kernel, region: Region) -> Option<Region> {
    let Region::Object(id) = region else { return Some(region) };
    let index = new.objects.iter().position(|object| object.symbol == old.object(id).symbol)?;
    Some(Region::Object(ObjectId(index as u32)))
}

fn plots(kernel: &Kernel, input: &Input, blocks: [u64; 2], region: Region) -> Option<Plots> {
    let (outcome, touches) = cufix_detect::trace(kernel, input, blocks, Some(region));
    let racing: BTreeSet<[InstId; 2]> = outcome
        .races
        .iter()
        .flat_map(|it| [[it.first.inst, it.second.inst], [it.second.inst, it.first.inst]])
        .collect();
    let conflicts = conflicts(&touches, &racing);
    let bytes =
        touches.iter().map(|it| it.offset).min()?..touches.iter().map(|it| it.offset + i64::from(it.bytes)).max()?;
    let (block_size, length) = (input.launch.block.volume(), bytes.end.abs_diff(bytes.start).max(1));
    let threads = if blocks[0] == blocks[1] { block_size } else { 2 * block_size };
    let narrowest = touches.iter().map(|it| u64::from(it.bytes.max(1))).min()?;
    let size = [length.div_ceil(narrowest).min(CELLS), threads.min(CELLS)];
    let mut intervals: BTreeMap<u32, BTreeMap<[u64; 2], Use>> = BTreeMap::new();
    for (touch, conflicts) in touches.iter().zip(conflicts) {
        let thread =
            u64::from(touch.by.thread) + if touch.by.block > blocks[0].min(blocks[1]) { block_size } else { 0 };
        let cell = [touch.offset.abs_diff(bytes.start) * size[0] / length, thread * size[1] / threads];
        let used = if conflicts {
            Use::Conflict
        } else if touch.writes {
            Use::Write
        } else {
            Use::Read
        };
        intervals.entry(touch.interval).or_default().entry(cell).and_modify(|it| *it = used.max(*it)).or_insert(used);
    }
    let first = intervals.values().position(|cells| cells.values().any(|&used| used == Use::Conflict)).unwrap_or(0);
    let (interval_count, skipped) = (intervals.len(), first.saturating_sub(MOST_INTERVALS / 2));
    Some(Plots {
        threads,
        bytes,
        size,
        interval_count,
        intervals: intervals
            .into_iter()
            .skip(skipped)
            .take(MOST_INTERVALS)
            .map(|(at, cells)| (at, outlines(&cells)))
            .collect(),
    })
}

fn outlines(cells: &BTreeMap<[u64; 2], Use>) -> [String; 3] {
    [Use::Read, Use::Write, Use::Conflict].map(|wanted| {
        let own = Vec::from_iter(cells.iter().filter(|(_, used)| **used == wanted).map(|(&cell, _)| cell));
        let runs = own.chunk_by(|above, below| [above[0], above[1] + 1] == *below);
        runs.map(|run| format!("M{} {}h1v{}h-1z", run[0][0], run[0][1], run.len())).collect()
    })
}

/// For each touch, whether another thread makes one of the same bytes that the detector found it racing with.
fn conflicts(touches: &[Touched], racing: &BTreeSet<[InstId; 2]>) -> Vec<bool> {
    let words = |touch: &Touched| touch.offset >> 2..=(touch.offset + i64::from(touch.bytes.clamp(1, 64)) - 1) >> 2;
    let mut by_word: BTreeMap<i64, Vec<&Touched>> = BTreeMap::new();
    for touch in touches.iter().filter(|touch| touch.writes && racing.iter().any(|pair| pair[0] == touch.inst)) {
        words(touch).for_each(|word| by_word.entry(word).or_default().push(touch));
    }
    let meet = |a: &Touched, b: &Touched| {
        let overlap = a.offset < b.offset + i64::from(b.bytes) && b.offset < a.offset + i64::from(a.bytes);
        overlap
            && a.by != b.by
            && (a.interval == b.interval || a.by.block != b.by.block)
            && racing.contains(&[a.inst, b.inst])
    };
    let mut writers = BTreeSet::new();
    let mut marked: Vec<bool> = touches
        .iter()
        .map(|touch| {
            let other = words(touch)
                .filter_map(|word| by_word.get(&word))
                .flatten()
                .take(4096)
                .find(|other| meet(touch, other));
            writers.extend(other.map(|it| (it.inst, it.by, it.interval, it.offset)));
            other.is_some()
        })
        .collect();
    touches
        .iter()
        .zip(&mut marked)
        .for_each(|(it, mark)| *mark |= writers.contains(&(it.inst, it.by, it.interval, it.offset)));
    marked
}
