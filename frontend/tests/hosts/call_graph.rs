//! The call graph that is read from the IR.

use std::collections::BTreeSet;

use cufix_frontend::{Compiler, Flags, Toolchain, ToolchainOptions};

#[test]
fn calls_are_found_through_macros_overloads_and_tables() {
    let text = "__device__ int f(int x) { return x; }
        __device__ int f(float x) { return 2; }
        __device__ int listed(int x) { return 3; }
        __device__ int (*table[])(int) = {listed};
        #define CALL(x) f(x)
        __global__ void k(int *a) {
          a[0] = CALL(1.5f);  // f(1)
          a[1] = table[0](1);
        }
        void start(int *a) { k<<<1, 1>>>(a); }
        int main() { start(nullptr); }";
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.cu"), text).unwrap();
    let compiler = Compiler::new(Toolchain::set_up(&ToolchainOptions::default(), |_| {}).unwrap(), false).unwrap();
    let unit = compiler.compile(&folder.path().join("k.cu"), &Flags::default()).unwrap();
    let graph = unit.call_graph().unwrap();
    let own = graph.calls.iter().filter(|call| graph.functions[call.callee].path == unit.path);
    let lines = own.map(|call| [graph.functions[call.caller].line, call.at.line, graph.functions[call.callee].line]);
    assert_eq!(BTreeSet::from_iter(lines), BTreeSet::from([[6, 7, 2], [6, 8, 3], [11, 11, 10]]));
}
