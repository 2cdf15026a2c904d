//! Connects a zone to its deletion brake, and keeps the note that says that the brake is on.

use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::ownership::BrakeMark;
use zonewright_core::{Change, ChangeGroup, Name, RecordSet, RecordType, Tally};

use super::Zone;
use crate::backoff;
use crate::gate::{self, Cleared, Hearing, QUIET};
use crate::state::{State, World};

/// Where the note is, and whether it can be written.
#[derive(Default)]
pub(super) struct BrakeNote {
    /// Where it was last seen. A provider that does not tell its zones has no fixed place for it.
    pub found_at: Option<Name>,
    pub refused_until: Option<Instant>,
    refusals: u32,
}

impl Zone {
    /// How long an inferred delete waits for more of its kind. At start everything is known at once.
    pub(super) fn quiet_time(&self) -> Duration {
        if self.pace.has_surveyed { QUIET } else { Duration::ZERO }
    }

    pub(super) fn judge_deletes(&mut self, world: &World<'_>) {
        if self.config.retaining {
            return;
        }
        let settings = &world.state.settings;
        let approved = self.approved.as_deref();
        let may_write = !self.observe_only && !settings.dry_run;
        // A restore brings the DNSZone back when some of the objects are still to come, and they may be few.
        let is_restored = self.is_new && !self.pace.has_surveyed;
        let hearing = Hearing {
            now: world.now,
            apex: &self.config.apex,
            limit: settings.brake,
            fewest_names: self.config.rules.fewest_names_to_brake(),
            owned_sets: self.owned_sets,
            stored: self.stored_brake_mark(),
            is_inherited: self.brake.judge_at().is_some() && (is_restored || self.inherits_the_brake(world.state)),
            sees_all_names: self.capabilities.lists_zone || self.config.retiring,
            can_note: may_write && self.can_keep_a_note() && self.brake_note.refused_until.is_none(),
            approvals: settings.approved.iter().map(String::as_str).chain(approved).collect(),
            has_copies: self.capabilities.in_process,
            advance_approval: approved.filter(|_| self.is_approval_new),
            below: &|cut| below(world.state, cut),
        };
        let was_due = self.brake.judge_at().is_some();
        let before = self.brake.digest().map(str::to_owned);
        self.dirty.extend(self.brake.judge(&hearing));
        let has_changed = self.brake.digest() != before.as_deref();
        if has_changed || (was_due && self.brake.judge_at().is_none()) {
            world.state.news.zone(&self.config.id);
        }
        if let Some(braked) = has_changed.then(|| self.brake.braked()).flatten() {
            let approve = match self.config.rules.native() {
                _ if settings.dry_run => "with the digest that a run that writes gives".to_owned(),
                Some(_) => format!("by annotating the DNSZone with zonewright.dev/approve-deletes={}", braked.digest),
                None => format!("with --approve-deletes={}", braked.digest),
            };
            let sample: Vec<_> = braked.names.iter().take(5).map(Name::as_str).collect();
            tracing::error!(
                zone = %self.config.id,
                digest = %braked.digest,
                "the deletion brake holds {} of our {} names ({}, ...), since nobody was seen to delete them; \
                 check filters and sources, or let them go {approve}",
                braked.names.len(),
                self.owned,
                sample.join(", ")
            );
        }
    }

    fn can_keep_a_note(&self) -> bool {
        self.config.rules.external_dns().is_none_or(|rules| rules.registry.is_some())
    }

    pub(super) fn brake_note_name(&self) -> Option<Name> {
        if let Some(at) = &self.brake_note.found_at {
            return Some(at.clone());
        }
        let home = match self.config.apex.is_root() {
            true => self.view(None)?.home_of(self.brake.first_waiting()?),
            false => self.config.apex.clone(),
        };
        self.config.writer.note_name(BrakeMark::TOPIC, &home)
    }

    pub(super) fn stored_brake_note(&self) -> Option<&RecordSet> {
        self.mirror.as_ref()?.get(self.brake_note.found_at.as_ref()?, &RecordType::Txt.into())
    }

    fn stored_brake_mark(&self) -> Option<BrakeMark> {
        BrakeMark::read(self.stored_brake_note()?, &self.config.writer)
    }

    /// Whether the brake is on, or was when we last stopped.
    pub(super) fn is_brake_on(&self) -> bool {
        self.brake.wanted_note(self.stored_brake_mark()).is_some()
    }

    /// Comes before any other write: the note must be there before a restart, and gone before an approval is used.
    pub(super) fn next_brake_note(&mut self, now: Instant) -> Option<Cleared<Vec<ChangeGroup>>> {
        if !self.can_keep_a_note() || self.brake_note.refused_until.is_some_and(|until| until > now) {
            return None;
        }
        let stored = self.stored_brake_mark();
        let wanted = self.brake.wanted_note(stored.clone());
        if wanted == stored {
            if self.brake_note.refused_until.is_some() {
                self.brake_note.refused_until = None;
                self.brake_note.refusals = 0;
                self.brake.reconsider(now);
            }
            return None;
        }
        let at = self.brake_note_name()?;
        let ttl = self.capabilities.default_ttl;
        let set =
            wanted.map(|mark| RecordSet::new(at.clone(), RecordType::Txt, ttl, [mark.value(&self.config.writer)]));
        let old = self.mirror.as_ref()?.get(&at, &RecordType::Txt.into()).cloned();
        gate::note(ChangeGroup {
            mark: Change::between(old, set).into_iter().collect(),
            ..ChangeGroup::new(at, Vec::new())
        })
    }

    /// A key that may not write the note must not stop the zone.
    pub(super) fn refuse_brake_note(&mut self, now: Instant, why: &str) {
        if self.brake_note.refused_until.is_none() {
            tracing::warn!(zone = %self.config.id, "cannot note the deletion brake in the zone: {why}");
        }
        self.brake_note.refusals += 1;
        self.brake_note.refused_until = Some(now + backoff::NAME.after(self.brake_note.refusals));
        self.brake.reconsider(now);
    }
}

/// What our other zones hold at and below a delegation.
fn below(state: &State, cut: &Name) -> Option<Tally> {
    let children = state.zones.values().filter(|zone| zone.config.apex.is_within(cut));
    let weigh = |zone: &Zone| {
        let foreign = zone.report().foreign_sets;
        let sets = zone.owned_sets + foreign;
        zone.pace.has_surveyed.then_some(Tally { names: zone.owned + foreign, sets, whole_sets: sets })
    };
    children.into_iter().try_fold(Tally::default(), |sum, zone| Some(sum + weigh(zone)?))
}
