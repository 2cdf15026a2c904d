//! Files a plan: outcomes for the askers, and the name under due, braked or done.

use zonewright_core::ownership::Ownership;
use zonewright_core::plan::{ClaimResult, Plan, Removal, WAITS_AT_THE_BRAKE};
use zonewright_core::{Change, DesiredRecords, Name, Outcome, Reason, Severity};

use super::late::Fingerprints;
use super::say::Say;
use super::succession::AWAITS_A_SUCCESSOR;
use super::survey::review_above;
use super::{Asker, Part, Retry, Zone};
use crate::state::World;

/// A name, planned.
pub(super) struct Survey {
    pub plan: Plan,
    /// The plan without the deletes that wait at the brake, if some do.
    pub for_now: Option<Plan>,
    pub tenure: Ownership,
    pub says: Vec<Say>,
}

impl Zone {
    pub(super) fn file(&mut self, world: &mut World<'_>, name: &Name, survey: Survey) -> Option<Plan> {
        let Survey { plan: mut full, for_now, tenure, says } = survey;
        let is_delegated = self.delegates(name);
        let unretained: Vec<_> = tenure.our_records().filter(|set| !full.retained.contains(&set.key())).collect();
        let is_only_retained = unretained.is_empty() && !full.retained.is_empty() && full.group.is_empty();
        self.count(world, name, tenure.is_ours() && !is_only_retained, unretained.len());
        if !full.retained.is_empty() {
            self.late.disown(name);
        }
        let twin = self.twin_in_the_way(name, &tenure, &full, world.now);
        // A write of ours could put back the mark that the successor has just taken.
        let successor = self.awaits_a_successor(world.state, name, &tenure).then_some(AWAITS_A_SUCCESSOR);
        let lasts: Vec<_> = full.fates.iter_mut().map(|(_, last)| last.take()).collect();
        let withheld = for_now.as_ref().map(|_| full.inferred.clone());
        let mut plan = for_now.unwrap_or(full);
        let slot = self.slots.get_mut(name)?;
        slot.were_ours = Fingerprints::of(unretained.into_iter());
        let is_stopped = withheld.is_some() && !plan.inferred.is_empty();
        let obstacle = twin.or(successor).or(is_stopped.then_some(WAITS_AT_THE_BRAKE));
        // After a write that may have landed, an empty plan proves nothing until the name is read again.
        let is_in_doubt = self.pace.in_doubt.contains(name) || self.pace.is_distrusted;
        let is_in_step = plan.group.is_empty() && !is_in_doubt;
        let is_finished = is_in_step && withheld.is_none();
        if is_in_step {
            slot.writes = 0;
            self.retries.remove(name);
        }
        slot.was_in_step |= is_finished;
        let retry = self.retries.get(name);
        let unwritten = unwritten(retry, &plan, self.observe_only || world.state.settings.dry_run, obstacle);
        let mut fates = std::mem::take(&mut plan.fates).into_iter().map(|(fate, _)| fate).zip(lasts);
        let mut has_news = is_in_step != slot.is_in_step;
        slot.is_in_step = is_in_step;
        let is_held = plan.group.is_empty() && says.iter().any(|say| matches!(say, Say::Claims { .. }));
        let mut must_stay = Vec::new();
        for (asker, say) in slot.askers.iter_mut().zip(says) {
            let is_braked = withheld.as_ref().is_some_and(|removal| has_a_part_in(asker, removal, &tenure));
            must_stay.push(is_braked || matches!(say, Say::Claims { .. }));
            if is_finished && !asker.dropped().is_empty() {
                asker.edit(|details| details.dropped.clear());
            }
            asker.is_answering = matches!(say, Say::Claims { .. }) && !is_delegated;
            let outcome = match (say, asker.part) {
                (Say::Claims { refusal, .. }, _) => {
                    let (fate, last) = fates.next()?;
                    let fate = if is_in_doubt && fate == ClaimResult::Done {
                        ClaimResult::Due { present: false }
                    } else {
                        fate
                    };
                    asker.last = last;
                    asker.reached |= fate == ClaimResult::Done
                        || matches!(&fate, ClaimResult::Otherwise(held) if held.reason == Reason::Stale);
                    refusal.unwrap_or_else(|| outcome_of(fate, &asker.outcome(), &unwritten, slot.unsynced > 0))
                }
                (Say::Abstains(outcome, _), Part::Asks(_)) => outcome,
                _ if is_braked => Outcome::new(Reason::Pending, twin.unwrap_or(WAITS_AT_THE_BRAKE)),
                _ => unwritten.clone(),
            };
            asker.reached |= tenure.holders().any(|holder| holder.is(&asker.request.object));
            if asker.outcome() != outcome {
                log_outcome(name, &asker.request, &outcome);
                asker.set_outcome(outcome);
                world.state.news.object(&asker.request.object);
                has_news = true;
            }
        }
        let mut must_stay = must_stay.into_iter();
        slot.askers.retain(|asker| {
            let is_free = must_stay.next() == Some(false)
                && matches!(asker.part, Part::Gone(_))
                && (is_in_step || !(is_in_doubt || waits_on(asker, &plan, &tenure)));
            if is_free && !asker.is_released {
                world.state.news.object(&asker.request.object);
            }
            let has_values = asker.last.as_ref().is_some_and(|last| !last.is_empty());
            asker.is_released |= is_free;
            !is_free || (plan.is_held && has_values)
        });
        if is_in_step {
            self.checks.request(name, slot, &self.post);
        }
        let is_waiting = retry.is_some_and(|retry| retry.at > world.now);
        let is_spent = slot.askers.is_empty() && !slot.is_owned;
        let is_unasked = withheld.is_some() || plan.is_held || !plan.retained.is_empty();
        self.remember(name, &tenure, is_unasked, is_held);
        if has_news {
            review_above(world.state, name);
        }
        if is_spent && is_finished && !(is_only_retained && self.capabilities.in_process) {
            self.forget(world, name);
        }
        if plan.group.is_empty() || obstacle.is_some() || is_waiting {
            self.queue.remove(name);
            return None;
        }
        if self.queue.insert(name) && world.state.settings.dry_run {
            plan.group
                .in_order()
                .for_each(|change| tracing::info!(zone = %self.config.apex, "dry run: would {change}"));
        }
        Some(plan)
    }

    fn count(&mut self, world: &World<'_>, name: &Name, is_owned: bool, sets: usize) {
        let Some(slot) = self.slots.get_mut(name) else { return };
        let sets = u16::try_from(sets).unwrap_or(u16::MAX);
        if (slot.is_owned, slot.owned_sets) != (is_owned, sets) {
            self.owned = self.owned + usize::from(is_owned) - usize::from(slot.is_owned);
            self.owned_sets = self.owned_sets + usize::from(sets) - usize::from(slot.owned_sets);
            (slot.is_owned, slot.owned_sets) = (is_owned, sets);
            world.state.news.zone(&self.config.id);
        }
    }

    pub(super) fn forget(&mut self, world: &World<'_>, name: &Name) {
        self.lookups.forget(name);
        self.memory.forget(name);
        if self.slots.contains_key(name) {
            self.count(world, name, false, 0);
            self.strays.set(name, None);
            self.note_sharing(name, None, world.now);
            self.brake.withdraw(name, world.now);
            self.brake.set_undecided(name, false, world.now);
            self.queue.remove(name);
            self.retries.remove(name);
            if let Some(mut slot) = self.slots.swap_remove(name) {
                self.checks.reset(name, &mut slot);
            }
        }
    }
}

/// Whether some of the values are, or may be, the asker's.
fn has_a_part_in(asker: &Asker, removal: &Removal, tenure: &Ownership) -> bool {
    let is_merged = tenure.provenance().is_some_and(|provenance| provenance.objects > 1);
    let is_neighbour = || tenure.holders().any(|holder| holder.is_in(&asker.request.object.namespace));
    match &asker.last {
        Some(last) => removal.overlaps(last),
        None => asker.had_a_part(tenure) || (is_merged && is_neighbour()),
    }
}

/// Whether the plan has anything to do for an asker that has gone. If not, a neighbour's trouble must not keep it.
fn waits_on(asker: &Asker, plan: &Plan, tenure: &Ownership) -> bool {
    let Some(last) = &asker.last else { return true };
    let is_removed = |change: &Change| {
        let leaves = |value| {
            change.before().is_some_and(|old| old.values.contains(value))
                && change.after().is_none_or(|new| !new.values.contains(value))
        };
        last.iter().any(|set| set.values.iter().any(leaves))
    };
    plan.removes_name
        || asker.request.retain
        || tenure.our_shares().next().is_some()
        || tenure.holders().any(|holder| holder.is(&asker.request.object))
        || plan.group.records.iter().any(is_removed)
}

/// What an asker reads while the name's changes have not been made.
fn unwritten(retry: Option<&Retry>, plan: &Plan, only_observes: bool, obstacle: Option<&str>) -> Outcome {
    if let Some(obstacle) = obstacle {
        return Outcome::new(Reason::Pending, obstacle);
    }
    match (retry, plan.group.records.iter().chain(plan.group.in_order()).next()) {
        (Some(retry), _) => retry.outcome.clone(),
        (_, Some(change)) if only_observes => {
            let message = format!(
                "the zone is only observed; otherwise we would {}",
                zonewright_core::excerpt(&change.to_string())
            );
            Outcome::new(Reason::Pending, message)
        }
        _ => Reason::Pending.into(),
    }
}

fn outcome_of(fate: ClaimResult, earlier: &Outcome, unwritten: &Outcome, is_unsynced: bool) -> Outcome {
    let was_programmed = earlier.reason == Reason::Programmed;
    match fate {
        ClaimResult::Done if is_unsynced && !was_programmed => {
            Outcome::new(Reason::Pending, "the provider is passing the change on to its servers")
        }
        ClaimResult::Done => Reason::Programmed.into(),
        // The change is a neighbour's.
        ClaimResult::Due { present: true } if was_programmed => earlier.clone(),
        ClaimResult::Due { .. } => unwritten.clone(),
        ClaimResult::Otherwise(outcome) => outcome,
    }
}

fn log_outcome(name: &Name, request: &DesiredRecords, outcome: &Outcome) {
    if matches!(outcome.severity(), Severity::Failed | Severity::Held) {
        tracing::warn!(object = %request.object, %name, reason = %outcome.reason, "{}", outcome.message);
    } else if !outcome.message.is_empty() {
        tracing::debug!(object = %request.object, %name, reason = %outcome.reason, "{}", outcome.message);
    }
}
