//! The task of one zone: asks what to do, does it, and hands the result back.

use std::sync::Arc;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use zonewright_core::ZoneId;
use zonewright_provider::{Error, ErrorKind, Result};

use crate::job::{Job, Reply};
use crate::zone::Step;
use crate::{Leadership, Shared};

/// How a zone's tasks find it, and are woken. A zone that is removed and added again gets a new one.
pub(crate) struct Post {
    pub id: ZoneId,
    pub work: Notify,
    pub queries: Notify,
    pub removed: CancellationToken,
}

impl Post {
    /// Returns when the zone's tasks should end.
    pub async fn ended(&self, shared: &Shared) {
        tokio::select! {
            () = self.removed.cancelled() => {}
            () = shared.stop.cancelled() => {}
        }
    }
}

pub(crate) async fn run(shared: Arc<Shared>, post: Arc<Post>, _counted: watch::Receiver<()>) {
    while !shared.stop.is_cancelled() {
        let now = Instant::now();
        let leads = shared.leadership.borrow().holds(now);
        let Some(step) = shared.state.lock().with_zone(&post, now, |zone, world| zone.next_step(world, leads)) else {
            return;
        };
        match step {
            Step::Again => tokio::task::yield_now().await,
            Step::Rest(until) => {
                shared.rested.notify_waiters();
                tokio::select! {
                    biased;
                    () = post.work.notified() => {}
                    () = sleep_until(until) => {}
                    () = post.ended(&shared) => {}
                }
            }
            Step::Call(job) => {
                let Some(result) = carry_out(&shared, &post, &job).await else { return };
                shared.state.lock().with_zone(&post, Instant::now(), |zone, world| zone.finish(world, job, result));
            }
        }
    }
}

/// `None` if the zone's tasks ended first. A write that has begun is seen through.
async fn carry_out(shared: &Shared, post: &Post, job: &Job) -> Option<Result<Reply>> {
    let needs_lease = job.call.writes() && !job.account.provider().capabilities().in_process;
    let lease_lost = || Err(Error::new(ErrorKind::Unavailable, "this replica lost its lease during a write"));
    // A write that waits for its turn is out of date once the lease has lapsed, even if the lease comes back.
    let _turn = tokio::select! {
        biased;
        () = post.ended(shared) => return None,
        () = deposed(shared.leadership.subscribe()), if needs_lease => return Some(lease_lost()),
        turn = job.account.calls.acquire() => turn,
    };
    let start = Instant::now();
    let result = tokio::select! {
        biased;
        () = deposed(shared.leadership.subscribe()), if needs_lease => lease_lost(),
        () = post.ended(shared), if !job.call.writes() => return None,
        result = job.run() => result,
    };
    shared.calls.record(&job.call, result.as_ref().err(), start.elapsed());
    Some(result)
}

async fn deposed(mut leadership: watch::Receiver<Leadership>) {
    loop {
        let current = *leadership.borrow_and_update();
        if !current.holds(Instant::now()) {
            return;
        }
        let end = if let Leadership::Until(end) = current { Some(end) } else { None };
        tokio::select! {
            _ = leadership.changed() => {}
            () = sleep_until(end.unwrap_or_else(Instant::now)), if end.is_some() => {}
        }
    }
}
