-- Keep a column in step with another. Run this whenever you like, from cron for instance: only
-- rows that are new or changed reach the model.

SELECT waste_enrich('summaries', 'SELECT id, body FROM tickets',
                    '{"system": "Summarise the ticket in five words.", "max_tokens": 16}');

UPDATE tickets SET summary = r.text
FROM waste_results AS r
WHERE r.job = 'summaries' AND r.key = tickets.id AND r.error IS NULL
  AND tickets.summary IS NOT r.text;

-- Results outlive their rows until you delete them.
DELETE FROM waste_results WHERE job = 'summaries' AND key NOT IN (SELECT id FROM tickets);

SELECT id, summary FROM tickets;
