//! A log's timestamps.

use jiff::civil::DateTime;

use super::line::{Micros, leading_number};

/// Reads `2025-01-31 12:00:00.123 UTC`, with or without the fraction, and returns the rest too.
pub fn leading_time(bytes: &[u8]) -> Option<(Micros, &[u8])> {
    let (text, rest) = bytes.split_first_chunk::<19>()?;
    if [text[4], text[7], text[10], text[13], text[16]] != *b"-- ::" {
        return None;
    }
    let pair = |at: usize| {
        let [tens, ones] = [text[at], text[at + 1]].map(|byte| byte.wrapping_sub(b'0'));
        (tens < 10 && ones < 10).then(|| (tens * 10 + ones) as i8)
    };
    let year = i16::from(pair(0)?) * 100 + i16::from(pair(2)?);
    let time = DateTime::new(year, pair(5)?, pair(8)?, pair(11)?, pair(14)?, pair(17)?, 0);
    let (fraction, rest) = leading_fraction(rest);
    let zone = match rest.strip_prefix(b" ")? {
        [b'+' | b'-', offset @ ..] => leading_number(offset, 10)?.1,
        name => {
            &name[name
                .iter()
                .take_while(|it| it.is_ascii_alphabetic())
                .count()..]
        }
    };
    Some((since_1970(time.ok()?) + fraction, zone))
}

/// Reads `1738324800.123`.
pub fn leading_epoch(bytes: &[u8]) -> Option<(Micros, &[u8])> {
    let (seconds, rest) = leading_number(bytes, 10)?;
    let (fraction, rest) = leading_fraction(rest);
    (seconds < 1 << 38).then(|| (seconds as Micros * 1_000_000 + fraction, rest))
}

fn leading_fraction(bytes: &[u8]) -> (Micros, &[u8]) {
    let digits = bytes.strip_prefix(b".");
    match digits.and_then(|digits| leading_number(digits, 10)) {
        Some((millis @ ..1000, rest)) => (millis as Micros * 1000, rest),
        _ => (0, bytes),
    }
}

fn since_1970(time: DateTime) -> Micros {
    let since = time.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0));
    since.as_secs() * 1_000_000 + Micros::from(since.subsec_micros())
}

/// A time as a log writes it, or its date and first fields.
pub fn parse_time(text: &str) -> Option<Micros> {
    match leading_time(text.as_bytes()) {
        Some((time, b"")) => Some(time),
        _ => text.parse().ok().map(since_1970),
    }
}
