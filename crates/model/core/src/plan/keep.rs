//! Keeps values that no claimant asks for, while the rest of the name goes on changing.

use std::sync::LazyLock;

use super::resolve::{Entry, Winner, lists, select};
use super::{ClaimIntent, Contest, PlanInput, WAITS_AT_THE_BRAKE};
use crate::{
    DesiredRecords, Hold, HoldCause, Kind, ObjectRef, Outcome, Reason, WantedSet, ZoneView,
};

static NO_KIND: Kind = Kind {
    id: "",
    name: "",
    group: "",
    source: "",
    resource: None,
};
static NOBODY: LazyLock<DesiredRecords> =
    LazyLock::new(|| DesiredRecords::new(ObjectRef::new(&NO_KIND, "", "")));

impl Entry<'_> {
    /// Holds `set` on behalf of no object.
    fn unasked(set: WantedSet) -> Self {
        Self {
            desired: &NOBODY,
            may_adopt: false,
            health: None,
            intent: ClaimIntent::Hold(Hold::new(HoldCause::Unreadable, "")),
            sets: vec![set],
            last: None,
            in_holding_party: true,
            is_holder: false,
            setback: None,
            stands_aside: false,
        }
    }

    pub(super) fn is_unasked(&self) -> bool {
        self.object().kind.id.is_empty()
    }
}

impl Contest<'_> {
    /// Takes the winners that pass `test` out, and tells their objects why.
    pub(super) fn defeat(&mut self, why: &Outcome, test: impl Fn(&Winner, &[Entry<'_>]) -> bool) {
        let losers: Vec<_> = self
            .winners
            .extract_if(.., |winner| test(winner, &self.entries))
            .collect();
        for loser in losers {
            loser.lose(&mut self.entries, why);
        }
    }

    /// Adds stored values to the winners. One that cannot stand beside them loses, and reads `why`.
    pub(super) fn keep(
        &mut self,
        zone: ZoneView<'_>,
        input: &PlanInput<'_>,
        sets: Vec<WantedSet>,
        why: &Outcome,
    ) {
        for set in sets {
            self.defeat(why, |winner, _| match winner.set.key() == set.key() {
                true => !winner.can_merge(&set),
                false => zone.excludes(input.name, winner.set.rtype, set.rtype),
            });
            let at = self.entries.len();
            self.entries.push(Entry::unasked(set.clone()));
            match self
                .winners
                .iter_mut()
                .find(|winner| winner.set.key() == set.key())
            {
                Some(winner) => winner.merge(at, &set),
                None => self.winners.push(Winner {
                    set,
                    entries: vec![at],
                }),
            }
        }
    }
}

/// Keeps the values that wait at the brake. Meanwhile no other namespace gets the name.
pub(super) fn withheld(zone: ZoneView<'_>, input: &PlanInput<'_>, contest: &mut Contest<'_>) {
    if input.withheld.is_empty() {
        return;
    }
    let why = Outcome::new(
        Reason::Pending,
        format!("the name has records from before, and {WAITS_AT_THE_BRAKE}"),
    );
    if zone.rules().conflict_policy().keeps_names_in_namespaces()
        && !input.ownership.incumbents().is_empty()
    {
        contest.defeat(&why, |winner, entries| {
            !entries[winner.entries[0]].in_holding_party
        });
    }
    contest.keep(zone, input, input.withheld.to_vec(), &why);
}

/// Keeps the values that we neither wrote nor saw asked for, where they may be another cluster's.
pub(super) fn unproven(zone: ZoneView<'_>, input: &PlanInput<'_>, contest: &mut Contest<'_>) {
    if !zone.may_hide_co_owners() {
        return;
    }
    let lasts = contest
        .entries
        .iter()
        .map(|entry| &entry.last)
        .chain(input.departures.iter().map(|gone| &gone.last));
    let known: Vec<_> = lasts
        .flatten()
        .flat_map(|last| last.iter().cloned())
        .collect();
    let unproven = select(&contest.lost(), |key, value| {
        !lists(&known, key, value) && !input.landed_late.contains(key)
    });
    let message = format!(
        "{} has values that may be another cluster's, since the zone cannot be listed; remove \
         them, or allow transfers",
        input.name
    );
    contest.keep(
        zone,
        input,
        unproven,
        &Outcome::new(Reason::Conflict, message),
    );
}
