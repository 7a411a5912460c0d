//! The state of one kernel's lowering. The files beside this add a method for each kind of construct.

use std::collections::BTreeSet;

use cufix_ir::{
    BlockId, Frame, Kernel, Location, Object, ObjectId, Operand, Param, Reg, Space, SpanId, Spans, Ty, Unmodelled,
    address,
};
use rustc_hash::FxHashMap;

use super::builder::Builder;
use super::prepare::Prepared;
use crate::compile::source_map::SourceMap;
use crate::llvm::{DebugLocation, Layout, Type, Value};

/// One expansion of a function.
pub struct Expansion {
    pub function: Value,
    pub site: Option<SpanId>,
    pub values: FxHashMap<Value, Vec<Operand>>,
    pub blocks: FxHashMap<Value, BlockId>,
    pub entry: BlockId,
    /// The parameters, then which call is being served: 0 for the outermost.
    pub inputs: Vec<Reg>,
    pub exit: BlockId,
    pub results: Vec<Reg>,
    /// For each recursive call, the block that ends in it and the block that it returns to.
    pub recursions: Vec<(BlockId, BlockId)>,
}

/// A PTX register that outlives the `asm` statement that declares it.
#[derive(Clone)]
pub struct LastingRegister {
    pub name: String,
    pub ty: Ty,
    /// Of the private variable that holds it between statements.
    pub address: u64,
}

pub struct Lowering<'a> {
    pub module: &'a Prepared,
    pub layout: Layout,
    pub map: &'a SourceMap<'a>,
    pub out: Builder,
    pub spans: Spans,
    pub span_ids: FxHashMap<(DebugLocation, Option<SpanId>), SpanId>,
    pub params: Vec<Param>,
    pub param_values: Vec<Operand>,
    pub objects: Vec<Object>,
    pub globals: FxHashMap<Value, u64>,
    /// The fields of structs passed by value, by their address in the kernel's private copy.
    pub param_fields: FxHashMap<u64, (Ty, Operand)>,
    /// The calls that are being expanded, the kernel first.
    pub calls: Vec<Expansion>,
    pub undefined_calls: BTreeSet<String>,
    /// Another kernel launches this one, so its own launches are not followed.
    pub is_child: bool,
    pub children: Vec<(Value, Kernel)>,
    /// The branches that test whether a loop's body is run.
    pub loop_tests: BTreeSet<SpanId>,
    /// The PTX registers that earlier `asm` statements declared, by scope, the outermost first.
    pub ptx_scopes: Vec<Vec<LastingRegister>>,
}

impl<'a> Lowering<'a> {
    pub fn new(module: &'a Prepared, map: &'a SourceMap, location: Location, is_child: bool) -> Lowering<'a> {
        let mut spans = Spans::default();
        let start = spans.push(Frame { location, is_user: true, caller: None });
        let mut out = Builder::new(start);
        out.has_pairs = module.has_pairs;
        Lowering {
            module,
            layout: module.layout,
            map,
            out,
            spans,
            span_ids: FxHashMap::default(),
            params: Vec::new(),
            param_values: Vec::new(),
            objects: Vec::new(),
            globals: FxHashMap::default(),
            param_fields: FxHashMap::default(),
            calls: Vec::new(),
            undefined_calls: BTreeSet::new(),
            is_child,
            children: Vec::new(),
            loop_tests: BTreeSet::new(),
            ptx_scopes: vec![Vec::new()],
        }
    }

    /// The address of a new private variable.
    pub fn local(&mut self, name: String, ty: Type, count: u64) -> u64 {
        self.add_object(Object::unnamed(&name, Space::Local, Some(self.layout.size(ty) * count)))
    }

    pub fn add_object(&mut self, object: Object) -> u64 {
        let (id, space) = (ObjectId(self.objects.len() as u32), object.space);
        if space == Space::Shared && id.0 >= address::SHARED_WINDOWS {
            self.out.unsupported(Unmodelled::TooManySharedVariables);
        }
        self.objects.push(object);
        address::of_object(id, space)
    }

    /// `caller` is the span of the call that cufix, and not LLVM, expanded this code at.
    pub fn span(&mut self, at: DebugLocation, caller: Option<SpanId>) -> SpanId {
        if let Some(&known) = self.span_ids.get(&(at, caller)) {
            return known;
        }
        let outer = at.inlined_at().map(|call| self.span(call, caller)).or(caller);
        let (location, is_user) = self.map.location(&at.file(), at.line(), at.column());
        let id = self.spans.push(Frame { location, is_user, caller: outer });
        self.span_ids.insert((at, caller), id);
        id
    }
}
