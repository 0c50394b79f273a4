-- Delivers the oldest new order of each district of a warehouse.
\set w random(1, :scale)
\set carrier random(1, 10)

BEGIN;
\for d 1 10
  WITH oldest AS (
    DELETE FROM tpcc_new_order
    WHERE no_w_id = :w AND no_d_id = :d AND no_o_id = (
      SELECT no_o_id FROM tpcc_new_order WHERE no_w_id = :w AND no_d_id = :d
      ORDER BY no_o_id LIMIT 1 FOR UPDATE)
    RETURNING no_o_id
  )
  SELECT coalesce(min(no_o_id), 0) AS order_id FROM oldest \gset
  \if :order_id > 0
    UPDATE tpcc_order SET o_carrier_id = :carrier
    WHERE o_w_id = :w AND o_d_id = :d AND o_id = :order_id RETURNING o_c_id AS c \gset
    WITH delivered AS (
      UPDATE tpcc_order_line SET ol_delivery_d = now()
      WHERE ol_w_id = :w AND ol_d_id = :d AND ol_o_id = :order_id RETURNING ol_amount
    )
    SELECT sum(ol_amount) AS total FROM delivered \gset
    UPDATE tpcc_customer SET c_balance = c_balance + :total, c_delivery_cnt = c_delivery_cnt + 1
    WHERE c_w_id = :w AND c_d_id = :d AND c_id = :c;
  \endif
\endfor
COMMIT;
