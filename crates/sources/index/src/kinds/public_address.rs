//! Records that follow the cluster's public address. The index says what to look up, and is told
//! the answer.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use zonewright_core::{Hold, HoldCause, Rdata, RecordType, WantedSet};

use crate::draft::Draft;
use crate::json::shapes;
use crate::store::Cluster;
use crate::subject::Subject;

const DEFAULT_V4: [&str; 3] = [
    "https://api.ipify.org",
    "https://ipv4.icanhazip.com",
    "https://checkip.amazonaws.com",
];
const DEFAULT_V6: [&str; 3] = [
    "https://api6.ipify.org",
    "https://ipv6.icanhazip.com",
    "https://v6.ident.me",
];
const MAX_URLS: usize = 5;

shapes! {
    #[serde(deny_unknown_fields)]
    pub(super) struct PublicAddress {
        urls: Vec<String>,
        interval_seconds: Option<u64>,
    }
}

/// One way of finding the public address. Records that ask alike share it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AddressLookup {
    /// On whose word the URLs are called.
    pub namespace: Arc<str>,
    /// Sorted, each once.
    pub urls: Vec<String>,
    pub is_ipv6: bool,
    pub interval: Duration,
}

/// The address, or why it is unknown.
pub(crate) type Found = Result<IpAddr, String>;

impl PublicAddress {
    /// Asks for the set, with the address as its one value.
    pub fn add(
        &self,
        draft: &mut Draft,
        field: &str,
        name: &str,
        set: WantedSet,
        subject: &Subject,
        cluster: &Cluster,
    ) {
        let Some(name) = draft.name(name, field) else {
            return;
        };
        match self.fill(set, subject.namespace(), cluster) {
            Ok(set) => draft.want(name, set),
            Err(hold) => draft.hold(
                name,
                Hold::new(hold.cause, format!("in {field}, {}", hold.message)),
            ),
        }
    }

    fn fill(&self, set: WantedSet, namespace: &str, cluster: &Cluster) -> Result<WantedSet, Hold> {
        let invalid = |message: String| Err(Hold::new(HoldCause::Invalid, message));
        if !set.rtype.is_address() || !set.values.is_empty() {
            return invalid(
                "publicAddress takes the place of values, in an A or AAAA record".into(),
            );
        }
        let seconds = self.interval_seconds.unwrap_or(60);
        if self.urls.len() > MAX_URLS || !(5..=86_400).contains(&seconds) {
            return invalid(format!(
                "publicAddress takes up to {MAX_URLS} urls, and 5 to 86400 intervalSeconds"
            ));
        }
        let is_ipv6 = set.rtype == RecordType::Aaaa;
        let mut urls = self.urls.clone();
        if urls.is_empty() {
            urls = if is_ipv6 { DEFAULT_V6 } else { DEFAULT_V4 }
                .map(String::from)
                .into();
        }
        urls.sort();
        urls.dedup();
        let lookup = AddressLookup {
            namespace: namespace.into(),
            urls,
            is_ipv6,
            interval: Duration::from_secs(seconds),
        };
        Ok(WantedSet {
            values: Rdata::from(cluster.public_address(lookup)?).into(),
            ..set
        })
    }
}
