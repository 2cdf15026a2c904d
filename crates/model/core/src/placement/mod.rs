//! Chooses the zones of a name, and what each lets the asking namespace do.

mod grants;

use std::collections::HashMap;
use std::sync::Arc;

pub use grants::Permit;

use crate::{DesiredRecords, Intent, Name, Outcome, Reason, ZoneConfig, ZoneId};

/// The view of the zones that name none.
const DEFAULT_VIEW: &str = "default";

/// What a zone has to do with a name that is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// The name belongs here.
    Target,
    /// The name belongs in a closer zone. If this one has it, it keeps it until the closer one
    /// serves it.
    Previous,
    /// The zone is being deleted, and gives the name up.
    Retiring,
    /// The object chose a zone or a view that does not exist, perhaps by a typo. If this zone has
    /// its name, it is held.
    Unselected,
}

/// A zone, and whether its provider calls it private.
pub(crate) struct Candidate {
    pub config: Arc<ZoneConfig>,
    pub is_private: bool,
}

/// Which of the zones above a name take it.
pub(crate) trait ZonePolicy {
    /// Whether objects choose zones by view and `zoneRef`, and so can make a typo in either.
    fn has_views(&self) -> bool;

    /// Whether the object's settings, or the zone's filters, allow `name` in this zone.
    fn is_chosen(
        &self,
        zones: &ZoneSelector,
        config: &ZoneConfig,
        desired: &DesiredRecords,
        name: &Name,
    ) -> bool;

    /// Whether `zone` leaves a name to `target`, which is closer or was added earlier.
    fn yields_to(&self, zone: &Candidate, target: &Candidate) -> bool;
}

/// Our rule: each view that the object chose has its own closest zone.
pub(crate) struct ByView;

impl ZonePolicy for ByView {
    fn has_views(&self) -> bool {
        true
    }

    fn is_chosen(
        &self,
        zones: &ZoneSelector,
        config: &ZoneConfig,
        desired: &DesiredRecords,
        name: &Name,
    ) -> bool {
        let views = desired
            .zones
            .as_ref()
            .map_or(&[][..], |choice| &choice.views);
        match desired
            .zones
            .as_ref()
            .and_then(|choice| choice.zone.as_ref())
        {
            Some(id) => config.id == *id || zones.succeeds(config, id),
            None if config.apex == *name && is_delegation(desired.intent(name)) => false,
            None if views.is_empty() => view_of(config) == DEFAULT_VIEW,
            None => views.iter().any(|view| view == view_of(config)),
        }
    }

    fn yields_to(&self, zone: &Candidate, target: &Candidate) -> bool {
        view_of(&zone.config) == view_of(&target.config)
    }
}

/// All zones, by apex.
#[derive(Default)]
pub struct ZoneSelector {
    /// In order of precedence.
    zones: HashMap<Name, Vec<Candidate>>,
}

/// The zones that have to do with one name of one object.
pub struct Selection<'a> {
    /// Closest first.
    pub zones: Vec<(&'a ZoneConfig, Placement)>,
    /// Why no zone is the name's target.
    pub no_zone_reason: Option<Outcome>,
}

impl ZoneSelector {
    /// Of equal zones, the one added first takes new names.
    pub fn add(&mut self, config: Arc<ZoneConfig>, is_private: bool) {
        self.zones
            .entry(config.apex.clone())
            .or_default()
            .push(Candidate { config, is_private });
    }

    /// The zones whose apex is exactly `name`.
    pub fn at(&self, name: &str) -> impl Iterator<Item = &ZoneConfig> {
        self.zones
            .get(name)
            .into_iter()
            .flatten()
            .map(|zone| &*zone.config)
    }

    /// The zones whose apex is `name` or lies above it, closest first.
    pub(crate) fn above(&self, name: &Name) -> impl Iterator<Item = &ZoneConfig> {
        name.ancestors().flat_map(|apex| self.at(apex))
    }

    /// Places one name of an object in every zone that takes it, or may still have it.
    pub fn select(&self, desired: &DesiredRecords, name: &Name) -> Selection<'_> {
        let namespace = &desired.object.namespace;
        let mut zones = Vec::new();
        let mut targets: Vec<&Candidate> = Vec::new();
        for apex in name.ancestors() {
            let mut here: Vec<_> = self.zones.get(apex).into_iter().flatten().collect();
            here.retain(|Candidate { config, .. }| {
                config
                    .rules
                    .zone_policy()
                    .is_chosen(self, config, desired, name)
                    && config.serves(namespace)
            });
            here.sort_by_key(|zone| zone.config.grants_to(namespace).is_some());
            for zone in here {
                let placement = if zone.config.retiring {
                    Placement::Retiring
                } else if targets
                    .iter()
                    .any(|target| zone.config.rules.zone_policy().yields_to(zone, target))
                {
                    Placement::Previous
                } else {
                    targets.push(zone);
                    Placement::Target
                };
                zones.push((&*zone.config, placement));
            }
        }
        if zones.is_empty() && desired.zones.is_some() {
            for config in self
                .above(name)
                .filter(|config| config.rules.zone_policy().has_views() && config.serves(namespace))
            {
                zones.push((
                    config,
                    if config.retiring {
                        Placement::Retiring
                    } else {
                        Placement::Unselected
                    },
                ));
            }
        }
        Selection {
            zones,
            no_zone_reason: targets
                .is_empty()
                .then(|| self.no_zone_reason(desired, name)),
        }
    }

    /// Whether `config` takes the place of a zone that is being deleted, as when a DNSZone is
    /// renamed.
    fn succeeds(&self, config: &ZoneConfig, id: &ZoneId) -> bool {
        let mut old = self
            .at(config.apex.as_str())
            .filter(|old| old.id == *id && old.retiring);
        old.any(|old| old.view == config.view && old.id.namespace() == config.id.namespace())
    }

    fn no_zone_reason(&self, desired: &DesiredRecords, name: &Name) -> Outcome {
        let namespace = &desired.object.namespace;
        let covering = || self.above(name).filter(|config| !config.retiring);
        let choice = desired.zones.as_deref();
        if let Some(id) = choice.and_then(|choice| choice.zone.as_ref()) {
            return if covering().any(|config| config.id == *id && !config.serves(namespace)) {
                let message = format!(
                    "DNSZone {id} does not serve namespace {namespace}; see its allowedNamespaces"
                );
                Outcome::new(Reason::NotAllowed, message)
            } else {
                let field = if desired.object.kind.name == "DNSZone" {
                    "parentRef"
                } else {
                    "zoneRef"
                };
                Outcome::new(
                    Reason::NoMatchingZone,
                    format!("there is no DNSZone {id} that covers {name}; fix {field}"),
                )
            };
        }
        let views: Vec<_> = covering()
            .filter(|config| config.serves(namespace) && config.covers(name))
            .map(view_of)
            .collect();
        let message = if views.is_empty() {
            format!("no zone that covers {name} serves this object")
        } else {
            format!(
                "no zone of the chosen view covers {name}; set zonewright.dev/view to one of: {}",
                views.join(", ")
            )
        };
        Outcome::new(
            if desired.authored {
                Reason::NoMatchingZone
            } else {
                Reason::NotApplicable
            },
            message,
        )
    }
}

fn view_of(config: &ZoneConfig) -> &str {
    config.view.as_deref().unwrap_or(DEFAULT_VIEW)
}

/// A delegation belongs in the zone above the one that it is for.
fn is_delegation(intent: Option<&Intent>) -> bool {
    matches!(intent, Some(Intent::Publish(claim)) if claim.iter().all(|set| set.rtype.is_delegation()))
}

#[cfg(test)]
mod tests;
