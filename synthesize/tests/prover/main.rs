//! Tests the prover against the simulator on generated kernels: nothing proved may race or diverge, and taking out
//! barriers that were proved idle may neither add a race nor change a result.
//!
//! `KERNELS` sets how many kernels are made, and `SEED` the first one's seed.

mod generator;

use std::collections::BTreeSet;

use cufix_detect::{Absence, Ending, Input, Outcome, Settings, same_results, simulate};
use cufix_frontend::{Compiler, Flags, Toolchain, ToolchainOptions};
use cufix_ir::uniformity::Exits;
use cufix_ir::{Expr, Fill, InstId, Kernel, LaunchFacts, Op, SiteId, VarKind};
use cufix_prove::{Group, Options, Pointers};
use generator::Dice;
use rayon::prelude::*;

const KERNELS_PER_FILE: u64 = 100;
const LAUNCHES: usize = 12;
const BLOCKS: [[u64; 2]; 6] = [[64, 1], [32, 1], [128, 1], [48, 1], [8, 8], [16, 4]];

#[derive(Debug, Default)]
struct Tally {
    kernels: u64,
    with_loops: u64,
    proved_with_loops: u64,
    buggy: u64,
    proved: u64,
    barriers: u64,
    idle: u64,
    faults: Vec<String>,
}

#[test]
fn the_simulator_agrees_with_every_proof() {
    let setting =
        |name: &str, default: u64| std::env::var(name).map_or(default, |text| text.parse().expect("a number"));
    let (first, count) = (setting("SEED", 0), setting("KERNELS", 200));
    let toolchain = Toolchain::set_up(&ToolchainOptions::default(), |_| {}).unwrap();
    let (compiler, folder) = (Compiler::new(toolchain, false).unwrap(), tempfile::tempdir().unwrap());
    let mut total = Tally::default();
    for start in (first..first + count).step_by(KERNELS_PER_FILE as usize) {
        let seeds = start..(start + KERNELS_PER_FILE).min(first + count);
        let path = folder.path().join("generated.cu");
        std::fs::write(&path, seeds.map(source).collect::<String>()).unwrap();
        let kernels = compiler.compile(&path, &Flags::default()).unwrap().kernels(&|_, _| true).unwrap();
        for tally in kernels.par_iter().map(check).collect::<Vec<_>>() {
            total.add(tally);
        }
    }
    let faults = std::mem::take(&mut total.faults);
    println!("{total:?}");
    assert!(faults.is_empty(), "{} faults, among them:\n{}", faults.len(), faults[..faults.len().min(3)].join("\n"));
    assert_eq!(total.kernels, count);
    // Agreement means little unless both sides have something to say.
    assert!(total.proved * 8 > count && total.buggy * 8 > count && total.idle * 8 > total.barriers, "{total:?}");
}

impl Tally {
    fn add(&mut self, other: Tally) {
        self.kernels += other.kernels;
        self.with_loops += other.with_loops;
        self.proved_with_loops += other.proved_with_loops;
        self.buggy += other.buggy;
        self.proved += other.proved;
        self.barriers += other.barriers;
        self.idle += other.idle;
        self.faults.extend(other.faults);
    }
}

fn source(seed: u64) -> String {
    generator::kernel(&format!("k{seed}"), seed)
}

fn check(kernel: &Kernel) -> Tally {
    let seed: u64 = kernel.name[1..].parse().unwrap();
    let mut dice = Dice(seed);
    let (facts, inputs) = launches(kernel, &mut dice);
    let strict = dice.chance(25);
    let run = |kernel: &Kernel, input: &Input| simulate(kernel, &input.launch, &Settings::for_input(input, strict));
    let outcomes: Vec<(&Input, Outcome)> =
        inputs.iter().map(|input| (input, run(kernel, input))).filter(|(_, it)| is_valid(it)).collect();
    let diverges =
        |outcome: &Outcome| outcome.divergences.iter().any(|it| strict || !matches!(it.absence, Absence::Returned(_)));
    let bug = outcomes.iter().find(|(_, outcome)| !outcome.races.is_empty() || diverges(outcome));
    let proved = cufix_prove::prove(kernel, &facts, Options { strict }).is_proved();
    let mut tally = Tally { kernels: 1, buggy: bug.is_some().into(), proved: proved.into(), ..Tally::default() };
    tally.with_loops = (!kernel.loops.is_empty()).into();
    tally.proved_with_loops = tally.with_loops * tally.proved;
    let mut fault =
        |what: String, input: &Input| tally.faults.push(format!("{what}\n{:?}\n{}", input.launch, source(seed)));
    let line = |inst: InstId| kernel.location_of(inst).line + 1 - kernel.location.line;
    if let Some((input, outcome)) = bug.filter(|_| proved) {
        let races: Vec<[u32; 2]> = races(outcome).into_iter().map(|pair| pair.map(line)).collect();
        fault(format!("proved, but lines {races:?} race, with {:?}", outcome.divergences), input);
    }

    let barriers: Vec<InstId> =
        kernel.insts().filter(|(_, inst)| matches!(inst.op, Op::Barrier(..))).map(|(id, _)| id).collect();
    let mut idle = Vec::new();
    for &barrier in &barriers {
        let missed = outcomes.iter().find(|(_, it)| it.divergences.iter().any(|it| it.barrier == barrier));
        if let Some((input, _)) = missed.filter(|(_, it)| it.races.is_empty())
            && barriers
                .iter()
                .all(|&it| cufix_prove::is_uniform(kernel, &facts, it, Group::Block, Exits::Diverge).is_proved())
        {
            fault(format!("every barrier was proved uniform, but line {} diverges", line(barrier)), input);
        }
        idle.push(barrier);
        if !cufix_prove::idle(kernel, &facts, &idle, Pointers::Distinct).is_proved() {
            idle.pop();
        }
    }
    let mut pruned = kernel.clone();
    idle.iter().for_each(|&barrier| pruned.inst_mut(barrier).op = Op::Site(SiteId(0)));
    // What a launch that races already does is undefined, with the barriers or without.
    for (input, _) in outcomes.iter().filter(|(_, it)| !idle.is_empty() && it.races.is_empty() && !diverges(it)) {
        let added: Vec<[u32; 2]> = races(&run(&pruned, input)).into_iter().map(|pair| pair.map(line)).collect();
        let change =
            if added.is_empty() { same_results(kernel, &pruned, input) } else { Err(format!("lines {added:?} race")) };
        if let Err(change) = change {
            fault(format!("without lines {:?}, {change}", idle.iter().map(|&it| line(it)).collect::<Vec<_>>()), input);
            break;
        }
    }
    Tally { barriers: barriers.len() as u64, idle: idle.len() as u64, ..tally }
}

/// The prover assumes that accesses stay inside their objects.
fn is_valid(outcome: &Outcome) -> bool {
    outcome.out_of_bounds.is_empty() && matches!(outcome.ending, Ending::Finished | Ending::Stuck)
}

fn races(outcome: &Outcome) -> BTreeSet<[InstId; 2]> {
    outcome.races.iter().map(|race| [race.first.inst, race.second.inst]).collect()
}

/// Facts that leave the scalars free, and some of the time the block's width and the grid; and launches that meet them.
fn launches(kernel: &Kernel, dice: &mut Dice) -> ([LaunchFacts; 1], Vec<Input>) {
    let mut facts = LaunchFacts::unknown(kernel);
    let [width, height] = dice.pick(&BLOCKS);
    let (one, free_width) = (Expr::Const(1), facts.block[0].clone());
    facts.block = [if dice.chance(25) { free_width } else { Expr::Const(width) }, Expr::Const(height), one.clone()];
    facts.grid = [if dice.chance(50) { facts.grid[0].clone() } else { one.clone() }, one.clone(), one];
    let inputs = (0..LAUNCHES).filter_map(|_| {
        let values: Vec<u64> = (facts.vars.iter())
            .map(|var| match (var.name.as_str(), &var.kind) {
                (_, VarKind::Presence) => 1,
                ("blockDim.x", _) => dice.pick(&[width, width, 1, 7, 33, 100]),
                ("gridDim.x", _) => 1 + dice.below(3),
                _ => dice.pick(&[0, 1, 2, 2, 3, 3, 4, 5, 8, 32, 70]),
            })
            .collect();
        let mut launch = facts.launch(&values)?;
        launch.fill = dice.pick(&[Fill::Rising, Fill::Ones, Fill::Small, Fill::Random]);
        launch.seed = dice.below(1000);
        Some(Input { facts: 0, values, launch, blocks: Vec::new(), cut_at: None })
    });
    let inputs = inputs.collect();
    ([facts], inputs)
}
