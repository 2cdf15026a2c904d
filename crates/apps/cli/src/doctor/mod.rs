//! `zonewright doctor`: checks an installation, and removes what a dead owner or an uninstall would
//! leave.

mod finalizers;
mod installed;
mod marks;
mod parents;
mod records;
mod removal;
mod rights;
mod takeover;
mod zones;

use std::process::ExitCode;

use serde::Serialize;
use serde_json::json;
use zonewright_status::{Grade, Text, counted};

use crate::cluster::Options;
use crate::installation::{Installation, Overrides};
use crate::preview::{Overlay, Preview};
use crate::terminal::{self, Format, Terminal, progress};

const EXAMPLES: &str = "\
Exits with 0 if it finds no problem, 2 if it finds one or a removal is not confirmed, and 1 on an \
                        error.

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
    pub(crate) options: Options,
    #[command(flatten)]
    overrides: Overrides,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    /// `Waiting` is a warning, and `Neutral` could not be checked.
    #[serde(rename = "health")]
    grade: Grade,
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
        Self {
            name,
            findings: Vec::new(),
        }
    }

    fn add(&mut self, grade: Grade, message: impl ToString, fix: Option<String>) {
        self.findings.push(Finding {
            check: self.name,
            grade,
            message: message.to_string(),
            fix,
        });
    }

    fn problem(&mut self, message: impl ToString, fix: impl ToString) {
        self.add(Grade::Broken, message, Some(fix.to_string()));
    }

    fn warning(&mut self, message: impl ToString, fix: impl ToString) {
        self.add(Grade::Waiting, message, Some(fix.to_string()));
    }

    fn unchecked(&mut self, why: impl ToString) {
        self.add(
            Grade::Neutral,
            format_args!("not checked: {}", why.to_string()),
            None,
        );
    }

    /// Says `all_well` if nothing else was found.
    fn or(mut self, all_well: impl ToString) -> Vec<Finding> {
        if self.findings.is_empty() {
            self.add(Grade::Good, all_well, None);
        }
        self.findings
    }
}

pub async fn run(args: Args, colour: bool) -> anyhow::Result<ExitCode> {
    let cluster = args.options.connect().await?;
    let terminal = args.options.terminal(colour);
    let installation = Installation::find(&cluster, &args.overrides).await?;
    let confirmation = Confirmation {
        terminal,
        is_given: args.yes,
    };
    if args.release_finalizers {
        return finalizers::release(&cluster, confirmation).await;
    }
    if let Some(owner) = &args.remove_owner {
        return removal::remove_owner(
            &cluster,
            installation.with_known_owner()?,
            owner,
            confirmation,
        )
        .await;
    }
    progress("Checking the installation");
    let mut findings = installed::crds(&cluster).await;
    findings.extend(installed::operator(&installation));
    match Preview::take(&cluster, &installation, &Overlay::default(), None).await {
        Ok(preview) => {
            progress("Checking rights and name servers");
            findings
                .extend(rights::check(&cluster, &installation, &preview, args.operator_user).await);
            findings.extend(zones::credentials(&cluster, &preview).await);
            findings.extend(zones::readiness(&cluster, &preview));
            findings.extend(zones::delegation(&cluster, &preview).await);
            findings.extend(records::check(&cluster, &preview).await);
            findings.extend(marks::check(&cluster, &installation, &preview));
        }
        Err(error) => {
            let mut check = Check::new("Zones");
            check.unchecked(format_args!("{error:#}"));
            findings.extend(check.findings);
        }
    }
    findings.extend(finalizers::check(&cluster, &installation).await);
    terminal.show(&json!({"findings": findings}), |text| draw(text, &findings))?;
    Ok(crate::exit_code(
        findings
            .iter()
            .any(|finding| finding.grade == Grade::Broken),
    ))
}

fn draw(text: &mut Text, findings: &[Finding]) {
    for Finding {
        check,
        grade,
        message,
        fix,
    } in findings
    {
        text.painted(*grade, format_args!("{} {check:13}", grade.symbol()))
            .line(message);
        if let Some(fix) = fix {
            text.line(format_args!("{:15}Fix: {fix}", ""));
        }
    }
    let count = |grade| {
        findings
            .iter()
            .filter(|finding| finding.grade == grade)
            .count()
    };
    let problems = counted(count(Grade::Broken), "problem");
    let warnings = counted(count(Grade::Waiting), "warning");
    text.end();
    text.line(format_args!(
        "{problems}, {warnings}, {} not checked",
        count(Grade::Neutral)
    ));
}

/// The rule for every removal: show it all, then ask.
#[derive(Clone, Copy)]
struct Confirmation {
    terminal: Terminal,
    /// By `--yes`.
    is_given: bool,
}

impl Confirmation {
    /// Calls `remove` only once `items` have been shown and agreed to.
    async fn before(
        self,
        heading: &str,
        items: &[String],
        remove: impl AsyncFnOnce() -> anyhow::Result<()>,
    ) -> anyhow::Result<ExitCode> {
        let mut text = self.terminal.text();
        text.line(heading);
        for item in items.iter() {
            text.line(format_args!("- {item}"));
        }
        match self.terminal.format {
            _ if items.is_empty() => {}
            Format::Text | Format::Markdown => terminal::stream(&text.written)
                .map_err(|error| anyhow::anyhow!("{error}, so nothing was changed"))?,
            Format::Json => {
                for line in text.written.lines() {
                    terminal::warn(line);
                }
            }
        }
        let is_agreed = !items.is_empty()
            && (self.is_given || terminal::confirm("This cannot be undone.").await?);
        if is_agreed {
            remove().await?;
        }
        self.terminal.show(
            &json!({"items": items, "removed": is_agreed}),
            |text| match is_agreed {
                true => text.line("Done."),
                false if items.is_empty() => text.line("There is nothing to remove."),
                false => text.line("Nothing was changed. To go ahead, give --yes."),
            },
        )?;
        Ok(crate::exit_code(!is_agreed && !items.is_empty()))
    }
}
