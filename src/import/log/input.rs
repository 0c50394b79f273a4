//! Opening a log, however it was saved.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

const GZIP: &[u8] = b"\x1F\x8B";
/// Other compressed formats, with the programs that unpack them.
const OTHERS: [(&[u8], &str); 5] = [
    (b"\x28\xB5\x2F\xFD", "zstdcat"),
    (b"\xFD7zX", "xzcat"),
    (b"BZh", "bzcat"),
    (b"\x04\x22\x4D\x18", "lz4cat"),
    (b"PK\x03\x04", "unzip -p"),
];

/// `-` is standard input.
pub fn open(path: &Path) -> io::Result<impl Read + use<>> {
    let mut file: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path)?),
    };
    let mut magic = Vec::new();
    file.by_ref().take(4).read_to_end(&mut magic)?;
    if let Some((_, program)) = OTHERS.iter().find(|(start, _)| magic.starts_with(start)) {
        return Err(io::Error::other(format!(
            "it is compressed, but not with gzip; pipe it in from {program}, and name it -"
        )));
    }
    let is_gzip = magic.starts_with(GZIP);
    file = Box::new(Cursor::new(magic).chain(file));
    if is_gzip {
        file = Box::new(MultiGzDecoder::new(file));
    }
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(decoder.utf8_passthru(true).strip_bom(true).build(file))
}
