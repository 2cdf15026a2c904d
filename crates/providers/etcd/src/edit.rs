//! Turns changes to sets into changes to keys.

use std::collections::{BTreeMap, BTreeSet};

use zonewright_core::Name;
use zonewright_core::{
    Change, ChangeGroup, Properties, Rdata, RecordSet, RecordType, Txt, Values, WantedSet,
};
use zonewright_provider::{Error, ErrorKind, Result};

use super::layout::{Entry, GROUP, Layout, field_of, is_reverse};
use zonewright_provider::sets;

/// What etcd holds at some names.
#[derive(Default)]
pub(super) struct StoredKeys {
    pub entries: BTreeMap<String, Entry>,
    /// Keys that are not ours to read or to overwrite.
    pub passed_over: BTreeSet<Vec<u8>>,
    /// What stands for the keys that cannot be decoded.
    pub unreadable: Vec<RecordSet>,
    pub revision: u64,
}

/// The set as CoreDNS can answer with it.
pub(super) fn adjusted(name: &Name, set: &WantedSet) -> Result<WantedSet, String> {
    match set.rtype {
        RecordType::Ptr if !is_reverse(name) => {
            return Err("CoreDNS has a PTR only below in-addr.arpa and ip6.arpa".into());
        }
        RecordType::Cname if is_reverse(name) => {
            return Err("CoreDNS would answer this CNAME as a PTR".into());
        }
        _ => {}
    }
    // A PTR has one key, which holds one name.
    let kept = if set.rtype == RecordType::Ptr && set.pooled {
        1
    } else {
        usize::MAX
    };
    let values: Values = set
        .values
        .iter()
        .take(kept)
        .map(storable)
        .collect::<Result<_, _>>()?;
    if set.rtype == RecordType::Ptr && values.len() > 1 {
        return Err("CoreDNS keeps one PTR value at a name; remove the others".into());
    }
    let group = set
        .properties
        .get(GROUP)
        .filter(|group| !group.is_empty() && set.rtype != RecordType::Txt);
    let properties = Properties::from_iter(group.map(|group| (GROUP, group)));
    // A stored 0 means CoreDNS's default.
    Ok(WantedSet {
        ttl: set.ttl.map(|ttl| ttl.max(1)),
        values,
        properties,
        ..set.clone()
    })
}

/// CoreDNS keeps one string, splits it by itself, and takes a backslash in it for an escape.
fn storable(value: &Rdata) -> Result<Rdata, String> {
    let Rdata::Txt(txt) = value else {
        return Ok(value.clone());
    };
    match String::from_utf8(txt.strings().collect::<Vec<_>>().concat()) {
        Ok(text)
            if !text.is_empty() && !text.contains('\\') && !text.trim_start().starts_with('"') =>
        {
            Ok(Rdata::Txt(Txt::new(text)))
        }
        _ => Err(
            "CoreDNS takes text that is UTF-8 and not empty, with no backslash and no opening \
             quote"
                .into(),
        ),
    }
}

/// The entries once the groups are applied. Those left empty are to be deleted.
pub(super) fn edited(
    layout: &Layout,
    found: &StoredKeys,
    groups: &[ChangeGroup],
) -> Result<BTreeMap<String, Entry>> {
    let mut entries = found.entries.clone();
    for change in sets::changes(groups) {
        let set = change.set();
        // Our own values may still be taken away from beside such a key.
        let adds_or_meets =
            |other: &&RecordSet| change.after().is_some() || other.rtype == set.rtype;
        if let Some(other) = found
            .unreadable
            .iter()
            .filter(adds_or_meets)
            .find(|other| other.name == set.name)
        {
            let keys: Vec<_> = other.values.iter().map(Rdata::to_string).collect();
            return Err(sets::refusal(
                set,
                format!("{}; mend or delete it", keys.join(", ")),
            ));
        }
        let stored: Values = entries
            .values()
            .filter(|entry| entry.name == set.name)
            .filter_map(|entry| entry.value(set.rtype))
            .collect();
        if stored
            != change
                .before()
                .map(|old| old.values.clone())
                .unwrap_or_default()
        {
            return Err(Error::new(
                ErrorKind::Stale,
                format!("{} {} has changed since it was read", set.name, set.rtype),
            ));
        }
        remove_old_values(&mut entries, change);
    }
    for group in groups {
        let marks = group
            .mark
            .iter()
            .chain(&group.unmark)
            .map(|change| (change, true));
        for (change, is_mark) in group
            .records
            .iter()
            .map(|change| (change, false))
            .chain(marks)
        {
            change.after().map_or(Ok(()), |new| {
                write(layout, found, &mut entries, new, is_mark)
            })?;
        }
    }
    Ok(entries)
}

fn remove_old_values(entries: &mut BTreeMap<String, Entry>, change: &Change) {
    let RecordSet { name, rtype, .. } = change.set();
    for entry in entries.values_mut().filter(|entry| entry.name == *name) {
        let must_move = *rtype == RecordType::Cname && entry.text_of("text").is_some();
        if entry.value(*rtype).is_some_and(|value| {
            must_move
                || change
                    .after()
                    .is_none_or(|new| !new.values.contains(&value))
        }) {
            entry.fields.remove(field_of(*rtype));
        }
    }
}

fn write(
    layout: &Layout,
    found: &StoredKeys,
    entries: &mut BTreeMap<String, Entry>,
    new: &RecordSet,
    is_mark: bool,
) -> Result<()> {
    let field = field_of(new.rtype);
    let held: Values = entries
        .values()
        .filter(|entry| entry.name == new.name)
        .filter_map(|entry| entry.value(new.rtype))
        .collect();
    for value in new.values.without(&held).iter() {
        // CoreDNS looks for a PTR at the name's own path, and ExternalDNS puts the text of such
        // names there too.
        let own_path = layout.path(&new.name);
        let is_free = !found.passed_over.contains(own_path.as_bytes())
            && entries
                .get(&own_path)
                .is_none_or(|entry| entry.name == new.name && entry.text_of(field).is_none());
        if new.rtype == RecordType::Ptr && !is_free {
            return Err(sets::refusal(new, format!("its key {own_path} is taken")));
        }
        let (key, blank) = layout.new_entry(&new.name, is_reverse(&new.name) && is_free);
        let text = match value {
            Rdata::Txt(txt) if is_mark => sets::quoted(txt),
            Rdata::Txt(txt) => txt.content(),
            Rdata::Target(name) => name.to_string(),
            _ => value.to_string(),
        };
        entries.entry(key).or_insert(blank).set(field, Some(text));
    }
    for entry in entries
        .values_mut()
        .filter(|entry| entry.name == new.name && entry.value(new.rtype).is_some())
    {
        // In a key that holds both, the TTL and the group are the host's.
        if new.rtype != RecordType::Txt {
            entry.set("group", new.properties.get(GROUP));
        }
        if new.rtype != RecordType::Txt || entry.text_of("host").is_none() {
            entry.set("ttl", Some(new.ttl));
        }
    }
    Ok(())
}
