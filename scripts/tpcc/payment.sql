-- Books a payment. 15% are for a customer of another warehouse, and 60% name the customer.
\set w random(1, :scale)
\set d random(1, 10)
\set c_w :w
\set c_d :d
\if :scale > 1 AND random(1, 100) <= 15
  \set c_w (:w + random(0, :scale - 2)) % :scale + 1
  \set c_d random(1, 10)
\endif
\set amount format('%.2f', random(100, 500000) / 100.0)

BEGIN;
UPDATE tpcc_warehouse SET w_ytd = w_ytd + :amount WHERE w_id = :w RETURNING w_name, w_address \gset
UPDATE tpcc_district SET d_ytd = d_ytd + :amount WHERE d_w_id = :w AND d_id = :d
RETURNING d_name, d_address \gset
\if random(1, 100) <= 60
  \set surname nurand(255, 0, 999, 223)
  SELECT (array_agg(c_id ORDER BY c_first))[(count(*) + 1) / 2] AS c FROM tpcc_customer
  WHERE c_w_id = :c_w AND c_d_id = :c_d AND c_last = tpcc_last_name(:surname) \gset
\else
  \set c nurand(1023, 1, 3000)
\endif
\set entry format('%d %d %d %d %d %s|', :c, :c_d, :c_w, :d, :w, :amount)
UPDATE tpcc_customer
SET c_balance = c_balance - :amount,
    c_ytd_payment = c_ytd_payment + :amount,
    c_payment_cnt = c_payment_cnt + 1,
    c_data = CASE c_credit WHEN 'BC' THEN left(:'entry' || c_data, 500) ELSE c_data END
WHERE c_w_id = :c_w AND c_d_id = :c_d AND c_id = :c
RETURNING c_first, c_last, c_address, c_phone, c_since, c_credit, c_credit_lim, c_balance;
\set place :w_name || '    ' || :d_name
INSERT INTO tpcc_history VALUES (:c_w, :c_d, :c, :w, :d, now(), :amount, :'place');
COMMIT;
