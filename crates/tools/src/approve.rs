//! `zonewright approve`: lets exactly the deletes that were reviewed through the brake.

use std::process::ExitCode;

use anyhow::{Context, bail};
use kube::ResourceExt;
use serde_json::json;
use zonewright_api::{APPROVE_DELETES_ANNOTATION, GROUP};
use zonewright_cluster::collection_path;
use zonewright_page::counted;

use crate::listing::VERSION;
use crate::session::Options;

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
    options: Options,
}

pub async fn run(args: Args, colour: bool) -> anyhow::Result<ExitCode> {
    let session = args.options.connect().await?;
    let zone = crate::zone_name::find(&session, &args.zone).await?;
    let id = zone.id();
    let Some(waiting) = zone.status.as_ref().and_then(|status| status.waiting_deletes.as_ref()) else {
        bail!("no deletes wait in DNSZone {id}");
    };
    let (digest, count) = (&waiting.digest, usize::try_from(waiting.count).unwrap_or_default());
    if let Some(given) = &args.digest {
        if !given.trim().eq_ignore_ascii_case(digest) {
            bail!(
                "other deletes wait in DNSZone {id} than those of {given:?}; see them with `zonewright approve {id}`"
            );
        }
        let collection = collection_path(GROUP, VERSION, Some(zone.home()), "dnszones");
        let patch = json!({"metadata": {"annotations": {APPROVE_DELETES_ANNOTATION: digest}}});
        let patched = session.merge_patch(&collection, &zone.name_any(), patch).await;
        patched.with_context(|| format!("cannot annotate DNSZone {id}"))?;
    }
    let is_approved = args.digest.is_some();
    let json = json!({"zone": id, "digest": digest, "count": count, "names": waiting.names, "approved": is_approved});
    args.options.terminal(colour).show(&json, |text| {
        if is_approved {
            return text.line(format_args!("Approved {} in DNSZone {id}.", counted(count, "delete")));
        }
        text.line(format_args!("The brake holds {} in DNSZone {id}:", counted(count, "delete")));
        waiting.names.iter().for_each(|name| text.line(format_args!("  {name}")));
        if count > waiting.names.len() {
            text.line(format_args!("  and {} more, which `zonewright plan` lists", count - waiting.names.len()));
        }
        text.line(format_args!("Release them with: zonewright approve {id} {digest}"));
    })?;
    Ok(crate::exit_code(!is_approved))
}
