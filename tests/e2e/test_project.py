"""What ships beside the binary: the examples, the generated docs and the test harness."""

import re
import subprocess

import pytest
from harness import ROOT, TIMEOUT, WEIR, crash_points, json_lines

PIPELINES = sorted([*ROOT.glob("examples/**/*.yaml"), *ROOT.glob("bench/workloads/*.yaml")])


@pytest.mark.parametrize("path", PIPELINES, ids=lambda path: str(path.relative_to(ROOT)))
def test_example_passes_check(ws, path):
    ws.check(path=path)


def test_the_demo_accounts_for_every_earthquake(ws):
    example = ROOT / "examples/earthquakes"
    reports = sum(path.read_text().count('"type":"earthquake"') for path in example.glob("feed/*.json"))
    ws.env["DEMO_DIR"] = str(ws.path)
    batches = ws.run("--flush", "--log-format=json", path=example / "earthquakes.yaml").batches
    table = ws.run(path=example / "table.yaml").stdout
    rows = [line.strip("|").split("|") for line in table.splitlines() if line.startswith("| 2018")]
    counted = sum(int(cell) for row in rows for cell in row[1:-2])
    late = sum(int(row[-1]) for row in rows)
    assert counted + late == reports
    assert 0 < late == sum(batch["numLateRows"] for batch in batches)


@pytest.mark.parametrize(("page", "words"), [("reference.md", []), ("functions.md", ["functions"])])
def test_generated_page_is_current(ws, page, words):
    is_current = ws.weir("reference", *words).stdout == (ROOT / "docs" / page).read_text()
    assert is_current, f"docs/{page} is stale: run `make docs`"


def test_every_option_is_documented(ws):
    assert re.findall(r"^\| `.*\|  \|$", ws.weir("reference").stdout, re.MULTILINE) == []


def test_pipelines_in_the_manual_pass_check(ws):
    pages = [path.read_text() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]]
    blocks = [block for page in pages for block in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)]
    pipelines = [block for block in blocks if re.search(r"^sources:.*^sinks:", block, re.DOTALL | re.MULTILINE)]
    assert pipelines
    for text in pipelines:
        ws.pipeline(text)
        ws.check()


def test_the_tutorial_works_word_for_word(ws):
    script = ["set -e", f"PATH={WEIR.parent}:$PATH"]
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    for kind, text in blocks:
        script += {"sh": [text], "yaml": [f"cat >views.yaml <<'END'\n{text}END"]}.get(kind, [])
    # A test cannot count on how long anything takes.
    script = "\n".join(script).replace("sleep 3", "until grep -qs 12:01:00 out/part-*; do sleep 0.1; done")
    subprocess.run(["bash", "-c", script], cwd=ws.path, env=ws.env, check=True, timeout=TIMEOUT)
    rows = sorted(ws.output("tour/out"), key=lambda row: (row["start"], row["page"]))
    assert rows[:2] == json_lines(dict(blocks)["json"])
    assert [(row["start"][11:16], row["views"]) for row in rows[2:]] == [("12:01", 1), ("12:02", 1)]
    assert sorted(row["reason"] for row in ws.output("tour/.weir/views.rejects")) == ["late", "malformed"]


def test_links_in_the_manual_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    broken = []
    for page in [page for page in ROOT.glob("[!b.]*/**/*.md")] + list(ROOT.glob("*.md")):
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: {path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize(("folder", "message"), [("engine/gone", "no folder engine/gone"), ("docs", "docs has no")])
def test_a_crash_sweep_cannot_lose_a_folder(folder, message):
    assert set(crash_points("engine")) < set(crash_points("engine", "state"))
    with pytest.raises(AssertionError, match=message):
        crash_points("engine", folder)
