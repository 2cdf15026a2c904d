//! The deletion brake of one zone. Every plan passes it before it is sent.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;
use zonewright_core::ownership::{BrakeMark, MARK_LABEL};
use zonewright_core::plan::{Plan, Removal};
use zonewright_core::{Brake, ChangeGroup, Name, RecordType, Tally, short_hash};

use super::Cleared;
use crate::Braked;

/// Inferred deletes can trickle in, as when a CRD is removed.
/// They are judged together, once none has come for this long.
pub(crate) const QUIET: Duration = Duration::from_secs(2);
/// Steady churn delays the judgement by no more than this.
const LONGEST_DELAY: Duration = Duration::from_secs(60);
/// Those that were let through this recently count towards the limits as well.
const MEMORY: Duration = Duration::from_secs(60);

pub(crate) enum Review {
    Go,
    /// These values must stay for now.
    Withhold(Removal),
}

/// All that a judgement depends on, beside the deletes themselves.
pub(crate) struct BrakeInput<'a> {
    pub now: Instant,
    pub apex: &'a Name,
    pub limit: Brake,
    pub fewest_names: usize,
    pub owned_sets: usize,
    /// Our note in the zone, if the brake was on when that was last read.
    pub stored: Option<BrakeMark>,
    /// The names come from a DNSZone before this one, whose brake is on or whose objects may be yet
    /// to return.
    pub is_inherited: bool,
    /// False in a zone that cannot be listed, where a new process knows only the names that are
    /// asked for.
    pub sees_all_names: bool,
    /// Whether a note can be kept in the zone.
    pub can_note: bool,
    /// Each replica has a copy of the zone, and one approval must fit them all.
    pub has_copies: bool,
    pub approvals: Vec<&'a str>,
    /// An approval that was given while we ran, and so may have been meant for deletes that had yet
    /// to come.
    pub advance_approval: Option<&'a str>,
    /// What stops resolving with a delegation at a name; `None` while a zone there has not been
    /// read.
    pub below: &'a dyn Fn(&Name) -> Option<Tally>,
}

#[derive(Default)]
pub(crate) struct DeletionBrake {
    /// The inferred deletes that have not been let through.
    waiting: BTreeMap<Name, Removal>,
    /// Those that have, until they are done.
    cleared: BTreeMap<Name, Removal>,
    /// Our names of which nobody can tell now whether they are wanted. They may be behind the
    /// brake.
    undecided: BTreeSet<Name>,
    /// When to judge, and the latest that this may become. `None` while the last judgement stands.
    judge_at: Option<(Instant, Instant)>,
    /// How many sets we owned when the first of them came.
    owned_before: Option<usize>,
    let_through: BTreeMap<Name, (Instant, Tally)>,
    /// Set while the brake is on.
    engaged: Option<BrakeMark>,
    /// It engaged in another process, and names that wait behind it may be out of our sight.
    misses_names: bool,
    digest: Option<String>,
    /// The note of the last time that it was on, which may not have left the zone yet.
    released: Option<BrakeMark>,
    used_approvals: BTreeSet<String>,
}

impl DeletionBrake {
    /// Takes note of what the plan removes by inference. `delay` is how long to wait for more of
    /// the kind.
    pub fn review(&mut self, name: &Name, plan: &Plan, now: Instant, delay: Duration) -> Review {
        if plan.inferred.is_empty() {
            self.withdraw(name, now);
            // It is wanted after all, so its earlier delete is no part of a loss that goes on.
            if !plan.group.records.is_empty() && !plan.removes_name {
                self.let_through.remove(name);
            }
            return Review::Go;
        }
        if self.lets_through(name, plan) {
            return Review::Go;
        }
        self.cleared.remove(name);
        let earlier = self.waiting.insert(name.clone(), plan.inferred.clone());
        if earlier.as_ref() != Some(&plan.inferred) {
            self.postpone(now, delay);
        }
        Review::Withhold(plan.inferred.clone())
    }

    fn lets_through(&self, name: &Name, plan: &Plan) -> bool {
        plan.inferred.is_empty()
            || self
                .cleared
                .get(name)
                .is_some_and(|cleared| cleared.includes(&plan.inferred))
    }

    /// The plan's changes, unless they remove something that waits.
    pub fn clear(&self, plan: Plan) -> Option<Cleared<ChangeGroup>> {
        self.lets_through(&plan.group.name, &plan)
            .then(|| Cleared(plan.group))
    }

    /// Nothing is to be removed at `name` any more.
    pub fn withdraw(&mut self, name: &Name, now: Instant) {
        self.cleared.remove(name);
        if self.waiting.remove(name).is_none() {
            return;
        }
        // Names that are wanted again trickle in too, and the last few must not be deleted
        // meanwhile.
        if self.waiting.is_empty() {
            self.judge_at = Some((now, now));
        } else {
            self.postpone(now, QUIET);
        }
    }

    /// The deletes that were let through, and are not done yet, must be judged again.
    pub fn revoke(&mut self) {
        self.cleared.clear();
    }

    pub fn set_undecided(&mut self, name: &Name, is_undecided: bool, now: Instant) {
        if is_undecided {
            self.undecided.insert(name.clone());
            return;
        }
        let was_undecided = self.undecided.remove(name);
        if was_undecided && self.engaged.is_some() {
            self.reconsider(now);
        }
    }

    fn postpone(&mut self, now: Instant, delay: Duration) {
        let (earlier, latest) = self
            .judge_at
            .filter(|(_, latest)| *latest > now)
            .unwrap_or((now, now + LONGEST_DELAY));
        self.judge_at = Some((earlier.max(now + delay).min(latest), latest));
    }

    pub fn reconsider(&mut self, now: Instant) {
        self.judge_at.get_or_insert((now, now + LONGEST_DELAY));
    }

    pub fn judge_at(&self) -> Option<Instant> {
        self.judge_at.map(|(at, _)| at)
    }

    pub fn braked(&self) -> Option<Braked> {
        Some(Braked {
            digest: self.digest.clone()?,
            names: self.waiting.keys().cloned().collect(),
        })
        .filter(|braked| !braked.names.is_empty())
    }

    pub fn braked_count(&self) -> usize {
        if self.digest.is_some() {
            self.waiting.len()
        } else {
            0
        }
    }

    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref()
    }

    pub fn first_waiting(&self) -> Option<&Name> {
        self.waiting.keys().next()
    }

    /// The note that should stand in the zone, given the one that does.
    pub fn wanted_note(&self, stored: Option<BrakeMark>) -> Option<BrakeMark> {
        self.engaged
            .clone()
            .or(stored.filter(|stored| self.released.as_ref() != Some(stored)))
    }

    /// Lets the waiting deletes through, or stops them. Needs every name planned. Returns the names
    /// to plan again.
    pub fn judge(&mut self, input: &BrakeInput<'_>) -> Vec<Name> {
        let stored = input
            .stored
            .as_ref()
            .filter(|stored| self.released.as_ref() != Some(stored));
        if stored.is_some() && stored != self.engaged.as_ref() {
            self.engaged = stored.cloned();
            self.misses_names = true;
            self.reconsider(input.now);
        }
        let is_whole =
            |engaged: &BrakeMark| input.sees_all_names || input.owned_sets >= engaged.owned;
        if self.misses_names && self.engaged.as_ref().is_none_or(is_whole) {
            self.misses_names = false;
            self.reconsider(input.now);
        }
        let Some(judge_at) = self.judge_at() else {
            return Vec::new();
        };
        self.let_through
            .retain(|name, (at, _)| *at + MEMORY > input.now && !self.waiting.contains_key(name));
        let earlier = self
            .let_through
            .values()
            .fold(Tally::default(), |sum, (_, tally)| sum + *tally);
        // A delete that was let through may not be done yet, and then its sets are still counted as
        // ours.
        let done = self
            .let_through
            .iter()
            .filter(|(name, _)| !self.cleared.contains_key(*name));
        let gone: usize = done.map(|(_, (_, tally))| tally.whole_sets).sum();
        let owned = input.owned_sets + gone;
        // New sets must not water the share down, nor may those that have gone and no longer count
        // as deletes.
        let owned = owned.min(*self.owned_before.get_or_insert(owned));
        // Our own note must stand before the old DNSZone's goes.
        let is_urgent = input.is_inherited && self.engaged.is_none() && !self.waiting.is_empty();
        if judge_at > input.now && !is_urgent {
            return Vec::new();
        }
        self.judge_at = None;
        if self.waiting.is_empty() {
            self.digest = None;
            self.owned_before = None;
            if self.undecided.is_empty() && !self.misses_names {
                self.release();
            }
            return Vec::new();
        }

        let owned = self.engaged.as_ref().map_or(owned, |engaged| engaged.owned);
        let is_too_much = input.is_inherited || self.is_too_much(input, earlier, owned);
        let stays_on = self
            .engaged
            .as_ref()
            .is_some_and(|engaged| !input.limit.is_laxer_than(engaged.limit));
        if input.limit == Brake::OFF || !(is_too_much || stays_on) {
            let tallies = self
                .waiting
                .iter()
                .map(|(name, removal)| (name.clone(), (input.now, tally(removal))));
            self.let_through.extend(tallies);
            return self.let_go();
        }

        if !stays_on {
            let salt = match input.has_copies {
                // Whatever was approved before the brake engaged cannot be this digest.
                true => short_hash(input.approvals.iter().copied(), 12),
                false => format!("{:012x}", fastrand::u64(..1 << 48)),
            };
            self.engaged = Some(BrakeMark {
                owned,
                limit: input.limit,
                salt,
            });
        }
        let is_noted = input.can_note || stored.is_some();
        let salt = self
            .engaged
            .as_ref()
            .filter(|_| is_noted)
            .map_or("", |engaged| &engaged.salt);
        let unsalted = self.digest_with(input.apex, "");
        let digest = self.digest_with(input.apex, salt);
        let approval = input
            .approvals
            .iter()
            .copied()
            .find(|approval| *approval == digest);
        match approval.or(input
            .advance_approval
            .filter(|approval| *approval == unsalted))
        {
            Some(approval) => {
                self.used_approvals.insert(approval.to_owned());
                self.let_through.clear();
                self.let_go()
            }
            None => {
                self.digest = Some(digest);
                Vec::new()
            }
        }
    }

    /// A delegation counts for all that lies below it.
    fn is_too_much(&self, input: &BrakeInput<'_>, earlier: Tally, owned: usize) -> bool {
        let cuts = self
            .waiting
            .iter()
            .filter(|(_, removal)| removal.whole.contains(&RecordType::Ns.into()));
        let below = cuts
            .map(|(name, _)| (input.below)(name))
            .try_fold(Tally::default(), |sum, one| Some(sum + one?));
        let Some(below) = below else { return true };
        let deletes = self
            .waiting
            .values()
            .map(tally)
            .fold(earlier + below, |sum, one| sum + one);
        input
            .limit
            .stops(deletes, owned + below.sets, input.fewest_names)
    }

    /// Identifies one exact list of deletes, so that an approval can never release another.
    fn digest_with(&self, apex: &Name, salt: &str) -> String {
        let line = |(name, removal): (&Name, &Removal)| {
            format!(
                "{name} {}",
                RecordType::list(removal.keys().into_iter().map(|key| key.rtype))
            )
        };
        let lines: Vec<_> = self.waiting.iter().map(line).collect();
        let mut digest = short_hash(
            [apex.as_str(), salt]
                .into_iter()
                .chain(lines.iter().map(String::as_str)),
            12,
        );
        while self.used_approvals.contains(&digest) {
            digest = short_hash([digest.as_str()], 12);
        }
        digest
    }

    fn let_go(&mut self) -> Vec<Name> {
        self.release();
        self.owned_before = None;
        self.digest = None;
        let names = self.waiting.keys().cloned().collect();
        self.cleared.append(&mut self.waiting);
        names
    }

    fn release(&mut self) {
        self.released = self.engaged.take().or(self.released.take());
    }
}

fn tally(removal: &Removal) -> Tally {
    Tally {
        names: 1,
        sets: removal.keys().len(),
        whole_sets: removal.whole.len(),
    }
}

/// A change to our own notes under `_zw`, which no name's answer depends on.
pub(crate) fn note(group: ChangeGroup) -> Option<Cleared<Vec<ChangeGroup>>> {
    let is_a_note = group
        .in_order()
        .all(|change| change.set().name.labels().nth(1) == Some(MARK_LABEL));
    (is_a_note && !group.is_empty()).then(|| Cleared(vec![group]))
}
