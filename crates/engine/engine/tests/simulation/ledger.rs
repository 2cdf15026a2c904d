//! Who asks for what in one zone, and how each thing stopped being asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::{DesiredRecords, HoldCause, Name, ObjectRef};

use crate::store::{Store, Value};

/// Marks keep the start of a hold in whole seconds.
const ROUNDING: Duration = Duration::from_secs(2);

/// What one object wants at one name, as far as the zone grants it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wish {
    pub object: ObjectRef,
    /// None for a hold.
    pub values: Vec<Value>,
    pub hold: Option<HoldCause>,
    pub adopts: bool,
    pub retains: bool,
    /// No closer zone has the name.
    pub is_home: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Witnessed,
    Inferred,
    Retained,
}

/// What has just happened.
pub struct Event {
    pub end: End,
    /// The objects that were edited or deleted.
    pub changed: BTreeSet<ObjectRef>,
    /// Those that were deleted, or whose zone was.
    pub deleted: BTreeSet<ObjectRef>,
}

/// A wish, from when it was made until none of its values is stored any more.
#[derive(Debug)]
pub struct Ask {
    pub wish: Wish,
    /// What it publishes or holds.
    pub values: Vec<Value>,
    pub end: Option<End>,
    /// When the zone was first seen at rest with it, so that the engine has surely acted on it.
    pub seen_at: Option<Instant>,
}

impl Ask {
    pub fn is_live(&self) -> bool {
        self.end.is_none()
    }

    pub fn publishes(&self) -> bool {
        self.is_live() && self.wish.hold.is_none()
    }

    pub fn namespace(&self) -> &str {
        &self.wish.object.namespace
    }
}

/// One name's page.
#[derive(Debug, Default)]
pub struct Entry {
    /// Those that have ended come first, in the order of their ends.
    pub asks: Vec<Ask>,
    /// The earliest that a hold for want of an address may be taken to have begun.
    held_from: Option<Instant>,
    /// A process started while objects shared the name, and cannot know which of the stored values
    /// were whose.
    pub is_guessed: bool,
    /// The process may not have planned it yet.
    is_unseen: bool,
    /// One process has seen a person end each of its asks.
    pub is_watched: bool,
    /// An object with `retain` has had it, so anything may stay.
    pub is_retained: bool,
    /// The objects that have had a hold here, and so may have come to stand for values that they
    /// never asked for.
    holders: BTreeSet<ObjectRef>,
}

impl Entry {
    pub fn live(&self) -> impl Iterator<Item = &Ask> + Clone {
        self.asks.iter().filter(|ask| ask.is_live())
    }

    pub fn asks_for<'a>(&'a self, value: &'a Value) -> impl DoubleEndedIterator<Item = &'a Ask> {
        self.asks
            .iter()
            .filter(move |ask| ask.values.contains(value))
    }

    /// Each namespace has values of its own.
    pub fn namespace_of(&self, value: &Value) -> Option<&str> {
        self.asks
            .iter()
            .find(|ask| ask.values.contains(value))
            .map(Ask::namespace)
    }

    pub fn is_crowded(&self) -> bool {
        self.asks
            .iter()
            .any(|ask| ask.wish.object != self.asks[0].wish.object)
    }

    fn record(&mut self, name: &Name, wishes: Vec<Wish>, event: &Event, store: &Store) {
        let (mut ended, live): (Vec<_>, Vec<_>) =
            self.asks.drain(..).partition(|ask| !ask.is_live());
        let (mut kept, mut ending): (Vec<_>, Vec<_>) =
            live.into_iter().partition(|ask| wishes.contains(&ask.wish));
        for wish in wishes {
            if kept.iter().any(|ask| ask.wish == wish) {
                continue;
            }
            let before = ending.iter().find(|ask| ask.wish.object == wish.object);
            // A hold keeps what its object was last known to publish.
            let known = before
                .filter(|ask| wish.hold.is_some() && (ask.seen_at.is_some() || !ask.publishes()));
            let held = known
                .iter()
                .flat_map(|ask| &ask.values)
                .filter(|value| store.has(name, value));
            let values = wish.values.iter().chain(held).cloned().collect();
            // An object that is first seen in a list may have published anything before.
            self.is_guessed |=
                wish.hold.is_some() && before.is_none() && event.end == End::Inferred;
            self.is_retained |= wish.retains;
            self.holders.extend(wish.hold.map(|_| wish.object.clone()));
            if wish.hold == Some(HoldCause::NoAddress) {
                self.held_from.get_or_insert_with(Instant::now);
            }
            // The object is back, or another may adopt what it left.
            for retained in ended.iter_mut().filter(|ask| {
                ask.end == Some(End::Retained) && (wish.adopts || ask.wish.object == wish.object)
            }) {
                retained.end = Some(End::Witnessed);
            }
            kept.push(Ask {
                wish,
                values,
                end: None,
                seen_at: None,
            });
        }
        for ask in &mut ending {
            self.is_watched &= event.end == End::Witnessed;
            let is_retained = ask.wish.retains
                && event.deleted.contains(&ask.wish.object)
                && !kept.iter().any(|other| other.wish.adopts);
            // What was never published is not retained, though another object may publish the same
            // later.
            ask.values
                .retain(|value| !is_retained || store.has(name, value));
            ask.end = Some(if is_retained {
                End::Retained
            } else {
                event.end
            });
        }
        ended.extend(ending.into_iter().chain(kept));
        self.asks = ended;
        self.is_guessed |= self.is_unseen && self.is_crowded();
    }
}

pub struct Ledger {
    pub entries: BTreeMap<Name, Entry>,
    hold_limit: Duration,
}

impl Ledger {
    pub fn new(hold_limit: Duration) -> Self {
        Self {
            entries: BTreeMap::new(),
            hold_limit,
        }
    }

    /// Takes in all that is wished now. What is missing has ended so.
    pub fn record(&mut self, mut wishes: BTreeMap<Name, Vec<Wish>>, event: &Event, store: &Store) {
        for name in wishes.keys() {
            self.entries.entry(name.clone()).or_insert_with(|| Entry {
                is_watched: true,
                ..Entry::default()
            });
        }
        for (name, entry) in &mut self.entries {
            let wishes = wishes.remove(name).unwrap_or_default();
            if entry.live().count() != wishes.len()
                || entry.live().any(|ask| !wishes.contains(&ask.wish))
            {
                entry.record(name, wishes, event, store);
            }
        }
        // What is retained in a zone that is being deleted follows the object's later edits.
        for ask in self
            .entries
            .values_mut()
            .flat_map(|entry| &mut entry.asks)
            .filter(|ask| ask.end == Some(End::Retained))
        {
            if event.changed.contains(&ask.wish.object) && !event.deleted.contains(&ask.wish.object)
            {
                ask.end = Some(event.end);
            }
        }
        if event.end == End::Witnessed {
            self.witness(&event.changed);
        }
    }

    /// A person has acted on these objects, which vouches for what they had stopped asking for
    /// before.
    fn witness(&mut self, objects: &BTreeSet<ObjectRef>) {
        for entry in self.entries.values_mut() {
            let theirs = entry
                .asks
                .iter()
                .filter(|ask| !ask.is_live() && objects.contains(&ask.wish.object));
            // A mark may name any of the objects that had a value.
            let values: Vec<_> = theirs.flat_map(|ask| ask.values.clone()).collect();
            let speaks_for_all = !entry.holders.is_disjoint(objects);
            for ask in entry
                .asks
                .iter_mut()
                .filter(|ask| ask.end == Some(End::Inferred))
            {
                if speaks_for_all
                    || objects.contains(&ask.wish.object)
                    || ask.values.iter().any(|value| values.contains(value))
                {
                    ask.end = Some(End::Witnessed);
                }
            }
        }
    }

    /// `Retain` covers whatever the object still has, also at names that it no longer asks for.
    pub fn note_retaining(&mut self, request: &DesiredRecords) {
        for (name, entry) in &mut self.entries {
            let has_asked = entry
                .asks
                .iter()
                .any(|ask| ask.wish.object == request.object);
            entry.is_retained |= has_asked || request.intent(name).is_some();
        }
    }

    /// A hold does not bring back what has gone.
    pub fn release_holds(&mut self, name: &Name, store: &Store) {
        let asks = self
            .entries
            .get_mut(name)
            .into_iter()
            .flat_map(|entry| &mut entry.asks);
        for ask in asks.filter(|ask| ask.is_live() && !ask.publishes()) {
            ask.values.retain(|value| store.has(name, value));
        }
    }

    pub fn may_have_run_out(&self, entry: &Entry, ask: &Ask) -> bool {
        ask.wish.hold == Some(HoldCause::NoAddress)
            && entry
                .held_from
                .is_some_and(|from| from + self.hold_limit <= Instant::now() + ROUNDING)
    }

    pub fn had_run_out(&self, ask: &Ask, at: Instant) -> bool {
        ask.wish.hold == Some(HoldCause::NoAddress)
            && ask
                .seen_at
                .is_some_and(|seen| seen + self.hold_limit + ROUNDING <= at)
    }

    /// Another process has the zone now.
    pub fn note_restart(&mut self) {
        for entry in self.entries.values_mut() {
            entry.is_watched = false;
            entry.is_unseen = true;
            // A hold that keeps nothing has no mark to note its start in.
            for ask in entry.asks.iter_mut().filter(|ask| ask.values.is_empty()) {
                ask.seen_at = None;
            }
            if entry.is_crowded() {
                entry.is_guessed = true;
                for ask in entry.asks.iter_mut() {
                    ask.seen_at = None;
                }
            }
        }
    }

    /// Another writer has the zone now, and has yet to mark its names.
    pub fn note_new_writer(&mut self) {
        for ask in self.entries.values_mut().flat_map(|entry| &mut entry.asks) {
            ask.seen_at = None;
        }
    }

    /// The engine has done all that it means to.
    pub fn note_rest(&mut self, store: &Store) {
        for (name, entry) in &mut self.entries {
            entry.asks.retain(|ask| {
                ask.is_live() || ask.values.iter().any(|value| store.has(name, value))
            });
            entry.is_unseen = false;
            for ask in entry.asks.iter_mut().filter(|ask| ask.is_live()) {
                ask.seen_at.get_or_insert_with(Instant::now);
            }
            let is_asked = |value: &Value| entry.live().any(|ask| ask.values.contains(value));
            let is_all_asked = entry
                .asks
                .iter()
                .flat_map(|ask| &ask.values)
                .filter(|value| store.has(name, value))
                .all(is_asked);
            if is_all_asked && entry.live().all(Ask::publishes) {
                entry.held_from = None;
                entry.holders.clear();
                entry.is_guessed = false;
                entry.is_watched = true;
            }
        }
    }
}
