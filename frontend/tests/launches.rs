//! What is inferred about launches, and what survives code that does not compile.

use std::fs;

use cufix_frontend::{Compiler, Flags, Hosts, Toolchain, ToolchainOptions, Unit};
use cufix_ir::{ArgFact, Expr, Kernel, LaunchFacts, Ty};

const KERNEL: &str = "__global__ void k(float *a, float *b, int n) { a[threadIdx.x] = b[n]; }\n";

/// The launches of the first file's kernels, one a line.
fn launches(files: &[&str]) -> Vec<String> {
    let toolchain = Toolchain::set_up(&ToolchainOptions::default(), |_| {}).unwrap();
    let (compiler, folder) = (Compiler::new(toolchain, false).unwrap(), tempfile::tempdir().unwrap());
    let units = files.iter().enumerate().map(|(index, text)| {
        let path = folder.path().join(format!("{index}.cu"));
        fs::write(&path, text).unwrap();
        compiler.compile(&path, &Flags::default()).unwrap()
    });
    let units: Vec<Unit> = units.collect();
    let kernels = units[0].kernels(&|_, _| true).unwrap();
    let all = Hosts::new(&Vec::from_iter(&units)).launches(&units[0], &kernels);
    kernels.iter().zip(all).flat_map(|(kernel, ways)| ways.into_iter().map(move |facts| show(kernel, &facts))).collect()
}

/// `*` is a pointer from out of sight, `new` an allocation, and `#0` the buffer of the first parameter.
fn show(kernel: &Kernel, facts: &LaunchFacts) -> String {
    let dims = |axes: &[Expr; 3]| axes.each_ref().map(|axis| facts.show(axis, Ty::I32)).join(",").replace(",1,1", "");
    let args = facts.args.iter().zip(&kernel.params).enumerate().map(|(index, (arg, param))| match arg {
        ArgFact::Scalar(value) => facts.show(value, param.ty),
        ArgFact::Pointer(pointer) if pointer.present == Expr::Const(0) => "null".to_owned(),
        ArgFact::Pointer(pointer) if pointer.buffer.0 as usize != index => {
            format!("#{} + {}", pointer.buffer.0, facts.show(&pointer.offset, Ty::I64))
        }
        ArgFact::Pointer(pointer) => {
            let bytes = pointer.bytes.as_ref().map(|bytes| format!("[{}]", facts.show(bytes, Ty::I64)));
            format!("{}{}", if pointer.allocated { "new" } else { "*" }, bytes.unwrap_or_default())
        }
    });
    let shared = facts.shared.iter().filter(|bytes| **bytes != Expr::Const(0)).map(|bytes| facts.show(bytes, Ty::I64));
    let configuration: Vec<String> = [dims(&facts.grid), dims(&facts.block)].into_iter().chain(shared).collect();
    let guards: String = facts.guards.iter().map(|(guard, _)| format!(" if {}", facts.show(guard, Ty::BOOL))).collect();
    match facts.place {
        Some(_) => format!(
            "{}<<<{}>>>({}){guards}",
            kernel.name,
            configuration.join("; "),
            args.collect::<Vec<_>>().join(", ")
        ),
        None => format!("{} unseen{guards}", kernel.name),
    }
}

#[track_caller]
fn check(host: &str, expected: &[&str]) {
    assert_eq!(launches(&[&format!("{KERNEL}{host}")]), expected);
}

#[test]
fn the_grid_follows_the_size_and_asserts_hold() {
    check(
        "static int up(int a, int b) { return (a + b - 1) / b; }
         void run(float *p, int n) {
           assert(n % 4 == 0);
           dim3 block = make_uint3(32, 4, 1), grid;
           grid.x = up(n, block.x);
           k<<<grid, block, block.x * block.y * 4>>>(p, p + n, n);
         }",
        &["k<<<(n + 31) / 32; 32,4,1; 512>>>(*, #0 + n * 4, n) if (n % 4) == 0"],
    );
}

#[test]
fn allocations_and_tables_are_followed_through_helpers() {
    check(
        "struct Buffers { float *in, *out; int n; };
         void go(Buffers *b, int threads) { k<<<1, threads>>>(b->in, b->out, b->n); }
         int main() {
           Buffers b; b.n = 100;
           cudaMalloc(&b.in, 400); cudaMalloc(&b.out, 800);
           int sizes[] = {64, 96, 256};
           for (int i = 0; i < 3; i++) go(&b, sizes[i]);
         }",
        &["k<<<1; {64|96|256}>>>(new[400], new[800], 100)"],
    );
}

#[test]
fn each_case_of_a_switch_knows_its_value() {
    assert_eq!(
        launches(&["template <int N> __global__ void t() {}
            void run(int threads, bool small) {
              switch (threads) { case 64: t<64><<<1, threads>>>(); break; case 128: t<128><<<1, threads>>>(); }
              void (*chosen)() = small ? t<1> : t<2>;
              chosen<<<1, small ? 32 : 512>>>();
            }"]),
        ["t<128><<<1; 128>>>()", "t<1><<<1; 32>>>()", "t<2><<<1; 512>>>()", "t<64><<<1; 64>>>()"]
    );
}

#[test]
fn runtime_launches_read_their_argument_lists() {
    check(
        "void run(float *p) {
           int n = 7; float *none = nullptr; void *args[] = {&p, &none, &n};
           cudaLaunchCooperativeKernel((void *)k, 2, dim3(8, 8), args, 16);
           cudaLaunchConfig_t config = {}; config.gridDim = 3; config.blockDim = 64;
           cudaLaunchKernelEx(&config, k, p, p, 9);
         }",
        &["k<<<2; 8,8,1; 16>>>(*, null, 7)", "k<<<3; 64>>>(*, #0 + 0, 9)"],
    );
}

#[test]
fn loops_give_every_round() {
    check(
        "int main() { for (int s = 256; s > 16; s /= 2) k<<<1, s>>>(0, 0, 0);
                      int t = 1; while (t < 100) t *= 2; k<<<2, t>>>(0, 0, 0); }",
        &["k<<<1; {256|128|64|32}>>>(null, null, 0)", "k<<<2; 128>>>(null, null, 0)"],
    );
}

#[test]
fn what_other_code_can_change_stays_unknown() {
    check(
        "int size = 5; void other(); void fill(int *);
         struct Holder { int *at; };
         int main(int count, char **) {
           int a = 1; fill(&a); k<<<1, 1>>>(0, 0, a);
           size = 6; other(); k<<<2, 1>>>(0, 0, size);
           int b = 2; Holder holders[2] = {{&b}, {&a}}; *holders[count].at = count; k<<<3, 1>>>(0, 0, b);
           int c = 3; fill(&c); c = 3; for (int i = 0; i < count; i++) { k<<<4, 1>>>(0, 0, c); c += i; }
           int d = 4; cudaMemcpy(&d, 0, 4, cudaMemcpyDeviceToHost); k<<<5, 1>>>(0, 0, d);
           volatile int e = 5; k<<<6, 1>>>(0, 0, e);
         }",
        &(1..=6)
            .map(|grid| format!("k<<<{grid}; 1>>>(null, null, n)"))
            .collect::<Vec<_>>()
            .iter()
            .map(String::as_str)
            .collect::<Vec<_>>(),
    );
}

#[test]
fn a_library_function_may_have_callers_out_of_sight() {
    let library = format!("{KERNEL} void run(int n) {{ k<<<1, 32>>>(0, 0, n); }} void once() {{ run(3); }}");
    assert_eq!(launches(&[&library]), ["k<<<1; 32>>>(null, null, 3)", "k<<<1; 32>>>(null, null, n)"]);
    let program = "void run(int); int main() { run(4); }";
    assert_eq!(launches(&[&library, program]), ["k<<<1; 32>>>(null, null, 4)", "k<<<1; 32>>>(null, null, 3)"]);
}

#[test]
fn a_launcher_that_is_passed_as_a_pointer_keeps_its_callers() {
    check(
        "void one(int n) { k<<<1, 1>>>(0, 0, n); } void two(int n) { k<<<2, 1>>>(0, 0, n); }
         void apply(void (*launch)(int), int n) { launch(n); k<<<3, 1>>>(0, 0, 0); }
         int main() { apply(one, 10); apply(two, 20); }",
        &["k<<<1; 1>>>(null, null, 10)", "k<<<2; 1>>>(null, null, 20)", "k<<<3; 1>>>(null, null, 0)"],
    );
}

#[test]
fn cublas_brings_in_the_half_types_even_when_absent() {
    check(
        "#include <cublas_v2.h>\nvoid run() { k<<<1, 1>>>(0, 0, sizeof(__nv_bfloat16)); }",
        &["k<<<1; 1>>>(null, null, 2)"],
    );
}

#[test]
fn the_device_has_known_properties() {
    check(
        "cudaDeviceProp device; void set_up() { cudaGetDeviceProperties(&device, 0); }
         void run() { k<<<1, device.warpSize>>>(0, 0, device.maxThreadsPerBlock); }",
        &["k<<<1; 32>>>(null, null, 1024)"],
    );
}

#[test]
fn a_kernel_with_no_launch_gives_its_own_evidence() {
    assert_eq!(
        launches(&["__global__ void __launch_bounds__(256) e(int *p, int n) {
              assert(n > 0 && blockDim.y == 1);
              if (p[0]) assert(n == 5);
              assert(threadIdx.x < n);
            }"]),
        ["e unseen if 0 < n if blockDim.y == 1 if ((blockDim.x * blockDim.y) * blockDim.z) <= 256"]
    );
}

#[test]
fn a_launch_from_device_code_is_not_taken_for_the_hosts() {
    assert_eq!(
        launches(&["__global__ void r(int depth) { if (depth < 2) r<<<1, 64>>>(depth + 1); }
            int main() { r<<<1, 32>>>(0); }"]),
        ["r<<<1; 32>>>(0)", "r unseen"]
    );
}

#[test]
fn absent_libraries_leave_launches_and_instantiations() {
    assert_eq!(
        launches(&["#include <absent/mpi.h>
            template <class T> __global__ void t(T *p, int n) { p[n] = 0; }
            int main() {
              int rank = 0, size = 8, other = 9;
              MPI_Comm_rank(MPI_COMM_WORLD, &rank); t<int><<<1, 1>>>(0, rank);
              size = boost::size(); if (boost::is_ready()) t<char><<<1, 2>>>(0, size);
              boost::read(other); t<float><<<1, 3>>>(boost::data(), other);
            }"]),
        ["t<char><<<1; 2>>>(null, n)", "t<float><<<1; 3>>>(*, n)", "t<int><<<1; 1>>>(null, n)"]
    );
}
