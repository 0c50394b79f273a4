//! The letters of `-I`.

use super::Options;
use crate::event::Failure;

const DEFAULT: &str = "dtgvp";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Drop,
    Create,
    GenerateOnClient,
    GenerateOnServer,
    Vacuum,
    PrimaryKeys,
    ForeignKeys,
}

impl Step {
    /// The line printed as the step starts.
    pub fn announcement(self) -> &'static str {
        match self {
            Step::Drop => "dropping old tables...",
            Step::Create => "creating tables...",
            Step::GenerateOnClient => "generating data (client-side)...",
            Step::GenerateOnServer => "generating data (server-side)...",
            Step::Vacuum => "vacuuming...",
            Step::PrimaryKeys => "creating primary keys...",
            Step::ForeignKeys => "creating foreign keys...",
        }
    }

    /// The step's name in the closing line.
    pub fn label(self) -> &'static str {
        match self {
            Step::Drop => "drop tables",
            Step::Create => "create tables",
            Step::GenerateOnClient => "client-side generate",
            Step::GenerateOnServer => "server-side generate",
            Step::Vacuum => "vacuum",
            Step::PrimaryKeys => "primary keys",
            Step::ForeignKeys => "foreign keys",
        }
    }
}

pub fn parse(letters: &str) -> Result<Vec<Step>, Failure> {
    if letters.is_empty() {
        return Err(Failure::new("no initialization steps specified"));
    }
    let step = |letter| match letter {
        'd' => Ok(Step::Drop),
        't' => Ok(Step::Create),
        'g' => Ok(Step::GenerateOnClient),
        'G' => Ok(Step::GenerateOnServer),
        'v' => Ok(Step::Vacuum),
        'p' => Ok(Step::PrimaryKeys),
        'f' => Ok(Step::ForeignKeys),
        _ => Err(
            Failure::new(format!("unrecognized initialization step \"{letter}\""))
                .detail("Allowed step characters are: \"dtgGvpf\"."),
        ),
    };
    letters.chars().filter(|&c| c != ' ').map(step).collect()
}

/// The steps to run, after `-n` and `--foreign-keys` have had their say.
pub fn of(options: &Options) -> Result<Vec<Step>, Failure> {
    let mut steps = parse(options.steps.as_deref().unwrap_or(DEFAULT))?;
    if options.no_vacuum {
        steps.retain(|&step| step != Step::Vacuum);
    }
    if options.foreign_keys && !steps.contains(&Step::ForeignKeys) {
        steps.push(Step::ForeignKeys);
    }
    Ok(steps)
}
