-- Give each ticket one of three labels. Stop it at any time; run again, it carries on.

SELECT waste_enrich('topics', 'SELECT id, body FROM tickets',
                    '{"labels": ["billing", "bug", "idea"]}');

UPDATE tickets SET topic = r.text
FROM waste_results AS r
WHERE r.job = 'topics' AND r.key = tickets.id AND r.error IS NULL;

-- The least certain first: those are the ones for a person to check.
SELECT t.id, t.topic, round(r.probability, 2) AS probability, t.body
FROM waste_results AS r JOIN tickets AS t ON t.id = r.key
WHERE r.job = 'topics'
ORDER BY r.probability;
