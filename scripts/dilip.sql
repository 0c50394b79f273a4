-- dilip: <builtin: commit-log contention>
-- A reconstruction of the workload known on pgsql-hackers as Dilip's; it has not been checked
-- against the original post. Row locks taken in subtransactions make sessions look up each
-- other's status in the commit log. It is usually run at scale 300 on unlogged tables.
\set aid random(1, 100000 * :scale)
\set tid random(1, 10 * :scale)
BEGIN;
SELECT abalance FROM pgbench_accounts WHERE aid = :aid FOR UPDATE;
SAVEPOINT s1;
SELECT tbalance FROM pgbench_tellers WHERE tid = :tid FOR UPDATE;
SAVEPOINT s2;
SELECT abalance FROM pgbench_accounts WHERE aid = :aid FOR UPDATE;
END;
