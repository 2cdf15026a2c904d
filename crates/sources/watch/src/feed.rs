//! Runs the watches that an index needs, and hands what it makes of them to the engine.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch as signal};
use tokio::task::{AbortHandle, JoinSet};
use zonewright_core::{Certainty, Kind, Update};
use zonewright_index::{self as sources, Index, Resource};

use crate::watch::is_deleting;
use crate::{Change, Event, Target, lookups, watch};
use zonewright_kube::Api;
use zonewright_kube::ApiError;
use zonewright_kube::ApiErrorKind;

/// How many tries a resource gets, while others can be read, before the rest go ahead without it.
const TRIES_BEFORE_HOLDING: u32 = 3;

/// Takes what the index makes of the objects, in order. The engine is behind it.
pub type Sink = Box<dyn Fn(Vec<zonewright_core::Update>) + Send + Sync>;

/// Sees every event once the index has taken it.
pub type Observer = Box<dyn Fn(&Index, &Resource, &Event<'_>) + Send + Sync>;

/// The running watches. They stop when the last clone is dropped.
#[derive(Clone)]
pub struct Cluster {
    shared: Arc<Shared>,
    _tasks: Arc<JoinSet<()>>,
}

struct Shared {
    state: Mutex<State>,
    sink: Sink,
    observer: Observer,
    /// Sent after each flush and each failure; true from the first whole sync on.
    synced: signal::Sender<bool>,
}

struct State {
    index: Index,
    /// How each resource's last list or watch went; nothing before the first.
    health: BTreeMap<Resource, Result<(), ApiError>>,
    unknown_kinds: BTreeMap<&'static Kind, Arc<str>>,
    /// The resources whose CRD was being removed when their last list began.
    going_with_crd: BTreeSet<Resource>,
    failures: u64,
}

impl Cluster {
    pub fn start(api: Api, index: Index, sink: Sink) -> Self {
        Self::start_observed(api, index, sink, Box::new(|_, _, _| ()))
    }

    pub fn start_observed(api: Api, index: Index, sink: Sink, observer: Observer) -> Self {
        let state = State {
            index,
            health: BTreeMap::new(),
            unknown_kinds: BTreeMap::new(),
            going_with_crd: BTreeSet::new(),
            failures: 0,
        };
        let shared = Arc::new(Shared {
            state: state.into(),
            sink,
            observer,
            synced: signal::Sender::new(false),
        });
        shared.flush(&mut shared.state.lock(), Certainty::Inferred);
        let mut tasks = JoinSet::new();
        tasks.spawn(supervise(api, shared.clone()));
        if shared
            .state
            .lock()
            .index
            .config()
            .resolve_service_load_balancer_hostname
        {
            tasks.spawn(look_up_hostnames(shared.clone()));
        }
        Self {
            shared,
            _tasks: tasks.into(),
        }
    }

    /// Waits until the engine has been told of every object, or that its kind cannot be read.
    pub async fn synced(&self) {
        // The sender lives as long as we do.
        let _ = self.changes().wait_for(|synced| *synced).await;
    }

    /// Whether [`Self::synced`] has happened. It stays true.
    pub fn is_synced(&self) -> bool {
        *self.shared.synced.borrow()
    }

    /// Ticks after each change to the index, and each failure.
    pub fn changes(&self) -> signal::Receiver<bool> {
        self.shared.synced.subscribe()
    }

    /// Every watch waits while `read` runs.
    pub fn with_index<T>(&self, read: impl FnOnce(&Index) -> T) -> T {
        read(&self.shared.state.lock().index)
    }

    /// Tells the index of something other than an object, and the engine of what follows from it.
    pub fn update_index(&self, update: impl FnOnce(&mut Index)) {
        let state = &mut *self.shared.state.lock();
        update(&mut state.index);
        self.shared.flush(state, Certainty::Witnessed);
    }

    /// The resources that are needed and cannot be read now.
    pub fn troubles(&self) -> Vec<(Resource, ApiError)> {
        let state = self.shared.state.lock();
        state
            .health
            .iter()
            .filter_map(|(resource, health)| Some((resource.clone(), health.clone().err()?)))
            .collect()
    }

    /// The kinds whose names are held because their objects cannot be listed, and why.
    pub fn unknown_kinds(&self) -> Vec<(&'static Kind, Arc<str>)> {
        self.shared
            .state
            .lock()
            .unknown_kinds
            .iter()
            .map(|(kind, why)| (*kind, why.clone()))
            .collect()
    }

    /// Whether discovery has shown that the kind's CRD is being removed. Its deleted objects then
    /// have no request.
    pub fn is_going_with_crd(&self, api_version: &str, kind: &str) -> bool {
        let state = self.shared.state.lock();
        state
            .index
            .resource_for(api_version, kind)
            .is_some_and(|resource| state.going_with_crd.contains(&resource))
    }

    /// How many lists and watches have failed so far.
    pub fn failures(&self) -> u64 {
        self.shared.state.lock().failures
    }
}

/// Starts and stops watches as the index's needs change.
async fn supervise(api: Api, shared: Arc<Shared>) {
    let mut changes = shared.synced.subscribe();
    let mut tasks = JoinSet::new();
    let optional = shared.state.lock().index.config().mode == sources::Mode::Native;
    let mut running = BTreeMap::<Resource, AbortHandle>::new();
    loop {
        let needed = shared.state.lock().index.needed();
        for (resource, task) in running
            .extract_if(.., |resource, _| !needed.contains(resource))
            .collect::<Vec<_>>()
        {
            tracing::debug!("no longer watching {resource}");
            task.abort();
            // Once it has ended, nothing can refill what is released.
            tasks.join_next().await;
            shared.release(&resource);
        }
        for resource in needed {
            running.entry(resource).or_insert_with_key(|resource| {
                tracing::debug!("watching {resource}");
                tasks.spawn(follow(
                    api.clone(),
                    target_of(resource, optional),
                    resource.clone(),
                    shared.clone(),
                ))
            });
        }
        if changes.changed().await.is_err() {
            return;
        }
    }
}

/// Watches one resource, and starts again from a list whenever a delete is in doubt.
async fn follow(api: Api, target: Target, resource: Resource, shared: Arc<Shared>) {
    loop {
        let list_again = Notify::new();
        tokio::select! {
            () = list_again.notified() => {}
            never = watch(api.clone(), target.clone(), |event| shared.take(&resource, &event, &list_again)) => match never {},
        }
    }
}

async fn look_up_hostnames(shared: Arc<Shared>) {
    let needed = || {
        let index = &shared.state.lock().index;
        index
            .hostnames()
            .into_iter()
            .map(|hostname| (hostname.clone(), index.awaits(&hostname)))
            .collect()
    };
    let report = |hostname: &_, answer| {
        let state = &mut *shared.state.lock();
        state.index.resolved(hostname, answer);
        shared.flush(state, Certainty::Witnessed);
    };
    lookups::follow(
        shared.synced.subscribe(),
        needed,
        lookups::ask_the_system,
        report,
    )
    .await;
}

fn target_of(resource: &Resource, optional: bool) -> Target {
    Target {
        group: resource.group,
        versions: resource.versions.to_vec(),
        plural: resource.plural,
        namespace: resource.namespace.as_deref().map(str::to_owned),
        optional,
        ..Target::default()
    }
}

impl Shared {
    fn take(&self, resource: &Resource, event: &Event<'_>, list_again: &Notify) {
        let state = &mut *self.state.lock();
        match event {
            Event::ListBegan(served) => {
                if state.heeds_deletion_timestamps() && served.is_terminating() {
                    state.going_with_crd.insert(resource.clone());
                } else {
                    state.going_with_crd.remove(resource);
                }
                state
                    .index
                    .begin_list(resource, served.version, &served.kind);
            }
            Event::Listed(objects) => {
                let is_going = state.going_with_crd.contains(resource);
                for object in objects.iter() {
                    if !(is_going && is_deleting(object))
                        || state.index.retains(resource, object.get())
                    {
                        state.index.list_item(resource, object.get());
                    }
                }
            }
            Event::ListEnded => {
                state.index.end_list(resource);
                state.health.insert(resource.clone(), Ok(()));
                self.flush(state, Certainty::Witnessed);
            }
            Event::Changed(changes) => {
                for alike in changes.chunk_by(|one, next| one.certainty == next.certainty) {
                    for change in alike.iter() {
                        state.change(resource, change, list_again);
                    }
                    self.flush(state, alike[0].certainty);
                }
            }
            Event::Failed(error, earlier) => {
                state.fail(resource, error, *earlier);
                self.flush(state, Certainty::Witnessed);
            }
        }
        (self.observer)(&state.index, resource, event);
    }

    fn release(&self, resource: &Resource) {
        let state = &mut *self.state.lock();
        state.health.remove(resource);
        state.going_with_crd.remove(resource);
        state.index.release(resource);
        self.flush(state, Certainty::Witnessed);
    }

    /// Submits under the lock, so that the engine sees updates in the order in which they were
    /// made.
    fn flush(&self, state: &mut State, at_most: Certainty) {
        let mut updates = state.index.flush();
        for update in &mut updates {
            match update {
                Update::Apply(_, certainty) | Update::Withdraw(_, certainty) => {
                    *certainty = at_most.min(*certainty)
                }
                Update::KindUnknown(kind, why) => {
                    state.unknown_kinds.insert(kind, why.clone());
                }
                Update::KindKnown(kind) => {
                    state.unknown_kinds.remove(kind);
                }
            }
        }
        if !updates.is_empty() {
            (self.sink)(updates);
        }
        let whole = state.index.is_synced();
        self.synced.send_modify(|synced| *synced |= whole);
    }
}

impl State {
    fn heeds_deletion_timestamps(&self) -> bool {
        self.index.config().mode == sources::Mode::Native
    }

    /// The engine takes a `deletionTimestamp` for somebody's wish, so it must never see one that a
    /// CRD's removal set. An object that retains its records loses nothing by it, and must be known
    /// for that.
    fn change(&mut self, resource: &Resource, change: &Change<'_>, list_again: &Notify) {
        let may_be_swept = change.certainty == Certainty::Inferred
            && self.heeds_deletion_timestamps()
            && !self.index.retains(resource, change.object.get());
        if change.deleted || (may_be_swept && self.going_with_crd.contains(resource)) {
            self.index
                .delete(resource, change.object.get(), change.certainty);
        } else if may_be_swept {
            // Discovery may merely have failed. A list waits for its answer, and the object's names
            // stay until then.
            list_again.notify_one();
        } else {
            self.index.apply(resource, change.object.get());
        }
    }

    /// While the whole server is down the index keeps its last view, or stays unsynced.
    fn fail(&mut self, resource: &Resource, error: &ApiError, earlier: u32) {
        self.health.insert(resource.clone(), Err(error.clone()));
        self.failures += u64::from(error.kind != ApiErrorKind::Absent);
        let alone = earlier >= TRIES_BEFORE_HOLDING && self.health.values().any(Result::is_ok);
        let error = match error.kind {
            ApiErrorKind::Absent => sources::ListError::Absent,
            ApiErrorKind::Forbidden => sources::ListError::Forbidden(error.message.clone()),
            _ if alone => sources::ListError::Failed(error.message.clone()),
            _ => return,
        };
        self.index.unavailable(resource, error);
    }
}
