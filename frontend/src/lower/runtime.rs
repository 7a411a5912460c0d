//! The C library and the CUDA device runtime, each function by its exact name.

use cufix_ir::address::{self, Region};
use cufix_ir::{Math, Object, Op, Operand, SiteId, Space, Strength, Terminator, Ty, Unmodelled, Varies};

use super::calls::External;
use super::libdevice;
use super::lowering::Lowering;
use crate::llvm::Value;

/// The most that a kernel's parameters can take up in a launch from the device.
const PARAMETER_BUFFER: u64 = 4096;

/// `Malloc` for `cudaMalloc`, and for the names that the runtime's headers forward it to.
fn device_runtime_name(symbol: &str) -> Option<&str> {
    let name = symbol.strip_prefix("__cudaCDP2").or_else(|| symbol.strip_prefix("cuda"))?;
    Some(name.strip_suffix("_ptsz").unwrap_or(name))
}

impl Lowering<'_> {
    /// `None` for a function that is not known.
    pub(super) fn runtime(&mut self, inst: Value, call: &External) -> Option<Vec<Operand>> {
        let first = call.arg(0);
        match call.name.as_str() {
            "__cufix_site" => self.out.effect(Op::Site(SiteId(first.constant()? as u32)), &[]),
            "__cufix_left_out" => self.out.unsupported(Unmodelled::CompileError),
            "__assertfail" | "__cxa_pure_virtual" | "abort" | "exit" => self.out.end(Terminator::Trap),
            "malloc" | "_Znwm" | "_Znam" | "__nv_aligned_device_malloc_impl" => {
                return Some(vec![self.out.value(Op::Malloc, Ty::Ptr, &[first])]);
            }
            "free" | "_ZdlPv" | "_ZdaPv" | "_ZdlPvm" | "_ZdaPvm" => self.out.effect(Op::Free, &[first]),
            "vprintf" => {
                match self.may_print_strings(first) {
                    true => self.out.effect(Op::Print { strings: true }, &[call.arg(1)]),
                    false => self.out.effect(Op::Print { strings: false }, &[]),
                }
                return Some(vec![self.out.unspecified(Varies::ByThread, call.result(), Operand::Const(0))]);
            }
            "__nvvm_reflect" => return Some(vec![self.out.unspecified(Varies::ByLaunch, Ty::I32, Operand::Const(0))]),
            "memcpy" | "memmove" => return Some(self.copy(call)),
            "memset" => return Some(self.set(call)),
            "__nv_cvta_generic_to_shared_impl"
            | "__nv_cvta_shared_to_generic_impl"
            | "__nv_cvta_generic_to_global_impl"
            | "__nv_cvta_global_to_generic_impl"
            | "__nvvm_get_smem_pointer"
            | "__nv_associate_access_property_impl" => return Some(vec![self.out.fit(first, call.result())]),
            "__nv_bswap16_impl" | "__nv_bswap32_impl" | "__nv_bswap64_impl" => {
                return Some(vec![self.out.math(Math::SwapBytes, call.result(), &[first])]);
            }
            name if name.starts_with("__cufix_wavefront_") => return self.wavefront(call),
            name if libdevice::has(name) => return Some(self.library(call)),
            name => return self.device_runtime(device_runtime_name(name)?, inst, call),
        }
        Some(Vec::new())
    }

    fn may_print_strings(&self, format: Operand) -> bool {
        let text = || {
            let (Region::Object(id), 0) = address::split(format.constant()?) else { return None };
            self.objects.get(id.0 as usize).filter(|object| object.is_final)?.initial.as_ref()
        };
        let is_conversion = |letter: &&u8| letter.is_ascii_alphabetic() && !b"hlLzjt".contains(letter);
        text().is_none_or(|text| {
            text.split(|&byte| byte == b'%').skip(1).any(|rest| rest.iter().find(is_conversion) == Some(&b's'))
        })
    }

    fn device_runtime(&mut self, name: &str, inst: Value, call: &External) -> Option<Vec<Operand>> {
        let mut hand_back = |ty: Ty| {
            let value = self.out.unspecified(Varies::ByThread, ty, Operand::Const(1));
            self.out.effect(Op::Store(ty, Strength::Plain), &[call.arg(0), value]);
        };
        match name {
            "GetLastError" | "PeekAtLastError" | "GetErrorString" | "GetErrorName" => {}
            "GetDevice"
            | "GetDeviceCount"
            | "DeviceGetAttribute"
            | "DeviceGetCacheConfig"
            | "DeviceGetSharedMemConfig"
            | "RuntimeGetVersion"
            | "OccupancyMaxActiveBlocksPerMultiprocessor"
            | "OccupancyMaxActiveBlocksPerMultiprocessorWithFlags" => hand_back(Ty::I32),
            "DeviceGetLimit" | "StreamCreateWithFlags" | "EventCreateWithFlags" => hand_back(Ty::I64),
            "Malloc" => {
                let allocation = self.out.value(Op::Malloc, Ty::Ptr, &[call.arg(1)]);
                self.out.effect(Op::Store(Ty::Ptr, Strength::Plain), &[call.arg(0), allocation]);
            }
            "Free" => self.out.effect(Op::Free, &[call.arg(0)]),
            "GetParameterBuffer" | "GetParameterBufferV2" => {
                let buffer = Object::unnamed("parameter buffer", Space::Local, Some(PARAMETER_BUFFER));
                return Some(vec![Operand::Const(self.add_object(buffer))]);
            }
            "LaunchDevice" => self.launch(inst, call),
            "LaunchDeviceV2"
            | "DeviceSynchronize"
            | "StreamWaitEvent"
            | "StreamDestroy"
            | "EventRecord"
            | "EventRecordWithFlags"
            | "EventDestroy"
            | "MemcpyAsync"
            | "Memcpy2DAsync"
            | "Memcpy3DAsync"
            | "MemsetAsync"
            | "Memset2DAsync"
            | "Memset3DAsync"
            | "GraphLaunch"
            | "GraphSetConditional" => {
                self.out.effect(Op::Launch(None), &[]);
            }
            _ => return None,
        }
        let results = call.results.iter().map(|&ty| self.out.unspecified(Varies::ByThread, ty, Operand::Const(0)));
        Some(results.collect())
    }

    /// `cudaLaunchDevice(kernel, parameters, grid, block, shared bytes, stream)`
    fn launch(&mut self, inst: Value, call: &External) {
        let named = inst.arguments().first().copied().filter(|it| it.is_function() && !it.is_declaration());
        let by_pointer = call.types == [Ty::Ptr, Ty::Ptr, Ty::Ptr, Ty::Ptr, Ty::I32, Ty::Ptr];
        let Some((function, child)) = named.filter(|_| by_pointer).and_then(|it| Some((it, self.child(it)?))) else {
            return self.out.effect(Op::Launch(None), &[]);
        };
        let (mut starts, mut end) = (Vec::new(), 0u64);
        for (index, param) in function.params().into_iter().enumerate() {
            let ty = function.by_value_type(index).unwrap_or(param.ty());
            starts.push(end.next_multiple_of(self.layout.alignment(ty)));
            end = starts[index] + self.layout.size(ty);
        }
        let mut load = |base: Operand, offset: u64, ty: Ty| {
            let address = self.out.offset(base, offset);
            self.out.value(Op::Load(ty, Strength::Plain), ty, &[address])
        };
        let mut args = Vec::from_iter((0..6).map(|at| load(call.arg(2 + at / 3), 4 * (at as u64 % 3), Ty::I32)));
        args.extend([call.arg(4), call.arg(5)]);
        for param in &self.children[child].1.params {
            args.push(load(call.arg(1), starts[param.position.0] + param.position.1, param.ty));
        }
        self.out.effect(Op::Launch(Some(child)), &args);
    }
}
