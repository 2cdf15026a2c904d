//! Chooses the zones of a name, and what each lets the asking namespace do.

mod grants;

use std::collections::BTreeSet;
use std::collections::HashMap;
use std::sync::Arc;

pub use grants::Permit;

use crate::Audience;
use crate::HoldCause;
use crate::zone::DEFAULT_VIEW;
use crate::{DesiredRecords, Intent, Name, Outcome, Reason, ZoneConfig, ZoneId};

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
    /// The object's choice has a typo or cannot be read, or a closer zone refuses the name. If this
    /// zone has the name, it is held.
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

/// Our rule: each view that the object chose has its own closest zone, at each of its providers.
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
            Some(id) => {
                let is_in_a_view =
                    views.is_empty() || views.iter().any(|view| view == config.view_name());
                is_in_a_view && (config.id == *id || zones.stands_for(config, id))
            }
            None if config.apex == *name && is_delegation(desired.intent(name)) => false,
            None if views.is_empty() => config.view_name() == DEFAULT_VIEW,
            None => views.iter().any(|view| view == config.view_name()),
        }
    }

    fn yields_to(&self, zone: &Candidate, target: &Candidate) -> bool {
        zone.config.view_name() == target.config.view_name()
            && !zone.config.is_copy_of(&target.config)
    }
}

/// All zones, by apex.
#[derive(Default)]
pub struct ZoneSelector {
    /// In order of precedence.
    zones: HashMap<Name, Vec<Candidate>>,
    views: HashMap<String, Vec<Arc<ZoneConfig>>>,
}

/// The zones that have to do with one name of one object.
pub struct Selection<'a> {
    /// Closest first.
    pub zones: Vec<(&'a ZoneConfig, Placement)>,
    /// Why the name has no target, or none in one of its views.
    pub no_zone_reason: Option<Outcome>,
}

impl ZoneSelector {
    /// Of equal zones, the one added first takes new names.
    pub fn add(&mut self, config: Arc<ZoneConfig>, is_private: bool) {
        if let Some(view) = &config.view {
            self.views
                .entry(view.clone())
                .or_default()
                .push(config.clone());
        }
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
        let namespace = desired.grantee();
        let doubt = self.doubt(desired, name);
        let mut zones = Vec::new();
        let mut targets: Vec<&Candidate> = Vec::new();
        let mut refusing: Vec<&ZoneConfig> = Vec::new();
        for apex in name.ancestors().filter(|_| doubt.is_none()) {
            let chosen = self.zones.get(apex).into_iter().flatten().filter(
                |Candidate { config, .. }| {
                    config
                        .rules
                        .zone_policy()
                        .is_chosen(self, config, desired, name)
                },
            );
            let (mut open, closed): (Vec<_>, Vec<_>) =
                chosen.partition(|zone| zone.config.serves(namespace));
            open.sort_by_key(|zone| zone.config.grants_to(namespace).is_some());
            for zone in open {
                let config = &*zone.config;
                let placement = if config.retiring {
                    Placement::Retiring
                } else if targets
                    .iter()
                    .any(|target| config.rules.zone_policy().yields_to(zone, target))
                {
                    Placement::Previous
                } else if refusing
                    .iter()
                    .any(|closer| closer.view_name() == config.view_name())
                {
                    Placement::Unselected
                } else {
                    targets.push(zone);
                    Placement::Target
                };
                zones.push((config, placement));
            }
            refusing.extend(
                closed
                    .into_iter()
                    .map(|zone| &*zone.config)
                    .filter(|config| {
                        let has_a_target = targets
                            .iter()
                            .any(|target| target.config.view_name() == config.view_name());
                        config.is_the_administrators() && !config.retiring && !has_a_target
                    }),
            );
        }
        if zones.is_empty() && desired.zones.is_some() {
            let serving = self.above(name).filter(|config| {
                config.rules.zone_policy().has_views() && config.serves(namespace)
            });
            zones.extend(serving.map(|config| {
                (
                    config,
                    if config.retiring {
                        Placement::Retiring
                    } else {
                        Placement::Unselected
                    },
                )
            }));
        }
        let refusal = refusing
            .first()
            .map(|config| not_served(&config.id, namespace));
        let no_zone_reason = doubt.or(refusal).or_else(|| {
            targets
                .is_empty()
                .then(|| self.no_zone_reason(desired, name))
        });
        Selection {
            zones,
            no_zone_reason,
        }
    }

    /// The views that some zone names.
    pub fn views(&self) -> BTreeSet<&str> {
        self.views.keys().map(String::as_str).collect()
    }

    /// Why the object's choice of zones cannot be followed, if the name is our business.
    fn doubt(&self, desired: &DesiredRecords, name: &Name) -> Option<Outcome> {
        let choice = desired.zones.as_deref()?;
        let is_visible = |config: &ZoneConfig| {
            config.is_the_administrators() || config.serves(desired.grantee())
        };
        self.above(name)
            .find(|config| config.rules.zone_policy().has_views() && is_visible(config))?;
        if let Some(hold) = &choice.doubt {
            let reason = if hold.cause == HoldCause::Invalid {
                Reason::Invalid
            } else {
                Reason::Pending
            };
            return Some(Outcome::new(reason, &*hold.message));
        }
        let is_known = |view: &str| {
            view == DEFAULT_VIEW
                || self
                    .views
                    .get(view)
                    .into_iter()
                    .flatten()
                    .any(|config| is_visible(config))
        };
        let typo = choice.views.iter().find(|view| !is_known(view))?;
        let mut known = self.views();
        known.insert(DEFAULT_VIEW);
        let known: Vec<_> = known.into_iter().filter(|view| is_known(view)).collect();
        let message = format!(
            "no DNSZone has the view {:?}; set zonewright.dev/view to one of: {}",
            crate::excerpt(typo),
            known.join(", ")
        );
        Some(Outcome::new(Reason::Invalid, message))
    }

    /// Whether `config` is a copy of the zone `id`, or takes its place as when a DNSZone is
    /// renamed.
    fn stands_for(&self, config: &ZoneConfig, id: &ZoneId) -> bool {
        let mut named = self
            .at(config.apex.as_str())
            .filter(|named| named.id == *id);
        named.any(|named| {
            let is_successor = named.retiring
                && named.view == config.view
                && named.id.namespace() == config.id.namespace();
            is_successor || config.is_copy_of(named)
        })
    }

    fn no_zone_reason(&self, desired: &DesiredRecords, name: &Name) -> Outcome {
        let namespace = desired.grantee();
        let covering = || self.above(name).filter(|config| !config.retiring);
        if let Some(id) = desired
            .zones
            .as_ref()
            .and_then(|choice| choice.zone.as_ref())
        {
            let field = if desired.object.kind.name == "DNSZone" {
                "parentRef"
            } else {
                "zoneRef"
            };
            return match covering().find(|config| config.id == *id) {
                Some(config) if !config.serves(namespace) => not_served(id, namespace),
                Some(config) => {
                    let view = config.view_name();
                    Outcome::new(
                        Reason::Invalid,
                        format!(
                            "{field} names DNSZone {id} of the view {view}, and zonewright.dev/view does not; remove one of the two"
                        ),
                    )
                }
                None => Outcome::new(
                    Reason::NoMatchingZone,
                    format!("there is no DNSZone {id} that covers {name}; fix {field}"),
                ),
            };
        }
        let is_a_delegation = matches!(desired.intent(name), Some(Intent::Publish(claim)) if claim.iter().all(|set| set.rtype.is_delegation()));
        if let Some(own) = covering()
            .find(|config| is_a_delegation && config.apex == *name && config.serves(namespace))
        {
            let message = format!(
                "{name} is the apex of DNSZone {}, and no DNSZone is above it; set nameServers or parentRef on that DNSZone",
                own.id
            );
            return Outcome::new(Reason::NoMatchingZone, message);
        }
        let serving = covering().filter(|config| config.serves(namespace) && config.covers(name));
        let views = Vec::from_iter(serving.map(ZoneConfig::view_name).collect::<BTreeSet<_>>());
        let message = if !views.is_empty() {
            format!(
                "no zone of the chosen view covers {name}; set zonewright.dev/view to one of: {}",
                views.join(", ")
            )
        } else if desired.authored && name.labels().count() == 1 {
            format!(
                "{name} is no full name; write the whole name, or give a zoneRef that it is relative to"
            )
        } else {
            format!("no zone that covers {name} serves this object")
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

impl ZoneConfig {
    /// Whether the zone decides on its domain for every namespace, also those that it does not
    /// serve.
    fn is_the_administrators(&self) -> bool {
        matches!(
            self.audience,
            Audience::Namespace {
                cluster_scoped: true,
                ..
            }
        )
    }
}

fn not_served(id: &ZoneId, namespace: &str) -> Outcome {
    Outcome::new(
        Reason::NotAllowed,
        format!(
            "DNSZone {id} does not serve namespace {namespace}; its owner can grant that in allowedNamespaces"
        ),
    )
}

/// A delegation belongs in the zone above the one that it is for.
fn is_delegation(intent: Option<&Intent>) -> bool {
    matches!(intent, Some(Intent::Publish(claim)) if claim.iter().all(|set| set.rtype.is_delegation()))
}

#[cfg(test)]
mod tests;
