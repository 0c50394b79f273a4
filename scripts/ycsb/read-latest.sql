-- Reads a record, most often one of the newest that this client knows of.
\setup
  SELECT max(id) AS latest FROM ycsb_record \gset
\endsetup
\set id :latest - random_zipfian(0, :latest - 1, 1.001)
SELECT fields FROM ycsb_record WHERE id = :id;
