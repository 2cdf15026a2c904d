//! `zonewright approve`: lets exactly the deletes that were reviewed through the brake.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::{Context, bail};
use kube::ResourceExt;
use serde_json::json;
use zonewright_api::{APPROVE_DELETES_ANNOTATION, DNSZone};
use zonewright_core::Name;
use zonewright_status::{STILL_WANTED_REMEDY, counted};

use crate::cluster::{ClusterClient, Options};
use crate::installation::{Installation, Overrides};
use crate::preview::{Overlay, Preview};
use crate::wanted::WantedNames;

const EXAMPLES: &str = "\
Exits with 0 once approved, 2 if it only showed what waits, and 1 on an error.

Examples:
  zonewright approve example.com
  zonewright approve zonewright/example 4k1u0c9ht2mv";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A DNSZone's name, namespace/name or domain
    zone: String,
    /// The digest of the waiting deletes. Leave it out to see them
    digest: Option<String>,
    #[command(flatten)]
    pub(crate) options: Options,
    #[command(flatten)]
    overrides: Overrides,
}

pub async fn run(args: Args, colour: bool) -> anyhow::Result<ExitCode> {
    let cluster = args.options.connect().await?;
    let zone = crate::zone_name::find(&cluster, &args.zone).await?;
    let id = zone.id();
    let Some(waiting) = zone
        .status
        .as_ref()
        .and_then(|status| status.waiting_deletes.as_ref())
    else {
        bail!("no deletes wait in DNSZone {id}");
    };
    let digest = &waiting.digest;
    let count = usize::try_from(waiting.count).unwrap_or_default();
    let objection = match wanted_at_the_brake(&cluster, &args.overrides, &zone).await {
        Ok(wanted) => wanted.first_key_value().map(|(name, object)| {
            let names = counted(wanted.len(), "name");
            format!(
                "objects still ask for {names} at the brake, as {object} does for {name}. \
                 {STILL_WANTED_REMEDY}"
            )
        }),
        Err(error) => Some(format!("{error:#}")),
    };
    if let Some(given) = &args.digest {
        if !given.trim().eq_ignore_ascii_case(digest) {
            bail!(
                "other deletes wait in DNSZone {id} than those of {given:?}; see them with \
                 `zonewright approve {id}`"
            );
        }
        if let Some(objection) = objection {
            bail!("DNSZone {id} was not approved: {objection}");
        }
        let zones = cluster.api.objects::<DNSZone>(Some(zone.home()));
        let patch = json!({"metadata": {"annotations": {APPROVE_DELETES_ANNOTATION: digest}}});
        let patched = zones.patch(&zone.name_any(), &patch).await;
        patched.with_context(|| format!("cannot annotate DNSZone {id}"))?;
    }
    let is_approved = args.digest.is_some();
    let json = json!({"zone": id, "digest": digest, "count": count, "names": waiting.names, "approved": is_approved,
        "objection": objection});
    args.options.terminal(colour).show(&json, |text| {
        if is_approved {
            return text.line(format_args!(
                "Approved {} in DNSZone {id}.",
                counted(count, "delete")
            ));
        }
        text.line(format_args!(
            "The brake holds {} in DNSZone {id}:",
            counted(count, "delete")
        ));
        for name in &waiting.names {
            text.line(format_args!("  {name}"));
        }
        if count > waiting.names.len() {
            text.line(format_args!(
                "  and {} more, which `zonewright plan` lists",
                count - waiting.names.len()
            ));
        }
        match &objection {
            Some(objection) => text.line(format_args!("They cannot be approved: {objection}.")),
            None => text.line(format_args!(
                "Release them with: zonewright approve {id} {digest}"
            )),
        }
    })?;
    Ok(crate::exit_code(!is_approved))
}

/// The names that an approval would take from objects that ask for them, each with such an object.
async fn wanted_at_the_brake(
    cluster: &ClusterClient,
    overrides: &Overrides,
    zone: &DNSZone,
) -> anyhow::Result<BTreeMap<Name, String>> {
    let id = zone.id();
    let apex = zone.apex()?;
    let installation = Installation::find(cluster, overrides).await?;
    let preview = Preview::take(cluster, &installation, &Overlay::default(), Some(&apex)).await?;
    let wanted = WantedNames::find(cluster, &installation, &preview, [zone]).await?;
    let waiting = zone
        .status
        .iter()
        .flat_map(|status| &status.waiting_deletes);
    let mut names: BTreeSet<_> = waiting
        .clone()
        .flat_map(|all| &all.names)
        .map(|name| Name::from_stored(name))
        .collect();
    // A status lists only the first names. Unless the zone can be read from here, any name may be
    // among the rest.
    let is_cut_short = waiting
        .clone()
        .any(|all| usize::try_from(all.count).is_ok_and(|count| count > names.len()));
    let braked = preview
        .engine
        .zone_report(&id)
        .and_then(|report| report.braked);
    let may_be_any = is_cut_short && braked.is_none();
    names.extend(braked.into_iter().flat_map(|braked| braked.names));
    Ok(wanted.still_wanted(&preview, &id, |name| {
        names.contains(name) || (may_be_any && name.is_within(&apex))
    }))
}
