"""`cufix.check`, on whichever cufix Python imports: the wheel, or the package around the dev binary."""

import tempfile
import typing
import unittest
from pathlib import Path
from typing import Any, Literal, Union

import cufix

RACY = (Path(__file__).resolve().parents[2] / "examples/reverse.cu").read_text()
FIXED = RACY.replace("  data[t] = staged", "  __syncthreads();\n  data[t] = staged")


class Check(unittest.TestCase):
    def assert_is_of_type(self, value: Any, kind: Any) -> None:
        origin, parts = typing.get_origin(kind), typing.get_args(kind)
        if origin is Literal:
            self.assertIn(value, parts)
        elif origin is Union:
            self.assert_is_of_type(value, parts[value is None])
        elif origin is list:
            for item in value:
                self.assert_is_of_type(item, parts[0])
        elif issubclass(kind, dict):
            hints = typing.get_type_hints(kind)
            self.assertLessEqual(getattr(kind, "__required_keys__"), set(value))
            for key, item in value.items():
                self.assert_is_of_type(item, hints[key])
        else:
            self.assertIsInstance(value, kind)

    def test_a_race_is_reported_and_patched(self) -> None:
        result = cufix.check(RACY)
        self.assertEqual((result.exit_status, bool(result), result.patched_source), (1, False, FIXED))
        self.assertEqual([(it["rule"], it["locations"][0]["path"]) for it in result.findings], [("data-race", "kernel.cu")])
        self.assert_is_of_type(result.report, cufix.Report)

    def test_clean_source_comes_back_as_it_is(self) -> None:
        source = "// größer\r\n" + FIXED.replace("\n", "\r\n")
        result = cufix.check(source)
        self.assertEqual((result.ok, bool(result), result.findings, result.patched_source), (True, True, [], source))

    def test_a_removal_has_the_declared_types(self) -> None:
        result = cufix.check(FIXED.replace("__syncthreads();", "__syncthreads();\n  __syncthreads();"))
        self.assertEqual(([it["rule"] for it in result.findings], result.patched_source), (["redundant-barrier"], FIXED))
        self.assert_is_of_type(result.report, cufix.Report)

    def test_flags_and_includes_start_from_the_folder(self) -> None:
        source = '#include "last.h"\n' + RACY.replace("63 - t", "AT(t)")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "last.h").write_text("#define AT(t) (FLIP ? 63 - t : t)\n")
            for flip in [False, True]:
                result = cufix.check(source, ["--", f"-DFLIP={int(flip)}"], filename="-k.cu", cwd=folder)
                self.assertEqual((result.ok, result.report["files"][0]["path"]), (not flip, "-k.cu"))
            self.assertEqual([it.name for it in Path(folder).iterdir()], ["last.h"])

    def test_source_that_does_not_compile_is_not_ok(self) -> None:
        result = cufix.check("__global__ void k(int *out) { out[0] = ; }")
        self.assertEqual((result.ok, result.exit_status), (False, 3))

    def test_bad_usage_raises(self) -> None:
        with self.assertRaisesRegex(cufix.CufixError, "--no-such-flag"):
            cufix.check(RACY, ["--no-such-flag"])
        with self.assertRaisesRegex(cufix.CufixError, "no JSON report"):
            cufix.check(RACY, ["--help"])
        with self.assertRaisesRegex(cufix.CufixError, "no-such-folder"):
            cufix.check(RACY, cwd="no-such-folder")
        with self.assertRaisesRegex(TypeError, "list of words"):
            cufix.check(RACY, "-DN=1")
        with self.assertRaisesRegex(TypeError, "text of the code"):
            cufix.check(typing.cast(str, Path("k.cu")))


if __name__ == "__main__":
    unittest.main()
