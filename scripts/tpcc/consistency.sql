-- TPC-C's consistency conditions, and how many rows break each. All counts should be 0.
-- Condition 11 (2,100 more orders than new orders) holds only until the first delivery, so it is
-- checked here with the deliveries taken into account.
WITH orders AS (
  SELECT o_w_id AS d_w_id, o_d_id AS d_id, count(*) AS orders, max(o_id) AS last_order,
         sum(o_ol_cnt) AS promised_lines
  FROM tpcc_order GROUP BY 1, 2
), new_orders AS (
  SELECT no_w_id AS d_w_id, no_d_id AS d_id, count(*) AS new_orders,
         min(no_o_id) AS first_new, max(no_o_id) AS last_new
  FROM tpcc_new_order GROUP BY 1, 2
), lines AS (
  SELECT ol_w_id AS o_w_id, ol_d_id AS o_d_id, ol_o_id AS o_id, count(*) AS lines,
         count(ol_delivery_d) AS delivered_lines,
         sum(ol_amount) FILTER (WHERE ol_delivery_d IS NOT NULL) AS delivered
  FROM tpcc_order_line GROUP BY 1, 2, 3
), district AS (
  SELECT * FROM tpcc_district
  LEFT JOIN orders USING (d_w_id, d_id)
  LEFT JOIN new_orders USING (d_w_id, d_id)
  LEFT JOIN (SELECT o_w_id AS d_w_id, o_d_id AS d_id, sum(lines) AS lines FROM lines GROUP BY 1, 2) l
    USING (d_w_id, d_id)
  LEFT JOIN (SELECT h_w_id AS d_w_id, h_d_id AS d_id, sum(h_amount) AS paid FROM tpcc_history GROUP BY 1, 2) h
    USING (d_w_id, d_id)
  LEFT JOIN (SELECT c_w_id AS d_w_id, c_d_id AS d_id, sum(c_delivery_cnt) AS deliveries FROM tpcc_customer GROUP BY 1, 2) c
    USING (d_w_id, d_id)
), warehouse AS (
  SELECT w_ytd, sum(d_ytd) AS d_ytd, sum(paid) AS paid
  FROM tpcc_warehouse LEFT JOIN district ON d_w_id = w_id GROUP BY w_id, w_ytd
), each_order AS (
  SELECT * FROM tpcc_order
  FULL JOIN lines USING (o_w_id, o_d_id, o_id)
  FULL JOIN tpcc_new_order ON no_w_id = o_w_id AND no_d_id = o_d_id AND no_o_id = o_id
), customer AS (
  SELECT c_balance, c_ytd_payment, coalesce(delivered, 0) AS delivered, coalesce(paid, 0) AS paid
  FROM tpcc_customer
  LEFT JOIN (SELECT o_w_id, o_d_id, o_c_id, sum(delivered) AS delivered FROM each_order GROUP BY 1, 2, 3) o
    ON o_w_id = c_w_id AND o_d_id = c_d_id AND o_c_id = c_id
  LEFT JOIN (SELECT h_c_w_id, h_c_d_id, h_c_id, sum(h_amount) AS paid FROM tpcc_history GROUP BY 1, 2, 3) h
    ON h_c_w_id = c_w_id AND h_c_d_id = c_d_id AND h_c_id = c_id
)
SELECT 1 AS condition, count(*) AS violations FROM warehouse WHERE w_ytd IS DISTINCT FROM d_ytd
UNION ALL SELECT 2, count(*) FROM district WHERE d_next_o_id - 1 IS DISTINCT FROM last_order OR last_new <> last_order
UNION ALL SELECT 3, count(*) FROM district WHERE last_new - first_new + 1 <> new_orders
UNION ALL SELECT 4, count(*) FROM district WHERE promised_lines IS DISTINCT FROM lines
UNION ALL SELECT 5, count(*) FROM each_order WHERE o_id IS NULL OR (o_carrier_id IS NULL) <> (no_o_id IS NOT NULL)
UNION ALL SELECT 6, count(*) FROM each_order WHERE o_ol_cnt IS DISTINCT FROM lines
UNION ALL SELECT 7, count(*) FROM each_order WHERE delivered_lines <> CASE WHEN o_carrier_id IS NULL THEN 0 ELSE lines END
UNION ALL SELECT 8, count(*) FROM warehouse WHERE w_ytd IS DISTINCT FROM paid
UNION ALL SELECT 9, count(*) FROM district WHERE d_ytd IS DISTINCT FROM paid
UNION ALL SELECT 10, count(*) FROM customer WHERE c_balance <> delivered - paid
UNION ALL SELECT 11, count(*) FROM district WHERE orders - coalesce(new_orders, 0) <> 2100 + deliveries
UNION ALL SELECT 12, count(*) FROM customer WHERE c_balance + c_ytd_payment <> delivered
ORDER BY 1;
