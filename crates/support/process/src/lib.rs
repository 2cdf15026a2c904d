//! What every long-running command needs: logs, signals and HTTP endpoints.

pub mod files;
pub mod http;
pub mod logging;
pub mod signals;
