"""What the tests in the bare root share."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
WHEEL = next(Path("/wheel").glob("*.whl"))
# Made by first_run.py.
ENVIRONMENT = Path("/environment")
RACY = (REPOSITORY / "examples/reverse.cu").read_text()
FIXED = RACY.replace("  data[t] = staged", "  __syncthreads();\n  data[t] = staged")


def as_python(source: str) -> str:
    return f'from torch.utils.cpp_extension import load_inline\n\nload_inline("reverse", "", cuda_sources="""{source}""")\n'


def as_hip(source: str) -> str:
    """With more threads than one wavefront, whose lanes would run in lockstep."""
    return "#include <hip/hip_runtime.h>\n" + source.replace("64", "256").replace("63", "255")


def run(*words: object, cwd: Path = Path("/"), status: int = 0, **variables: str) -> str:
    """Gives all that the program printed, and fails on another exit status."""
    done = subprocess.run(
        list(map(str, words)), cwd=cwd, env={**os.environ, **variables}, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    )
    assert done.returncode == status, f"{words} gave {done.returncode}, not {status}:\n{done.stdout}"
    return done.stdout


def commit(folder: Path, files: dict[str, str]) -> str:
    if not (folder / ".git").exists():
        run("git", "init", "--initial-branch=main", folder)
    for name, text in files.items():
        (folder / name).write_text(text)
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message=Change")
    return git(folder, "rev-parse", "HEAD")


def git(folder: Path, *words: object) -> str:
    return run("git", "-c", "user.name=test", "-c", "user.email=test@cufix.invalid", *words, cwd=folder).strip()


class InScratchFolder(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
