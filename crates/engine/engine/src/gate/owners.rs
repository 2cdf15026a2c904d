//! What may be deleted of an owner that a person has declared dead.

use std::collections::BTreeSet;

use zonewright_core::ownership::{BrakeMark, HeartbeatRecord, Mark, Writer};
use zonewright_core::{Change, ChangeGroup, Mirror, Name, RecordSet, RecordType, Values};

use super::Cleared;

/// What becomes of a dead owner's names in one zone.
#[derive(Default)]
pub struct Leftovers {
    pub groups: Vec<Cleared<ChangeGroup>>,
    /// These keep their marks too, without which they could not be taken over.
    pub spared: BTreeSet<Name>,
}

/// Removes each dead mark and the sets that no other mark covers, unless one of those is retained
/// or `is_wanted`. Adopted sets only lose their mark, and are then as they were found.
pub fn leftovers(
    mirror: &Mirror,
    apex: &Name,
    is_dead: impl Fn(&Writer) -> bool,
    is_wanted: impl Fn(&RecordSet, &Mark) -> bool,
) -> Leftovers {
    let marks = mirror
        .sets()
        .filter_map(Mark::read)
        .filter(|mark| is_dead(&mark.writer) && mark.name.is_within(apex));
    let (names, writers): (BTreeSet<_>, BTreeSet<_>) =
        marks.map(|mark| (mark.name, mark.writer)).unzip();
    let mut leftovers = Leftovers::default();
    for name in names {
        let (dead, living): (Vec<_>, Vec<_>) = mirror
            .marks_on(&name)
            .partition(|(_, mark)| is_dead(&mark.writer));
        let values_of = |marks: &[(_, Mark)], set: &RecordSet| -> Values {
            marks
                .iter()
                .flat_map(|(_, mark)| mark.values_in(set).to_vec())
                .collect()
        };
        let going = |set: &RecordSet| values_of(&dead, set).without(&values_of(&living, set));
        let sets = mirror
            .at(name.as_str())
            .iter()
            .filter(|set| !going(set).is_empty());
        let stays = |set: &RecordSet| {
            dead.iter()
                .any(|(_, mark)| !mark.provenance.retained.is_empty() || is_wanted(set, mark))
        };
        if sets.clone().any(stays) {
            leftovers.spared.insert(name);
            continue;
        }
        let marks: BTreeSet<_> = dead.iter().map(|(set, _)| *set).collect();
        let unmark = marks.into_iter().cloned().map(Change::Delete).collect();
        let is_adopted = |set: &&RecordSet| {
            dead.iter()
                .flat_map(|(_, mark)| &mark.provenance.adopted)
                .any(|adopted| adopted.contains(&set.key()))
        };
        let removal = |set: &RecordSet| {
            let rest = RecordSet {
                values: set.values.without(&going(set)),
                token: None,
                ..set.clone()
            };
            Change::between(
                Some(set.clone()),
                Some(rest).filter(|rest| !rest.values.is_empty()),
            )
        };
        let records = sets
            .filter(|set| !is_adopted(set))
            .filter_map(removal)
            .collect();
        leftovers.groups.push(Cleared(ChangeGroup {
            unmark,
            ..ChangeGroup::new(name.clone(), records)
        }));
    }
    let notes = writers.iter().flat_map(|writer| {
        [HeartbeatRecord::TOPIC, BrakeMark::TOPIC].map(|topic| writer.note_name(topic, apex))
    });
    leftovers.groups.extend(notes.flatten().filter_map(|name| {
        let note = mirror.get(&name, &RecordType::Txt.into())?.clone();
        Some(Cleared(ChangeGroup::new(name, vec![Change::Delete(note)])))
    }));
    leftovers
}
