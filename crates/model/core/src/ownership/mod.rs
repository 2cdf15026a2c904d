//! Who owns a record: our own marks, and ExternalDNS's TXT registry.

mod holder;
mod mark;
mod note;
mod provenance;
mod stamp;
mod tenure;
mod txt_proofs;
mod txt_registry;
mod txt_value;

pub use holder::Holder;
pub use mark::Mark;
pub use note::{BrakeMark, HeartbeatRecord, MARK_LABEL, Writer};
pub(crate) use note::{escape, unescape};
pub use provenance::{ObjectHash, OwnValues, Provenance};
pub use stamp::InlineOwner;
pub(crate) use tenure::{Form, Proof};
pub use tenure::{Owner, Ownership};
pub(crate) use txt_proofs::is_ambiguous;
pub use txt_registry::{Affix, TxtRegistry};
pub use txt_value::{EncryptionKey, Labels};
