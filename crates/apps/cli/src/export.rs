//! `zonewright export`: a zone as it is stored, as a zone file.

use std::process::ExitCode;

use anyhow::{Context, bail};
use serde_json::json;
use zonewright_core::ownership::MARK_LABEL;
use zonewright_core::routing::Steering;
use zonewright_core::{Name, Rdata, RecordSet, RecordType};

use crate::cluster::Options;
use crate::installation::{Installation, Overrides};
use crate::preview::{Overlay, Preview, PreviewZone, ZoneAccess};
use crate::terminal::{self, Format};

const EXAMPLES: &str = "\
Examples:
  zonewright export example.com > example.com.zone
  zonewright export zonewright/example --marks";
/// Cloudflare's word for a TTL of its choice, and what it then serves.
const AUTOMATIC_TTL: u32 = 1;
const AUTOMATIC_TTL_SERVED: u32 = 300;
/// Of an SOA or NS set that the provider does not show.
const ASSUMED_TTL: u32 = 3600;

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A DNSZone's name, namespace/name or domain
    zone: String,
    /// Keep the ownership records under _zw, so that zonewright still owns its names in a copy
    #[arg(long)]
    marks: bool,
    #[command(flatten)]
    pub(crate) options: Options,
    #[command(flatten)]
    overrides: Overrides,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let cluster = args.options.connect().await?;
    let object = crate::zone_name::find(&cluster, &args.zone).await?;
    let id = object.id();
    let apex = object.apex()?;
    let mut installation = Installation::find(&cluster, &args.overrides).await?;
    // Who owns a record makes no difference here.
    installation.unknown_owner = None;
    let preview = Preview::take(&cluster, &installation, &Overlay::default(), Some(&apex)).await?;
    let zone = preview
        .zone(&id)
        .with_context(|| format!("DNSZone {id} is gone"))?;
    match (&zone.access, preview.read_error(zone)) {
        (_, Some(error)) => bail!("DNSZone {id} cannot be read: {}", error.message),
        _ if zone.is_unlistable() => {
            bail!("the provider of DNSZone {id} cannot list it; allow zone transfers")
        }
        (ZoneAccess::ToBeCreated, _) => bail!("the zone of DNSZone {id} has not been created yet"),
        (ZoneAccess::InsideOperator, _) => match preview.objects.blind_spot() {
            Some(blind_spot) => {
                bail!("DNSZone {id} is made from the cluster's objects. {blind_spot}")
            }
            None => terminal::warn(
                "Only the operator can read this zone, so this is what the cluster asks of it.",
            ),
        },
        _ => {}
    }
    let mut sets: Vec<_> = preview
        .mirror(zone)
        .unwrap_or_default()
        .sets()
        .cloned()
        .collect();
    sets.retain(|set| {
        set.name.is_within(&apex) && !set.values.is_empty() && (args.marks || !is_mark(set, &apex))
    });
    if zone.located().is_some_and(|located| {
        located.connection.account.capabilities().default_ttl == AUTOMATIC_TTL
    }) {
        for set in sets.iter_mut().filter(|set| set.ttl == AUTOMATIC_TTL) {
            set.ttl = AUTOMATIC_TTL_SERVED;
        }
    }
    complete_apex(&mut sets, zone).await?;
    sets.sort_by_cached_key(|set| {
        (
            set.rtype != RecordType::Soa,
            set.name
                .labels()
                .rev()
                .map(str::to_owned)
                .collect::<Vec<_>>(),
            set.key(),
        )
    });
    terminal::print(&match args.options.output {
        Format::Text | Format::Markdown => zone_file(&apex, &sets),
        Format::Json => {
            let records = sets.iter().map(|RecordSet { name, rtype, ttl, values, set_id, .. }| {
                json!({"name": name, "type": rtype, "ttl": ttl, "values": &**values, "setIdentifier": set_id})
            });
            format!(
                "{:#}\n",
                json!({"zone": id, "domain": apex, "records": records.collect::<Vec<_>>()})
            )
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

pub fn is_mark(set: &RecordSet, apex: &Name) -> bool {
    set.name
        .relative_to(apex)
        .is_some_and(|labels| labels.rsplit('.').next() == Some(MARK_LABEL))
}

/// Some providers keep the SOA and NS records to themselves, and no server loads a zone without
/// them.
async fn complete_apex(sets: &mut Vec<RecordSet>, zone: &PreviewZone) -> anyhow::Result<()> {
    let apex = zone.apex();
    let find = |sets: &[RecordSet], rtype| {
        sets.iter()
            .find(|set| set.name == *apex && set.rtype == rtype)
            .cloned()
    };
    let mut servers = find(sets, RecordType::Ns)
        .map(|set| set.values.to_vec())
        .unwrap_or_default();
    if servers.is_empty() {
        let mut names = Vec::new();
        if let Some(located) = zone.located() {
            let described = located
                .connection
                .account
                .describe_zone(&located.zone)
                .await;
            names.extend(
                described
                    .into_iter()
                    .flat_map(|details| details.name_servers),
            );
        }
        if names.is_empty() {
            terminal::warn(
                "The provider names no name server, so the file has ns.invalid in place of one.",
            );
            names.push(Name::parse("ns.invalid")?);
        }
        servers.extend(
            names
                .iter()
                .map(|name| Rdata::from_stored(RecordType::Ns, &name.fqdn())),
        );
        sets.push(RecordSet::new(
            apex.clone(),
            RecordType::Ns,
            ASSUMED_TTL,
            servers.clone(),
        ));
    }
    if find(sets, RecordType::Soa).is_none() {
        let soa = format!(
            "{} hostmaster.{} 1 7200 3600 1209600 300",
            servers[0],
            apex.fqdn()
        );
        sets.push(RecordSet::new(
            apex.clone(),
            RecordType::Soa,
            ASSUMED_TTL,
            [Rdata::from_stored(RecordType::Soa, &soa)],
        ));
    }
    Ok(())
}

/// What exists only at a provider becomes a comment.
fn zone_file(apex: &Name, sets: &[RecordSet]) -> String {
    let is_standard = |set: &&RecordSet| {
        let is_alias =
            set.rtype.is_address() && set.values.iter().any(|value| value.address().is_none());
        let is_flattened = set.rtype == RecordType::Cname && set.name == *apex;
        let is_private = matches!(
            set.rtype,
            RecordType::Alias | RecordType::Lua | RecordType::Other(0)
        );
        let is_steered = set.set_id.is_some() || set.properties.get(Steering::PROPERTY).is_some();
        let is_unreadable = !matches!(set.rtype, RecordType::Other(_))
            && set
                .values
                .iter()
                .any(|value| matches!(value, Rdata::Opaque(_)));
        !(is_unreadable || is_alias || is_flattened || is_private || is_steered)
    };
    let (standard, others): (Vec<_>, Vec<_>) = sets.iter().partition(is_standard);
    let mut file = zonewright_zonefile::write(apex, standard);
    for set in others {
        terminal::warn(format_args!(
            "A zone file cannot hold {} {}, so it is a comment.",
            set.name, set.rtype
        ));
        file += &format!("; {}\n", set.to_string().replace(char::is_control, " "));
    }
    file
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steered_set_is_a_comment() {
        let values = ["a.example.", "b.example."]
            .map(|target| Rdata::from_stored(RecordType::Cname, target));
        let mut set = RecordSet::new(
            Name::from_stored("www.example.com"),
            RecordType::Cname,
            60,
            values,
        );
        set.properties = set.properties.with(
            Steering::PROPERTY,
            "values:a.example;weight:1 values:b.example;weight:3",
        );
        let file = zone_file(&Name::from_stored("example.com"), &[set]);
        let mut lines = file
            .lines()
            .filter(|line| line.contains("CNAME"))
            .peekable();
        assert!(
            lines.peek().is_some() && lines.all(|line| line.starts_with(';')),
            "{file}"
        );
    }
}
