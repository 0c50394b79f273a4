//! The server's side of the wire protocol, written apart from the code under test.

use std::io::{self, Read};

pub const CANCEL_REQUEST: u32 = 80_877_102;
pub const SSL_REQUEST: u32 = 80_877_103;
pub const GSS_REQUEST: u32 = 80_877_104;

pub fn message(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

pub fn authentication_ok() -> Vec<u8> {
    message(b'R', &[0; 4])
}

/// What follows authentication, up to the first ReadyForQuery.
pub fn session_start() -> Vec<u8> {
    let parameters = [
        "server_version\x0018.0\0",
        "client_encoding\0UTF8\0",
        "standard_conforming_strings\0on\0",
        "integer_datetimes\0on\0",
        "in_hot_standby\0off\0",
        "default_transaction_read_only\0off\0",
    ];
    let statuses = parameters
        .map(|pair| message(b'S', pair.as_bytes()))
        .concat();
    [
        statuses,
        message(b'K', &[0, 0, 0, 1, 0, 0, 0, 2]),
        ready(b'I'),
    ]
    .concat()
}

pub fn ready(status: u8) -> Vec<u8> {
    message(b'Z', &[status])
}

pub fn command_complete(tag: &str) -> Vec<u8> {
    message(b'C', format!("{tag}\0").as_bytes())
}

pub fn error(severity: &str, sqlstate: &str, text: &str) -> Vec<u8> {
    message(
        b'E',
        format!("S{severity}\0V{severity}\0C{sqlstate}\0M{text}\0\0").as_bytes(),
    )
}

pub fn row_description(columns: &[&str]) -> Vec<u8> {
    const TEXT_COLUMN: &[u8] = b"\0\0\0\0\0\0\0\0\0\x19\xff\xff\xff\xff\xff\xff\0\0";
    let mut body = (columns.len() as u16).to_be_bytes().to_vec();
    for name in columns {
        body.extend([name.as_bytes(), b"\0", TEXT_COLUMN].concat());
    }
    message(b'T', &body)
}

pub fn data_row(values: &[&str]) -> Vec<u8> {
    let mut body = (values.len() as u16).to_be_bytes().to_vec();
    for value in values {
        body.extend((value.len() as u32).to_be_bytes());
        body.extend(value.as_bytes());
    }
    message(b'D', &body)
}

/// Reads a length and what it covers: all of a start-up packet, or a message after its tag.
pub fn read_packet(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut body = vec![0; (u32::from_be_bytes(length) as usize).saturating_sub(4)];
    stream.read_exact(&mut body)?;
    Ok(body)
}

pub fn read_message(stream: &mut impl Read) -> io::Result<(u8, Vec<u8>)> {
    let mut tag = [0];
    stream.read_exact(&mut tag)?;
    Ok((tag[0], read_packet(stream)?))
}

/// The protocol version or request code that opens a start-up packet.
pub fn request_code(packet: &[u8]) -> u32 {
    packet
        .first_chunk()
        .map_or(0, |code| u32::from_be_bytes(*code))
}

/// The NUL-terminated strings at the start of a message.
pub fn strings(body: &[u8]) -> impl Iterator<Item = String> {
    body.split(|&byte| byte == 0)
        .map(|text| String::from_utf8_lossy(text).into_owned())
}
