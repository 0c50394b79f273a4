//! What a cell has still to run.

use crate::record::study::{Cell, Kind, Study};

/// The targets that are still worth running. A comparison needs its baseline and one more.
pub fn active_targets(kind: Kind, cell: &Cell) -> Vec<usize> {
    let mut alive: Vec<usize> = (0..cell.results.len()).collect();
    alive.retain(|&target| cell.results[target].error.is_none());
    match (kind, &alive[..]) {
        (Kind::Sweep, _) | (Kind::Compare, [0, _, ..]) => alive,
        (Kind::Compare, _) => Vec::new(),
    }
}

/// The runs of the rounds that are not yet whole.
pub fn runs_left(study: &Study, cell: &Cell) -> usize {
    let whole = cell.whole_rounds().unwrap_or(0);
    active_targets(study.kind, cell).len() * study.design.rounds.saturating_sub(whole)
}

/// Runs on either side of a pause are no pair, so a round that a target missed is begun again.
pub fn set_aside_unpaired(cell: &mut Cell) {
    let whole = cell.whole_rounds().unwrap_or(usize::MAX);
    for result in &mut cell.results {
        let unpaired = result.runs.split_off(whole.min(result.runs.len()));
        result.unpaired_runs.extend(unpaired);
    }
}
