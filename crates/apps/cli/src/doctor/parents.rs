//! Whether what a zone's parent says of it is true.

use zonewright_core::{Rdata, RecordType, Values};
use zonewright_dns_client::{self as dns_client, Recursion};
use zonewright_engine::Verify;

use super::Check;
use crate::preview::{Preview, PreviewZone};
use crate::servers;

pub async fn compare(check: &mut Check, preview: &Preview, zone: &PreviewZone) {
    let id = zone.id();
    let of = |holder: &PreviewZone, rtype: RecordType| {
        Some(
            preview
                .mirror(holder)?
                .get(zone.apex(), &rtype.into())?
                .values
                .clone(),
        )
    };
    let above = preview.zones.iter().filter(|other| {
        zone.apex().is_below(other.apex()) && other.setup.config.view == zone.setup.config.view
    });
    let parent = above.max_by_key(|parent| parent.apex().as_str().len());
    if let Some((theirs, own)) = parent
        .and_then(|parent| of(parent, RecordType::Ns))
        .zip(of(zone, RecordType::Ns))
        && theirs != own
    {
        check.problem(
            format_args!("DNSZone {id}: its parent delegates to {theirs}, and it lists {own}"),
            "make the two agree, or set parentRef",
        );
    }
    let signers = match (parent, &zone.verify) {
        (Some(parent), _) => of(parent, RecordType::Ds),
        (None, Verify::NameServers { resolver, .. }) => signers_by_resolver(zone, *resolver).await,
        _ => None,
    };
    let Some(signers) = signers.filter(|signers| !signers.is_empty()) else {
        return;
    };
    let is_signed_by = |key: &Rdata| {
        signers
            .iter()
            .any(|ds| ds.fields().first().and_then(|tag| tag.number()) == Some(key_tag(key)))
    };
    for server in servers::of(preview, zone).await.unwrap_or_default() {
        let Ok((_, reply)) = servers::ask(&server, zone.apex(), RecordType::Dnskey).await else {
            continue;
        };
        if reply.is_authoritative
            && !reply
                .values(zone.apex(), RecordType::Dnskey)
                .iter()
                .any(is_signed_by)
        {
            let message = format!(
                "DNSZone {id}: its parent has a DS record, and {} has no such key, so validating resolvers fail",
                server.name
            );
            return check.problem(
                message,
                "remove the DS record, or replace it by the one in the DNSZone's status",
            );
        }
    }
}

async fn signers_by_resolver(
    zone: &PreviewZone,
    resolver: Option<std::net::SocketAddr>,
) -> Option<Values> {
    let resolver = resolver.or_else(|| dns_client::system_resolver().ok())?;
    let reply = dns_client::ask(resolver, zone.apex(), RecordType::Ds, Recursion::Yes)
        .await
        .ok()?;
    Some(reply.values(zone.apex(), RecordType::Ds))
}

/// RFC 4034, appendix B.
fn key_tag(key: &Rdata) -> u32 {
    let mut wire = Vec::new();
    key.write_wire(&mut wire);
    let sum: u32 = wire
        .iter()
        .enumerate()
        .map(|(at, byte)| u32::from(*byte) << if at % 2 == 0 { 8 } else { 0 })
        .sum();
    (sum + (sum >> 16)) & 0xffff
}
