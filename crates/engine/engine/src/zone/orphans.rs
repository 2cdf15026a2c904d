//! Our names whose holder is not among their claimants.

use std::collections::{BTreeSet, HashMap};

use zonewright_core::Name;
use zonewright_core::ownership::Holder;

#[derive(Default)]
pub(super) struct OrphanCandidates {
    holders: HashMap<Name, Vec<Holder>>,
    names: HashMap<Holder, BTreeSet<Name>>,
}

impl OrphanCandidates {
    pub fn set(&mut self, name: &Name, holders: Vec<Holder>) {
        for old in self.holders.remove(name).unwrap_or_default() {
            let Some(names) = self.names.get_mut(&old) else {
                continue;
            };
            names.remove(name);
            if names.is_empty() {
                self.names.remove(&old);
            }
        }
        for holder in &holders {
            self.names
                .entry(holder.clone())
                .or_default()
                .insert(name.clone());
        }
        if !holders.is_empty() {
            self.holders.insert(name.clone(), holders);
        }
    }

    pub fn holders_of(&self, name: &Name) -> &[Holder] {
        self.holders.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn of(&self, holder: &Holder) -> impl Iterator<Item = &Name> {
        self.names.get(holder).into_iter().flatten()
    }

    pub fn all(&self) -> impl Iterator<Item = &Name> {
        self.holders.keys()
    }
}
