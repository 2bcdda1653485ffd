from pathlib import Path

import pytest

from nano_tts.documents import read_document
from tests.cli.tools import REPOSITORY, assert_refused, names
from tests.documents.files import PNG, epub

TALK = "“Go,” said Mary.\n\n“No,” said Mr. Hay.\n"


@pytest.mark.usefixtures("no_model")
def test_an_edited_script_is_replaced_only_when_asked(cli):
    Path("tale.txt").write_text(TALK, "utf-8")
    assert cli("script", "tale.txt").err.endswith("Wrote tale.md: 2 characters, 3 voices, 2 lines.\n")
    script = Path("tale.md").read_text("utf-8")
    assert (cli("script", "tale.txt").status, cli("script", "tale.txt", "-o", "-").out) == (0, script)

    Path("tale.md").write_text(edited := script.replace("Go", "Stay"), "utf-8")
    assert_refused(cli("script", "tale.txt"), "--replace")
    assert_refused(cli("script", "tale.md", "--replace"), "itself")
    assert_refused(cli("script", "tale.txt", "-o", "b.md", "--cast", "Mary=Nobody"), "no voice named")
    assert_refused(cli("script", "tale.txt", "-o", "absent/b.md"), "does not exist")
    assert (Path("tale.md").read_text("utf-8"), names()) == (edited, ["tale.md", "tale.txt"])
    assert cli("script", "tale.txt", "--replace", "--voice", "John").status == 0
    assert read_document("tale.md").voice == "John"


def test_a_book_is_spoken_by_its_cast_and_keeps_its_cover(cli):
    page = "".join(f"<p>{line}</p>" for line in TALK.split("\n\n"))
    Path("tale.epub").write_bytes(epub({"a.xhtml": page}))
    Path("tale-cover.png").write_bytes(b"The user's own.")
    assert [cli("script", "tale.epub").status for _ in range(2)] == [0, 0]
    assert (read_document("tale.md").cover, Path("tale-cover.png").read_bytes()) == (PNG, b"The user's own.")

    assert cli("say", "--file", "tale.md", "-o", "tale.wav", "--max-new-frames", 3).status == 0
    spoken = {piece.text: piece.voice.name for piece in cli.engine.spoken}
    assert spoken == {'"Go."': "Cori", "said Mary.": "Linda", '"No."': "John", "said Mister Hay.": "Linda"}


def test_presets_that_cannot_be_downloaded_are_not_cast(cli):
    Path("tale.txt").write_text(TALK, "utf-8")
    assert cli("script", "tale.txt", "--engine", "moss").status == 0
    script = read_document("tale.md")
    assert {script.voice, *script.cast.values()} == {"Linda", "Cori", "John"}


def test_the_manuals_script_is_read_as_it_says(cli):
    manual = (REPOSITORY / "docs" / "casting.md").read_text("utf-8")
    Path("novel.md").write_text(manual.split("```markdown\n")[1].split("```")[0], "utf-8")
    script = read_document("novel.md")
    assert (script.cast["?"], script.pronunciations) == ("Ava", {"Lestrade": "lestrahd"})
    assert "Holmes" in cli("say", "--file", "novel.md", "--dry-run").out.splitlines()[0]


def test_a_scripts_tags_count_neither_in_its_length_nor_for_its_language(cli):
    Path("tale.md").write_text("他说：\n\n" + '<voice name="?">“好。”</voice>\n\n' * 3, "utf-8")
    assert cli("say", "--file", "tale.md", "--dry-run", "--chapters", 1).err.split()[5] == "21"
    cli("say", "--file", "tale.md", "--max-new-frames", 3)
    assert cli.engine.languages_asked == ["zh"]
