-- Rank rows by a question. Filter with plain SQL inside the query first: that part is free.

WITH scored AS (
    SELECT key AS id, iif(text = 'yes', probability, 1 - probability) AS score
    FROM waste_map('SELECT id, body FROM tickets WHERE length(body) > 20',
                   '{"system": "Is this customer unable to work?", "labels": ["yes", "no"]}')
)
SELECT id, round(score, 2) AS score, score > 0.5 AS blocked, body
FROM scored JOIN tickets USING (id)
ORDER BY scored.score DESC
LIMIT 3;
