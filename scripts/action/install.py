"""The Action's first step: installs the wheel in an environment of its own, and names the cache."""

import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from http.client import HTTPResponse
from pathlib import Path
from typing import Optional
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from runner import annotate, fail, set_output

TEMP = Path(os.environ["RUNNER_TEMP"])


def get(url: str, accept: str) -> HTTPResponse:
    request = Request(url, headers={"Accept": accept})
    if os.environ["GITHUB_TOKEN"]:
        # An asset redirects to another host, which must not see the token.
        request.add_unredirected_header("Authorization", f"Bearer {os.environ['GITHUB_TOKEN']}")
    response: HTTPResponse = urlopen(request, timeout=60)
    return response


def released_wheel() -> Optional[str]:
    """Downloads the wheel of the Action's own version, if its repository has released one for this machine."""
    manifest = Path(os.environ["GITHUB_ACTION_PATH"], "Cargo.toml").read_text()
    version = re.findall(r'^version = "(.*)"', manifest, re.MULTILINE)[0]
    # Empty for `uses: ./`.
    repository = os.environ["ACTION_REPOSITORY"] or os.environ["GITHUB_REPOSITORY"]
    release = f"{os.environ['GITHUB_API_URL']}/repos/{repository}/releases/tags/v{version}"
    try:
        assets = json.load(get(release, "application/vnd.github+json"))["assets"]
    except HTTPError as error:
        if error.code == 404:
            return None
        raise
    for asset in assets:
        if re.fullmatch(rf"cufix-[\w.-]+_{platform.machine()}\.whl", asset["name"]):
            with open(TEMP / asset["name"], "wb") as file:
                shutil.copyfileobj(get(asset["url"], "application/octet-stream"), file)
            return file.name
    return None


def install(wheel: str) -> Path:
    folder = TEMP / "cufix-environment"
    subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", "--only-binary=:all:", "--", wheel], check=True)
    record = next(folder.glob("lib/*/site-packages/cufix-*.dist-info/RECORD"), None) or fail(f"{wheel} is not cufix's")
    # cufix's cache knows the programs and headers by their times, so the same wheel must get the same ones in each job.
    native = [line for line in record.read_text().splitlines() if line.startswith("cufix/_native/")]
    time = 10**9 + int(hashlib.sha256(str(sorted(native)).encode()).hexdigest()[:7], 16)
    for path in (record.parents[1] / "cufix/_native").rglob("*"):
        os.utime(path, (time, time))
    return folder / "bin/cufix"


def main() -> None:
    named = os.environ["WHEEL"]
    if named and "://" not in named and not os.path.isfile(named):
        fail(f"the input `wheel` is neither a file nor a URL: {named}")
    try:
        wheel = named or released_wheel()
        set_output("program", install(wheel) if wheel else TEMP / "cufix/bin/cufix")
    except (OSError, subprocess.CalledProcessError) as error:
        fail(f"cannot install cufix's wheel: {error}")
    if not wheel:
        annotate("notice", "this version of cufix has no released wheel, so it is built; the input `wheel` spares that")
        set_output("unreleased", "true")
    cache = os.environ.get("CUFIX_CACHE_DIR") or TEMP / "cufix-cache"
    os.makedirs(cache, exist_ok=True)
    set_output("cache", cache)
    # Shards and other uses in one workflow each get an entry.
    use = hashlib.sha256(os.environ["ARGS"].encode()).hexdigest()[:16]
    set_output("key", f"cufix-cache-{platform.machine()}-{use}")


if __name__ == "__main__":
    main()
