use tokio_util::sync::CancellationToken;

/// Stops runs from another thread. Its clones stop the same runs.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(pub(super) CancellationToken);

impl Cancellation {
    /// Stops the runs that have been given this, and any that is given it later.
    pub fn cancel(&self) {
        self.0.cancel();
    }
}
