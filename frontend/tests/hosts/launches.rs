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
    kernels
        .iter()
        .zip(all)
        .flat_map(|(kernel, all_facts)| all_facts.into_iter().map(move |facts| show(kernel, &facts)))
        .collect()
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
    let cluster = Some(format!("cluster {}", dims(&facts.cluster))).filter(|text| text != "cluster 1");
    let maps = facts.tensor_maps.iter().map(|map| {
        let list = |values: &[Expr]| Vec::from_iter(values.iter().map(|it| facts.show(it, Ty::I64))).join("x");
        let base = map.base.iter().map(|(buffer, _)| format!(" in #{}", buffer.0)).collect::<String>();
        let (tile, whole) = (list(&map.box_extents), list(&map.extents));
        format!("{}+{}: {tile} of [{whole}] u{} /{}{base}", map.holder, map.offset, map.element_bits, map.swizzle)
    });
    let configuration = [dims(&facts.grid), dims(&facts.block)].into_iter().chain(shared).chain(cluster).chain(maps);
    let configuration = Vec::from_iter(configuration);
    let guards: String = facts.guards.iter().map(|(guard, _)| format!(" if {}", facts.show(guard, Ty::BOOL))).collect();
    let perhaps = if facts.hypothetical { "perhaps " } else { "" };
    match facts.location {
        Some(_) => format!(
            "{perhaps}{}<<<{}>>>({}){guards}",
            kernel.name,
            configuration.join("; "),
            args.collect::<Vec<_>>().join(", ")
        ),
        None => format!("{perhaps}{} unseen{guards}", kernel.name),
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

/// Declares `a`, `b` and `c`, buffers of 4, 8 and 12 bytes, before these statements of `main`.
#[track_caller]
fn check_main(declarations: &str, statements: &str, expected: &[&str]) {
    let buffers = "float *a, *b, *c; cudaMalloc(&a, 4); cudaMalloc(&b, 8); cudaMalloc(&c, 12);";
    check(&format!("{declarations}\nint main(int count, char **words) {{ {buffers} {statements} }}"), expected);
}

#[test]
fn an_address_that_escapes_makes_its_value_unknown() {
    let unknown = ["k<<<1; 1>>>(null, null, n)"];
    check_main("", "int d[2] = {1, 2}; for (int &it : d) it *= 8; k<<<1, 1>>>(0, 0, d[1]);", &unknown);
    check_main(
        "struct Option { const char *name; int *value; };",
        "int n = 64, v = 0; Option all[] = {{\"-v\", &v}, {\"-n\", &n}};
         for (Option &it : all) if (!strcmp(words[1], it.name)) *it.value = atoi(words[2]);
         k<<<1, 1>>>(0, 0, n);",
        &unknown,
    );
    check_main(
        "static int size = 64; static void set(int to) { size = to; } void parse(void (*)(int));",
        "parse(set); k<<<1, 1>>>(0, 0, size);",
        &unknown,
    );
    check_main("int size; extern \"C\" void customize();", "size = 1; customize(); k<<<1, 1>>>(0, 0, size);", &unknown);
}

#[test]
fn libraries_leave_the_programs_own_variables_alone() {
    check_main(
        "#include <cublas_v2.h>\n#include <iostream>\n#include <unistd.h>\nint size;",
        "size = 5; std::cout << size << std::endl; getpid(); cublasShutdown(); cudaCtxResetPersistingL2Cache();
         k<<<1, 1>>>(a, b, size);",
        &["k<<<1; 1>>>(new[4], new[8], 5)"],
    );
}

#[test]
fn what_code_out_of_sight_could_do_is_hypothetical() {
    let both = ["k<<<1; 1>>>(null, null, 5)", "perhaps k<<<1; 1>>>(null, null, n)"];
    check_main("void keep(int *), other();", "int n; keep(&n); n = 5; other(); k<<<1, 1>>>(0, 0, n);", &both);
    check_main("int size = 5; void other();", "other(); k<<<1, 1>>>(0, 0, size);", &both);
    check_main("void other(); void run(int n) { k<<<1, 1>>>(0, 0, n); }", "run(5); other();", &both);
    check_main(
        "static int size = 5; static int grow() { return ++size; }",
        "absent::call(grow()); k<<<1, 1>>>(0, 0, size);",
        &both,
    );
}

#[test]
fn a_caller_in_sight_settles_a_doubt() {
    check_main(
        "#include <unistd.h>\nstruct Shape { int threads; };
         void run(Shape *shape, int depth) { sleep(1); for (int i = 0; i < depth; i++) k<<<1, shape->threads>>>(0, 0, 0); }",
        "Shape shape = {64}; run(&shape, count); run(&shape, 2);",
        &["k<<<1; 64>>>(null, null, 0)"],
    );
}

#[test]
fn a_kernel_that_is_handed_out_has_launches_out_of_sight() {
    let seen = "k<<<1; 1>>>(null, null, 5)";
    check_main("void measure(const void *);", "k<<<1, 1>>>(0, 0, 5); measure((void *)k);", &[seen, "perhaps k unseen"]);
    check_main("", "cudaFuncSetCacheConfig(k, cudaFuncCachePreferL1); k<<<1, 1>>>(0, 0, 5);", &[seen]);
}

#[test]
fn a_kernel_may_change_a_managed_variable() {
    check_main(
        "__managed__ int size;",
        "size = 5; k<<<1, 1>>>(0, 0, 0); cudaDeviceSynchronize(); k<<<2, 1>>>(0, 0, size);",
        &["k<<<1; 1>>>(null, null, 0)", "k<<<2; 1>>>(null, null, n)"],
    );
}

#[test]
fn pointers_that_can_be_equal_get_a_way_of_their_own() {
    let both = ["k<<<1; 1>>>(new[4], *, 0)", "k<<<1; 1>>>(new[4], #0 + 0, 0)"];
    check_main("", "k<<<1, 1>>>(a, count > 1 ? a : b, 0);", &[&both[..], &[JOINED]].concat());
    check_main(
        "",
        "for (int i = 0; i < count; i++) { k<<<1, 1>>>(a, b, 0); b = a; }",
        &[&both[..], &[JOINED]].concat(),
    );
}

const JOINED: &str = "perhaps k<<<1; 1>>>(*, #0 + distance_1, 0)";

#[test]
fn double_buffers_stay_apart() {
    let apart = ["k<<<1; 1>>>(*, *, 0)"];
    check_main("", "k<<<1, 1>>>(count > 1 ? a : b, count > 1 ? b : a, 0);", &apart);
    check_main("", "while (rand()) { k<<<1, 1>>>(a, b, 0); float *t = a; a = b; b = c; c = t; }", &apart);
    check_main(
        "",
        "float *two[] = {a, b}; for (int i = 0; i < 9; i++) k<<<1, 1>>>(two[i % 2], two[1 - i % 2], 0);",
        &apart,
    );
    // The two indices are not followed, so that they differ is not known either way, which is too little for an error.
    check_main(
        "",
        "float *two[] = {a, b}; for (int i = 0, j = 1; rand(); i ^= 1, j ^= 1) k<<<1, 1>>>(two[i], two[j], 0);",
        &[apart[0], JOINED],
    );
}

#[test]
fn a_range_for_gives_each_element() {
    check_main(
        "",
        "int sizes[] = {64, 96}; for (int it : sizes) k<<<1, it>>>(0, 0, 0);",
        &["k<<<1; {64|96}>>>(null, null, 0)"],
    );
}

#[test]
fn loads_with_no_write_between_them_agree() {
    check_main(
        "int size; void other();",
        "size = 5; while (rand()) { k<<<size, 1>>>(0, 0, size); other(); }",
        &["k<<<n; 1>>>(null, null, n)"],
    );
}

#[test]
fn another_file_may_set_a_variable() {
    let own = format!("{KERNEL} int size = 5; int main() {{ k<<<1, 1>>>(0, 0, size); }}");
    assert_eq!(launches(&[&own]), ["k<<<1; 1>>>(null, null, 5)"]);
    assert_eq!(launches(&[&own, "extern int size; static int early = size = rand();"]), ["k<<<1; 1>>>(null, null, n)"]);
}

#[test]
fn a_tensor_that_is_resized_has_no_fixed_size() {
    let tensor = "namespace at { struct TensorBase { void *impl; long size(long) const; };
                  namespace _ops { struct resize_ { static void call(const TensorBase &); }; } }";
    let run = |between| {
        format!("{tensor} void run(at::TensorBase &t) {{ int n = t.size(0); {between} k<<<n, 1>>>(0, 0, t.size(0)); }}")
    };
    let count = |between| launches(&[&format!("{KERNEL}{}", run(between))]).len();
    assert_eq!([count(""), count("at::_ops::resize_::call(t);")], [1, 2]);
}

/// `encode` halves the rows of its box in a loop, as CuTe does for a multicast.
const TENSOR_MAPS: &str = r#"
    #include <cuda.h>
    #include <cudaTypedefs.h>
    #include <vector>
    __device__ void store(const CUtensorMap *map) {
      __shared__ float tile[1024];
      asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, 0}], [%1];" :: "l"(map), "l"(tile));
    }
    static CUtensorMap encode(float *data, cuuint64_t rows, cuuint32_t box_rows, int parts = 1) {
      void *function;
      cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault);
      cuuint64_t extent[] = {64, rows}, pitch[] = {256};
      cuuint32_t box[] = {16, box_rows}, step[] = {1, 1};
      for (; parts > 1; parts /= 2) box[1] /= 2;
      CUtensorMap map;
      ((PFN_cuTensorMapEncodeTiled)function)(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, data, extent, pitch, box, step,
          CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_64B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
          CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
      return map;
    }
"#;

#[test]
fn tensor_maps_are_followed_to_wherever_the_kernel_finds_them() {
    let program = "
        struct Empty {};
        struct Maps { CUtensorMap a, b; };
        __constant__ CUtensorMap table[2];
        __global__ void fields(float *data, Empty, const __grid_constant__ Maps maps) { store(&maps.b); }
        __global__ void contained(const __grid_constant__ Maps maps) { store(&maps.b); }
        __global__ void constant() { store(&table[1]); }
        __global__ void copied(const CUtensorMap *map) { store(map); }
        __global__ void either(const __grid_constant__ CUtensorMap map) { store(&map); }
        static CUtensorMap *kept;
        static void cached(float *data) {
          if (!kept) {
            CUtensorMap map = encode(data, 40, 4);
            cudaMalloc(&kept, sizeof map);
            cudaMemcpy(kept, &map, sizeof map, cudaMemcpyHostToDevice);
          }
          copied<<<1, 1>>>(kept);
        }
        int main(int count, char **) {
          float *data;
          cudaMalloc(&data, 1 << 20);
          fields<<<1, 1>>>(data, {}, {encode(data, 100, 8), encode(data, 200, 8, 4)});
          for (int i = 0; i < 2; i++) {
            CUtensorMap map = encode(data, 30, 3);
            cudaMemcpyToSymbol(table, &map, sizeof map, i * sizeof map);
          }
          constant<<<1, 1>>>();
          for (int i = 0; i < count; i++) cached(data);
          either<<<1, 1>>>(count > 1 ? encode(data, 8, 1) : encode(data, 8, 2));
        }
        void from_container(float *data, int count) {
          std::vector<Maps> all;
          for (int i = 0; i < count; i++) all.push_back({encode(data, 50, 5), encode(data, 60, 6)});
          contained<<<1, 1>>>(all[count / 2]);
        }";
    let all = launches(&[&format!("{TENSOR_MAPS}{program}")]);
    let real = all.iter().filter(|launch| !launch.starts_with("perhaps"));
    assert_eq!(
        Vec::from_iter(real.filter_map(|launch| Some(launch.split_once(">>>")?.0))),
        [
            "fields<<<1; 1; maps+0: 16x8 of [64x100] u32 /64 in #0; maps+128: 16x2 of [64x200] u32 /64 in #0",
            "contained<<<1; 1; maps+0: 16x5 of [64x50] u32 /64; maps+128: 16x6 of [64x60] u32 /64",
            "constant<<<1; 1; table+0: 16x3 of [64x30] u32 /64; table+128: 16x3 of [64x30] u32 /64",
            "copied<<<1; 1; map+0: 16x4 of [64x40] u32 /64",
            "either<<<1; 1",
        ]
    );
}

#[test]
fn a_cluster_comes_from_the_attribute_that_is_live() {
    check(
        "static void start(float *p, bool is_wide) {
           cudaLaunchAttribute attributes[2];
           attributes[0].id = cudaLaunchAttributePriority;
           attributes[1].id = cudaLaunchAttributeClusterDimension;
           if (is_wide) attributes[1].val.clusterDim = {4, 2, 1};
           else attributes[1].val.clusterDim = {2, 1, 1};
           cudaLaunchConfig_t config = {dim3(8, 2), 32, 0, 0, attributes, 2};
           cudaLaunchKernelEx(&config, k, p, p, 0);
         }
         void run(float *p) { start(p, true); }",
        &["k<<<8,2,1; 32; cluster 4,2,1>>>(*, #0 + 0, 0)"],
    );
}

#[test]
fn a_kernel_can_state_its_cluster() {
    let program =
        "template <int N> __global__ __cluster_dims__(N, 2) void k() {} void run() { k<3><<<dim3(6, 2), 1>>>(); }";
    assert_eq!(launches(&[program]), ["k<3><<<6,2,1; 1; cluster 3,2,1>>>()"]);
}

#[test]
fn cutlass_does_not_learn_that_it_is_compiled_by_clang() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("cutlass/platform")).unwrap();
    fs::write(folder.path().join("cutlass/platform/platform.h"), "#define CUTLASS_CLANG_CUDA 1\n").unwrap();
    let path = folder.path().join("gemm.cu");
    let text = "#include <cutlass/platform/platform.h>
        #if !CUTLASS_CLANG_CUDA && defined(__CUDA_ARCH_FEAT_SM100_ALL)
        __global__ void Sm100Gemm() {}
        #endif";
    fs::write(&path, text).unwrap();
    let compiler = Compiler::new(Toolchain::set_up(&ToolchainOptions::default(), |_| {}).unwrap(), false).unwrap();
    let unit =
        compiler.compile_device(&path, &Flags { includes: vec![folder.path().into()], ..Flags::default() }).unwrap();
    assert_eq!(unit.inferred_arch(), Some("100a"));
    assert_eq!(unit.kernels(&|_, _| true).unwrap().len(), 1);
}
