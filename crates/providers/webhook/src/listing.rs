//! What a webhook's listings prove.
//!
//! The protocol cannot say that a listing is partial. Real webhooks leave out types that they
//! store, and give an empty or short list when their own provider fails.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use zonewright_core::{DomainFilter, Name, RecordSet, RecordType, SetKey, Values};
use zonewright_provider::{Error, ErrorKind, Result};

use super::client::Client;

/// The types that ExternalDNS's own providers list, which webhooks are modelled on.
const USUAL_TYPES: [RecordType; 7] = {
    use RecordType::{A, Aaaa, Cname, Mx, Ns, Srv, Txt};
    [A, Aaaa, Cname, Txt, Mx, Srv, Ns]
};
/// Losing most sets is suspect only if they are more than this.
const FEW_SETS: usize = 10;
/// How long an unlisted set is not sent again. The first time, the provider may only have been
/// slow.
const FIRST_PAUSE: Duration = Duration::from_secs(60);
/// Its zone may be made meanwhile.
const LATER_PAUSE: Duration = Duration::from_secs(3600);

pub(super) type Key = (Name, SetKey);

pub(super) fn key(set: &RecordSet) -> Key {
    (set.name.clone(), set.key())
}

pub(super) struct Listings {
    /// Types that the administrator vouches for.
    more_types: Vec<RecordType>,
    /// How long a listing that has lost most sets is not believed.
    doubt: Duration,
    /// One listing at a time, so that an older one is never judged by a newer one.
    turn: tokio::sync::Mutex<()>,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    /// Of the last listing that was believed.
    keys: HashSet<Key>,
    /// Those of `keys` that we have asked to delete.
    deleted: HashSet<Key>,
    types: BTreeSet<RecordType>,
    doubted_since: Option<Instant>,
    unlisted: HashMap<Key, Unlisted>,
}

/// A new set that the webhook took, and did not list.
struct Unlisted {
    values: Values,
    /// `None` until its type is seen listed.
    resend_at: Option<Instant>,
}

impl History {
    /// What went without our doing.
    fn lost<'a>(&'a self, keys: &'a HashSet<Key>) -> Vec<&'a Key> {
        self.keys
            .difference(keys)
            .filter(|key| !self.deleted.contains(key))
            .collect()
    }

    /// Whether most sets went, or all of some domain's.
    fn is_suspect(&self, keys: &HashSet<Key>, filter: &DomainFilter) -> bool {
        let lost = self.lost(keys);
        let is_emptied = |domain: &Name| {
            lost.iter().any(|(name, _)| name.is_within(domain))
                && !keys.iter().any(|(name, _)| name.is_within(domain))
        };
        (lost.len() > FEW_SETS && lost.len() * 2 > self.keys.len())
            || is_emptied(&Name::root())
            || filter.included().any(is_emptied)
    }

    fn believe(&mut self, keys: HashSet<Key>) {
        let types: BTreeSet<_> = keys.iter().map(|(_, key)| key.rtype).collect();
        let new_types = &types - &self.types;
        self.unlisted
            .retain(|key, _| !keys.contains(key) && !new_types.contains(&key.1.rtype));
        self.types.extend(new_types);
        self.deleted.retain(|key| keys.contains(key));
        self.keys = keys;
        self.doubted_since = None;
    }
}

impl Listings {
    pub fn new(more_types: Vec<RecordType>, doubt: Duration) -> Self {
        Self {
            more_types,
            doubt,
            turn: tokio::sync::Mutex::default(),
            history: Mutex::default(),
        }
    }

    /// All sets. It takes a second listing to show that some have gone, and time to show that most
    /// have.
    pub async fn read(&self, client: &Client, filter: &DomainFilter) -> Result<Vec<RecordSet>> {
        let _turn = self.turn.lock().await;
        let mut sets = client.records().await?;
        let mut keys: HashSet<_> = sets.iter().map(key).collect();
        if !self.history.lock().lost(&keys).is_empty() {
            sets = client.records().await?;
            keys = sets.iter().map(key).collect();
        }
        let mut history = self.history.lock();
        if history.is_suspect(&keys, filter) {
            let since = *history.doubted_since.get_or_insert_with(Instant::now);
            if since.elapsed() < self.doubt {
                let why = format!(
                    "the webhook no longer lists {} record sets that we did not delete; check its \
                     log and its credentials. If they are really gone, they are written again \
                     after {} s",
                    history.lost(&keys).len(),
                    self.doubt.as_secs()
                );
                return Err(Error::new(ErrorKind::Unavailable, why));
            }
        }
        history.believe(keys);
        Ok(sets)
    }

    /// Comes before the write, which may land without an answer.
    pub fn note_delete(&self, set: &RecordSet) {
        self.history.lock().deleted.insert(key(set));
    }

    /// Keeps the set from being sent in a loop. `shows_the_rest` if what was sent along with it is
    /// listed.
    pub fn note_unlisted(&self, set: &RecordSet, shows_the_rest: bool) {
        let mut history = self.history.lock();
        let is_a_repeat = history
            .unlisted
            .get(&key(set))
            .is_some_and(|unlisted| unlisted.values == set.values);
        let is_type_hidden = shows_the_rest && !history.types.contains(&set.rtype);
        let pause = if is_a_repeat {
            (!is_type_hidden).then_some(LATER_PAUSE)
        } else {
            Some(FIRST_PAUSE)
        };
        let resend_at = pause.map(|pause| Instant::now() + pause);
        history.unlisted.insert(
            key(set),
            Unlisted {
                values: set.values.clone(),
                resend_at,
            },
        );
    }

    /// Whether this very set was sent in vain.
    pub fn is_unlisted(&self, set: &RecordSet) -> bool {
        self.history
            .lock()
            .unlisted
            .get(&key(set))
            .is_some_and(|unlisted| {
                unlisted.values == set.values
                    && unlisted.resend_at.is_none_or(|due| Instant::now() < due)
            })
    }

    pub fn has_listed(&self, rtype: RecordType) -> bool {
        self.history.lock().types.contains(&rtype)
    }

    /// Whether a record of this type could be found again, and so be deleted.
    pub fn may_send(&self, rtype: RecordType) -> bool {
        USUAL_TYPES.contains(&rtype)
            || self.more_types.contains(&rtype)
            || self.history.lock().types.contains(&rtype)
    }
}
