"""Runs the steps of action.yml as GitHub's runner would. A folder stands in for the Actions cache."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import yaml

from support import REPOSITORY, run

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())


class Job:
    """`github` is the context of that name, and `variables` are added to the environment."""

    def __init__(self, folder: Path, github: dict[str, str], inputs: dict[str, str], **variables: str) -> None:
        self.workspace, self.temp, self.store = folder / "workspace", folder / "temp", folder / "actions-cache"
        shutil.rmtree(self.temp, ignore_errors=True)
        self.temp.mkdir()
        self.store.mkdir(exist_ok=True)
        self.variables = {f"GITHUB_{name.upper()}": value for name, value in github.items() if name != "token"}
        self.variables.update(variables, RUNNER_TEMP=str(self.temp), GITHUB_ACTION_PATH=str(REPOSITORY))
        self.context = {f"github.{name}": value for name, value in github.items()} | {"runner.temp": str(self.temp)}
        assert set(inputs) <= set(ACTION["inputs"])
        for name, about in ACTION["inputs"].items():
            self.context[f"inputs.{name}"] = inputs.get(name, self.expand(about["default"]))
        self.failed, self.log = False, ""
        for step in ACTION["runs"]["steps"]:
            if self.holds(step.get("if", "")):
                outputs = self.cache(step) if "uses" in step else self.shell(step)
                self.context.update({f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()})
        self.status = self.expand(ACTION["outputs"]["status"]["value"])

    def expand(self, text: str) -> str:
        return re.sub(r"\$\{\{ ([\w.-]+) \}\}", lambda found: self.context.get(found[1], ""), text)

    def holds(self, condition: str) -> bool:
        terms = [term for term in condition.split(" && ") if term]
        comparisons = [term.split(" ") for term in terms if term != "always()"]
        return ("always()" in terms or not self.failed) and all(
            (self.context.get(name, "") == text.strip("'")) == {"==": True, "!=": False}[operator]
            for name, operator, text in comparisons
        )

    def shell(self, step: dict[str, Any]) -> dict[str, str]:
        assert "${{" not in step["run"], "an expression in a script would run the user's text"
        outputs = self.temp / "outputs"
        outputs.write_text("")
        own = {name: self.expand(value) for name, value in step.get("env", {}).items()}
        done = subprocess.run(
            [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]], cwd=self.workspace,
            env={**os.environ, **self.variables, **own, "GITHUB_OUTPUT": str(outputs)},
            text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )
        self.log += done.stdout
        self.failed |= done.returncode != 0
        return dict(line.split("=", 1) for line in outputs.read_text().splitlines())

    def cache(self, step: dict[str, Any]) -> dict[str, str]:
        given = {name: self.expand(value) for name, value in step["with"].items()}
        entry = self.store / given["key"]
        if step["uses"].startswith("actions/cache/save@"):
            run("cp", "-aT", given["path"], entry)
            return {}
        assert step["uses"].startswith("actions/cache/restore@")
        found = [*self.store.glob(entry.name), *self.store.glob(given.get("restore-keys", entry.name) + "*")]
        if found:
            run("cp", "-aT", found[0], given["path"])
        return {"cache-hit": str(entry.exists()).lower()}
