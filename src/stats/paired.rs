//! Estimates from paired rounds.
