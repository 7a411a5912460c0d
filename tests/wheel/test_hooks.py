"""The hooks, under the real pre-commit."""

import json

from support import ENVIRONMENT, FIXED, RACY, REPOSITORY, WHEEL, InScratchFolder, as_hip, as_python, commit, run


class Hooks(InScratchFolder):
    def hook(self, settings: dict[str, object], files: dict[str, str], status: int, **variables: str) -> str:
        repos = [{"repo": str(REPOSITORY), "rev": self.revision, "hooks": [settings]}]
        commit(self.folder, {".pre-commit-config.yaml": json.dumps({"repos": repos}), **files})
        return run("/tools/bin/pre-commit", "run", "--all-files", cwd=self.folder, status=status, **variables)

    def setUp(self) -> None:
        super().setUp()
        self.revision = commit(REPOSITORY, {})

    def test_the_wheel_finds_and_fixes(self) -> None:
        wheel = {"additional_dependencies": [str(WHEEL)]}
        self.assertIn("error[data-race]", self.hook({"id": "cufix", **wheel}, {"k.cu": RACY}, 1))
        self.assertIn("files were modified", self.hook({"id": "cufix-write", **wheel}, {}, 1))
        self.assertEqual((self.folder / "k.cu").read_text(), FIXED)
        self.assertIn("Passed", self.hook({"id": "cufix", **wheel}, {}, 0))

    def test_python_and_hip_files_are_checked_and_plain_python_passes(self) -> None:
        hook: dict[str, object] = {"id": "cufix", "additional_dependencies": [str(WHEEL)]}
        self.assertIn("Passed", self.hook(hook, {"plain.py": "print(1)\n"}, 0))
        report = self.hook(hook, {"model.py": as_python(RACY), "k.hip": as_hip(RACY)}, 1)
        self.assertIn("--> model.py:", report)
        self.assertIn("--> k.hip:", report)

    def test_with_no_wheel_the_installed_cufix_runs_and_asks_the_users_python_for_torch(self) -> None:
        source = "#include <torch/extension.h>\n" + RACY
        report = self.hook({"id": "cufix"}, {"k.cu": source}, 1, PATH=f"{ENVIRONMENT}/bin:/usr/bin")
        self.assertIn("error[data-race]", report)
        self.assertIn(f"{ENVIRONMENT}/bin/python3 has no torch", report)
