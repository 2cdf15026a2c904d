//! Asks a zone's authoritative servers whether they answer with what was programmed, off the write
//! path.

mod answer;
pub mod servers;

use std::sync::Arc;
use std::time::Duration;

pub use answer::difference;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use servers::Server;
use tokio::time::{Instant, sleep_until};
use zonewright_core::{Name, RecordSet, Served};
use zonewright_retry::Retries;

use crate::context::Context;
use crate::planning::name::ownership;
use crate::zone::{Zone, ZoneHandle};
use crate::{Backend, Shared, Verify, backoff};

/// The budget that all zones share: 500 queries a second.
const QUERY_GAP: Duration = Duration::from_millis(2);
const BURST: Duration = Duration::from_millis(200);
const NAMES_AT_ONCE: usize = 32;
/// How soon a provider that named no name server is asked again.
const DESCRIBE_AGAIN: Duration = Duration::from_secs(30);
/// How long the zone's servers, and its delegation, are taken to stay as they were found.
const SERVERS_LAST: Duration = Duration::from_secs(300);

/// How often they are asked for the zone's SOA. One question to each keeps every name's verdict
/// from growing old.
const PULSE: Duration = Duration::from_secs(20);

pub(crate) struct Verifier {
    next_query: Mutex<Instant>,
}

impl Verifier {
    pub fn new() -> Self {
        Self {
            next_query: Mutex::new(Instant::now()),
        }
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
    /// The provider may be set to answer every CNAME with addresses.
    may_be_flattened: bool,
}

struct KnownServers {
    servers: Vec<Server>,
    verify: Verify,
    until: Instant,
    pulse_at: Instant,
}

pub(crate) async fn run(shared: Arc<Shared>, handle: Arc<ZoneHandle>) {
    tokio::select! {
        () = shared.ended(&handle) => {}
        _ = check_names(&shared, &handle) => {}
    }
}

/// Returns only when the zone is gone.
async fn check_names(shared: &Shared, handle: &ZoneHandle) -> Option<()> {
    let mut known = None::<KnownServers>;
    let mut described = None;
    let mut has_been_served = false;
    let mut retries = Retries::new(backoff::ZONE);
    loop {
        let now = Instant::now();
        let (due_at, verify) = shared.with_zone(handle, now, |zone, _| {
            (zone.checks.due_at(now), zone.checks.verify().clone())
        })?;
        // Without a name to check there is no verdict to keep fresh.
        let pulse_at = due_at.map(|_| known.as_ref().map_or(now, |known| known.pulse_at));
        let is_pulse_due = pulse_at.is_some_and(|at| at <= now);
        let due_at = due_at.min(pulse_at);
        if due_at.is_none_or(|at| at > now) {
            tokio::select! {
                () = handle.queries.notified() => {}
                () = sleep_until(due_at.unwrap_or(now)), if due_at.is_some() => {}
            }
            continue;
        }
        known = known.filter(|known| known.verify == verify && known.until > now);
        if let Some(current) = known.as_mut().filter(|_| is_pulse_due) {
            let apex = shared.with_zone(handle, now, |zone, _| zone.profile.config.apex.clone())?;
            current.pulse_at = now + PULSE;
            let obstacle = servers::reachable(&apex, current.servers.clone(), has_been_served)
                .await
                .err();
            if obstacle.is_some() {
                set_obstacle(shared, handle, obstacle)?;
                known = None;
            }
            continue;
        }
        if let Some(KnownServers { servers, .. }) = &known {
            let have_all_answered = check_due_names(shared, handle, servers).await?;
            has_been_served = shared.with_zone(handle, now, |zone, _| zone.checks.has_served())?;
            if !have_all_answered {
                known = None;
            }
            continue;
        }
        let found = find_servers(shared, handle, &verify, &mut described, has_been_served).await?;
        set_obstacle(shared, handle, found.as_ref().err().cloned())?;
        known = found.ok().map(|servers| KnownServers {
            servers,
            verify,
            until: now + SERVERS_LAST,
            pulse_at: Instant::now() + PULSE,
        });
        match known {
            Some(_) => retries.reset(),
            None => retries.pause().await,
        }
    }
}

fn set_obstacle(shared: &Shared, handle: &ZoneHandle, obstacle: Option<Served>) -> Option<()> {
    shared.with_zone(handle, Instant::now(), |zone, cx| {
        let has_changed = zone.checks.set_obstacle(obstacle);
        if has_changed {
            zone.notify_all(cx.notifier);
        }
    })
}

/// Returns whether every server could be asked.
async fn check_due_names(shared: &Shared, handle: &ZoneHandle, servers: &[Server]) -> Option<bool> {
    let questions = shared.with_zone(handle, Instant::now(), due_questions)?;
    let ask = |question: Question| async move {
        let served = answer::ask_all(
            &shared.verifier,
            servers,
            &question.sets,
            question.may_be_flattened,
        )
        .await;
        (served, question)
    };
    let mut answers: FuturesUnordered<_> = questions.into_iter().map(ask).collect();
    let mut have_all_answered = true;
    while let Some((served, question)) = answers.next().await {
        have_all_answered &= !matches!(served, Served::Unknown(_));
        shared.with_zone(handle, Instant::now(), |zone, cx| {
            take_answer(zone, cx, &question, served)
        })?;
    }
    Some(have_all_answered)
}

fn due_questions(zone: &mut Zone, cx: &Context<'_>) -> Vec<Question> {
    let mut questions = Vec::new();
    while questions.len() < NAMES_AT_ONCE {
        let Some((name, revision)) = zone.checks.pop_due(cx.now) else {
            break;
        };
        if zone
            .claims
            .get(&name)
            .is_some_and(|state| state.check.is_at(revision))
            && let Some(ownership) = ownership(zone, cx, &name)
        {
            questions.push(Question {
                name,
                revision,
                sets: ownership.our_records().cloned().collect(),
                may_be_flattened: zone.profile.capabilities.flattens_apex_cname,
            });
        }
    }
    questions
}

fn take_answer(zone: &mut Zone, cx: &Context<'_>, question: &Question, served: Served) {
    let Some(state) = zone
        .claims
        .get_mut(&question.name)
        .filter(|state| state.check.is_at(question.revision))
    else {
        return;
    };
    let has_changed = zone
        .checks
        .record(&question.name, &mut state.check, served, cx.now);
    if has_changed {
        cx.notifier.objects(state.objects());
    }
}

async fn find_servers(
    shared: &Shared,
    handle: &ZoneHandle,
    verify: &Verify,
    described: &mut Option<Described>,
    has_been_served: bool,
) -> Option<Result<Vec<Server>, Served>> {
    let (apex, backend, mut listed) = shared.with_zone(handle, Instant::now(), |zone, _| {
        let apex = &zone.profile.config.apex;
        let listed = zone
            .mirror
            .records()
            .map(|mirror| servers::listed_in(mirror, apex))
            .unwrap_or_default();
        (apex.clone(), zone.profile.backend.clone(), listed)
    })?;
    let found = match verify {
        Verify::Off => Ok(Vec::new()),
        Verify::Servers(addresses) => Ok(addresses.iter().copied().map(Server::at).collect()),
        Verify::NameServers { resolver, egress } => {
            if listed.is_empty() {
                let is_current =
                    |known: &Described| known.backend == backend && known.until > Instant::now();
                if !described.as_ref().is_some_and(is_current) {
                    *described = Some(describe(backend).await);
                }
                let names = described.iter().flat_map(|known| &known.name_servers);
                listed.extend(names.map(|name| (name.clone(), Vec::new())));
            }
            servers::delegated(&apex, listed, *resolver, egress).await
        }
    };
    Some(match found {
        Ok(servers) => servers::reachable(&apex, servers, has_been_served).await,
        Err(obstacle) => Err(obstacle),
    })
}

/// The name servers of a zone that lists none, as its provider last gave them.
struct Described {
    backend: Backend,
    name_servers: Vec<Name>,
    until: Instant,
}

async fn describe(backend: Backend) -> Described {
    let mut name_servers = Vec::new();
    if let Backend::Ready { account, zone } = &backend {
        let details = account.describe_zone(zone).await;
        name_servers = details
            .map(|details| details.name_servers)
            .unwrap_or_default();
    }
    let lasts = if name_servers.is_empty() {
        DESCRIBE_AGAIN
    } else {
        SERVERS_LAST
    };
    Described {
        backend,
        name_servers,
        until: Instant::now() + lasts,
    }
}
