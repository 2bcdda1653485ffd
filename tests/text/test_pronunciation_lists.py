import pytest

from nano_tts.errors import InvalidRequest
from nano_tts.text import read_pronunciations


@pytest.mark.parametrize(
    "wrapping",
    ["// Ours\n{}", "/* Two\nlines */\n{}", "# Ours\n{}", "```json\n{}\n```\n", "Here it is:\n\n```\n{}\n```\nEnjoy!"],
)
def test_json_is_found_among_comments_and_fences(tmp_path, wrapping):
    (tmp_path / "list").write_text(wrapping.format('{\n  // Databases\n  "SQL": "sequel"\n}'))
    assert read_pronunciations(tmp_path / "list") == {"SQL": "sequel"}


def test_a_mistake_in_fenced_json_names_its_own_line(tmp_path):
    (tmp_path / "list").write_text('// Ours\n```json\n{"SQL" "sequel"}\n```')
    with pytest.raises(InvalidRequest, match="line 3: this is not valid JSON"):
        read_pronunciations(tmp_path / "list")


def test_slashes_can_still_be_given_a_reading(tmp_path):
    (tmp_path / "list").write_text("// -> slash slash")
    assert read_pronunciations(tmp_path / "list") == {"//": "slash slash"}
