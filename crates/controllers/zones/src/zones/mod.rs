//! The DNSZone controller.

mod cache;
pub(crate) mod delegation;
mod deletion;
mod feed;
mod lookup;
mod notes;
pub(crate) mod place;
mod provision;
pub(crate) mod publicity;
mod remembered;
mod removal;
pub(crate) mod self_service;
mod signatures;
mod status;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub use cache::ZoneCache;
pub use deletion::blocked;
use kube::Resource;
use parking_lot::Mutex;
pub use status::is_troubled;
use zonewright_api::zone::ProviderKind;
use zonewright_api::{CLEANUP_FINALIZER, DNSZone};
use zonewright_core::{Name, Outcome, Reason, ZoneId};
use zonewright_engine::ZoneMode;
use zonewright_engine::gate::zones as gate;

use self::deletion::Stop;
use self::provision::Attempt;
use crate::{Context, ProviderKey, providers};
use zonewright_runtime::{EventType, Key, Lifecycle, Next, Result, target};

/// Counts change with every record, so their writes are gathered.
const GATHER: Duration = Duration::from_secs(1);
const RETRY_CLEANUP: Duration = Duration::from_secs(2);

struct Zones {
    context: Arc<Context>,
    attempts: Mutex<HashMap<Key, Attempt>>,
}

pub async fn run(context: Arc<Context>) {
    let zones = Zones {
        context: context.clone(),
        attempts: Mutex::default(),
    };
    let queue = &context.zone_queue;
    let follow = context.zones.follow_whole(
        context.api().clone(),
        target("dnszones"),
        |key, old, new| {
            on_change(&context, key, old.map(|old| &**old), new.map(|new| &**new));
        },
    );
    let work = async {
        context.startup.opened().await;
        // No limit, so that providers that hang cannot starve the others. Each connection has its
        // own.
        queue
            .run("DNSZone", usize::MAX, |key| zones.reconcile(key))
            .await;
    };
    let follow_leader = context.leader.on_change(|| {
        context.zone_cache.touch();
        queue.extend(context.zones.keys());
    });
    tokio::join!(
        follow,
        feed::run(&context),
        follow_engine(&context),
        follow_leader,
        work
    );
}

fn on_change(context: &Context, key: &Key, old: Option<&DNSZone>, new: Option<&DNSZone>) {
    let for_engine = |zone: &DNSZone| {
        let noted = (
            notes::used_zone(zone).map(str::to_owned),
            notes::of(zone).delegation,
        );
        (
            zone.metadata.uid.clone(),
            zone.metadata.generation,
            zone.approved_deletes(),
            feed::is_in_service(zone),
            noted,
        )
    };
    if old.map(for_engine) != new.map(for_engine) {
        context.zone_cache.touch();
    }
    context.zone_queue.add(key.clone());
    let left = old.map(ProviderKey::of);
    let joined = new.map(ProviderKey::of);
    let generation = |zone: &DNSZone| zone.metadata.generation;
    if old
        .into_iter()
        .chain(new)
        .any(|zone| !zone.spec.child_zones.is_empty())
        && old.map(generation) != new.map(generation)
    {
        queue_self_service(context);
    }
    let is_admitted = |zone: &DNSZone| (self_service::is_admitted(zone), notes::of(zone).creating);
    if left != joined
        || old.map(is_troubled) != new.map(is_troubled)
        || old.map(is_admitted) != new.map(is_admitted)
    {
        let providers = left
            .into_iter()
            .chain(joined)
            .filter(|holder| holder.kind == ProviderKind::DNSProvider);
        context
            .provider_queue
            .extend(providers.map(|holder| holder.key));
    }
}

/// Their grants may have changed.
fn queue_self_service(context: &Context) {
    let zones = context.zones.filter(|zone| zone.is_self_service());
    context
        .zone_queue
        .extend(zones.iter().map(|zone| Key::of(&zone.metadata)));
}

async fn follow_engine(context: &Context) {
    let mut changes = context.engine.subscribe();
    loop {
        let changed = changes.next().await;
        for id in &changed.zones {
            let delay = if note_progress(context, id) {
                Duration::ZERO
            } else {
                GATHER
            };
            context.zone_queue.add_after(Key::of_zone(id), delay);
        }
        let children = changed
            .objects
            .iter()
            .filter(|object| *object.kind == delegation::KIND);
        context
            .zone_queue
            .extend(children.map(|object| Key::new(object.namespace.clone(), object.name.clone())));
    }
}

/// Notes the end of a zone's first sync. Returns whether that has just happened.
fn note_progress(context: &Context, id: &ZoneId) -> bool {
    // Read first, so that a standby's report never counts for a term that starts meanwhile.
    let term = context.zone_cache.term(id);
    let (Some(report), Some(zone)) = (
        context.engine.zone_report(id),
        context.zones.get(&Key::of_zone(id)),
    ) else {
        return false;
    };
    if !report.settled || report.error.is_some() {
        return false;
    }
    if let (Ok(located), Some((builtin, _))) = (
        context.zone_cache.entry(&zone).place,
        &context.settings.builtin,
    ) && located.connection.capabilities().in_process
    {
        builtin.set_unknown(
            &located.zone,
            context.engine.unknown_names(id).unwrap_or_default(),
        );
        builtin.open_zone(&located.zone);
    }
    context.zone_cache.mark_loaded(id, term)
}

impl Zones {
    async fn reconcile(&self, key: Key) -> Result<Next> {
        let context = &*self.context;
        // What we have of it is out of date.
        if context.zones.undecodable(&key).is_some() {
            return Ok(Next::OnChange);
        }
        let zone = context.zones.get(&key);
        let serving = zone.as_ref().filter(|zone| feed::is_in_service(zone));
        let mut previous = self.attempts.lock().get(&key).cloned();
        if let Some(ended) =
            previous.take_if(|attempt| serving.is_none_or(|zone| zone.metadata.uid != attempt.uid))
        {
            self.forget(&key, ended).await;
        }
        let Some(mut zone) = zone.as_deref().cloned() else {
            return Ok(Next::OnChange);
        };
        let mode = context.zone_cache.mode(&zone);
        let term = context
            .zone_cache
            .term(&zone.id())
            .filter(|_| mode == ZoneMode::Write);
        if serving.is_none() {
            return if term.is_some() {
                self.let_go(zone).await
            } else {
                Ok(Next::OnChange)
            };
        }
        if mode == ZoneMode::Standby {
            // A zone in this process stays until its DNSZone goes.
            if previous.is_some_and(|attempt| attempt.in_process().is_none()) {
                self.attempts.lock().remove(&key);
            }
            return Ok(Next::OnChange);
        }
        let mut attempt = Attempt::new(context, &zone, term, previous.as_ref());
        match previous {
            Some(previous)
                if previous.has_same_inputs(&attempt)
                    && !previous.rest(context, &zone).is_zero() =>
            {
                attempt = previous
            }
            _ => provision::provision(context, &mut zone, &mut attempt).await?,
        }
        note_progress(context, &zone.id());
        if delegation::is_behind(context, &zone) {
            context.zone_cache.tell_engine().await;
        }
        let mut rest = attempt.rest(context, &zone);
        let is_held = attempt.is_held(context, &zone);
        self.attempts.lock().insert(key, attempt.clone());
        if is_held {
            let mut deleting = None;
            if zone.metadata.is_deleting() {
                match deletion::clean_up(context, &mut zone, &attempt).await {
                    Ok(()) => return self.let_go(zone).await,
                    Err(Stop::Failed(error)) => return Err(error),
                    Err(Stop::Waits(condition)) => deleting = Some(condition),
                }
                rest = rest.min(RETRY_CLEANUP);
            }
            if !status::write(context, zone, deleting).await? {
                rest = rest.min(GATHER);
            }
        }
        Ok(Next::After(rest))
    }

    async fn let_go(&self, mut zone: DNSZone) -> Result<Next> {
        if zone.metadata.has_finalizer(CLEANUP_FINALIZER) {
            self.context.providers.tried().await;
            providers::track_secrets(&self.context, &zone).await?;
            self.context
                .writer
                .set_finalizer(&mut zone, CLEANUP_FINALIZER, false)
                .await?;
            if zone.metadata.is_abandoned() {
                let message = format!(
                    "whatever we wrote to {} stays at the provider",
                    zone.spec.domain_name
                );
                tracing::warn!(zone = %zone.id(), "abandoned: {message}");
                self.context.events.emit(
                    zone.object_ref(&()),
                    EventType::Warning,
                    "Abandoned",
                    &message,
                );
            }
        }
        Ok(Next::OnChange)
    }

    async fn forget(&self, key: &Key, attempt: Attempt) {
        self.attempts.lock().remove(key);
        self.context
            .zone_cache
            .forget(&ZoneId::of(&key.namespace, &key.name));
        let Some(located) = attempt.in_process() else {
            return;
        };
        let account = &located.connection.account;
        let heirs = provision::in_builtin(&self.context, &key.namespace, &located.zone.apex);
        let is_heir = |other: &Arc<DNSZone>| {
            other.metadata.uid != attempt.uid
                && feed::is_in_service(other)
                && other.spec.view == attempt.view
        };
        if let Some(cleared) = gate::release(&located.zone, account, heirs.iter().any(is_heir))
            && let Err(error) = account.delete_zone(cleared, std::future::pending()).await
        {
            tracing::warn!("cannot stop serving the zone of DNSZone {key}: {error}");
        }
    }
}

/// Why nobody can tell now whether the zone still holds something of ours; `None` if the engine's
/// word is enough.
pub fn doubt(context: &Context, id: &ZoneId) -> Option<Outcome> {
    if let Some(why) = context.zones.undecodable(&Key::of_zone(id)) {
        return Some(Outcome::new(Reason::Invalid, why));
    }
    let Some(report) = context.engine.zone_report(id) else {
        // The engine has yet to hear of it.
        return may_hold_records(context, id).then(|| Reason::Pending.into());
    };
    if context.zone_cache.term(id).is_none() {
        return Some(Reason::Pending.into());
    }
    report
        .error
        .or_else(|| (!context.zone_cache.is_loaded(id)).then(|| Reason::Pending.into()))
}

/// Whether a record's deletion has anything to wait for in this zone.
pub fn may_hold_records(context: &Context, id: &ZoneId) -> bool {
    let key = Key::of_zone(id);
    let is_written = |zone: Arc<DNSZone>| {
        let is_absent = context
            .zone_cache
            .entry(&zone)
            .place
            .is_err_and(|error| error.is_absent);
        zone.metadata.has_finalizer(CLEANUP_FINALIZER)
            && feed::is_in_service(&zone)
            && zone.apex().is_ok()
            && !zone.spec.observe_only
            && !is_absent
    };
    context.zones.undecodable(&key).is_some() || context.zones.get(&key).is_some_and(is_written)
}

/// The zones that may serve the namespace, each with its domain: the root where that cannot be
/// decoded.
pub fn open_to(context: &Context, namespace: &str) -> Vec<(ZoneId, Name)> {
    let grants =
        |zone: &DNSZone| context.settings.trusts(zone) && !zone.spec.allowed_namespaces.is_empty();
    let known = context
        .zones
        .filter(|zone| zone.home() == namespace || grants(zone));
    let known = known
        .iter()
        .filter_map(|zone| Some((zone.id(), zone.apex().ok()?)));
    let mut unknown = context.zones.undecodable_keys();
    let homes = [
        namespace,
        &context.settings.namespace,
        &context.settings.coredns_namespace,
    ];
    unknown.retain(|key| homes.contains(&&*key.namespace));
    known
        .chain(
            unknown
                .iter()
                .map(|key| (ZoneId::of(&key.namespace, &key.name), Name::root())),
        )
        .collect()
}
