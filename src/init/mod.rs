//! The init module.
