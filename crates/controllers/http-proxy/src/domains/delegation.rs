//! The proof by delegation: the domain's owner sends resolvers to a zone of this namespace.
//!
//! Equal NS records prove nothing. Anybody can copy them into a zone of their own, so we put a
//! marker in the zone and look for it from outside. And on shared servers a new zone is served at
//! once for any name that points there, so there the delegation must also be seen to be meant for
//! this zone.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::ResourceExt;
use zonewright_api::condition::{self, ConditionReason, DELEGATION_PROGRAMMED, READY};
use zonewright_api::domain::Delegation;
use zonewright_api::proxy::DOMAIN;
use zonewright_api::{DNSZone, Domain};
use zonewright_core::{
    DesiredRecords, Intent, Name, ObjectRef, Outcome, Rdata, Reason, RecordType, Severity, Txt,
    WantedSet, ZoneChoice, ZoneId,
};
use zonewright_runtime::{Key, Lifecycle, json_digest};
use zonewright_zones::{Context, is_loading, states};

use super::Stored;
use super::proofs::{ChallengeResult, Prover, token};
use crate::{names, request_for};

/// Shorter than the challenge's label, so it fits wherever that does.
const MARKER_LABEL: &str = "_zonewright-zone";
const MARKER_PURPOSE: &str = "delegation";

fn object(domain: &Domain) -> ObjectRef {
    ObjectRef::new(
        &DOMAIN,
        domain.namespace().unwrap_or_default(),
        domain.name_any(),
    )
}

/// Follows from the status alone, so every replica asks for the same.
pub fn marker(stored: &Stored) -> Option<Arc<DesiredRecords>> {
    let domain = &stored.object;
    let state = domain
        .status
        .as_ref()?
        .delegation
        .as_ref()
        .filter(|state| state.marked)?;
    let value = Rdata::Txt(Txt::new(token(domain, MARKER_PURPOSE)));
    let set = WantedSet::new(RecordType::Txt, None, [value].into_iter().collect());
    let zone = ZoneId::of(domain.metadata.namespace.as_deref()?, &state.zone);
    Some(Arc::new(DesiredRecords {
        intents: vec![(
            stored.name.as_ref()?.child(MARKER_LABEL).ok()?,
            Intent::Publish([set].into()),
        )],
        zones: Some(Box::new(ZoneChoice {
            zone: Some(zone),
            ..ZoneChoice::default()
        })),
        authored: true,
        ..request_for(object(domain), &domain.metadata)
    }))
}

/// The closest zone of the Domain's namespace at or above it. Of several, the one without a view is
/// the public one.
fn own_zone(context: &Context, domain: &Domain, name: &Name) -> Option<(Arc<DNSZone>, Name)> {
    let own = context
        .zones
        .within(domain.metadata.namespace.as_deref()?)
        .into_iter();
    let zones = own
        .filter(|zone| !zone.metadata.is_deleting())
        .filter_map(|zone| zone.apex().ok().map(|apex| (zone, apex)));
    let covering = zones.filter(|(_, apex)| name.is_within(apex));
    covering.max_by_key(|(zone, apex)| (apex.as_str().len(), zone.spec.view.is_none(), zone.id()))
}

fn marker_outcome(context: &Context, domain: &Domain) -> Option<Outcome> {
    Some(context.engine.report(&object(domain))?.names.pop()?.outcome)
}

/// This process has not been through the marker's zone yet, so the last result is the better one.
pub fn is_marker_loading(context: &Context, domain: &Domain) -> bool {
    context
        .engine
        .report(&object(domain))
        .is_some_and(|report| is_loading(context, &states(&report)))
}

/// Changes when something on our side may have changed the result.
pub fn circumstances(context: &Context, domain: &Domain, name: &Name) -> u64 {
    let zone = own_zone(context, domain, name).map(|(zone, _)| {
        (
            zone.uid(),
            zone.status
                .as_ref()
                .map(|status| (status.name_servers.clone(), status.conditions.clone())),
        )
    });
    json_digest((zone, marker_outcome(context, domain)))
}

fn servers_of(zone: &DNSZone) -> BTreeSet<Name> {
    zone.status
        .iter()
        .flat_map(|status| &status.name_servers)
        .map(|server| Name::from_stored(server))
        .collect()
}

/// Updates `state`, which the status keeps. Where nothing is learned, it stays as it is.
pub async fn prove(
    context: &Context,
    prover: &Prover,
    stored: &Stored,
    name: &Name,
    state: &mut Option<Delegation>,
) -> ChallengeResult {
    let proof = inquire(context, prover, stored, name, state).await;
    // A tenant can keep a zone of theirs unready for ever, which must not keep a lost domain
    // verified.
    if let (ChallengeResult::Waiting(why) | ChallengeResult::Unclear(why), Ok(marker)) =
        (&proof, name.child(MARKER_LABEL))
        && stored.is_verified()
        && let ChallengeResult::Missing(absent) = prover
            .txt(&marker, &[&token(&stored.object, MARKER_PURPOSE)])
            .await
    {
        return ChallengeResult::Missing(format!("{why}, and {absent}"));
    }
    proof
}

async fn inquire(
    context: &Context,
    prover: &Prover,
    stored: &Stored,
    name: &Name,
    state: &mut Option<Delegation>,
) -> ChallengeResult {
    let Some((zone, apex)) = own_zone(context, &stored.object, name) else {
        *state = None;
        return ChallengeResult::Missing(format!(
            "this namespace has no DNSZone at or above {name}"
        ));
    };
    state.take_if(|state| state.zone != zone.name_any());
    let state = state.get_or_insert_with(|| Delegation {
        zone: zone.name_any(),
        seen_elsewhere: false,
        marked: false,
    });
    let inquiry = Inquiry {
        context,
        prover,
        zone: &zone,
        apex: &apex,
    };
    if let Err(proof) = inquiry
        .is_delegated(stored.is_verified(), &mut state.seen_elsewhere)
        .await
    {
        state.marked &= !matches!(proof, ChallengeResult::Missing(_));
        return proof;
    }
    state.marked = true;
    let outcome = marker_outcome(context, &stored.object).unwrap_or(Reason::Pending.into());
    // Asking too early would have the resolver remember that there is no such record.
    match (outcome.severity(), name.child(MARKER_LABEL)) {
        (Severity::Done, Ok(marker)) => match prover
            .txt(&marker, &[&token(&stored.object, MARKER_PURPOSE)])
            .await
        {
            ChallengeResult::Missing(why) => ChallengeResult::Missing(format!(
                "resolvers do not reach DNSZone {}: {why}",
                zone.id()
            )),
            proof => proof,
        },
        (Severity::Failed, _) => ChallengeResult::Missing(format!(
            "the marker cannot be published: {}",
            outcome.message
        )),
        _ if zone.spec.observe_only => {
            ChallengeResult::Missing(format!("DNSZone {} is only observed", zone.id()))
        }
        _ => ChallengeResult::Waiting(format!(
            "a marker is being published in DNSZone {}",
            zone.id()
        )),
    }
}

struct Inquiry<'a> {
    context: &'a Context,
    prover: &'a Prover,
    zone: &'a DNSZone,
    apex: &'a Name,
}

impl Inquiry<'_> {
    async fn is_delegated(
        &self,
        was_verified: bool,
        seen_elsewhere: &mut bool,
    ) -> Result<(), ChallengeResult> {
        let apex = self.apex;
        let id = self.zone.id();
        let own = self.own_servers()?;
        let public = self.public_servers(apex).await?;
        if public.is_disjoint(&own) {
            *seen_elsewhere = true;
            let own: Vec<_> = own.iter().map(Name::as_str).collect();
            return Err(ChallengeResult::Missing(format!(
                "{apex} is not delegated to DNSZone {id}, at {}",
                own.join(", ")
            )));
        }
        if self.is_vouched_for() {
            return Ok(());
        }
        let refuse = |why: &str| {
            Err(ChallengeResult::Missing(format!(
                "{why}, so DNSZone {id} proves nothing; use a token"
            )))
        };
        let neighbours = (self.context.zones).filter(|other| {
            other.home() != self.zone.home() && !servers_of(other).is_disjoint(&public)
        });
        if neighbours
            .iter()
            .any(|other| other.apex().is_ok_and(|other| other == *apex))
        {
            return refuse(
                "another namespace has a DNSZone for this domain on the same name servers",
            );
        }
        if !self.servers_above().await?.is_disjoint(&public) {
            return refuse(
                "the same name servers hold the zone above, and answer for any zone that is made \
                 below it",
            );
        }
        let is_ours = self
            .zone
            .status
            .as_ref()
            .is_some_and(|status| status.created)
            || self.zone.spec.create;
        if (is_ours || !neighbours.is_empty()) && !(*seen_elsewhere || was_verified) {
            return refuse("the domain already pointed at these name servers, which may be shared");
        }
        Ok(())
    }

    fn own_servers(&self) -> Result<BTreeSet<Name>, ChallengeResult> {
        let servers = servers_of(self.zone);
        let id = self.zone.id();
        let ready = self
            .zone
            .status
            .as_ref()
            .and_then(|status| condition::find(&status.conditions, READY));
        let waits = [Reason::Pending, Reason::ProviderUnavailable].map(ConditionReason::from);
        if ready.is_none_or(|ready| waits.contains(&ready.reason)) {
            Err(ChallengeResult::Waiting(format!(
                "DNSZone {id} is not ready yet"
            )))
        } else if servers.is_empty() {
            Err(ChallengeResult::Missing(format!(
                "DNSZone {id} has no name servers; see its status"
            )))
        } else {
            Ok(servers)
        }
    }

    /// An administrator made the zone, or let it be delegated from one of theirs.
    fn is_vouched_for(&self) -> bool {
        let Context {
            settings, zones, ..
        } = self.context;
        let conditions = self
            .zone
            .status
            .as_ref()
            .map_or(&[][..], |status| &status.conditions);
        let is_delegated = condition::current(
            conditions,
            DELEGATION_PROGRAMMED,
            self.zone.metadata.observed().generation,
        )
        .is_some_and(|found| found.holds());
        let parent = self
            .zone
            .parent_id()
            .and_then(|id| zones.get(&Key::of_zone(&id)));
        settings.trusts(self.zone)
            || (is_delegated && parent.is_some_and(|parent| settings.trusts(&parent)))
    }

    async fn public_servers(&self, name: &Name) -> Result<BTreeSet<Name>, ChallengeResult> {
        let answer = self.prover.look_up(name, RecordType::Ns).await?;
        Ok(answer
            .values(name, RecordType::Ns)
            .iter()
            .filter_map(Rdata::target)
            .cloned()
            .collect())
    }

    /// Those of the closest zone above, unless that is a registry's.
    async fn servers_above(&self) -> Result<BTreeSet<Name>, ChallengeResult> {
        let mut above = self.apex.parent();
        while let Some(name) = above.filter(|name| names::registrable(name).is_some()) {
            let servers = self.public_servers(&name).await?;
            if !servers.is_empty() {
                return Ok(servers);
            }
            above = name.parent();
        }
        Ok(BTreeSet::new())
    }
}
