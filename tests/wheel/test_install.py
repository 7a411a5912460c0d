"""Each way to install and start the wheel."""

import zipfile
from pathlib import Path

from support import ENVIRONMENT, FIXED, RACY, REPOSITORY, WHEEL, InScratchFolder, as_hip, as_python, run

CUFIX, PYTHON = ENVIRONMENT / "bin/cufix", ENVIRONMENT / "bin/python"
LIBRARIES = """#include <cooperative_groups.h>
#include <cub/block/block_reduce.cuh>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <curand_kernel.h>
#include <immintrin.h>
#include <vector>
__global__ void total(curandState *states, __half *out) {
  using Reduce = cub::BlockReduce<float, 64>;
  __shared__ Reduce::TempStorage storage;
  float sum = Reduce(storage).Sum(curand_uniform(&states[threadIdx.x]));
  if (cooperative_groups::this_thread_block().thread_rank() == 0) *out = __float2half(sum);
}
void go(curandState *states, __half *out) { total<<<1, 64>>>(states, out); }
"""


class Installed(InScratchFolder):
    def assert_repairs(self, *command: object, **variables: str) -> None:
        (self.folder / "reverse.cu").write_text(RACY)
        run(*command, "reverse.cu", "--write", "--offline", "--no-cache", cwd=self.folder, **variables)
        self.assertEqual((self.folder / "reverse.cu").read_text(), FIXED)

    def assert_reads_libraries(self, cufix: Path) -> None:
        (self.folder / "total.cu").write_text(LIBRARIES)
        self.assertNotIn("left out", run(cufix, "total.cu", "--offline", "--only=bugs", cwd=self.folder))

    def test_as_a_module(self) -> None:
        self.assert_repairs(PYTHON, "-m", "cufix")

    def test_python_without_torch_and_hip_without_rocm(self) -> None:
        for name, form in [("model.py", as_python), ("k.hip", as_hip)]:
            (self.folder / name).write_text(form(RACY))
            run(CUFIX, name, "--write", "--offline", cwd=self.folder)
            self.assertEqual((self.folder / name).read_text(), form(FIXED))

    def test_for_one_user(self) -> None:
        home = {"PYTHONUSERBASE": str(self.folder / "user"), "CUFIX_CACHE_DIR": str(self.folder / "cache")}
        run("python3", "-m", "pip", "install", "--user", "--break-system-packages", WHEEL, **home)
        self.assert_repairs(self.folder / "user/bin/cufix", **home)

    def test_as_a_tool_of_uv_with_no_python_on_the_path(self) -> None:
        places = {"UV_TOOL_DIR": str(self.folder / "tools"), "UV_TOOL_BIN_DIR": str(self.folder / "bin")}
        run("/tools/bin/uv", "tool", "install", WHEEL, **places)
        self.assert_repairs("cufix", PATH=places["UV_TOOL_BIN_DIR"], CUFIX_CACHE_DIR=str(self.folder / "cache"))

    def test_the_libraries_of_cuda_are_there(self) -> None:
        self.assert_reads_libraries(CUFIX)

    def test_beside_the_oldest_packages_that_pytorch_may_pin(self) -> None:
        run("python3", "-m", "venv", self.folder / "old")
        pins = ["nvidia-cuda-runtime-cu12==12.1.105", "nvidia-curand-cu12==10.3.2.106"]
        run(self.folder / "old/bin/pip", "install", WHEEL, *pins)
        self.assert_repairs(self.folder / "old/bin/cufix")
        self.assert_reads_libraries(self.folder / "old/bin/cufix")

    def test_a_toolkit_of_the_machine_comes_first(self) -> None:
        (self.folder / "include").mkdir()
        (self.folder / "include/cuda_runtime.h").touch()
        self.assertIn("(NVIDIA's Python packages)", run(CUFIX, "doctor"))
        self.assertIn(f"{self.folder} (CUDA_HOME)", run(CUFIX, "doctor", CUDA_HOME=str(self.folder)))

    def test_torch_is_sought_in_the_environment_that_has_it(self) -> None:
        (self.folder / "k.cu").write_text("#include <torch/extension.h>\n" + RACY)
        self.assertIn("python3 has no torch", run(CUFIX, "k.cu", cwd=self.folder, status=1))
        torch = next(ENVIRONMENT.glob("lib/*/site-packages")) / "torch"
        self.addCleanup(run, "rm", "-r", torch)
        (torch / "include/ATen").mkdir(parents=True)
        (torch / "include/ATen/ATen.h").touch()
        self.assertRegex(run(CUFIX, "k.cu", cwd=self.folder, status=1), f"{PYTHON}3? has no Python.h")

    def test_the_api(self) -> None:
        self.assertIn("\nOK", run(PYTHON, "-B", REPOSITORY / "tests/wheel/test_api.py"))

    def test_each_library_is_there_once_with_its_licence_and_nothing_of_nvidia(self) -> None:
        names = [Path(name).name for name in zipfile.ZipFile(WHEEL).namelist()]
        for library in ["libLLVM", "libclang-cpp", "libz3"]:
            self.assertEqual(len([name for name in names if name.startswith(library) and ".so" in name]), 1)
        self.assertLessEqual({"LICENSE-MIT", "libllvm22.txt", "libz3-4.txt", "rust-crates.txt", "py.typed"}, set(names))
        self.assertNotIn("cuda_runtime.h", names)
