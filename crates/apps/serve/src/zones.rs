//! The DNSZones among the manifests, as zones of the built-in server, whatever provider they name.

use std::collections::BTreeMap;
use std::sync::Arc;

use zonewright_api::DNSZone;
use zonewright_api::zone::Installation;
use zonewright_builtin::{Builtin, with_defaults};
use zonewright_core::{Name, Outcome, Reason, ZoneConfig};
use zonewright_engine::{Account, Backend, Engine, ZoneSetup};
use zonewright_files::{Changes, Key, Manifest, Manifests, Problem};
use zonewright_provider::{Provider, Zone, ZoneSettings};

const OWNER: &str = "serve";

pub struct ServedZones {
    builtin: Builtin,
    account: Arc<Account>,
    view: Option<String>,
    /// The last good version of each.
    wanted: BTreeMap<Key, ZoneManifest>,
    faults: BTreeMap<Key, String>,
    served: BTreeMap<Name, Zone>,
}

struct ZoneManifest {
    config: ZoneConfig,
    settings: ZoneSettings,
    observe_only: bool,
    approved: Option<String>,
    /// What the zone asks for that only a real provider has.
    unmet: Option<&'static str>,
}

impl ServedZones {
    pub fn new(builtin: &Builtin, view: Option<String>) -> Self {
        let account = Account::new(Arc::new(builtin.clone()));
        Self {
            builtin: builtin.clone(),
            account,
            view: view.filter(|view| view != "default"),
            wanted: BTreeMap::new(),
            faults: BTreeMap::new(),
            served: BTreeMap::new(),
        }
    }

    /// Says whether any zone was touched.
    pub fn update(&mut self, changes: &Changes) -> bool {
        let mut is_touched = false;
        for manifest in changes.removed.iter().filter(|manifest| is_zone(manifest)) {
            self.wanted.remove(&manifest.key);
            self.faults.remove(&manifest.key);
            is_touched = true;
        }
        for manifest in changes.applied.iter().filter(|manifest| is_zone(manifest)) {
            self.faults.remove(&manifest.key);
            match read(manifest) {
                Ok(wanted) => {
                    self.wanted.insert(manifest.key.clone(), wanted);
                }
                Err(fault) => {
                    self.faults
                        .insert(manifest.key.clone(), format!("{fault:#}"));
                }
            }
            is_touched = true;
        }
        is_touched
    }

    /// Brings the server and the engine in line with the zones that are wanted.
    pub async fn install(&mut self, engine: &Engine) -> anyhow::Result<()> {
        let mut by_preference: Vec<_> = self.wanted.values().collect();
        by_preference.sort_by_key(|wanted| {
            (
                wanted.config.view != self.view,
                wanted.config.view.is_some(),
            )
        });
        let mut served = BTreeMap::new();
        let mut setups = Vec::new();
        for ZoneManifest {
            config,
            settings,
            observe_only,
            approved,
            ..
        } in by_preference
        {
            let backend = if served.contains_key(&config.apex) {
                let view = config.view.as_deref().unwrap_or("default");
                let message = format!(
                    "another zone answers for {}; to serve {}, pass --view {view}",
                    config.apex, config.id
                );
                Backend::Waiting(Outcome::new(Reason::NotApplicable, message))
            } else {
                let zone = self
                    .builtin
                    .create_zone(&config.apex, settings, OWNER)
                    .await?;
                self.builtin.configure_zone(&zone, settings).await?;
                served.insert(config.apex.clone(), zone.clone());
                Backend::Ready {
                    account: self.account.clone(),
                    zone,
                }
            };
            setups.push(ZoneSetup {
                observe_only: *observe_only,
                approved: approved.clone(),
                ..ZoneSetup::new(config.clone(), backend)
            });
        }
        engine.set_zones(setups);
        for (apex, zone) in std::mem::replace(&mut self.served, served) {
            if !self.served.contains_key(&apex) {
                self.builtin.delete_zone(&zone).await?;
            }
        }
        Ok(())
    }

    /// Call once the engine has settled.
    pub fn open(&self, engine: &Engine) {
        for ZoneManifest { config, .. } in self.wanted.values() {
            if let Some((zone, unknown)) = self
                .served
                .get(&config.apex)
                .zip(engine.unknown_names(&config.id))
            {
                self.builtin.set_unknown(zone, unknown);
                self.builtin.open_zone(zone);
            }
        }
    }

    pub fn served(&self) -> impl Iterator<Item = &Name> {
        self.served.keys()
    }

    pub fn problems<'a>(&'a self, manifests: &'a Manifests) -> impl Iterator<Item = Problem> + 'a {
        let faults = self.faults.iter().map(|(key, fault)| {
            let kept = if self.wanted.contains_key(key) {
                " (its last good version stays in use)"
            } else {
                ""
            };
            (key, format!("{key}: {fault}{kept}"))
        });
        let unmet = self
            .wanted
            .iter()
            .filter_map(|(key, wanted)| Some((key, format!("{key}: {}", wanted.unmet?))));
        faults.chain(unmet).filter_map(|(key, message)| {
            Some(Problem {
                position: manifests.get(key)?.position.clone(),
                message,
            })
        })
    }
}

fn is_zone(manifest: &Manifest) -> bool {
    &*manifest.key.group == zonewright_api::GROUP && &*manifest.key.kind == "DNSZone"
}

fn read(manifest: &Manifest) -> anyhow::Result<ZoneManifest> {
    let mut object: serde_json::Value = serde_json::from_str(&manifest.json)?;
    // A status from some cluster says nothing here, and must not be able to fail.
    object["status"].take();
    let zone: DNSZone = serde_path_to_error::deserialize(object)?;
    let config = zone.config(Installation::Standalone { owner: OWNER })?;
    let asked = zone.settings()?;
    let unmet = (asked.dnssec == Some(true))
        .then_some("spec.dnssec: the built-in server serves the zone unsigned");
    let settings = with_defaults(
        &config.apex,
        ZoneSettings {
            dnssec: None,
            networks: Vec::new(),
            ..asked
        },
    );
    Ok(ZoneManifest {
        config,
        settings,
        observe_only: zone.spec.observe_only,
        approved: zone.approved_deletes(),
        unmet,
    })
}
