//! Record values, parsed once so that every comparison is between values and not spellings.
//!
//! These are our own and not hickory-proto's, which has no ALIAS or LUA. A zone's mirror also holds
//! one for every record, so each is kept small.

mod field;
mod location;
mod svcb;
mod text;
mod txt;

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

pub use field::Field;
pub use location::Location;
pub use svcb::SvcParams;
pub use text::unescape;
pub use txt::Txt;

use crate::{Name, RecordType};

/// The largest value that may be published, in wire bytes. Some servers crash on much larger ones.
pub const MAX_VALUE_BYTES: usize = 16_000;

/// One record's value. `Display` gives its zone-file form, with final dots.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rdata {
    /// The address of an A record.
    A(Ipv4Addr),
    /// The address of an AAAA record.
    Aaaa(Ipv6Addr),
    /// CNAME, ALIAS, DNAME, NS and PTR; also an A or AAAA set that a provider resolves from a name.
    Target(Name),
    /// The strings of a TXT or SPF record.
    Txt(Txt),
    /// Every other type that we know, in the order of its zone-file form.
    Fields(Arc<[Field]>),
    /// Somebody else's value that we cannot parse, kept as the server spelled it.
    Opaque(Arc<str>),
}

/// Why a text is not a value of some type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a valid {rtype} value: {problem}")]
pub struct RdataError {
    rtype: RecordType,
    text: String,
    problem: String,
}

impl Rdata {
    /// Reads a value in zone-file syntax. Final dots are optional, and TXT needs no quotes.
    pub fn parse(rtype: RecordType, text: &str) -> Result<Self, RdataError> {
        let too_long = || format!("it is over the limit of {MAX_VALUE_BYTES} bytes");
        // An escape spends four characters on one byte.
        let parsed = if text.len() > 4 * MAX_VALUE_BYTES {
            Err(too_long())
        } else {
            Self::parse_unbounded(rtype, text).map(Self::with_explicit_no_issuer)
        };
        parsed
            .and_then(|value| {
                if value.wire_len() > MAX_VALUE_BYTES {
                    Err(too_long())
                } else {
                    Ok(value)
                }
            })
            .map_err(|problem| RdataError {
                rtype,
                text: crate::excerpt(text),
                problem,
            })
    }

    /// Reads a value that a server holds; what does not parse is kept as it is.
    pub fn from_stored(rtype: RecordType, text: &str) -> Self {
        Self::parse_unbounded(rtype, text).unwrap_or_else(|_| Self::Opaque(text.into()))
    }

    /// In CAA, `";"` and `""` both say that nobody may issue. Some servers crash on the second.
    fn with_explicit_no_issuer(self) -> Self {
        match self.fields() {
            [flags, Field::Tag(tag), Field::Tail(value)]
                if value.is_empty() && tag.starts_with("issue") =>
            {
                Self::Fields(
                    [
                        flags.clone(),
                        Field::Tag(tag.clone()),
                        Field::Tail(b";"[..].into()),
                    ]
                    .into(),
                )
            }
            _ => self,
        }
    }

    fn parse_unbounded(rtype: RecordType, text: &str) -> Result<Self, String> {
        match rtype {
            RecordType::A => text
                .trim()
                .parse()
                .map(Self::A)
                .map_err(|_| "give an IPv4 address, such as 192.0.2.1".into()),
            RecordType::Aaaa => text
                .trim()
                .parse()
                .map(Self::Aaaa)
                .map_err(|_| "give an IPv6 address, such as 2001:db8::1".into()),
            RecordType::Txt | RecordType::Spf => Txt::parse(text).map(Self::Txt),
            _ if rtype.is_generic() => generic_bytes(text)
                .map(|wire| Self::from_wire(rtype, &wire))
                .ok_or_else(|| "write \\#, the length, and that many bytes in hexadecimal".into()),
            _ if points_at_a_name(rtype) => field::parse_host(text).map(Self::Target),
            _ => field::parse_all(rtype, text).map(|fields| Self::Fields(fields.into())),
        }
    }

    /// Reads uncompressed wire data. What does not parse becomes opaque, in the form of RFC 3597.
    pub fn from_wire(rtype: RecordType, wire: &[u8]) -> Self {
        let mut rest = wire;
        let parsed = match rtype {
            RecordType::A => <[u8; 4]>::try_from(wire)
                .ok()
                .map(|octets| Self::A(octets.into())),
            RecordType::Aaaa => <[u8; 16]>::try_from(wire)
                .ok()
                .map(|octets| Self::Aaaa(octets.into())),
            _ if rtype.is_generic() => Some(Self::Fields([Field::Generic(wire.into())].into())),
            RecordType::Txt | RecordType::Spf => Txt::from_wire(wire).map(Self::Txt),
            _ if points_at_a_name(rtype) => field::read_name(&mut rest)
                .filter(|_| rest.is_empty())
                .map(Self::Target),
            _ => field::read_all(rtype, wire).map(|fields| Self::Fields(fields.into())),
        };
        parsed.unwrap_or_else(|| {
            Self::Opaque(
                format!(
                    "\\# {} {}",
                    wire.len(),
                    data_encoding::HEXLOWER.encode(wire)
                )
                .into(),
            )
        })
    }

    /// Appends the uncompressed wire form. An opaque value has none, and appends nothing.
    pub fn write_wire(&self, out: &mut Vec<u8>) {
        match self {
            Self::A(address) => out.extend_from_slice(&address.octets()),
            Self::Aaaa(address) => out.extend_from_slice(&address.octets()),
            Self::Target(name) => name.write_wire(out),
            Self::Txt(txt) => out.extend_from_slice(txt.wire()),
            Self::Fields(fields) => {
                for field in fields.iter() {
                    field.write_wire(out);
                }
            }
            Self::Opaque(_) => {}
        }
    }

    /// The size of the wire form; for an opaque value, of its text.
    pub fn wire_len(&self) -> usize {
        match self {
            Self::A(_) => 4,
            Self::Aaaa(_) => 16,
            Self::Txt(txt) => txt.wire().len(),
            Self::Opaque(text) => text.len(),
            Self::Target(_) | Self::Fields(_) => {
                let mut wire = Vec::new();
                self.write_wire(&mut wire);
                wire.len()
            }
        }
    }

    /// The address of an A or AAAA value.
    pub fn address(&self) -> Option<IpAddr> {
        match self {
            Self::A(address) => Some((*address).into()),
            Self::Aaaa(address) => Some((*address).into()),
            _ => None,
        }
    }

    /// The name of a value that is only a name, such as a CNAME's. See [`Self::fields`] for MX and
    /// SRV.
    pub fn target(&self) -> Option<&Name> {
        if let Self::Target(name) = self {
            Some(name)
        } else {
            None
        }
    }

    /// The strings of a TXT value.
    pub fn txt(&self) -> Option<&Txt> {
        if let Self::Txt(txt) = self {
            Some(txt)
        } else {
            None
        }
    }

    /// The parts of a structured value; empty for any other.
    pub fn fields(&self) -> &[Field] {
        if let Self::Fields(fields) = self {
            fields
        } else {
            &[]
        }
    }
}

/// The bytes of a value in the generic form of RFC 3597, such as `\# 2 abcd`.
pub fn generic_bytes(text: &str) -> Option<Vec<u8>> {
    let mut words = text.trim_start().strip_prefix("\\#")?.split_whitespace();
    let length: usize = words.next()?.parse().ok()?;
    let hex: String = words.collect();
    data_encoding::HEXLOWER_PERMISSIVE
        .decode(hex.as_bytes())
        .ok()
        .filter(|bytes| bytes.len() == length)
}

fn points_at_a_name(rtype: RecordType) -> bool {
    matches!(
        rtype,
        RecordType::Cname
            | RecordType::Alias
            | RecordType::Dname
            | RecordType::Ns
            | RecordType::Ptr
    )
}

impl From<IpAddr> for Rdata {
    fn from(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self::A(address),
            IpAddr::V6(address) => Self::Aaaa(address),
        }
    }
}

impl fmt::Display for Rdata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::A(address) => address.fmt(f),
            Self::Aaaa(address) => address.fmt(f),
            Self::Target(name) => write!(f, "{}.", name.as_str()),
            Self::Txt(txt) => txt.fmt(f),
            Self::Fields(fields) => field::write_all(fields, f),
            Self::Opaque(text) => f.write_str(text),
        }
    }
}

impl fmt::Debug for Rdata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl serde::Serialize for Rdata {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests;
