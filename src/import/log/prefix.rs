//! `log_line_prefix`, as a pattern.

use super::line::{Origin, leading_number};
use super::time::{leading_epoch, leading_time};

/// Those of packages, hosted services and pgBadger's manual. One that would also match another's
/// lines comes after it. `%m` and `%t` match each other.
const USUAL: [&str; 14] = [
    "%m [%p] %q%u@%d/%a ",
    "%m [%p] %q%u@%d ",
    "%m [%p-%l] %q%u@%d ",
    "%m:%r:%u@%d:[%p]:",
    "%m [%p]: [%l-1] %quser=%u,db=%d,app=%a,client=%h ",
    "%m [%p]: [%l-1] %qdb=%d,user=%u,app=%a,client=%h ",
    "%m [%p]: [%l-1] %quser=%u,db=%d ",
    "%m [%p]: [%l-1] %qdb=%d,user=%u ",
    "%m [%p]: %quser=%u,db=%d,app=%a,client=%h ",
    "%m [%p]: %qdb=%d,user=%u,app=%a,client=%h ",
    "%m [%p] %quser=%u,db=%d,app=%a ",
    "%m [%p] %q[user=%u,db=%d,app=%a] ",
    "%m-%c-",
    "< %m [%p] > ",
];
/// How many ends of free text are tried for one line.
const MOST_TRIES: u32 = 200;

#[derive(Clone, Debug)]
pub struct Prefix(Vec<Field>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    Byte(u8),
    Padding,
    Time,
    Epoch,
    SessionStart,
    Process,
    Session,
    Number,
    /// `%q`, where the server's own processes stop.
    Stop,
    User,
    Database,
    Application,
    Text,
}

impl Prefix {
    pub fn usual() -> Vec<Prefix> {
        USUAL.iter().flat_map(|text| Prefix::new(text)).collect()
    }

    pub fn new(pattern: &str) -> Result<Prefix, &'static str> {
        if pattern.len() > 256 {
            return Err("it is longer than 256 bytes");
        }
        let (mut fields, mut bytes) = (Vec::new(), pattern.bytes().peekable());
        while let Some(byte) = bytes.next() {
            if byte != b'%' {
                fields.push(Field::Byte(byte));
                continue;
            }
            let width = std::iter::from_fn(|| bytes.next_if(|it| matches!(it, b'-' | b'0'..=b'9')));
            let is_padded = width.count() > 0;
            let field = match bytes.next() {
                Some(b'%') => Field::Byte(b'%'),
                Some(b'm' | b't') => Field::Time,
                Some(b'n') => Field::Epoch,
                Some(b's') => Field::SessionStart,
                Some(b'p') => Field::Process,
                Some(b'c') => Field::Session,
                Some(b'l' | b'x') => Field::Number,
                Some(b'q') => Field::Stop,
                Some(b'u') => Field::User,
                Some(b'd') => Field::Database,
                Some(b'a') => Field::Application,
                _ => Field::Text,
            };
            match is_padded {
                true => fields.extend([Field::Padding, field, Field::Padding]),
                false => fields.push(field),
            }
        }
        match fields.contains(&Field::Process) || fields.contains(&Field::Session) {
            true => Ok(Prefix(fields)),
            false => Err("without %p or %c, sessions cannot be told apart"),
        }
    }

    /// The blank that ends most prefixes is easily lost in copying.
    pub fn with_blank(&self) -> Prefix {
        Prefix([&self.0[..], &[Field::Byte(b' ')]].concat())
    }

    /// Reads all that stands before a line's severity.
    pub fn read<'a>(&self, text: &'a [u8]) -> Option<Origin<'a>> {
        let mut origin = Origin::default();
        matches(&self.0, text, &mut origin, &mut { MOST_TRIES }).map(|()| origin)
    }
}

fn matches<'a>(
    fields: &[Field],
    mut text: &'a [u8],
    origin: &mut Origin<'a>,
    tries: &mut u32,
) -> Option<()> {
    for (index, field) in fields.iter().enumerate() {
        let later = &fields[index + 1..];
        text = match field {
            Field::Byte(byte) => text.strip_prefix(&[*byte])?,
            Field::Padding => {
                let blanks = text.iter().take_while(|byte| **byte == b' ').count();
                let kept = later.iter().take_while(|it| **it == Field::Byte(b' '));
                &text[blanks.saturating_sub(kept.count())..]
            }
            Field::Time | Field::Epoch => {
                let (time, rest) = match field {
                    Field::Time => leading_time(text)?,
                    _ => leading_epoch(text)?,
                };
                origin.time = Some(time);
                rest
            }
            Field::SessionStart => leading_time(text)?.1,
            Field::Process | Field::Session => {
                let (process, rest) = match field {
                    Field::Process => leading_number(text, 10)?,
                    _ => leading_number(leading_number(text, 16)?.1.strip_prefix(b".")?, 16)?,
                };
                origin.process = process.try_into().ok()?;
                rest
            }
            Field::Number => leading_number(text, 10)?.1,
            Field::Stop if text.is_empty() => break,
            Field::Stop => text,
            Field::User | Field::Database | Field::Application | Field::Text => {
                let value = Some(free_text(later, text, origin, tries)?.trim_ascii());
                match field {
                    Field::User => origin.user = value,
                    Field::Database => origin.database = value,
                    Field::Application => origin.application = value,
                    _ => {}
                }
                return Some(());
            }
        };
    }
    text.is_empty().then_some(())
}

/// The shortest start of `text` after which the later fields match.
fn free_text<'a>(
    later: &[Field],
    text: &'a [u8],
    origin: &mut Origin<'a>,
    tries: &mut u32,
) -> Option<&'a [u8]> {
    let next = later.iter().find(|field| **field != Field::Padding);
    for end in 0..=text.len() {
        let may_end = match next {
            Some(Field::Byte(byte)) => text.get(end) == Some(byte),
            Some(_) => true,
            None => end == text.len(),
        };
        if may_end {
            *tries = tries.checked_sub(1)?;
            if matches(later, &text[end..], origin, tries).is_some() {
                return Some(&text[..end]);
            }
        }
    }
    None
}
