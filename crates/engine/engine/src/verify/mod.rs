//! Asks a zone's authoritative servers whether they answer with what was programmed, off the write path.

mod answer;
mod checks;
pub mod servers;

use std::sync::Arc;
use std::time::Duration;

pub use answer::difference;
pub(crate) use checks::{Check, Checks};
use futures::StreamExt;
use parking_lot::Mutex;
use servers::Server;
use tokio::time::{Instant, sleep_until};
use zonewright_core::{Name, RecordSet, Served};

use crate::backoff;
use crate::worker::Post;
use crate::{Backend, Shared, Verify};

/// The budget that all zones share: 500 queries a second.
const QUERY_GAP: Duration = Duration::from_millis(2);
const BURST: Duration = Duration::from_millis(200);
const NAMES_AT_ONCE: usize = 32;
/// How long the zone's servers, and its delegation, are taken to stay as they were found.
const SERVERS_LAST: Duration = Duration::from_secs(300);

pub(crate) struct Verifier {
    next_query: Mutex<Instant>,
}

impl Verifier {
    pub fn new() -> Self {
        Self { next_query: Mutex::new(Instant::now()) }
    }

    async fn take_turn(&self) {
        let now = Instant::now();
        let turn = {
            let mut next = self.next_query.lock();
            *next = (*next).max(now) + QUERY_GAP;
            *next
        };
        if turn > now + BURST {
            sleep_until(turn - BURST).await;
        }
    }
}

/// One name to check, as it was stored at `revision`.
struct Question {
    name: Name,
    revision: u16,
    sets: Vec<RecordSet>,
}

struct Known {
    servers: Vec<Server>,
    verify: Verify,
    until: Instant,
}

pub(crate) async fn run(shared: Arc<Shared>, post: Arc<Post>) {
    tokio::select! {
        () = post.ended(&shared) => {}
        _ = check_names(&shared, &post) => {}
    }
}

/// Returns only when the zone is gone.
async fn check_names(shared: &Shared, post: &Post) -> Option<()> {
    let (mut known, mut failures) = (None::<Known>, 0);
    loop {
        let now = Instant::now();
        let (due_at, verify) = shared
            .state
            .lock()
            .with_zone(post, now, |zone, _| (zone.checks.due_at(now), zone.checks.verify.clone()))?;
        if due_at.is_none_or(|at| at > now) {
            tokio::select! {
                () = post.queries.notified() => {}
                () = sleep_until(due_at.unwrap_or(now)), if due_at.is_some() => {}
            }
            continue;
        }
        let Some(servers) =
            known.as_ref().filter(|known| known.verify == verify && known.until > now).map(|known| &known.servers)
        else {
            let found = find_servers(shared, post, &verify).await?;
            shared.state.lock().with_zone(post, now, |zone, world| {
                let obstacle = found.as_ref().err().cloned();
                if std::mem::replace(&mut zone.checks.obstacle, obstacle) != zone.checks.obstacle {
                    zone.announce_all(&world.state.news);
                }
            })?;
            failures = if found.is_ok() { 0 } else { failures + 1 };
            known = found.ok().map(|servers| Known { servers, verify, until: now + SERVERS_LAST });
            if known.is_none() {
                tokio::time::sleep(backoff::ZONE.after(failures)).await;
            }
            continue;
        };
        let questions = shared.state.lock().with_zone(post, now, |zone, world| zone.questions(world, NAMES_AT_ONCE))?;
        let mut answers: futures::stream::FuturesUnordered<_> = (questions.into_iter())
            .map(|question| async { (answer::ask_all(&shared.verifier, servers, &question.sets).await, question) })
            .collect();
        let mut were_silent = false;
        while let Some((served, question)) = answers.next().await {
            were_silent |= matches!(served, Served::Unknown(_));
            shared
                .state
                .lock()
                .with_zone(post, Instant::now(), |zone, world| zone.answered(world, &question, served))?;
        }
        drop(answers);
        if were_silent {
            known = None;
        }
    }
}

async fn find_servers(shared: &Shared, post: &Post, verify: &Verify) -> Option<Result<Vec<Server>, Served>> {
    let (apex, backend, glue) = shared.state.lock().with_zone(post, Instant::now(), |zone, _| {
        let glue = zone.mirror.as_ref().map(|mirror| servers::listed_in(mirror, &zone.config.apex)).unwrap_or_default();
        (zone.config.apex.clone(), zone.backend.clone(), glue)
    })?;
    let found = match verify {
        Verify::Off => Ok(Vec::new()),
        Verify::Servers(addresses) => Ok(addresses.iter().copied().map(Server::at).collect()),
        Verify::NameServers { resolver, egress } => {
            let mut listed = glue;
            if listed.is_empty()
                && let Backend::Ready { account, zone } = backend
            {
                let provider = account.provider();
                let details =
                    tokio::time::timeout(provider.capabilities().deadline, provider.describe_zone(&zone)).await;
                listed.extend(
                    details
                        .into_iter()
                        .flatten()
                        .flat_map(|details| details.name_servers)
                        .map(|name| (name, Vec::new())),
                );
            }
            servers::delegated(&apex, listed, *resolver, egress).await
        }
    };
    Some(match found {
        Ok(servers) => servers::reachable(&apex, servers).await,
        Err(obstacle) => Err(obstacle),
    })
}
