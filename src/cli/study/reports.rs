//! Handing a study to the user.

use crate::cli::options::Options;
use crate::console;
use crate::event::Failure;
use crate::output_file::OutputFile;
use crate::record::study::Study;
use crate::report::study::Style;
use crate::report::{self, html};

pub struct Reports {
    pub json: Option<OutputFile>,
    html: Option<OutputFile>,
    csv: Option<OutputFile>,
    style: Style,
}

impl Reports {
    /// Fails now for a file that could not be written later.
    pub fn asked_in(options: &Options) -> Result<Self, Failure> {
        let usual = match console::stdout_is_terminal() && console::uses_color() {
            true => Style::Terminal,
            false => Style::Plain,
        };
        let reports = Reports {
            json: options.json.clone(),
            html: options.html.clone(),
            csv: options.csv.clone(),
            style: options.format.unwrap_or(usual),
        };
        options.check_files([])?;
        Ok(reports)
    }

    fn files(&self) -> Vec<&OutputFile> {
        [&self.json, &self.html, &self.csv]
            .into_iter()
            .flatten()
            .collect()
    }

    /// Writes all that can be written, says what could not, and tells whether all could.
    pub fn deliver(&self, study: &Study) -> bool {
        console::clear_status();
        let text = (!self.files().contains(&&OutputFile::Stdout)).then_some(OutputFile::Stdout);
        let written = [
            (self.json.as_ref()).map(|file| file.write(&study.to_json())),
            (self.csv.as_ref()).map(|file| file.write(&report::study::csv(study))),
            (self.html.as_ref()).map(|file| file.write(html::of_study(study).as_bytes())),
            text.map(|file| file.write(report::study::text(study, self.style).as_bytes())),
        ];
        let failures = written.into_iter().flatten().filter_map(Result::err);
        failures.inspect(console::failure).count() == 0
    }
}
