//! One zone with all that is known of it: the input to ownership and planning.

use crate::ownership::{Mark, Writer};
use crate::routing::Peers;
use crate::{Capabilities, Mirror, Name, RecordSet, RecordType, Rules, ZoneConfig};

/// One zone as the planner reads it. It only borrows, so it is cheap to copy.
#[derive(Clone, Copy)]
pub struct ZoneView<'a> {
    /// Where the zone is, and its rules.
    pub config: &'a ZoneConfig,
    /// Those of the zone's provider.
    pub capabilities: &'a Capabilities,
    /// What the zone is known to hold.
    pub mirror: &'a Mirror,
    /// The managed zone above. ExternalDNS's ownership of an apex lands there.
    pub parent: Option<&'a Mirror>,
    /// What we know of the zone's other writers.
    pub peers: &'a Peers,
    /// Our own DNSZones of this domain that have given the name up, as when one is renamed.
    pub predecessors: &'a [Writer],
}

impl<'a> ZoneView<'a> {
    /// A zone by itself, with nothing known of other zones or writers.
    pub fn new(config: &'a ZoneConfig, capabilities: &'a Capabilities, mirror: &'a Mirror) -> Self {
        Self {
            config,
            capabilities,
            mirror,
            parent: None,
            peers: Peers::NONE,
            predecessors: &[],
        }
    }

    pub(crate) fn rules(&self) -> &'a Rules {
        &self.config.rules
    }

    /// Whether sets carry their owner, in place of marks.
    pub fn has_inline_owners(&self) -> bool {
        self.capabilities.in_process && self.rules().writes_marks()
    }

    /// Whether a set of ours may hold values of another cluster that has our owner id.
    pub(crate) fn may_hide_co_owners(&self) -> bool {
        !self.capabilities.lists_zone && self.rules().shares_unlisted_zones()
    }

    pub(crate) fn manages(&self, rtype: RecordType) -> bool {
        self.rules().manages(rtype)
    }

    pub(crate) fn is_apex(&self, name: &Name) -> bool {
        *name == self.config.apex
    }

    /// The TTL of a set that names none: the zone's, or else the provider's.
    pub fn default_ttl(&self) -> u32 {
        self.config
            .default_ttl
            .unwrap_or(self.capabilities.default_ttl)
    }

    /// The domain under which the mark on `name` is kept.
    pub fn home_of(&self, name: &Name) -> Name {
        if self.config.apex.is_root() {
            self.rules().guess_apex(name)
        } else {
            self.config.apex.clone()
        }
    }

    /// The delegation or DNAME above `name` that hides it.
    pub fn cut_above(&self, name: &Name) -> Option<&'a RecordSet> {
        // Without zones, an NS set may be an apex's.
        let apex = Some(self.config.apex.as_str()).filter(|apex| !apex.is_empty())?;
        let above = name
            .ancestors()
            .skip(1)
            .take_while(|ancestor| ancestor.len() >= apex.len());
        above
            .flat_map(|ancestor| self.mirror.at(ancestor))
            .filter(|set| !set.values.is_empty())
            .find(|set| {
                set.rtype == RecordType::Dname
                    || (set.rtype == RecordType::Ns && !self.is_apex(&set.name))
            })
    }

    /// What to read before planning `name` in a zone that cannot be listed: the name, the
    /// delegations that could hide it, and the ownership records of ourselves, of `siblings`, and
    /// of those that we take over from.
    pub fn names_about(&self, name: &Name, siblings: &[Writer]) -> Vec<Name> {
        let own = &self.config.writer;
        let writers = self
            .rules()
            .earlier_owners()
            .iter()
            .flat_map(|text| own.likely_named_by(text));
        let writers = writers.chain(siblings.iter().chain([own]).cloned());
        let marks =
            writers.filter_map(|writer| writer.note_name(name.as_str(), &self.home_of(name)));
        let registry_names = self.rules().registry().names_about(*self, name);
        let names = name
            .ancestors()
            .map(Name::from_stored)
            .chain(marks)
            .chain(registry_names);
        names
            .filter(|name| name.fits() && name.is_within(&self.config.apex))
            .collect()
    }

    /// The names whose plans may change when `set` comes or goes, delegations apart.
    pub fn concerned_by(&self, set: &RecordSet) -> Vec<Name> {
        if let Some(mark) = Mark::read(set) {
            return vec![mark.name];
        }
        let mut names = vec![set.name.clone()];
        names.extend(self.rules().registry().concerned_by(self.mirror, set));
        names.sort_unstable();
        names.dedup();
        names
    }
}
