//! Looks up the load balancers' hostnames that an index needs, and keeps the answers fresh.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, timeout, timeout_at};
use zonewright_core::Name;

const REFRESH: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(5);
const DEADLINE: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 16;

pub(crate) type Answer = Result<Vec<IpAddr>, String>;

pub(crate) async fn ask_the_system(hostname: Name) -> Answer {
    let found = tokio::net::lookup_host((hostname.as_str(), 0))
        .await
        .map_err(|error| error.to_string())?;
    Ok(found.map(|socket| socket.ip()).collect())
}

/// Runs until `changes` closes. `needed` gives each hostname, and whether it has had no answer at
/// all.
pub(crate) async fn follow<Lookup: Future<Output = Answer>>(
    mut changes: Receiver<bool>,
    needed: impl Fn() -> BTreeMap<Name, bool>,
    look_up: impl Fn(Name) -> Lookup,
    report: impl Fn(&Name, Answer),
) {
    let mut due = BTreeMap::<Name, Instant>::new();
    loop {
        let needed = needed();
        let now = Instant::now();
        due.retain(|hostname, at| needed.get(hostname) == Some(&false) && *at > now);
        let stale: Vec<_> = needed
            .into_keys()
            .filter(|hostname| !due.contains_key(hostname))
            .collect();
        let lookups = stream::iter(stale).map(|hostname: Name| {
            let lookup = timeout(DEADLINE, look_up(hostname.clone()));
            async {
                (
                    hostname,
                    lookup
                        .await
                        .unwrap_or_else(|_| Err("the resolver did not answer in time".into())),
                )
            }
        });
        let mut answers = lookups.buffer_unordered(AT_ONCE);
        while let Some((hostname, answer)) = answers.next().await {
            let pause = if answer.is_ok() { REFRESH } else { RETRY };
            report(&hostname, answer);
            due.insert(hostname, Instant::now() + pause);
        }
        let next = due.values().min().copied().unwrap_or(now + REFRESH);
        if let Ok(Err(_)) = timeout_at(next, changes.changed()).await {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_silent_resolver_is_a_failure_that_is_retried_sooner_than_an_answer_is_refreshed() {
        let start = Instant::now();
        let changes = tokio::sync::watch::Sender::new(false);
        let reports = RefCell::new(Vec::new());
        let needed = || [(Name::from_stored("lb.test"), reports.borrow().is_empty())].into();
        let look_up = |_| async {
            if reports.borrow().is_empty() {
                std::future::pending().await
            } else {
                Ok(Vec::new())
            }
        };
        let report = |_: &Name, answer: Answer| {
            reports
                .borrow_mut()
                .push((start.elapsed().as_secs(), answer.is_ok()));
            changes.send_modify(|_| ());
        };
        timeout(
            Duration::from_secs(50),
            follow(changes.subscribe(), needed, look_up, report),
        )
        .await
        .unwrap_err();
        assert_eq!(reports.into_inner(), [(10, false), (15, true), (45, true)]);
    }
}
