//! What may be deleted of an owner that a person has declared dead.

use std::collections::BTreeSet;

use zonewright_core::ownership::{BrakeMark, HeartbeatRecord, Mark, Writer};
use zonewright_core::{Change, ChangeGroup, Mirror, Name, RecordSet, RecordType, SetKey};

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
        let covers = |marks: &[(_, Mark)], key: &SetKey| {
            marks.iter().any(|(_, mark)| mark.keys.contains(key))
        };
        let sets = mirror
            .at(name.as_str())
            .iter()
            .filter(|set| covers(&dead, &set.key()) && !covers(&living, &set.key()));
        let stays = |set: &RecordSet| {
            dead.iter()
                .any(|(_, mark)| !mark.provenance.retained.is_empty() || is_wanted(set, mark))
        };
        if sets.clone().any(stays) {
            leftovers.spared.insert(name);
            continue;
        }
        let unmark = dead
            .iter()
            .map(|(set, _)| Change::Delete((*set).clone()))
            .collect();
        let is_adopted = |set: &&RecordSet| {
            dead.iter()
                .flat_map(|(_, mark)| &mark.provenance.adopted)
                .any(|adopted| adopted.contains(&set.key()))
        };
        let records = sets
            .filter(|set| !is_adopted(set))
            .cloned()
            .map(Change::Delete)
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
