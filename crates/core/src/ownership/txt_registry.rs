//! The names of ExternalDNS's ownership records.

/// What is put around the first label of a name. It may hold `%{record_type}`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Affix {
    #[default]
    None,
    Prefix(String),
    Suffix(String),
}

/// An AES-256 key.
#[derive(Clone, PartialEq, Eq)]
pub struct EncryptionKey([u8; 32]);

impl EncryptionKey {
    /// Takes 32 bytes as they are, or their standard base64.
    pub fn parse(text: &str) -> Option<Self> {
        let decoded = || data_encoding::BASE64.decode(text.as_bytes()).ok()?.try_into().ok();
        text.as_bytes().try_into().ok().or_else(decoded).map(Self)
    }
}

impl std::fmt::Debug for EncryptionKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("EncryptionKey(..)")
    }
}

/// The settings of ExternalDNS's TXT registry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TxtRegistry {
    pub affix: Affix,
    pub wildcard_replacement: Option<String>,
    /// With a key, encrypted values are read.
    pub key: Option<EncryptionKey>,
    /// New values are encrypted; needs a key.
    pub encrypt: bool,
}
