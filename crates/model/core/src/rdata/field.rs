//! Structured values. One table gives each type's fields, and drives both the text and the wire
//! form.

use super::Location;
use std::fmt;
use std::net::IpAddr;

use data_encoding::{BASE64, HEXLOWER, HEXLOWER_PERMISSIVE};

use super::{SvcParams, text};
use crate::name::{MAX_LABEL, MAX_NAME};
use crate::{Name, RecordType};

/// One part of a structured value. `Display` gives its zone-file form.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Field {
    /// Such as CAA's flags.
    U8(u8),
    /// Such as MX's preference.
    U16(u16),
    /// Such as SOA's serial.
    U32(u32),
    /// Such as SRV's target.
    Name(Name),
    /// A quoted string of up to 255 bytes.
    Text(Box<[u8]>),
    /// CAA's tag.
    Tag(Box<str>),
    /// A quoted string that fills the rest of the value.
    Tail(Box<[u8]>),
    /// Bytes that fill the rest of the value, written in hexadecimal.
    Hex(Box<[u8]>),
    /// Bytes that fill the rest of the value, written in base64.
    Base64(Box<[u8]>),
    /// The parameters of SVCB and HTTPS.
    Params(SvcParams),
    /// All of a LOC value.
    Location(Location),
    /// All of a value of a type without a name, in the form of RFC 3597.
    Generic(Box<[u8]>),
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    U8,
    U16,
    U32,
    /// One byte, which may be given by its name in DNSSEC.
    Algorithm,
    /// Two bytes, which may be given by their name in RFC 4398.
    CertificateType,
    Location,
    Host,
    Mailbox,
    Text,
    Tag,
    Tail,
    Hex,
    Base64,
    Params,
}

fn layout(rtype: RecordType) -> &'static [(&'static str, Shape)] {
    use Shape::*;
    match rtype {
        RecordType::Mx => &[("preference", U16), ("host", Host)],
        RecordType::Srv => &[
            ("priority", U16),
            ("weight", U16),
            ("port", U16),
            ("host", Host),
        ],
        RecordType::Caa => &[("flags", U8), ("tag", Tag), ("value", Tail)],
        RecordType::Naptr => &[
            ("order", U16),
            ("preference", U16),
            ("flags", Text),
            ("service", Text),
            ("regexp", Text),
            ("replacement", Host),
        ],
        RecordType::Ds => &[
            ("key-tag", U16),
            ("algorithm", Algorithm),
            ("digest-type", U8),
            ("digest", Hex),
        ],
        RecordType::Sshfp => &[("algorithm", U8), ("type", U8), ("fingerprint", Hex)],
        RecordType::Tlsa | RecordType::Smimea => &[
            ("usage", U8),
            ("selector", U8),
            ("matching-type", U8),
            ("data", Hex),
        ],
        RecordType::Https | RecordType::Svcb => {
            &[("priority", U16), ("target", Host), ("parameters", Params)]
        }
        RecordType::Hinfo => &[("cpu", Text), ("os", Text)],
        RecordType::Dnskey => &[
            ("flags", U16),
            ("protocol", U8),
            ("algorithm", Algorithm),
            ("key", Base64),
        ],
        RecordType::Loc => &[("location", Location)],
        RecordType::Uri => &[("priority", U16), ("weight", U16), ("target", Tail)],
        RecordType::Cert => &[
            ("type", CertificateType),
            ("key-tag", U16),
            ("algorithm", Algorithm),
            ("certificate", Base64),
        ],
        RecordType::Openpgpkey => &[("key", Base64)],
        RecordType::Rp => &[("mailbox", Mailbox), ("txt-name", Mailbox)],
        // Real zones have an address, or worse, for a primary.
        RecordType::Soa => &[
            ("primary", Mailbox),
            ("mailbox", Mailbox),
            ("serial", U32),
            ("refresh", U32),
            ("retry", U32),
            ("expire", U32),
            ("minimum", U32),
        ],
        _ => &[],
    }
}

pub(super) fn parse_host(text: &str) -> Result<Name, String> {
    let name = Name::parse(text);
    // Wide digits become plain ones in a name.
    if name
        .as_ref()
        .map_or(text.trim().trim_end_matches('.'), Name::as_str)
        .parse::<IpAddr>()
        .is_ok()
    {
        return Err("give a host name, not an address".into());
    }
    match name {
        Ok(name) if name.is_wildcard() => Err("a target cannot be a wildcard".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

/// The first label is the part before the `@`, and may hold any byte.
fn parse_mailbox(text: &str) -> Option<Name> {
    let stored = Name::from_stored(text);
    let labels: Vec<_> = stored.labels().map(text::unescape).collect::<Option<_>>()?;
    let fits = labels
        .iter()
        .all(|label| (1..=MAX_LABEL).contains(&label.len()))
        && labels.iter().map(|label| label.len() + 1).sum::<usize>() <= MAX_NAME + 1;
    fits.then(|| Name::from_labels(labels.iter().map(Vec::as_slice)))
}

pub(super) fn parse_all(rtype: RecordType, text: &str) -> Result<Vec<Field>, String> {
    let layout = layout(rtype);
    if layout.is_empty() {
        return Err("values of this type are not read".into());
    }
    let usage = || {
        format!(
            "write it as \"{}\"",
            layout
                .iter()
                .map(|(name, _)| *name)
                .collect::<Vec<_>>()
                .join(" ")
        )
    };
    let words = text::words(text)?;
    let mut rest = words.as_slice();
    let mut fields = Vec::with_capacity(layout.len());
    for &(name, shape) in layout {
        let count = match shape {
            Shape::Params | Shape::Location => rest.len(),
            Shape::Hex | Shape::Base64 => rest.len().max(1),
            _ => 1,
        };
        let taken = rest
            .split_off(..count)
            .ok_or_else(|| format!("its {name} is missing; {}", usage()))?;
        fields.push(
            parse_one(shape, taken).map_err(|problem| format!("{name}: {problem}; {}", usage()))?,
        );
    }
    if rest.is_empty() {
        Ok(fields)
    } else {
        Err(format!("it has too many words; {}", usage()))
    }
}

fn parse_one(shape: Shape, words: &[&str]) -> Result<Field, String> {
    let word = words.concat();
    let up_to = |max: u32| format!("give a number from 0 to {max}");
    Ok(match shape {
        Shape::U8 => Field::U8(word.parse().map_err(|_| up_to(u8::MAX.into()))?),
        Shape::U16 => Field::U16(word.parse().map_err(|_| up_to(u16::MAX.into()))?),
        Shape::U32 => Field::U32(word.parse().map_err(|_| up_to(u32::MAX))?),
        Shape::Algorithm => {
            Field::U8(named(&word, ALGORITHMS).ok_or_else(|| up_to(u8::MAX.into()))?)
        }
        Shape::CertificateType => {
            Field::U16(named(&word, CERTIFICATE_TYPES).ok_or_else(|| up_to(u16::MAX.into()))?)
        }
        Shape::Location => Field::Location(
            Location::parse(words)
                .ok_or("give latitude, longitude and altitude, as in 52 22 23 N 4 53 32 E 2m")?,
        ),
        Shape::Host if word == "." => Field::Name(Name::root()),
        Shape::Host => Field::Name(parse_host(&word)?),
        Shape::Mailbox => {
            Field::Name(parse_mailbox(&word).ok_or("give a name, such as hostmaster.example.com")?)
        }
        Shape::Text => match text::bytes_of(&word)? {
            bytes if bytes.len() > 255 => return Err("it is over 255 bytes".into()),
            bytes => Field::Text(bytes.into()),
        },
        Shape::Tag => tag(word.as_bytes()).ok_or("give 1 to 255 letters and digits")?,
        Shape::Tail => Field::Tail(text::bytes_of(&word)?.into()),
        Shape::Hex => Field::Hex(
            HEXLOWER_PERMISSIVE
                .decode(word.as_bytes())
                .map_err(|_| "give hexadecimal")?
                .into(),
        ),
        Shape::Base64 => Field::Base64(
            BASE64
                .decode(word.as_bytes())
                .map_err(|_| "give base64")?
                .into(),
        ),
        Shape::Params => Field::Params(SvcParams::parse(words)?),
    })
}

const ALGORITHMS: &[(&str, u8)] = &[
    ("RSAMD5", 1),
    ("DH", 2),
    ("DSA", 3),
    ("RSASHA1", 5),
    ("NSEC3DSA", 6),
    ("NSEC3RSASHA1", 7),
    ("RSASHA256", 8),
    ("RSASHA512", 10),
    ("ECCGOST", 12),
    ("ECDSAP256SHA256", 13),
    ("ECDSAP384SHA384", 14),
    ("ED25519", 15),
    ("ED448", 16),
];
const CERTIFICATE_TYPES: &[(&str, u16)] = &[
    ("PKIX", 1),
    ("SPKI", 2),
    ("PGP", 3),
    ("IPKIX", 4),
    ("ISPKI", 5),
    ("IPGP", 6),
    ("ACPKIX", 7),
    ("IACPKIX", 8),
    ("URI", 253),
    ("OID", 254),
];

/// A number, or its name.
fn named<T: Copy + std::str::FromStr>(word: &str, names: &[(&str, T)]) -> Option<T> {
    let found = names
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(word));
    found
        .map(|(_, number)| *number)
        .or_else(|| word.parse().ok())
}

fn tag(bytes: &[u8]) -> Option<Field> {
    ((1..=255).contains(&bytes.len()) && bytes.iter().all(u8::is_ascii_alphanumeric))
        .then(|| Field::Tag(String::from_utf8_lossy(bytes).to_ascii_lowercase().into()))
}

pub(super) fn read_all(rtype: RecordType, mut wire: &[u8]) -> Option<Vec<Field>> {
    let fields: Vec<_> = layout(rtype)
        .iter()
        .map(|(_, shape)| read_one(*shape, &mut wire))
        .collect::<Option<_>>()?;
    // An empty key alone has no text form.
    let is_blank = matches!(&fields[..], [Field::Base64(key)] if key.is_empty());
    (wire.is_empty() && !fields.is_empty() && !is_blank).then_some(fields)
}

fn read_one(shape: Shape, wire: &mut &[u8]) -> Option<Field> {
    Some(match shape {
        Shape::U8 | Shape::Algorithm => Field::U8(*wire.split_off_first()?),
        Shape::U16 | Shape::CertificateType => Field::U16(read_u16(wire)?),
        Shape::Location => Field::Location(Location::from_wire(std::mem::take(wire))?),
        Shape::U32 => Field::U32(u32::from_be_bytes(wire.split_off(..4)?.try_into().ok()?)),
        Shape::Host | Shape::Mailbox => Field::Name(read_name(wire)?),
        Shape::Text => Field::Text(read_string(wire)?.into()),
        Shape::Tag => tag(read_string(wire)?)?,
        Shape::Tail => Field::Tail(std::mem::take(wire).into()),
        Shape::Hex => Field::Hex(std::mem::take(wire).into()),
        Shape::Base64 => Field::Base64(std::mem::take(wire).into()),
        Shape::Params => Field::Params(SvcParams::from_wire(std::mem::take(wire))?),
    })
}

pub(super) fn read_u16(wire: &mut &[u8]) -> Option<u16> {
    Some(u16::from_be_bytes(wire.split_off(..2)?.try_into().ok()?))
}

pub(super) fn read_string<'a>(wire: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::from(*wire.split_off_first()?);
    wire.split_off(..length)
}

pub(super) fn read_name(wire: &mut &[u8]) -> Option<Name> {
    let mut labels = Vec::new();
    loop {
        match read_string(wire)? {
            [] => return Some(Name::from_labels(labels)),
            label if label.len() > MAX_LABEL => return None,
            label => labels.push(label),
        }
    }
}

pub(super) fn write_all(fields: &[Field], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let shown = fields
        .iter()
        .filter(|field| !matches!(field, Field::Params(params) if params.is_empty()));
    shown.enumerate().try_for_each(|(position, field)| {
        write!(f, "{}{field}", if position == 0 { "" } else { " " })
    })
}

impl Field {
    /// The value of a numeric field, whatever its width.
    pub fn number(&self) -> Option<u32> {
        match self {
            Self::U8(number) => Some((*number).into()),
            Self::U16(number) => Some((*number).into()),
            Self::U32(number) => Some(*number),
            _ => None,
        }
    }

    /// The value of a field that is a domain name.
    pub fn name(&self) -> Option<&Name> {
        if let Self::Name(name) = self {
            Some(name)
        } else {
            None
        }
    }

    pub(super) fn write_wire(&self, out: &mut Vec<u8>) {
        let mut counted = |bytes: &[u8]| {
            out.push(bytes.len() as u8);
            out.extend_from_slice(bytes);
        };
        match self {
            Self::Text(bytes) => counted(bytes),
            Self::Tag(tag) => counted(tag.as_bytes()),
            Self::U8(number) => out.push(*number),
            Self::U16(number) => out.extend_from_slice(&number.to_be_bytes()),
            Self::U32(number) => out.extend_from_slice(&number.to_be_bytes()),
            Self::Name(name) => name.write_wire(out),
            Self::Location(location) => out.extend_from_slice(&location.0),
            Self::Tail(bytes) | Self::Hex(bytes) | Self::Base64(bytes) | Self::Generic(bytes) => {
                out.extend_from_slice(bytes)
            }
            Self::Params(params) => params.write_wire(out),
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::U8(number) => number.fmt(f),
            Self::U16(number) => number.fmt(f),
            Self::U32(number) => number.fmt(f),
            Self::Name(name) => write!(f, "{}.", name.as_str()),
            Self::Text(bytes) | Self::Tail(bytes) => text::write_quoted(bytes, f),
            Self::Tag(tag) => f.write_str(tag),
            Self::Hex(bytes) => HEXLOWER.encode_write(bytes, f),
            Self::Base64(bytes) => BASE64.encode_write(bytes, f),
            Self::Params(params) => params.fmt(f),
            Self::Location(location) => location.fmt(f),
            Self::Generic(bytes) if bytes.is_empty() => f.write_str("\\# 0"),
            Self::Generic(bytes) => write!(f, "\\# {} {}", bytes.len(), HEXLOWER.encode(bytes)),
        }
    }
}
