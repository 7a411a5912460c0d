//! The bytes that a matrix descriptor names, by the canonical layouts of the PTX manual.

use std::ops::Range;

use cufix_ir::address::{self, ObjectId, Region};
use cufix_ir::flow::Flow;
use cufix_ir::{Collective, Matrix, Op, Operand, Space};

/// Every layout is made of pieces of this many bytes.
const CHUNK: u64 = 16;
const FIELD: u64 = 0x3fff;

/// The shared variables that a descriptor may have been made from. All of them, if it has come through memory.
pub fn origins(flow: &Flow, descriptor: Operand) -> Vec<ObjectId> {
    let kernel = flow.kernel;
    let (mut operands, mut is_loaded) = (Vec::new(), false);
    let registers = flow.walk([descriptor], |_, inst| {
        let computes = matches!(inst.op, Op::Pure(_) | Op::Collective(Collective::Shuffle(_)) | Op::Cluster(_));
        is_loaded |= inst.op.reads().is_some();
        operands.extend(inst.args.iter().copied().filter(|_| computes));
        computes
    });
    operands.extend(kernel.moves().filter(|(to, _)| registers.contains(to)).map(|&(_, from)| from));
    let named = Vec::from_iter(
        operands
            .into_iter()
            .filter_map(Operand::constant)
            .filter(|&value| address::is_shared(value))
            .map(address::split),
    );
    let is_named = |id| named.iter().any(|&(region, offset)| region == Region::Object(id) && offset.abs() < 1 << 18);
    let shared = (0..).map(ObjectId).zip(&kernel.objects).filter(|(_, object)| object.space == Space::Shared);
    let (found, others): (Vec<_>, Vec<_>) = shared.map(|(id, _)| id).partition(|&id| is_named(id));
    if found.is_empty() && is_loaded { others } else { found }
}

/// Offsets within the variable, in order. `None` if the descriptor has no valid layout.
pub fn footprint(descriptor: u64, matrix: Matrix) -> Option<Vec<Range<u64>>> {
    let [start, leading, stride] = [0, 16, 32].map(|at| (descriptor >> at & FIELD) * CHUNK);
    // The bytes that the swizzle spans, and those that it moves together.
    let (span, atom) = match descriptor >> 61 {
        0 => (CHUNK, CHUNK),
        1 => (128, 32),
        2 => (128, CHUNK),
        4 => (64, CHUNK),
        6 => (32, CHUNK),
        _ => return None,
    };
    let chunks = |elements: u32| (u64::from(elements) * u64::from(matrix.element_bits)).div_ceil(8 * CHUNK);
    let (lines, length) = match matrix.is_transposed {
        true => (matrix.depth, chunks(matrix.rows)),
        false => (matrix.rows, chunks(matrix.depth)),
    };
    let (group, width, is_absolute) = (if atom == CHUNK { 8 } else { 4 }, span / CHUNK, descriptor >> 52 & 1 == 1);
    let place = |line: u64, chunk: u64| {
        let (within, groups) = (line % group * span, line / group);
        match (matrix.is_transposed, span == CHUNK) {
            (false, true) => start + within + groups * stride + chunk * leading,
            // A row that runs over the end of its span goes on at the leading address.
            (false, false) if is_absolute && start % span + chunk * CHUNK >= span => {
                leading + within + groups * stride + start % span + chunk * CHUNK - span
            }
            (false, false) => start + within + groups * stride + chunk * CHUNK,
            (true, true) => start + within + groups * leading + chunk * stride,
            (true, false) => start + within + groups * stride + chunk % width * CHUNK + chunk / width * leading,
        }
    };
    let swizzled = |offset: u64| offset ^ ((offset / 128).wrapping_sub(descriptor >> 49 & 7) % (span / atom) * atom);
    let all = (0..u64::from(lines)).flat_map(|line| (0..length).map(move |chunk| (line, chunk)));
    let mut offsets = Vec::from_iter(all.map(|(line, chunk)| swizzled(place(line, chunk))));
    offsets.sort_unstable();
    Some(offsets.chunk_by(|a, b| a + CHUNK >= *b).map(|run| run[0]..run[run.len() - 1] + CHUNK).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn halves(
        start: u64,
        [leading, stride]: [u64; 2],
        swizzle: u64,
        rows: u32,
        is_transposed: bool,
    ) -> Vec<(u64, u64)> {
        let descriptor = start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | swizzle << 62;
        let ranges = footprint(descriptor, Matrix { rows, depth: 16, element_bits: 16, is_transposed }).unwrap();
        ranges.into_iter().map(|range| (range.start, range.end)).collect()
    }

    #[test]
    fn a_dense_tile_is_one_range() {
        assert_eq!(halves(512, [128, 256], 0, 64, false), [(512, 2560)]);
        assert_eq!(halves(0, [0, 1024], 1, 64, true), [(0, 2048)]);
    }

    #[test]
    fn a_slice_of_a_swizzled_tile_moves_from_row_to_row() {
        let rows = [(32, 64), (160, 192), (256, 288), (384, 416), (608, 640), (736, 768), (832, 864), (960, 992)];
        assert_eq!(halves(32, [16, 1024], 1, 8, false), rows);
    }
}
