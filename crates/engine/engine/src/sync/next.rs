//! Decides what a zone's worker does next.

use std::time::Duration;

use tokio::time::Instant;

use super::batch::{self, cheapest_read};
use super::narrowing::Stage;
use crate::context::Context;
use crate::job::{Call, Job};
use crate::planning::brake::judge_deletes;
use crate::planning::name::plan_name;
use crate::planning::private;
use crate::zone::Zone;
use crate::zone::scheduler::Phase;
use crate::{Account, Backend, gate};

/// How many names are planned before the lock is given up for a moment.
const PLAN_AT_ONCE: usize = 1000;
/// A zone with nothing scheduled still looks up this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

pub(crate) enum Action {
    Call(Job),
    /// Give up the lock, and ask again.
    Yield,
    SleepUntil(Instant),
}

pub(crate) fn next_action(zone: &mut Zone, cx: &Context<'_>, holds_lease: bool) -> Action {
    zone.scheduler.enter(Phase::Planning);
    zone.scheduler.acknowledge_wake();
    if zone.profile.is_idle() {
        zone.claims.expire_withdrawals(cx.now, |object| {
            cx.objects
                .get(object)
                .is_some_and(|known| known.desired.deleting)
        });
        return sleep(zone, cx, zone.claims.next_timer());
    }
    if can_plan(zone, cx) {
        plan_some(zone, cx);
        if zone.claims.has_dirty() {
            return Action::Yield;
        }
    }
    let Backend::Ready {
        account,
        zone: provider_zone,
    } = zone.profile.backend.clone()
    else {
        return sleep(zone, cx, None);
    };
    let paused_until = zone
        .scheduler
        .paused_until()
        .max(account.paused_until())
        .filter(|until| *until > cx.now);
    if paused_until.is_some() {
        return sleep(zone, cx, paused_until);
    }
    let may_write = zone.profile.may_write(holds_lease) && !cx.settings.dry_run;
    let Some(call) = next_call(zone, cx, &account, may_write) else {
        // Planning the batch may have asked for a read.
        if zone.mirror.must_read() {
            return Action::Yield;
        }
        let retry_at = paced_stage(zone, may_write)
            .filter(|_| can_plan(zone, cx))
            .map(|_| account.retry_at());
        let call_at = next_call_at(zone, cx, may_write)
            .into_iter()
            .chain(retry_at)
            .min();
        return sleep(zone, cx, call_at);
    };
    match call {
        Call::Read => zone.mirror.begin_whole_read(cx.now),
        Call::ReadNames { .. } => zone.mirror.begin_name_read(),
        _ => {}
    }
    zone.scheduler.enter(if call.writes() {
        Phase::Writing
    } else {
        Phase::Reading
    });
    Action::Call(Job {
        account,
        zone: provider_zone,
        call,
    })
}

fn can_plan(zone: &Zone, cx: &Context<'_>) -> bool {
    cx.is_open && zone.mirror.records().is_some()
}

fn plan_some(zone: &mut Zone, cx: &Context<'_>) {
    let has_lost_a_duplicate = zone.peers.forget_silent_duplicates(&zone.profile, cx.now);
    if has_lost_a_duplicate {
        zone.replan_all();
    }
    while let Some(name) = zone.claims.pop_due_timer(cx.now) {
        if let Some(state) = zone.claims.get_mut(&name) {
            zone.mirror.expire(&mut state.freshness);
            zone.claims.mark_dirty([name]);
        }
    }
    private::follow_servers(zone);
    let may_fit = zone.queue.quota.reopen(zone.mirror.set_count(), cx.now);
    zone.claims.mark_dirty(may_fit);
    for _ in 0..PLAN_AT_ONCE {
        let Some(name) = zone.claims.pop_dirty() else {
            break;
        };
        plan_name(zone, cx, &name);
    }
    if zone.is_planned() {
        judge_deletes(zone, cx);
        if !zone.claims.is_planned_once() {
            zone.claims.note_planned();
            zone.claims.mark_dirty(zone.allowances.waiting());
            cx.notifier.zone(&zone.handle.id);
        }
    }
}

fn next_call(
    zone: &mut Zone,
    cx: &Context<'_>,
    account: &Account,
    may_write: bool,
) -> Option<Call> {
    let upkeep = next_upkeep(zone, cx.now);
    if upkeep.is_some() || !can_plan(zone, cx) {
        return upkeep;
    }
    let mut call = next_for_names(zone, cx, may_write);
    if call.is_none()
        && let Some(stage) = paced_stage(zone, may_write)
        && account.take_retry(cx.now)
    {
        stage.lanes(zone).admit();
        call = next_for_names(zone, cx, may_write);
    }
    if call.is_none() && !zone.claims.has_dirty() {
        zone.queue.quota.settle();
        let has_recovered = zone.scheduler.forget_failed_writes();
        if has_recovered {
            zone.notify_all(cx.notifier);
        }
    }
    call
}

/// Names that have not failed go first, whichever call they wait for.
fn next_for_names(zone: &mut Zone, cx: &Context<'_>, may_write: bool) -> Option<Call> {
    if zone.lookups.unknown.has_fresh() {
        return batch::next_lookup(zone, cx);
    }
    if zone.queue.adjustments.has_fresh() {
        return batch::next_adjustment(zone);
    }
    // A heartbeat that keeps failing must not keep names waiting.
    let names_go_first = zone.scheduler.failed_writes() > 0 && zone.queue.writes.has_fresh();
    let mut call = next_heartbeat_call(zone, cx.now, may_write && !names_go_first);
    // A batch comes out empty when planning finds that its names need no write after all.
    while may_write && call.is_none() {
        let had_work = zone.queue.writes.has_work();
        call = batch::next_write(zone, cx);
        if !had_work {
            break;
        }
    }
    call.or_else(|| batch::next_lookup(zone, cx))
        .or_else(|| batch::next_adjustment(zone))
}

/// The kind of call for which names wait for their share of the account's calls.
fn paced_stage(zone: &mut Zone, may_write: bool) -> Option<Stage> {
    let mut stages = Stage::ALL
        .into_iter()
        .filter(|stage| may_write || *stage != Stage::Write);
    stages.find(|stage| stage.lanes(zone).has_paced())
}

/// The calls that keep the mirror true, and that go before all others.
fn next_upkeep(zone: &Zone, now: Instant) -> Option<Call> {
    let capabilities = &zone.profile.capabilities;
    let scheduler = &zone.scheduler;
    if zone.mirror.must_read()
        || scheduler.read_at() <= now
        || zone.late_read_at().is_some_and(|at| at <= now)
    {
        return Some(Call::Read);
    }
    let may_keep_bisecting =
        capabilities.takes_batches() && zone.queue.was_refused && zone.queue.writes.has_suspects();
    if !zone.mirror.in_doubt().is_empty() && !may_keep_bisecting {
        return Some(cheapest_read(
            zone,
            zone.mirror.in_doubt().clone(),
            Vec::new(),
        ));
    }
    if capabilities.probe_every.is_some() && scheduler.probe_at() <= now {
        return Some(zone.mirror.version().map_or(Call::Read, Call::Probe));
    }
    let change = zone
        .queue
        .oldest_unsynced()
        .filter(|_| scheduler.sync_at() <= now)?;
    Some(Call::AwaitSync(change.to_owned()))
}

fn next_heartbeat_call(zone: &mut Zone, now: Instant, may_write: bool) -> Option<Call> {
    if may_write {
        let own = zone
            .peers
            .read_before_renewal(&zone.profile, &zone.mirror, now);
        if let Some(name) = own {
            return Some(cheapest_read(zone, [name].into(), Vec::new()));
        }
        let renewal = zone.peers.renew(&zone.profile, &zone.mirror, now);
        if let Some(groups) = renewal.and_then(gate::note) {
            return Some(Call::Apply {
                groups,
                seen: zone.mirror.version(),
            });
        }
    }
    zone.peers.read_at(now).filter(|at| *at <= now)?;
    Some(cheapest_read(
        zone,
        zone.peers.heartbeat_names().cloned().collect(),
        Vec::new(),
    ))
}

fn next_call_at(zone: &Zone, cx: &Context<'_>, may_write: bool) -> Option<Instant> {
    let can_plan = can_plan(zone, cx);
    let times = [
        Some(zone.scheduler.read_at()),
        zone.profile
            .capabilities
            .probe_every
            .map(|_| zone.scheduler.probe_at()),
        zone.queue
            .oldest_unsynced()
            .map(|_| zone.scheduler.sync_at()),
        zone.peers.read_at(cx.now).filter(|_| can_plan),
        zone.peers.renew_at().filter(|_| can_plan && may_write),
        zone.brake_note
            .refused_until()
            .filter(|until| *until > cx.now),
        zone.late_read_at(),
        zone.queue.quota.retry_at().filter(|_| can_plan),
    ];
    times.into_iter().flatten().min()
}

fn sleep(zone: &mut Zone, cx: &Context<'_>, next_call_at: Option<Instant>) -> Action {
    let can_plan = can_plan(zone, cx);
    if can_plan && zone.claims.has_dirty() {
        return Action::Yield;
    }
    let can_judge = can_plan && !zone.awaits_provider() && !zone.profile.config.retaining;
    let judge_at = zone.brake.judge_at().filter(|_| can_judge);
    let timer = zone.claims.next_timer().filter(|_| can_plan);
    let is_waiting =
        zone.error().is_none() && (judge_at.is_some() || zone.queue.oldest_unsynced().is_some());
    zone.scheduler.enter(if is_waiting {
        Phase::Waiting
    } else {
        Phase::Resting
    });
    // Planning in this step may have woken the zone itself, for work that is done by now.
    zone.scheduler.acknowledge_wake();
    cx.notifier.zone(&zone.handle.id);
    Action::SleepUntil(
        [next_call_at, judge_at, timer]
            .into_iter()
            .flatten()
            .min()
            .unwrap_or(cx.now + LONGEST_SLEEP),
    )
}
