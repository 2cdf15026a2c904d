//! Logs, as text or JSON lines on stderr.

use std::io::{IsTerminal, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Level {
    #[value(aliases = ["fatal", "panic"])]
    Error,
    #[value(alias = "warning")]
    Warn,
    #[default]
    Info,
    Debug,
    Trace,
}

#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Logging")]
#[group(id = "logging")]
pub struct Options {
    /// The least severe messages to log [default: info]
    #[arg(
        long = "log-level",
        global = true,
        env = "ZONEWRIGHT_LOG_LEVEL",
        ignore_case = true
    )]
    pub level: Option<Level>,
    /// How to write log lines, which go to stderr
    #[arg(
        id = "log_format",
        long = "log-format",
        value_name = "FORMAT",
        global = true
    )]
    #[arg(
        env = "ZONEWRIGHT_LOG_FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    pub format: Format,
}

/// Starts logging. The crates in `quiet` log only warnings and errors, as libraries do.
///
/// Only the first call has an effect.
pub fn init(level: Level, format: Format, quiet: &[&str]) {
    let ours = match level {
        Level::Error => LevelFilter::ERROR,
        Level::Warn => LevelFilter::WARN,
        Level::Info => LevelFilter::INFO,
        Level::Debug => LevelFilter::DEBUG,
        Level::Trace => LevelFilter::TRACE,
    };
    // Libraries log headers and bodies at their lower levels, and those may hold secrets.
    let warnings = ours.min(LevelFilter::WARN);
    let filter = Targets::new()
        .with_default(warnings)
        .with_target("zonewright", ours);
    let filter = filter.with_targets(quiet.iter().map(|name| (*name, warnings)));
    // This one logs every failed try as an error, and we report those ourselves, once.
    let filter = filter.with_target("kube_client::client::builder", LevelFilter::OFF);
    let logs = tracing_subscriber::registry().with(filter);
    // Reporting a closed stderr on stderr would panic.
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    let _ = match format {
        Format::Text => logs
            .with(
                lines
                    .with_target(false)
                    .with_ansi(wants_colour(&std::io::stderr())),
            )
            .try_init(),
        Format::Json => logs
            .with(lines.json().flatten_event(true).with_span_list(false))
            .try_init(),
    };
}

/// Whether `stream` is a terminal whose user has not turned colour off.
pub fn wants_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|terminal| terminal != "dumb")
}

/// Says why the process ends, in the log's format once logging has started.
pub fn report_fatal(error: &anyhow::Error) {
    if tracing::dispatcher::has_been_set() {
        tracing::error!("{error:#}");
    } else {
        let _ = writeln!(std::io::stderr(), "error: {error:#}");
    }
}
