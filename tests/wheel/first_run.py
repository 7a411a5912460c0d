"""A user's first minutes: installs the wheel, does what cufix asks for, and times the way to the first patch."""

import re
import shutil
import time
from pathlib import Path

from support import ENVIRONMENT, FIXED, RACY, WHEEL, run

assert not any(map(shutil.which, ["cargo", "rustc", "cc", "clang", "clang-22", "llvm-config", "nvcc", "z3"]))
assert not re.search("libLLVM|libclang|libz3", run("ldconfig", "--print-cache"))
cufix, kernel = ENVIRONMENT / "bin/cufix", Path("/tmp/reverse.cu")
kernel.write_text(RACY)
run("python3", "-m", "venv", ENVIRONMENT)

start = time.monotonic()
run(ENVIRONMENT / "bin/pip", "install", WHEEL)
installing = time.monotonic() - start

assert re.search("missing  C\\+\\+ headers: .*`sudo apt-get install g\\+\\+`", run(cufix, "doctor", status=2))
assert "`sudo apt-get install g++`" in run(cufix, kernel, status=2)
# As on a machine whose newest GCC has only its C part.
run("apt-get", "update")
run("apt-get", "install", "--yes", "--no-install-recommends", "libgcc-12-dev")
assert "`sudo apt-get install libstdc++-12-dev`" in run(cufix, kernel, status=2)
run("apt-get", "install", "--yes", "--no-install-recommends", "libstdc++-12-dev")
shutil.rmtree(Path.home() / ".cache/cufix")

start = time.monotonic()
run(cufix, kernel, "--write", "--offline")
patching = time.monotonic() - start
assert kernel.read_text() == FIXED

print(run(cufix, "doctor"))
print(f"{WHEEL.name}: {WHEEL.stat().st_size / 1e6:.1f} MB; pip install {installing:.1f} s; first patch {patching:.1f} s")
