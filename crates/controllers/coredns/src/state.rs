//! What must survive a crash. It is one ConfigMap, so it changes whole or not at all.
//!
//! `format` holds the version of the layout, and `state.json.gz` a [`State`]. Writes are
//! conditional, so a replica that has lost the lease cannot commit over its successor.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use zonewright_kube::{Api, Objects};

use crate::content::Content;
use crate::error::{ConnectorError, Result};
use crate::identity::Identity;
use crate::install::Placement;
use crate::plug::ImportPoint;

const FORMAT_KEY: &str = "format";
const FORMAT: &str = "1";
const STATE_KEY: &str = "state.json.gz";
const MAX_UNPACKED_BYTES: u64 = 64 << 20;
const MAX_REFUSALS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// Saved before any of it is done, so that it can always be undone.
    pub plug: Option<ImportPoint>,
    /// Every pod has answered through this plug.
    pub proven: bool,
    /// Where they last did. A move that fails goes back there.
    pub proven_at: Option<Placement>,
    /// Raised when the pods can take up our import line only by restarting.
    pub restarts: u32,
    /// The last content that every pod answered with.
    pub good: Content,
    pub failures: Failures,
}

/// What was rolled back under one generation of the spec, and is not tried again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Failures {
    pub generation: i64,
    /// Plugging in where the spec says. `proven_at` is used instead.
    pub moving: Option<String>,
    /// Plugging in, with nowhere to go back to.
    pub plug: Option<String>,
    pub plugins: Option<String>,
    /// Why the latest update of zones failed, until one succeeds.
    pub latest: Option<String>,
    pub edits: Vec<FailedEdit>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct FailedEdit {
    pub digest: String,
    pub blame: Blame,
    pub message: String,
}

/// Whether an edit is itself at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Blame {
    /// It ran out of time, perhaps over a pod that lagged.
    Suspected,
    /// Every pod has caught up since, so it gets one more try.
    Excused,
    /// CoreDNS refused it, or it ran out of time again.
    Certain,
}

impl Failures {
    /// The edit's last failure, unless it may be tried again.
    pub fn against(&self, digest: &str) -> Option<&FailedEdit> {
        self.edits
            .iter()
            .find(|edit| edit.digest == digest && edit.blame != Blame::Excused)
    }

    pub fn remember(&mut self, digest: &str, is_certain: bool, message: &str) {
        let is_repeated = self.forget(digest);
        let blame = if is_certain || is_repeated {
            Blame::Certain
        } else {
            Blame::Suspected
        };
        self.edits.insert(
            0,
            FailedEdit {
                digest: digest.into(),
                blame,
                message: message.into(),
            },
        );
        self.edits.truncate(MAX_REFUSALS);
    }

    /// Says whether the edit had failed.
    pub fn forget(&mut self, digest: &str) -> bool {
        self.edits
            .extract_if(.., |edit| edit.digest == digest)
            .count()
            > 0
    }

    pub fn excuse_suspects(&mut self) {
        for edit in self
            .edits
            .iter_mut()
            .filter(|edit| edit.blame == Blame::Suspected)
        {
            edit.blame = Blame::Excused;
        }
    }
}

pub struct Store {
    maps: Objects<ConfigMap>,
    id: Identity,
    state: State,
    /// Of the stored copy, if there is one.
    version: Option<String>,
}

impl Store {
    pub fn new(api: &Api, id: Identity) -> Self {
        Self {
            maps: api.objects(Some(&id.namespace)),
            id,
            state: State::default(),
            version: None,
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn is_stored(&self) -> bool {
        self.version.is_some()
    }

    /// Catches up with the stored copy. If that was deleted, the next save brings it back.
    pub async fn refresh(&mut self) -> Result<()> {
        let name = self.id.state_map();
        let version = self
            .maps
            .metadata(&name)
            .await?
            .and_then(|metadata| metadata.resource_version);
        if version.is_none() {
            self.version = None;
        } else if version != self.version {
            let map = self.maps.get(&name).await?.ok_or(ConnectorError::Raced)?;
            self.state = decode(&map).map_err(|problem| {
                ConnectorError::Setup(format!(
                    "the ConfigMap {}/{name} {problem}",
                    self.id.namespace
                ))
            })?;
            self.version = map.metadata.resource_version;
        }
        Ok(())
    }

    /// Saves the state as `change` leaves it, and writes nothing if that is what is stored.
    pub async fn save(&mut self, change: impl FnOnce(&mut State)) -> Result<()> {
        let mut state = self.state.clone();
        change(&mut state);
        if state == self.state && self.version.is_some() {
            return Ok(());
        }
        let mut map = encode(&state)
            .map_err(|error| ConnectorError::Setup(format!("cannot encode the state: {error}")))?;
        map.metadata = self.id.metadata(self.id.state_map());
        map.metadata.resource_version = self.version.clone();
        let stored = match self.version {
            Some(_) => self.maps.replace(&self.id.state_map(), &map).await?,
            None => self.maps.create(&map).await?,
        };
        self.state = state;
        self.version = stored.metadata.resource_version;
        Ok(())
    }

    pub async fn delete(&mut self) -> Result<()> {
        self.maps.delete(&self.id.state_map(), &json!({})).await?;
        self.state = State::default();
        self.version = None;
        Ok(())
    }
}

fn encode(state: &State) -> std::io::Result<ConfigMap> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(&serde_json::to_vec(state)?)?;
    Ok(ConfigMap {
        data: Some(BTreeMap::from([(FORMAT_KEY.into(), FORMAT.into())])),
        binary_data: Some(BTreeMap::from([(
            STATE_KEY.into(),
            ByteString(packer.finish()?),
        )])),
        ..ConfigMap::default()
    })
}

fn decode(map: &ConfigMap) -> Result<State, String> {
    let format = map.data.as_ref().and_then(|data| data.get(FORMAT_KEY));
    if let Some(format) = format.filter(|format| *format != FORMAT) {
        return Err(format!(
            "has format {format}, and this zonewright reads only {FORMAT}; run the newer release \
             again"
        ));
    }
    let damaged = |error: &dyn std::fmt::Display| {
        format!("is damaged ({error}); delete it, and it is made afresh")
    };
    let packed = map
        .binary_data
        .as_ref()
        .and_then(|data| data.get(STATE_KEY))
        .ok_or_else(|| damaged(&"no state"))?;
    let mut json = Vec::new();
    GzDecoder::new(packed.0.as_slice())
        .take(MAX_UNPACKED_BYTES)
        .read_to_end(&mut json)
        .map_err(|error| damaged(&error))?;
    serde_json::from_slice(&json).map_err(|error| damaged(&error))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As format 1 stores it. Every later release must read this.
    const FORMAT_1: &str = r#"{
        "plug": {"namespace": "kube-system", "workload": {"kind": "Deployment", "name": "coredns"},
                 "directory": "/opt/coredns",
                 "via": {"volume": {"configMap": "coredns", "key": "Corefile", "container": "coredns"}}},
        "proven": true, "restarts": 1,
        "provenAt": {"namespace": "kube-system", "workload": {"kind": "Deployment", "name": "coredns"},
                     "configMap": {"name": "coredns", "key": "Corefile"}, "directory": "/opt/coredns"},
        "good": {"revision": 5, "plugins": ["log"],
                 "surroundings": {"directory": "/opt/coredns", "port": 53, "binds": [], "glue": ["10.96.0.10"],
                                  "wantsOverride": false, "withheld": {}},
                 "zones": {"lan.example": {"domain": "lan.example", "serial": 7, "creator": "me",
                                           "sets": [["*.lan.example", "TXT", 60, ["\"a \\\"b\\\"\""]]]}}},
        "failures": {"generation": 2, "moving": null, "plug": null, "plugins": "banana", "latest": null,
                     "edits": [{"digest": "d", "blame": "certain", "message": "no"}]}}"#;

    #[test]
    fn format_1_is_read_and_written_unchanged() {
        let state: State = serde_json::from_str(FORMAT_1).unwrap();
        assert_eq!(
            state.good.zones["lan.example"].sets()[0].values[0]
                .txt()
                .unwrap()
                .content(),
            "a \"b\""
        );
        assert_eq!(
            serde_json::to_value(&state).unwrap(),
            serde_json::from_str::<serde_json::Value>(FORMAT_1).unwrap()
        );
        assert_eq!(decode(&encode(&state).unwrap()), Ok(state));
    }

    #[test]
    fn an_edit_that_runs_out_of_time_gets_one_more_try() {
        let mut failures = Failures::default();
        let blame = |failures: &Failures| failures.against("d").map(|edit| edit.blame);
        for (at_once, later) in [
            (Blame::Suspected, None),
            (Blame::Certain, Some(Blame::Certain)),
        ] {
            failures.remember("d", false, "late");
            assert_eq!(blame(&failures), Some(at_once));
            failures.excuse_suspects();
            assert_eq!(blame(&failures), later);
        }
    }

    #[test]
    fn a_newer_or_damaged_state_is_never_taken_for_an_empty_one() {
        let newer = ConfigMap {
            data: Some([(FORMAT_KEY.into(), "2".into())].into()),
            ..ConfigMap::default()
        };
        assert!(decode(&newer).unwrap_err().contains("has format 2"));
        assert!(
            decode(&ConfigMap::default())
                .unwrap_err()
                .contains("is damaged")
        );
    }
}
