"""Finds and repairs synchronization bugs in CUDA source, without a GPU."""

from ._check import CufixError, Result, check
from .report import Finding, Kernel, Report

__all__ = ["CufixError", "Finding", "Kernel", "Report", "Result", "check"]
