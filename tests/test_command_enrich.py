"""`waste enrich`."""

import json
import signal

import pytest

from support.command import Terminal, waste
from support.pictures import picture, saved


@pytest.fixture
def file(tmp_path):
    return tmp_path / "it's ours?.db"


@pytest.fixture
def data(connect, file):
    db = connect(file)
    db.set_busy_timeout(60_000)
    db.execute("CREATE TABLE notes(title, body, topic)")
    rows = [
        ("a", "one", None),
        ("b", "two", "mine"),
        (None, 3, None),
        (None, None, None),
        ("e", "", ""),
    ]
    db.executemany("INSERT INTO notes VALUES (?, ?, ?)", rows)
    return db


@pytest.fixture
def enrich(model, file):
    def run(table, column, template, *flags, status=0, name="llama"):
        return waste(
            "enrich", model(name), file, table, column, template, "-n8", *flags, status=status
        )

    return run


@pytest.fixture
def answer(db, model):
    db.attach(model("llama"))
    return lambda prompt: db.generate(prompt, max_tokens=8)


def topics(data):
    return [topic for (topic,) in data.rows("SELECT topic FROM notes ORDER BY rowid")]


def test_it_fills_only_nulls_unless_asked(data, enrich, answer):
    done = enrich("notes", "topic", "{title}: {BODY}", "--limit", 1, "--json")
    assert json.loads(done.stdout) == {"job": "notes.topic", "rows": 1, "filled": 1, "failed": 0}
    enrich("notes", "topic", "{title}: {body}")
    assert topics(data) == [answer("a: one"), "mine", answer(": 3"), None, ""]
    assert "--overwrite" in enrich("notes", "topic", "{body}").stderr
    enrich("notes", "topic", "{body}!", "--overwrite")
    assert topics(data) == [answer("one!"), answer("two!"), answer("3!"), None, answer("!")]


def test_names_and_templates_stay_text(data, enrich, answer):
    data.execute('''CREATE TABLE "a ""b""; --"(rowid, "it's ""x""")''')
    data.execute("""INSERT INTO "a ""b""; --" VALUES (1, '{body}'), (1, 'b')""")
    enrich('a "b"; --', 'new "one"', """'); DROP TABLE notes; {{%s}} ?1 {it's "x"}""")
    filled = data.rows('SELECT "new ""one""" FROM "a ""b""; --"')
    assert filled == [(answer("'); DROP TABLE notes; {%s} ?1 " + end),) for end in ["{body}", "b"]]
    assert "DROP" not in data.one("SELECT query FROM waste_jobs")


def test_a_table_without_rowid(data, enrich, answer):
    data.execute("CREATE TABLE pairs(a, b, body, PRIMARY KEY (a, b)) WITHOUT ROWID")
    data.execute("INSERT INTO pairs VALUES (1, '2,3', 'x'), ('1,2', 3, 'y'), ('1', '2,3', 'z')")
    enrich("pairs", "topic", "{body}")
    assert data.rows("SELECT topic FROM pairs ORDER BY body") == [(answer(t),) for t in "xyz"]


def test_images_and_a_row_that_fails(data, enrich, db, model):
    image = saved(picture(30, 30))
    data.rows("UPDATE notes SET title = iif(rowid = 1, ?, iif(rowid = 3, x'00', NULL))", image)
    done = enrich("notes", "topic", "What?", "--image-column", "title", name="k3", status=1)
    assert "1 of the rows failed, such as row 3" in done.stderr
    db.attach(model("k3"))
    expected = db.one("SELECT waste_generate('What?', ?, ?)", {"max_tokens": 8}, image)
    assert topics(data) == [expected, "mine", None, None, ""]


def test_a_reply_that_is_cut_unasked_fills_nothing(data, model, file):
    done = waste(
        "enrich", model("llama"), file, "notes", "topic", "{body}", "--raw", "--ctx=8", status=1
    )
    assert "--max-tokens" in done.stderr
    assert topics(data) == [None, "mine", None, None, ""]


def test_a_constraint_loses_no_rows(data, enrich):
    data.execute("CREATE TABLE twins(body, topic UNIQUE ON CONFLICT REPLACE)")
    data.execute("INSERT INTO twins(body) VALUES ('same'), ('same')")
    assert "UNIQUE" in enrich("twins", "topic", "{body}", status=1).stderr
    assert data.rows("SELECT topic FROM twins") == [(None,), (None,)]


def test_its_tables_can_be_kept_apart(data, enrich, answer, tmp_path):
    enrich("notes", "topic", "{body}", "--db", tmp_path / "jobs.db")
    assert topics(data)[0] == answer("one")
    assert data.rows("SELECT name FROM sqlite_schema") == [("notes",)]


@pytest.mark.parametrize(
    ("table", "template", "cause"),
    [
        ("nodes", "{body}", 'no table "nodes"'),
        ("notes", "{text}", "it has title, body, topic"),
        ("notes", "body", "names no column"),
        ("notes", "{body", "unmatched"),
        ("notes", "{body}}", "unmatched"),
    ],
)
def test_a_mistake_changes_nothing(data, enrich, file, table, template, cause):
    before = file.read_bytes()
    assert cause in enrich(table, "other", template, status=2).stderr
    assert file.read_bytes() == before


def test_a_missing_database_is_not_created(enrich, file):
    enrich("notes", "topic", "{body}", status=1)
    assert not file.exists()


def test_it_resumes_and_respects_changes_made_meanwhile(data, model, file):
    data.execute("DELETE FROM notes")
    # Far more than any machine finishes before the bar appears.
    data.rows("INSERT INTO notes(body) SELECT value FROM json_each(?)", list(range(100_000)))
    arguments = ["enrich", model("llama"), file, "notes", "topic", "{body}", "-n6", "--threads=1"]
    with Terminal(*arguments, "--batch=1") as terminal:
        terminal.expect(r"\[#*\.+\] +\d+%  [1-9][\d,]* of 100,000 rows, .* left")
        terminal.type("\x03")
        terminal.expect("the same command carries on")
        assert terminal.status() == -signal.SIGINT
    # A result that is not computed again keeps this text.
    data.execute("UPDATE waste_results SET text = 'kept'; DELETE FROM waste_jobs")
    kept = data.one("SELECT count(*) FROM waste_results")
    total = kept + 50
    data.rows("DELETE FROM notes WHERE CAST(body AS INTEGER) >= ?", total)
    data.execute(f"""CREATE TRIGGER meanwhile AFTER INSERT ON waste_jobs BEGIN
        UPDATE notes SET topic = 'mine' WHERE body = {total - 2};
        UPDATE notes SET body = 'new' WHERE body = {total - 1};
    END""")
    assert f"in {total - 2} of {total} rows" in waste(*arguments).stderr
    assert topics(data).count("kept") == kept > 0
    assert topics(data)[-2:] == ["mine", None]
