"""The manual's commands for making a Space, run by the real `hf` against a stand-in for the Hub."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deploy.processes import ROOT
from tests.ui.servers import Quiet, serving


def hub(received):
    class Handler(Quiet):
        def do_POST(self):
            action = re.search("create|validate-yaml|preupload|commit", self.path)[0]
            messages = [json.loads(line) for line in self.read_body().splitlines()]
            received.setdefault(action, []).extend(messages)
            space = f"http://{self.headers['host']}/spaces/USER/nano-tts"
            files = [
                {"path": each["path"], "uploadMode": "regular", "shouldIgnore": False}
                for each in messages[0].get("files", [])
            ]
            answer = {"url": space, "files": files, "commitUrl": f"{space}/commit/1", "commitOid": "1"}
            self.reply(200, [], [json.dumps(answer).encode()])

    return Handler


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a shell")
def test_it_makes_a_space_that_is_free_and_uploads_only_what_is_committed(tmp_path):
    (clone := tmp_path / "clone").mkdir()
    for name in ("README.md", "app.py"):
        shutil.copy(ROOT / name, clone)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Source"]):
        subprocess.run([*git, *arguments], cwd=clone, check=True)
    (clone / "me.m4a").write_bytes(b"A private recording.")

    manual = (ROOT / "docs" / "deployment.md").read_text(encoding="utf-8")
    recipe = re.search("^hf auth login\n(.*?)```", manual, re.DOTALL | re.MULTILINE)[1]
    with serving(hub(received := {})) as url:
        variables = {
            "HF_ENDPOINT": url.rstrip("/"),
            "HF_HOME": str(tmp_path / "hf"),
            "HF_TOKEN": "not-a-token",
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_UPDATE_CHECK": "1",
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "TMPDIR": str(tmp_path),
        }
        subprocess.run(["sh", "-ec", recipe], cwd=clone, env=os.environ | variables, check=True)
    created = received["create"][0]
    assert (created["sdk"], created["hardware"]) == ("gradio", "zero-a10g")
    assert {each["value"]["path"] for each in received["commit"] if each["key"] == "file"} == {"README.md", "app.py"}
