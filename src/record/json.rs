//! A record as a file.

use serde::Deserialize;

use super::{FORMAT_VERSION, Record};

impl Record {
    pub fn to_json(&self) -> Vec<u8> {
        let mut json = serde_json::to_vec_pretty(self).expect("a record has only text keys");
        json.push(b'\n');
        json
    }

    /// The error says what is wrong with the text, and where.
    pub fn from_json(json: &[u8]) -> Result<Record, String> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u32,
        }
        let not_a_result = |error: serde_json::Error| format!("not an rbench result: {error}");
        let Versioned { format_version } = serde_json::from_slice(json).map_err(not_a_result)?;
        if format_version != FORMAT_VERSION {
            return Err(format!(
                "its format version is {format_version}, and this rbench reads version {FORMAT_VERSION}"
            ));
        }
        serde_json::from_slice(json).map_err(not_a_result)
    }
}
