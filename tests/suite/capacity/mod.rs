//! Limits, failovers and replicas.

mod limits;
