//! Whole runs against a real server: what is reported is what the database shows.

mod independence;
mod workloads;
