//! Transaction signatures, by RFC 8945. Hickory's have neither SHA-1 nor SHA-224, nor unsigned
//! parts of a transfer.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::{constant_time, hmac};
use secrecy::{ExposeSecret, SecretString};
use zonewright_core::{Name, excerpt};
use zonewright_provider::{Error, ErrorKind, Result};

use super::wire::{self, Class, HEADER_BYTES, Request, Section, Signature};

/// How far the two clocks may be apart, in seconds.
const FUDGE: u16 = 300;
/// A transfer must sign at least every hundredth message.
const MAX_UNSIGNED_MESSAGES: usize = 99;

const ALGORITHMS: [(&str, hmac::Algorithm); 5] = [
    ("hmac-sha1", hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY),
    ("hmac-sha224", hmac::HMAC_SHA224),
    ("hmac-sha256", hmac::HMAC_SHA256),
    ("hmac-sha384", hmac::HMAC_SHA384),
    ("hmac-sha512", hmac::HMAC_SHA512),
];

#[derive(Clone, Debug)]
pub struct TsigKey {
    name: Name,
    algorithm: Name,
    key: hmac::Key,
}

fn bad_key(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Credentials, message)
}

fn now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}

impl TsigKey {
    /// `algorithm` is as BIND spells it, such as `hmac-sha256`, and `secret` is in base64.
    pub fn new(name: &str, algorithm: &str, secret: &SecretString) -> Result<Self> {
        let name =
            Some(Name::from_stored(name.trim())).filter(|name| !name.is_root() && name.fits());
        let name =
            name.ok_or_else(|| bad_key("the TSIG key's name is empty or not a domain name"))?;
        let algorithm = Name::from_stored(algorithm.trim());
        let Some((_, hash)) = ALGORITHMS
            .iter()
            .find(|(known, _)| *known == algorithm.as_str())
        else {
            let given = excerpt(algorithm.as_str());
            let known = ALGORITHMS.map(|(known, _)| known).join(", ");
            return Err(Error::new(
                ErrorKind::Refused,
                format!("{given:?} is not a TSIG algorithm; use one of {known}"),
            ));
        };
        let base64: String = secret
            .expose_secret()
            .trim_start_matches('\u{feff}')
            .split_whitespace()
            .collect();
        let secret = data_encoding::BASE64
            .decode(base64.as_bytes())
            .ok()
            .filter(|secret| !secret.is_empty());
        let secret = secret.ok_or_else(|| {
            bad_key("the TSIG secret is not base64; give it as tsig-keygen prints it")
        })?;
        Ok(Self {
            name,
            algorithm,
            key: hmac::Key::new(*hash, &secret),
        })
    }

    /// Appends a signature, and gives what checks the replies.
    pub(super) fn sign(&self, request: &mut Request) -> Verifier<'_> {
        self.sign_at(request, now())
    }

    fn sign_at(&self, request: &mut Request, time: u64) -> Verifier<'_> {
        let mut signature = Signature {
            offset: 0,
            time,
            fudge: FUDGE,
            mac: Vec::new(),
            original_id: request.id(),
            error: 0,
            other: Vec::new(),
        };
        let mac = hmac::sign(
            &self.key,
            &[&request.bytes[..], &self.variables(&signature)].concat(),
        );
        signature.mac = mac.as_ref().to_vec();
        let mut data = Vec::new();
        self.algorithm.write_wire(&mut data);
        data.extend(
            timers(&signature)
                .into_iter()
                .chain(counted(&signature.mac)),
        );
        data.extend(request.id().to_be_bytes().into_iter().chain([0; 4]));
        self.name.write_wire(&mut request.bytes);
        wire::push_body(
            &mut request.bytes,
            Section::Additional,
            wire::TSIG,
            Class::Any,
            0,
            &data,
        );
        Verifier {
            key: self,
            digest: self.digest_after(&signature.mac),
            is_first: true,
            unsigned: 0,
        }
    }

    fn variables(&self, signature: &Signature) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.name.write_wire(&mut bytes);
        bytes.extend((Class::Any as u16).to_be_bytes().into_iter().chain([0; 4]));
        self.algorithm.write_wire(&mut bytes);
        bytes.extend(
            timers(signature)
                .into_iter()
                .chain(signature.error.to_be_bytes())
                .chain(counted(&signature.other)),
        );
        bytes
    }

    /// Each signature covers the one before it.
    fn digest_after(&self, mac: &[u8]) -> hmac::Context {
        let mut digest = hmac::Context::with_key(&self.key);
        digest.update(&counted(mac));
        digest
    }
}

fn timers(signature: &Signature) -> [u8; 8] {
    (signature.time << 16 | u64::from(signature.fudge)).to_be_bytes()
}

fn counted(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

/// Checks the replies to one request.
pub(super) struct Verifier<'a> {
    key: &'a TsigKey,
    digest: hmac::Context,
    is_first: bool,
    unsigned: usize,
}

impl Verifier<'_> {
    pub fn check(&mut self, message: &[u8], signature: Option<&Signature>) -> Result<()> {
        let name = &self.key.name;
        let Some(signature) = signature else {
            self.digest.update(message);
            self.unsigned += 1;
            return if self.is_first || self.unsigned > MAX_UNSIGNED_MESSAGES {
                self.finish()
            } else {
                Ok(())
            };
        };
        match signature.error {
            0 => {}
            16 => {
                return Err(bad_key(format!(
                    "the secret of the TSIG key {name} is wrong (BADSIG)"
                )));
            }
            17 => {
                return Err(bad_key(format!(
                    "there is no TSIG key {name} with {} (BADKEY)",
                    self.key.algorithm
                )));
            }
            18 => return Err(clock_skew()),
            other => {
                return Err(bad_key(format!(
                    "the TSIG key {name} was refused with error {other}"
                )));
            }
        }
        let mut header = message[..HEADER_BYTES].to_vec();
        header[..2].copy_from_slice(&signature.original_id.to_be_bytes());
        wire::adjust_count(&mut header, Section::Additional, -1);
        let mut digest = std::mem::replace(&mut self.digest, self.key.digest_after(&signature.mac));
        digest.update(&header);
        digest.update(&message[HEADER_BYTES..signature.offset]);
        digest.update(&if self.is_first {
            self.key.variables(signature)
        } else {
            timers(signature).to_vec()
        });
        if constant_time::verify_slices_are_equal(digest.sign().as_ref(), &signature.mac).is_err() {
            return Err(Error::new(
                ErrorKind::Unavailable,
                "the reply's TSIG signature is wrong",
            ));
        }
        self.is_first = false;
        self.unsigned = 0;
        if now().abs_diff(signature.time) > signature.fudge.into() {
            Err(clock_skew())
        } else {
            Ok(())
        }
    }

    /// Nothing that was read counts until a signature covers it.
    pub fn finish(&self) -> Result<()> {
        match self.unsigned {
            0 => Ok(()),
            _ => Err(Error::new(
                ErrorKind::Unavailable,
                format!("the reply is not signed with the key {}", self.key.name),
            )),
        }
    }
}

fn clock_skew() -> Error {
    bad_key(format!(
        "its clock and ours are over {FUDGE} seconds apart (BADTIME); synchronise them"
    ))
}

#[cfg(test)]
mod tests {
    use zonewright_testkit::Bind;

    use super::super::wire::Response;
    use super::*;

    #[test]
    fn bad_keys_name_the_fix_and_not_the_secret() {
        for (name, algorithm, secret, hint) in [
            ("", "hmac-sha256", "c2VjcmV0", "name is empty"),
            (
                "k",
                "hmac-md5",
                "c2VjcmV0",
                "use one of hmac-sha1, hmac-sha224",
            ),
            ("k", "hmac-sha256", "c2VjcmV0!", "not base64"),
        ] {
            let message = TsigKey::new(name, algorithm, &secret.into())
                .unwrap_err()
                .message;
            assert!(
                message.contains(hint) && !message.contains(secret),
                "{message}"
            );
        }
        assert!(TsigKey::new("K.", "HMAC-SHA256.", &"\u{feff}c2Vj\r\ncmV0\n".into()).is_ok());
    }

    #[tokio::test]
    async fn only_a_timely_and_unaltered_signed_reply_passes() {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};

        let bind = Bind::start(&["example.com"]).await;
        let key = TsigKey::new(
            &bind.key().name,
            &bind.key().algorithm,
            &bind.key().secret.as_str().into(),
        )
        .unwrap();
        let mut stream = tokio::net::TcpStream::connect(bind.dns_address())
            .await
            .unwrap();
        let mut outcome = async |time, alter: fn(&mut [u8])| {
            let mut request = Request::query(
                &Name::from_stored("example.com"),
                zonewright_core::RecordType::Soa,
            );
            let mut verifier = key.sign_at(&mut request, time);
            stream.write_all(&counted(&request.bytes)).await.unwrap();
            let mut reply = vec![0; stream.read_u16().await.unwrap().into()];
            stream.read_exact(&mut reply).await.unwrap();
            alter(&mut reply);
            verifier
                .check(&reply, Response::parse(&reply).unwrap().signature.as_ref())
                .map_err(|error| error.message)
        };
        assert_eq!(outcome(now(), |_| {}).await, Ok(()));
        assert!(
            outcome(now() - 400, |_| {})
                .await
                .unwrap_err()
                .contains("BADTIME")
        );
        assert!(
            outcome(now(), |reply| reply[3] ^= 1)
                .await
                .unwrap_err()
                .contains("signature is wrong")
        );
        assert!(
            outcome(now(), |reply| reply[11] = 0)
                .await
                .unwrap_err()
                .contains("not signed")
        );
    }
}
