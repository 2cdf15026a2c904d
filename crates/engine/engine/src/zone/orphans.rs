//! Our names whose holder is not among their claimants.

use std::collections::{BTreeSet, HashMap};

use zonewright_core::Name;
use zonewright_core::ownership::Holder;

#[derive(Default)]
pub(super) struct OrphanCandidates {
    holders: HashMap<Name, Holder>,
    names: HashMap<Holder, BTreeSet<Name>>,
}

impl OrphanCandidates {
    pub fn set(&mut self, name: &Name, holder: Option<&Holder>) {
        let old = self.holders.remove(name);
        if let Some(old) = old
            && let Some(names) = self.names.get_mut(&old)
        {
            names.remove(name);
            if names.is_empty() {
                self.names.remove(&old);
            }
        }
        if let Some(holder) = holder {
            self.holders.insert(name.clone(), holder.clone());
            self.names
                .entry(holder.clone())
                .or_default()
                .insert(name.clone());
        }
    }

    pub fn holder_of(&self, name: &Name) -> Option<&Holder> {
        self.holders.get(name)
    }

    pub fn of(&self, holder: &Holder) -> impl Iterator<Item = &Name> {
        self.names.get(holder).into_iter().flatten()
    }

    pub fn all(&self) -> impl Iterator<Item = &Name> {
        self.holders.keys()
    }
}
