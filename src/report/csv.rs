//! A study as CSV, with a row for each cell and target.

use crate::model::record::Cost;
use crate::model::study::{Cell, CellResult, Comparison, Estimate, Run, Study};

/// They follow a column for each `--vary`.
const COLUMNS: &str = "clients jobs target version rounds tps tps_low tps_high \
    latency_mean_ms latency_p50_ms latency_p90_ms latency_p99_ms succeeded unserved \
    metric metric_value difference_percent difference_low_percent difference_high_percent \
    verdict more_rounds error regression_excluded caveat \
    failed unstarted not_done_percent metric_is_lower_bound retries rolled_back server_cpu_us \
    thresholds_met slower_scripts wal_bytes buffers temp_bytes peak_memory_bytes invalid";

pub fn csv(study: &Study) -> Vec<u8> {
    let keys = study.cells[0].factors.iter().map(|factor| &*factor.key);
    let mut rows = vec![keys.chain(COLUMNS.split(' ')).map(text).collect()];
    for cell in &study.cells {
        for (target, result) in study.targets.iter().zip(&cell.results) {
            let mut row: Vec<String> = cell.factors.iter().map(|f| text(&f.value)).collect();
            row.extend([cell.clients, cell.jobs].map(|count| count.to_string()));
            row.extend([&target.name, target.version.as_deref().unwrap_or_default()].map(text));
            row.extend(
                measured(cell, result)
                    .into_iter()
                    .map(Option::unwrap_or_default),
            );
            rows.push(row);
        }
    }
    let mut writer = ::csv::WriterBuilder::new()
        .flexible(true)
        .from_writer(Vec::new());
    for row in rows {
        writer.write_record(row).expect("memory takes any row");
    }
    writer.into_inner().expect("memory takes any row")
}

fn measured(cell: &Cell, result: &CellResult) -> Vec<Option<String>> {
    let number = |value: Option<f64>| value.map(|value| format!("{value:.3}"));
    let with_bounds = |estimate: Option<Estimate>| {
        let bound = |side: usize| Some(estimate?.interval?[side]);
        [estimate.map(|estimate| estimate.value), bound(0), bound(1)].map(number)
    };
    let (latency, comparison) = (&result.latency_ms, result.comparison.as_ref());
    let latencies = [latency.mean_ms()]
        .into_iter()
        .chain(latency.percentiles_ms(&[50.0, 90.0, 99.0]));
    let (succeeded, unserved) = result.transactions();

    let mut fields = vec![Some(result.runs.len().to_string())];
    fields.extend(with_bounds(result.tps));
    fields.extend(latencies.map(|ms| number((!latency.is_empty()).then_some(ms))));
    fields.extend(
        [
            succeeded.to_string(),
            unserved.to_string(),
            cell.metric.to_string(),
        ]
        .map(Some),
    );
    fields.push(number(cell.shown_value(result)));
    fields.extend(with_bounds(cell.shown_change(result)));
    fields.push(comparison.and_then(|c| Some(c.verdict?.stored().to_owned())));
    fields.push(comparison.and_then(|c| Some(c.more_rounds?.to_string())));
    fields.push(result.error.as_deref().map(text));
    let judged = comparison.filter(|c| c.verdict.is_some());
    fields.push(judged.map(|c| c.regression_excluded.to_string()));
    fields.push(comparison.and_then(|c| c.caveat.as_deref().map(text)));
    let sum = |count| Some(result.sum(count).to_string());
    fields.extend([
        sum(|run| run.failed),
        sum(|run| run.unstarted),
        number((!result.runs.is_empty()).then(|| 100.0 * result.share(Run::undone))),
        (result.metric).map(|_| result.metric_is_lower_bound().to_string()),
        sum(|run| run.retries),
        sum(|run| run.rolled_back),
        number(result.server_cpu_us()),
        (!result.worst_thresholds().is_empty()).then(|| result.meets_thresholds().to_string()),
    ]);
    let names = Vec::from_iter(comparison.into_iter().flat_map(Comparison::slower_scripts));
    fields.push(Some(text(&names.join(", "))));
    fields.extend(Cost::ALL.map(|cost| number(result.cost(cost))));
    fields.push(result.invalidity().map(|it| it.code.to_string()));

    fields
}

/// An apostrophe keeps a spreadsheet from taking text for a formula. Where the list separator is
/// a semicolon, one of those starts a cell too.
fn text(value: &str) -> String {
    let guarded = |part: &str| {
        let is_formula = part
            .trim_start_matches([' ', '"'])
            .starts_with(['=', '+', '-', '@']);
        match is_formula && !part.parse().is_ok_and(f64::is_finite) {
            true => format!("'{part}"),
            false => part.to_owned(),
        }
    };
    let one_line = value.replace(char::is_control, " ");
    one_line
        .split(';')
        .map(guarded)
        .collect::<Vec<_>>()
        .join(";")
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn formulas_become_text_and_numbers_stay_numbers() {
        for (value, expected) in [
            ("=1+1", "'=1+1"),
            ("\t@SUM(A1)", "' @SUM(A1)"),
            ("-2+3", "'-2+3"),
            ("a;+cmd\n=b", "a;'+cmd =b"),
            ("-1", "-1"),
            ("tpcb-like", "tpcb-like"),
        ] {
            assert_eq!(text(value), expected);
        }
    }
}
