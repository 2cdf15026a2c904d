//! The task of one zone: asks what to do, does it, and hands the result back.

use std::sync::Arc;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use zonewright_provider::Result;

use crate::gate::lease_lost;
use crate::job::{Job, Reply};
use crate::sync::{self, Action};
use crate::zone::ZoneHandle;
use crate::{Leadership, Shared};

pub(crate) async fn run(
    shared: Arc<Shared>,
    handle: Arc<ZoneHandle>,
    _counted: watch::Receiver<()>,
) {
    while !shared.stop.is_cancelled() {
        let now = Instant::now();
        let holds_lease = shared.leadership.borrow().holds(now);
        let action = shared.with_zone(&handle, now, |zone, cx| {
            sync::next_action(zone, cx, holds_lease)
        });
        match action {
            None => return,
            Some(Action::Yield) => tokio::task::yield_now().await,
            Some(Action::SleepUntil(until)) => {
                shared.rested.notify_waiters();
                tokio::select! {
                    biased;
                    () = handle.work.notified() => {}
                    () = sleep_until(until) => {}
                    () = shared.ended(&handle) => {}
                }
            }
            Some(Action::Call(job)) => {
                let Some(result) = carry_out(&shared, &handle, &job).await else {
                    return;
                };
                shared.with_zone(&handle, Instant::now(), |zone, cx| {
                    sync::finish(zone, cx, &job, result)
                });
            }
        }
    }
}

/// `None` if the zone's tasks ended first. A write that has begun is seen through.
async fn carry_out<'a>(
    shared: &Shared,
    handle: &ZoneHandle,
    job: &'a Job,
) -> Option<Result<Reply<'a>>> {
    let needs_lease = job.call.writes() && job.account.needs_lease();
    // A write that waits for its turn is out of date once the lease has lapsed, even if the lease
    // comes back.
    let _turn = tokio::select! {
        biased;
        () = shared.ended(handle) => return None,
        () = deposed(shared.leadership.subscribe()), if needs_lease => return Some(Err(lease_lost())),
        turn = job.account.calls.acquire() => turn,
    };
    let start = Instant::now();
    let result = tokio::select! {
        biased;
        () = deposed(shared.leadership.subscribe()), if needs_lease => Err(lease_lost()),
        () = shared.ended(handle), if !job.call.writes() => return None,
        result = job.run() => result,
    };
    shared
        .calls
        .record(&job.call, result.as_ref().err(), start.elapsed());
    Some(result)
}

async fn deposed(mut leadership: watch::Receiver<Leadership>) {
    loop {
        let current = *leadership.borrow_and_update();
        if !current.holds(Instant::now()) {
            return;
        }
        let end = if let Leadership::Until(end) = current {
            Some(end)
        } else {
            None
        };
        tokio::select! {
            _ = leadership.changed() => {}
            () = sleep_until(end.unwrap_or_else(Instant::now)), if end.is_some() => {}
        }
    }
}
