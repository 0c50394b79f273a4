-- Reads a record, and then replaces one of its fields. As in YCSB, no lock spans the two.
\set records 10000 * :scale
\set id 1 + permute(random_zipfian(0, :records - 1, 1.001), :records)
\set field random(1, 10)
SELECT fields, fields[:field] AS previous FROM ycsb_record WHERE id = :id \gset
\set value random_string(1, 1) || rpad(:previous, 99)
UPDATE ycsb_record SET fields[:field] = :'value' WHERE id = :id;
