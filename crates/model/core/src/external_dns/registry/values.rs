//! The values of ExternalDNS's ownership records, plain and encrypted.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use aes_gcm::aead::Aead;
use aes_gcm::{Aes256Gcm, KeyInit};
use data_encoding::BASE64;
use sha2::{Digest, Sha256};

use super::TxtRegistry;
use crate::ownership::Holder;
use crate::rdata::MAX_VALUE_BYTES;
use crate::{Name, Properties, Rdata, Txt};

const HERITAGE: &str = "heritage=external-dns";
const LABEL_PREFIX: &str = "external-dns/";
const NONCE_BYTES: usize = 12;

/// An AES-256 key.
#[derive(Clone, PartialEq, Eq)]
pub struct EncryptionKey([u8; 32]);

impl EncryptionKey {
    /// Takes 32 bytes as they are, or their standard base64.
    pub fn parse(text: &str) -> Option<Self> {
        let decoded = || BASE64.decode(text.as_bytes()).ok()?.try_into().ok();
        text.as_bytes().try_into().ok().or_else(decoded).map(Self)
    }

    fn open(&self, text: &str) -> Option<String> {
        let sealed = BASE64.decode(text.as_bytes()).ok()?;
        let (nonce, body) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        let zipped = Aes256Gcm::new(&self.0.into())
            .decrypt(nonce.into(), body)
            .ok()?;
        let mut plain = String::new();
        flate2::read::GzDecoder::new(&zipped[..])
            .take(MAX_VALUE_BYTES as u64)
            .read_to_string(&mut plain)
            .ok()?;
        Some(plain)
    }

    /// The nonce is a keyed hash of all that is sealed: it repeats only with the message, and
    /// planning stays pure.
    fn seal(&self, plain: &str, at: &Name) -> Option<String> {
        let mut zipper = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        zipper.write_all(plain.as_bytes()).ok()?;
        let zipped = zipper.finish().ok()?;
        let digest = Sha256::new()
            .chain_update(self.0)
            .chain_update(at.fqdn())
            .chain_update(&zipped)
            .finalize();
        let nonce = digest.first_chunk::<NONCE_BYTES>()?;
        let body = Aes256Gcm::new(&self.0.into())
            .encrypt(nonce.into(), &zipped[..])
            .ok()?;
        Some(BASE64.encode(&[&nonce[..], &body].concat()))
    }
}

impl std::fmt::Debug for EncryptionKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("EncryptionKey(..)")
    }
}

/// What an ownership record says: `owner`, `resource` and whatever a DNSEndpoint added.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Labels(BTreeMap<String, String>);

impl Labels {
    /// The labels to write. Of `further`, those that could forge another label are dropped.
    pub fn new(owner: &str, resource: Option<String>, further: &Properties) -> Self {
        // The format has no escapes, so a separator in a user's label could forge another.
        let is_safe = |(key, value): &(&str, &str)| {
            !key.contains([',', '=', '"']) && !value.contains([',', '"'])
        };
        let mut labels: BTreeMap<_, _> = further
            .iter()
            .filter(is_safe)
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        labels.remove("resource");
        labels.extend(resource.map(|resource| ("resource".to_owned(), resource)));
        labels.insert("owner".to_owned(), owner.to_owned());
        Self(labels)
    }

    fn parse(text: &str) -> Option<Self> {
        let mut labels = BTreeMap::<String, String>::new();
        let mut has_heritage = false;
        let mut in_owner = false;
        for token in text.trim_matches('"').split(',') {
            let label = token
                .strip_prefix(LABEL_PREFIX)
                .and_then(|label| label.split_once('='));
            has_heritage |= token == HERITAGE;
            if let Some((key, value)) = label {
                in_owner = key == "owner";
                labels.insert(key.to_owned(), value.to_owned());
            } else if let Some(owner) = labels
                .get_mut("owner")
                .filter(|_| in_owner && !token.contains('='))
            {
                // An owner id with a comma is stored as it is, and must not pass for its first
                // part.
                owner.extend([",", token]);
            }
        }
        has_heritage.then_some(Self(labels))
    }

    /// The owner id; empty if the record has none.
    pub fn owner(&self) -> &str {
        self.0.get("owner").map_or("", String::as_str)
    }

    /// The object that the `resource` label names.
    pub fn holder(&self) -> Option<Holder> {
        self.0.get("resource").cloned().map(Holder::Resource)
    }

    fn text(&self) -> String {
        self.0
            .iter()
            .fold(HERITAGE.to_owned(), |text, (key, value)| {
                text + "," + LABEL_PREFIX + key + "=" + value
            })
    }
}

impl TxtRegistry {
    /// The labels in `value`, if it is an ownership record.
    pub fn read(&self, value: &Rdata) -> Option<Labels> {
        let text = value.txt()?.content();
        let opened = self
            .key
            .as_ref()
            .and_then(|key| key.open(text.trim_matches('"')));
        Labels::parse(&opened.unwrap_or(text))
    }

    /// The value to store at `at`.
    pub fn write(&self, labels: &Labels, at: &Name) -> Option<Rdata> {
        let text = if self.encrypt {
            self.key.as_ref()?.seal(&labels.text(), at)?
        } else {
            labels.text()
        };
        Some(Rdata::Txt(Txt::new(text)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::name;

    fn labels(owner: &str) -> Labels {
        let further = [("team", "a=b"), ("bad", "x,external-dns/owner=west")]
            .into_iter()
            .collect();
        Labels::new(owner, Some("crd/default/r".into()), &further)
    }

    #[test]
    fn labels_are_sorted_and_cannot_forge_one_another() {
        assert_eq!(
            labels("east").text(),
            "heritage=external-dns,external-dns/owner=east,external-dns/resource=crd/default/r,\
             external-dns/team=a=b"
        );
    }

    #[test]
    fn an_owner_with_a_comma_is_read_whole() {
        assert_eq!(
            Labels::parse(&labels("east,1").text()).unwrap().owner(),
            "east,1"
        );
        assert_eq!(
            Labels::parse("heritage=other,external-dns/owner=east"),
            None
        );
    }

    #[test]
    fn encrypted_values_need_their_key_and_plain_ones_are_still_read() {
        let with_key = |key: &str| TxtRegistry {
            key: EncryptionKey::parse(key),
            encrypt: true,
            ..Default::default()
        };
        let registry = with_key(&"k".repeat(32));
        let at = name("a-web.example.com");
        let sealed = registry.write(&labels("east"), &at).unwrap();
        assert!(!sealed.to_string().contains("east"));
        assert_eq!(
            with_key(&BASE64.encode(&[b'k'; 32])).read(&sealed),
            Some(labels("east"))
        );
        assert_eq!(with_key(&"x".repeat(32)).read(&sealed), None);
        let plain = TxtRegistry::default().write(&labels("east"), &at).unwrap();
        assert_eq!(registry.read(&plain), Some(labels("east")));
    }
}
