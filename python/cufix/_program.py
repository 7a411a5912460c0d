"""Where the wheel's programs are, and what they must be told about this Python environment."""

import os
import sys
from importlib.machinery import PathFinder

_BIN = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_native", "bin")
PROGRAM = os.path.join(_BIN, "cufix")


def environment() -> dict[str, str]:
    """The user's own variables win."""
    own = {
        "CUFIX_CLANG": os.path.join(_BIN, "clang-22"),
        "CUFIX_PACKAGE_PATH": os.pathsep.join(os.path.abspath(folder) for folder in sys.path),
    }
    # A tool's own environment has none of these; then the python3 on the path is the better guess.
    if sys.executable and any(PathFinder.find_spec(name) for name in ("torch", "cupy", "pycuda")):
        own["CUFIX_PYTHON"] = sys.executable
    return {**own, **os.environ}
