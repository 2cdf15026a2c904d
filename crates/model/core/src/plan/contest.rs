//! The outcome of all claims on one name, before any change is drafted.

use std::collections::BTreeSet;

use super::resolve::{self, Entry, Winner, lists, select};
use super::{ClaimIntent, PlanInput, obstacles};
use crate::{Claim, Policy, Reason, SetKey, WantedSet, ZoneView};

/// Who gets what at a name.
pub(super) struct Contest<'a> {
    /// One for each claimant, then one for each set that is kept unasked.
    pub entries: Vec<Entry<'a>>,
    pub winners: Vec<Winner>,
    /// The sets that another owner gives up.
    pub taken: BTreeSet<SetKey>,
    /// What is published now of our own sets, and of those that are taken.
    pub stored: Vec<WantedSet>,
    /// All that we have at the name stays as it is.
    pub is_held: bool,
    /// The entries that beat their rivals, whatever then stood in their way.
    leaders: BTreeSet<usize>,
}

impl<'a> Contest<'a> {
    pub fn settle(zone: ZoneView<'_>, case: &PlanInput<'a>, policy: Policy) -> Self {
        let mut entries: Vec<_> = case.claimants.iter().map(|claimant| Entry::new(zone, case.name, claimant)).collect();
        loop {
            let mut contest = Self::run(zone, case, policy, entries.clone());
            let may_lose_values = policy == Policy::Sync && !contest.is_held;
            let mut blocked: Vec<_> = (0..entries.len()).filter(|at| contest.is_blocked(zone, case, *at)).collect();
            if !may_lose_values {
                return contest;
            }
            if let Some(at) = contest.idle_leader(zone).filter(|at| !blocked.contains(at)) {
                entries[at].stand_aside(contest.entries[at].setback.take());
                continue;
            }
            if blocked.is_empty() {
                return contest;
            }
            // A claim that is blocked whole must not cost its object what it has, nor stand in its neighbours' way.
            if blocked.iter().any(|at| contest.leaders.contains(at)) {
                blocked.retain(|at| contest.leaders.contains(at));
            }
            for at in blocked {
                let outcome = contest.entries[at].setback.take();
                entries[at].stance = ClaimIntent::Faulty(outcome.unwrap_or(Reason::Conflict.into()));
                entries[at].sets.clear();
            }
        }
    }

    fn run(zone: ZoneView<'_>, case: &PlanInput<'_>, policy: Policy, mut entries: Vec<Entry<'a>>) -> Self {
        let (winners, is_held) = resolve::resolve(zone, case, &mut entries);
        let leaders = winners.iter().flat_map(|winner| winner.entries.iter().copied()).collect();
        let (winners, taken) = obstacles::clear(zone, case, policy, winners, &mut entries);
        let mut stored = case.tenure.our_sets();
        stored.extend(case.tenure.takeable_sets().into_iter().filter(|set| taken.contains(&set.key())));
        Self { entries, winners, taken, stored, is_held, leaders }
    }

    /// Whether the entry gets nothing of what it asks for, and has something from before.
    fn is_blocked(&self, zone: ZoneView<'_>, case: &PlanInput<'_>, at: usize) -> bool {
        let entry = &self.entries[at];
        if !entry.publishes() || self.stored.is_empty() || self.won_by(at).next().is_some() {
            return false;
        }
        let objects = case.tenure.provenance().map_or(0, |provenance| provenance.objects);
        match &entry.last {
            // ExternalDNS drops the loser of a contest between objects.
            _ if zone.external_dns().is_some() => {
                entry.is_holder && self.winners.iter().all(|won| self.only_holds(won))
            }
            Some(last) => !select(&self.stored, |key, value| lists(last, key, value)).is_empty(),
            None => entry.is_holder || (entry.in_holding_party && objects >= case.claimants.len()),
        }
    }

    /// An entry that has beaten others, and then gets nothing itself.
    fn idle_leader(&self, zone: ZoneView<'_>) -> Option<usize> {
        let has_lost = |at: usize| !self.entries[at].sets.is_empty() && !self.leaders.contains(&at);
        let has_losers = zone.external_dns().is_none() && (0..self.entries.len()).any(has_lost);
        self.leaders
            .iter()
            .copied()
            .find(|at| has_losers && self.entries[*at].publishes() && self.won_by(*at).next().is_none())
    }

    fn only_holds(&self, winner: &Winner) -> bool {
        !winner.entries.iter().any(|at| self.entries[*at].publishes())
    }

    /// The entry's sets that will be published.
    pub fn won_by(&self, at: usize) -> impl Iterator<Item = &WantedSet> {
        let has_won = move |set: &&WantedSet| {
            self.winners.iter().any(|winner| winner.set.key() == set.key() && winner.entries.contains(&at))
        };
        self.entries[at].sets.iter().filter(has_won)
    }

    /// The stored values that no winner has.
    pub fn lost(&self) -> Vec<WantedSet> {
        let wanted: Vec<_> = self.winners.iter().map(|winner| winner.set.clone()).collect();
        select(&self.stored, |key, value| !lists(&wanted, key, value))
    }

    /// The values that are the claimant's: those that it gets, and those of its old ones that are among the `lost`.
    pub fn last_of(&self, at: usize, lost: &[WantedSet]) -> Option<Claim> {
        let entry = &self.entries[at];
        let ClaimIntent::Publish(claim) = &entry.stance else { return entry.last.clone() };
        let asked: &[WantedSet] = if entry.in_holding_party { &entry.sets } else { &[] };
        let earlier = entry.last.as_deref().unwrap_or(asked);
        let mut sets: Vec<_> = self.won_by(at).cloned().collect();
        sets.extend(select(lost, |key, value| lists(earlier, key, value)));
        Some(if sets == **claim { claim.clone() } else { sets.into() })
    }
}
