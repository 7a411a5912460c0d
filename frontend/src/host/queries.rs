//! What the CUDA runtime answers when the host code asks about the device.

use cufix_ir::{BinOp, Compare, Expr, Target, Ty, VarKind};

use super::algebra::{binary, compare, displace};
use super::cell::Cell;
use super::frames::At;
use super::library;
use super::slicer::Slicer;
use super::unknowns::Class;
use crate::llvm::Value;

impl Slicer<'_> {
    /// What a call leaves in the cell, which lies `within` bytes after its first argument.
    pub(super) fn answer(&mut self, (frame, call): At, cell: &Cell, within: Option<i64>, name: &str) -> Option<Expr> {
        let (program, arguments) = (self.program, call.arguments());
        let second = self.value(frame, *arguments.get(1)?);
        match (library::plain(&call.called_function()?.name()), cell.ty) {
            ("cudaGetDeviceProperties", ty) => self.device_property(program.properties.get(&within?)?, ty, call),
            ("cudaDeviceGetAttribute", Ty::I32) if within == Some(0) => {
                self.device_property(attribute_field(second.constant()?)?, cell.ty, call)
            }
            (
                "cudaOccupancyMaxActiveBlocksPerMultiprocessor"
                | "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
                Ty::I32,
            ) if within == Some(0) => self.device_property("blocksPerMultiProcessor", cell.ty, call),
            ("cudaMallocPitch", Ty::I64) if second == cell.address => {
                // Rows are padded to 256 or 512 bytes.
                let padded = displace(self.value(frame, *arguments.get(2)?), 255);
                let spare = self.declare("padding", Ty::I64, VarKind::OneOf(vec![0, 256]), Class::Number);
                Some(binary(BinOp::Add, Ty::I64, binary(BinOp::And, Ty::I64, padded, Expr::Const(!255)), spare))
            }
            ("cudaOccupancyMaxPotentialBlockSize" | "cudaOccupancyMaxPotentialBlockSizeWithFlags", Ty::I32)
                if second == cell.address =>
            {
                // A limit that the caller sets may come back as it is.
                let warp = program.target.warp_size() as u64;
                let limit = self.value(frame, *arguments.get(4)?).constant().filter(|limit| limit % warp == 0)?;
                let most = if limit == 0 { 1024 } else { limit.min(1024) };
                let sizes = (1..=most / warp).rev().map(|warps| warp * warps).collect();
                Some(self.declare(name, cell.ty, VarKind::OneOf(sizes), Class::Number))
            }
            _ => None,
        }
    }

    /// A field of a global `cudaDeviceProp`, wherever that is filled in.
    pub(super) fn global_property(&mut self, cell: &Cell, offset: &Expr) -> Option<Expr> {
        let uses = self.summaries.uses(cell.global()?);
        let is_query = |call: &Value| {
            call.called_function().is_some_and(|f| library::plain(&f.name()) == "cudaGetDeviceProperties")
        };
        let query = *uses.writers.first().filter(|_| !uses.is_lost && uses.writers.iter().all(is_query))?;
        self.property_at(&cell.address, offset, cell.ty, query)
    }

    /// A field of a `cudaDeviceProp` that never changes.
    pub(super) fn property_at(&mut self, address: &Expr, offset: &Expr, ty: Ty, query: Value) -> Option<Expr> {
        let (program, key) = (self.program, (address.clone(), ty.bits(), Vec::new()));
        if !self.contents.contains_key(&key) {
            let value = self.device_property(program.properties.get(&(offset.constant()? as i64))?, ty, query)?;
            self.contents.insert(key.clone(), value);
        }
        self.contents.get(&key).cloned()
    }

    fn device_property(&mut self, field: &str, ty: Ty, query: Value) -> Option<Expr> {
        let [least, usual, most] = property_range(field, self.program.arch, self.program.target)?;
        if least == most {
            return Some(Expr::Const(least));
        }
        let value = self.fresh(field, ty);
        self.newest().var.hint = Some(usual);
        self.axioms.push((compare(Compare::ULe, ty, Expr::Const(least), value.clone()), query));
        self.axioms.push((compare(Compare::ULe, ty, value.clone(), Expr::Const(most)), query));
        Some(value)
    }
}

/// The least, the usual and the greatest value of a field of `cudaDeviceProp` on current GPUs, or on those of one
/// architecture.
pub fn property_range(field: &str, arch: Option<u64>, target: Target) -> Option<[u64; 3]> {
    if let Some(gpu) = target.amd() {
        return match field {
            "warpSize" => Some([gpu.lanes as u64; 3]),
            "sharedMemPerBlock" => Some([64 << 10, 64 << 10, 160 << 10]),
            "maxThreadsPerMultiProcessor" => Some([1024, 2048, 2560]),
            "maxGridY" | "maxGridZ" => Some([65_535, 65_536, i32::MAX as u64]),
            "blocksPerMultiProcessor" => Some([0, 1, 64]),
            _ => property_range(field, None, Target::Cuda),
        };
    }
    // The threads, and the kilobytes of shared memory, of one multiprocessor.
    let limits = match arch {
        Some(70) => Some((2048, 96)),
        Some(75) => Some((1024, 64)),
        Some(80) => Some((2048, 164)),
        Some(86 | 89) => Some((1536, 100)),
        Some(90 | 100) => Some((2048, 228)),
        _ => None,
    };
    match (field, limits) {
        ("maxThreadsPerMultiProcessor", Some((threads, _))) => return Some([threads; 3]),
        ("sharedMemPerMultiprocessor", Some((_, shared))) => return Some([shared << 10; 3]),
        // From sm_80 on the driver keeps a kilobyte.
        ("sharedMemPerBlockOptin", Some((_, shared))) => {
            return Some([(shared - u64::from(arch >= Some(80))) << 10; 3]);
        }
        _ => {}
    }
    Some(match field {
        "major" => [arch? / 10; 3],
        "minor" => [arch? % 10; 3],
        "maxGridY" | "maxGridZ" => [65_535; 3],
        "warpSize" => [32; 3],
        "maxThreadsPerBlock" | "maxThreadsDim" => [1024; 3],
        "maxGridSize" => [i32::MAX as u64; 3],
        "sharedMemPerBlock" => [48 << 10; 3],
        "multiProcessorCount" => [1, 4, 1024],
        "blocksPerMultiProcessor" => [0, 1, 32],
        "maxThreadsPerMultiProcessor" => [1024, 2048, 2048],
        "sharedMemPerMultiprocessor" | "sharedMemPerBlockOptin" => [48 << 10, 163 << 10, 1 << 20],
        _ => return None,
    })
}

/// The field of `cudaDeviceProp` that a `cudaDeviceAttr` stands for.
pub fn attribute_field(attribute: u64) -> Option<&'static str> {
    Some(match attribute {
        1 => "maxThreadsPerBlock",
        8 => "sharedMemPerBlock",
        10 => "warpSize",
        16 => "multiProcessorCount",
        39 => "maxThreadsPerMultiProcessor",
        5 => "maxGridSize",
        6 => "maxGridY",
        7 => "maxGridZ",
        75 => "major",
        76 => "minor",
        81 => "sharedMemPerMultiprocessor",
        97 => "sharedMemPerBlockOptin",
        _ => return None,
    })
}
