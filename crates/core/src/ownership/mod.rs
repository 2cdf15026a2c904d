//! Who owns a record: our own marks, and ExternalDNS's TXT registry.

mod mark;
mod txt_registry;

pub use mark::Writer;
pub use txt_registry::{Affix, EncryptionKey, TxtRegistry};
