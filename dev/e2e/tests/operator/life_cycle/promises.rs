//! What the design promises, in terms of what people did and what PowerDNS holds. Nothing here
//! reads a status.

use zonewright_testkit::dns::is_mark;

pub const PARENT: usize = 0;
pub const CHILD: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    DeleteRecords,
    Retain,
    DeleteZone,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Live,
    Deleted,
    Gone,
}

#[derive(Debug)]
pub struct Zone {
    pub policy: Policy,
    pub stage: Stage,
    pub had_finalizer: bool,
}

#[derive(Debug, Default)]
pub struct Record {
    /// Of the object, and the first label of its hostname.
    pub name: String,
    pub zone: usize,
    pub is_retained: bool,
    pub stage: Stage,
    pub had_finalizer: bool,
    /// It was published, and nobody has done anything since that lets it go.
    pub must_stay: bool,
    /// Its zone's DNSZone was deleted with `Retain`.
    pub may_stay: bool,
}

#[derive(Debug, Default)]
pub struct Delegation {
    /// It was published, and nobody has deleted its parent's records since.
    pub is_owed: bool,
    /// Something was retained that could need it, or that it is part of.
    pub may_stay: bool,
}

#[derive(Debug)]
pub struct Model {
    pub zones: [Zone; 2],
    pub records: Vec<Record>,
    pub delegation: Delegation,
}

/// The lines of the parent and then of the child, read in that order and after the objects. `None`
/// without the zone.
pub type Stored = [Option<Vec<String>>; 2];

impl Model {
    pub fn create_zone(&mut self, at: usize, policy: Policy) {
        self.zones[at] = Zone {
            policy,
            stage: Stage::Live,
            had_finalizer: false,
        };
        // The new DNSZone takes up what the last one retained, and removes what nobody asks for.
        for record in self
            .records
            .iter_mut()
            .filter(|record| record.zone == at && record.stage != Stage::Live)
        {
            record.must_stay &= record.is_retained;
        }
        self.delegation.is_owed &= at == PARENT && self.zones[CHILD].stage == Stage::Live;
    }

    pub fn delete_zone(&mut self, at: usize) {
        let zone = &mut self.zones[at];
        if zone.stage != Stage::Live {
            return;
        }
        zone.stage = Stage::Deleted;
        let retains = zone.policy == Policy::Retain;
        for record in self.records.iter_mut().filter(|record| record.zone == at) {
            record.must_stay &= retains || record.is_retained;
            record.may_stay |= retains;
        }
        self.delegation.is_owed &= retains || at == CHILD;
        self.delegation.may_stay |= retains;
    }

    pub fn delete_record(&mut self, at: usize) {
        let record = &mut self.records[at];
        if record.stage == Stage::Live {
            record.stage = Stage::Deleted;
            record.must_stay &= record.is_retained || self.zones[record.zone].stage == Stage::Gone;
        }
    }

    /// Notes what is published, or says which promise is broken.
    pub fn check(&mut self, stored: &Stored) -> Result<(), String> {
        let lines = |at: usize| stored[at].iter().flatten();
        let is_stored = |record: &Record| {
            lines(record.zone).any(|line| line.starts_with(&format!("{}.", record.name)))
        };
        for record in &mut self.records {
            let zone = &self.zones[record.zone];
            if record.must_stay && !is_stored(record) {
                return Err(format!("{} is wanted or retained, and lost", record.name));
            }
            let is_cleaned_up =
                (record.stage == Stage::Gone && record.had_finalizer && !record.may_stay)
                    || (zone.stage == Stage::Gone
                        && zone.had_finalizer
                        && zone.policy != Policy::Retain);
            if is_cleaned_up && !record.is_retained && is_stored(record) {
                return Err(format!("a finalizer has gone, and {} is left", record.name));
            }
            let is_wanted = record.stage == Stage::Live && zone.stage == Stage::Live;
            record.must_stay |= is_wanted && zone.had_finalizer && is_stored(record);
            self.delegation.may_stay |=
                record.is_retained && record.zone == CHILD && is_stored(record);
        }

        let is_delegated = lines(PARENT).any(|line| line.contains(" NS "));
        let has_names_below = lines(CHILD).any(|line| !is_mark(line));
        if self.delegation.is_owed && has_names_below && !is_delegated {
            return Err("the child's names cannot be reached".into());
        }
        self.delegation.is_owed |= is_delegated
            && self
                .zones
                .iter()
                .all(|zone| zone.stage == Stage::Live && zone.had_finalizer);
        // Its mark says so ahead of the deletion.
        self.delegation.may_stay |= self.zones[CHILD].policy == Policy::Retain;
        for (at, zone) in self.zones.iter().enumerate() {
            if zone.stage != Stage::Gone || !zone.had_finalizer || zone.policy == Policy::Retain {
                continue;
            }
            if is_delegated && !self.delegation.may_stay {
                return Err("a finalizer has gone, and the delegation is left".into());
            }
            let has_records = lines(at).any(|line| !is_mark(line));
            if !has_records && lines(at).next().is_some() {
                return Err("a finalizer has gone, and marks are left".into());
            }
            if at == CHILD
                && zone.policy == Policy::DeleteZone
                && !has_records
                && stored[at].is_some()
            {
                return Err("a finalizer has gone, and the zone that we made is left".into());
            }
        }
        stored[PARENT]
            .as_ref()
            .map(drop)
            .ok_or_else(|| "a zone that we did not make is deleted".into())
    }
}
