//! Names, types and expressions in Dafny.
//!
//! An integer is its signed value, and an operation that may leave its type is wrapped. A name from the source ends in
//! `_` and no other does, so none is a keyword or clashes with a generated one.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::address::Region;
use cufix_ir::{ArgFact, Compare, Pure, Reg, Space, Special, Ty};
use cufix_rewrite::contract::Scalar;

use super::intervals::Program;
use super::lower::Lowered;
use super::unsupported::Unsupported;
use crate::exec::{BLOCK_LIMITS, GRID_LIMITS};
use crate::verify::spec::tree::Spec;

pub const AXES: [&str; 3] = ["X", "Y", "Z"];

pub type Printed<T = String> = Result<T, Unsupported>;

/// An expression that can be an operand as it stands, with the least and the greatest value of an integer.
#[derive(Clone)]
pub struct Text {
    pub code: String,
    pub range: (i128, i128),
}

impl Text {
    pub fn of_type(code: String, ty: Ty) -> Text {
        Text { code, range: range_of(ty) }
    }

    pub fn number(value: i128) -> Text {
        Text { code: if value < 0 { format!("({value})") } else { value.to_string() }, range: (value, value) }
    }

    /// Without parentheses round the whole.
    pub fn bare(&self) -> &str {
        // Every operand that starts with a parenthesis ends with its partner.
        self.code.strip_prefix('(').and_then(|it| it.strip_suffix(')')).unwrap_or(&self.code)
    }
}

pub fn range_of(ty: Ty) -> (i128, i128) {
    (-(1 << (ty.bits() - 1)), (1 << (ty.bits() - 1)) - 1)
}

/// The function of a `sum`, while its body is printed. What does not depend on the index is passed in, so that sums of
/// one shape share a function.
struct Sum {
    depth: usize,
    /// Each with its type.
    arguments: Vec<(String, String)>,
}

pub struct Printer<'a> {
    pub lowered: &'a Lowered<'a>,
    pub program: &'a Program,
    /// The types and functions that have been used.
    pub declarations: BTreeSet<String>,
    /// Another thread than the running one, whose variables are then looked up.
    pub other_thread: Option<&'static str>,
    /// The names to print in place of others.
    pub renamed: BTreeMap<String, String>,
    /// The type of the variable of each range round the expression, outermost first.
    pub bound: Vec<Scalar>,
    array_names: BTreeMap<Region, String>,
    variable_names: Vec<String>,
    sums: Vec<Sum>,
    sum_functions: Vec<String>,
}

impl<'a> Printer<'a> {
    pub fn new(lowered: &'a Lowered<'a>, program: &'a Program) -> Printer<'a> {
        let mut taken = BTreeSet::new();
        let mut name = |source: &str| {
            let prefix = if source.starts_with(|it: char| it.is_ascii_alphabetic()) { "" } else { "v" };
            let mut name = format!("{prefix}{}_", source.replace(|it: char| !it.is_ascii_alphanumeric(), "_"));
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            name
        };
        Printer {
            array_names: lowered.memory.arrays.iter().map(|(&region, array)| (region, name(array.name))).collect(),
            variable_names: lowered.facts.vars.iter().map(|var| name(&var.name)).collect(),
            lowered,
            program,
            declarations: BTreeSet::new(),
            other_thread: None,
            renamed: BTreeMap::new(),
            bound: Vec::new(),
            sums: Vec::new(),
            sum_functions: Vec::new(),
        }
    }

    pub fn ty(&mut self, ty: Ty) -> String {
        let (low, high) = range_of(ty);
        match ty {
            Ty::BOOL => return "bool".to_owned(),
            Ty::Ptr => return "int".to_owned(),
            Ty::Int(_) => self.declarations.insert(format!("type {ty} = x: int | {low} <= x <= {high}")),
            _ => return "real".to_owned(),
        };
        ty.to_string()
    }

    /// A value for every index, by the usual axioms. Dafny's own maps send Z3 into a matching loop.
    pub fn array_type(&mut self, element: Ty) -> String {
        let ty = self.ty(element);
        let stored = format!("Set_{ty}(m, i, v)");
        self.declarations.insert(format!(
            "type Array_{ty}(0)\n\
             function method Get_{ty}(m: Array_{ty}, i: int): {ty}\n\
             function method Set_{ty}(m: Array_{ty}, i: int, v: {ty}): Array_{ty}\n  \
             ensures Get_{ty}({stored}, i) == v\n  \
             ensures forall j {{:trigger Get_{ty}({stored}, j)}} :: j != i ==> Get_{ty}({stored}, j) == Get_{ty}(m, j)"
        ));
        format!("Array_{ty}")
    }

    pub fn get(&mut self, array: &str, element: Ty, index: &str) -> String {
        format!("Get_{}({array}, {index})", self.ty(element))
    }

    /// A statement.
    pub fn set(&mut self, array: &str, element: Ty, index: &str, value: &str) -> String {
        format!("{array} := Set_{}({array}, {index}, {value});", self.ty(element))
    }

    /// One thread's value of a carried variable.
    pub fn kept(&mut self, reg: Reg, thread: &str) -> String {
        self.get(&self.current(self.of_threads(reg)), self.lowered.types[reg.index()], thread)
    }

    pub fn array(&self, region: Region) -> String {
        self.array_names[&region].clone()
    }

    pub fn variable(&self, reg: Reg) -> String {
        match self.lowered.launch_variable(reg) {
            Some(index) => self.variable_names[index].clone(),
            None if self.program.returned == Some(reg) => "returned".to_owned(),
            None => format!("r{}", reg.0),
        }
    }

    /// The array of each thread's value of a carried variable.
    pub fn of_threads(&self, reg: Reg) -> String {
        self.variable(reg) + "All"
    }

    fn current(&self, name: String) -> String {
        self.renamed.get(&name).cloned().unwrap_or(name)
    }

    pub fn condition(&mut self, spec: &Spec) -> Printed {
        Ok(self.value(spec, Ty::BOOL)?.bare().to_owned())
    }

    pub fn value(&mut self, spec: &Spec, ty: Ty) -> Printed<Text> {
        if let Some(Sum { depth, .. }) = self.sums.last()
            && ty != Ty::Ptr
            && !matches!(spec, Spec::Bits(_))
            && !spec.parts().iter().any(|part| matches!(part, Spec::Bound(own) if own >= depth))
        {
            let name = self.ty(ty);
            return Ok(Text::of_type(self.pass_in(name, |outer| Ok(outer.value(spec, ty)?.bare().to_owned()))?, ty));
        }
        let code = match spec {
            _ if ty == Ty::Ptr && !matches!(spec, Spec::Register(_)) => return self.offset(spec),
            Spec::Bits(bits) => return constant(*bits, ty),
            Spec::Param(_) => return Err(Unsupported::Pointer),
            Spec::Special(special) => return self.special(*special),
            Spec::Register(reg) => {
                if ty.is_float() != self.lowered.types[reg.index()].is_float() {
                    return Err(Unsupported::Value);
                }
                let code = match self.other_thread.filter(|_| self.program.carried.contains(reg)) {
                    Some(thread) => self.kept(*reg, thread),
                    None => self.variable(*reg),
                };
                let kind = self.ty(ty);
                if self.sums.is_empty() { code } else { self.pass_in(kind, |_| Ok(code))? }
            }
            Spec::Bound(depth) => {
                let is_summed = self.sums.last().is_some_and(|sum| sum.depth == *depth);
                let code = if is_summed { "k".to_owned() } else { format!("i{depth}") };
                if is_summed && !self.bound[*depth].is_signed {
                    return Ok(self.wrapped(Text { code, range: (0, i128::MAX) }, ty));
                }
                code
            }
            Spec::Load(_, own, _) if *own != ty && (own.is_float() || ty.is_float()) => return Err(Unsupported::Value),
            Spec::Load(address, own, is_old) => {
                let array = self.contents(self.lowered.memory.region(address)?, *is_old)?;
                let index = self.index(address)?;
                self.get(&array, *own, &index)
            }
            Spec::Op(Pure::Cmp(how, Ty::Ptr), args) => return self.compare_pointers(*how, args),
            // The IR has no instruction that reads the bits of one type as another.
            Spec::Op(op, _) if op.result().is_float() != ty.is_float() || op.result() == Ty::Ptr => {
                return Err(Unsupported::Value);
            }
            Spec::Op(op, args) => return self.operation(*op, args),
            Spec::Over(index, Ty::BOOL, parts) => {
                let range = self.range(*index, parts)?;
                self.bound.push(*index);
                let body = self.value(&parts[2], Ty::BOOL)?;
                self.bound.pop();
                format!("({range} ==> {})", body.code)
            }
            Spec::Over(index, _, parts) => return self.sum(*index, ty, parts),
        };
        Ok(Text::of_type(code, ty))
    }

    /// The start of a `forall` over the next bound variable.
    pub fn range(&mut self, index: Scalar, parts: &[Spec; 3]) -> Printed {
        let ([from, to], name) = (self.ends(index, parts)?, format!("i{}", self.bound.len()));
        if index.is_signed {
            return Ok(format!("forall {name}: int :: {from} <= {name} < {to}"));
        }
        let (ty, value) = (self.ty(index.ty), self.unsigned(Text::of_type(name.clone(), index.ty), index.ty).code);
        Ok(format!("forall {name}: {ty} :: {from} <= {value} < {to}"))
    }

    /// Those of an unsigned range are natural numbers.
    fn ends(&mut self, index: Scalar, parts: &[Spec; 3]) -> Printed<[String; 2]> {
        let mut end = |spec| {
            let end = self.value(spec, index.ty)?;
            Ok(if index.is_signed { end } else { self.unsigned(end, index.ty) }.code)
        };
        Ok([end(&parts[0])?, end(&parts[1])?])
    }

    fn sum(&mut self, index: Scalar, ty: Ty, parts: &[Spec; 3]) -> Printed<Text> {
        let [from, to] = self.ends(index, parts)?;
        self.sums.push(Sum { depth: self.bound.len(), arguments: Vec::new() });
        self.bound.push(index);
        let term = self.value(&parts[2], ty)?.code;
        self.bound.pop();
        let arguments = self.sums.pop().map_or(Vec::new(), |sum| sum.arguments);
        let typed = String::from_iter(arguments.iter().enumerate().map(|(at, it)| format!(", p{at}: {}", it.1)));
        let passed = String::from_iter((0..arguments.len()).map(|at| format!(", p{at}")));
        let (total, zero) = if ty.is_float() { ("real", "0.0") } else { ("int", "0") };
        let definition = |name: &str| {
            format!(
                "function {name}(from: int, to: int{typed}): {total}\n  decreases to - from\n\
                 {{ if to <= from then {zero} else var k := to - 1; {name}(from, k{passed}) + {term} }}"
            )
        };
        let (shape, count) = (definition(""), self.sum_functions.len());
        let number = self.sum_functions.iter().position(|known| *known == shape).unwrap_or(count);
        self.sum_functions.extend((number == count).then_some(shape));
        self.declarations.insert(definition(&format!("Sum{number}")));
        let code =
            format!("Sum{number}({from}, {to}{})", String::from_iter(arguments.iter().map(|it| format!(", {}", it.0))));
        Ok(if ty.is_float() {
            Text::of_type(code, ty)
        } else {
            self.wrapped(Text { code, range: (i128::MIN, i128::MAX) }, ty)
        })
    }

    /// Makes a parameter of the innermost sum, whose argument `print` writes from outside that sum.
    fn pass_in(&mut self, ty: String, print: impl FnOnce(&mut Self) -> Printed) -> Printed {
        let Some(mut sum) = self.sums.pop() else { return print(self) };
        sum.arguments.push((print(self)?, ty));
        let name = format!("p{}", sum.arguments.len() - 1);
        self.sums.push(sum);
        Ok(name)
    }

    fn contents(&mut self, region: Region, is_old: bool) -> Printed {
        let array = &self.lowered.memory.arrays[&region];
        if !self.sums.is_empty() {
            let ty = self.array_type(array.ty);
            return self.pass_in(ty, |outer| outer.contents(region, is_old));
        }
        match array.space {
            Space::Shared | Space::Local if is_old => Err(Unsupported::Value),
            _ if is_old && array.is_written => Ok(self.array(region) + "old"),
            _ => Ok(self.current(self.array(region))),
        }
    }

    /// In elements, from the start of the array.
    pub fn offset(&mut self, address: &Spec) -> Printed<Text> {
        let (element, mut terms) = (self.lowered.memory.element(address)?, Vec::new());
        for (factor, spec, ty) in &element.parts {
            let value = self.value(spec, *ty)?.code;
            terms.push(if *factor == 1 { value } else { format!("{} * {value}", Text::number(*factor).code) });
        }
        terms.extend((element.constant != 0 || terms.is_empty()).then(|| Text::number(element.constant).code));
        Ok(Text::of_type(format!("({})", terms.join(" + ")), Ty::Ptr))
    }

    /// The threads' copies of a local array lie end to end.
    pub fn index(&mut self, address: &Spec) -> Printed {
        let (offset, array) =
            (self.offset(address)?, &self.lowered.memory.arrays[&self.lowered.memory.region(address)?]);
        if array.space != Space::Local {
            return Ok(offset.bare().to_owned());
        }
        let bytes = array.bytes.as_ref().and_then(|it| it.constant()).ok_or(Unsupported::Pointer)?;
        let thread = self.pass_in("int".to_owned(), |outer| Ok(outer.other_thread.unwrap_or("t").to_owned()))?;
        Ok(format!("{} * {thread} + {}", bytes / u64::from(array.ty.bytes()), offset.code))
    }

    fn compare_pointers(&mut self, how: Compare, args: &[Spec]) -> Printed<Text> {
        let (lowered, memory) = (self.lowered, &self.lowered.memory);
        let code = match (how, args) {
            (Compare::Eq | Compare::Ne, [Spec::Param(index), Spec::Bits(0)]) => {
                let ArgFact::Pointer(pointer) = &lowered.facts.args[*index] else { return Err(Unsupported::Pointer) };
                let is_present = self.value(&lowered.of_launch(&pointer.present), Ty::BOOL)?.code;
                if how == Compare::Ne { is_present } else { format!("(!{is_present})") }
            }
            _ if memory.region(&args[0])? != memory.region(&args[1])? => return Err(Unsupported::Pointer),
            _ => format!("({} {} {})", self.offset(&args[0])?.code, symbol(how), self.offset(&args[1])?.code),
        };
        Ok(Text::of_type(code, Ty::BOOL))
    }

    pub fn special(&mut self, special: Special) -> Printed<Text> {
        let facts = self.lowered.facts;
        let extent = |known: Option<u64>, name: &str, axis: usize, limits: [i128; 3]| match known {
            Some(extent) => Text::number(extent.into()),
            None => Text { code: format!("{name}{}", AXES[axis]), range: (1, limits[axis]) },
        };
        let block = [0, 1, 2].map(|axis| extent(facts.block[axis].constant(), "blockDim", axis, BLOCK_LIMITS));
        let grid = [0, 1, 2].map(|axis| extent(facts.grid[axis].constant(), "gridDim", axis, GRID_LIMITS));
        Ok(match special {
            Special::BlockDim(axis) => block[axis].clone(),
            Special::GridDim(axis) => grid[axis].clone(),
            Special::BlockIdx(axis) => {
                Text { code: format!("block{}", AXES[axis]), range: (0, grid[axis].range.1 - 1) }
            }
            Special::ThreadIdx(axis) => {
                let is_wide = |extent: &&Text| extent.range.1 > 1;
                let mut code = self.other_thread.unwrap_or("t").to_owned();
                for extent in block[..axis].iter().filter(is_wide) {
                    code = format!("({code} / {})", extent.code);
                }
                if block[axis + 1..].iter().any(|it| is_wide(&it)) {
                    code = format!("({code} % {})", block[axis].code);
                }
                Text { code, range: (0, block[axis].range.1 - 1) }
            }
            Special::DynamicSharedBytes | Special::ClusterDim(_) | Special::Clock => return Err(Unsupported::Value),
        })
    }

    /// How many a block has.
    pub fn threads(&mut self) -> Printed {
        let mut extents =
            (0..3).map(|axis| Ok(self.special(Special::BlockDim(axis))?.code)).collect::<Printed<Vec<_>>>()?;
        extents.retain(|extent| extent != "1");
        Ok(if extents.is_empty() { "1".to_owned() } else { extents.join(" * ") })
    }
}

pub fn symbol(how: Compare) -> &'static str {
    match how {
        Compare::Eq => "==",
        Compare::Ne => "!=",
        Compare::SLt | Compare::ULt => "<",
        Compare::SLe | Compare::ULe => "<=",
    }
}

pub fn constant(bits: u64, ty: Ty) -> Printed<Text> {
    /// Enough for any `double` to be exact.
    const DIGITS: usize = 1074;
    let code = match ty.to_float(bits) {
        _ if ty == Ty::BOOL => (bits != 0).to_string(),
        _ if !ty.is_float() => return Ok(Text::number(ty.signed(bits).into())),
        value if !value.is_finite() => return Err(Unsupported::Value),
        value => {
            let digits = format!("{:.DIGITS$}", value.abs());
            let digits = digits.trim_end_matches('0');
            let digits = if digits.ends_with('.') { format!("{digits}0") } else { digits.to_owned() };
            if value < 0.0 { format!("(-{digits})") } else { digits }
        }
    };
    Ok(Text::of_type(code, ty))
}
