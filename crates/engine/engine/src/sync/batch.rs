//! Gathers names into one call: a write, the read that must come before it, or an adjustment.

use std::collections::{BTreeSet, HashSet};

use zonewright_core::plan::{PreRead, reshape};
use zonewright_core::{Capabilities, ChangeGroup, Intent, Name, RecordSet, ZoneView};
use zonewright_retry::Backoff;

use super::narrowing::{Stage, set_aside};
use super::replies::stores_something_else;
use crate::backoff;
use crate::context::Context;
use crate::job::Call;
use crate::planning::name::plan_name;
use crate::planning::{brake, succession};
use crate::zone::{Zone, quota};

/// How many claims go into one call of `adjust`.
const ADJUST_AT_ONCE: usize = 1000;
/// About how many names one call reads in a zone that cannot be listed.
const LOOK_UP_AT_ONCE: usize = 400;
/// This many are read name by name even in an empty zone.
const FEW_NAMES: usize = 4;

/// What a batch has used of the provider's limits.
#[derive(Default)]
struct Load {
    changes: usize,
    bytes: usize,
}

impl Load {
    fn add(&mut self, group: &ChangeGroup) {
        let bytes = |set: &RecordSet| -> usize {
            let overhead = set.name.as_str().len() + Capabilities::CHANGE_OVERHEAD;
            set.values
                .iter()
                .map(|value| value.wire_len() + overhead)
                .sum()
        };
        for set in group
            .in_order()
            .flat_map(|change| change.before().into_iter().chain(change.after()))
        {
            self.changes += 1;
            self.bytes += bytes(set);
        }
    }

    fn exceeds(&self, capabilities: &Capabilities) -> bool {
        self.changes > capabilities.max_changes || self.bytes > capabilities.max_bytes
    }
}

/// The next write, or the read that the write needs first. Each name is planned afresh.
pub(super) fn next_write(zone: &mut Zone, cx: &Context<'_>) -> Option<Call> {
    if let Some(groups) = brake::next_note(zone, cx.now) {
        return Some(Call::Apply {
            groups,
            seen: zone.mirror.version(),
        });
    }
    let capabilities = &zone.profile.capabilities;
    let provider_checks = capabilities.atomic && capabilities.compare_and_swap;
    let may_be_stale = zone.profile.has_other_writers();
    let names = zone
        .queue
        .writes
        .next_batch(if capabilities.takes_batches() {
            capabilities.max_changes
        } else {
            1
        });
    let mut groups = Vec::new();
    let mut load = Load::default();
    let mut relied_on = HashSet::new();
    let mut needs_whole_read = false;
    let mut unread = BTreeSet::new();
    let mut subjects = Vec::new();
    let mut room = zone.queue.quota.room();
    for name in &names {
        let Some(plan) = plan_name(zone, cx, name) else {
            continue;
        };
        // Two names can depend on one ownership record. The second waits for the first's write.
        if plan.rests_on.iter().any(|name| relied_on.contains(name)) {
            continue;
        }
        if let Some(times) = zone.queue.repeats.take_futility(&plan.group) {
            let wait = backoff::HARMFUL.after(times);
            set_aside(
                zone,
                cx,
                Stage::Write,
                name,
                stores_something_else(),
                Backoff::new(wait, wait),
            );
            continue;
        }
        if quota::grows(&plan.group) {
            let Some(left) = room.checked_sub(1) else {
                break;
            };
            room = left;
        }
        let freshness = &zone.claims.get(name)?.freshness;
        match plan.pre_read {
            PreRead::Zone if may_be_stale && !zone.mirror.is_zone_fresh(freshness) => {
                needs_whole_read = true
            }
            PreRead::Names
                if may_be_stale && !provider_checks && !zone.mirror.is_name_fresh(freshness) =>
            {
                // Where the provider refuses to create what exists, a new ownership record needs no
                // read.
                let is_checked = |other: &Name| {
                    zone.profile.capabilities.compare_and_swap
                        && other != name
                        && zone.mirror.at(other).is_empty()
                        && plan
                            .group
                            .mark
                            .iter()
                            .any(|change| change.set().name == *other)
                };
                unread.extend(
                    plan.rests_on
                        .iter()
                        .filter(|other| !is_checked(other))
                        .cloned(),
                );
                subjects.push(name.clone());
            }
            _ => {
                load.add(&plan.group);
                if load.exceeds(&zone.profile.capabilities) && !groups.is_empty() {
                    break;
                }
                relied_on.extend(plan.rests_on.iter().cloned());
                groups.extend(zone.brake.clear(plan));
            }
        }
    }
    let reads_first = zone
        .queue
        .take_turn(needs_whole_read || !unread.is_empty(), !groups.is_empty());
    if reads_first {
        let is_a_backlog = zone.profile.capabilities.lists_zone
            && zone.queue.writes.due().len() > names_worth_a_whole_read(zone)
            && subjects.len() >= names.len();
        return Some(if needs_whole_read || is_a_backlog {
            Call::Read
        } else {
            cheapest_read(zone, unread, subjects)
        });
    }
    for group in &groups {
        for claimant in zone.claims.claimants_mut(&group.name) {
            if !claimant.reached_provider && claimant.awaits_write() {
                claimant.reached_provider = true;
                cx.notifier.object(claimant.object());
            }
        }
    }
    (!groups.is_empty()).then(|| Call::Apply {
        groups: groups.into_iter().collect(),
        seen: zone.mirror.version(),
    })
}

fn names_worth_a_whole_read(zone: &Zone) -> usize {
    (zone.mirror.set_count() / 100).max(24)
}

/// The cheapest read that covers `names`, on behalf of the planned names in `subjects`.
pub(super) fn cheapest_read(zone: &Zone, names: BTreeSet<Name>, subjects: Vec<Name>) -> Call {
    let capabilities = &zone.profile.capabilities;
    // A zone with fewer record sets than that comes in one call, for no more bytes than the names.
    let most = (2 * names_worth_a_whole_read(zone)).min(zone.mirror.set_count().max(FEW_NAMES));
    if !capabilities.lists_zone || (capabilities.reads_names && names.len() <= most) {
        Call::ReadNames {
            names: names.into_iter().collect(),
            subjects,
        }
    } else {
        Call::Read
    }
}

/// In a zone that cannot be listed, the first read of the names that wait for one.
pub(super) fn next_lookup(zone: &mut Zone, cx: &Context<'_>) -> Option<Call> {
    let waiting = zone.lookups.unknown.next_batch(LOOK_UP_AT_ONCE);
    let view = zone.view().filter(|_| !waiting.is_empty())?;
    let siblings: Vec<_> = succession::siblings(zone, cx)
        .map(|sibling| sibling.profile.config.writer.clone())
        .collect();
    let mut names: BTreeSet<_> = brake::note_name(zone).into_iter().collect();
    let mut subjects = Vec::new();
    for subject in waiting {
        if names.len() >= LOOK_UP_AT_ONCE {
            break;
        }
        names.extend(view.names_about(&subject, &siblings));
        subjects.push(subject);
    }
    Some(Call::ReadNames {
        names: names.into_iter().collect(),
        subjects,
    })
}

/// Has the provider adjust the claims that wait for that.
pub(super) fn next_adjustment(zone: &mut Zone) -> Option<Call> {
    let config = &zone.profile.config;
    let view = ZoneView::new(config, &zone.profile.capabilities, zone.mirror.records()?);
    let mut claims = Vec::new();
    let mut objects = Vec::new();
    for name in zone.queue.adjustments.next_batch(ADJUST_AT_ONCE) {
        let earlier = claims.len();
        for claimant in zone
            .claims
            .claimants_mut(&name)
            .iter_mut()
            .filter(|claimant| claimant.adjusted().is_none())
        {
            let Some(Intent::Publish(claim)) = claimant.desired.intent(&name) else {
                continue;
            };
            let Some(claim) = config.permit(&claimant.desired, &name, claim).claim else {
                continue;
            };
            let sets = reshape(view, &name, &claimant.desired, &claim);
            if sets.is_empty() {
                claimant.set_adjusted(Some(Ok(claim)));
            } else {
                claims.push((name.clone(), sets.into()));
                objects.push(claimant.desired.clone());
            }
        }
        if claims.len() == earlier {
            zone.queue.adjustments.remove(&name);
            zone.claims.mark_dirty([name]);
        }
    }
    (!claims.is_empty()).then_some(Call::Adjust { claims, objects })
}
