//! Tests: init.
