//! Keeps the private addresses that we discovered out of public zones.

use zonewright_core::ownership::Ownership;
use zonewright_core::{
    Claim, Name, Outcome, Rdata, Reason, RecordType, Values, WantedSet, is_global,
};

use super::succession;
use crate::Publicity;
use crate::context::Context;
use crate::zone::{Zone, has_a_private_address};

/// `claim` without such addresses as `asked` has, unless they are published already, and what its
/// object is told. `None` if it may go as it is.
pub(super) fn guard(
    zone: &Zone,
    cx: &Context<'_>,
    ownership: &Ownership,
    asked: &[WantedSet],
    claim: &Claim,
) -> Option<(Claim, Outcome)> {
    let discovered = asked
        .iter()
        .filter(|set| set.discovered && has_a_private_address(set));
    let is_private = |value: &&Rdata| value.address().is_some_and(|address| !is_global(address));
    let private: Values = discovered
        .flat_map(|set| set.values.iter().filter(is_private))
        .cloned()
        .collect();
    if private.is_empty() {
        return None;
    }
    let stored: Vec<_> = ownership
        .our_records()
        .flat_map(|set| set.values.iter().cloned())
        .collect();
    let refused = private.without(&stored);
    let id = &zone.profile.config.id;
    let finding = match (&zone.profile.publicity, sign_of_being_public(zone, cx)) {
        (Publicity::TakesAnyAddress, _) | (Publicity::NotByItsServers, None) => return None,
        (Publicity::Public(why), _) => Some(format!("is public, since {why}")),
        (_, Some(why)) => Some(format!("is public, since {why}")),
        (Publicity::Unknown(error), None) => Some(format!("may be public ({error})")),
        (Publicity::NotLookedUp, None) if refused.is_empty() => return None,
        (Publicity::NotLookedUp, None) => None,
    };
    let fate = if refused.is_empty() {
        "what is published stays for now"
    } else {
        "it is left out"
    };
    let outcome = finding.map_or_else(
        || Outcome::new(Reason::Pending, format!("it is not known yet whether DNSZone {id} is public")),
        |finding| Outcome::new(Reason::PrivateAddress, format!("{private} is a private address and DNSZone {id} {finding}, so {fate}; give the name an internal view or a target, or set privateAddresses: Allow on the DNSZone")),
    );
    let rest = claim.iter().map(|set| WantedSet {
        values: set.values.without(&refused),
        ..set.clone()
    });
    Some((rest.filter(|set| !set.values.is_empty()).collect(), outcome))
}

fn sign_of_being_public(zone: &Zone, cx: &Context<'_>) -> Option<String> {
    let config = &zone.profile.config;
    let mut others = succession::siblings(zone, cx).map(|sibling| &sibling.profile.config);
    if config.view_name() == "default"
        && others.any(|other| other.has_home_of(config) && other.view_name() != config.view_name())
    {
        return Some("it is the default view of a domain that has others".to_owned());
    }
    global_server(zone).map(|server| format!("its name server {server} has a global address"))
}

/// A name server inside the zone that has a global address, or is about to get one.
fn global_server(zone: &Zone) -> Option<&Name> {
    let at_apex = zone
        .mirror
        .at(&zone.profile.config.apex)
        .iter()
        .filter(|set| set.rtype == RecordType::Ns);
    at_apex
        .flat_map(|set| set.values.iter())
        .filter_map(Rdata::target)
        .find(|server| {
            let stored = zone.mirror.at(server).iter().map(|set| &set.values);
            let publishing = zone
                .claims
                .claimants(server)
                .iter()
                .filter(|claimant| claimant.reason == Reason::Pending);
            let asked = publishing
                .flat_map(|claimant| claimant.asked(server))
                .map(|set| &set.values);
            stored
                .chain(asked)
                .flat_map(|values| values.iter())
                .filter_map(Rdata::address)
                .any(is_global)
        })
}

/// Has names planned again if the name servers inside the zone now tell otherwise.
pub(crate) fn follow_servers(zone: &mut Zone) {
    let server = global_server(zone).cloned();
    if server != zone.global_server {
        zone.global_server = server;
        zone.replan_discovered();
    }
}
