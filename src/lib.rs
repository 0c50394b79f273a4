//! A drop-in replacement for PostgreSQL's pgbench.

mod admin;
mod cluster;
mod conninfo;
mod console;
mod init;
mod net;
mod script;
mod sys;
mod text;
mod wire;
