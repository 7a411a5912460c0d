"""Gets enough of a pull request's history into a shallow checkout to compare it with its base."""

import os
import subprocess
from typing import Optional

# For a checkout that kept no credentials. git asks for them only from GitHub's own server.
HELPER = '!f() { echo username=x-access-token; echo "password=$GITHUB_TOKEN"; }; f'


def git(*words: str) -> Optional[str]:
    credentials = f"credential.{os.environ['GITHUB_SERVER_URL']}.helper={HELPER}"
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
    try:
        run = subprocess.run(["git", "-c", credentials, *words], stdout=subprocess.PIPE, env=environment)
    except FileNotFoundError:
        return None
    return run.stdout.decode(errors="replace").strip() if run.returncode == 0 else None


def fetch_base(base: str, head: str) -> Optional[str]:
    """Gives the commit to compare with, or None if it cannot be had."""
    checked_out = git("rev-parse", "HEAD")
    if not checked_out:
        return None
    # GitHub's trial merge may be with a later commit than the event's base, whose changes are not the author's.
    header = (git("cat-file", "commit", "HEAD") or "").split("\n\n")[0]
    parents = [line.split()[1] for line in header.splitlines() if line.startswith("parent ")]
    if parents[1:] == [head]:
        base = parents[0]

    def is_connected() -> bool:
        return bool(git("rev-parse", "--quiet", "--verify", base + "^{commit}") and git("merge-base", base, "HEAD"))

    is_shallow = git("rev-parse", "--is-shallow-repository") == "true"
    for depth in [["--depth=2"], ["--depth=100"], ["--unshallow"]] if is_shallow else [[]]:
        if is_connected() or git("fetch", "--quiet", "--no-tags", *depth, "origin", base, checked_out) is None:
            break
    return base if is_connected() else None
