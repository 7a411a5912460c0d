//! The CUDA runtime's streams, events, graphs and allocations. Every call succeeds.

use cufix_ir::streams::{Clock, Stream, StreamId, Touch, Work};

use super::access::name_of;
use super::memory::{Allocation, Blank, Kind};
use super::order::{self, UNKNOWN};
use super::state::{Call, Halt, Machine};
use super::value::{Word, locate};
use crate::host::program::Callee;
use crate::host::queries;
use crate::names;

/// A handle is one of these, plus an index.
pub const STREAMS: u64 = 1 << 24;
const EVENTS: u64 = 2 << 24;
const GRAPHS: u64 = 3 << 24;
pub const MAX_STREAMS: usize = 1024;
/// What a call counts as, so that a loop of calls is soon long.
const CALL_STEPS: usize = 150;
/// As many as the fewest with which a program takes its path for several.
const DEVICES: u64 = 2;
const ARCH: u64 = 80;
const PITCH: u64 = 512;

/// The index in a handle of one kind.
pub fn index_in(handle: Word, kind: u64) -> Option<usize> {
    handle.known()?.checked_sub(kind).filter(|&index| index < STREAMS).map(|index| index as usize)
}

impl Machine<'_> {
    pub fn runtime(&mut self, call: &Call) -> Result<Word, Halt> {
        self.runtime_calls += 1;
        self.spend(CALL_STEPS + self.order.len().pow(2) / 16)?;
        let is_modelled = self.launch(call)?
            || self.transfer(call)?
            || self.streams_and_events(call)?
            || self.graphs(call)?
            || self.allocations(call)?
            || self.queries(call)?;
        let name = &*call.function.name;
        let may_order = ["Mem", "Free", "Malloc", "Reset", "Limit", "Config"].iter().any(|it| name.contains(it));
        if !is_modelled {
            if name.contains("Graph") && !name.contains("Destroy") {
                self.graphs.fill(0..0);
            }
            if may_order || !matches!(call.function.callee, Callee::Known(_)) {
                self.assume_waited();
            }
            self.forget_written(call);
        }
        Ok(if call.inst.ty().scalar() == Some(cufix_ir::Ty::I32) { Word::ZERO } else { Word::Unknown })
    }

    pub fn stream(&mut self, call: &Call, handle: Word) -> StreamId {
        let created = index_in(handle, STREAMS).map(StreamId).filter(|&id| self.order.is_alive(id));
        match handle.known() {
            Some(0) if call.function.is_per_thread => self.order.default_stream(Stream::PerThread),
            Some(0 | 1) => self.order.default_stream(Stream::Legacy),
            Some(2) => self.order.default_stream(Stream::PerThread),
            _ => created.unwrap_or_else(|| {
                self.doubtful_calls.insert(call.inst);
                UNKNOWN
            }),
        }
    }

    /// What has ended once the event has.
    fn event(&mut self, call: &Call, handle: Word) -> Clock {
        match index_in(handle, EVENTS) {
            Some(index) => Clock::clone(&self.order.event(index as u64)),
            None => {
                self.doubtful_calls.insert(call.inst);
                Clock::everything_before(self.now())
            }
        }
    }

    /// The variable that the call's first argument points at, as in `streams[2]`.
    fn target_name(&self, call: &Call) -> String {
        let name = name_of(call.inst.operand(0));
        let place = call.at(0).known().and_then(locate).and_then(|(id, offset)| Some((self.memory.get(id)?, offset)));
        let holder = place.filter(|(it, _)| !it.is_mapped()).map(|(it, at)| (names::variable(&it.name), it.bytes, at));
        match holder.filter(|(holder, ..)| !holder.is_empty()) {
            Some((holder, Some(8), _)) => holder,
            Some((holder, _, offset)) if holder == name => format!("{name}[{}]", offset / 8),
            _ => name,
        }
    }

    fn streams_and_events(&mut self, call: &Call) -> Result<bool, Halt> {
        let (inst, name, now) = (call.inst, &*call.function.name, self.now());
        let [a, b] = [0, 1].map(|index| call.at(index));
        // A query whose answer is thrown away waits for nothing. Any other is taken to be repeated until it succeeds.
        let waits = !name.ends_with("Query") && name != "cudaEventElapsedTime" || !inst.users().is_empty();
        if name.ends_with("Synchronize") && self.capture.is_some() {
            self.doubtful_calls.insert(inst);
        }
        match name {
            "cudaStreamCreate" | "cudaStreamCreateWithFlags" | "cudaStreamCreateWithPriority" => {
                let is_blocking = call.arguments.len() == 1 || b.known().is_none_or(|flags| flags & 1 == 0);
                let id = self.create_stream(Stream::Created { name: self.target_name(call), is_blocking })?;
                self.poke(inst, a, 8, id)?;
            }
            "cudaStreamDestroy" => {
                let id = self.stream(call, a);
                self.order.destroy(id);
            }
            "cudaEventCreate" | "cudaEventCreateWithFlags" => {
                self.events.push(self.order.device);
                self.poke(inst, a, 8, Word::Known(EVENTS + self.events.len() as u64 - 1))?;
            }
            "cudaEventRecord" | "cudaEventRecordWithFlags" => {
                let (id, event) = (self.stream(call, b), index_in(a, EVENTS).filter(|&it| it < self.events.len()));
                if event.is_none_or(|it| !order::may_be_same(self.events[it], self.order.device_of(id))) {
                    self.doubtful_calls.insert(inst);
                }
                match event {
                    Some(event) => self.order.record(event as u64, id, now),
                    // It may be any of those that are waited for later.
                    None => (0..self.events.len()).for_each(|event| self.order.record(event as u64, UNKNOWN, now)),
                }
            }
            "cudaStreamWaitEvent" => {
                let (id, clock) = (self.stream(call, a), self.event(call, b));
                self.order.wait(id, &clock, now);
            }
            "cudaStreamSynchronize" | "cudaStreamQuery" if waits => {
                let id = self.stream(call, a);
                self.order.finish(id, now);
            }
            "cudaEventSynchronize" | "cudaEventQuery" | "cudaEventElapsedTime" if waits => {
                for &event in call.arguments.iter().rev().take(2) {
                    let clock = self.event(call, event);
                    self.order.wait(StreamId::HOST, &clock, now);
                }
                self.forget_written(call);
            }
            "cudaDeviceSynchronize" | "cudaThreadSynchronize" => self.order.finish_device(now),
            "cudaSetDevice" => self.order.device = a.known(),
            // These touch no contents, but order as any work in their stream does.
            "cudaMemPrefetchAsync" | "cudaStreamAttachMemAsync" => {
                let handle = if name == "cudaMemPrefetchAsync" { call.at(call.arguments.len().max(1) - 1) } else { a };
                let id = self.stream(call, handle);
                self.order.wait(id, &Clock::default(), now);
            }
            "cudaLaunchHostFunc" => self.host_function(call, &[call.at(2)])?,
            "cudaStreamAddCallback" => self.host_function(call, &[a, Word::ZERO, call.at(2)])?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Gives its handle.
    pub fn create_stream(&mut self, stream: Stream) -> Result<Word, Halt> {
        let id = (self.order.len() < MAX_STREAMS).then(|| self.order.create(stream)).ok_or(Halt::OutOfSteps)?;
        Ok(Word::Known(STREAMS + id.0 as u64))
    }

    /// Runs it at once, as work of its stream. The host cannot count on what it writes.
    fn host_function(&mut self, call: &Call, arguments: &[Word]) -> Result<(), Halt> {
        let (id, before) = (self.stream(call, call.at(0)), self.memory.clone());
        self.order.wait(id, &Clock::default(), self.now());
        let outer = self.callback.replace(id);
        let result = self.call(call.inst, call.at(1), arguments);
        self.callback = outer;
        self.steps += self.memory.join(&before) as u64;
        result.map(|_| ())
    }

    /// The work of a capture is checked against itself, and each launch of its graph against all the rest.
    fn graphs(&mut self, call: &Call) -> Result<bool, Halt> {
        let (inst, now) = (call.inst, self.now());
        match &*call.function.name {
            "cudaStreamBeginCapture" => {
                self.assume_waited();
                self.capture = Some(now);
            }
            "cudaStreamEndCapture" => {
                self.assume_waited();
                self.graphs.push(self.capture.take().unwrap_or(now)..now);
                self.poke(inst, call.at(1), 8, Word::Known(GRAPHS + self.graphs.len() as u64 - 1))?;
            }
            "cudaGraphInstantiate" | "cudaGraphInstantiateWithFlags" => self.poke(inst, call.at(0), 8, call.at(1))?,
            "cudaGraphLaunch" => {
                let id = self.stream(call, call.at(1));
                let captured = index_in(call.at(0), GRAPHS).and_then(|it| self.graphs.get(it)).cloned();
                self.order.wait(id, &Clock::default(), now);
                for index in captured.unwrap_or_default() {
                    let operation = self.run.operations[index].clone();
                    if operation.arm.is_none_or(|arm| Some(arm) == self.arm) {
                        self.issue(inst, id, operation.work, operation.touches);
                    }
                }
                self.forget_device_results(None)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn allocations(&mut self, call: &Call) -> Result<bool, Halt> {
        let (inst, name, now) = (call.inst, &*call.function.name, self.now());
        let [a, b] = [0, 1].map(|index| call.at(index));
        let mut allocate = |kind, bytes: Option<u64>| {
            let pointer = self.memory.add(Allocation::new(kind, bytes, Blank::Unknown, &self.target_name(call)));
            self.poke(inst, a, 8, pointer).map(|()| pointer)
        };
        match name {
            "cudaMalloc" => _ = allocate(Kind::Device, b.known())?,
            "cudaMallocManaged" => _ = allocate(Kind::Managed, b.known())?,
            "cudaMallocHost" | "cudaHostAlloc" => _ = allocate(Kind::Pinned, b.known())?,
            "cudaMallocPitch" => {
                let pitch = call.at(2).known().and_then(|width| width.checked_next_multiple_of(PITCH));
                allocate(Kind::Device, pitch.zip(call.at(3).known()).and_then(|(it, rows)| it.checked_mul(rows)))?;
                self.poke(inst, b, 8, pitch.into())?;
            }
            "cudaHostRegister" => {
                if let Some((id, range)) = self.extent(a, b.known())? {
                    self.memory.get_mut(id).into_iter().for_each(|it| it.registered = range.clone());
                }
            }
            "cudaMallocAsync" | "cudaMallocFromPoolAsync" | "cudaFreeAsync" => {
                let (work, pointer) = if name == "cudaFreeAsync" {
                    (Work::Free, a)
                } else {
                    (Work::Allocate, allocate(Kind::Device, b.known())?)
                };
                let bytes = pointer.buffer().and_then(|id| self.memory.get(id)?.bytes);
                let touch = pointer.known().filter(|_| matches!(self.extent(pointer, bytes), Ok(Some(_)))).zip(bytes);
                let id = self.stream(call, call.at(call.arguments.len().max(1) - 1));
                self.issue(inst, id, work, Vec::from_iter(touch.map(|(at, bytes)| Touch::new(at, bytes, true))));
                return Ok(true);
            }
            "cudaHostGetDevicePointer" | "cudaGetSymbolAddress" => return self.poke(inst, a, 8, b).map(|()| true),
            "cudaMemAdvise" => return Ok(true),
            _ => return Ok(false),
        }
        // The programming guide lists allocations among the calls that keep two streams from overlapping.
        self.order.separate(now);
        Ok(true)
    }

    fn queries(&mut self, call: &Call) -> Result<bool, Halt> {
        let (inst, arch, target) = (call.inst, self.image.program.arch.or(Some(ARCH)), self.image.program.target);
        let usual = |field: &str| Word::from(queries::property_range(field, arch, target).map(|[_, usual, _]| usual));
        let answer = match &*call.function.name {
            "cudaGetDeviceCount" => Word::Known(DEVICES),
            "cudaGetDevice" => self.order.device.into(),
            "cudaDeviceGetAttribute" => {
                call.at(1).known().and_then(queries::attribute_field).map_or(Word::Unknown, usual)
            }
            "cudaOccupancyMaxActiveBlocksPerMultiprocessor"
            | "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags" => usual("blocksPerMultiProcessor"),
            "cudaOccupancyMaxPotentialBlockSize" | "cudaOccupancyMaxPotentialBlockSizeWithFlags" => {
                let threads = call.at(4).known().map(|limit| if limit == 0 { 1024 } else { limit.min(1024) });
                self.poke(inst, call.at(1), 4, threads.into())?;
                usual("multiProcessorCount")
            }
            "cudaGetDeviceProperties" => {
                self.forget_written(call);
                for (&offset, field) in &self.image.program.properties {
                    let bytes = if field.starts_with("sharedMem") { 8 } else { 4 };
                    self.poke(inst, call.at(0).plus(offset as u64), bytes, usual(field))?;
                }
                return Ok(true);
            }
            _ => return Ok(false),
        };
        self.poke(inst, call.at(0), 4, answer).map(|()| true)
    }
}
