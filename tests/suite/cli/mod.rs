//! The command line beyond pgbench's options: plans, terminals, and waiting for input.

mod input;
mod plans;
mod terminal;
