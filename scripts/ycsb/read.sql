-- Reads a record. The popular ones are scattered over the table.
\set records 10000 * :scale
\set id 1 + permute(random_zipfian(0, :records - 1, 1.001), :records)
SELECT fields FROM ycsb_record WHERE id = :id;
