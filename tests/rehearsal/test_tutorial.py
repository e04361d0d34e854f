"""Does what docs/tutorial.md says, block by block."""

from markdown_it import MarkdownIt

from tests.rehearsal.support import ROOT, shell


async def test_the_tutorial_leads_from_init_to_a_tested_tool(tmp_path):
    tokens = MarkdownIt().parse((ROOT / "docs/tutorial.md").read_text())
    output = ""
    for block in (it for it in tokens if it.type == "fence"):
        kind, *notes = block.info.split()
        notes, lines = dict(it.split("=") for it in notes), block.content.splitlines(keepends=True)
        if kind == "sh" and "needs" not in notes:
            code, output = await shell(block.content)
            assert code == int(notes.get("exit", 0)), output
        elif kind == "text":
            assert all(line.strip() in output for line in lines), output
        elif kind == "yaml":
            with (tmp_path / (notes.get("file") or notes["append"])).open(
                "x" if "file" in notes else "a"
            ) as file:
                file.write(block.content)
        elif kind == "diff":
            path, before = tmp_path / notes["file"], "".join(it[1:] for it in lines if it[0] != "+")
            assert path.read_text().count(before) == 1
            path.write_text(path.read_text().replace(before, "".join(it[1:] for it in lines)))
    assert 'tests="3" failures="0" errors="0"' in (tmp_path / "report.xml").read_text()
