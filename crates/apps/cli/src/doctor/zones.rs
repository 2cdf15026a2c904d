//! Whether providers take their credentials, and zones are read and delegated.

use futures::future::join_all;
use futures::{StreamExt, stream};
use zonewright_api::DNSProvider;
use zonewright_api::condition::{self, Condition, ConditionReason, READY};
use zonewright_core::Served;
use zonewright_runtime::Key;
use zonewright_status::counted;
use zonewright_status::remedy_for;

use super::{Check, Finding};
use crate::cluster::ClusterClient;
use crate::preview::{Preview, PreviewZone};
use crate::servers;

/// Each question takes a socket.
const ZONES_AT_ONCE: usize = 16;

pub fn in_scope<'a>(
    cluster: &'a ClusterClient,
    preview: &'a Preview,
) -> impl Iterator<Item = &'a PreviewZone> {
    preview
        .zones
        .iter()
        .filter(|zone| cluster.covers(zone.object.home()))
}

fn remedy(condition: &Condition) -> String {
    match &condition.reason {
        ConditionReason::Outcome(reason) => remedy_for(*reason).to_owned(),
        other => format!("see {other} in docs/reference/conditions.md"),
    }
}

/// The operator's word comes first: a provider may well be out of reach from here.
pub async fn credentials(cluster: &ClusterClient, preview: &Preview) -> Vec<Finding> {
    let mut check = Check::new("Credentials");
    let providers: Vec<DNSProvider> = match cluster.list_ours("dnsproviders").await {
        Ok(listing) => listing.parsed().collect(),
        Err(error) => {
            check.unchecked(error);
            Vec::new()
        }
    };
    for provider in &providers {
        let key = Key::of(&provider.metadata);
        let ready = provider
            .status
            .as_ref()
            .and_then(|status| condition::find(&status.conditions, READY));
        let mut its_zones = preview
            .zones
            .iter()
            .filter(|zone| zonewright_zones::ProviderKey::of(&zone.object).key == key);
        match ready {
            Some(ready) if ready.holds() => {}
            Some(ready) => check.problem(
                format_args!("DNSProvider {key}: {}", ready.message),
                remedy(ready),
            ),
            None if its_zones.any(|zone| preview.read_error(zone).is_none()) => {}
            None => check.unchecked(format_args!("the operator has not tried DNSProvider {key}")),
        }
    }
    check.or(format_args!(
        "{} ready",
        counted(providers.len(), "provider")
    ))
}

pub fn readiness(cluster: &ClusterClient, preview: &Preview) -> Vec<Finding> {
    let mut check = Check::new("Zones");
    for zone in in_scope(cluster, preview) {
        let id = zone.id();
        let status = zone.object.status.as_ref();
        let ready = status.and_then(|status| condition::find(&status.conditions, READY));
        match (
            status.and_then(|status| status.waiting_deletes.as_ref()),
            ready,
            preview.read_error(zone),
        ) {
            (Some(waiting), ..) => check.problem(
                format_args!("DNSZone {id}: {} deletes wait at the brake", waiting.count),
                format_args!("review them with: zonewright approve {id}"),
            ),
            (_, Some(ready), _) if !ready.holds() => {
                check.problem(
                    format_args!("DNSZone {id}: {}: {}", ready.reason, ready.message),
                    remedy(ready),
                );
            }
            (_, None, Some(error)) => {
                check.problem(
                    format_args!("DNSZone {id}: {}", error.message),
                    remedy_for(error.reason),
                );
            }
            (_, None, None) => check.unchecked(format_args!(
                "the operator has not reported on DNSZone {id}"
            )),
            _ => {}
        }
    }
    if !preview.sees_every_zone {
        check.unchecked("not every DNSZone can be read");
    } else if preview.zones.is_empty() {
        check.warning(
            "there is no DNSZone, so nothing is published",
            "make one, or `zonewright import` one",
        );
    }
    check.or(format_args!(
        "{} ready",
        counted(in_scope(cluster, preview).count(), "zone")
    ))
}

pub async fn delegation(cluster: &ClusterClient, preview: &Preview) -> Vec<Finding> {
    let faults = async |zone: &PreviewZone| match servers::of(preview, zone).await {
        Ok(found) => join_all(found.iter().map(|one| servers::fault(one, zone.apex())))
            .await
            .into_iter()
            .flatten()
            .collect(),
        Err(fault) => vec![fault],
    };
    let mut check = Check::new("Delegation");
    let mut asked = 0;
    let zones: Vec<_> = in_scope(cluster, preview).collect();
    let found: Vec<_> = stream::iter(&zones)
        .map(|zone| faults(zone))
        .buffered(ZONES_AT_ONCE)
        .collect()
        .await;
    for (zone, faults) in zones.iter().zip(found) {
        asked += usize::from(faults != [Served::Off]);
        super::parents::compare(&mut check, preview, zone).await;
        for fault in faults {
            match fault {
                Served::NotDelegated(message) => check.problem(
                    format_args!("DNSZone {}: {message}", zone.id()),
                    "give its name servers to the registrar, or set parentRef",
                ),
                Served::Mismatch(message) => check.problem(
                    format_args!("DNSZone {}: {message}", zone.id()),
                    "set the zone up on that server, or take the server off the zone's list",
                ),
                Served::Unknown(message) => {
                    check.unchecked(format_args!("DNSZone {}: {message}", zone.id()))
                }
                _ => {}
            }
        }
    }
    if asked == 0 {
        check.unchecked("no zone is verified from here");
    }
    check.or(format_args!(
        "the name servers of {} answer",
        counted(asked, "zone")
    ))
}
