"""waste_enrich with a delegate: a function of the host's that has the rows answered."""

import apsw
import pytest

ENRICH = "SELECT waste_enrich('job', 'SELECT * FROM t', NULL, ?) ->> 'done'"


class Shouter:
    """Holds two inputs at most, and answers the newer first."""

    def __init__(self):
        self.held, self.seen = [], []

    def __call__(self, verb, *arguments):
        return getattr(self, verb)(*arguments)

    def ready(self):
        return len(self.held) < 2

    def send(self, number, prompt):
        self.held.append((number, prompt))
        self.seen.append(prompt)

    def receive(self):
        number, self.prompt = self.held.pop()
        return number

    def column(self, index):
        return self.prompt.decode().upper() if index == 0 else None


@pytest.fixture
def shouter(db, model):
    db.attach(model("llama"))
    db.execute("CREATE TABLE t AS VALUES (1, 'a'), (2, 'b'), (3, 'a'), (4, NULL), (5, 7), (6, '')")
    db.create_scalar_function('a "name"', shouter := Shouter())
    return shouter


def test_each_distinct_prompt_is_sent_once(db, shouter):
    assert db.one(ENRICH, 'a "name"') == 6
    assert shouter.seen == [b"a", b"b", b"7", b""]
    texts = db.rows("SELECT text FROM waste_results ORDER BY key")
    assert [text for (text,) in texts] == ["A", "B", "A", None, "7", ""]
    assert db.rows("SELECT * FROM waste_stats") == []


@pytest.mark.parametrize(
    ("second", "message"), [("gone", "gone"), (1, "input 1, which it does not")]
)
def test_a_fault_stops_the_job_and_keeps_what_was_answered(second, message, db, shouter):
    shouter.prompt = b"a"
    shouter.receive = iter([1, None, second]).__next__
    with pytest.raises(apsw.Error, match=message):
        db.one(ENRICH, 'a "name"')
    assert db.rows("SELECT key FROM waste_results ORDER BY key") == [(1,), (3,)]
    assert message in db.one("SELECT error FROM waste_jobs")


def test_a_missing_function_is_named(db, shouter):
    with pytest.raises(apsw.Error, match="no such function: absent"):
        db.one(ENRICH, "absent")
