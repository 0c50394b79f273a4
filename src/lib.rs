//! A drop-in replacement for PostgreSQL's pgbench.

mod admin;
mod cli;
mod client;
mod cluster;
mod conninfo;
mod console;
mod experiment;
mod init;
mod net;
mod observe;
mod output_file;
mod record;
mod report;
mod runner;
mod script;
mod stats;
mod sys;
mod text;
mod wire;

#[doc(hidden)]
pub use cli::main as cli_main;
