//! Tensor maps as the text of `--tensor-map`, in both directions.

use anyhow::{Context, Result, anyhow, bail, ensure};
use cufix_ir::address::{self, Region};
use cufix_ir::{Kernel, TensorMap};

use super::arguments;

const MAX_RANK: usize = 5;
/// Of an im2col map's pixels; any other extent of a box is at most 256.
const MAX_BOX_EXTENT: u64 = 1024;

/// As in `map:bits=32,box=16x8,extents=16x20,strides=64`. [`parse`] turns it back into the same map.
pub fn show(kernel: &Kernel, map: &TensorMap<u64>) -> String {
    let list = |name: &str, values: &[u64]| {
        (!values.is_empty()).then(|| format!("{name}={}", Vec::from_iter(values.iter().map(u64::to_string)).join("x")))
    };
    let base = map
        .base
        .map(|(buffer, offset)| format!("base={}+{}", arguments::name(kernel, buffer.0 as usize), offset as i64));
    let fields = [
        Some(format!("bits={}", map.element_bits)),
        list("box", &map.box_extents),
        (map.swizzle != 0).then(|| format!("swizzle={}", map.swizzle)),
        list("extents", &map.extents),
        list("strides", &map.strides),
        base,
    ];
    let offset = if map.offset == 0 { String::new() } else { format!("+{}", map.offset) };
    format!("{}{offset}:{}", map.holder, Vec::from_iter(fields.into_iter().flatten()).join(","))
}

pub fn parse(kernel: &Kernel, text: &str) -> Result<TensorMap<u64>> {
    let (place, fields) = text.rsplit_once(':').context("expected NAME:FIELDS, as in map:bits=16,box=64x128")?;
    let (name, offset) = place.split_once('+').unwrap_or((place, "0"));
    let mut map = TensorMap {
        holder: holder(kernel, name)?,
        offset: number(offset)?,
        element_bits: 0,
        box_extents: Vec::new(),
        swizzle: 0,
        extents: Vec::new(),
        strides: Vec::new(),
        base: None,
    };
    for field in fields.split(',') {
        let list = |value: &str| value.split('x').map(number).collect::<Result<Vec<u64>>>();
        match field.split_once('=').unwrap_or((field, "")) {
            ("bits", value) => map.element_bits = number(value)?,
            ("box", value) => map.box_extents = list(value)?,
            ("swizzle", value) => map.swizzle = number(value)?,
            ("extents", value) => map.extents = list(value)?,
            ("strides", value) => map.strides = list(value)?,
            ("base", value) => {
                let (pointer, offset) = value.split_once('+').unwrap_or((value, "0"));
                let buffer = arguments::buffer_named(kernel, pointer).map(address::of_buffer).map(address::split);
                let Some((Region::Buffer(buffer), _)) = buffer else {
                    bail!("`{}` has no pointer parameter `{pointer}`", kernel.name)
                };
                map.base = Some((buffer, number::<i64>(offset)? as u64));
            }
            (name, _) => bail!("`{name}` is not one of bits, box, swizzle, extents, strides and base"),
        }
    }
    check(&map).map(|()| map)
}

/// The symbol of a variable or of a parameter's copy, or the name of a parameter.
fn holder(kernel: &Kernel, name: &str) -> Result<String> {
    let by_symbol = kernel.objects.iter().find(|object| object.symbol == name);
    let object = by_symbol.or_else(|| kernel.objects.iter().find(|object| object.name == name));
    let parameter = || kernel.params.iter().find(|param| param.name == name).map(|param| param.name.clone());
    let found = object.map(|object| object.symbol.clone()).or_else(parameter);
    found.ok_or_else(|| anyhow!("`{}` has no parameter or variable `{name}`", kernel.name))
}

fn check(map: &TensorMap<u64>) -> Result<()> {
    let rank = map.box_extents.len();
    ensure!((1..=64).contains(&map.element_bits), "`bits` must give an element's size, from 1 to 64");
    ensure!((1..=MAX_RANK).contains(&rank), "`box` must give from 1 to {MAX_RANK} extents, as in box=64x128");
    ensure!(
        map.box_extents.iter().all(|&extent| extent <= MAX_BOX_EXTENT),
        "no extent of a box is above {MAX_BOX_EXTENT}"
    );
    ensure!([0, 32, 64, 128].contains(&map.swizzle), "`swizzle` is 0, 32, 64 or 128 bytes");
    ensure!([0, rank].contains(&map.extents.len()), "`extents` must have one value for each axis of the box");
    ensure!([0, rank - 1].contains(&map.strides.len()), "`strides` must have one value for each axis but the first");
    Ok(())
}

fn number<T: std::str::FromStr>(text: &str) -> Result<T> {
    text.parse().ok().with_context(|| format!("`{text}` is not a whole number that fits"))
}
