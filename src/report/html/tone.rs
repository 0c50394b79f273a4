//! Whether a text on the page is good or bad news.

use serde::Serialize;

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Doubtful,
    Bad,
}

#[derive(Serialize)]
pub struct Label {
    pub text: String,
    pub tone: Tone,
}

impl Tone {
    pub fn label(self, text: impl Into<String>) -> Label {
        Label {
            text: text.into(),
            tone: self,
        }
    }
}
