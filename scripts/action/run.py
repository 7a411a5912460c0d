"""The Action's main step: runs cufix, and on a pull request only on what that changes."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from base import fetch_base
from runner import annotate, fail, set_output

COMMANDS = {"simulate", "simulate-host", "verify", "explain", "pr", "merge", "doctor", "completions", "man", "help"}
# These cannot go with --since, or set it. Code scanning would take an alert that is left out of SARIF for fixed.
LEFT_ALONE = {*COMMANDS, "--since", "--write-baseline", "--dump-ir", "-", "sarif"}


def is_on(variable: str, name: str) -> bool:
    if os.environ[variable] not in ("true", "false"):
        fail(f"the input `{name}` must be true or false, not {os.environ[variable]!r}")
    return os.environ[variable] == "true"


def for_pull_request(words: list[str]) -> list[str]:
    """The options to add to the user's."""
    only_new, suggest = is_on("ONLY_NEW", "only-new"), is_on("SUGGEST", "suggest")
    own = words[:words.index("--")] if "--" in words else words
    parts = {part for word in own for part in word.split("=")}
    if os.environ["GITHUB_EVENT_NAME"] != "pull_request" or not only_new or parts & LEFT_ALONE:
        return []
    request = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())["pull_request"]
    base = fetch_base(request["base"]["sha"], request["head"]["sha"])
    if not base:
        annotate("warning", "the pull request's base could not be fetched, so everything is checked")
        return []
    posts = suggest and os.environ["GITHUB_TOKEN"] and not parts & {"--suggest", "--no-fix"}
    return ["--since", base, *(["--suggest", str(request["number"])] if posts else [])]


def main() -> int:
    try:
        words = shlex.split(os.environ["ARGS"])
    except ValueError as error:
        fail(f"the input `args` cannot be split into words: {error}")
    command = [os.environ["PROGRAM"], *for_pull_request(words), *words]
    try:
        output = open(os.environ["OUTPUT"], "wb") if os.environ["OUTPUT"] else None
        status = subprocess.run(command, stdout=output).returncode
    except OSError as error:
        fail(str(error))
    set_output("status", status)
    return 0 if os.environ["FAILS"] == "false" and status in (1, 3) else status


if __name__ == "__main__":
    sys.exit(main())
