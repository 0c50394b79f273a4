//! Query messages, byte for byte as libpq sends them.
//!
//! SQL is bytes in the client's encoding, and is written straight into the send buffer, which
//! is why these are not `postgres_protocol`'s encoders: those take `&str`.

use serde::{Deserialize, Serialize};

/// How statements are sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// As text, with the values of variables written into it.
    #[default]
    Simple,
    /// Parsed at each use, with variables as parameters.
    Extended,
    /// Parsed once a connection, with variables as parameters.
    Prepared,
}

impl Protocol {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Protocol::Simple => "simple",
            Protocol::Extended => "extended",
            Protocol::Prepared => "prepared",
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let all = [Protocol::Simple, Protocol::Extended, Protocol::Prepared];
        all.into_iter().find(|protocol| protocol.name() == name)
    }
}

pub const SYNC: &[u8] = b"S\0\0\0\x04";
pub const FLUSH: &[u8] = b"H\0\0\0\x04";
pub const COPY_DONE: &[u8] = b"c\0\0\0\x04";
pub const TERMINATE: &[u8] = b"X\0\0\0\x04";

/// A Bind counts its parameters in 16 bits.
pub const MAX_PARAMETERS: usize = u16::MAX as usize;

const BIND_TO_UNNAMED_PORTAL: &[u8] = b"B\0\0\0\0\0";
/// The end of a Bind, which asks for text results, then Describe and Execute of the unnamed portal.
const AFTER_PARAMETERS: &[u8] = b"\0\x01\0\0D\0\0\0\x06P\0E\0\0\0\x09\0\0\0\0\0";
const RESULT_FORMATS_LEN: usize = 4;

/// Appends a message whose body `write` appends.
#[inline]
pub fn message(out: &mut Vec<u8>, tag: u8, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len() + 1;
    out.extend_from_slice(&[tag, 0, 0, 0, 0]);
    write(out);
    let length = (out.len() - start) as u32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
}

/// Adds what `write` appends to the CopyData message that `out` consists of, or starts one.
#[inline]
pub fn copy_data<T>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    if out.is_empty() {
        out.extend_from_slice(&[b'd', 0, 0, 0, 0]);
    }
    let written = write(out);
    let length = (out.len() - 1) as u32;
    out[1..5].copy_from_slice(&length.to_be_bytes());
    written
}

pub fn copy_fail(out: &mut Vec<u8>, reason: &str) {
    message(out, b'f', |out| {
        out.extend_from_slice(reason.as_bytes());
        out.push(0);
    });
}

/// Appends a simple Query whose text `write_sql` appends.
#[inline]
pub fn query(out: &mut Vec<u8>, write_sql: impl FnOnce(&mut Vec<u8>)) {
    message(out, b'Q', |out| {
        write_sql(out);
        out.push(0);
    });
}

/// Appends a Parse that leaves the parameters' types to the server.
#[inline]
pub fn parse(out: &mut Vec<u8>, statement: &[u8], sql: &[u8]) {
    parse_typed(out, statement, &[sql], &[]);
}

/// Appends a Parse of the `sql` pieces, with the OIDs of the first parameters' types.
#[inline]
pub fn parse_typed(out: &mut Vec<u8>, statement: &[u8], sql: &[&[u8]], types: &[u32]) {
    message(out, b'P', |out| {
        out.extend_from_slice(statement);
        out.push(0);
        sql.iter().for_each(|piece| out.extend_from_slice(piece));
        out.push(0);
        out.extend((types.len() as u16).to_be_bytes());
        out.extend(types.iter().flat_map(|oid| oid.to_be_bytes()));
    });
}

/// Appends a Close of a prepared statement. It is no error if there is none of that name.
pub fn close_statement(out: &mut Vec<u8>, statement: &[u8]) {
    message(out, b'C', |out| {
        out.push(b'S');
        out.extend_from_slice(statement);
        out.push(0);
    });
}

/// Appends Bind, Describe and Execute. `write_value` appends a parameter's text, or returns
/// false for NULL.
#[inline]
pub fn execute<P>(
    out: &mut Vec<u8>,
    statement: &[u8],
    parameters: impl IntoIterator<Item = P>,
    write_value: impl FnMut(P, &mut Vec<u8>) -> bool,
) {
    let start = out.len();
    begin_bind(out, statement, 0);
    let (count_end, mut count) = (out.len(), 0u16);
    let counted = parameters.into_iter().inspect(|_| count += 1);
    finish_bind(out, start, counted, write_value);
    out[count_end - 2..count_end].copy_from_slice(&count.to_be_bytes());
}

/// Appends the part of a Bind that comes before its `count` parameters.
pub fn begin_bind(out: &mut Vec<u8>, statement: &[u8], count: usize) {
    out.extend_from_slice(BIND_TO_UNNAMED_PORTAL);
    out.extend_from_slice(statement);
    out.extend_from_slice(&[0; 3]);
    out.extend_from_slice(&(count as u16).to_be_bytes());
}

/// Completes the Bind that begins at `start`, as [`execute`] does.
#[inline(always)]
pub fn finish_bind<P>(
    out: &mut Vec<u8>,
    start: usize,
    parameters: impl IntoIterator<Item = P>,
    mut write_value: impl FnMut(P, &mut Vec<u8>) -> bool,
) {
    for parameter in parameters {
        let start = out.len();
        out.extend_from_slice(&(-1i32).to_be_bytes());
        if write_value(parameter, out) {
            let length = (out.len() - start - 4) as u32;
            out[start..start + 4].copy_from_slice(&length.to_be_bytes());
        }
    }
    let length = (out.len() + RESULT_FORMATS_LEN - start - 1) as u32;
    out.extend_from_slice(AFTER_PARAMETERS);
    out[start + 1..start + 5].copy_from_slice(&length.to_be_bytes());
}
