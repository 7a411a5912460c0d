//! The contents of memory in a counterexample, as text in both directions: `in[3]:i32=5,scale[0]:f32=0.5`.

use anyhow::{Result, anyhow};
use cufix_ir::{Kernel, ObjectId, Space, Ty, address};
use cufix_prove::verify::{Array, Element};

use crate::project::arguments;

const NONE: &str = "zeros";
const TYPES: [(&str, Ty); 8] = [
    ("i8", Ty::Int(8)),
    ("i16", Ty::Int(16)),
    ("i32", Ty::I32),
    ("i64", Ty::I64),
    ("f16", Ty::F16),
    ("bf16", Ty::BF16),
    ("f32", Ty::F32),
    ("f64", Ty::F64),
];
const MAX_LISTED: usize = 12;

pub fn number(ty: Ty, bits: u64) -> String {
    match ty {
        Ty::F64 => ty.to_float(bits).to_string(),
        _ if ty.is_float() => (ty.to_float(bits) as f32).to_string(),
        Ty::Int(2..) => ty.signed(bits).to_string(),
        _ => bits.to_string(),
    }
}

/// `None` if the kernel does not have the variable.
pub fn address_of(kernel: &Kernel, element: &Element) -> Option<u64> {
    let start = match &element.array {
        Array::Buffer(id) => address::of_buffer(*id),
        Array::Variable(symbol) => {
            let (id, object) = (0..).map(ObjectId).zip(&kernel.objects).find(|(_, it)| it.symbol == *symbol)?;
            address::of_object(id, object.space)
        }
    };
    Some(start.wrapping_add_signed(element.offset))
}

pub fn name(kernel: &Kernel, Element { array, offset, ty, .. }: &Element) -> String {
    let array = match array {
        Array::Buffer(id) => arguments::name(kernel, id.0 as usize),
        Array::Variable(symbol) => {
            kernel.objects.iter().find(|it| it.symbol == *symbol).map_or(symbol, |it| &it.name).clone()
        }
    };
    format!("{array}[{}]", offset.div_euclid(ty.bytes().into()))
}

pub fn summary(kernel: &Kernel, elements: &[Element]) -> String {
    let listed =
        elements.iter().take(MAX_LISTED).map(|it| format!("{} = {}, ", name(kernel, it), number(it.ty, it.bits)));
    match elements.len() {
        0 => "every element is 0".to_owned(),
        count if count > MAX_LISTED => listed.collect::<String>() + "and more, which the replay lists",
        _ => listed.collect::<String>() + "the rest 0",
    }
}

pub fn show(kernel: &Kernel, elements: &[Element]) -> String {
    let each = elements.iter().map(|it| {
        let ty = TYPES.iter().find(|(_, ty)| ty.bytes() == it.ty.bytes() && (*ty == it.ty || !it.ty.is_float()));
        format!("{}:{}={}", name(kernel, it), ty.map_or("", |(name, _)| name), number(it.ty, it.bits))
    });
    Some(each.collect::<Vec<_>>().join(",")).filter(|text| !text.is_empty()).unwrap_or_else(|| NONE.to_owned())
}

pub fn parse(kernel: &Kernel, text: &str) -> Result<Vec<Element>> {
    let element = |text: &str| {
        let (place, value) = text.split_once('=')?;
        let (place, ty) = place.rsplit_once("]:")?;
        let ((name, index), &(_, ty)) = (place.rsplit_once('[')?, TYPES.iter().find(|(name, _)| *name == ty)?);
        let variable =
            kernel.objects.iter().find(|it| it.name == name && matches!(it.space, Space::Global | Space::Constant));
        let array = arguments::buffer_named(kernel, name).filter(|id| id.0 < 0x1000).map(Array::Buffer);
        let array = array.or(variable.map(|object| Array::Variable(object.symbol.clone())))?;
        let offset = index.parse::<i64>().ok()?.checked_mul(ty.bytes().into())?;
        let bits = if ty.is_float() {
            ty.nearest(value.parse().ok()?)
        } else {
            value.parse::<i128>().ok()? as u64 & ty.mask()
        };
        (offset.unsigned_abs() < Element::FARTHEST).then_some(Element { array, offset, ty, bits })
    };
    let each = text.split(',').map(str::trim).filter(|_| text != NONE).map(|text| {
        element(text)
            .ok_or_else(|| anyhow!("--input: `{text}` is no element of `{}`, as in `in[3]:i32=5`", kernel.name))
    });
    each.collect()
}
