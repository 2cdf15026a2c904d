//! The DNSProviders and DNSZones that stand for an ExternalDNS's provider and filters.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, bail};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use zonewright_api::{API_VERSION, DNSProvider};
use zonewright_catalog::flags::Translation;
use zonewright_core::ownership::Affix;
use zonewright_core::{DesiredRecords, Intent, Name, Rdata, RecordType, is_global};
use zonewright_external_dns::Setup;
use zonewright_index::Config;
use zonewright_provider::Zone;
use zonewright_zones::Settings;

use super::Args;
use crate::import::object_name;

const PROVIDER: &str = "external-dns";

/// What the names in one zone need of it.
#[derive(Default)]
struct Needs {
    types: BTreeSet<RecordType>,
    underscored: BTreeSet<Name>,
    has_private_addresses: bool,
}

pub struct Destination {
    namespace: String,
    provider: Translation,
    /// What every DNSZone has.
    common: Value,
    zones: Vec<(Zone, Needs)>,
}

impl Destination {
    pub async fn find(
        setup: &mut Setup,
        args: &Args,
        notes: &mut Vec<String>,
    ) -> anyhow::Result<Self> {
        let mut provider = std::mem::take(&mut setup.provider);
        let common = ownership(setup, &mut provider);
        let mut this = Self {
            namespace: args.operator_namespace.clone(),
            provider,
            common,
            zones: Vec::new(),
        };
        let by_name = |apex: &Name| Zone {
            id: String::new(),
            apex: apex.clone(),
            private: false,
        };
        let named = if args.zones.is_empty() {
            &this.provider.zones
        } else {
            &args.zones
        };
        let mut zones: Vec<_> = named.iter().map(by_name).collect();
        if zones.is_empty() {
            match this.list_zones(setup).await {
                Ok(listed) => zones = listed,
                Err(error) => notes.push(format!("The provider gave no zones ({error:#}), so each --domain-filter is taken for one. Correct that with --zone.")),
            }
        }
        zones.retain(|zone| !zone.apex.is_root());
        if zones.is_empty() {
            zones.extend(setup.rules.likely_apexes.iter().map(by_name));
        }
        let is_managed = |zone: &Zone| {
            setup.rules.covers(&zone.apex)
                || setup
                    .rules
                    .likely_apexes
                    .iter()
                    .any(|domain| domain.is_within(&zone.apex))
        };
        zones.retain(is_managed);
        zones.sort_by(|one, other| (&one.apex, one.private).cmp(&(&other.apex, other.private)));
        if zones.is_empty() {
            bail!(
                "no zone was found at the provider; name each with --zone. {}",
                notes.join(" ")
            );
        }
        this.zones = zones
            .into_iter()
            .map(|zone| (zone, Needs::default()))
            .collect();

        for (key, (origin, _)) in this
            .provider
            .secrets
            .iter()
            .filter(|(_, (_, value))| !args.with_secret || value.is_none())
        {
            notes.push(format!(
                "The Secret {}/{} needs the key {key}, with the value of {origin}.",
                this.namespace,
                Translation::SECRET
            ));
        }
        Ok(this)
    }

    async fn list_zones(&self, setup: &Setup) -> anyhow::Result<Vec<Zone>> {
        let provider: DNSProvider = serde_json::from_value(self.object(
            "DNSProvider",
            PROVIDER,
            self.provider.spec.clone(),
        ))?;
        let data = self
            .credentials()
            .map(|(key, value)| (key.to_owned(), ByteString(value.into())));
        let secret = Secret {
            data: Some(data.collect()),
            ..Secret::default()
        };
        let secrets = [(Translation::SECRET.to_owned(), Arc::new(secret))].into();
        let connection = Settings::new(self.namespace.clone(), String::new())
            .connect(&provider, &secrets)
            .await;
        let connection = connection.map_err(|outcome| anyhow::anyhow!("{}", outcome.message))?;
        let mut zones = connection
            .account
            .list_zones()
            .await
            .context("it cannot be asked from here")?;
        setup.context.keep_chosen_ids(&mut zones)?;
        zones.retain(|zone| {
            self.provider
                .private
                .is_none_or(|private| private == zone.private)
        });
        Ok(zones)
    }

    fn credentials(&self) -> impl Iterator<Item = (&str, &str)> {
        self.provider
            .secrets
            .iter()
            .filter_map(|(key, (_, value))| Some((*key, value.as_ref()?.expose_secret())))
    }

    pub fn apexes(&self) -> BTreeSet<Name> {
        self.zones
            .iter()
            .map(|(zone, _)| zone.apex.clone())
            .collect()
    }

    /// Notes what the names that `run` will publish need of their zones.
    pub fn fit(&mut self, published: &[Arc<DesiredRecords>], notes: &mut Vec<String>) {
        let apexes = self.apexes();
        for (name, intent) in published.iter().flat_map(|desired| &desired.intents) {
            let (Intent::Publish(claim), Some(apex)) = (
                intent,
                name.ancestors().find(|above| apexes.contains(*above)),
            ) else {
                continue;
            };
            let mut discovered = claim
                .iter()
                .filter(|set| set.discovered)
                .flat_map(|set| set.values.iter())
                .filter_map(Rdata::address);
            let is_private = discovered.any(|address| !is_global(address));
            for (zone, needs) in self
                .zones
                .iter_mut()
                .filter(|(zone, _)| zone.apex.as_str() == apex)
            {
                needs.types.extend(claim.iter().map(|set| set.rtype));
                needs.underscored.extend(
                    name.labels()
                        .any(|label| label.starts_with('_'))
                        .then(|| name.clone()),
                );
                if is_private
                    && !zone.private
                    && !std::mem::replace(&mut needs.has_private_addresses, true)
                {
                    notes.push(format!("{apex} has private addresses, as at {name}, so its DNSZone allows them. If the zone is public, move them to a view and remove privateAddresses."));
                }
            }
        }
    }

    pub fn manifests(&self, config: &Config, with_secret: bool) -> Vec<Value> {
        let mut manifests = Vec::new();
        if with_secret && !self.provider.secrets.is_empty() {
            let metadata = json!({"name": Translation::SECRET, "namespace": self.namespace});
            manifests.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": self.credentials().collect::<BTreeMap<_, _>>()}));
        }
        // Zones of one domain all get every name if each has a DNSProvider of its own.
        let families = || {
            self.zones
                .chunk_by(|(one, _), (other, _)| one.apex == other.apex)
        };
        let numbered = |name: &str, at: usize| {
            if at == 0 {
                name.to_owned()
            } else {
                format!("{name}-{}", at + 1)
            }
        };
        let providers = 0..families().map(<[_]>::len).max().unwrap_or(1);
        manifests.extend(providers.map(|at| {
            self.object(
                "DNSProvider",
                &numbered(PROVIDER, at),
                self.provider.spec.clone(),
            )
        }));
        for family in families() {
            for (at, (zone, needs)) in family.iter().enumerate() {
                let mut spec = self.common.clone();
                spec["domainName"] = json!(zone.apex);
                spec["providerRef"] = json!({"name": numbered(PROVIDER, at)});
                spec["zoneID"] = json!((family.len() > 1 || zone.private).then_some(&zone.id));
                spec["defaultTTL"] = json!(Some(config.min_ttl.as_secs()).filter(|ttl| *ttl > 0));
                spec["privateAddresses"] = json!(needs.has_private_addresses.then_some("Allow"));
                spec["allowedNamespaces"] =
                    grants(needs, config.namespace.as_deref(), spec["adopt"] == true);
                manifests.push(self.object(
                    "DNSZone",
                    &numbered(&object_name(&zone.apex, ""), at),
                    spec,
                ));
            }
        }
        manifests
    }

    fn object(&self, kind: &str, name: &str, mut spec: Value) -> Value {
        drop_nulls(&mut spec);
        json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name, "namespace": self.namespace}, "spec": spec})
    }
}

/// The fields with which a DNSZone takes ExternalDNS's records over.
fn ownership(setup: &mut Setup, provider: &mut Translation) -> Value {
    // Backing out must leave the records that were there before.
    let mut spec = json!({"deletionPolicy": "Retain"});
    let Some(registry) = &setup.rules.registry else {
        spec["adopt"] = json!(true);
        return spec;
    };
    let (prefix, suffix) = match &registry.affix {
        Affix::None => (None, None),
        Affix::Prefix(prefix) => (Some(prefix), None),
        Affix::Suffix(suffix) => (None, Some(suffix)),
    };
    let key = setup
        .txt_key
        .take()
        .map(|key| provider.secret("txt-encrypt-aes-key", "--txt-encrypt-aes-key", Some(key)));
    let mut naming = json!({"txtPrefix": prefix, "txtSuffix": suffix, "txtWildcardReplacement": registry.wildcard_replacement, "txtEncryptKeySecretRef": key});
    drop_nulls(&mut naming);
    spec["externalDNS"] = if naming == json!({}) {
        Value::Null
    } else {
        naming
    };
    spec["takeOverFrom"] = json!(Vec::from_iter(
        [&setup.owner].into_iter().chain(&setup.rules.migrate_from)
    ));
    spec
}

/// ExternalDNS has no tenants, so whoever it served may publish what is published today.
fn grants(needs: &Needs, only: Option<&str>, adopt: bool) -> Value {
    let usual = [
        RecordType::A,
        RecordType::Aaaa,
        RecordType::Cname,
        RecordType::Alias,
    ];
    let types: BTreeSet<_> = needs.types.iter().copied().chain(usual).collect();
    let grant = |names: Option<&[&Name]>| {
        let selector =
            only.map(|only| json!({"matchLabels": {"kubernetes.io/metadata.name": only}}));
        let mut grant = json!({"from": if only.is_some() { "Selector" } else { "All" }, "selector": selector, "types": types, "names": names, "adopt": adopt.then_some(true)});
        drop_nulls(&mut grant);
        grant
    };
    let underscored: Vec<_> = needs.underscored.iter().collect();
    [None]
        .into_iter()
        .chain(underscored.chunks(256).map(Some))
        .map(grant)
        .collect()
}

fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        for field in fields.values_mut() {
            drop_nulls(field);
        }
    }
}
