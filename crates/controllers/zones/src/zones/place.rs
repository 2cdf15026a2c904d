//! Finding a DNSZone at its provider, and describing it to the engine. Nothing here writes.

use std::collections::BTreeMap;
use std::sync::Arc;

use zonewright_api::condition::{ConditionReason, ConditionUpdate};
use zonewright_api::zone::{DeletionPolicy, FromNamespaces, Installation, Verification};
use zonewright_api::{DNSZone, FieldError};
use zonewright_core::{Name, Outcome, Reason, RecordType, ZoneConfig, short_hash};
use zonewright_engine::gate::zones::{self as gate, MayExist};
use zonewright_engine::{Backend, Verify, ZoneSetup};
use zonewright_provider::{Error, Zone, ZoneSettings};

use super::publicity;
use super::self_service::Terms;
use super::{lookup, notes};
use crate::{ProviderKey, Settings};
use k8s_openapi::api::core::v1::Secret;
use zonewright_catalog::{Connection, invalid, outcome_of};
use zonewright_core::ZoneId;
use zonewright_core::ownership::EncryptionKey;
use zonewright_kube::Api;
use zonewright_runtime::Lifecycle;

/// The labels of every namespace.
pub type NamespaceLabels = BTreeMap<Arc<str>, BTreeMap<String, String>>;

/// Where a zone is, or why it cannot be reached.
pub type ZoneLookup = Result<Located, LookupError>;

#[derive(Clone)]
pub struct Located {
    pub connection: Arc<Connection>,
    pub zone: Zone,
    /// Of a self-service zone.
    pub terms: Option<Terms>,
    /// With which ExternalDNS encrypted its ownership records.
    pub txt_key: Option<EncryptionKey>,
}

impl Located {
    /// A self-service zone that does not choose is verified as its parent is.
    pub fn verification(&self, zone: &DNSZone) -> Option<Verification> {
        let inherited = self
            .terms
            .as_ref()
            .and_then(|terms| terms.verification.clone());
        inherited
            .filter(|_| zone.spec.verify.is_none())
            .or(zone.verification().ok())
    }
}

impl PartialEq for Located {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.connection, &other.connection)
            && (&self.zone, &self.terms, &self.txt_key)
                == (&other.zone, &other.terms, &other.txt_key)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LookupError {
    /// What the zone's names read.
    pub outcome: Outcome,
    /// The zone's own reason, where it has a more exact one.
    pub why: Option<ConditionReason>,
    /// The zone is known not to exist, so nothing is left in it.
    pub is_absent: bool,
}

impl LookupError {
    pub fn new(
        reason: Reason,
        why: impl Into<Option<ConditionReason>>,
        message: impl Into<Arc<str>>,
    ) -> Self {
        Self {
            outcome: Outcome::new(reason, message),
            why: why.into(),
            is_absent: false,
        }
    }

    pub fn pending(message: &str) -> Self {
        Self::new(Reason::Pending, None, message)
    }

    pub fn no_provider(holder: &ProviderKey) -> Self {
        let message = format!(
            "the {:?} {} does not exist; create it",
            holder.kind, holder.key
        );
        Self::new(
            Reason::CredentialsMissing,
            ConditionReason::ProviderNotFound,
            message,
        )
    }

    pub fn no_zone(zone: &DNSZone) -> Self {
        let remedy = match &zone.spec.zone_id {
            Some(id) => format!(" with the id {id:?}; check zoneID"),
            None if zone.spec.create => " yet".to_owned(),
            None => "; make it there, or set create: true".to_owned(),
        };
        let message = format!(
            "the provider of DNSZone {} has no zone {}{remedy}",
            zone.id(),
            zone.spec.domain_name
        );
        Self {
            is_absent: true,
            ..Self::new(Reason::Refused, ConditionReason::ZoneNotFound, message)
        }
    }

    /// The provider does not list a zone that has held our records.
    fn unlisted(zone: &DNSZone, why: &MayExist) -> Self {
        let id = notes::used_zone(zone)
            .map(|id| format!(" (id {id:?})"))
            .unwrap_or_default();
        let message = format!(
            "the provider of DNSZone {} no longer lists the zone {}{id}, but {why}; give it \
             credentials that see the zone, or if the zone is gone, set verify.servers to servers \
             that held it",
            zone.id(),
            zone.spec.domain_name
        );
        Self::new(Reason::Refused, ConditionReason::ZoneNotFound, message)
    }

    pub fn condition(&self) -> ConditionUpdate {
        self.why.clone().map_or_else(
            || (&self.outcome).into(),
            |why| ConditionUpdate::no(why, &*self.outcome.message),
        )
    }
}

impl From<Outcome> for LookupError {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            why: None,
            is_absent: false,
        }
    }
}

impl From<Error> for LookupError {
    fn from(error: Error) -> Self {
        outcome_of(&error).into()
    }
}

/// The parts of a spec that the provider is told.
pub struct Wanted {
    pub apex: Name,
    pub settings: ZoneSettings,
    /// What a zone that this DNSZone made is noted with.
    pub creator: String,
}

/// Checks the whole spec.
pub fn wanted(zone: &DNSZone, settings: &Settings) -> Result<Wanted, LookupError> {
    let bad = |error: FieldError| invalid(format!("DNSZone {}: {error}", zone.id()));
    let not_allowed = |problem: String| {
        LookupError::new(
            Reason::NotAllowed,
            None,
            format!("DNSZone {}: {problem}", zone.id()),
        )
    };
    let config = config(zone, settings, &NamespaceLabels::new()).map_err(bad)?;
    if let Verification::Servers(servers) = zone.verification().map_err(bad)? {
        let egress = settings.egress(zone.home());
        let checked = servers
            .iter()
            .try_for_each(|server| egress.check(server.ip()));
        checked.map_err(|refusal| not_allowed(format!("spec.verify.servers: {refusal}")))?;
    }
    let is_shared = zone.is_self_service() && zone.holder().1 == settings.namespace;
    if zone.holder().1 != zone.home()
        && !is_shared
        && (zone.is_self_service() || !settings.trusts(zone))
    {
        return Err(not_allowed(format!(
            "a zone may use its own namespace's providers, or by a grant a DNSProvider of {}",
            settings.namespace
        )));
    }
    let creator = creator(&settings.owner, &config.id);
    Ok(Wanted {
        apex: config.apex,
        settings: zone.settings().map_err(bad)?,
        creator,
    })
}

pub fn creator(owner: &str, id: &ZoneId) -> String {
    format!("zonewright-{}", short_hash([owner, &id.0], 16))
}

/// The key that the DNSZone names for ExternalDNS's encrypted ownership records.
pub async fn txt_key(api: &Api, zone: &DNSZone) -> Result<Option<EncryptionKey>, LookupError> {
    let naming = zone.spec.external_dns.as_ref();
    let Some(reference) = naming.and_then(|naming| naming.txt_encrypt_key_secret_ref.as_ref())
    else {
        return Ok(None);
    };
    let place = format!("the Secret {}/{}", zone.home(), reference.name);
    let missing = |problem: String| {
        LookupError::new(
            Reason::CredentialsMissing,
            None,
            format!(
                "DNSZone {}: {problem}; correct or remove txtEncryptKeySecretRef",
                zone.id()
            ),
        )
    };
    let secret = api
        .objects::<Secret>(Some(zone.home()))
        .get(&reference.name)
        .await
        .map_err(|error| missing(format!("{place} cannot be read ({error})")))?;
    let bytes = secret
        .and_then(|secret| secret.data?.remove(&reference.key))
        .unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes.0);
    let key = EncryptionKey::parse(&text).or_else(|| EncryptionKey::parse(text.trim()));
    key.map(Some).ok_or_else(|| {
        missing(format!(
            "{place} must have 32 bytes, or their base64, at {:?}",
            reference.key
        ))
    })
}

/// The provider's zone that the DNSZone means; `None` if it is known not to exist.
pub async fn find(
    zone: &DNSZone,
    apex: &Name,
    connection: &Connection,
    settings: &Settings,
) -> Result<Option<Zone>, LookupError> {
    let listed = match &zone.spec.zone_id {
        Some(id) => Vec::from_iter(connection.account.find_zone_by_id(apex, id).await?),
        None => connection.account.find_zones(apex).await?,
    };
    // We keep the zones of the built-in server and of connectors ourselves, so their listings are
    // whole.
    if !connection.always_creates && is_missing(zone, &listed) {
        if notes::of(zone).deleting {
            return Ok(None);
        }
        let replies = lookup::ask_name_servers(zone, apex, RecordType::Soa, settings).await;
        gate::absence(apex, &replies).map_err(|why| LookupError::unlisted(zone, &why))?;
    }
    choose(zone, listed)
}

/// A self-service DNSZone never gets a zone that was there before it.
pub async fn check_creator(
    zone: &DNSZone,
    found: Option<&Zone>,
    terms: Option<&Terms>,
    connection: &Connection,
    settings: &Settings,
) -> Result<(), LookupError> {
    let is_new = |found: &&Zone| {
        !connection.always_creates && notes::of(zone).zone_id.as_ref() != Some(&found.id)
    };
    let Some((found, terms)) = found.filter(is_new).zip(terms) else {
        return Ok(());
    };
    terms.check_creator(
        zone,
        found,
        &connection.account.describe_zone(found).await?,
        settings,
    )
}

/// Whether the listing lacks a zone that may hold our records, or that we may have made and are to
/// delete.
fn is_missing(zone: &DNSZone, listed: &[Zone]) -> bool {
    let is_to_be_deleted =
        zone.metadata.is_deleting() && zone.deletion_policy() == DeletionPolicy::DeleteZone;
    match notes::used_zone(zone) {
        Some(id) => listed.iter().all(|candidate| candidate.id != id),
        None => listed.is_empty() && notes::of(zone).creating && is_to_be_deleted,
    }
}

fn choose(zone: &DNSZone, mut found: Vec<Zone>) -> Result<Option<Zone>, LookupError> {
    let with_id = |id: &String| found.iter().find(|candidate| candidate.id == *id).cloned();
    // The provider has looked for just that id.
    if zone.spec.zone_id.is_some() {
        return Ok(found.pop());
    }
    if let Some(same_as_before) = zone
        .status
        .as_ref()
        .and_then(|status| with_id(status.zone_id.as_ref()?))
    {
        return Ok(Some(same_as_before));
    }
    // Private names must never go to a public zone, nor a zone be adopted in place of the kind that
    // was to be made.
    let wants_private = !zone.spec.networks.is_empty();
    if wants_private || zone.spec.create {
        found.retain(|candidate| candidate.private == wants_private);
    }
    if found.len() > 1 {
        let ids: Vec<_> = found
            .iter()
            .map(|candidate| candidate.id.as_str())
            .collect();
        let message = format!(
            "the provider has several such zones; make DNSZone {} anew with one as zoneID: {}",
            zone.id(),
            ids.join(", ")
        );
        return Err(LookupError::new(
            Reason::Invalid,
            ConditionReason::AmbiguousZone,
            message,
        ));
    }
    Ok(found.pop())
}

fn config(
    zone: &DNSZone,
    settings: &Settings,
    namespaces: &NamespaceLabels,
) -> Result<ZoneConfig, FieldError> {
    let trusted = settings.trusts(zone);
    let mut config = zone.config(Installation::Cluster {
        owner: &settings.owner,
        trusted,
        namespaces,
    })?;
    if let zonewright_core::Rules::Native(rules) = &mut config.rules {
        rules.installation = settings.installation.clone();
    }
    Ok(config)
}

/// For a zone with a typo: enough that its names wait for it, and do not move elsewhere.
fn sound_config(
    zone: &DNSZone,
    settings: &Settings,
    namespaces: &NamespaceLabels,
) -> Option<ZoneConfig> {
    let mut sound = zone.clone();
    sound.spec.external_dns = None;
    sound.spec.heartbeat = None;
    config(&sound, settings, namespaces).ok()
}

pub fn selects_namespaces(zone: &DNSZone) -> bool {
    zone.spec
        .allowed_namespaces
        .iter()
        .any(|grant| grant.from == FromNamespaces::Selector)
}

/// What the engine is told of the zone; nothing if even its domain is not a name.
/// `namespaces` is `None` while they cannot be read.
pub fn setup(
    zone: &DNSZone,
    place: &ZoneLookup,
    settings: &Settings,
    namespaces: Option<&NamespaceLabels>,
) -> Option<ZoneSetup> {
    let none = NamespaceLabels::new();
    let labels = namespaces.unwrap_or(&none);
    let mut config = config(zone, settings, labels)
        .ok()
        .or_else(|| sound_config(zone, settings, labels))?;
    if let (zonewright_core::Rules::Native(rules), Ok(located)) = (&mut config.rules, place) {
        rules.external_dns.key.clone_from(&located.txt_key);
    }
    let located = wanted(zone, settings)
        .and_then(|_| place.clone())
        .and_then(|located| {
            let is_guess =
                namespaces.is_none() && selects_namespaces(zone) && settings.trusts(zone);
            let message = "namespaces cannot be read, so the grants are not known; grant list and \
                           watch on namespaces";
            if is_guess {
                Err(LookupError::new(Reason::NotAllowed, None, message))
            } else {
                Ok(located)
            }
        });
    let verify = verify(zone, located.as_ref().ok(), settings);
    let publicity = publicity::known(zone, located.as_ref().ok());
    let backend = match located {
        Ok(Located {
            connection, zone, ..
        }) => Backend::Ready {
            account: connection.account.clone(),
            zone,
        },
        Err(error) => Backend::Waiting(error.outcome),
    };
    let observe_only = zone.spec.observe_only;
    let approved = zone.approved_deletes();
    let is_new = zone
        .status
        .as_ref()
        .is_none_or(|status| status.names.is_none());
    Some(ZoneSetup {
        observe_only,
        approved,
        verify,
        is_new,
        publicity,
        ..ZoneSetup::new(config, backend)
    })
}

fn verify(zone: &DNSZone, located: Option<&Located>, settings: &Settings) -> Verify {
    let name_servers = Verify::NameServers {
        resolver: settings.resolver,
        egress: settings.egress(zone.home()),
    };
    match (
        located.map_or_else(
            || zone.verification().ok(),
            |located| located.verification(zone),
        ),
        located,
    ) {
        (Some(Verification::Off), _) => Verify::Off,
        (Some(Verification::Servers(servers)), _) => Verify::Servers(servers),
        (Some(Verification::Default), Some(located)) => match &located.connection.servers {
            Some(servers) if servers.is_empty() => Verify::Off,
            Some(servers) => Verify::Servers(servers.clone()),
            None if located.zone.private => Verify::Off,
            None => name_servers,
        },
        _ => name_servers,
    }
}

/// Of two zones for one domain, the engine prefers the earlier.
pub fn oldest_first(zones: &mut [Arc<DNSZone>]) {
    zones.sort_by_cached_key(|zone| (zone.metadata.creation_timestamp.clone(), zone.id()));
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn chosen(
        mut spec: Value,
        status: Value,
        found: &[(&str, bool)],
    ) -> Result<Option<String>, Option<ConditionReason>> {
        spec["domainName"] = "example.com".into();
        let zone = serde_json::from_value(
            json!({"metadata": {"name": "z"}, "spec": spec, "status": status}),
        )
        .unwrap();
        let apex = Name::parse("example.com").unwrap();
        let found = found.iter().map(|(id, private)| Zone {
            id: (*id).into(),
            apex: apex.clone(),
            private: *private,
        });
        choose(&zone, found.collect())
            .map(|zone| zone.map(|zone| zone.id))
            .map_err(|error| error.why)
    }

    #[test]
    fn of_several_zones_none_is_guessed() {
        let both = [("public", false), ("private", true)];
        assert_eq!(
            chosen(json!({}), json!({}), &both),
            Err(Some(ConditionReason::AmbiguousZone))
        );
        assert_eq!(
            chosen(json!({"zoneID": "private"}), json!({}), &both[1..]),
            Ok(Some("private".into()))
        );
        assert_eq!(chosen(json!({"zoneID": "other"}), json!({}), &[]), Ok(None));
        assert_eq!(
            chosen(json!({}), json!({"zoneID": "public"}), &both),
            Ok(Some("public".into()))
        );
    }

    #[test]
    fn a_private_zone_never_falls_back_on_a_public_one() {
        assert_eq!(
            chosen(
                json!({"networks": ["vpc"]}),
                json!({}),
                &[("public", false)]
            ),
            Ok(None)
        );
        assert_eq!(
            chosen(json!({"create": true}), json!({}), &[("private", true)]),
            Ok(None)
        );
    }
}
