//! `-i`.

mod faults;
mod like_pgbench;
mod loading;

use crate::support::Target;

/// Everything about the tables that a user could notice, except the order of the rows.
fn snapshot(target: &impl Target) -> String {
    let ours = "c.relname like 'pgbench%'";
    let mut sql = format!(
        "select relname, relkind, relpersistence, reloptions, reltablespace, \
           row_to_json(c)->>'relispartition' from pg_class c where {ours} order by 1;
         select relname, attname, format_type(atttypid, atttypmod), attnotnull \
           from pg_attribute join pg_class c on c.oid = attrelid \
           where {ours} and attnum > 0 order by 1, attnum;
         select relname, conname, pg_get_constraintdef(k.oid), conislocal, coninhcount \
           from pg_constraint k join pg_class c on c.oid = conrelid where {ours} order by 1, 2;
         select relname, pg_get_indexdef(indexrelid), indisvalid \
           from pg_index join pg_class c on c.oid = indexrelid where {ours} order by 1;
         select tablename, attname, inherited from pg_stats \
           where tablename like 'pgbench%' order by 1, 2, 3;"
    );
    for table in ["accounts", "branches", "tellers", "history"] {
        sql += &format!(
            "select tableoid::regclass::text, count(*), sum(hashtext(t::text)) \
               from pgbench_{table} t group by 1 order by 1;"
        );
    }
    target.query(&sql)
}
