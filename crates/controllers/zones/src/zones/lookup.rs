//! Asks DNS about a zone, for what its provider cannot prove.

use std::net::SocketAddr;

use zonewright_api::DNSZone;
use zonewright_api::zone::Verification;
use zonewright_core::{Name, RecordType};
use zonewright_dns_client::{self as dns_client, Answer, Recursion};
use zonewright_engine::gate::zones::{DsLookup, Reply};

use super::notes;
use crate::{Context, Settings};

const DNS_PORT: u16 = 53;
/// More name servers than this, or more addresses of one, are not asked.
const MOST: usize = 13;

/// Puts a question about the apex to each of `verify.servers`, or else to each of the zone's last
/// known name servers.
pub async fn ask_name_servers(
    zone: &DNSZone,
    apex: &Name,
    rtype: RecordType,
    settings: &Settings,
) -> Vec<Reply> {
    let status = notes::of(zone);
    let servers = match zone.verification() {
        Ok(Verification::Servers(servers)) => servers.iter().map(ToString::to_string).collect(),
        // The listed servers of a private zone never answer for it.
        _ if status.private != Some(false) || status.name_servers.len() > MOST => Vec::new(),
        _ => status.name_servers.clone(),
    };
    let egress = settings.egress(zone.home());
    let ask = async |server: &str| {
        let mut why = "it has no address".to_owned();
        for address in addresses(server, settings).await?.into_iter().take(MOST) {
            if let Err(refusal) = egress.check(address.ip()) {
                why = refusal.to_string();
                continue;
            }
            match dns_client::ask(address, apex, rtype, Recursion::No).await {
                Ok(answer) => return Ok(answer),
                Err(error) => why = error.to_string(),
            }
        }
        Err(why)
    };
    let answers = futures::future::join_all(servers.iter().map(|server| ask(server))).await;
    servers.into_iter().zip(answers).collect()
}

async fn addresses(server: &str, settings: &Settings) -> Result<Vec<SocketAddr>, String> {
    if let Ok(address) = server.parse() {
        return Ok(vec![address]);
    }
    let mut found = Vec::new();
    for rtype in [RecordType::A, RecordType::Aaaa] {
        let answer = resolve(&Name::from_stored(server), rtype, settings).await?;
        found.extend(
            answer
                .addresses()
                .map(|address| SocketAddr::new(address, DNS_PORT)),
        );
    }
    Ok(found)
}

pub async fn resolve(
    name: &Name,
    rtype: RecordType,
    settings: &Settings,
) -> Result<Answer, String> {
    let resolver = settings
        .resolver
        .map_or_else(dns_client::system_resolver, Ok);
    let resolver = resolver.map_err(|error| format!("no resolver: {error}"))?;
    let answer = dns_client::ask(resolver, name, rtype, Recursion::Yes).await;
    answer.map_err(|error| format!("the resolver {resolver} cannot be asked: {error}"))
}

/// What the DNSZone in `parentRef` holds, and what the resolver finds: a registrar may have DS
/// records of its own.
pub async fn ds(context: &Context, zone: &DNSZone, apex: &Name) -> DsLookup {
    let resolved = async || match resolve(apex, RecordType::Ds, &context.settings).await {
        Ok(answer) => DsLookup::in_answer(apex, &answer),
        Err(why) => DsLookup::Failed(why),
    };
    let parent = zone
        .parent_id()
        .and_then(|parent| context.engine.zone_report(&parent));
    let Some(parent) = parent.filter(|parent| apex.is_below(&parent.apex)) else {
        return resolved().await;
    };
    let stored = context
        .engine
        .stored(&parent.id, apex)
        .map(|sets| DsLookup::in_parent(&sets));
    match (stored, parent.error) {
        (Some(present @ DsLookup::Present { .. }), _) => present,
        (Some(_), None) => match resolved().await {
            // Most likely the record that we removed, whose TTL is known.
            DsLookup::Present { .. } => DsLookup::Present {
                ttl: super::delegation::ttl(zone),
            },
            // The resolver need not know an internal parent.
            DsLookup::Absent | DsLookup::Failed(_) => DsLookup::Absent,
        },
        _ => DsLookup::Failed(format!("DNSZone {} cannot be read now", parent.id)),
    }
}
