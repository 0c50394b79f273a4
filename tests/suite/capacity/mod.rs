//! Limits, failovers and replicas.

mod failover;
mod limits;
mod sweeps;
