//! One zone with all that is known of it: the input to ownership and planning.

use crate::ownership::{Mark, TxtRegistry, Writer};
use crate::routing::Peers;
use crate::{Capabilities, ExternalDnsRules, Mirror, Name, RecordSet, RecordType, Rules, ZoneConfig};

#[derive(Clone, Copy)]
pub struct ZoneView<'a> {
    pub config: &'a ZoneConfig,
    pub capabilities: &'a Capabilities,
    pub mirror: &'a Mirror,
    /// The managed zone above. ExternalDNS's ownership of an apex lands there.
    pub parent: Option<&'a Mirror>,
    pub company: &'a Peers,
    /// Our own DNSZones of this domain that have given the name up, as when one is renamed.
    pub predecessors: &'a [Writer],
}

impl<'a> ZoneView<'a> {
    /// A zone by itself, with nothing known of other zones or writers.
    pub fn new(config: &'a ZoneConfig, capabilities: &'a Capabilities, mirror: &'a Mirror) -> Self {
        Self { config, capabilities, mirror, parent: None, company: Peers::NONE, predecessors: &[] }
    }

    pub(crate) fn external_dns(&self) -> Option<&'a ExternalDnsRules> {
        self.config.rules.external_dns()
    }

    pub(crate) fn registry(&self) -> Option<&'a TxtRegistry> {
        match &self.config.rules {
            Rules::Native(rules) => Some(&rules.external_dns),
            Rules::ExternalDns(rules) => rules.registry.as_ref(),
        }
    }

    /// Whether sets carry their owner, in place of marks.
    pub fn has_stamps(&self) -> bool {
        self.capabilities.in_process && self.external_dns().is_none()
    }

    /// ExternalDNS only ever adds to a zone that it cannot list, so clusters with one owner id may share a set there.
    pub(crate) fn may_hide_co_owners(&self) -> bool {
        !self.capabilities.lists_zone && self.external_dns().is_some()
    }

    pub(crate) fn manages(&self, rtype: RecordType) -> bool {
        self.external_dns().is_none_or(|rules| rules.manages(rtype))
    }

    pub(crate) fn is_apex(&self, name: &Name) -> bool {
        *name == self.config.apex
    }

    pub fn default_ttl(&self) -> u32 {
        self.config.default_ttl.unwrap_or(self.capabilities.default_ttl)
    }

    /// The domain under which the mark on `name` is kept.
    pub fn home_of(&self, name: &Name) -> Name {
        let Some(rules) = self.external_dns().filter(|_| self.config.apex.is_root()) else {
            return self.config.apex.clone();
        };
        let likely = rules.likely_apexes.iter().filter(|apex| name.is_within(apex));
        let above = || name.parent().filter(|parent| parent.labels().count() >= 2);
        likely.max_by_key(|apex| apex.as_str().len()).cloned().or_else(above).unwrap_or_else(|| name.clone())
    }

    /// The delegation or DNAME above `name` that hides it.
    pub fn cut_above(&self, name: &Name) -> Option<&'a RecordSet> {
        // Without zones, an NS set may be an apex's.
        let apex = Some(self.config.apex.as_str()).filter(|apex| !apex.is_empty())?;
        let above = name.ancestors().skip(1).take_while(|ancestor| ancestor.len() >= apex.len());
        above
            .flat_map(|ancestor| self.mirror.at(ancestor))
            .filter(|set| !set.values.is_empty())
            .find(|set| set.rtype == RecordType::Dname || (set.rtype == RecordType::Ns && !self.is_apex(&set.name)))
    }

    /// What to read before planning `name` in a zone that cannot be listed: the name, the delegations that could hide
    /// it, and the ownership records of ourselves, of `siblings`, and of those that we take over from.
    pub fn names_about(&self, name: &Name, siblings: &[Writer]) -> Vec<Name> {
        let own = &self.config.writer;
        let old_owners = match &self.config.rules {
            Rules::Native(rules) => rules.take_over_from.as_slice(),
            Rules::ExternalDns(rules) => rules.migrate_from.as_slice(),
        };
        let writers = old_owners.iter().flat_map(|text| own.likely_named_by(text));
        let writers = writers.chain(siblings.iter().chain([own]).cloned());
        let marks = writers.filter_map(|writer| writer.note_name(name.as_str(), &self.home_of(name)));
        let types = TxtRegistry::types().filter(|rtype| self.manages(*rtype)).map(Some).chain([None]);
        let registry_names = types.filter_map(|rtype| self.registry()?.txt_name(name, rtype));
        let names = name.ancestors().map(Name::from_stored).chain(marks).chain(registry_names);
        names.filter(|name| name.fits() && name.is_within(&self.config.apex)).collect()
    }

    /// The names whose plans may change when `set` comes or goes, delegations apart.
    pub fn concerned_by(&self, set: &RecordSet) -> Vec<Name> {
        if let Some(mark) = Mark::read(set) {
            return vec![mark.name];
        }
        let mut names = vec![set.name.clone()];
        let Some(registry) = self.registry() else { return names };
        let own = [Some(set.rtype), None].map(|rtype| registry.txt_name(&set.name, rtype));
        let stored = own.into_iter().flatten().filter(|at| self.mirror.has(at.as_str(), RecordType::Txt));
        let is_ownership = set.values.iter().any(|value| registry.read(value).is_some());
        for at in stored.chain(is_ownership.then(|| set.name.clone())) {
            names.extend(registry.readings(&at).into_iter().map(|(name, _)| name));
        }
        names.sort_unstable();
        names.dedup();
        names
    }
}
