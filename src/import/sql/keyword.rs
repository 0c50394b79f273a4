//! The words that bear on a statement's shape.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    /// `TRUE`, `FALSE` or `NULL`.
    Constant,
    /// `IS` or `NOT`, after which a constant is syntax.
    Test,
    In,
    /// `ANY` or `ALL`.
    Quantifier,
    Array,
    By,
    /// Ends a list after `BY`, and is followed by a value.
    Clause,
    /// Any other word after which `-` is a sign.
    BeforeValue,
    Savepoint,
    Into,
    For,
    Share,
    Write,
    Atomic,
    None,
}

/// Calls `read` with a word in lower case, or with nothing if no keyword is as long.
#[inline]
pub fn lowered<T>(word: &[u8], read: impl FnOnce(&[u8]) -> T) -> T {
    let mut buffer = [0; 10];
    let Some(lower) = buffer.get_mut(..word.len()) else {
        return read(b"");
    };
    lower
        .iter_mut()
        .zip(word)
        .for_each(|(to, from)| *to = from.to_ascii_lowercase());
    read(lower)
}

impl Keyword {
    #[inline]
    pub fn of(word: &[u8]) -> Keyword {
        lowered(word, |word| match word {
            b"true" | b"false" | b"null" => Keyword::Constant,
            b"is" | b"not" => Keyword::Test,
            b"in" => Keyword::In,
            b"any" | b"all" => Keyword::Quantifier,
            b"array" => Keyword::Array,
            b"by" => Keyword::By,
            b"limit" | b"offset" | b"having" | b"select" | b"rows" | b"range" => Keyword::Clause,
            b"and" | b"or" | b"then" | b"else" | b"when" | b"between" | b"where" => {
                Keyword::BeforeValue
            }
            b"savepoint" => Keyword::Savepoint,
            b"into" => Keyword::Into,
            b"for" => Keyword::For,
            b"share" | b"key" => Keyword::Share,
            b"insert" | b"update" | b"delete" | b"merge" | b"nextval" | b"setval" | b"currval"
            | b"lastval" | b"pg_notify" => Keyword::Write,
            b"atomic" => Keyword::Atomic,
            _ => Keyword::None,
        })
    }
}
