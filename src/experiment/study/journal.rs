//! Saving a study after every run, and taking it up again.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::host::Host;
use super::plan::{CellSpec, Settings, Spec, Sql};
use super::progress::roughly;
use crate::console;
use crate::event::{self, Failure};
use crate::experiment::shown_value;
use crate::output_file::OutputFile;
use crate::record::Outcome;
use crate::record::study::{Cell, Study};

/// A forgotten `--resume` must not cost more than this.
const DISPENSABLE_S: f64 = 300.0;

pub struct SaveFile {
    path: PathBuf,
    /// A file that the user did not ask for goes when the study ends.
    is_temporary: bool,
    has_failed: bool,
}

impl SaveFile {
    /// In the file that `--json` names, or else in one named after the plan.
    pub fn new(json: Option<&OutputFile>, study: &Study) -> Self {
        let named = json.and_then(OutputFile::regular_file);
        let own = || format!("rbench-{}.partial.json", digest(&study.design.digests)).into();
        SaveFile {
            path: named.map_or_else(own, PathBuf::from),
            is_temporary: named.is_none(),
            has_failed: false,
        }
    }

    /// A failure is said once, and does not stop the study.
    pub fn save(&mut self, study: &Study) {
        let written = OutputFile::Path(self.path.clone()).write(&study.to_json());
        if let Err(failure) = written
            && !std::mem::replace(&mut self.has_failed, true)
        {
            console::warning(format!(
                "{failure}; the study goes on, and cannot be resumed"
            ));
        }
    }

    /// Once a finished study has reached the user. If a failure cut it short, the file stays.
    pub fn close(self, study: &Study, _caller: &event::Caller) {
        let has_a_round = |cell: &Cell| cell.results.iter().all(|result| !result.runs.is_empty());
        if study.outcome == Outcome::Aborted && study.cells.iter().any(has_a_round) {
            console::hint(format!(
                "The runs are saved in \"{}\"; with --resume, the same command repeats only the cells that failed.",
                self.path.display()
            ));
        } else if self.is_temporary {
            // It may never have been written.
            let _ = fs::remove_file(self.path);
        }
    }

    /// Whether a finished study stays where `--resume` finds it.
    pub fn is_kept(&self) -> bool {
        !self.is_temporary
    }

    /// Fails if starting anew would overwrite a long study that was stopped.
    pub fn spare_unfinished_work(&self) -> Result<(), Failure> {
        let saved = fs::read(&self.path).ok();
        let saved = saved.and_then(|json| Study::from_json(&json).ok());
        let unfinished =
            saved.filter(|study| self.is_temporary || study.outcome == Outcome::Interrupted);
        let cells = unfinished.iter().flat_map(|study| &study.cells);
        let runs = cells.flat_map(|cell| &cell.results).flat_map(|r| &r.runs);
        let measured_s: f64 = runs.map(|run| run.elapsed_s).sum();
        if measured_s < DISPENSABLE_S {
            return Ok(());
        }
        Err(Failure::new(format!(
            "\"{}\" holds an unfinished study with {} of runs",
            self.path.display(),
            roughly(measured_s)
        ))
        .hint("Add --resume to go on with it, or remove the file to start anew."))
    }

    /// The saved study, ready to go on as `planned`.
    pub fn resume(&self, planned: &Study) -> Result<Study, Failure> {
        let refusal = |reason: &dyn std::fmt::Display| {
            Failure::new(format!(
                "cannot resume from \"{}\": {reason}",
                self.path.display()
            ))
        };
        let bytes = fs::read(&self.path).map_err(|error| {
            refusal(&event::cause(&error))
                .hint("Give the options of the unfinished study unchanged, in the same directory.")
        })?;
        let text = crate::text::decode(&bytes).map_err(|error| refusal(&error))?;
        let mut saved = Study::from_json(&text).map_err(|reason| refusal(&reason))?;

        // Runs that two releases of the client made are not comparable.
        if saved.provenance.rbench_version != planned.provenance.rbench_version {
            let reason = format!("rbench {} began it", saved.provenance.rbench_version);
            return Err(refusal(&reason).hint("Finish it with that release, or start anew."));
        }
        let parts = planned.design.digests.iter();
        let mut changed: Vec<&str> = parts
            .filter(|&(part, digest)| saved.design.digests.get(part) != Some(digest))
            .map(|(part, _)| part.as_str())
            .collect();
        let shape = |study: &Study| (study.kind, study.cells.len(), study.targets.len());
        if changed.is_empty() && shape(&saved) != shape(planned) {
            changed.push("cells");
        }
        // A server that is down has no version now.
        let mut versions = saved.targets.iter().zip(&planned.targets);
        if versions.any(|(a, b)| a.version.iter().zip(&b.version).any(|(a, b)| a != b)) {
            changed.push("versions");
        }
        if planned.design.rounds < saved.design.rounds {
            changed.push("rounds");
        }
        if !changed.is_empty() {
            return Err(
                refusal(&format!("the plan has changed ({})", changed.join(", ")))
                    .hint("Only --rounds may change, and only upwards."),
            );
        }

        if planned.design.rounds > saved.design.rounds {
            saved.design.rounds = planned.design.rounds;
            saved.design.extensions = saved.design.extensions.saturating_add(1);
        }
        for (target, now) in saved.targets.iter_mut().zip(&planned.targets) {
            target.version = target.version.take().or(now.version.clone());
        }
        // Runs on either side of a pause are no pair.
        for cell in &mut saved.cells {
            let whole = cell.whole_rounds().unwrap_or(0);
            (cell.results.iter_mut()).for_each(|result| result.runs.truncate(whole));
        }
        saved.outcome = Outcome::Interrupted;
        Ok(saved)
    }
}

/// Secrets are left out: a digest would let them be guessed.
pub fn digests(plan: &Spec, hosts: &[Host], cells: &[CellSpec]) -> BTreeMap<String, String> {
    let shown = |settings: &Settings| -> Settings {
        let hide = |(name, value): &(String, String)| (name.clone(), shown_value(name, value));
        settings.iter().map(hide).collect()
    };
    let texts =
        |files: &[Sql]| -> Vec<String> { files.iter().map(|sql| sql.text.clone()).collect() };
    let of_cells =
        |part: &dyn Fn(&CellSpec) -> String| digest(&cells.iter().map(part).collect::<Vec<_>>());
    let of_hosts =
        |part: &dyn Fn(&Host) -> String| digest(&hosts.iter().map(part).collect::<Vec<_>>());
    let parts = [
        (
            "method",
            digest(&(plan.kind, plan.tolerance_percent, plan.benchmark.observe)),
        ),
        ("reset", digest(&texts(&plan.reset))),
        (
            "targets",
            of_hosts(&|host| {
                let target = &host.readiness.target;
                digest(&(
                    &target.name,
                    &target.build,
                    &target.server,
                    program_stamp(host),
                ))
            }),
        ),
        (
            "settings",
            of_hosts(&|host| digest(&shown(&host.contender.settings))),
        ),
        (
            "setup",
            of_hosts(&|host| digest(&texts(&host.contender.setup))),
        ),
        (
            "cells",
            of_cells(&|cell| digest(&(&cell.factors, cell.metric))),
        ),
        (
            "options",
            of_cells(&|cell| digest(&(&cell.benchmark.options(), plan.connect.no_scram_cache))),
        ),
        (
            "tables",
            of_cells(&|cell| format!("{:?}", (&cell.stage.tables, plan.initialize))),
        ),
        (
            "scripts",
            of_cells(&|cell| {
                let scripts = &cell.benchmark.load.scripts;
                let variables = scripts.definitions().iter();
                let variables =
                    variables.map(|(name, value)| (name.to_string(), value.to_string()));
                let texts: Vec<_> = scripts.weighted_texts().collect();
                digest(&(texts, shown(&variables.collect())))
            }),
        ),
    ];
    parts.map(|(part, digest)| (part.to_owned(), digest)).into()
}

/// Tells one build from the next in the same directory.
fn program_stamp(host: &Host) -> Option<(u64, std::time::SystemTime)> {
    let installation = host.readiness.installation.as_ref().ok()?.as_ref()?;
    let metadata = fs::metadata(installation.bindir().join("postgres")).ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

fn digest(value: &impl serde::Serialize) -> String {
    let hash = Sha256::digest(serde_json::to_vec(value).unwrap_or_default());
    hash[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}
