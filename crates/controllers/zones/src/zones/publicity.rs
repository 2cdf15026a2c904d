//! Whether a zone is public, by its provider's word and by the addresses of its name servers.

use std::net::SocketAddr;

use zonewright_api::DNSZone;
use zonewright_api::zone::{PrivateAddresses, Verification};
use zonewright_core::{Name, Rdata, RecordType, is_global};
use zonewright_engine::Publicity;
use zonewright_provider::ZoneDetails;

use super::place::Located;
use super::{lookup, notes};
use crate::Settings;

/// More name servers than this are not looked up.
const MOST: usize = 13;

/// What is known without a look-up.
pub fn known(zone: &DNSZone, located: Option<&Located>) -> Publicity {
    match (located, notes::of(zone).global_name_servers) {
        _ if zone.spec.private_addresses == PrivateAddresses::Allow => Publicity::TakesAnyAddress,
        (Some(located), _) if located.zone.private => Publicity::TakesAnyAddress,
        (Some(located), _) if located.connection.capabilities().hosts_public_zones => {
            Publicity::Public("its provider says so".into())
        }
        (_, Some(are_global)) => of_servers(are_global),
        (_, None) => Publicity::NotLookedUp,
    }
}

fn of_servers(are_global: bool) -> Publicity {
    if are_global {
        Publicity::Public("its name servers have global addresses".into())
    } else {
        Publicity::NotByItsServers
    }
}

/// Whether the name servers have global addresses, or why that is not known. `None` if it does not
/// matter.
pub async fn look_up(
    zone: &DNSZone,
    located: &Located,
    details: &ZoneDetails,
    settings: &Settings,
) -> Option<Result<bool, String>> {
    let is_told = located.zone.private || located.connection.capabilities().hosts_public_zones;
    if is_told || zone.spec.private_addresses == PrivateAddresses::Allow {
        return None;
    }
    let given = match located.verification(zone) {
        Some(Verification::Servers(servers)) => servers,
        _ => Vec::new(),
    };
    if given.iter().map(SocketAddr::ip).any(is_global) {
        return Some(Ok(true));
    }
    // A resolver need not know the servers that an administrator has named by address.
    Some(
        are_global(located, details, settings)
            .await
            .or_else(|error| {
                if given.is_empty() {
                    Err(error)
                } else {
                    Ok(false)
                }
            }),
    )
}

async fn are_global(
    located: &Located,
    details: &ZoneDetails,
    settings: &Settings,
) -> Result<bool, String> {
    let apex = &located.zone.apex;
    let ask = async |name: &Name, rtype| {
        let answer = lookup::resolve(name, rtype, settings).await?;
        if answer.is_definite {
            Ok(answer)
        } else {
            Err(format!("the resolver answers {} for {name}", answer.code))
        }
    };
    let mut servers = details.name_servers.clone();
    if servers.is_empty() {
        servers.extend(
            ask(apex, RecordType::Ns)
                .await?
                .values(apex, RecordType::Ns)
                .iter()
                .filter_map(Rdata::target)
                .cloned(),
        );
    } else if located.connection.capabilities().lists_zone {
        // The engine sees those in the zone itself.
        servers.retain(|server| !server.is_within(apex));
    }
    let questions = servers
        .iter()
        .take(MOST)
        .flat_map(|server| [RecordType::A, RecordType::Aaaa].map(|rtype| ask(server, rtype)));
    let answers = futures::future::join_all(questions).await;
    if answers
        .iter()
        .flatten()
        .any(|answer| answer.addresses().any(is_global))
    {
        return Ok(true);
    }
    answers
        .into_iter()
        .try_fold(false, |_, answer| answer.map(|_| false))
}

/// A failed look-up leaves the last finding in force.
pub fn with_finding(known: Publicity, found: Option<&Result<bool, String>>) -> Publicity {
    match (known, found) {
        (Publicity::TakesAnyAddress, _) => Publicity::TakesAnyAddress,
        (_, Some(Ok(are_global))) => of_servers(*are_global),
        (Publicity::NotLookedUp, Some(Err(error))) => Publicity::Unknown(error.as_str().into()),
        (known, _) => known,
    }
}
