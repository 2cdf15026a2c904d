//! Records a name's plan: updates each claimant's outcome, and queues the write unless the plan is
//! empty or must wait.

use tokio::time::Instant;
use zonewright_core::ownership::Ownership;
use zonewright_core::plan::{ClaimResult, Plan, Removal, WAITS_AT_THE_BRAKE};
use zonewright_core::{Change, Claim, Name, Outcome, Reason, Severity};

use super::participation::Participation;
use super::succession::{AWAITS_A_SUCCESSOR, awaits_a_successor};
use crate::context::Context;
use crate::zone::claimant::Claimant;
use crate::zone::claims::NameState;
use crate::zone::late_writes::Fingerprints;
use crate::zone::quota::Quota;
use crate::zone::remembered::PlannedState;
use crate::zone::{Effect, Zone};

pub(super) struct PlannedName {
    pub full: Plan,
    /// The plan without the deletes that wait at the brake, if some do.
    pub braked: Option<Plan>,
    pub ownership: Ownership,
    /// One for each claimant, in order.
    pub participations: Vec<Participation>,
}

/// How far a name has come. Each claimant's outcome follows from this.
struct Progress<'a> {
    name: &'a Name,
    ownership: &'a Ownership,
    /// What may be sent now.
    plan: &'a Plan,
    /// What waits at the brake, and what its claimants read.
    withheld: Option<(&'a Removal, &'static str)>,
    /// What a claimant reads while the name's changes have not been made.
    unwritten: Outcome,
    is_in_doubt: bool,
    is_in_step: bool,
    is_delegated: bool,
}

/// Returns the plan if that should be sent.
pub(super) fn record_plan(
    zone: &mut Zone,
    cx: &Context<'_>,
    name: &Name,
    planned: PlannedName,
) -> Option<Plan> {
    let PlannedName {
        mut full,
        braked,
        ownership,
        participations,
    } = planned;
    let is_only_retained = note_owned(zone, cx, name, &ownership, &full);
    let duplicate = duplicate_in_the_way(zone, name, &ownership, &full, cx.now);
    // A write of ours could put back the mark that the successor has just taken.
    let successor = awaits_a_successor(zone, cx, name, &ownership).then_some(AWAITS_A_SUCCESSOR);
    let published: Vec<_> = full
        .results
        .iter_mut()
        .map(|(_, last)| last.take())
        .collect();
    let withheld = braked.as_ref().map(|_| full.inferred.clone());
    let mut plan = braked.unwrap_or(full);
    let results = std::mem::take(&mut plan.results)
        .into_iter()
        .map(|(result, _)| result)
        .zip(published);
    let is_stopped = withheld.is_some() && !plan.inferred.is_empty();
    let obstacle = duplicate
        .or(successor)
        .or(is_stopped.then_some(WAITS_AT_THE_BRAKE));
    let is_in_doubt = !zone.mirror.vouches_for(name);
    let is_in_step = plan.group.is_empty() && !is_in_doubt;
    let lacks_refused_types = zone.queue.writes.partial_refusal(name, cx.now).is_some();
    if is_in_step && !lacks_refused_types {
        zone.queue.writes.forget_refusal(name);
    }
    let is_held = plan.group.is_empty() && participations.iter().any(Participation::is_claim);
    let progress = Progress {
        name,
        ownership: &ownership,
        plan: &plan,
        withheld: withheld
            .as_ref()
            .map(|removal| (removal, duplicate.unwrap_or(WAITS_AT_THE_BRAKE))),
        unwritten: unwritten(zone, cx, name, &plan, obstacle),
        is_in_doubt,
        is_in_step,
        is_delegated: zone.delegates(name),
    };

    let state = zone.claims.get_mut(name)?;
    let has_changed = progress.update(cx, state, participations, results)?;
    if has_changed {
        zone.effects.push(Effect::ReplanAbove(name.clone()));
    }
    let needs_check =
        is_in_step && state.is_programmed() && zone.checks.request(name, &mut state.check);
    if needs_check {
        zone.handle.queries.notify_one();
    }
    let is_spent = state.claimants.is_empty() && !state.is_owned() && progress.is_finished();
    if zone.profile.is_copied_per_replica() {
        let planned = PlannedState {
            ownership: &ownership,
            claimants: zone.claims.claimants(name),
            has_unasked_values: withheld.is_some() || plan.is_held || !plan.retained.is_empty(),
            is_held,
            is_first_pass: !zone.claims.is_planned_once(),
        };
        zone.remembered.note(name, &planned);
    }
    // Retained records of a `builtin` zone must still be remembered for the next start.
    if is_spent && !(is_only_retained && zone.profile.is_copied_per_replica()) {
        forget(zone, cx, name);
    }
    let is_ready = !plan.group.is_empty()
        && obstacle.is_none()
        && (lacks_refused_types || !zone.queue.writes.is_backing_off(name, cx.now));
    let lacks_room = is_ready && zone.queue.quota.defer(&plan.group);
    if !is_ready || lacks_room {
        zone.queue.writes.remove(name);
        return None;
    }
    let is_newly_due = zone.queue.writes.insert(name);
    if is_newly_due && cx.settings.dry_run {
        for change in plan.group.in_order() {
            tracing::info!(zone = %zone.profile.config.apex, "dry run: would {change}");
        }
    }
    Some(plan)
}

impl Progress<'_> {
    fn is_finished(&self) -> bool {
        self.is_in_step && self.withheld.is_none()
    }

    /// Gives each claimant its outcome, and drops those that have nothing more to wait for. Returns
    /// whether other zones may care.
    fn update(
        &self,
        cx: &Context<'_>,
        state: &mut NameState,
        participations: Vec<Participation>,
        mut results: impl Iterator<Item = (ClaimResult, Option<Claim>)>,
    ) -> Option<bool> {
        let mut has_changed = state.is_in_step != self.is_in_step;
        state.is_in_step = self.is_in_step;
        state.was_in_step |= self.is_finished();
        if self.is_in_step {
            state.writes = 0;
            state.is_edited = false;
        }
        let mut stays = Vec::new();
        for (claimant, participation) in state.claimants.iter_mut().zip(participations) {
            let braked = self
                .withheld
                .filter(|(removal, _)| has_a_part_in(claimant, removal, self.ownership));
            let must_stay = braked.is_some() || participation.is_claim();
            if self.is_finished() {
                claimant.forget_dropped_types();
            }
            claimant.is_answering = participation.is_claim() && !self.is_delegated;
            let outcome = match (participation, braked) {
                (Participation::Claims { refusal, .. }, _) => {
                    let (result, published) = results.next()?;
                    claimant.last = published;
                    let outcome = self.take_result(claimant, result, state.unsynced > 0);
                    refusal.unwrap_or(outcome)
                }
                (Participation::Abstains(outcome, _), _) if claimant.state.is_active() => outcome,
                (_, Some((_, message))) => Outcome::new(Reason::Pending, message),
                (_, None) => self.unwritten.clone(),
            };
            claimant.reached_provider |= claimant.is_holder(self.ownership);
            if claimant.outcome() != outcome {
                log_outcome(self.name, claimant, &outcome);
                claimant.set_outcome(outcome);
                cx.notifier.object(claimant.object());
                has_changed = true;
            }
            let is_free =
                !must_stay && !claimant.state.is_active() && !self.keeps_waiting(claimant);
            if is_free && !claimant.is_released {
                claimant.is_released = true;
                cx.notifier.object(claimant.object());
            }
            stays.push(!is_free || (self.plan.is_held && claimant.has_values()));
        }
        let mut stays = stays.into_iter();
        state.claimants.retain(|_| stays.next() != Some(false));
        Some(has_changed)
    }

    fn take_result(
        &self,
        claimant: &mut Claimant,
        result: ClaimResult,
        is_unsynced: bool,
    ) -> Outcome {
        let was_programmed = claimant.reason == Reason::Programmed;
        match result {
            ClaimResult::Done if self.is_in_doubt => self.unwritten.clone(),
            ClaimResult::Done => {
                claimant.reached_provider = true;
                if is_unsynced && !was_programmed {
                    Outcome::new(
                        Reason::Pending,
                        "the provider is passing the change on to its servers",
                    )
                } else {
                    Reason::Programmed.into()
                }
            }
            // The change is another claimant's.
            ClaimResult::Due { present: true } if was_programmed => claimant.outcome(),
            ClaimResult::Due { .. } => self.unwritten.clone(),
            ClaimResult::Otherwise(outcome) => {
                claimant.reached_provider |= outcome.reason == Reason::Stale;
                outcome
            }
        }
    }

    /// Whether anything is left to do for a withdrawn claimant. If not, another claimant's refused
    /// write must not keep a deleted object's finalizer.
    fn keeps_waiting(&self, claimant: &Claimant) -> bool {
        if self.is_in_step {
            return false;
        }
        let Some(last) = &claimant.last else {
            return true;
        };
        let removes_its_values = |change: &Change| {
            let leaves = |value| {
                change
                    .before()
                    .is_some_and(|old| old.values.contains(value))
                    && change.after().is_none_or(|new| !new.values.contains(value))
            };
            last.iter().any(|set| set.values.iter().any(leaves))
        };
        self.is_in_doubt
            || self.plan.removes_name
            || claimant.desired.retain
            || self.ownership.our_shares().next().is_some()
            || claimant.is_holder(self.ownership)
            || self.plan.group.records.iter().any(removes_its_values)
    }
}

/// Notes which record sets at `name` are ours. Returns whether only retained ones are left.
fn note_owned(
    zone: &mut Zone,
    cx: &Context<'_>,
    name: &Name,
    ownership: &Ownership,
    plan: &Plan,
) -> bool {
    let unretained: Vec<_> = ownership
        .our_records()
        .filter(|set| !plan.retained.contains(&set.key()))
        .collect();
    let is_only_retained =
        unretained.is_empty() && !plan.retained.is_empty() && plan.group.is_empty();
    count_owned(
        zone,
        cx,
        name,
        ownership.is_ours() && !is_only_retained,
        unretained.len(),
    );
    if !plan.retained.is_empty() {
        zone.late_writes.disown(name);
    }
    zone.claims.track(name).were_ours = Fingerprints::of(unretained.into_iter());
    is_only_retained
}

fn count_owned(zone: &mut Zone, cx: &Context<'_>, name: &Name, is_owned: bool, sets: usize) {
    let has_changed = zone.claims.count_owned(name, is_owned, sets);
    if has_changed {
        cx.notifier.zone(&zone.handle.id);
    }
}

/// Drops `name` from every part of the zone.
pub(super) fn forget(zone: &mut Zone, cx: &Context<'_>, name: &Name) {
    zone.lookups.forget(name);
    zone.remembered.forget(name);
    let may_fit = zone.allowances.set(name, Vec::new(), true);
    zone.claims.mark_dirty(may_fit);
    count_owned(zone, cx, name, false, 0);
    let Some(mut state) = zone.claims.remove(name) else {
        return;
    };
    zone.effects.push(Effect::ReplanAbove(name.clone()));
    zone.peers
        .set_sharers(name, None, &zone.profile, &zone.mirror, cx.now);
    zone.brake.withdraw(name, cx.now);
    zone.brake.set_undecided(name, false, cx.now);
    zone.queue.writes.remove(name);
    zone.queue.adjustments.remove(name);
    zone.queue.forget_failures(name);
    zone.checks.reset(name, &mut state.check);
}

/// Why `plan` must wait, if it might take away what another installation with our owner id wrote.
fn duplicate_in_the_way(
    zone: &mut Zone,
    name: &Name,
    ownership: &Ownership,
    plan: &Plan,
    now: Instant,
) -> Option<&'static str> {
    let removes = plan.removes_name || !plan.inferred.is_empty();
    if removes && zone.peers.has_duplicate_owner() {
        return Some("nothing is deleted while another installation uses our owner id");
    }
    let mark = ownership
        .our_mark()
        .filter(|mark| removes || (!mark.shares.is_empty() && !plan.group.is_empty()))?;
    let until = zone
        .peers
        .challenge(mark.installation.as_ref()?, &zone.profile, now)?;
    zone.claims.set_timer(name, until);
    Some(
        "an earlier installation with our owner id wrote this name; waiting to see that it is gone",
    )
}

/// Whether some of the removed values are, or may be, the claimant's.
fn has_a_part_in(claimant: &Claimant, removal: &Removal, ownership: &Ownership) -> bool {
    let is_merged = ownership
        .provenances()
        .any(|provenance| provenance.objects > 1);
    let is_neighbour = || {
        ownership
            .holders()
            .any(|holder| holder.is_in(&claimant.object().namespace))
    };
    match &claimant.last {
        Some(last) => removal.overlaps(last),
        None => claimant.had_a_part(ownership) || (is_merged && is_neighbour()),
    }
}

fn unwritten(
    zone: &Zone,
    cx: &Context<'_>,
    name: &Name,
    plan: &Plan,
    obstacle: Option<&str>,
) -> Outcome {
    if let Some(obstacle) = obstacle {
        return Outcome::new(Reason::Pending, obstacle);
    }
    if let Some(outcome) = zone.queue.quota.outcome(&plan.group) {
        return outcome;
    }
    if let Some(refusal) = zone.queue.writes.refusal(name) {
        return refusal.outcome.clone();
    }
    match plan
        .group
        .records
        .iter()
        .chain(plan.group.in_order())
        .next()
    {
        Some(change) if zone.profile.observe_only || cx.settings.dry_run => {
            let change = zonewright_core::excerpt(&change.to_string());
            Outcome::new(
                Reason::Pending,
                format!("the zone is only observed; otherwise we would {change}"),
            )
        }
        _ => Reason::Pending.into(),
    }
}

fn log_outcome(name: &Name, claimant: &Claimant, outcome: &Outcome) {
    let object = claimant.object();
    // That a zone is full is said once, and not for each name.
    if outcome.reason == Reason::NotApplicable && !outcome.message.is_empty() {
        tracing::info!(%object, %name, reason = %outcome.reason, "{}", outcome.message);
    } else if matches!(outcome.severity(), Severity::Failed | Severity::Held)
        && *outcome != Quota::no_room()
    {
        tracing::warn!(%object, %name, reason = %outcome.reason, "{}", outcome.message);
    } else if !outcome.message.is_empty() {
        tracing::debug!(%object, %name, reason = %outcome.reason, "{}", outcome.message);
    }
}
