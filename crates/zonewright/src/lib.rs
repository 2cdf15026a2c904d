//! The `zonewright` program: parses the command line, and calls one app.

pub mod cli;
mod completions;

use std::process::ExitCode;

use anyhow::Context;
use zonewright_process::logging;

use crate::cli::Invocation;

/// The work is mostly waiting, and each further thread costs memory.
const MAX_WORKER_THREADS: usize = 4;

pub fn main() -> ExitCode {
    // This fails only if a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    zonewright_process::files::raise_limit();
    run(Invocation::of_this_process()).unwrap_or_else(|error| {
        logging::report_fatal(&error);
        ExitCode::FAILURE
    })
}

fn run(invocation: Invocation) -> anyhow::Result<ExitCode> {
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MAX_WORKER_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .build()
        .context("cannot start the runtime")?;
    let result = runtime.block_on(invocation.run());
    // A blocked read of stdin or a slow name look-up must not keep the process alive.
    runtime.shutdown_background();
    result
}
