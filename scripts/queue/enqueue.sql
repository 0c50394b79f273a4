-- Adds a job.
\set kind weighted_choice('email', 80, 'report', 15, 'export', 5)
\set payload format('{"request": "%s", "body": "%s"}', uuid_v7(), random_string(50, 200))
INSERT INTO queue_job (kind, payload) VALUES (:'kind', :'payload');
