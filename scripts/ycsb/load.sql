-- The table of the YCSB-like workloads: 10,000 records of ten 100-byte fields for each unit of scale.
BEGIN;
DROP TABLE IF EXISTS ycsb_record, ycsb_scale;
CREATE :unlogged TABLE ycsb_scale :tablespace AS SELECT :scale AS scale;
CREATE :unlogged TABLE ycsb_record (id bigserial, fields text[] NOT NULL) :tablespace;
INSERT INTO ycsb_record (fields)
SELECT ARRAY(SELECT rpad('', 100, md5(n || '/' || field)) FROM generate_series(1, 10) field)
FROM generate_series(:first, :last) n;
ALTER TABLE ycsb_record ADD PRIMARY KEY (id) :key_tablespace;
COMMIT;
