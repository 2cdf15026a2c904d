//! Compares what servers answer with what is stored.

use std::net::SocketAddr;

use zonewright_core::routing::Steering;
use zonewright_core::{RecordSet, RecordType, Served, Values, excerpt};

use super::Verifier;
use super::servers::Server;
use zonewright_dns_client as dns_client;

/// How closely an answer must match a set.
enum Match {
    Exactly,
    /// The provider picks among the values.
    Steered,
    /// The provider picks among this set and other people's.
    AnyValue,
    /// The provider answers with addresses of its own finding.
    AnyAddress,
}

fn match_for(set: &RecordSet) -> Match {
    let is_proxied = set
        .properties
        .iter()
        .any(|(key, value)| key.ends_with("proxied") && value == "true");
    let follows_a_name =
        set.rtype != RecordType::Cname && set.values.iter().any(|value| value.target().is_some());
    match set.rtype.gives_addresses() {
        true if is_proxied || follows_a_name => Match::AnyAddress,
        _ if set.set_id.is_some() => Match::AnyValue,
        _ if set.properties.get(Steering::PROPERTY).is_some() => Match::Steered,
        _ => Match::Exactly,
    }
}

pub(super) async fn ask_all(
    verifier: &Verifier,
    servers: &[Server],
    sets: &[RecordSet],
    may_be_flattened: bool,
) -> Served {
    let mut served = Served::Yes;
    for server in servers {
        let Some(address) = server.addresses.first() else {
            continue;
        };
        for set in sets {
            match compare(Some(verifier), *address, set, may_be_flattened).await {
                Ok(None) => {}
                Ok(Some(found)) => {
                    return Served::Propagating(
                        format!("{} answers {} with {found}", server.name, set.rtype).into(),
                    );
                }
                Err(error) => {
                    served =
                        Served::Unknown(format!("{} cannot be asked: {error}", server.name).into())
                }
            }
        }
    }
    served
}

/// What the server answers, if that is not `set`.
pub async fn difference(
    server: SocketAddr,
    set: &RecordSet,
    may_be_flattened: bool,
) -> std::io::Result<Option<String>> {
    compare(None, server, set, may_be_flattened).await
}

async fn compare(
    budget: Option<&Verifier>,
    server: SocketAddr,
    set: &RecordSet,
    may_be_flattened: bool,
) -> std::io::Result<Option<String>> {
    let ask = async |rtype| {
        if let Some(budget) = budget {
            budget.take_turn().await;
        }
        dns_client::ask(server, &set.name, rtype, dns_client::Recursion::No).await
    };
    let has_address = async || {
        let v4 = ask(RecordType::A).await?;
        let is_found = !v4.values(&set.name, RecordType::A).is_empty()
            || !ask(RecordType::Aaaa)
                .await?
                .values(&set.name, RecordType::Aaaa)
                .is_empty();
        std::io::Result::Ok((!is_found).then(|| format!("no address ({})", v4.code)))
    };
    let wanted = match_for(set);
    if matches!(wanted, Match::AnyAddress) {
        return has_address().await;
    }
    let answer = ask(set.rtype).await?;
    let found: Values = answer.values(&set.name, set.rtype);
    // A delegation and its glue come in a referral, which is not authoritative.
    let is_from_the_zone = answer.is_authoritative || answer.is_referral;
    let agrees = match wanted {
        Match::AnyValue => !found.is_empty(),
        Match::Steered => !found.is_empty() && found.without(&set.values).is_empty(),
        // An old ownership value may share the set.
        _ if set.rtype == RecordType::Txt => set.values.iter().all(|value| found.contains(value)),
        _ => found == set.values,
    };
    Ok(match (agrees, found.is_empty()) {
        (true, _) if is_from_the_zone => None,
        (true, _) => Some("no authority for the zone".into()),
        // A CNAME is flattened if it stands beside the zone's own SOA, or the provider is told to.
        (_, true)
            if set.rtype == RecordType::Cname
                && (may_be_flattened || answer.zone.as_ref() == Some(&set.name)) =>
        {
            has_address().await?
        }
        (_, true) => Some(format!("nothing ({})", answer.code)),
        (_, false) => Some(excerpt(&found.to_string())),
    })
}
