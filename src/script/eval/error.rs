use bstr::BString;

/// Why a meta-command failed while it ran. One pointer wide, to keep results cheap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EvalError(Box<Cause>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Cause {
    message: Option<BString>,
    in_assignment: bool,
}

impl EvalError {
    #[cold]
    pub(in crate::script) fn new(message: impl Into<BString>) -> Self {
        EvalError(Box::new(Cause {
            message: Some(message.into()),
            in_assignment: false,
        }))
    }

    /// A failure for which pgbench gives no reason.
    pub(in crate::script) fn unexplained() -> Self {
        EvalError(Box::default())
    }

    /// For messages that quote a script's bytes.
    #[cold]
    pub(in crate::script) fn join(parts: &[&[u8]]) -> Self {
        EvalError::new(parts.concat())
    }

    /// `command` was to set a variable that cannot be called `name`.
    pub(in crate::script) fn invalid_name(command: &[u8], name: &[u8]) -> Self {
        let mut error = EvalError::join(&[command, b": invalid variable name: \"", name, b"\""]);
        error.0.in_assignment = true;
        error
    }

    /// The `error:` lines to print, in pgbench's words.
    pub fn messages(&self) -> &[BString] {
        self.0.message.as_slice()
    }

    /// Whether pgbench says that the assignment failed, and not the evaluation.
    pub fn in_assignment(&self) -> bool {
        self.0.in_assignment
    }
}
