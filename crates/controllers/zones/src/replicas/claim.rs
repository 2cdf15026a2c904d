//! Which zones a replica says are its own.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use zonewright_core::{Name, short_hash};

use super::ties::{Anchor, Ties};

/// Its size does not depend on the number of zones, and it covers those that do not exist yet.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    pub replica: String,
    /// The replicas that it takes to be alive, itself included.
    pub among: BTreeSet<String>,
    pub leads: bool,
    /// The digest of the ties that it goes by.
    pub ties: String,
}

impl Claim {
    /// `None` if it goes by other ties than these.
    ///
    /// A zone goes to the replica that draws the highest lot for it, so one that comes or goes moves only its own part.
    pub fn covers(&self, apex: &Name, ties: &Ties) -> Option<bool> {
        (self.ties == ties.digest).then(|| match ties.anchor(apex) {
            Anchor::Leader => self.leads,
            Anchor::Domain(_) if self.among.len() == 1 => true,
            Anchor::Domain(domain) => {
                self.among.iter().max_by_key(|replica| short_hash([replica.as_str(), domain], 16))
                    == Some(&self.replica)
            }
        })
    }
}

/// What a replica keeps on its Lease. One that cannot be read stands for a claim to everything.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Statement {
    pub claim: Claim,
    /// The claim is withdrawn, and the replica stays only for what it is finishing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_leaving: bool,
    /// Domains that it has given up, with a call that is still under way.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub finishing: BTreeSet<String>,
    /// Domains that it asks the leader to tie, since it has one of each pair and an object with names in both.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub wishes: BTreeSet<[String; 2]>,
}

impl Statement {
    pub fn may_write_to(&self, apex: &Name, ties: &Ties) -> bool {
        (!self.is_leaving && self.claim.covers(apex, ties) != Some(false)) || self.finishing.contains(apex.as_str())
    }
}
