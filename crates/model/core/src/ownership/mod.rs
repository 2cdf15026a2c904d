//! Who owns a record: our own marks, and ExternalDNS's TXT registry.

mod holder;
mod inline;
mod mark;
mod note;
mod owners;
mod provenance;
mod txt;

pub use holder::Holder;
pub(crate) use holder::Party;
pub use inline::InlineOwner;
pub use mark::Mark;
pub use note::{BrakeMark, HeartbeatRecord, MARK_LABEL, Writer};
pub(crate) use note::{escape, unescape};
pub(crate) use owners::{Form, OwnershipRecord, may_own, owner_of};
pub use owners::{Owner, Ownership};
pub use provenance::{ObjectHash, OwnValues, Provenance};
pub use txt::OwnTxt;
pub(crate) use txt::PLAIN_TXT;

pub use crate::external_dns::{Affix, EncryptionKey, Labels, TxtRegistry};
