//! The conninfo module.
