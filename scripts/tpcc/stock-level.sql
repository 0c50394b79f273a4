-- Counts the items of a district's last 20 orders that are low in stock.
\set w random(1, :scale)
\set d random(1, 10)
\set threshold random(10, 20)

BEGIN READ ONLY;
SELECT d_next_o_id AS next_order FROM tpcc_district WHERE d_w_id = :w AND d_id = :d \gset
\set first_order :next_order - 20
SELECT count(DISTINCT s_i_id) FROM tpcc_order_line JOIN tpcc_stock ON s_w_id = ol_w_id AND s_i_id = ol_i_id
WHERE ol_w_id = :w AND ol_d_id = :d AND ol_o_id >= :first_order AND ol_o_id < :next_order
  AND s_quantity < :threshold;
COMMIT;
