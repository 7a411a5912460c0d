//! The functions of PyTorch that the slicer knows, by their mangled names.

use cufix_ir::Expr;

use crate::names;

const FROM_SIZES: [&str; 6] = ["empty", "zeros", "ones", "full", "rand", "randn"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TensorCall {
    Size,
    Stride,
    Numel,
    Rank,
    Data,
    /// Gives a new tensor, of the sizes that start at this argument.
    Fresh(usize),
    /// Gives a new tensor of the shape of another.
    FreshLike,
    /// Gives the tensor or a copy of it.
    Contiguous,
    DeviceProperties,
}

/// What is known of a tensor that the host code made.
#[derive(Clone)]
pub enum Shape {
    Listed(Vec<Expr>),
    Like(Expr),
}

pub fn is_from_torch(symbol: &str) -> bool {
    ["_ZN2at", "_ZNK2at", "_ZN3c10", "_ZNK3c10", "_ZN5torch"].iter().any(|start| symbol.starts_with(start))
}

/// One bit for each argument that a function of torch's may write through.
///
/// Its operators take tensors by constant reference, and give their result through the first argument.
pub fn written_arguments(symbol: &str) -> u8 {
    match classify(symbol) {
        Some(call) => matches!(call, TensorCall::Fresh(_) | TensorCall::FreshLike | TensorCall::Contiguous).into(),
        None if symbol.starts_with("_ZN2at4_ops") => 1,
        None => !0,
    }
}

/// Whether an operator changes the sizes or the strides of a tensor that it is handed.
pub fn reshapes(symbol: &str) -> bool {
    const IN_PLACE: &str = "resize_ resize_as_ squeeze_ squeeze__dim squeeze__dims unsqueeze_ transpose_ t_ swapaxes_ \
        swapdims_ as_strided_ set_ set_data set__source_Tensor set__source_Storage set__source_Storage_storage_offset \
        set__source_Tensor_storage_offset";
    let Some(rest) = symbol.strip_prefix("_ZN2at4_ops") else { return false };
    let name = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let operator = rest[..rest.len() - name.len()].parse().ok().and_then(|length: usize| name.get(..length));
    // An `out` overload resizes its result.
    operator.is_some_and(|operator| operator.ends_with("_out") || IN_PLACE.split(' ').any(|it| it == operator))
}

pub fn classify(symbol: &str) -> Option<TensorCall> {
    let name = is_from_torch(symbol).then(|| names::readable(symbol))?;
    let (owner, function) = name.split('<').next()?.rsplit_once("::")?;
    // Other overloads take symbolic sizes, or names for the dimensions.
    let has_sizes = symbol.contains("ArrayRefIlEE");
    let is_maker = |name: Option<&str>| name.is_some_and(|name| FROM_SIZES.contains(&name));
    Some(match (owner, function) {
        ("at::TensorBase" | "at::Tensor", "size") if symbol.ends_with("El") => TensorCall::Size,
        ("at::TensorBase" | "at::Tensor", "stride") if symbol.ends_with("El") => TensorCall::Stride,
        ("at::TensorBase", "numel") => TensorCall::Numel,
        ("at::TensorBase", "dim" | "ndimension") => TensorCall::Rank,
        ("at::TensorBase" | "at::Tensor", "data" | "data_ptr" | "mutable_data_ptr" | "const_data_ptr") => {
            TensorCall::Data
        }
        ("at" | "torch", _) if has_sizes && FROM_SIZES.contains(&function) => TensorCall::Fresh(1),
        ("at::Tensor", _) if has_sizes && is_maker(function.strip_prefix("new_")) => TensorCall::Fresh(2),
        ("at" | "torch", _) if is_maker(function.strip_suffix("_like")) => TensorCall::FreshLike,
        ("at::Tensor", "clone") => TensorCall::FreshLike,
        ("at::Tensor", "contiguous") => TensorCall::Contiguous,
        ("at::cuda", "getCurrentDeviceProperties" | "getDeviceProperties") => TensorCall::DeviceProperties,
        _ => return None,
    })
}
