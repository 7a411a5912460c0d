"""Collects the shared libraries for the wheel, and trims two of them."""

import re
import shutil
import struct
import subprocess
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

# manylinux promises these of every host.
ON_EVERY_HOST = ("libc.", "libm.", "libgcc_s.", "libstdc++.", "libz.")


def prepare(folder: Path, programs: list[Path]) -> list[Path]:
    """Fills the folder with what the programs load, and gives the files that it was taken from."""
    listing = subprocess.check_output(["ldd", *programs], text=True)
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/\S+)", listing)}
    shipped = {name: path for name, path in found.items() if not name.startswith(ON_EVERY_HOST)}
    folder.mkdir()
    for name, path in shipped.items():
        if name.startswith("libicudata."):
            write_empty_icu_data(folder / name)
        else:
            shutil.copy(path, folder / name)
        if name.startswith("libLLVM") and any(other.startswith("libbsd.") for other in shipped):
            allow_older_glibc(folder / name)
    return sorted(shipped.values())


def write_empty_icu_data(library: Path) -> None:
    """LLVM links libxml2 for Windows manifests, and that links 31 MB of character tables, which clang never reads."""
    source = f"const char icudt{library.suffix[1:]}_dat[64] = {{0}};"
    command = ["cc", "-xc", "-", "-shared", "-nostdlib", f"-Wl,-soname,{library.name}", "-o", str(library)]
    subprocess.run(command, input=source, text=True, check=True)


def allow_older_glibc(library: Path) -> None:
    """LLVM needs glibc 2.36 for arc4random alone, which would rule out Ubuntu 22.04. libbsd has that function too."""
    symbols = subprocess.check_output(["objdump", "-T", library], text=True)
    if re.findall(r"GLIBC_2\.36\)?\s+(\w+)", symbols) != ["arc4random"]:
        return
    subprocess.run(["patchelf", "--clear-symbol-version", "arc4random", library], check=True)
    # patchelf leaves the version in the list that the loader checks, so that entry is made a copy of an older one.
    with library.open("r+b") as file:
        section = ELFFile(file).get_section_by_name(".gnu.version_r")
        assert isinstance(section, GNUVerNeedSection)
        table = section.data()
        needs = {need.name: need.entry for of, needs in section.iter_versions() if of.name == "libc.so.6" for need in needs}
        new, old = needs["GLIBC_2.36"], needs["GLIBC_2.34"]
        before, after = (struct.pack("=IHHI", it.vna_hash, new.vna_flags, new.vna_other, it.vna_name) for it in (new, old))
        file.seek(section["sh_offset"] + table.index(before))
        file.write(after)
