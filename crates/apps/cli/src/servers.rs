//! Asks a zone's authoritative servers from where the command runs, and judges them as the operator
//! does.

use std::net::SocketAddr;

use zonewright_core::{Name, RecordSet, RecordType, Served};
use zonewright_dns_client::{self as dns_client, Recursion};
use zonewright_engine::servers::{self, Server};
use zonewright_engine::{Verify, difference};
use zonewright_status::trace::ServerAnswer;

use crate::preview::{Preview, PreviewZone};

/// Fails with `Served::Off` if there is nobody to ask.
pub async fn of(preview: &Preview, zone: &PreviewZone) -> Result<Vec<Server>, Served> {
    match &zone.verify {
        Verify::Off => Err(Served::Off),
        Verify::Servers(addresses) => Ok(addresses.iter().copied().map(Server::at).collect()),
        Verify::NameServers { resolver, egress } => {
            let mut listed =
                servers::listed_in(&preview.mirror(zone).unwrap_or_default(), zone.apex());
            if listed.is_empty() {
                let reported = zone
                    .object
                    .status
                    .iter()
                    .flat_map(|status| &status.name_servers);
                listed.extend(reported.map(|name| (Name::from_stored(name), Vec::new())));
            }
            servers::delegated(zone.apex(), listed, *resolver, egress).await
        }
    }
}

/// What the server answers for the types of `ours`, and whether that is what they hold. With none,
/// for addresses.
pub async fn compare(
    server: &Server,
    name: &Name,
    ours: &[&RecordSet],
    may_be_flattened: bool,
) -> ServerAnswer {
    let asked_as = |set: &&RecordSet| {
        if set.rtype == RecordType::Alias {
            RecordType::A
        } else {
            set.rtype
        }
    };
    let mut types: Vec<_> = ours
        .iter()
        .map(asked_as)
        .chain(ours.is_empty().then_some(RecordType::A))
        .collect();
    types.sort_unstable();
    types.dedup();
    let inquiry = async {
        let mut said = Vec::new();
        let mut agrees = true;
        for rtype in types {
            let (address, reply) = ask(server, name, rtype).await?;
            said.push(describe(&reply, name, rtype));
            for set in ours.iter().filter(|set| asked_as(set) == rtype) {
                agrees &= difference(address, set, may_be_flattened)
                    .await
                    .map_err(out_of_reach)?
                    .is_none();
            }
        }
        Ok((
            format!("answers {}", said.join("; ")),
            Some(agrees).filter(|_| !ours.is_empty()),
        ))
    };
    let result: Result<_, String> = inquiry.await;
    let is_silent = result.is_err();
    let (says, agrees) = result.unwrap_or_else(|why| (why, None));
    ServerAnswer {
        server: server.name.clone(),
        says,
        agrees,
        is_silent,
    }
}

/// Why the server does not answer for the zone.
pub async fn fault(server: &Server, apex: &Name) -> Option<Served> {
    match ask(server, apex, RecordType::Soa).await {
        Ok((_, reply))
            if reply.is_authoritative && !reply.values(apex, RecordType::Soa).is_empty() =>
        {
            None
        }
        Ok((_, reply)) => Some(Served::Mismatch(
            format!("{} does not serve {apex}: {}", server.name, reply.code).into(),
        )),
        Err(why) => Some(Served::Unknown(format!("{} {why}", server.name).into())),
    }
}

/// The first of the server's addresses that answers, and its reply.
pub async fn ask(
    server: &Server,
    name: &Name,
    rtype: RecordType,
) -> Result<(SocketAddr, dns_client::Answer), String> {
    let mut why = out_of_reach("it has no address");
    for address in &server.addresses {
        match dns_client::ask(*address, name, rtype, Recursion::No).await {
            Ok(reply) => return Ok((*address, reply)),
            Err(error) => why = out_of_reach(error),
        }
    }
    Err(why)
}

fn out_of_reach(why: impl std::fmt::Display) -> String {
    format!("cannot be asked from here: {why}")
}

fn describe(reply: &dns_client::Answer, name: &Name, rtype: RecordType) -> String {
    let found = [rtype, RecordType::Cname].map(|rtype| (rtype, reply.values(name, rtype)));
    match found.iter().find(|(_, values)| !values.is_empty()) {
        Some((rtype, values)) => format!("{rtype} {values}"),
        None if reply.is_referral => "with a referral".to_owned(),
        None if reply.code == "NOERROR" => format!("no {rtype}"),
        None => reply.code.clone(),
    }
}
