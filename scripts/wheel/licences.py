"""Writes the licences of everything that the wheel carries."""

import json
import re
import shutil
import subprocess
from pathlib import Path

COMMON = Path("/usr/share/common-licenses")


def write(folder: Path, repository: Path, files: list[Path]) -> None:
    """`files` are the programs and libraries that were taken from the system's packages."""
    (folder / "system").mkdir(parents=True, exist_ok=True)
    for own in repository.glob("LICENSE-*"):
        shutil.copy(own, folder)
    for file in files:
        write_for_package(folder / "system", file)
    (folder / "rust-crates.txt").write_text("\n".join(crate_notices(repository)))


def write_for_package(folder: Path, file: Path) -> None:
    # dpkg may know a file in /usr/lib by its name in /lib.
    owner = subprocess.check_output(["dpkg-query", "--search", "*" + str(file).removeprefix("/usr")], text=True)
    package = owner.split(":")[0]
    version = subprocess.check_output(["dpkg-query", "--show", "--showformat=${Version}", package], text=True)
    text = Path("/usr/share/doc", package, "copyright").read_text()
    (folder / f"{package}.txt").write_text(f"{package} {version}\n\n{text}")
    for name in re.findall(rf"{COMMON}/([\w.-]*\w)", text):
        if (COMMON / name).is_file():
            shutil.copy(COMMON / name, folder / name)


def crate_notices(repository: Path) -> list[str]:
    def cargo(*words: str) -> str:
        return subprocess.check_output(["cargo", *words, "--locked"], cwd=repository, text=True)

    tree = cargo("tree", "--package=cufix", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    host = subprocess.check_output(["rustc", "--print=host-tuple"], text=True).strip()
    notices = []
    for crate in json.loads(cargo("metadata", "--format-version=1", "--filter-platform", host))["packages"]:
        if crate["source"] and (crate["name"], crate["version"]) in linked:
            files = sorted(Path(crate["manifest_path"]).parent.iterdir())
            texts = [it for it in files if it.is_file() and re.match("(?i)licen[cs]e|copying|copyright|notice", it.name)]
            notices.append(f"===== {crate['name']} {crate['version']}: {crate['license']} =====")
            notices += [", ".join(crate["authors"]), *(it.read_text(errors="replace") for it in texts)]
    return notices
