//! What the engine says of objects and zones.

use std::collections::BTreeMap;
use std::sync::Arc;

use zonewright_core::HoldCause;
use zonewright_core::ZoneState;
use zonewright_core::placement::Placement;
use zonewright_core::{Change, DesiredRecords, Name, ObjectRef, Outcome, Reason, Served, ZoneId};

use crate::objects::Object;
use crate::state::State;
use crate::zone::Zone;
use crate::zone::claimant::{ClaimState, Claimant};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// The desired records that this is the answer to.
    pub desired: Arc<DesiredRecords>,
    /// Sorted. Misspelled names and those held unlisted are included; an object that is being
    /// deleted has none.
    pub names: Vec<NameReport>,
    /// No longer wanted, and the provider has not confirmed their removal.
    pub left_behind: Vec<NameReport>,
    /// Some record of the object is stored, or a write was tried.
    pub reached_provider: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NameReport {
    pub name: String,
    /// Of several zones, the one where the name fares worst.
    pub zone: Option<ZoneId>,
    pub outcome: Outcome,
    pub served: Served,
    /// Each of several zones. Empty for a name that has one.
    pub zones: Vec<ZoneState>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZoneReport {
    pub id: ZoneId,
    pub apex: Name,
    /// The zone has not been read yet, or its provider fails.
    pub error: Option<Outcome>,
    /// The zone can be read, and the provider takes no write, whichever name is tried.
    pub denial: Option<Outcome>,
    /// The zone has no room for some name. This gives the figures.
    pub full: Option<String>,
    /// The filters take in only names further down.
    pub is_only_a_parent: bool,
    /// The names that we own.
    pub names: usize,
    /// All stored sets, ownership records included.
    pub sets: usize,
    /// Stored sets that are not ours, the apex SOA and NS apart. Exact once the zone is emptied;
    /// until then our ownership records are taken to number one for each name, or none where sets
    /// carry stamps.
    pub foreign_sets: usize,
    pub braked: Option<Braked>,
    /// Another live installation writes with our owner id, so nothing is deleted.
    pub has_duplicate_owner: bool,
    /// The owners whose heartbeat has expired.
    pub expired_owners: Vec<Arc<str>>,
    /// The zone has done what it can for now.
    pub settled: bool,
    /// The zone has been read, and nothing of ours is left.
    pub emptied: bool,
}

/// Deletes that wait at the brake.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Braked {
    pub digest: String,
    pub names: Vec<Name>,
}

/// One name's write, accepted or refused.
#[derive(Clone, Debug)]
pub struct Activity {
    pub zone: ZoneId,
    pub name: Name,
    /// To records; ownership is left out.
    pub changes: Vec<Change>,
    /// The objects that the write is for, those that have just stopped asking included.
    pub objects: Vec<Arc<DesiredRecords>>,
    pub error: Option<String>,
    /// Somebody else had changed the records, and this puts them back.
    pub reverts_an_edit: bool,
}

impl State {
    pub fn report(&self, object: &ObjectRef) -> Option<Report> {
        self.objects
            .get(object)
            .map(|object| self.report_of(object))
    }

    /// In no particular order.
    pub fn each_report(&self) -> impl Iterator<Item = Report> {
        self.objects.iter().map(|object| self.report_of(object))
    }

    pub fn reports(&self) -> Vec<Report> {
        let mut reports: Vec<_> = self.each_report().collect();
        reports.sort_unstable_by(|a, b| a.desired.object.cmp(&b.desired.object));
        reports
    }

    /// That the servers answer with a CNAME does not make the name resolve.
    fn followed(&self, mut report: NameReport, zone: &ZoneId, name: &Name) -> NameReport {
        let fault = self
            .chains
            .fault(zone, name)
            .filter(|_| report.outcome.reason == Reason::Programmed);
        report.served = fault.map_or(report.served, Served::Unresolvable);
        report
    }

    fn report_of(&self, object: &Object) -> Report {
        let desired = &object.desired;
        let mut targets = BTreeMap::<&Name, Vec<_>>::new();
        let mut previous = BTreeMap::new();
        let mut left_behind = BTreeMap::new();
        let mut reached_provider = false;
        for (id, name) in &object.places {
            let Some(zone) = self.zones.get(id) else {
                continue;
            };
            let Some(claimant) = zone.claims.claimant(name, &desired.object) else {
                continue;
            };
            reached_provider |= claimant.reached_provider;
            let reports = match claimant.state {
                ClaimState::Withdrawn(_) if claimant.is_released => continue,
                ClaimState::Withdrawn(_) => &mut left_behind,
                ClaimState::Active(Placement::Target) => &mut targets,
                ClaimState::Active(Placement::Previous) if claimant.is_answering => &mut previous,
                ClaimState::Active(Placement::Unselected) if claimant.reason == Reason::Stale => {
                    &mut previous
                }
                ClaimState::Active(_) => continue,
            };
            reports.entry(name).or_default().push((
                &**zone,
                self.followed(NameReport::of(zone, name, claimant), id, name),
            ));
        }
        targets.append(&mut previous);
        let mut targets: BTreeMap<_, _> = targets
            .into_iter()
            .filter_map(|(name, each)| Some((name, NameReport::of_all(each)?)))
            .collect();
        let unplaced = |name: String, outcome| NameReport {
            name,
            zone: None,
            outcome,
            served: Served::Unchecked,
            zones: Vec::new(),
        };
        for (name, _) in desired.intents.iter().filter(|_| !desired.deleting) {
            let has_views = desired
                .zones
                .as_ref()
                .is_some_and(|choice| choice.views.len() > 1);
            let no_zone_reason = || self.selector.select(desired, name).no_zone_reason;
            match targets.get_mut(name) {
                None => drop(targets.insert(
                    name,
                    unplaced(
                        name.to_string(),
                        no_zone_reason().unwrap_or(Reason::Pending.into()),
                    ),
                )),
                // One of its views may refuse the name while another has it.
                Some(report)
                    if has_views
                        && let Some(refusal) = no_zone_reason()
                            .filter(|refusal| refusal.reason == Reason::NotAllowed) =>
                {
                    report.outcome = refusal
                }
                Some(_) => {}
            }
        }
        let misspelled = desired.misspelled.iter().filter(|_| !desired.deleting);
        let misspelled = misspelled.map(|name| {
            unplaced(
                name.text.clone(),
                Outcome::new(Reason::Invalid, name.message.as_str()),
            )
        });
        let mut names: Vec<_> = targets.into_values().chain(misspelled).collect();
        names.sort_by(|a, b| a.name.cmp(&b.name));
        Report {
            desired: desired.clone(),
            names,
            left_behind: left_behind
                .into_values()
                .filter_map(NameReport::of_all)
                .collect(),
            reached_provider,
        }
    }
}

impl Report {
    /// What is wrong with an object that has no name to say it of.
    pub fn nameless_fault(&self) -> Option<Outcome> {
        let hold = self
            .desired
            .hold_all
            .as_ref()
            .filter(|_| self.names.is_empty() && !self.desired.deleting)?;
        let reason = if hold.cause == HoldCause::Invalid {
            Reason::Invalid
        } else {
            Reason::Pending
        };
        Some(Outcome::new(reason, hold.message.clone()))
    }
}

/// Such a hold cannot end by itself.
fn is_held_for_a_typo(name: &Name, claimant: &Claimant) -> bool {
    let doubt = claimant
        .desired
        .zones
        .as_ref()
        .and_then(|choice| choice.doubt.clone());
    match doubt.or_else(|| claimant.desired.hold_of(name)) {
        Some(hold) => hold.cause == HoldCause::Invalid,
        None => claimant.state == ClaimState::Active(Placement::Unselected),
    }
}

impl NameReport {
    /// The worst of one name's reports, with each of them.
    fn of_all(mut each: Vec<(&Zone, Self)>) -> Option<Self> {
        if each.len() == 1 {
            return each.pop().map(|(_, only)| only);
        }
        // During a move, the world is sent to one provider and not yet, or no longer, to the other.
        let is_undelegated = |report: &Self| matches!(report.served, Served::NotDelegated(_));
        let is_spare = |(zone, report): &&(&Zone, Self)| {
            is_undelegated(report)
                && each.iter().any(|(other, report)| {
                    other.profile.config.is_copy_of(&zone.profile.config) && !is_undelegated(report)
                })
        };
        let (_, worst) = each
            .iter()
            .filter(|one| !is_spare(one))
            .rev()
            .max_by_key(|(_, report)| report.badness())?;
        let state = |(zone, report): &(&Zone, Self)| ZoneState {
            zone: zone.handle.id.clone(),
            provider: zone.profile.config.provider.as_deref().map(str::to_owned),
            outcome: report.outcome.clone(),
            served: report.served.clone(),
        };
        Some(Self {
            zones: each.iter().map(state).collect(),
            ..worst.clone()
        })
    }

    fn badness(&self) -> impl Ord + use<> {
        (
            self.outcome.severity(),
            matches!(
                self.served,
                Served::Mismatch(_) | Served::NotDelegated(_) | Served::Unresolvable(_)
            ),
            !matches!(self.served, Served::Yes | Served::Off),
            self.served != Served::Off,
        )
    }

    fn of(zone: &Zone, name: &Name, claimant: &Claimant) -> Self {
        let is_outdated = claimant.reason == Reason::Programmed && zone.mirror.is_distrusted();
        let outcome = if is_outdated || claimant.outcome() == Reason::Pending.into() {
            let unread = zone
                .lookups
                .unknown
                .refusal(name)
                .map(|refusal| &refusal.outcome);
            let denial = zone
                .queue
                .denial()
                .filter(|_| zone.queue.writes.is_suspect(name));
            zone.error()
                .or(unread.or(denial).cloned())
                .unwrap_or(Reason::Pending.into())
        } else if claimant.reason == Reason::Stale && is_held_for_a_typo(name, claimant) {
            Outcome {
                reason: Reason::Invalid,
                ..claimant.outcome()
            }
        } else {
            claimant.outcome()
        };
        let programmed = zone
            .claims
            .get(name)
            .filter(|_| outcome.reason == Reason::Programmed);
        let served = zone
            .checks
            .served(name, programmed.map(|state| &state.check));
        Self {
            name: name.to_string(),
            zone: Some(zone.handle.id.clone()),
            outcome,
            served,
            zones: Vec::new(),
        }
    }

    pub(crate) fn left_behind_in(zone: &Zone) -> Vec<Self> {
        let claimants = zone.claims.all_claimants();
        let withdrawn =
            claimants.filter(|(_, claimant)| !claimant.state.is_active() && !claimant.is_released);
        withdrawn
            .map(|(name, claimant)| Self::of(zone, name, claimant))
            .collect()
    }
}

impl ZoneReport {
    pub(crate) fn of(zone: &Zone) -> Self {
        Self {
            id: zone.handle.id.clone(),
            apex: zone.profile.config.apex.clone(),
            is_only_a_parent: !zone.profile.config.covers(&zone.profile.config.apex),
            error: zone.error(),
            denial: zone.queue.denial().cloned(),
            full: zone.queue.quota.message().map(str::to_owned),
            names: zone.claims.owned_names(),
            sets: zone.mirror.set_count(),
            foreign_sets: zone.foreign_sets(),
            braked: zone.brake.braked(),
            has_duplicate_owner: zone.peers.has_duplicate_owner(),
            expired_owners: zone
                .peers
                .expired()
                .map(|writer| writer.owner.clone())
                .collect(),
            settled: zone.scheduler.is_settled(),
            emptied: zone.is_emptied(),
        }
    }
}
