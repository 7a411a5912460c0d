"""The Action's own steps, against local repositories and a stand-in for GitHub."""

import json
import shutil

from github import GitHub
from job import Job
from support import FIXED, RACY, WHEEL, InScratchFolder, commit, git, run

RELEASE = f"/repos/makers/cufix/releases/tags/v{WHEEL.name.split('-')[1]}"
PULL = "/repos/users/project/pulls/7"


class WithGitHub(InScratchFolder):
    def setUp(self) -> None:
        super().setUp()
        self.github = self.enterContext(GitHub())
        self.addCleanup(self.github.shutdown)
        self.origin, self.workspace = self.folder / "origin", self.folder / "workspace"
        self.context = {
            "api_url": self.github.url, "server_url": self.github.url, "token": "secret", "event_name": "push",
            "repository": "users/project", "action_repository": "makers/cufix",
        }

    def check_out(self, revision: str) -> None:
        """As actions/checkout does: one commit, and no branch."""
        shutil.rmtree(self.workspace, ignore_errors=True)
        run("git", "init", self.workspace)
        git(self.workspace, "remote", "add", "origin", self.origin.as_uri())
        git(self.workspace, "fetch", "--depth=1", "origin", revision)
        git(self.workspace, "checkout", "--detach", "FETCH_HEAD")
        self.context["sha"] = git(self.workspace, "rev-parse", "HEAD")

    def job(self, inputs: dict[str, str], **variables: str) -> Job:
        return Job(self.folder, self.context, {"wheel": str(WHEEL), **inputs}, **variables)

    def assert_ended(self, job: Job, failed: bool, status: str) -> None:
        self.assertEqual((job.failed, job.status), (failed, status), job.log)


class Pushes(WithGitHub):
    def setUp(self) -> None:
        super().setUp()
        self.check_out(commit(self.origin, {"$(k) 1.cu": RACY}))

    def test_the_released_wheel_runs_and_the_cache_outlives_a_failed_job(self) -> None:
        assets = [{"name": WHEEL.name, "url": f"{self.github.url}/asset"}]
        self.github.pages = {RELEASE: {"assets": assets}, "/asset": "/storage", "/storage": WHEEL.read_bytes()}
        first = self.job({"wheel": ""}, CUFIX_LOG="debug")
        self.assert_ended(first, True, "1")
        self.assertIn("::error file=$(k) 1.cu,line=6", first.log)
        self.assertEqual((self.github.tokens["/asset"], self.github.tokens["/storage"]), ("Bearer secret", None))

        self.check_out(commit(self.origin, {"notes.txt": "more"}))
        self.github.pages[f"/{WHEEL.name}"] = "/storage"
        second = self.job({"wheel": f"{self.github.url}/{WHEEL.name}"}, CUFIX_LOG="debug")
        self.assert_ended(second, True, "1")
        self.assertEqual(["clang" in job.log for job in (first, second)], [True, False], second.log)

    def test_arguments_stay_text_and_findings_need_not_fail(self) -> None:
        job = self.job({"args": "'$(k) 1.cu' --format json", "output": "$(report).json", "fail-on-findings": "false"})
        self.assert_ended(job, False, "1")
        self.assertEqual(json.loads((self.workspace / "$(report).json").read_text())["files"][0]["path"], "$(k) 1.cu")
        self.assert_ended(self.job({"args": "--no-such-flag", "fail-on-findings": "false"}), True, "2")

    def test_a_wheel_that_is_not_there_is_named(self) -> None:
        job = self.job({"wheel": "cufix.whl"})
        self.assert_ended(job, True, "")
        self.assertIn("::error::the input `wheel` is neither a file nor a URL: cufix.whl", job.log)

    def test_with_no_release_it_turns_to_the_source(self) -> None:
        job = self.job({"wheel": ""})
        self.assert_ended(job, True, "")
        self.assertRegex(job.log, "::notice::.*no released wheel.*\nsetup: cargo was not found")


class PullRequests(WithGitHub):
    """The base has a race in `old.cu`, and has gained one in `later.cu` since the event."""

    def open(self, files: dict[str, str]) -> None:
        commit(self.origin, {"old.cu": RACY, "k.cu": FIXED.replace("reverse", "changed")})
        git(self.origin, "branch", "topic")
        base = [commit(self.origin, {}) for _ in range(3)][-1]
        commit(self.origin, {"later.cu": RACY.replace("reverse", "later")})
        git(self.origin, "checkout", "topic")
        head = commit(self.origin, files)
        git(self.origin, "checkout", "-b", "merge", "main")
        git(self.origin, "merge", "--no-edit", "topic")
        patches = [{"filename": it, "patch": "@@" + git(self.origin, "diff", "main", it).split("@@", 1)[1]} for it in files]
        request = {"number": 7, "base": {"sha": base}, "head": {"sha": head}}
        self.github.pages = {PULL: request, f"{PULL}/files": patches, f"{PULL}/comments": [], f"{PULL}/reviews": []}
        (self.folder / "event.json").write_text(json.dumps({"pull_request": request}))
        self.context.update(event_name="pull_request", event_path=str(self.folder / "event.json"))
        self.check_out("merge")

    def test_a_new_race_fails_and_its_fix_is_suggested(self) -> None:
        self.open({"k.cu": RACY.replace("reverse", "changed")})
        job = self.job({})
        self.assert_ended(job, True, "1")
        self.assertEqual([f"file={name}" in job.log for name in ("k.cu", "old.cu", "later.cu")], [True, False, False])
        ((comment,),) = [review["comments"] for review in self.github.posted]
        self.assertEqual(comment["path"], "k.cu")
        self.assertRegex(comment["body"], r"(?s)```suggestion\n.*__syncthreads\(\);")

        self.assert_ended(self.job({"suggest": "false"}), True, "1")
        self.assertEqual(len(self.github.posted), 1)

        self.github.may_write = False
        fork = self.job({"fail-on-findings": "false"})
        self.assert_ended(fork, False, "1")
        self.assertIn("warning: --suggest", fork.log)

    def test_old_races_pass_unless_everything_is_asked_for(self) -> None:
        self.open({"old.cu": "// A comment.\n" + RACY})
        self.assert_ended(self.job({}), False, "0")
        self.check_out("topic")
        self.assert_ended(self.job({}), False, "0")
        self.assert_ended(self.job({"only-new": "false"}), True, "1")
        self.assert_ended(self.job({"args": "doctor"}), False, "0")

    def test_shards_of_a_change_merge(self) -> None:
        self.open({"k.cu": RACY.replace("reverse", "changed")})
        for part in "12":
            shard = {"args": f". --shard {part}/2 --format json", "output": f"{part}.json", "fail-on-findings": "false"}
            self.assertFalse(self.job(shard).failed)
        job = self.job({"args": "merge 1.json 2.json --format github"})
        self.assert_ended(job, True, "1")
        self.assertEqual(["file=k.cu" in job.log, "file=old.cu" in job.log], [True, False])

    def test_without_the_base_everything_is_checked(self) -> None:
        self.open({"old.cu": "// A comment.\n" + RACY})
        shutil.rmtree(self.origin)
        job = self.job({})
        self.assert_ended(job, True, "1")
        self.assertIn("::warning::the pull request's base could not be fetched", job.log)
