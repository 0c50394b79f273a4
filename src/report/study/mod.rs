//! Comparisons and sweeps.
