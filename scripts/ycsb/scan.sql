-- Reads up to 100 records in key order.
\set records 10000 * :scale
\set id 1 + permute(random_zipfian(0, :records - 1, 1.001), :records)
\set length random(1, 100)
SELECT id, fields FROM ycsb_record WHERE id >= :id ORDER BY id LIMIT :length;
