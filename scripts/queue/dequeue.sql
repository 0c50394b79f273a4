-- Takes the oldest job that no other worker holds, and records it as done.
BEGIN;
SELECT coalesce(min(id), 0) AS job, min(payload::text) AS payload
FROM (SELECT id, payload FROM queue_job ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) oldest \gset
\if :job > 0
  WITH finished AS (DELETE FROM queue_job WHERE id = :job RETURNING id, enqueued_at)
  INSERT INTO queue_done SELECT id, :client_id::int, now() - enqueued_at FROM finished;
\endif
COMMIT;
