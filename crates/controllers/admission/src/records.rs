//! Judges a DNSRecord by the sources' reading and the planner's rules.

use serde_json::Value;
use zonewright_api::zone::Installation;
use zonewright_api::{API_VERSION, DNSZone, DNSZoneSpec};
use zonewright_core::{
    AliasSupport, Capabilities, Claim, DesiredRecords, Hold, HoldCause, Intent, Mirror, Name,
    Reason, RecordType, ZoneView, plan,
};
use zonewright_http_proxy::names;
use zonewright_zones::Context;

pub fn fault(context: &Context, record: &Value) -> Option<String> {
    let json = record.to_string();
    let (desired, neighbours) = context.cluster.with_index(|index| {
        let desired = index
            .evaluate(&index.resource_for(API_VERSION, "DNSRecord")?, &json)
            .ok()?;
        let is_neighbour = |other: &DesiredRecords| {
            let own = &desired.object;
            let theirs = &other.object;
            (own.kind, &own.namespace) == (theirs.kind, &theirs.namespace)
                && own.name != theirs.name
                && other.zones == desired.zones
                && !other.deleting
        };
        let neighbours: Vec<_> = index
            .desired_records()
            .filter(|other| is_neighbour(other))
            .cloned()
            .collect();
        Some((desired, neighbours))
    })?;
    let typo = |hold: &Hold| (hold.cause == HoldCause::Invalid).then(|| hold.message.to_string());
    let of_name = |(name, intent): &(Name, Intent)| {
        let claim = match intent {
            Intent::Hold(hold) => return typo(hold),
            Intent::Publish(claim) => claim,
        };
        let beside = |other: &DesiredRecords| {
            let Intent::Publish(theirs) = other.intent(name)? else {
                return None;
            };
            let clash = misfit(
                context,
                &desired,
                name,
                &claim.iter().chain(theirs.iter()).cloned().collect(),
            )?;
            misfit(context, other, name, theirs)
                .is_none()
                .then(|| format!("with {}: {clash}", other.object))
        };
        misfit(context, &desired, name, claim)
            .or_else(|| neighbours.iter().find_map(|other| beside(other)))
    };
    desired
        .hold_on_unlisted()
        .and_then(|hold| typo(&hold))
        .or_else(|| desired.intents.iter().find_map(of_name))
}

/// What is wrong with the claim at any provider. The zone may not exist yet, so an able one stands
/// in for it.
fn misfit(
    context: &Context,
    desired: &DesiredRecords,
    name: &Name,
    claim: &Claim,
) -> Option<String> {
    let home = context
        .engine
        .home_of(desired, name)
        .ok()
        .and_then(|id| context.engine.zone_report(&id));
    let apex = home
        .map(|zone| zone.apex)
        .or_else(|| names::registrable(name))?;
    let zone = DNSZone::new(
        "any",
        DNSZoneSpec {
            domain_name: apex.to_string(),
            ..DNSZoneSpec::default()
        },
    );
    let config = &zone
        .config(Installation::Standalone {
            owner: &context.settings.owner,
        })
        .ok()?;
    let types = RecordType::publishable().collect();
    let capabilities = &Capabilities {
        types,
        alias: AliasSupport::Record,
        ..Capabilities::basic()
    };
    let mirror = Mirror::default();
    let view = ZoneView::new(config, capabilities, &mirror);
    let outcome = plan::fit(view, name, desired, claim).err()?;
    (outcome.reason == Reason::Invalid).then(|| outcome.message.to_string())
}
