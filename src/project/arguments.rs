//! Kernel arguments as text, in both directions.

use anyhow::{Result, anyhow};
use cufix_ir::address::{self, BufferId, Region};
use cufix_ir::flow::Flow;
use cufix_ir::{Kernel, Op, TensorMap, Ty};

const TENSOR_MAP_BYTES: i64 = 128;

/// The name that `--arg` takes. A parameter with no name of its own goes by its index.
pub fn name(kernel: &Kernel, index: usize) -> String {
    let own = kernel.params.get(index).map(|param| &param.name).filter(|name| {
        !name.is_empty() && !name.contains(['=', '+']) && kernel.params.iter().filter(|p| p.name == **name).count() == 1
    });
    own.cloned().unwrap_or_else(|| format!("@{index}"))
}

/// The variable, or the parameter that points at the buffer.
pub fn region_name(kernel: &Kernel, region: Region) -> Option<String> {
    match region {
        Region::Object(id) => Some(kernel.object(id).name.clone()),
        Region::Buffer(id) if (id.0 as usize) < kernel.params.len() => Some(name(kernel, id.0 as usize)),
        Region::Buffer(_) | Region::Nowhere => None,
    }
}

pub fn index_of(kernel: &Kernel, wanted: &str) -> Option<usize> {
    (0..kernel.params.len()).find(|&index| name(kernel, index) == wanted || format!("@{index}") == wanted)
}

pub fn require(kernel: &Kernel, wanted: &str) -> Result<usize> {
    index_of(kernel, wanted).ok_or_else(|| {
        let names: Vec<String> = (0..kernel.params.len()).map(|index| name(kernel, index)).collect();
        let has = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        anyhow!("`{}` has no parameter `{wanted}`; it has {has}", kernel.name)
    })
}

/// Which parameters the kernel's code reads, but for the words of its tensor maps, which mean nothing one by one.
pub fn used<T>(kernel: &Kernel, maps: &[TensorMap<T>]) -> Vec<bool> {
    let (mut used, flow) = (vec![false; kernel.params.len()], Flow::new(kernel));
    let is_in_map = |address: u64| {
        let (Region::Object(id), offset) = address::split(address) else { return false };
        let holds = |map: &TensorMap<T>| (0..TENSOR_MAP_BYTES).contains(&(offset - map.offset as i64));
        maps.iter().any(|map| kernel.objects.get(id.0 as usize).is_some_and(|it| it.symbol == map.holder) && holds(map))
    };
    for (_, inst) in kernel.insts() {
        if let Op::Param(index) = inst.op {
            used[index] = true;
        } else if matches!(inst.op, Op::Store(..))
            && inst.args[0].constant().is_some_and(is_in_map)
            && let Some(&Op::Param(index)) = flow.definition(inst.args[1]).map(|(_, word)| &word.op)
        {
            used[index] = false;
        }
    }
    used
}

/// What a pointer parameter holds unless the launch says otherwise.
pub fn own_buffer(index: usize) -> u64 {
    address::of_buffer(BufferId(index as u32))
}

/// Text that [`parse`] turns back into the same bits.
pub fn show(kernel: &Kernel, index: usize, value: u64) -> String {
    let ty = kernel.params[index].ty;
    let plain = match ty {
        Ty::Ptr => show_pointer(kernel, value),
        Ty::BOOL => (value != 0).to_string(),
        Ty::Int(_) => return ty.signed(value).to_string(),
        Ty::F64 => format!("{:?}", ty.to_float(value)),
        _ => format!("{:?}", ty.to_float(value) as f32),
    };
    if parse(kernel, index, &plain).is_ok_and(|read| read == value) { plain } else { format!("{value:#x}") }
}

fn show_pointer(kernel: &Kernel, value: u64) -> String {
    match address::split(value) {
        (Region::Buffer(buffer), 0) => name(kernel, buffer.0 as usize),
        (Region::Buffer(buffer), offset) => format!("{}+{offset}", name(kernel, buffer.0 as usize)),
        _ => {
            let function = (0..kernel.functions.len()).find(|&index| address::of_function(index) == value);
            function.map_or("null", |index| &kernel.functions[index]).to_owned()
        }
    }
}

/// A number in hexadecimal gives the bits, whatever the type.
pub fn parse(kernel: &Kernel, index: usize, text: &str) -> Result<u64> {
    let ty = kernel.params[index].ty;
    let bits = text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
    let (value, expected) = match ty {
        Ty::Ptr => (parse_pointer(kernel, text), "`null`, a pointer parameter, or POINTER+BYTES".to_owned()),
        Ty::BOOL => (parse_integer(ty, text), "`true` or `false`".to_owned()),
        Ty::Int(bits) => (parse_integer(ty, text), format!("a whole number of {bits} bits")),
        _ => (text.parse().ok().map(|value| ty.nearest(value)), "a number".to_owned()),
    };
    let value = bits.filter(|&bits| bits <= ty.mask()).or(value);
    value.ok_or_else(|| anyhow!("`{}` of `{}` takes {expected}, not `{text}`", name(kernel, index), kernel.name))
}

fn parse_integer(ty: Ty, text: &str) -> Option<u64> {
    let value: i128 = text.parse().ok().or_else(|| text.parse::<bool>().ok().map(i128::from))?;
    let fits = -(1 << (ty.bits() - 1)) <= value && value <= ty.mask().into();
    fits.then_some(value as u64 & ty.mask())
}

fn parse_pointer(kernel: &Kernel, text: &str) -> Option<u64> {
    if matches!(text, "null" | "nullptr" | "NULL" | "0") {
        return Some(0);
    }
    if let Some(function) = kernel.functions.iter().position(|function| function == text) {
        return Some(address::of_function(function));
    }
    let (base, offset) = text.split_once('+').unwrap_or((text, "0"));
    let buffer = buffer_named(kernel, base.trim())?;
    let value = address::of_buffer(buffer).checked_add_signed(offset.trim().parse().ok()?)?;
    (address::split(value).0 == Region::Buffer(buffer)).then_some(value)
}

/// The buffer of a pointer parameter, or with `@N` any buffer of the launch.
pub fn buffer_named(kernel: &Kernel, text: &str) -> Option<BufferId> {
    let parameter = index_of(kernel, text).filter(|&index| kernel.params[index].ty == Ty::Ptr);
    parameter.map(|index| index as u32).or_else(|| text.strip_prefix('@')?.parse().ok()).map(BufferId)
}
