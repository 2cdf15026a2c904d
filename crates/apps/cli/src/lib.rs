//! The commands that people and pipelines run against an installation of the operator.
//!
//! ```text
//! Lease -> Installation --+
//! lists, manifests -------+-> Preview (a dry-run engine) -> explain, plan, export, doctor
//! status of DNSRecords -> ObjectStatus -> status, and explain where a zone cannot be read from here
//! ```
//! Only `approve` and `doctor`'s removals write anything.

mod approve;
mod cluster;
mod crds;
mod doctor;
mod explain;
mod export;
mod import;
mod installation;
mod listing;
mod migrate;
mod object_status;
mod plan;
mod preview;
mod servers;
mod status;
mod terminal;
mod wanted;
mod zone_name;

use std::process::ExitCode;

pub use cluster::parse_namespace;
pub use crds::print_crds;
pub use installation::parse_resolver;
pub use terminal::print;

/// The command did its job, and found something: changes, a failing name or a broken link. Errors
/// exit with 1.
const FOUND_SOMETHING: u8 = 2;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Trace a hostname from its source to its name servers, and say what is broken
    Explain(explain::Args),
    /// List every name with its state, worst first
    Status(status::Args),
    /// Show the changes to DNS that are due, or that manifests would cause
    Plan(plan::Args),
    /// Release the deletes that wait at a zone's brake
    Approve(approve::Args),
    /// Turn a zone file, a transfer or a provider's zone into manifests
    Import(import::Args),
    /// Print the objects that take an ExternalDNS's place
    Migrate(migrate::Args),
    /// Write a DNSZone's records as a zone file
    Export(export::Args),
    /// Check an installation, and print the fix for each fault
    Doctor(doctor::Args),
}

impl Command {
    /// `colour` says whether stdout may have any.
    pub async fn run(self, colour: bool) -> anyhow::Result<ExitCode> {
        let format = match &self {
            Self::Plan(_) => None,
            Self::Explain(args) => Some(args.options.output),
            Self::Status(args) => Some(args.options.output),
            Self::Approve(args) => Some(args.options.output),
            Self::Import(args) => Some(args.options.output),
            Self::Migrate(args) => Some(args.options.output),
            Self::Export(args) => Some(args.options.output),
            Self::Doctor(args) => Some(args.options.output),
        };
        anyhow::ensure!(
            format != Some(terminal::Format::Markdown),
            "only plan writes markdown; give -o text or json"
        );
        let result = match self {
            Self::Explain(args) => explain::run(args, colour).await,
            Self::Status(args) => status::run(args, colour).await,
            Self::Plan(args) => plan::run(args, colour).await,
            Self::Approve(args) => approve::run(args, colour).await,
            Self::Import(args) => import::run(args).await,
            Self::Migrate(args) => migrate::run(args).await,
            Self::Export(args) => export::run(args).await,
            Self::Doctor(args) => doctor::run(args, colour).await,
        };
        terminal::progress("");
        match result {
            Err(error) if error.is::<terminal::ReaderLeft>() => Ok(ExitCode::SUCCESS),
            result => result,
        }
    }
}

fn exit_code(found_something: bool) -> ExitCode {
    if found_something {
        FOUND_SOMETHING.into()
    } else {
        ExitCode::SUCCESS
    }
}
