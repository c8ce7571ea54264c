-- The table that the other examples work on. With a model attached:
--
--     .read sql/examples/tickets.sql
--     .read sql/examples/classify.sql

CREATE TABLE tickets(
    id INTEGER PRIMARY KEY,
    body TEXT,
    topic TEXT,
    product TEXT,
    urgent INTEGER,
    summary TEXT
);

INSERT INTO tickets(body) VALUES
    ('I was charged twice for the March invoice. Please refund one.'),
    ('The Android app crashes whenever I open the camera. We launch tomorrow!'),
    ('It would be nice to export reports as CSV.'),
    ('Our whole team is locked out of the web app since this morning.');
