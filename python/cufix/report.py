"""The types of the JSON report. A later version may add keys."""

from typing import Literal, Optional, TypedDict


class Line(TypedDict):
    path: str
    line: int


class File(TypedDict):
    path: str
    status: Literal["analysed", "failed"]
    reason: Optional[str]
    left_out: list[str]


class Kernel(Line):
    name: str
    status: Literal["proved", "tested", "buggy", "incomplete"]
    reason: Optional[str]
    assumptions: list[str]
    uncovered: list[Line]
    accesses: int
    complete: bool
    launched: bool


class Location(Line):
    column: int
    end_column: int
    label: str
    callers: list[Line]
    primary: bool


class Witness(TypedDict):
    launch: str
    replay: str


class Fix(TypedDict):
    summary: str
    evidence: Literal["proved", "tested"]


class Saving(TypedDict):
    kernel: str
    launch: str
    before: int
    after: int


class _FindingExtras(TypedDict, total=False):
    pipeline: str
    saving: Saving


class Finding(_FindingExtras):
    rule: str
    level: Literal["error", "warning", "note"]
    kernel: str
    message: str
    locations: list[Location]
    witness: Optional[Witness]
    fix: Optional[Fix]
    suggestion: Optional[str]


class Inactive(Line):
    end_line: int
    holds: str
    condition: str


class Uninstantiated(Line):
    name: str


class Doubt(Line):
    kernel: str
    goal: str
    withdrawn: bool
    reason: str


class CrossCheck(TypedDict):
    solver: str
    proofs: int
    without_solver: int
    agreed: int
    undecided: int
    disagreed: int
    doubts: list[Doubt]


class _ReportExtras(TypedDict, total=False):
    uninstantiated: list[Uninstantiated]
    warnings: list[str]
    cross_check: CrossCheck


class Report(_ReportExtras):
    version: int
    files: list[File]
    kernels: list[Kernel]
    findings: list[Finding]
    inactive: list[Inactive]
    ignored: int
    known: int
    patch: str
    written: bool
