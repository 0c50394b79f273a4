//! PostgreSQL's wire protocol, without I/O.

pub mod backend;
pub mod frontend;
mod server_message;

pub use server_message::ServerMessage;
