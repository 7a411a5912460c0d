"""Builds the wheel that carries cufix, clang and Z3. `make wheel` runs this with the tools that it needs."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import libraries
import licences

REPOSITORY = Path(__file__).resolve().parents[2]

# clang's headers for other processors, languages and runtimes.
UNUSED_HEADERS = """altivec.h amo.h andes_* hexagon_* htm* hvx_* larchintrin.h lasxintrin.h lsxintrin.h msa.h opencl-*
    ppc_wrappers profile riscv_* s390intrin.h sifive_* vecintrin.h velintrin* wasm_* xray zos_wrappers""".split()
ARM_HEADERS = ["arm*"]


def run(*words: object, **variables: str) -> None:
    subprocess.run([str(word) for word in words], check=True, env={**os.environ, **variables})


def only(folder: Path, pattern: str) -> Path:
    (found,) = folder.glob(pattern)
    return found


def add_programs(tree: Path, clang: Path) -> None:
    """Puts cufix and clang inside the package, behind a launcher that tells cufix where the rest is."""
    native, data = tree / "cufix/_native", only(tree, "*.data")
    programs = [native / "bin/cufix", native / "bin/clang-22"]
    (native / "bin").mkdir(parents=True)
    for source, program in zip([data / "scripts/cufix", clang], programs):
        run("strip", "-o", program, source)
        program.chmod(0o755)
    shutil.rmtree(data)
    (only(tree, "*.dist-info") / "entry_points.txt").write_text("[console_scripts]\ncufix = cufix.__main__:main\n")

    resources = Path(subprocess.check_output([clang, "-print-resource-dir"], text=True).strip())
    unused = UNUSED_HEADERS + (ARM_HEADERS if os.uname().machine == "x86_64" else [])
    shutil.copytree(resources / "include", native / "lib/clang/22/include", ignore=shutil.ignore_patterns(*unused))


def build(profile: str, out: Path, work: Path) -> Path:
    clang = Path(shutil.which("clang-22") or sys.exit("clang-22 was not found; scripts/setup installs it")).resolve()
    os.chdir(REPOSITORY / "python")
    run("maturin", "build", "--locked", "--profile", profile, "--auditwheel=skip", "--compatibility=linux", "--out", work)
    run("wheel", "unpack", only(work, "*.whl"), "--dest", work / "tree")
    tree = only(work / "tree", "*")

    # maturin's list of parts has the builder's paths in it, and would lack clang and Z3.
    shutil.rmtree(only(tree, "*.dist-info") / "sboms", ignore_errors=True)
    add_programs(tree, clang)
    shipped = libraries.prepare(work / "libraries", [clang, tree / "cufix/_native/bin/cufix"])
    licences.write(only(tree, "*.dist-info") / "licenses", REPOSITORY, [clang, *shipped])

    (work / "packed").mkdir()
    run("wheel", "pack", tree, "--dest-dir", work / "packed")
    # auditwheel copies in each library once, and gives the wheel the oldest tag that is true.
    packed = only(work / "packed", "*.whl")
    run("auditwheel", "repair", packed, "--wheel-dir", work / "repaired", LD_LIBRARY_PATH=str(work / "libraries"))
    out.mkdir(parents=True, exist_ok=True)
    for earlier in out.glob("cufix-*.whl"):
        earlier.unlink()
    return Path(shutil.move(only(work / "repaired", "*.whl"), out))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="release", help="Cargo's profile")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the wheel")
    options = parser.parse_args()
    if not shutil.which("dpkg-query"):
        sys.exit("the wheel is built on Debian or Ubuntu, whose packages supply its libraries and their licences")
    with tempfile.TemporaryDirectory() as work:
        try:
            wheel = build(options.profile, options.out.resolve(), Path(work))
        except subprocess.CalledProcessError as error:
            sys.exit(str(error))
    print(f"{wheel}: {wheel.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
