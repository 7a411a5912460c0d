"""Runs cufix on source that is held in memory."""

import json
import os
import subprocess
from collections.abc import Sequence
from typing import NamedTuple, Optional, Union

from ._program import PROGRAM, environment
from .report import Finding, Report

StrPath = Union[str, "os.PathLike[str]"]


class CufixError(Exception):
    """cufix gave no report: the flags or settings are wrong, or the installation is broken."""


class Result(NamedTuple):
    report: Report
    """The JSON report, which describes the source as it was given."""
    patched_source: str
    """The whole text with the patch applied; the source itself if there is no patch."""
    exit_status: int
    """0: clean; 1: errors or warnings; 3: none, but something could not be analysed."""

    @property
    def ok(self) -> bool:
        """Whether the source as it was given was analysed, and has no error or warning."""
        return self.exit_status == 0

    @property
    def findings(self) -> list[Finding]:
        return self.report["findings"]

    def __bool__(self) -> bool:
        # Or `assert cufix.check(source)` would always pass.
        return self.ok


def check(
    source: str,
    flags: Sequence[StrPath] = (),
    *,
    filename: StrPath = "kernel.cu",
    cwd: Optional[StrPath] = None,
) -> Result:
    """Analyses CUDA source, and gives the report and the patched text. No source file is changed.

    `flags` are the words of a cufix command line, such as `["-DTILE=32", "--arch", "sm_90"]`. The source is read as if
    it were the file `filename`, which need not exist. That and the paths in `flags` start from `cwd`.

    Source that does not compile is no exception: the result is not `ok`, and the report says why.
    """
    if not isinstance(source, str):
        raise TypeError(f"source must be the text of the code, as a str, not {type(source).__name__}")
    if isinstance(flags, (str, bytes)):
        raise TypeError("flags must be a list of words; shlex.split makes one from a string")
    words = [os.fspath(flag) for flag in flags]
    command = [PROGRAM, "-", f"--stdin-filename={os.fspath(filename)}", "--format=json", *words]
    try:
        # Bytes, so that line ends stay as they are.
        run = subprocess.run(command, input=source.encode(), capture_output=True, cwd=cwd, env=environment())
    except OSError as error:
        raise CufixError(f"cannot start cufix: {error}") from error
    if run.returncode not in (0, 1, 3):
        raise CufixError(run.stderr.decode(errors="replace").strip() or f"cufix ended with status {run.returncode}")
    try:
        report = json.loads(run.stdout)
        patched_source = report.pop("patched_source")
    except (ValueError, KeyError):
        raise CufixError(f"cufix prints no JSON report with the flags {words}") from None
    return Result(report, patched_source, run.returncode)
