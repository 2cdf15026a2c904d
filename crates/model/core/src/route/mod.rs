//! Chooses the zones of a name, and what each lets the asking namespace do.

use std::collections::HashMap;
use std::sync::Arc;

use crate::ownership::MARK_LABEL;
use crate::{
    Audience, Claim, DesiredRecords, Grant, Intent, Name, Outcome, Properties, Reason, RecordType, Rules, ZoneConfig,
    ZoneId,
};

/// The view of the zones that name none.
pub const DEFAULT_VIEW: &str = "default";

/// What a zone has to do with a name that is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// The name belongs here.
    Target,
    /// The name belongs in a closer zone. If this one has it, it keeps it until the closer one serves it.
    Previous,
    /// The zone is being deleted, and gives the name up.
    Retiring,
    /// The object chose a zone or a view that does not exist, perhaps by a typo. If this zone has its name, it is held.
    Unselected,
}

/// All zones, by apex.
#[derive(Default)]
pub struct Router {
    /// In order of precedence, each with whether it is private.
    zones: HashMap<Name, Vec<(Arc<ZoneConfig>, bool)>>,
}

pub struct Route<'a> {
    /// Closest first.
    pub zones: Vec<(&'a ZoneConfig, Placement)>,
    /// Why no zone is the name's home.
    pub no_zone_reason: Option<Outcome>,
}

impl Router {
    /// Of equal zones, the one added first takes new names.
    pub fn add(&mut self, config: Arc<ZoneConfig>, is_private: bool) {
        self.zones.entry(config.apex.clone()).or_default().push((config, is_private));
    }

    /// The zones whose apex is exactly `name`.
    pub fn at(&self, name: &str) -> impl Iterator<Item = &ZoneConfig> {
        self.zones.get(name).into_iter().flatten().map(|(config, _)| &**config)
    }

    pub fn route(&self, request: &DesiredRecords, name: &Name) -> Route<'_> {
        let mut zones = Vec::new();
        // Each view has its own closest zone. So do private zones under ExternalDNS's rules.
        let mut homes: Vec<(&ZoneConfig, bool)> = Vec::new();
        let pinned = self.pinned(request, name);
        for apex in name.ancestors() {
            let mut here: Vec<_> = self.zones.get(apex).into_iter().flatten().collect();
            here.retain(|(config, _)| {
                self.is_chosen(config, request, name) && config.serves(&request.object.namespace)
            });
            here.retain(|(config, _)| pinned.is_none_or(|pinned| pinned.id == config.id));
            here.sort_by_key(|(config, _)| config.grants_to(&request.object.namespace).is_some());
            for (config, is_private) in here {
                let is_outranked = homes.iter().any(|(home, home_is_private)| match &config.rules {
                    Rules::Native(_) => view_of(home) == view_of(config),
                    Rules::ExternalDns(rules) if *is_private && rules.fills_every_private_zone => false,
                    Rules::ExternalDns(_) => home_is_private == is_private && home.apex != config.apex,
                });
                let role = match config.retiring {
                    true => Placement::Retiring,
                    false if is_outranked => Placement::Previous,
                    false => Placement::Target,
                };
                homes.extend((role == Placement::Target).then_some((&**config, *is_private)));
                zones.push((&**config, role));
            }
        }
        if zones.is_empty() && request.zones.is_some() {
            let covering = name.ancestors().flat_map(|apex| self.at(apex));
            let possible =
                covering.filter(|config| config.rules.native().is_some() && config.serves(&request.object.namespace));
            zones.extend(
                possible
                    .map(|config| (config, if config.retiring { Placement::Retiring } else { Placement::Unselected })),
            );
        }
        Route { zones, no_zone_reason: homes.is_empty().then(|| self.why_homeless(request, name)) }
    }

    fn is_chosen(&self, config: &ZoneConfig, request: &DesiredRecords, name: &Name) -> bool {
        let views = request.zones.as_ref().map_or(&[][..], |choice| &choice.views);
        match (&config.rules, request.zones.as_ref().and_then(|choice| choice.zone.as_ref())) {
            (Rules::ExternalDns(rules), _) => rules.covers(name),
            (_, Some(id)) => config.id == *id || self.succeeds(config, id),
            _ if config.apex == *name && is_delegation(request.intent(name)) => false,
            _ if views.is_empty() => view_of(config) == DEFAULT_VIEW,
            _ => views.iter().any(|view| view == view_of(config)),
        }
    }

    /// Whether `config` takes the place of a zone that is being deleted, as when a DNSZone is renamed.
    fn succeeds(&self, config: &ZoneConfig, id: &ZoneId) -> bool {
        let mut old = self.at(config.apex.as_str()).filter(|old| old.id == *id && old.retiring);
        old.any(|old| old.view == config.view && old.id.namespace() == config.id.namespace())
    }

    /// The zone that all sets of the claim name, if it covers them. With any other id the provider refuses them.
    fn pinned(&self, request: &DesiredRecords, name: &Name) -> Option<&ZoneConfig> {
        let Some(Intent::Publish(claim)) = request.intent(name) else { return None };
        let mut ids = claim.iter().map(|set| set.properties.get(Properties::HOSTED_ZONE)?.rsplit('/').next());
        let id = ids.next()?.filter(|first| ids.all(|id| id == Some(first)))?;
        let mut covering = name.ancestors().flat_map(|apex| self.at(apex));
        covering.find(|config| *config.id.0 == *id && config.rules.external_dns().is_some())
    }

    fn why_homeless(&self, request: &DesiredRecords, name: &Name) -> Outcome {
        let namespace = &request.object.namespace;
        let covering = || name.ancestors().flat_map(|apex| self.at(apex)).filter(|config| !config.retiring);
        let choice = request.zones.as_deref();
        if let Some(id) = choice.and_then(|choice| choice.zone.as_ref()) {
            return if covering().any(|config| config.id == *id && !config.serves(namespace)) {
                let message = format!("DNSZone {id} does not serve namespace {namespace}; see its allowedNamespaces");
                Outcome::new(Reason::NotAllowed, message)
            } else {
                let field = if request.object.kind.name == "DNSZone" { "parentRef" } else { "zoneRef" };
                Outcome::new(
                    Reason::NoMatchingZone,
                    format!("there is no DNSZone {id} that covers {name}; fix {field}"),
                )
            };
        }
        let views: Vec<_> =
            covering().filter(|config| config.serves(namespace) && config.covers(name)).map(view_of).collect();
        let message = if views.is_empty() {
            format!("no zone that covers {name} serves this object")
        } else {
            format!("no zone of the chosen view covers {name}; set zonewright.dev/view to one of: {}", views.join(", "))
        };
        Outcome::new(if request.authored { Reason::NoMatchingZone } else { Reason::NotApplicable }, message)
    }
}

fn view_of(config: &ZoneConfig) -> &str {
    config.view.as_deref().unwrap_or(DEFAULT_VIEW)
}

/// A delegation belongs in the zone above the one that it is for.
fn is_delegation(intent: Option<&Intent>) -> bool {
    matches!(intent, Some(Intent::Publish(claim)) if claim.iter().all(|set| set.rtype.is_delegation()))
}

/// The part of a claim that a zone lets its namespace publish.
pub struct Permit {
    /// `None` if nothing is allowed.
    pub claim: Option<Claim>,
    pub may_adopt: bool,
    /// Why some of it is not.
    pub refusal: Option<Outcome>,
}

impl ZoneConfig {
    /// Whether `name` is this zone's business at all.
    pub fn covers(&self, name: &Name) -> bool {
        name.is_within(&self.apex) && self.rules.external_dns().is_none_or(|rules| rules.covers(name))
    }

    pub fn serves(&self, namespace: &str) -> bool {
        self.grants_to(namespace).is_none_or(|grants| !grants.is_empty())
    }

    /// `None` for a namespace that needs no grant.
    fn grants_to(&self, namespace: &str) -> Option<Vec<&Grant>> {
        let Audience::Namespace { home, cluster_scoped, grants } = &self.audience else { return None };
        if **home == *namespace || (namespace.is_empty() && *cluster_scoped) {
            return None;
        }
        let is_for = |grant: &&Grant| grant.namespaces.as_ref().is_none_or(|listed| listed.contains(namespace));
        Some(grants.iter().filter(is_for).collect())
    }

    /// Whether the namespace may have anything at `name`.
    pub fn admits(&self, namespace: &str, name: &Name) -> bool {
        !name.labels().any(|label| label == MARK_LABEL)
            && self.grants_to(namespace).is_none_or(|grants| grants.iter().any(|grant| grant.allows_name(name)))
    }

    pub(crate) fn wants_adoption(&self, request: &DesiredRecords) -> bool {
        request.adopt || self.rules.native().is_some_and(|rules| rules.adopt)
    }

    pub fn permit(&self, request: &DesiredRecords, name: &Name, claim: &Claim) -> Permit {
        let wants_adoption = self.wants_adoption(request);
        if name.labels().any(|label| label == MARK_LABEL) {
            let message = format!("names under {MARK_LABEL} hold ownership marks; choose another name");
            return Permit { claim: None, may_adopt: false, refusal: Some(Outcome::new(Reason::NotAllowed, message)) };
        }
        let Some(grants) = self.grants_to(&request.object.namespace) else {
            return Permit { claim: Some(claim.clone()), may_adopt: wants_adoption, refusal: None };
        };
        // A CNAME there lets whoever has its target answer for `_acme-challenge` and `_dmarc` of the domain itself.
        let may_speak_for_the_domain = name.relative_to(&self.apex) == Some("*") && !request.domain_verified;
        let granting = |rtype| grants.iter().filter(move |grant| grant.allows(name, rtype, may_speak_for_the_domain));
        let (allowed, refused): (Vec<_>, Vec<_>) =
            claim.iter().cloned().partition(|set| granting(set.rtype).next().is_some());
        let refusal = (!refused.is_empty()).then(|| {
            let (types, namespace) = (RecordType::list(refused.iter().map(|set| set.rtype)), &request.object.namespace);
            let message = format!(
                "DNSZone {} does not let namespace {namespace} publish {types} at {name}; \
                 its owner can grant that with names and types in allowedNamespaces",
                self.id
            );
            Outcome::new(Reason::NotAllowed, message)
        });
        Permit {
            may_adopt: wants_adoption && allowed.iter().all(|set| granting(set.rtype).any(|grant| grant.adopt)),
            claim: if refused.is_empty() { Some(claim.clone()) } else { (!allowed.is_empty()).then(|| allowed.into()) },
            refusal,
        }
    }
}

impl Grant {
    fn allows_name(&self, name: &Name) -> bool {
        let is_plain = |labels: &str| !labels.split('.').any(|label| label.starts_with('_'));
        let matches = |pattern: &Name| {
            let base = pattern.parent().filter(|_| pattern.is_wildcard());
            pattern == name
                || base.is_some_and(|base| name.is_below(&base) && name.relative_to(&base).is_some_and(is_plain))
        };
        if self.names.is_empty() { is_plain(name.as_str()) } else { self.names.iter().any(matches) }
    }

    fn allows(&self, name: &Name, rtype: RecordType, may_speak_for_the_domain: bool) -> bool {
        let speaks_for_the_domain = may_speak_for_the_domain && rtype == RecordType::Cname;
        self.allows_name(name)
            && (if self.types.is_empty() { rtype.gives_addresses() } else { self.types.contains(&rtype) })
            && (!speaks_for_the_domain || !self.names.is_empty() || !self.types.is_empty())
    }
}

#[cfg(test)]
mod tests;
