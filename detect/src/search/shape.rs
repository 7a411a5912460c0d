//! Guesses at a block's shape, for a kernel whose launch does not give it.

use cufix_ir::{Kernel, Space};

use super::influence::Influence;

const MAX_SHAPES: usize = 24;

/// The likeliest first. `free` are the axes to choose; the others are left at 1.
pub fn candidates(kernel: &Kernel, influence: &Influence, free: [bool; 3]) -> Vec<[u32; 3]> {
    let limit = u64::from(kernel.max_threads.unwrap_or(1024));
    let arrays: Vec<&[u64]> = kernel
        .objects
        .iter()
        .filter(|object| object.space == Space::Shared)
        .map(|object| &object.extents[..])
        .collect();
    // Arrays are often padded by one against bank conflicts.
    let unpadded = |extent: u64| if extent > 8 && extent % 8 == 1 { extent - 1 } else { extent };
    let mut totals: Vec<u64> = kernel.max_threads.map(u64::from).into_iter().collect();
    let mut lengths: Vec<u64> = arrays
        .iter()
        .map(|extents| extents.iter().copied().map(unpadded).product())
        .filter(|length| length % 32 == 0 && *length > 32)
        .collect();
    lengths.sort_by_key(|&length| length.abs_diff(256));
    totals.extend(lengths.into_iter().chain([256, 128, 64, 512, 1024, 32]));
    let odd =
        arrays.iter().flat_map(|extents| extents.iter().copied()).chain(influence.constants.iter().rev().copied());
    let odd: Vec<u64> = odd.filter(|&extent| (8..=1024).contains(&extent)).collect();

    let axes: Vec<usize> = (0..3).filter(|&axis| free[axis]).collect();
    let mut shapes: Vec<Vec<u64>> = Vec::new();
    if axes.len() > 1 {
        let tiles = arrays
            .iter()
            .filter(|extents| extents.len() >= 2)
            .map(|extents| extents.iter().rev().copied().map(unpadded).take(2).collect::<Vec<_>>());
        let flat = || totals.iter().map(|&total| vec![total, 1]);
        let usual = [
            [16, 16],
            [32, 8],
            [32, 32],
            [32, 4],
            [8, 8],
            [32, 16],
            [16, 8],
            [16, 4],
            [64, 4],
            [32, 2],
            [8, 32],
            [4, 4],
        ]
        .map(Vec::from);
        // Code that only forms a linear thread index reads every axis.
        if axes.len() == 3 {
            shapes.extend(flat().take(7).chain(tiles).chain(usual).chain([vec![8, 8, 4], vec![4, 4, 4]]));
        } else {
            shapes.extend(tiles.chain(usual).chain(flat().take(5)).chain(odd.iter().map(|&side| vec![side, side])));
        }
    } else {
        shapes.extend(totals.iter().chain(&odd).chain(&[16, 8, 4]).map(|&total| vec![total]));
    }
    let mut found = Vec::new();
    for extents in shapes.into_iter().filter(|extents| extents.iter().product::<u64>() <= limit) {
        let mut shape = [1; 3];
        axes.iter().zip(extents).for_each(|(&axis, extent)| shape[axis] = extent as u32);
        if !found.contains(&shape) && found.len() < MAX_SHAPES {
            found.push(shape);
        }
    }
    // Code for wide wavefronts is seldom right for a block of half a one.
    let lanes = kernel.target.warp_size() as u32;
    let is_half = |shape: &[u32; 3]| lanes > 32 && shape.iter().product::<u32>() % lanes == 32;
    if !found.iter().all(is_half) {
        found.retain(|shape| !is_half(shape));
    }
    found
}
