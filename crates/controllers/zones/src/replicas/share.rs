//! The zones that this replica holds.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use zonewright_core::{Name, ZoneId};
use zonewright_engine::{Engine, Leadership, ZoneMode, ZoneSetup};

use super::claim::{Claim, Statement};
use super::ties::Ties;

/// What the last listing of the Leases came to.
#[derive(Default, PartialEq)]
pub struct Standing {
    pub claim: Claim,
    pub ties: Arc<Ties>,
    /// What the other live replicas said after we had stated this claim; `None` until we have.
    pub rivals: Option<Vec<Statement>>,
}

/// A DNSZone, as far as sharing goes.
#[derive(Clone, PartialEq)]
pub struct Candidate {
    pub id: ZoneId,
    pub uid: Option<String>,
    pub apex: Name,
    /// Only the leader can write to its provider.
    pub needs_leader: bool,
    /// Every replica answers for it.
    pub is_in_process: bool,
}

/// Tells one unbroken stretch of holding a zone from the next. While a copy lives, no other replica gets the zone.
pub type Term = Arc<u64>;

/// A zone that is new, or whose duty or term is.
pub struct Shift {
    pub id: ZoneId,
    pub is_new: bool,
}

struct Part {
    zone: Candidate,
    /// As the engine has it.
    mode: ZoneMode,
    term: Option<Term>,
}

#[derive(Default)]
struct State {
    /// When our Lease stops covering us.
    until: Option<Instant>,
    standing: Standing,
    parts: HashMap<ZoneId, Part>,
    terms: u64,
    /// The terms that have ended, while a copy may live.
    ended: Vec<(Name, Weak<u64>)>,
    /// The engine still leads zones that we have given up.
    is_engine_behind: bool,
    /// Our Lease has run out since the engine was last told its duties, so it must not write.
    has_lapsed: bool,
    /// Counts up whenever it is found to have run out.
    lapses: u64,
}

pub struct Share {
    engine: Engine,
    state: Mutex<State>,
    /// Signalled when [`Self::assign`] is due.
    pub stale: Notify,
    /// Signalled when a zone has come to us from elsewhere.
    pub gained: watch::Sender<()>,
}

impl Standing {
    fn wants(&self, zone: &Candidate) -> bool {
        self.claim.covers(&zone.apex, &self.ties) == Some(true) && (self.claim.leads || !zone.needs_leader)
    }

    fn grants(&self, zone: &Candidate) -> bool {
        let is_free = |rivals: &Vec<Statement>| !rivals.iter().any(|rival| rival.may_write_to(&zone.apex, &self.ties));
        self.wants(zone) && self.rivals.as_ref().is_some_and(is_free)
    }
}

impl State {
    fn is_covered(&self) -> bool {
        self.until.is_some_and(|until| Instant::now() < until)
    }

    fn term(&self, id: &ZoneId) -> Option<&Term> {
        self.parts.get(id)?.term.as_ref().filter(|_| self.is_covered())
    }

    fn give_up(&mut self, is_kept: impl Fn(&Standing, &Candidate) -> bool) {
        for part in self.parts.values_mut() {
            if let Some(term) = part.term.take_if(|_| !is_kept(&self.standing, &part.zone)) {
                self.ended.push((part.zone.apex.clone(), Arc::downgrade(&term)));
                self.is_engine_behind = true;
            }
        }
    }

    fn note_lapse(&mut self) {
        if !self.is_covered() {
            self.lapses += 1;
            self.give_up(|_, _| false);
            (self.has_lapsed, self.standing.rivals) = (true, None);
        }
    }
}

impl Share {
    pub fn new(engine: Engine) -> Self {
        engine.set_leadership(Leadership::None);
        Self { engine, state: Mutex::default(), stale: Notify::new(), gained: watch::Sender::new(()) }
    }

    /// Whether our own Lease is in force.
    pub fn is_covered(&self) -> bool {
        self.state.lock().is_covered()
    }

    /// `None` unless we hold the zone.
    pub fn term(&self, id: &ZoneId) -> Option<u64> {
        self.state.lock().term(id).map(|term| **term)
    }

    /// Returns when our Lease runs out, or at once if the term is over. A call that writes must end with it, since the
    /// provider's own deadline is longer than the Lease.
    pub async fn lapse(&self, id: &ZoneId, term: Option<u64>) {
        let lapses = self.state.lock().lapses;
        if term.is_none() || self.term(id) != term {
            return;
        }
        let covered_until = || {
            let state = self.state.lock();
            state.until.filter(|_| state.is_covered() && state.lapses == lapses)
        };
        while let Some(until) = covered_until() {
            tokio::time::sleep_until(until).await;
        }
    }

    /// The duty for the DNSZone with this UID, and its term if we hold it.
    pub fn part(&self, id: &ZoneId, uid: &Option<String>) -> (ZoneMode, Option<Term>) {
        let state = self.state.lock();
        let part = state.parts.get(id).filter(|part| part.zone.uid == *uid);
        part.map_or((ZoneMode::Standby, None), |part| (part.mode, state.term(id).cloned()))
    }

    /// The domain of each of these zones that exists, and whether we hold it.
    pub fn locate<'a>(&self, ids: impl IntoIterator<Item = &'a ZoneId>) -> Vec<(Name, bool)> {
        let state = self.state.lock();
        ids.into_iter()
            .filter_map(|id| Some((state.parts.get(id)?.zone.apex.clone(), state.term(id).is_some())))
            .collect()
    }

    /// How many zones there are, and how many we hold.
    pub fn counts(&self) -> (usize, usize) {
        let state = self.state.lock();
        (state.parts.len(), state.parts.values().filter(|part| part.term.is_some() && state.is_covered()).count())
    }

    /// Whether other replicas are alive.
    pub fn is_shared(&self) -> bool {
        self.state.lock().standing.claim.among.len() > 1
    }

    /// After a lapse, every zone must be taken anew: another replica may have it by now.
    pub(super) fn renew(&self, until: Option<Instant>) {
        let mut state = self.state.lock();
        state.note_lapse();
        state.until = until;
        if !state.has_lapsed || until.is_none() {
            self.engine.set_leadership(until.map_or(Leadership::None, Leadership::Until));
        }
    }

    pub(super) fn stand(&self, standing: Standing) {
        let mut state = self.state.lock();
        if state.standing != standing {
            state.standing = standing;
            state.give_up(Standing::wants);
            self.stale.notify_one();
        }
    }

    /// For when the engine is shutting down, and so starts no more writes whatever its duties.
    pub(super) fn leave(&self) {
        let mut state = self.state.lock();
        state.standing = Standing::default();
        state.give_up(|_, _| false);
        state.is_engine_behind = false;
    }

    /// The domains that we have given up, and may still write to; `None` until the engine has been told of all.
    pub(super) fn finishing(&self) -> Option<BTreeSet<String>> {
        let mut state = self.state.lock();
        state.ended.retain(|(_, term)| term.strong_count() > 0);
        let domains = state.ended.iter().map(|(apex, _)| apex.clone()).chain(self.engine.handing_over());
        (!state.is_engine_behind).then(|| domains.map(|apex| apex.as_str().to_owned()).collect())
    }

    /// Takes the zones that have become ours, and gives the engine its zones, each with its duty.
    pub fn assign(&self, zones: Vec<Candidate>, mut setups: Vec<ZoneSetup>) -> Vec<Shift> {
        // Held to the end, so that nobody sees a term before the engine has stopped vouching for what it knew.
        let state = &mut *self.state.lock();
        state.note_lapse();
        let mut old = std::mem::take(&mut state.parts);
        let is_held =
            |zone: &Candidate| old.get(&zone.id).is_some_and(|part| part.zone.uid == zone.uid && part.term.is_some());
        // A zone's plans look at those above and below it, so a family is taken whole or not at all.
        let apexes: HashSet<_> = zones.iter().map(|zone| zone.apex.as_str()).collect();
        let top = |zone: &Candidate| zone.apex.ancestors().filter_map(|above| apexes.get(above)).last().copied();
        let out_of_reach: HashSet<_> =
            zones.iter().filter(|zone| !is_held(zone) && !state.standing.grants(zone)).map(top).collect();
        let in_process: HashSet<_> =
            zones.iter().filter(|zone| zone.is_in_process).map(|zone| zone.apex.as_str()).collect();

        let (mut shifts, mut has_gained) = (Vec::new(), false);
        for zone in &zones {
            let old = old.remove(&zone.id).filter(|part| part.zone.uid == zone.uid);
            let (old_duty, mut term) = old.map_or((None, None), |part| (Some(part.mode), part.term));
            let is_taken = term.is_none() && !out_of_reach.contains(&top(zone));
            if is_taken {
                state.terms += 1;
                term = Some(Arc::new(state.terms));
                has_gained |= old_duty.is_some();
            }
            // A zone in this process needs the name servers and the contents of those that it delegates to.
            let is_needed_here =
                zone.is_in_process || zone.apex.ancestors().skip(1).any(|above| in_process.contains(above));
            // After a lapse the zone is likely to be ours again, so what is known of it is kept.
            let may_return = || old_duty.is_some_and(|mode| mode != ZoneMode::Standby) && state.standing.wants(zone);
            let mode = match term {
                Some(_) => ZoneMode::Write,
                None if is_needed_here || may_return() => ZoneMode::ReadOnly,
                None => ZoneMode::Standby,
            };
            if is_taken || old_duty != Some(mode) {
                shifts.push(Shift { id: zone.id.clone(), is_new: old_duty.is_none() });
            }
            state.parts.insert(zone.id.clone(), Part { zone: zone.clone(), mode, term });
        }
        // The records of another replica's zone fall to the leader when that zone goes.
        has_gained |= old.values().any(|part| part.term.is_none());
        for setup in &mut setups {
            setup.mode = state.parts.get(&setup.config.id).map_or(ZoneMode::Standby, |part| part.mode);
        }
        self.engine.set_zones(setups);
        state.is_engine_behind = false;
        if let Some(until) = state.until.filter(|_| state.has_lapsed && state.is_covered()) {
            state.has_lapsed = false;
            self.engine.set_leadership(Leadership::Until(until));
        }
        if has_gained {
            self.gained.send_replace(());
        }
        shifts
    }
}
