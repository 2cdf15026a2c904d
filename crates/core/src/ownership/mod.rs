//! Who owns a record: our own marks, and ExternalDNS's TXT registry.

mod holder;
mod mark;
mod tenure;
mod txt_registry;
mod txt_value;

pub use holder::Holder;
pub use mark::{BrakeMark, MARK_LABEL, Mark, Writer};
pub(crate) use tenure::{Form, Proof, is_ambiguous};
pub use tenure::{Tenure, Title};
pub use txt_registry::{Affix, TxtRegistry};
pub use txt_value::{EncryptionKey, Labels};
