//! The command line, and the choice between it and ExternalDNS's.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use zonewright_process::logging::{self, Format, Level};

const EXTERNAL_DNS: &str = "external-dns";
/// kubectl runs the programs of these names for `kubectl zonewright`, and to complete it.
const PLUGIN: &str = "kubectl-zonewright";
const PLUGIN_COMPLETER: &str = "kubectl_complete-zonewright";

#[derive(Debug, Parser)]
#[command(
    name = "zonewright",
    bin_name = "zonewright",
    version,
    about,
    arg_required_else_help = true,
    max_term_width = 110
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: logging::Options,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Answer DNS for manifests in files, with no cluster
    Serve(zonewright_serve::Args),
    /// Run the operator
    Run(Box<zonewright_operator::Args>),
    /// Print the CRDs that the operator needs
    Crds,
    #[command(flatten)]
    Client(Box<zonewright_cli::Command>),
    /// Print a shell's completions
    Completions(crate::completions::Args),
    #[command(skip)]
    CompletePlugin(Vec<OsString>),
    /// Stand in for ExternalDNS, with its flags and variables
    #[command(disable_help_flag = true)]
    ExternalDns {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        flags: Vec<OsString>,
    },
}

/// What the process was asked to do.
#[derive(Debug)]
pub struct Invocation(Cli);

impl Invocation {
    /// Exits with a usage message if the arguments make no sense.
    pub fn of_this_process() -> Self {
        let has_variables =
            std::env::vars_os().any(|(key, _)| is_external_dns_variable(&key.to_string_lossy()));
        let arguments: Vec<_> = std::env::args_os().collect();
        let is_run_as = |name| {
            arguments
                .first()
                .is_some_and(|program| is_named(program, name))
        };
        let unparsed = |command| Cli {
            command,
            log: logging::Options::default(),
        };
        Self(match external_dns_flags(&arguments, has_variables) {
            _ if is_run_as(PLUGIN) => parse(
                Cli::command().bin_name("kubectl zonewright"),
                command_first(arguments),
            ),
            _ if is_run_as(PLUGIN_COMPLETER) => {
                unparsed(Command::CompletePlugin(arguments[1..].to_vec()))
            }
            Some(flags) => unparsed(Command::ExternalDns { flags }),
            None => parse(Cli::command(), arguments),
        })
    }

    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Cli { command, log } = self.0;
        let level = log.level.unwrap_or_default();
        match command {
            // ExternalDNS's command line has log flags of its own.
            Command::ExternalDns { .. } => {}
            // A dry run logs as if it were the operator.
            Command::Client(_) if level < Level::Debug => {}
            // The table shows each record that the engine would log.
            Command::Serve(_) if log.level.is_none() && log.format == Format::Text => {
                logging::init(level, log.format, &["zonewright_engine"]);
            }
            _ => logging::init(level, log.format, &[]),
        }
        match command {
            Command::Run(args) => zonewright_operator::run(*args).await,
            Command::Crds => zonewright_cli::print_crds(),
            Command::Client(command) => {
                command.run(logging::wants_colour(&std::io::stdout())).await
            }
            Command::Completions(args) => crate::completions::script(&args),
            Command::CompletePlugin(words) => crate::completions::for_kubectl(&words),
            Command::Serve(args) => zonewright_serve::run(args).await,
            Command::ExternalDns { flags } => zonewright_external_dns::run(flags).await,
        }
    }
}

/// A usage error of a client command exits with 1, since a pipeline takes 2 to mean that a plan has
/// changes.
fn parse(command: clap::Command, arguments: Vec<OsString>) -> Cli {
    let parsed = command
        .try_get_matches_from(&arguments)
        .and_then(|matches| Cli::from_arg_matches(&matches));
    parsed.unwrap_or_else(|error| {
        if error.use_stderr() && arguments.iter().skip(1).any(is_client_command) {
            let _ = error.print();
            std::process::exit(1);
        }
        error.exit()
    })
}

fn is_client_command(word: &OsString) -> bool {
    word.to_str()
        .is_some_and(zonewright_cli::Command::has_subcommand)
}

/// kubectl's users put its flags anywhere: `kubectl zonewright -n shop status`.
fn command_first(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut at = 1;
    while let Some(flag) = arguments
        .get(at)
        .and_then(|word| word.to_str())
        .filter(|word| word.starts_with('-'))
    {
        let has_its_value = flag.contains('=') || (!flag.starts_with("--") && flag.len() > 2);
        at += if has_its_value { 1 } else { 2 };
    }
    if arguments.get(at).is_some_and(is_client_command) {
        arguments[1..=at].rotate_right(1);
    }
    arguments
}

/// Kubernetes sets `EXTERNAL_DNS_PORT` and the like for any Service of that name, so those are no
/// sign.
fn is_external_dns_variable(key: &str) -> bool {
    key.strip_prefix("EXTERNAL_DNS_").is_some_and(|rest| {
        !["PORT", "SERVICE_HOST", "SERVICE_PORT"]
            .iter()
            .any(|link| rest.starts_with(link))
    })
}

/// The flags meant for ExternalDNS, if the process was started as that program would be.
fn external_dns_flags(arguments: &[OsString], has_variables: bool) -> Option<Vec<OsString>> {
    let (program, rest) = arguments.split_first()?;
    let Some(first) = rest.first().map(|first| first.to_string_lossy()) else {
        return (has_variables || is_named(program, EXTERNAL_DNS)).then(Vec::new);
    };
    if first == EXTERNAL_DNS {
        return Some(rest[1..].to_vec());
    }
    if is_named(program, EXTERNAL_DNS) {
        return Some(rest.to_vec());
    }
    // ExternalDNS reads further flags from a file given as `@path`.
    let starts_with_flag =
        first.starts_with(['-', '@']) && !["-h", "--help", "-V", "--version"].contains(&&*first);
    if !starts_with_flag {
        return None;
    }
    let ours = Cli::command()
        .ignore_errors(true)
        .try_get_matches_from(arguments)
        .ok();
    match ours.as_ref().and_then(|ours| ours.subcommand_name()) {
        None if ours.is_none()
            && rest
                .iter()
                .any(|word| Cli::command().find_subcommand(word).is_some()) =>
        {
            None
        }
        None => Some(rest.to_vec()),
        Some(EXTERNAL_DNS) => {
            let at = rest.iter().position(|word| word == EXTERNAL_DNS)?;
            Some([&rest[..at], &rest[at + 1..]].concat())
        }
        Some(_) => None,
    }
}

fn is_named(program: &OsString, name: &str) -> bool {
    Path::new(program)
        .file_stem()
        .is_some_and(|stem| stem == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(line: &str, has_variables: bool) -> Option<String> {
        let arguments: Vec<_> = line.split(' ').map(OsString::from).collect();
        let flags = external_dns_flags(&arguments, has_variables)?;
        Some(
            flags
                .iter()
                .map(|flag| flag.to_string_lossy())
                .collect::<Vec<_>>()
                .join(" "),
        )
    }

    #[test]
    fn external_dns_is_chosen_by_command_name_flags_or_variables() {
        for (line, expected) in [
            ("zonewright external-dns --once", "--once"),
            (
                "zonewright --log-level=debug external-dns --once",
                "--log-level=debug --once",
            ),
            ("/bin/external-dns --help", "--help"),
            ("/bin/external-dns", ""),
            (
                "zonewright --source=ingress --namespace serve",
                "--source=ingress --namespace serve",
            ),
            (
                "zonewright --log-level=info --source ingress",
                "--log-level=info --source ingress",
            ),
            ("zonewright @flags", "@flags"),
        ] {
            assert_eq!(flags(line, false).as_deref(), Some(expected), "{line}");
        }
        assert_eq!(flags("zonewright", true).as_deref(), Some(""));
    }

    #[test]
    fn our_own_command_line_stays_ours() {
        assert_eq!(flags("zonewright", false), None);
        for line in [
            "zonewright --help",
            "zonewright --version",
            "zonewright serve -f .",
            "zonewright sreve",
        ] {
            assert_eq!(flags(line, true), None, "{line}");
        }
        assert!(is_external_dns_variable("EXTERNAL_DNS_SOURCE"));
        assert!(!is_external_dns_variable("EXTERNAL_DNS_SERVICE_HOST"));
        Cli::command().debug_assert();
    }
}
