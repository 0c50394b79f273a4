-- Reads a customer's latest order.
\set w random(1, :scale)
\set d random(1, 10)

BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;
\if random(1, 100) <= 60
  \set surname nurand(255, 0, 999, 223)
  SELECT (array_agg(c_id ORDER BY c_first))[(count(*) + 1) / 2] AS c FROM tpcc_customer
  WHERE c_w_id = :w AND c_d_id = :d AND c_last = tpcc_last_name(:surname) \gset
\else
  \set c nurand(1023, 1, 3000)
\endif
SELECT c_first, c_last, c_balance FROM tpcc_customer WHERE c_w_id = :w AND c_d_id = :d AND c_id = :c;
SELECT o_id AS order_id, o_entry_d, o_carrier_id FROM tpcc_order
WHERE o_w_id = :w AND o_d_id = :d AND o_c_id = :c ORDER BY o_id DESC LIMIT 1 \gset
SELECT ol_i_id, ol_supply_w_id, ol_quantity, ol_amount, ol_delivery_d FROM tpcc_order_line
WHERE ol_w_id = :w AND ol_d_id = :d AND ol_o_id = :order_id;
COMMIT;
