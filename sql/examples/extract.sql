-- Turn free text into columns. Every result is JSON that is valid for the schema.

SELECT waste_enrich('facts', 'SELECT id, body FROM tickets', '{
  "schema": {
    "type": "object",
    "properties": {
      "product": {"enum": ["web", "android", "ios", "unknown"]},
      "urgent": {"type": "boolean"}
    },
    "required": ["product", "urgent"]
  }
}');

UPDATE tickets SET product = r.text ->> 'product', urgent = r.text ->> 'urgent'
FROM waste_results AS r
WHERE r.job = 'facts' AND r.key = tickets.id AND r.error IS NULL;

SELECT id, product, urgent, body FROM tickets;
