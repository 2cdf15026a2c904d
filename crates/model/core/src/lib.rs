//! Names, records, ownership and planning for zonewright. No I/O, no clocks, no Kubernetes.
//!
//! ```text
//! DesiredRecords -> placement (which zones) -> plan (one name, against a Mirror) -> ChangeGroup
//! ```
//!
//! A provider needs little of this. It declares its [`Capabilities`], reads a zone as
//! [`RecordSet`]s, and applies the [`Change`]s of each [`ChangeGroup`]:
//!
//! ```
//! use zonewright_core::{Name, Rdata, RecordSet, RecordType};
//!
//! let rtype = RecordType::from_stored("MX");
//! let value = Rdata::from_stored(rtype, "10 Mail.Example.com");
//! let set = RecordSet::new(Name::from_stored("example.com."), rtype, 300, [value]);
//! assert_eq!(set.to_string(), "example.com 300 MX 10 mail.example.com.");
//! ```
//!
//! Use `from_stored` for what a server holds, which never fails, and `parse` for what a user wrote.

#![warn(missing_docs)]

mod address;
mod brake;
mod capabilities;
mod claim;
mod desired;
mod duration;
mod external_dns;
mod few;
#[cfg(test)]
mod fixtures;
mod intern;
mod lookup;
mod mirror;
pub mod name;
mod object;
mod outcome;
pub mod ownership;
pub mod placement;
pub mod plan;

pub mod rdata;
mod record_set;
mod record_type;
pub mod routing;
mod rules;
mod text;
mod view;
mod zone;

pub use address::is_global;
pub use brake::{Brake, BrakeSyntax, Tally};
pub use capabilities::{AliasSupport, Capabilities};
pub use claim::{Claim, ClaimPool};
pub use desired::{
    Certainty, DesiredRecords, Hold, HoldCause, Intent, MAX_NAMES_PER_OBJECT, Misspelled,
    NewerReading, Setting, Update, WantedSet, ZoneChoice,
};
pub use duration::{DurationError, parse_duration};
pub use external_dns::{DomainFilter, ExternalDnsRules, FilterError, Policy};
pub use intern::Interner;
pub use lookup::Found;
pub use mirror::Mirror;
pub use name::{Name, NameError};
pub use object::{Kind, ObjectRef};
pub use outcome::{Outcome, Reason, Served, Severity, ZoneState};
pub use rdata::{Field, Rdata, RdataError, Txt};
pub use record_set::{Change, ChangeGroup, MAX_TTL, Properties, RecordSet, SetId, SetKey, Values};
pub use record_type::{RecordType, UnknownType};
pub use rules::{NativeRules, Rules};
use sha2::{Digest, Sha256};
pub use text::{NotText, decode_text, excerpt, shorten};
pub use view::ZoneView;
pub use zone::{Audience, Grant, ZoneConfig, ZoneId};

/// The first `length` (up to 52) lower-case base32hex characters of SHA-256 over `parts`, each
/// ended by a zero byte.
///
/// Stored names and marks are made of this, so it can never change.
pub fn short_hash<'a>(parts: impl IntoIterator<Item = &'a str>, length: usize) -> String {
    let hasher = parts.into_iter().fold(Sha256::new(), |hasher, part| {
        hasher.chain_update(part).chain_update([0])
    });
    let digest = hasher.finalize();
    let mut text =
        data_encoding::BASE32_DNSSEC.encode(&digest[..(length * 5).div_ceil(8).min(digest.len())]);
    text.truncate(length);
    text
}
