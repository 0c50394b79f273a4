-- Adds a record after the last.
\set fields random_string(100, 100)
\for field 2 10
  \set fields :fields || ',' || random_string(100, 100)
\endfor
\set fields '{' || :fields || '}'
INSERT INTO ycsb_record (fields) VALUES (:'fields') RETURNING id AS latest \gset
