//! All that a command line can say. Each command's options fill the parts that it uses.

use std::ffi::OsString;
use std::path::PathBuf;

use super::check::CheckArguments;
use super::definition::{Command, Mode, Stop};
use super::options::shard::ShardArguments;
use super::results::Outputs;
use super::storm::StormArguments;
use super::study::StudyArguments;
use super::{getopt, options, study};
use crate::conninfo::Target;
use crate::event::Failure;
use crate::experiment::{Benchmark, Server, TemporaryServer, load_tables, shown_value};
use crate::init;
use crate::net::ConnectOptions;
use crate::output_file::{self, OutputFile};
use crate::scenario::Scripts;
use crate::script::Dialect;

#[derive(Default)]
pub struct Arguments {
    pub operands: Vec<OsString>,
    /// The modes that the options given are restricted to.
    pub modes: Vec<Mode>,

    pub target: Target,
    pub connect: ConnectOptions,
    pub use_temporary_server: bool,
    pub temporary_server: TemporaryServer,

    pub initialize: bool,
    pub tables: init::Options,

    pub benchmark: Benchmark,
    pub dialect: Dialect,
    pub vacuum_all: bool,
    pub progress_timestamp: bool,

    pub outputs: Outputs,
    /// Until parsing ends; then `benchmark` has it.
    pub shard: ShardArguments,
    pub partial: bool,

    pub check: CheckArguments,
    pub storm: StormArguments,
    pub study: StudyArguments,
}

impl Arguments {
    /// `words` is the whole command line, and `rest` what follows the command's name.
    pub fn parse(command: &Command, words: &[OsString], rest: &[OsString]) -> Result<Self, Stop> {
        let mut arguments = Arguments::default();
        arguments.benchmark.command = words
            .iter()
            .map(|word| shown(&word.to_string_lossy()))
            .collect();
        options::load::seed_from_environment(&mut arguments.benchmark)?;
        let mut scanned = getopt::scan(command, rest);
        // Options act in order, and scripts are read as they are named; these bear on the others.
        let first = [
            options::scripts::DIALECT,
            options::shard::SHARD,
            study::PLAN,
        ];
        scanned
            .values
            .sort_by_key(|value| first.map(|option| value.option.long != option.long));
        for value in &scanned.values {
            arguments.modes.push(value.option.mode);
            (value.option.apply)(&mut arguments, value)?;
        }
        if let Some(complaint) = scanned.complaint {
            let failure = Failure::unprefixed(format!("{}: {complaint}", words[0].display()));
            return Err(command.suggest_help(failure).into());
        }
        arguments.operands = scanned.operands;
        options::shard::settle(&mut arguments)?;
        Ok(arguments)
    }

    /// Takes the operand that names the database, and refuses any other.
    pub fn take_database(&mut self, command: &Command) -> Result<(), Failure> {
        if self.target.dbname.is_none() && !self.operands.is_empty() {
            self.target.dbname = Some(self.operands.remove(0).into_encoded_bytes().into());
        }
        command.no_more_operands(&self.operands)
    }

    /// Fails now for a file that could not be written later, or that the command needs for
    /// something else. `also_read` names the inputs that no option has opened yet.
    pub fn check_files(&self, also_read: impl IntoIterator<Item = PathBuf>) -> Result<(), Failure> {
        let results = [
            ("--json", &self.outputs.json),
            ("--html", &self.outputs.html),
            ("--csv", &self.study.csv),
        ];
        let mut written = Vec::new();
        for (option, file) in results {
            file.iter().try_for_each(OutputFile::check)?;
            written.extend(file.clone().map(|file| (option, file)));
        }
        let load = &self.benchmark.load;
        if load.logging {
            let logs = (0..load.jobs.min(load.clients)).map(|job| load.log.path(load.shard, job));
            written.extend(logs.map(|path| ("--log-prefix", OutputFile::Path(path))));
        }
        let scripts = [
            &self.benchmark.load.scripts,
            &self.storm.load.bystanders.scripts,
            &self.study.planned_scripts,
        ];
        let mut read = self.study.files_read.clone();
        read.extend(
            scripts
                .into_iter()
                .flat_map(Scripts::files)
                .chain(also_read),
        );
        output_file::keep_apart(&written, &read)
    }

    /// Refuses options that contradict each other about the server.
    pub fn check_server(&self) -> Result<(), Failure> {
        let Target {
            host,
            port,
            user,
            dbname,
        } = &self.target;
        // `postgres` is the temporary server's database, so a habitual operand does no harm.
        let elsewhere = host.is_some()
            || port.is_some()
            || [user, dbname]
                .into_iter()
                .flatten()
                .any(|name| name != "postgres");
        if self.use_temporary_server && elsewhere {
            return Err(Failure::new(
                "--temp-server cannot be used with a host, port, user or database name",
            ));
        }
        if !self.use_temporary_server && !self.temporary_server.settings.is_empty() {
            return Err(Failure::new("--set is allowed only with --temp-server")
                .hint("For a running server, put session settings in PGOPTIONS."));
        }
        Ok(())
    }

    /// `purpose` ends pgbench's "could not create connection for ...".
    pub fn server(&self, connections: usize, purpose: &str) -> Result<Server, Failure> {
        match self.use_temporary_server {
            true => Server::temporary(
                &self.temporary_server,
                connections,
                self.connect.clone(),
                &crate::console::caller(),
            ),
            false => Server::existing(
                &self.target,
                self.connect.clone(),
                &crate::console::caller(),
            )
            .map_err(|failure| failure.then(format!("could not create connection for {purpose}"))),
        }
    }

    /// Loads the tables that the scripts need into a temporary server.
    pub fn load_tables(&self, server: &Server) -> Result<(), Failure> {
        // Several connections pay only for partitions; for one table they would give up FREEZE.
        let jobs = match self.tables.partitions {
            0 => 1,
            _ => self.benchmark.load.jobs.min(crate::sys::resources::cores()),
        };
        // There is nothing to drop on a new server, which would only say so four times.
        let steps = self.tables.steps.clone().or(Some("tgvp".to_owned()));
        load_tables(
            &server.connector,
            &init::Options {
                jobs,
                steps,
                ..self.tables.clone()
            },
            &[
                &self.benchmark.load.scripts,
                &self.storm.load.bystanders.scripts,
            ],
        )
    }
}

/// An argument as results and messages may show it, without any password in it.
pub fn shown(word: &str) -> String {
    let redacted = crate::conninfo::redact(word);
    let definition = redacted
        .strip_prefix("--define=")
        .or(redacted.strip_prefix("--set="))
        .unwrap_or(&redacted);
    match definition.split_once('=') {
        Some((name, value)) if redacted == word && !name.contains([' ', '/']) => {
            let prefix = &redacted[..redacted.len() - value.len()];
            format!("{prefix}{}", shown_value(name, value))
        }
        _ => redacted,
    }
}
