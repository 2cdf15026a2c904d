//! The suite passes a sound provider, and fails one with any of these flaws in the check that is
//! meant for it.

#![cfg(test)]

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use zonewright_conformance::Suite;
use zonewright_core::{Capabilities, ChangeGroup, Name, RecordSet, RecordType};
use zonewright_provider::{
    Drift, Error, ErrorKind, Provider, Receipt, Result, Snapshot, Version, Zone, ZoneDetails,
    async_trait,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    DropsAType,
    RaisesTtls,
    KeepsHalfABatch,
    OverwritesBlindly,
    ListsOnePage,
    ProbeSeesNothing,
    ReceiptAlwaysVouches,
    ReadsNamesBelow,
}

type Sets = BTreeMap<(Name, RecordType), RecordSet>;

struct Memory {
    flaw: Flaw,
    capabilities: Capabilities,
    /// The sets, and how many writes there have been.
    state: Mutex<(Sets, u32)>,
}

fn zone() -> Zone {
    Zone {
        id: "1".into(),
        apex: Name::from_stored("example.com"),
        private: false,
    }
}

fn version(writes: u32) -> Version {
    Version(writes.to_string())
}

#[async_trait]
impl Provider for Memory {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn list_zones(&self) -> Result<Vec<Zone>> {
        Ok(vec![zone()])
    }

    async fn read(&self, _: &Zone) -> Result<Snapshot> {
        let (sets, writes) = &*self.state.lock();
        let listed = if self.flaw == Flaw::ListsOnePage {
            300
        } else {
            sets.len()
        };
        Ok(Snapshot {
            sets: sets.values().take(listed).cloned().collect(),
            version: Some(version(*writes)),
        })
    }

    async fn read_names(&self, zone: &Zone, names: &[Name]) -> Result<Vec<RecordSet>> {
        let matches = |set: &RecordSet, name: &Name| {
            set.name == *name || self.flaw == Flaw::ReadsNamesBelow && set.name.is_below(name)
        };
        Ok(self
            .read(zone)
            .await?
            .sets
            .into_iter()
            .filter(|set| names.iter().any(|name| matches(set, name)))
            .collect())
    }

    async fn probe(&self, _: &Zone, since: &Version) -> Result<Drift> {
        let is_quiet =
            self.flaw == Flaw::ProbeSeesNothing || *since == version(self.state.lock().1);
        Ok(if is_quiet {
            Drift::None
        } else {
            Drift::Unknown
        })
    }

    async fn apply(
        &self,
        _: &Zone,
        groups: &[ChangeGroup],
        seen: Option<&Version>,
    ) -> Result<Receipt> {
        let (sets, writes) = &mut *self.state.lock();
        let before = sets.clone();
        for change in groups.iter().flat_map(ChangeGroup::in_order) {
            let key = (change.set().name.clone(), change.set().rtype);
            if sets.remove(&key).as_ref() != change.before() && self.flaw != Flaw::OverwritesBlindly
            {
                if self.flaw != Flaw::KeepsHalfABatch {
                    *sets = before;
                }
                return Err(Error::new(ErrorKind::Stale, "changed"));
            }
            let least_ttl = if self.flaw == Flaw::RaisesTtls { 60 } else { 0 };
            let kept = change
                .after()
                .filter(|set| self.flaw != Flaw::DropsAType || set.rtype != RecordType::Caa);
            sets.extend(kept.map(|set| {
                (
                    key,
                    RecordSet {
                        ttl: set.ttl.max(least_ttl),
                        ..set.clone()
                    },
                )
            }));
        }
        let vouches = seen == Some(&version(*writes)) || self.flaw == Flaw::ReceiptAlwaysVouches;
        *writes += 1;
        Ok(Receipt {
            version: vouches.then(|| version(*writes)),
            ..Receipt::default()
        })
    }

    async fn describe_zone(&self, _: &Zone) -> Result<ZoneDetails> {
        Ok(ZoneDetails::default())
    }
}

async fn failed_checks(flaw: Flaw) -> Vec<String> {
    let capabilities = Capabilities {
        atomic: true,
        compare_and_swap: true,
        reads_names: true,
        probe_every: Some(Duration::from_secs(10)),
        max_changes: 100,
        ..Capabilities::basic()
    };
    let provider = Memory {
        flaw,
        capabilities,
        state: Mutex::default(),
    };
    let failures = Suite::new(&provider, zone()).failures().await;
    failures
        .iter()
        .map(|failure| failure.split(':').next().unwrap().to_owned())
        .collect()
}

#[tokio::test]
async fn each_flaw_is_found() {
    assert_eq!(failed_checks(Flaw::None).await, [""; 0]);
    for (flaw, check) in [
        (Flaw::DropsAType, "every_type"),
        (Flaw::RaisesTtls, "ttls"),
        (Flaw::KeepsHalfABatch, "atomicity"),
        (Flaw::OverwritesBlindly, "compare_and_swap"),
        (Flaw::ListsOnePage, "many_sets"),
        (Flaw::ProbeSeesNothing, "probes"),
        (Flaw::ReceiptAlwaysVouches, "receipts"),
        (Flaw::ReadsNamesBelow, "single_reads"),
    ] {
        let failed = failed_checks(flaw).await;
        assert!(
            failed.iter().any(|failed| failed == check),
            "{flaw:?} failed only {failed:?}"
        );
    }
}
