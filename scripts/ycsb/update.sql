-- Replaces one field of a record.
\set records 10000 * :scale
\set id 1 + permute(random_zipfian(0, :records - 1, 1.001), :records)
\set field random(1, 10)
\set value random_string(100, 100)
UPDATE ycsb_record SET fields[:field] = :'value' WHERE id = :id;
