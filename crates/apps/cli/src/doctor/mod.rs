//! `zonewright doctor`: checks an installation, and removes what a dead owner or an uninstall would leave.

mod finalizers;
mod installed;
mod marks;
mod removal;
mod rights;
mod takeover;
mod zones;

use std::process::ExitCode;

use serde::Serialize;
use serde_json::json;
use zonewright_status::{Health, counted};

use crate::installation::{Installation, Overrides};
use crate::preview::{Overlay, Preview};
use crate::session::Options;
use crate::terminal::{self, Format, Terminal, Text, progress};

const EXAMPLES: &str = "\
Exits with 0 if it finds no problem, 2 if it finds one or a removal is not confirmed, and 1 on an error.

Examples:
  zonewright doctor
  zonewright doctor --remove-owner old-cluster
  zonewright doctor --release-finalizers --yes";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Remove the records of an owner that is gone, after showing them.
    /// Those stay that are wanted, were adopted, or have a DNSRecord's Retain
    #[arg(long, value_name = "OWNER", group = "removal")]
    remove_owner: Option<String>,
    /// Take zonewright's finalizers off every object, after showing them. Records stay in DNS
    #[arg(long, group = "removal")]
    release_finalizers: bool,
    /// Go ahead with the removal without asking
    #[arg(short, long, requires = "removal")]
    yes: bool,
    /// Whose rights to check [default: the service account of the operator's pod]
    #[arg(long, value_name = "USER", conflicts_with = "removal")]
    operator_user: Option<String>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    overrides: Overrides,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    /// `Waiting` is a warning, and `Neutral` could not be checked.
    health: Health,
    message: String,
    fix: Option<String>,
}

/// The findings of one check.
struct Check {
    name: &'static str,
    findings: Vec<Finding>,
}

impl Check {
    fn new(name: &'static str) -> Self {
        Self { name, findings: Vec::new() }
    }

    fn add(&mut self, health: Health, message: impl ToString, fix: Option<String>) {
        self.findings.push(Finding { check: self.name, health, message: message.to_string(), fix });
    }

    fn problem(&mut self, message: impl ToString, fix: impl ToString) {
        self.add(Health::Broken, message, Some(fix.to_string()));
    }

    fn warning(&mut self, message: impl ToString, fix: impl ToString) {
        self.add(Health::Waiting, message, Some(fix.to_string()));
    }

    fn unchecked(&mut self, why: impl ToString) {
        self.add(Health::Neutral, format_args!("not checked: {}", why.to_string()), None);
    }

    /// Says `all_well` if nothing else was found.
    fn or(mut self, all_well: impl ToString) -> Vec<Finding> {
        if self.findings.is_empty() {
            self.add(Health::Good, all_well, None);
        }
        self.findings
    }
}

pub async fn run(args: Args, colour: bool) -> anyhow::Result<ExitCode> {
    let (session, terminal) = (args.options.connect().await?, args.options.terminal(colour));
    let installation = Installation::find(&session, &args.overrides).await?;
    let consent = Consent { terminal, is_given: args.yes };
    if args.release_finalizers {
        return finalizers::release(&session, consent).await;
    }
    if let Some(owner) = &args.remove_owner {
        return removal::remove_owner(&session, installation.certain()?, owner, consent).await;
    }
    progress("Checking the installation");
    let mut findings = installed::crds(&session).await;
    findings.extend(installed::operator(&installation));
    match Preview::take(&session, &installation, &Overlay::default(), None).await {
        Ok(preview) => {
            progress("Checking rights and name servers");
            findings.extend(rights::check(&session, &installation, &preview, args.operator_user).await);
            findings.extend(zones::credentials(&session, &preview).await);
            findings.extend(zones::health(&session, &preview));
            findings.extend(zones::delegation(&session, &preview).await);
            findings.extend(marks::check(&session, &installation, &preview));
        }
        Err(error) => {
            let mut check = Check::new("Zones");
            check.unchecked(format_args!("{error:#}"));
            findings.extend(check.findings);
        }
    }
    findings.extend(finalizers::check(&session, &installation).await);
    terminal.show(&json!({"findings": findings}), |text| draw(text, &findings))?;
    Ok(crate::exit_code(findings.iter().any(|finding| finding.health == Health::Broken)))
}

fn draw(text: &mut Text, findings: &[Finding]) {
    for Finding { check, health, message, fix } in findings {
        text.painted(*health, format_args!("{} {check:13}", health.symbol())).line(message);
        fix.iter().for_each(|fix| text.line(format_args!("{:15}Fix: {fix}", "")));
    }
    let count = |health| findings.iter().filter(|finding| finding.health == health).count();
    let (problems, warnings) = (counted(count(Health::Broken), "problem"), counted(count(Health::Waiting), "warning"));
    text.end();
    text.line(format_args!("{problems}, {warnings}, {} not checked", count(Health::Neutral)));
}

/// The rule for every removal: show it all, then ask.
#[derive(Clone, Copy)]
struct Consent {
    terminal: Terminal,
    /// By `--yes`.
    is_given: bool,
}

impl Consent {
    /// Calls `remove` only once `items` have been shown and agreed to.
    async fn before(
        self,
        heading: &str,
        items: &[String],
        remove: impl AsyncFnOnce() -> anyhow::Result<()>,
    ) -> anyhow::Result<ExitCode> {
        let mut text = self.terminal.text();
        text.line(heading);
        items.iter().for_each(|item| text.line(format_args!("- {item}")));
        match self.terminal.format {
            _ if items.is_empty() => {}
            Format::Text => {
                terminal::stream(&text.written).map_err(|error| anyhow::anyhow!("{error}, so nothing was changed"))?
            }
            Format::Json => text.written.lines().for_each(terminal::warn),
        }
        let is_agreed = !items.is_empty() && (self.is_given || terminal::confirm("This cannot be undone.").await?);
        if is_agreed {
            remove().await?;
        }
        self.terminal.show(&json!({"items": items, "removed": is_agreed}), |text| match is_agreed {
            true => text.line("Done."),
            false if items.is_empty() => text.line("There is nothing to remove."),
            false => text.line("Nothing was changed. To go ahead, give --yes."),
        })?;
        Ok(crate::exit_code(!is_agreed && !items.is_empty()))
    }
}
