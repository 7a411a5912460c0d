"""What a step tells the runner."""

import os
import sys
from typing import NoReturn


def set_output(name: str, value: object) -> None:
    with open(os.environ["GITHUB_OUTPUT"], "a") as outputs:
        print(f"{name}={value}", file=outputs)


def annotate(level: str, message: str) -> None:
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level}::{escaped}", flush=True)


def fail(message: str) -> NoReturn:
    annotate("error", message)
    sys.exit(2)
