//! The command line beyond pgbench's options: plans, terminals, waiting for input, and which
//! of two mistakes is named.

mod input;
mod order;
mod plans;
mod terminal;
