-- The tables of the job queue, with a backlog of 10,000 jobs for each unit of scale.
BEGIN;
DROP TABLE IF EXISTS queue_job, queue_done, queue_scale;
CREATE :unlogged TABLE queue_scale :tablespace AS SELECT :scale AS scale;
CREATE :unlogged TABLE queue_job (
  id bigserial PRIMARY KEY :key_tablespace,
  kind text NOT NULL,
  payload jsonb NOT NULL,
  enqueued_at timestamptz NOT NULL DEFAULT now()) :tablespace;
-- The key makes it an error to do a job twice.
CREATE :unlogged TABLE queue_done (
  id bigint PRIMARY KEY :key_tablespace,
  worker int NOT NULL,
  waited interval NOT NULL) :tablespace;
INSERT INTO queue_job (kind, payload)
SELECT 'email', jsonb_build_object('request', md5(n::text)::uuid, 'body', repeat(md5(n::text), 4))
FROM generate_series(:first, :last) n;
COMMIT;
