//! Accesses that are made on a thread's behalf: by `free`, and by a grid that the thread launches.
//!
//! A child grid is run on a copy of global memory, and its accesses are checked as the launching thread's own against
//! what came before. Blind spots: what its parent does after the launch, and launches beyond the first few.

use cufix_ir::address::{self, Region};
use cufix_ir::{Dim3, Launch, Space, Ty};

use super::contents::FIRST_MALLOC;
use super::pages::{PAGE, Stamp};
use super::program::{Pc, Program, Step};
use super::shadow::{Checker, MemoryAccess};
use super::state::{Executor, Machine};
use crate::input::{Blocks, Settings};
use crate::outcome::{Ending, Trace};

const MOST_BYTES_FREED: u64 = 1 << 16;
const MOST_CHILD_GRIDS: u32 = 4;
const CHILD_STEPS: u64 = 2_000_000;
/// `cudaStreamTailLaunch`, which starts a grid once its parent has ended.
const TAIL_STREAM: u64 = 3;

impl Executor<'_, '_> {
    /// Overwrites the allocation, as its next owner may.
    pub fn free(&mut self, step: &Step, pc: Pc) -> Result<(), Ending> {
        let now = self.tick(pc)?;
        for thread in self.block.active.lanes.iter() {
            let start = self.arg(step, 0, thread);
            let (Region::Buffer(id), 0) = address::split(start) else { continue };
            let size = id.0.checked_sub(FIRST_MALLOC).and_then(|number| self.machine.mallocs.get(number as usize));
            let bytes = size.map_or(0, |&size| size.min(MOST_BYTES_FREED));
            self.charge_accesses(bytes as usize / 4)?;
            for offset in (0..bytes / 4).map(|word| 4 * word) {
                self.write(Stamp::new(now, thread), start + offset, Ty::I32, u64::from(!now))?;
            }
        }
        Ok(())
    }

    pub fn launch_child(&mut self, child: usize, step: &Step, pc: Pc) -> Result<(), Ending> {
        let now = self.tick(pc)?;
        for thread in self.block.active.lanes.iter() {
            let args = Vec::from_iter((0..step.args.len()).map(|index| self.arg(step, index, thread)));
            if args[7] == TAIL_STREAM || self.machine.child_grids >= MOST_CHILD_GRIDS {
                continue;
            }
            self.machine.child_grids += 1;
            let (touches, steps) = self.machine.run_child(child, &args, Stamp::new(now, thread));
            self.machine.spend(steps as usize)?;
            let (machine, block) = (&mut *self.machine, &*self.block);
            let mut checker =
                Checker::new(machine.program, &mut machine.history, &block.clocks, &block.sites, Space::Global);
            for access in touches {
                let cells = machine.global.page(access.address).cells(access.address as usize % PAGE, access.width);
                // A copy, since no barrier orders the child with what comes later.
                cells.iter().for_each(|cell| checker.check(&mut cell.clone(), access));
            }
        }
        Ok(())
    }
}

impl Machine<'_> {
    /// The child's accesses to the global memory that this launch has touched, and the steps that it took.
    fn run_child(&self, child: usize, args: &[u64], stamp: Stamp) -> (Vec<MemoryAccess>, u64) {
        let (parent, kernel) = (self.program.kernel, &self.program.kernel.children[child]);
        let dims = |at: usize| Dim3([0, 1, 2].map(|axis| args[at + axis] as u32));
        let passed = args[8..].iter().zip(&kernel.params).map(|(&value, param)| match param.ty {
            Ty::Ptr => kernel.translate(parent, value).unwrap_or(0),
            _ => value,
        });
        let (grid, block, shared) = (dims(0), dims(3), Some(args[6]));
        let launch = Launch {
            grid,
            block,
            shared,
            cluster: kernel.cluster.unwrap_or(Dim3::ONE),
            args: passed.collect(),
            ..self.launch.clone()
        };
        let settings = Settings { blocks: Blocks::Sample(Vec::new()), max_steps: CHILD_STEPS, strict: false };
        let program = Program::new(kernel);
        let mut machine = Machine::new(&program, &launch, &settings, self.perturbed);
        machine.mallocs.clone_from(&self.mallocs);
        machine.trace = Some(Trace { blocks: [0, grid.volume().saturating_sub(1)], region: None, touches: Vec::new() });
        for (start, page) in self.global.all() {
            kernel.translate(parent, start).inspect(|&start| machine.global.page(start).copy_contents(page));
        }
        let steps = machine.run().steps + (PAGE * self.global.len()) as u64;
        let touches = machine.trace.into_iter().flat_map(|trace| trace.touches).filter_map(|traced| {
            // Atomics may be meant to communicate with the parent.
            (kernel.inst(traced.inst).op.strength() == cufix_ir::Strength::Plain).then_some(())?;
            let start = match traced.region {
                Region::Object(id) if kernel.object(id).space == Space::Global => {
                    parent.translate(kernel, address::of_object(id, Space::Global))?
                }
                Region::Buffer(id) => address::of_buffer(id),
                Region::Object(_) | Region::Nowhere => return None,
            };
            let address = start.wrapping_add_signed(traced.offset);
            let width = (traced.bytes as usize).min(PAGE - address as usize % PAGE);
            self.global.peek(address).filter(|_| width > 0)?;
            Some(MemoryAccess { stamp, address, width, writes: traced.writes, repeats: false })
        });
        (touches.collect(), steps)
    }
}
