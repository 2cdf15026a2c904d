//! Applies the deletion brake to one zone.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::ownership::BrakeMark;
use zonewright_core::{Change, ChangeGroup, Name, RecordSet, RecordType, Rules, deletion_digest};

use super::Zone;
use crate::Braked;
use crate::state::World;

/// Inferred deletes can trickle in, as when a CRD is removed. They are judged together, once none has come for this long.
const QUIET: Duration = Duration::from_secs(2);
/// Those that were let through this recently count towards the limits as well.
const MEMORY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct BrakeState {
    /// The names whose removal is inferred, and has not been let through.
    waiting: BTreeSet<Name>,
    /// When to judge them; `None` while the last judgement stands.
    judge_at: Option<Instant>,
    /// How many names we owned when the first of them came.
    owned_before: Option<usize>,
    let_through: Vec<(Instant, usize)>,
    /// Set while the brake is on.
    digest: Option<String>,
    pub(super) cannot_mark: bool,
}

impl BrakeState {
    /// At start everything is known at once, so only later arrivals `may_trickle`.
    pub fn note(&mut self, name: &Name, is_waiting: bool, now: Instant, may_trickle: bool) {
        if is_waiting && self.waiting.insert(name.clone()) {
            self.judge_at = Some(if may_trickle { now + QUIET } else { now });
        } else if !is_waiting && self.waiting.remove(name) {
            // Names that are wanted again trickle in too, and the last few must not be deleted meanwhile.
            self.judge_at = Some(if self.waiting.is_empty() { now } else { now + QUIET });
        }
    }

    pub fn reconsider(&mut self) {
        self.judge_at.get_or_insert_with(Instant::now);
    }

    pub fn judge_at(&self) -> Option<Instant> {
        self.judge_at
    }

    pub fn braked(&self) -> Option<Braked> {
        Some(Braked { digest: self.digest.clone()?, names: self.waiting.iter().cloned().collect() })
    }

    pub fn braked_count(&self) -> usize {
        if self.digest.is_some() { self.waiting.len() } else { 0 }
    }
}

impl Zone {
    /// Lets the waiting deletes through, or stops them. Needs every name planned.
    pub(super) fn judge_deletes(&mut self, world: &World<'_>) {
        let marked = self.stored_brake_mark().and_then(BrakeMark::read);
        let (brake, settings) = (&mut self.brake, &world.state.settings);
        let Some(judge_at) = brake.judge_at else { return };
        if brake.digest.is_none() {
            brake.let_through.retain(|(at, _)| *at + MEMORY > world.now);
        }
        let earlier: usize = brake.let_through.iter().map(|(_, count)| count).sum();
        let owned = *brake.owned_before.get_or_insert(marked.unwrap_or(self.owned + earlier));
        if judge_at > world.now {
            return;
        }
        brake.judge_at = None;
        let (zone, count) = (&self.config.id, brake.waiting.len());
        let digest = deletion_digest(&self.config.apex, &brake.waiting);
        let is_approved = settings.approved.contains(&digest) || self.approved.as_ref() == Some(&digest);
        world.state.news.zone(zone);
        if count > 0 && !is_approved && settings.brake.stops(count + earlier, owned) {
            if brake.digest.as_ref() != Some(&digest) {
                let sample: Vec<_> = brake.waiting.iter().take(5).map(Name::as_str).collect();
                tracing::error!(
                    %zone,
                    %digest,
                    "the deletion brake holds {count} of our {owned} names ({}, ...), since nobody was seen to delete \
                     them; check filters and sources, or let them go with --approve-deletes={digest}",
                    sample.join(", ")
                );
            }
            brake.digest = Some(digest);
            return;
        }
        (brake.digest, brake.owned_before) = (None, None);
        if is_approved {
            brake.let_through.clear();
        } else {
            brake.let_through.push((world.now, count));
        }
        for name in std::mem::take(&mut brake.waiting) {
            self.slots.entry(name.clone()).or_default().is_cleared = true;
            self.dirty.insert(name);
        }
    }

    fn brake_mark_name(&self) -> Option<Name> {
        let home = match &self.config.rules {
            Rules::ExternalDns(rules) if rules.registry.is_none() => return None,
            Rules::ExternalDns(rules) if self.config.apex.is_root() => rules.likely_apexes.first()?,
            _ => &self.config.apex,
        };
        self.config.writer.note_name(BrakeMark::TOPIC, home)
    }

    pub(super) fn stored_brake_mark(&self) -> Option<&RecordSet> {
        self.mirror.as_ref()?.get(&self.brake_mark_name()?, &RecordType::Txt.into())
    }

    /// Writes the brake mark before the first create under the brake, and removes it once the brake is off.
    pub(super) fn brake_mark_change(&self, is_creating: bool) -> Option<ChangeGroup> {
        let is_on = self.brake.digest.is_some();
        if self.brake.cannot_mark || self.capabilities.in_process || (is_on && !is_creating) {
            return None;
        }
        let name = self.brake_mark_name()?;
        let change = match self.stored_brake_mark() {
            Some(stored) if !is_on && self.brake.waiting.is_empty() => Change::Delete(stored.clone()),
            None if is_on => {
                let value = BrakeMark::value(&self.config.writer, self.brake.owned_before?);
                Change::Create(RecordSet::new(name.clone(), RecordType::Txt, self.capabilities.default_ttl, [value]))
            }
            _ => return None,
        };
        Some(ChangeGroup::new(name, vec![change]))
    }
}
