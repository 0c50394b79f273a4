//! Tests: storm.
