//! How much each table and catalog was read, before and after a run.

use std::collections::{BTreeMap, HashMap};

use super::probe::{NONSENSE, Probe, Probed, number, printable_line};
use crate::model::record::TableScans;

/// With more relations than this, reading their statistics could hold up the run.
const MOST_RELATIONS: usize = 50_000;
/// A result keeps the tables that were read most.
const MOST_KEPT: usize = 200;

/// By the tables' ids, with their names, and the blocks that were hit or read unless it is a catalog.
pub struct ScanReading(HashMap<u64, (String, TableScans, f64)>);

/// TOAST and temporary tables are left out, since their names differ from server to server.
pub async fn read(probe: &mut Probe) -> Probed<ScanReading> {
    // The view of blocks scans `pg_index` for each table, and the next reading counts those scans.
    let sql = format!(
        "SELECT relid, seq_scan, seq_tup_read, coalesce(idx_scan, 0), coalesce(idx_tup_fetch, 0), \
         CASE schemaname WHEN 'public' THEN '' ELSE schemaname || '.' END || relname, \
         coalesce(blocks, 0) \
         FROM pg_catalog.pg_stat_all_tables LEFT JOIN (SELECT relid, heap_blks_hit + heap_blks_read \
             + coalesce(idx_blks_hit + idx_blks_read, 0) + coalesce(toast_blks_hit + toast_blks_read, 0) \
             + coalesce(tidx_blks_hit + tidx_blks_read, 0) AS blocks FROM pg_catalog.pg_statio_user_tables) io USING (relid) \
         WHERE schemaname !~ '^pg_(toast|temp)' AND current_setting('track_counts')::bool \
         AND (SELECT reltuples FROM pg_catalog.pg_class \
              WHERE oid = 'pg_catalog.pg_class'::regclass) <= {MOST_RELATIONS}"
    );
    let rows = probe.rows(&sql).await?;
    if rows.is_empty() {
        return Err(format!(
            "the database has over {MOST_RELATIONS} tables and indexes"
        ));
    }
    let tables = rows.iter().map(|row| {
        let scans = TableScans {
            seq_scans: number(row, 1)?,
            seq_rows: number(row, 2)?,
            index_scans: number(row, 3)?,
            index_rows: number(row, 4)?,
        };
        let name = printable_line(row.get(5)?.as_ref()?.as_bytes());
        Some((number(row, 0)? as u64, (name, scans, number(row, 6)?)))
    });
    Ok(ScanReading(tables.collect::<Option<_>>().ok_or(NONSENSE)?))
}

impl ScanReading {
    /// Unlike the database's count, it has nothing of connecting, or of the observer's own queries.
    pub fn blocks_since(&self, before: &ScanReading) -> f64 {
        let rise = |(id, now): (&u64, &(_, _, f64))| {
            (now.2 - before.0.get(id).map_or(0.0, |it| it.2)).max(0.0)
        };
        self.0.iter().map(rise).sum()
    }

    pub fn rise_since(&self, before: &ScanReading) -> BTreeMap<String, TableScans> {
        let rises = self.0.iter().map(|(id, (name, now, _))| {
            let earlier = before.0.get(id).map(|table| table.1).unwrap_or_default();
            // An index that is dropped takes its counts with it.
            (name.clone(), now.zip(earlier, |a, b| (a - b).max(0.0)))
        });
        let mut risen: Vec<_> = rises.filter(|(_, rise)| rise.reads() > 0.0).collect();
        risen.sort_by(|a, b| (b.1.reads().total_cmp(&a.1.reads())).then_with(|| a.0.cmp(&b.0)));
        risen.into_iter().take(MOST_KEPT).collect()
    }
}
