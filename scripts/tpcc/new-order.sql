-- Enters an order of 5 to 15 lines. One in a hundred ends in an unknown item, and is rolled back.
\set w random(1, :scale)
\set d random(1, 10)
\set c nurand(1023, 1, 3000)
\set lines random(5, 15)
\set mistyped random(1, 100) = 1
\set all_local true
\set items ''
\set suppliers ''
\for line 1 :lines
  \set item CASE WHEN :mistyped AND :line = :lines THEN 0 ELSE nurand(8191, 1, 100000) END
  \set supplier :w
  \if :scale > 1 AND random(1, 100) = 1
    \set supplier (:w + random(0, :scale - 2)) % :scale + 1
    \set all_local false
  \endif
  \set comma CASE WHEN :line = 1 THEN '' ELSE ',' END
  \set items :items || :comma || :item
  \set suppliers :suppliers || :comma || :supplier
\endfor
\set items '{' || :items || '}'
\set suppliers '{' || :suppliers || '}'

BEGIN;
SELECT w_tax, c_discount, c_last, c_credit FROM tpcc_warehouse, tpcc_customer
WHERE w_id = :w AND c_w_id = w_id AND c_d_id = :d AND c_id = :c;
UPDATE tpcc_district SET d_next_o_id = d_next_o_id + 1 WHERE d_w_id = :w AND d_id = :d
RETURNING d_tax, d_next_o_id - 1 AS order_id \gset
INSERT INTO tpcc_order VALUES (:w, :d, :order_id, :c, now(), NULL, :lines, :all_local);
INSERT INTO tpcc_new_order VALUES (:w, :d, :order_id);

-- Locking the stock in key order keeps orders from deadlocking.
SELECT s_quantity FROM unnest(:'suppliers'::int[], :'items'::int[]) AS line (supplier, item)
JOIN tpcc_stock ON s_w_id = supplier AND s_i_id = item
ORDER BY s_w_id, s_i_id FOR UPDATE OF tpcc_stock;

\for line 1 :lines
  \set quantity random(1, 10)
  WITH taken AS (
    UPDATE tpcc_stock
    SET s_quantity = s_quantity - :quantity + CASE WHEN s_quantity - :quantity < 10 THEN 91 ELSE 0 END,
        s_ytd = s_ytd + :quantity,
        s_order_cnt = s_order_cnt + 1,
        s_remote_cnt = s_remote_cnt + (s_w_id <> :w)::int
    WHERE s_w_id = (:'suppliers'::int[])[:line] AND s_i_id = (:'items'::int[])[:line]
    RETURNING s_w_id, s_i_id, s_dist
  ), added AS (
    INSERT INTO tpcc_order_line
    SELECT :w::int, :d::int, :order_id::int, :line::int, i_id, s_w_id, NULL, :quantity::int,
           :quantity::int * i_price, substr(s_dist, 24 * :d - 23, 24)
    FROM taken JOIN tpcc_item ON i_id = s_i_id
    RETURNING ol_amount
  )
  SELECT count(*) AS entered FROM added \gset
  \if :entered = 0
    \assert :mistyped 'an item of order ' || :order_id || ' is missing'
    \rollback
  \endif
\endfor
COMMIT;
