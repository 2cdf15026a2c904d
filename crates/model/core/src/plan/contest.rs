//! The outcome of all claims on one name, before any change is drafted.

use std::collections::BTreeSet;

use super::resolve::{self, Entry, Winner, lists, select};
use super::txt;
use super::{ClaimIntent, PlanInput, obstacles};
use crate::Values;
use crate::ownership::PLAIN_TXT;
use crate::{Claim, Reason, SetKey, WantedSet, ZoneView};

/// Who gets what at a name.
pub(crate) struct Contest<'a> {
    /// One for each claimant, then one for each set that is kept unasked.
    pub entries: Vec<Entry<'a>>,
    pub winners: Vec<Winner>,
    /// The sets that another owner gives up.
    pub taken: BTreeSet<SetKey>,
    /// What is published now of our own sets, and of those that are taken.
    pub stored: Vec<WantedSet>,
    /// The TXT values of nobody's that are adopted, or replaced by adoption.
    pub adopted_txt: Values,
    /// All that we have at the name stays as it is.
    pub is_held: bool,
    /// The entries that beat their rivals, whatever then stood in their way.
    leaders: BTreeSet<usize>,
}

impl<'a> Contest<'a> {
    pub fn settle(zone: ZoneView<'_>, input: &PlanInput<'a>, neighbours: &[WantedSet]) -> Self {
        let mut entries: Vec<_> = input
            .claimants
            .iter()
            .map(|claimant| Entry::new(zone, input.name, claimant))
            .collect();
        loop {
            let mut contest = Self::run(zone, input, neighbours, entries.clone());
            let may_lose_values = zone.rules().policy().may_delete() && !contest.is_held;
            let mut blocked: Vec<_> = (0..entries.len())
                .filter(|at| contest.is_blocked(zone, input, *at))
                .collect();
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
            // An object is edited to ask for something that a foreign record blocks. Hold its old
            // values, and run again so that the blocked claim does not beat the other objects.
            if blocked.iter().any(|at| contest.leaders.contains(at)) {
                blocked.retain(|at| contest.leaders.contains(at));
            }
            for at in blocked {
                let outcome = contest.entries[at].setback.take();
                entries[at].intent =
                    ClaimIntent::Faulty(outcome.unwrap_or(Reason::Conflict.into()));
                entries[at].sets.clear();
            }
        }
    }

    fn run(
        zone: ZoneView<'_>,
        input: &PlanInput<'_>,
        neighbours: &[WantedSet],
        mut entries: Vec<Entry<'a>>,
    ) -> Self {
        let (mut winners, is_held) = resolve::resolve(zone, input, &mut entries);
        let leaders = winners
            .iter()
            .flat_map(|winner| winner.entries.iter().copied())
            .collect();
        let mut adopted_txt = Values::default();
        if let Some(winner) = winners
            .iter_mut()
            .find(|winner| zone.rules().writes_marks() && winner.set.key() == PLAIN_TXT)
        {
            adopted_txt = txt::admit(input.ownership, neighbours, winner, &mut entries);
        }
        winners.retain(|winner| !winner.entries.is_empty());
        let (winners, taken) = obstacles::clear(zone, input, neighbours, winners, &mut entries);
        if winners.iter().all(|winner| winner.set.key() != PLAIN_TXT) {
            adopted_txt = Values::default();
        }
        let mut stored = input.ownership.our_sets();
        stored.extend(
            input
                .ownership
                .takeable_sets()
                .into_iter()
                .filter(|set| taken.contains(&set.key())),
        );
        Self {
            entries,
            winners,
            taken,
            stored,
            adopted_txt,
            is_held,
            leaders,
        }
    }

    /// Whether the entry gets nothing of what it asks for, and has something from before.
    fn is_blocked(&self, zone: ZoneView<'_>, input: &PlanInput<'_>, at: usize) -> bool {
        let entry = &self.entries[at];
        entry.publishes()
            && !entry.sets.is_empty()
            && !self.stored.is_empty()
            && self.won_by(at).next().is_none()
            && zone
                .rules()
                .conflict_policy()
                .loser_holds(self, input, entry)
    }

    /// An entry that has beaten others and is then blocked itself, so the next in line should have
    /// the name.
    fn idle_leader(&self, zone: ZoneView<'_>) -> Option<usize> {
        let has_lost = |at: usize| !self.entries[at].sets.is_empty() && !self.leaders.contains(&at);
        let has_losers = zone.rules().conflict_policy().keeps_names_in_namespaces()
            && (0..self.entries.len()).any(has_lost);
        self.leaders.iter().copied().find(|at| {
            has_losers && self.entries[*at].publishes() && self.won_by(*at).next().is_none()
        })
    }

    /// The entry's sets that will be published.
    pub fn won_by(&self, at: usize) -> impl Iterator<Item = &WantedSet> {
        let has_won = move |set: &&WantedSet| {
            self.winners
                .iter()
                .any(|winner| winner.set.key() == set.key() && winner.entries.contains(&at))
        };
        self.entries[at].sets.iter().filter(has_won)
    }

    /// The stored values that no winner has.
    pub fn lost(&self) -> Vec<WantedSet> {
        let wanted: Vec<_> = self
            .winners
            .iter()
            .map(|winner| winner.set.clone())
            .collect();
        select(&self.stored, |key, value| !lists(&wanted, key, value))
    }

    /// The values that are the claimant's: those that it gets, and those of its old ones that are
    /// among the `lost`.
    pub fn last_of(&self, at: usize, lost: &[WantedSet]) -> Option<Claim> {
        let entry = &self.entries[at];
        let ClaimIntent::Publish(claim) = &entry.intent else {
            return entry.last.clone();
        };
        let asked: &[WantedSet] = if entry.in_holding_party {
            &entry.sets
        } else {
            &[]
        };
        let earlier = entry.last.as_deref().unwrap_or(asked);
        let mut sets: Vec<_> = self.won_by(at).cloned().collect();
        sets.extend(select(lost, |key, value| lists(earlier, key, value)));
        Some(if sets == **claim {
            claim.clone()
        } else {
            sets.into()
        })
    }
}
