//! The options that several commands share, by subject.

pub mod connection;
pub mod load;
pub mod output;
pub mod scripts;
pub mod shard;
pub mod tables;
