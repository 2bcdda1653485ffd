import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nano_tts.audio import FRAME_SECONDS
from tests.server.tools import decoded

EXAMPLES = re.findall(
    r"```(\w+)\n(.*?)```", (Path(__file__).parents[2] / "docs" / "api.md").read_text("utf-8"), re.DOTALL
)


@pytest.mark.parametrize(("language", "code"), EXAMPLES, ids=[language for language, _ in EXAMPLES])
def test_each_example_writes_speech(client, spoken, tmp_path, language, code):
    if language == "sh" and not (shutil.which("sh") and shutil.which("curl")):
        pytest.skip("it needs sh and curl")
    code = code.replace("127.0.0.1:7860", client.base_url.netloc.decode())
    subprocess.run([sys.executable if language == "python" else "sh", "-c", code], cwd=tmp_path, check=True)
    (file,) = tmp_path.iterdir()
    audio = file.read_bytes()
    seconds = len(audio) / 4 / 48_000 if file.suffix == ".pcm" else decoded(audio)[0]
    assert seconds >= sum(len(piece.text) // 4 * FRAME_SECONDS for piece in spoken) > 0.2
