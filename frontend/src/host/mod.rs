//! Reads how the host code launches each kernel.
//!
//! From each launch the host IR is evaluated backwards, through locals, memory, helpers and callers, into
//! expressions over unknowns. Proofs take these facts as premises, so each must hold for every real launch:
//! what cannot be followed becomes an unknown.
//!
//! Blind spots: callers outside the run when `main` is inside it, launches in `catch` blocks, and the writes
//! that [`writes`] does not see.

mod algebra;
mod contexts;
mod control;
mod effects;
mod evidence;
mod export;
mod graph;
mod library;
mod links;
mod loops;
mod memory;
mod pointers;
mod prepare;
mod program;
mod sites;
mod slicer;
mod tensors;
mod tidy;
mod writes;

use cufix_ir::{Kernel, LaunchFacts, Place};
use inkwell::context::Context;
use rustc_hash::FxHashMap;

use self::contexts::{Contexts, MAX_WAYS, Ways};
use self::links::Links;
use self::program::Program;
use crate::llvm::{self, Value};
use crate::lower::SourceMap;
use crate::{Unit, names};

/// The host code of all the files of a run.
pub struct Hosts(Links);

impl Hosts {
    pub fn new(units: &[&Unit]) -> Hosts {
        Hosts(Links::new(units))
    }

    /// For each kernel of `unit`, each way in which it is launched. One with no launch in sight gets one
    /// entry, with no `place`, that holds the kernel's own evidence.
    pub fn launches(&self, unit: &Unit, kernels: &[Kernel]) -> Vec<Vec<LaunchFacts>> {
        let mut all = self.read(unit, kernels).unwrap_or_else(|| vec![Vec::new(); kernels.len()]);
        let from_device = started_on_device(unit);
        for (ways, kernel) in all.iter_mut().zip(kernels) {
            if ways.is_empty() || unit.hides_launch_of(kernel) || from_device.contains(&kernel.symbol) {
                let mut unseen = evidence::alone(kernel);
                for (axis, known) in unseen.block.iter().zip(ways.first().into_iter().flat_map(|way| &way.block)) {
                    axis.vars().iter().for_each(|var| unseen.vars[var.index()].hint = known.constant());
                }
                ways.push(unseen);
            }
        }
        all
    }

    fn read(&self, unit: &Unit, kernels: &[Kernel]) -> Option<Vec<Vec<LaunchFacts>>> {
        let (sides, has_every_caller) = self.0.related(unit).filter(|_| !kernels.is_empty())?;
        let context = Context::create();
        let modules =
            sides.iter().map(|side| llvm::load(&context, &side.result.bitcode).ok()).collect::<Option<Vec<_>>>()?;
        modules.iter().for_each(prepare::prepare);
        let program = Program::new(&modules, has_every_caller, unit.arch());
        let maps: Vec<SourceMap> = sides.iter().map(|side| SourceMap::new(&side.text, &side.result.edits)).collect();
        let place_of = |inst: Value| -> Option<Place> {
            let mut stack = std::iter::successors(inst.location(), |at| at.inlined_at());
            stack.find_map(|at| {
                let mut places = maps.iter().map(|map| map.place(&at.file(), at.line(), at.column()));
                places.find(|(_, is_user)| *is_user && at.line() > 0).map(|(place, _)| place)
            })
        };
        let own = llvm::functions(&modules[0]).into_iter().filter(|function| !function.is_declaration());
        let stubs: FxHashMap<String, Value> =
            own.filter_map(|stub| Some((names::kernel_of_stub(&stub.name())?, stub))).collect();
        let sites = sites::sites(&program);

        let of_kernel = |kernel: &Kernel| {
            let Some(&stub) = stubs.get(&kernel.symbol) else { return Vec::new() };
            let is_address_taken = program.is_address_taken(stub);
            let sites: Vec<_> = sites.iter().filter(|site| site.may_start(&program, stub, is_address_taken)).collect();
            let contexts = Contexts { program: &program, place_of: &place_of, kernel, stub };
            let mut ways = Ways::default();
            sites.iter().for_each(|&&site| ways.add(contexts.ways(site, (MAX_WAYS / sites.len()).max(3))));
            if ways.live.is_empty() { ways.dead } else { ways.live }
        };
        Some(kernels.iter().map(of_kernel).collect())
    }
}

/// The symbols of the kernels that other kernels launch.
fn started_on_device(unit: &Unit) -> Vec<String> {
    let bitcode = &unit.device.result.bitcode;
    let has_launch = regex::bytes::Regex::new("cudaLaunchDevice|cudaGetParameterBuffer").expect("a fixed pattern");
    let context = Context::create();
    let module = has_launch.is_match(bitcode).then(|| llvm::load(&context, bitcode).ok()).flatten();
    let kernels = module.iter().flat_map(llvm::functions).filter(|function| function.is_kernel());
    let used = kernels.filter(|kernel| kernel.users().iter().any(|user| user.opcode().is_some()));
    used.map(|kernel| names::base_symbol(&kernel.name()).to_owned()).collect()
}
