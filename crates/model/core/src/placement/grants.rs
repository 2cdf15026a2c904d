//! What a zone lets each namespace publish.

use crate::ownership::MARK_LABEL;
use crate::{
    Audience, Claim, DesiredRecords, Grant, Name, Outcome, Reason, RecordType, ZoneConfig,
};

/// The part of a claim that a zone lets its namespace publish.
pub struct Permit {
    /// `None` if nothing is allowed.
    pub claim: Option<Claim>,
    /// Adoption is both asked for and granted, for every set that is allowed.
    pub may_adopt: bool,
    /// Why some of it is not.
    pub refusal: Option<Outcome>,
    /// A grant with a mistake may be meant to allow what is refused, so the name is held.
    pub is_undecided: bool,
}

impl ZoneConfig {
    /// Whether `name` is this zone's business at all.
    pub fn covers(&self, name: &Name) -> bool {
        name.is_within(&self.apex) && self.rules.covers(name)
    }

    /// Whether the zone takes any name of `namespace`.
    pub fn serves(&self, namespace: &str) -> bool {
        self.grants_to(namespace)
            .is_none_or(|grants| !grants.is_empty())
    }

    /// `None` for a namespace that needs no grant.
    pub(super) fn grants_to(&self, namespace: &str) -> Option<Vec<&Grant>> {
        let Audience::Namespace {
            home,
            cluster_scoped,
            grants,
        } = &self.audience
        else {
            return None;
        };
        if **home == *namespace || (namespace.is_empty() && *cluster_scoped) {
            return None;
        }
        let is_for = |grant: &&Grant| {
            grant
                .namespaces
                .as_ref()
                .is_none_or(|listed| listed.contains(namespace))
        };
        Some(grants.iter().filter(is_for).collect())
    }

    /// Whether the namespace may have anything at `name`.
    pub fn admits(&self, namespace: &str, name: &Name) -> bool {
        !name.labels().any(|label| label == MARK_LABEL)
            && self
                .grants_to(namespace)
                .is_none_or(|grants| grants.iter().any(|grant| grant.allows_name(name)))
    }

    /// The most names that the namespace may have here, by the most generous grant for `name`.
    pub fn max_names(&self, namespace: &str, name: &Name) -> Option<usize> {
        let grants = self
            .grants_to(namespace)?
            .into_iter()
            .filter(|grant| grant.fault.is_none() && grant.allows_name(name));
        grants
            .map(|grant| grant.max_names)
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .max()
    }

    pub(crate) fn wants_adoption(&self, desired: &DesiredRecords) -> bool {
        desired.adopt || self.rules.adopts()
    }

    /// Cuts `claim` down to what the zone grants the object's namespace at `name`.
    pub fn permit(&self, desired: &DesiredRecords, name: &Name, claim: &Claim) -> Permit {
        let wants_adoption = self.wants_adoption(desired);
        if name.labels().any(|label| label == MARK_LABEL) {
            let message =
                format!("names under {MARK_LABEL} hold ownership marks; choose another name");
            return Permit {
                claim: None,
                may_adopt: false,
                is_undecided: false,
                refusal: Some(Outcome::new(Reason::NotAllowed, message)),
            };
        }
        let Some(grants) = self.grants_to(desired.grantee()) else {
            return Permit {
                claim: Some(claim.clone()),
                may_adopt: wants_adoption,
                is_undecided: false,
                refusal: None,
            };
        };
        // A CNAME there lets whoever has its target answer for `_acme-challenge` and `_dmarc` of
        // the domain itself.
        let may_speak_for_the_domain =
            name.relative_to(&self.apex) == Some("*") && !desired.domain_verified;
        let granting = |rtype| {
            grants
                .iter()
                .filter(move |grant| grant.allows(name, rtype, may_speak_for_the_domain))
        };
        let (allowed, refused): (Vec<_>, Vec<_>) = claim
            .iter()
            .cloned()
            .partition(|set| granting(set.rtype).next().is_some());
        let mut candidates = grants
            .iter()
            .filter(|grant| !refused.is_empty() && grant.allows_name(name));
        let fault = candidates.find_map(|grant| grant.fault.as_ref());
        let refusal = (!refused.is_empty()).then(|| {
            if let Some(fault) = fault {
                let message = format!(
                    "a grant of DNSZone {} is off until its owner corrects it: {fault}",
                    self.id
                );
                return Outcome::new(Reason::NotAllowed, message);
            }
            let types = RecordType::list(refused.iter().map(|set| set.rtype));
            let namespace = &desired.object.namespace;
            let has_underscore = name.labels().any(|label| label.starts_with('_'));
let hint = if has_underscore { ", where a label with an underscore must be spelled out" } else { "" };
let message = format!("DNSZone {} does not let namespace {namespace} publish {types} at {name}; its owner can grant that with names and types in allowedNamespaces{hint}", self.id);
            Outcome::new(Reason::NotAllowed, message)
        });
        Permit {
            is_undecided: fault.is_some(),
            may_adopt: wants_adoption
                && allowed
                    .iter()
                    .all(|set| granting(set.rtype).any(|grant| grant.adopt)),
            claim: if refused.is_empty() {
                Some(claim.clone())
            } else {
                (!allowed.is_empty()).then(|| allowed.into())
            },
            refusal,
        }
    }
}

impl Grant {
    fn allows_name(&self, name: &Name) -> bool {
        self.lists(name) || self.allows_challenge(name)
    }

    /// A grant of TXT for named places covers the ACME challenges that prove those places.
    fn allows_challenge(&self, name: &Name) -> bool {
        let proven = name
            .as_str()
            .strip_prefix("_acme-challenge.")
            .filter(|_| self.types.contains(&RecordType::Txt) && !self.names.is_empty());
        proven.is_some_and(|proven| {
            self.lists(&Name::from_stored(proven))
                || self
                    .names
                    .contains(&Name::from_stored(&format!("*.{proven}")))
        })
    }

    fn lists(&self, name: &Name) -> bool {
        let is_plain = |labels: &str| !labels.split('.').any(|label| label.starts_with('_'));
        let matches = |pattern: &Name| {
            let base = pattern.parent().filter(|_| pattern.is_wildcard());
            pattern == name
                || base.is_some_and(|base| {
                    name.is_below(&base) && name.relative_to(&base).is_some_and(is_plain)
                })
        };
        if self.names.is_empty() {
            self.fault.is_some() || is_plain(name.as_str())
        } else {
            self.names.iter().any(matches)
        }
    }

    fn allows(&self, name: &Name, rtype: RecordType, may_speak_for_the_domain: bool) -> bool {
        let speaks_for_the_domain = may_speak_for_the_domain && rtype == RecordType::Cname;
        self.fault.is_none()
            && (self.lists(name) || (rtype == RecordType::Txt && self.allows_challenge(name)))
            && (if self.types.is_empty() {
                rtype.gives_addresses()
            } else {
                self.types.contains(&rtype)
            })
            && (!speaks_for_the_domain || !self.names.is_empty() || !self.types.is_empty())
    }
}
