//! Single runs in CI and on a dashboard.

mod baseline;
mod metrics;
