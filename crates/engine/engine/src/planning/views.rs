//! The addresses of a name belong to one namespace, in every view and at every provider.
//!
//! Whoever has them anywhere keeps them. Of two that have them, or neither, the older object wins.

use zonewright_core::ownership::Ownership;
use zonewright_core::{Name, ObjectRef, Outcome, Reason, WantedSet};

use super::name::ownership;
use crate::context::Context;
use crate::zone::Zone;
use crate::zone::claimant::{ClaimState, Claimant};

/// One zone's side of the name.
struct Side<'a> {
    zone: &'a Zone,
    name: &'a Name,
    claimants: &'a [Claimant],
    /// `None` until the name has been read there.
    ownership: Option<Ownership>,
}

fn has_addresses(sets: &[WantedSet]) -> bool {
    sets.iter().any(|set| set.rtype.directs_clients())
}

impl Side<'_> {
    fn active(&self) -> impl Iterator<Item = &Claimant> {
        self.claimants
            .iter()
            .filter(|claimant| claimant.state == ClaimState::TARGET)
    }

    /// A plan that has yet to be written counts, or two zones could each give the name away. One
    /// for addresses that are no longer asked for does not.
    fn is_held_by(&self, namespace: &str) -> bool {
        let is_planned = |claimant: &Claimant| {
            let asked = claimant.asked(self.name);
            let is_asked = |set: &WantedSet| {
                asked
                    .iter()
                    .any(|other| other.values.iter().any(|value| set.values.contains(value)))
            };
            let mut planned = claimant
                .last
                .iter()
                .flat_map(|last| last.iter())
                .filter(|set| set.rtype.directs_clients());
            *claimant.object().namespace == *namespace
                && planned.any(|set| is_asked(set) || self.zone.profile.capabilities.adjusts)
        };
        let holder = self.ownership.as_ref().and_then(Ownership::address_holder);
        match holder {
            Some(holder) => holder.is_in(namespace),
            None => !self.zone.profile.observe_only && self.active().any(is_planned),
        }
    }

    fn is_in_step(&self) -> bool {
        self.zone
            .claims
            .get(self.name)
            .is_none_or(|state| state.is_in_step)
    }

    fn asks(&self, name: &Name, claimant: &Claimant) -> bool {
        let permit = self.zone.profile.config.permit(
            &claimant.desired,
            name,
            &claimant.asked(name).to_vec().into(),
        );
        !self.zone.profile.observe_only
            && has_addresses(permit.claim.as_deref().unwrap_or_default())
    }
}

/// Why `claimant` may not have addresses at `name`, by what the other views and providers have.
pub(super) fn rival(
    zone: &Zone,
    cx: &Context<'_>,
    name: &Name,
    here: &Ownership,
    claimant: &Claimant,
) -> Option<Outcome> {
    let config = &zone.profile.config;
    let is_beside = |other: &&Zone| {
        let other = &other.profile.config;
        other.rules.writes_marks()
            && other.has_home_of(config)
            && (other.view_name() != config.view_name() || other.is_copy_of(config))
    };
    let side = |zone, ownership| Side {
        zone,
        name,
        claimants: zone.claims.claimants(name),
        ownership,
    };
    let others = name
        .ancestors()
        .flat_map(|apex| cx.other_zones_at(apex))
        .filter(is_beside);
    let others: Vec<_> = others
        .map(|other: &Zone| {
            side(
                other,
                ownership(other, cx, name).filter(|_| other.has_read(name)),
            )
        })
        .collect();
    if others.is_empty() || !has_addresses(claimant.asked(name)) {
        return None;
    }

    let own = side(zone, Some(here.clone()));
    let all = || others.iter().chain([&own]);
    let namespace = &*claimant.object().namespace;
    let of = |namespace: &str| -> Vec<&Claimant> {
        all()
            .flat_map(Side::active)
            .filter(|other| *other.object().namespace == *namespace)
            .collect()
    };
    let age = |namespace: &str| -> Option<(i64, &ObjectRef)> {
        of(namespace)
            .into_iter()
            .map(|other| (other.desired.created, other.object()))
            .min()
    };
    let holds = |namespace: &str| all().any(|side| side.is_held_by(namespace));
    let conflict = |whose: String, other: &Side<'_>| {
        let message = format!(
            "the name is held by {whose} in DNSZone {}, and its addresses are one namespace's in every view; choose another name",
            other.zone.handle.id
        );
        Some(Outcome::new(Reason::Conflict, message))
    };
    let unread = |rival: &Claimant, other: &Side<'_>| {
        let message = format!(
            "{} asks for it in DNSZone {}, which has yet to answer",
            rival.object(),
            other.zone.handle.id
        );
        Some(Outcome::new(Reason::Pending, message))
    };

    let is_holder = holds(namespace);
    let has_it_here = here
        .address_holder()
        .is_some_and(|holder| holder.is_in(namespace));
    for other in &others {
        for rival in other
            .active()
            .filter(|rival| *rival.object().namespace != *namespace)
        {
            // A write that is under way, or whose reply was lost, may have given the name to the
            // rival.
            let may_have_it = rival.reached_provider && !other.is_in_step();
            if may_have_it && !has_it_here {
                return unread(rival, other);
            }
            let theirs = &*rival.object().namespace;
            let is_older = age(theirs) < age(namespace);
            let is_on_its_way = rival.reason == Reason::Pending && other.asks(name, rival);
            let is_beaten = match (is_holder, other.is_held_by(theirs)) {
                (true, true) => is_older,
                (false, true) => true,
                (true, false) => false,
                (false, false) => is_on_its_way && (is_older || holds(theirs)),
            };
            if is_beaten {
                return conflict(rival.object().to_string(), other);
            }
            if is_on_its_way && !is_holder && other.ownership.is_none() {
                return unread(rival, other);
            }
        }
        // Records that are braked, retained or yet to be removed there, or whose object has yet to
        // be restored.
        let is_anothers = other
            .ownership
            .as_ref()
            .and_then(Ownership::address_holder)
            .is_some();
        let adopts = config
            .permit(
                &claimant.desired,
                name,
                &claimant.asked(name).to_vec().into(),
            )
            .may_adopt;
        if !is_holder && is_anothers && !adopts {
            return conflict("another namespace".to_owned(), other);
        }
    }
    None
}
