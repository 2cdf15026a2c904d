//! `zonewright migrate`: the DNSProviders, DNSZones and annotations with which `run` gives every
//! answer that an ExternalDNS gives. It changes nothing.

mod annotations;
mod deployment;
mod manifests;

use std::fmt::Write;
use std::process::ExitCode;

use anyhow::bail;
use serde::Serialize;
use serde_json::Value;
use zonewright_core::{Name, Policy};
use zonewright_external_dns::Setup;
use zonewright_index::{Config, Index};
use zonewright_status::printable;

use self::annotations::{Annotation, Comparison};
use crate::cluster::{Options, parse_namespace};
use crate::preview::ListedObjects;
use crate::terminal::{self, Format, progress};

const EXAMPLES: &str = "\
Changes nothing. Exits with 0 if every answer is kept, 2 if some would differ, and 1 on an error.

Examples:
  zonewright migrate -n external-dns external-dns > dns.yaml
  zonewright migrate -n external-dns external-dns --commands | sh
  zonewright migrate -- --provider=pdns --source=ingress --txt-owner-id=east";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// ExternalDNS's Deployment
    #[arg(required_unless_present = "flags", conflicts_with = "flags")]
    deployment: Option<String>,
    /// Its flags, in place of the Deployment
    #[arg(last = true)]
    flags: Vec<String>,
    /// Where the operator runs
    #[arg(long, value_name = "NAMESPACE", value_parser = parse_namespace, default_value = "zonewright")]
    operator_namespace: String,
    /// A zone, if the provider cannot be asked from here; repeatable
    #[arg(long = "zone", value_name = "DOMAIN")]
    zones: Vec<Name>,
    /// Also print the Secret with ExternalDNS's credentials
    #[arg(long)]
    with_secret: bool,
    /// Print only the kubectl commands that set the annotations
    #[arg(long, conflicts_with = "with_secret")]
    commands: bool,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Migration {
    manifests: Vec<Value>,
    annotations: Vec<Annotation>,
    /// Further flags that `run` needs.
    operator_flags: Vec<String>,
    /// The answers that no annotation keeps.
    differences: Vec<String>,
    /// What has no equivalent, or needs a person.
    notes: Vec<String>,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let cluster = args.options.connect().await?;
    let mut setup = match &args.deployment {
        Some(name) => {
            let (flags, container) = deployment::read(&cluster, name).await?;
            Setup::read(flags, Some(container))?
        }
        None => Setup::read(args.flags.clone(), None)?,
    };
    let mut migration = Migration {
        notes: std::mem::take(&mut setup.provider.notes),
        ..Migration::default()
    };
    progress("Asking the provider for its zones");
    let mut destination =
        manifests::Destination::find(&mut setup, &args, &mut migration.notes).await?;

    progress("Reading the cluster");
    let config = setup.index.config().clone();
    let further: Vec<_> = config
        .sources
        .difference(&Config::native().sources)
        .copied()
        .filter(|source| *source < zonewright_index::Source::Unstructured)
        .collect();
    let mut theirs = ListedObjects::new(setup.index);
    let mut ours = ListedObjects::new(Index::native(&further)?);
    theirs.catch_up(&cluster).await;
    ours.catch_up(&cluster).await;
    if let Some(blind_spot) = theirs.blind_spot().or(ours.blind_spot()) {
        bail!("{blind_spot} Run this with the right to list them.");
    }

    let mut comparison = Comparison::new(&theirs.index, &setup.rules, destination.apexes());
    comparison.reconcile(&mut ours, &cluster).await;
    destination.fit(&comparison.published(&ours.index), &mut migration.notes);
    migration.manifests = destination.manifests(&config, args.with_secret);
    migration.operator_flags = further
        .iter()
        .map(|source| format!("--source={source}"))
        .collect();
    migration.notes.extend(lost_settings(&config, &setup.rules));
    (migration.annotations, migration.differences) = comparison.finish();

    let text = match args.options.output {
        Format::Json => serde_json::to_string_pretty(&migration)? + "\n",
        _ if args.commands => migration
            .annotations
            .iter()
            .map(|one| one.command() + "\n")
            .collect(),
        _ => migration.yaml()?,
    };
    terminal::print(&text)?;
    Ok(crate::exit_code(!migration.differences.is_empty()))
}

/// The flags that annotations stand in for on today's objects, and not on later ones.
fn lost_settings(config: &Config, rules: &zonewright_core::ExternalDnsRules) -> Vec<String> {
    let plain = Config::external_dns();
    let settings = [
        (config.namespace.is_some(), "--namespace"),
        (config.label_filter != plain.label_filter, "--label-filter"),
        (
            config.annotation_filter != plain.annotation_filter,
            "--annotation-filter",
        ),
        (config.annotation_prefix.is_some(), "--annotation-prefix"),
        (!config.fqdn_templates.is_empty(), "--fqdn-template"),
        (
            !config.target_templates.is_empty() || !config.fqdn_target_templates.is_empty(),
            "the target templates",
        ),
        (!config.default_targets.is_empty(), "--default-targets"),
        (!config.service_types.is_empty(), "--service-type-filter"),
        (
            !config.target_nets.is_empty() || !config.exclude_target_nets.is_empty(),
            "the target filters",
        ),
        (
            config.publish_internal_services,
            "--publish-internal-services",
        ),
        (
            config.ignore_ingress_rules_spec || config.ignore_ingress_tls_spec,
            "the --ignore-ingress flags",
        ),
        (config.create_ptr, "--create-ptr"),
        (!config.nat64_networks.is_empty(), "--nat64-networks"),
        (config.prefer_alias, "--prefer-alias"),
        (
            !config.unstructured_resources.is_empty(),
            "--unstructured-resource",
        ),
    ];
    let flags: Vec<_> = settings
        .into_iter()
        .filter_map(|(is_set, flag)| is_set.then_some(flag))
        .collect();
    let of_flags = (!flags.is_empty()).then(|| {
        format!(
            "`run` has no equivalent of {}. New objects must say the same by their annotations.",
            flags.join(", ")
        )
    });
    let of_policy = (rules.policy != Policy::Sync).then(|| {
        "`run` always syncs: once it has taken a name over, the name goes with its object."
            .to_owned()
    });
    let of_registry = rules.registry.is_none().then(|| "--registry=noop marks nothing, so the DNSZones adopt what is asked for. Remove adopt from them afterwards.".to_owned());
    [of_flags, of_policy, of_registry]
        .into_iter()
        .flatten()
        .collect()
}

impl Migration {
    fn yaml(&self) -> anyhow::Result<String> {
        let mut text = String::new();
        let commands: Vec<_> = self.annotations.iter().map(Annotation::command).collect();
        let sections = [
            ("Before you apply this, set these annotations:", &commands),
            ("Start the operator with:", &self.operator_flags),
            ("These answers would differ:", &self.differences),
            ("Notes:", &self.notes),
        ];
        for (heading, lines) in sections.into_iter().filter(|(_, lines)| !lines.is_empty()) {
            writeln!(text, "# {heading}")?;
            for line in lines {
                writeln!(text, "#   {}", printable(line))?;
            }
        }
        for manifest in &self.manifests {
            write!(text, "---\n{}", serde_saphyr::to_string(manifest)?)?;
        }
        Ok(text)
    }
}
