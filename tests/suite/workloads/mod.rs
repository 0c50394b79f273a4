//! Tests: workloads.
