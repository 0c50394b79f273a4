-- The tables of the TPC-C-like workload, with one warehouse for each unit of scale.
BEGIN;
DROP TABLE IF EXISTS tpcc_warehouse, tpcc_district, tpcc_customer, tpcc_history, tpcc_order,
  tpcc_new_order, tpcc_order_line, tpcc_item, tpcc_stock;

CREATE :unlogged TABLE tpcc_warehouse (
  w_id int NOT NULL, w_name text, w_address text, w_tax numeric(4, 4), w_ytd numeric(16, 2)) :tablespace;
CREATE :unlogged TABLE tpcc_district (
  d_w_id int NOT NULL, d_id int NOT NULL, d_name text, d_address text, d_tax numeric(4, 4),
  d_ytd numeric(16, 2), d_next_o_id int) :tablespace;
CREATE :unlogged TABLE tpcc_customer (
  c_w_id int NOT NULL, c_d_id int NOT NULL, c_id int NOT NULL, c_first text, c_last text,
  c_address text, c_phone text, c_since timestamptz, c_credit text, c_credit_lim numeric(12, 2),
  c_discount numeric(4, 4), c_balance numeric(16, 2), c_ytd_payment numeric(16, 2),
  c_payment_cnt int, c_delivery_cnt int, c_data text) :tablespace;
CREATE :unlogged TABLE tpcc_history (
  h_c_w_id int, h_c_d_id int, h_c_id int, h_w_id int, h_d_id int, h_date timestamptz,
  h_amount numeric(6, 2), h_data text) :tablespace;
CREATE :unlogged TABLE tpcc_order (
  o_w_id int NOT NULL, o_d_id int NOT NULL, o_id int NOT NULL, o_c_id int, o_entry_d timestamptz,
  o_carrier_id int, o_ol_cnt int, o_all_local boolean) :tablespace;
CREATE :unlogged TABLE tpcc_new_order (
  no_w_id int NOT NULL, no_d_id int NOT NULL, no_o_id int NOT NULL) :tablespace;
CREATE :unlogged TABLE tpcc_order_line (
  ol_w_id int NOT NULL, ol_d_id int NOT NULL, ol_o_id int NOT NULL, ol_number int NOT NULL,
  ol_i_id int, ol_supply_w_id int, ol_delivery_d timestamptz, ol_quantity int,
  ol_amount numeric(6, 2), ol_dist_info text) :tablespace;
CREATE :unlogged TABLE tpcc_item (
  i_id int NOT NULL, i_im_id int, i_name text, i_price numeric(5, 2), i_data text) :tablespace;
-- s_dist holds 24 characters for each of the ten districts.
CREATE :unlogged TABLE tpcc_stock (
  s_w_id int NOT NULL, s_i_id int NOT NULL, s_quantity int, s_ytd int, s_order_cnt int,
  s_remote_cnt int, s_dist text, s_data text) :tablespace;

CREATE OR REPLACE FUNCTION tpcc_last_name(int) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT ('{BAR,OUGHT,ABLE,PRI,PRES,ESE,ANTI,CALLY,ATION,EING}'::text[])[$1 / 100 + 1]
      || ('{BAR,OUGHT,ABLE,PRI,PRES,ESE,ANTI,CALLY,ATION,EING}'::text[])[$1 / 10 % 10 + 1]
      || ('{BAR,OUGHT,ABLE,PRI,PRES,ESE,ANTI,CALLY,ATION,EING}'::text[])[$1 % 10 + 1]
$$;
CREATE FUNCTION pg_temp.draw(int, int) RETURNS int LANGUAGE sql AS $$
  SELECT $1 + floor(random() * ($2 - $1 + 1))::int
$$;
CREATE FUNCTION pg_temp.filler(int, int) RETURNS text LANGUAGE sql AS $$
  SELECT left(repeat(md5(pg_temp.draw(0, 999999999)::text), $2 / 32 + 1), pg_temp.draw($1, $2))
$$;
SELECT setseed(0.5);

INSERT INTO tpcc_item
SELECT i, pg_temp.draw(1, 10000), pg_temp.filler(14, 24), pg_temp.draw(100, 10000) / 100.0,
       pg_temp.filler(26, 42) || CASE WHEN random() < 0.1 THEN 'ORIGINAL' ELSE '' END
FROM generate_series(1, 100000) i;

INSERT INTO tpcc_warehouse
SELECT w, pg_temp.filler(6, 10), pg_temp.filler(41, 71), pg_temp.draw(0, 2000) / 10000.0, 300000
FROM generate_series(1, :scale) w;

INSERT INTO tpcc_stock
SELECT w, i, pg_temp.draw(10, 100), 0, 0, 0, pg_temp.filler(240, 240),
       pg_temp.filler(26, 42) || CASE WHEN random() < 0.1 THEN 'ORIGINAL' ELSE '' END
FROM (SELECT w_id AS w, generate_series(1, 100000) AS i FROM tpcc_warehouse) pairs;

INSERT INTO tpcc_district
SELECT w, d, pg_temp.filler(6, 10), pg_temp.filler(41, 71), pg_temp.draw(0, 2000) / 10000.0,
       30000, 3001
FROM generate_series(1, :scale) w, generate_series(1, 10) d
ORDER BY w, d;

-- Each district has every last name once, and 2,000 more that are drawn with skew.
INSERT INTO tpcc_customer
SELECT d_w_id, d_id, c, pg_temp.filler(8, 16),
       tpcc_last_name(CASE WHEN c <= 1000 THEN c - 1
         ELSE ((pg_temp.draw(0, 255) | pg_temp.draw(0, 999)) + 157) % 1000 END),
       pg_temp.filler(41, 71), pg_temp.filler(16, 16), now(),
       CASE WHEN random() < 0.1 THEN 'BC' ELSE 'GC' END, 50000,
       pg_temp.draw(0, 5000) / 10000.0, -10, 10, 1, 0, pg_temp.filler(300, 500)
FROM tpcc_district, LATERAL generate_series(1, d_next_o_id - 1) c;

INSERT INTO tpcc_history
SELECT c_w_id, c_d_id, c_id, c_w_id, c_d_id, now(), 10, pg_temp.filler(12, 24) FROM tpcc_customer;

-- One order for each customer: 1,237 has no factor in common with 3,000. The last 900 are new.
INSERT INTO tpcc_order
SELECT c_w_id, c_d_id, c_id, (c_id * 1237 + c_d_id) % 3000 + 1, now(),
       CASE WHEN c_id <= 2100 THEN pg_temp.draw(1, 10) END, pg_temp.draw(5, 15), true
FROM tpcc_customer;

INSERT INTO tpcc_new_order
SELECT o_w_id, o_d_id, o_id FROM tpcc_order WHERE o_carrier_id IS NULL;

INSERT INTO tpcc_order_line
SELECT o_w_id, o_d_id, o_id, n, pg_temp.draw(1, 100000), o_w_id,
       CASE WHEN o_carrier_id IS NOT NULL THEN o_entry_d END, 5,
       CASE WHEN o_carrier_id IS NULL THEN pg_temp.draw(1, 999999) / 100.0 ELSE 0 END,
       pg_temp.filler(24, 24)
FROM tpcc_order, LATERAL generate_series(1, o_ol_cnt) n;

ALTER TABLE tpcc_warehouse ADD PRIMARY KEY (w_id) :key_tablespace;
ALTER TABLE tpcc_district ADD PRIMARY KEY (d_w_id, d_id) :key_tablespace;
ALTER TABLE tpcc_customer ADD PRIMARY KEY (c_w_id, c_d_id, c_id) :key_tablespace;
ALTER TABLE tpcc_order ADD PRIMARY KEY (o_w_id, o_d_id, o_id) :key_tablespace;
ALTER TABLE tpcc_new_order ADD PRIMARY KEY (no_w_id, no_d_id, no_o_id) :key_tablespace;
ALTER TABLE tpcc_order_line ADD PRIMARY KEY (ol_w_id, ol_d_id, ol_o_id, ol_number) :key_tablespace;
ALTER TABLE tpcc_item ADD PRIMARY KEY (i_id) :key_tablespace;
ALTER TABLE tpcc_stock ADD PRIMARY KEY (s_w_id, s_i_id) :key_tablespace;
CREATE INDEX ON tpcc_customer (c_w_id, c_d_id, c_last, c_first) :index_tablespace;
CREATE INDEX ON tpcc_order (o_w_id, o_d_id, o_c_id, o_id) :index_tablespace;
DROP FUNCTION pg_temp.filler(int, int);
DROP FUNCTION pg_temp.draw(int, int);
COMMIT;
