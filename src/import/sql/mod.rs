//! As much of SQL as it takes to tell a statement's shape from its values.

mod columns;
mod keyword;
mod lexer;
mod parts;
mod shape;
mod template;
mod value;

pub use columns::{Role, Slot, TableName};
pub use lexer::{Token, is_word_byte};
pub use parts::Part;
pub use shape::{Kind, Shape, shapes, starts_statement};
pub use template::Template;
pub use value::{Form, Value, Values, encode_values};
