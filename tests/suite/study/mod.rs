//! Tests: study.
