//! Completions: a script for a shell, and the answers that kubectl asks of a plugin.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::CommandFactory;
use zonewright_cli::print;

use crate::cli::Cli;

const EXAMPLES: &str = "\
Examples:
  source <(zonewright completions bash)
  zonewright completions fish > ~/.config/fish/completions/zonewright.fish";
/// kubectl's last line: whether the shell may offer files too.
const WITH_FILES: &str = ":0";
const WITHOUT_FILES: &str = ":4";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn script(args: &Args) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "zonewright", &mut script);
    print(&String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}

/// The last of `words` is the one being typed.
pub fn for_kubectl(words: &[OsString]) -> anyhow::Result<ExitCode> {
    let cli = Cli::command();
    let typed = words
        .last()
        .map(|word| word.to_string_lossy())
        .unwrap_or_default();
    let mut offers: Vec<String> = match words
        .iter()
        .rev()
        .skip(1)
        .rev()
        .find_map(|word| cli.find_subcommand(word))
    {
        None => cli
            .get_subcommands()
            .map(|command| command.get_name().to_owned())
            .collect(),
        Some(command) if typed.starts_with('-') => command
            .get_arguments()
            .filter_map(|flag| Some(format!("--{}", flag.get_long()?)))
            .collect(),
        Some(_) => Vec::new(),
    };
    offers.retain(|offer| offer.starts_with(&*typed));
    offers.push(
        if offers.is_empty() {
            WITH_FILES
        } else {
            WITHOUT_FILES
        }
        .to_owned(),
    );
    print(&(offers.join("\n") + "\n"))?;
    Ok(ExitCode::SUCCESS)
}
