//! A study as a file.

use serde::Deserialize;

use super::{FORMAT_VERSION, Study};

/// Enough to tell a study from a run, and its version.
#[derive(Deserialize)]
struct Heading {
    format_version: u32,
    #[serde(rename = "kind")]
    _kind: super::Kind,
}

impl Study {
    /// On one line: it is saved after every run, and indentation would double its size.
    pub fn to_json(&self) -> Vec<u8> {
        let mut json = serde_json::to_vec(self).expect("a study has only text keys");
        json.push(b'\n');
        json
    }

    /// The study in a text, which may be a log that has it as one line.
    pub fn find_in(text: &[u8]) -> Option<&[u8]> {
        let mut candidates = [text].into_iter().chain(text.split(|&byte| byte == b'\n'));
        candidates.find(|json| serde_json::from_slice::<Heading>(json).is_ok())
    }

    /// The error says what is wrong with the text, and where.
    pub fn from_json(json: &[u8]) -> Result<Study, String> {
        let not_a_study = |reason: &dyn std::fmt::Display| {
            format!("not the result of rbench compare or sweep: {reason}")
        };
        let Heading { format_version, .. } =
            serde_json::from_slice(json).map_err(|error| not_a_study(&error))?;
        if format_version != FORMAT_VERSION {
            return Err(format!(
                "its format version is {format_version}, and this rbench reads version {FORMAT_VERSION}"
            ));
        }
        let study: Study = serde_json::from_slice(json).map_err(|error| not_a_study(&error))?;
        let targets = study.targets.len();
        let is_whole = |cell: &super::Cell| {
            cell.results.len() == targets
                && (cell.differences.iter()).all(|difference| difference.values.len() == targets)
        };
        match targets > 0 && !study.cells.is_empty() && study.cells.iter().all(is_whole) {
            true => Ok(study),
            false => Err(not_a_study(&"its cells do not match its targets")),
        }
    }
}
