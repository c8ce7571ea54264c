"""The manual and the examples run, and they cover everything that the extension registers."""

import io
import re

import pytest
from PIL import Image

from support.sql import ROOT, literal, shell
from support.terse import write_terse_model

EXAMPLES = ROOT / "sql/examples"
TICKETS = (EXAMPLES / "tickets.sql").read_text()
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
SQL_BLOCK = re.compile(r"^ *```sql\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
# A first argument with a slash in it is a path; one without is a model's name.
MODEL_PATH = re.compile(r"(waste_(?:attach|plan|verify|convert)\(\s*)'[^']*/[^']*'")
CONVERSION_TARGET = re.compile(r"waste_convert\(\s*'[^']*',\s*'([^']*)'")


@pytest.fixture(scope="module")
def terse(tmp_path_factory):
    return write_terse_model(tmp_path_factory.mktemp("terse") / "k3")


def small_png(_path):
    file = io.BytesIO()
    Image.new("RGB", (28, 28), "teal").save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SQL_BLOCK.search(page.read_text())], ids=lambda p: p.name
)
def test_every_sql_block_runs(page, connect, terse, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    db = connect(tmp_path / "main.db")
    db.create_scalar_function("readfile", small_png)
    db.attach(terse)
    blocks = SQL_BLOCK.findall(page.read_text())
    if "CREATE TABLE tickets" not in "".join(blocks):
        db.execute(TICKETS)
    for block in blocks:
        sql = re.sub(r"^ *\..*$", "", block, flags=re.MULTILINE)
        for target in CONVERSION_TARGET.findall(sql):
            (tmp_path / target).parent.mkdir(parents=True, exist_ok=True)
        db.rows(MODEL_PATH.sub(lambda call: call[1] + literal(terse), sql))


FILLED_BY = {
    "classify.sql": "topic IN ('billing', 'bug', 'idea')",
    "extract.sql": "product IN ('web', 'android', 'ios', 'unknown') AND urgent IN (0, 1)",
    "keep_fresh.sql": "summary IS NOT NULL",
}


@pytest.mark.parametrize("name", sorted({p.name for p in EXAMPLES.glob("*.sql")} - {"tickets.sql"}))
def test_every_example_runs_in_the_shell(name, terse):
    result = shell(f"""
        SELECT waste_attach({literal(terse)});
        {TICKETS}
        {(EXAMPLES / name).read_text()}
        SELECT count(*) FROM tickets WHERE {FILLED_BY.get(name, "true")};""")
    assert result.stderr == ""
    lines = result.stdout.splitlines()
    assert len(lines) >= 5
    assert lines[-1] == "4"


def test_everything_registered_is_documented_and_tested(db):
    names = db.rows("""
        SELECT name FROM pragma_function_list WHERE name GLOB 'waste_*'
        UNION SELECT name FROM pragma_module_list WHERE name GLOB 'waste_*'""")
    assert len(names) >= 19
    reference = (ROOT / "docs/sql.md").read_text()
    tests = "".join(file.read_text() for file in ROOT.glob("tests/test_*.py"))
    for (name,) in names:
        assert re.search(rf"^\| `{name}\b", reference, re.MULTILINE), f"{name} is not in sql.md"
        assert re.search(rf"\b{name}\b", tests), f"{name} has no test"
