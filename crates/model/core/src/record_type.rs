//! Record types.

use std::fmt;
use std::str::FromStr;

macro_rules! record_types {
    ($($variant:ident $mnemonic:literal $code:literal,)*) => {
        /// A record type. ALIAS and LUA carry PowerDNS's private codes.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum RecordType {
            $(#[doc = concat!($mnemonic, ", type ", $code, ".")] $variant,)*
            /// Any other type, by its code; 0 if even that is unknown.
            Other(u16),
        }

        impl RecordType {
            const NAMED: &[(Self, &str, u16)] = &[$((Self::$variant, $mnemonic, $code),)*];

            /// The type's number in a DNS message.
            pub fn code(self) -> u16 {
                match self {
                    $(Self::$variant => $code,)*
                    Self::Other(code) => code,
                }
            }

            /// The type that has this number in a DNS message.
            pub fn from_code(code: u16) -> Self {
                match code {
                    $($code => Self::$variant,)*
                    _ => Self::Other(code),
                }
            }
        }
    };
}

record_types! {
    A "A" 1,
    Aaaa "AAAA" 28,
    Cname "CNAME" 5,
    Alias "ALIAS" 65401,
    Txt "TXT" 16,
    Mx "MX" 15,
    Srv "SRV" 33,
    Ns "NS" 2,
    Ptr "PTR" 12,
    Caa "CAA" 257,
    Naptr "NAPTR" 35,
    Dname "DNAME" 39,
    Ds "DS" 43,
    Sshfp "SSHFP" 44,
    Tlsa "TLSA" 52,
    Https "HTTPS" 65,
    Svcb "SVCB" 64,
    Hinfo "HINFO" 13,
    Dnskey "DNSKEY" 48,
    Loc "LOC" 29,
    Uri "URI" 256,
    Spf "SPF" 99,
    Cert "CERT" 37,
    Openpgpkey "OPENPGPKEY" 61,
    Smimea "SMIMEA" 53,
    Rp "RP" 17,
    Soa "SOA" 6,
    Lua "LUA" 65402,
    Rrsig "RRSIG" 46,
    Nsec "NSEC" 47,
}

/// Registered types that are read and exported, and never written: servers give their values in
/// forms that we cannot compare.
const LEFT_ALONE: &[(&str, u16)] = &[
    ("MD", 3),
    ("MF", 4),
    ("MB", 7),
    ("MG", 8),
    ("MR", 9),
    ("NULL", 10),
    ("WKS", 11),
    ("MINFO", 14),
    ("AFSDB", 18),
    ("X25", 19),
    ("ISDN", 20),
    ("RT", 21),
    ("NSAP", 22),
    ("NSAP-PTR", 23),
    ("SIG", 24),
    ("KEY", 25),
    ("PX", 26),
    ("GPOS", 27),
    ("NXT", 30),
    ("EID", 31),
    ("NIMLOC", 32),
    ("ATMA", 34),
    ("KX", 36),
    ("A6", 38),
    ("SINK", 40),
    ("APL", 42),
    ("IPSECKEY", 45),
    ("DHCID", 49),
    ("NSEC3", 50),
    ("NSEC3PARAM", 51),
    ("HIP", 55),
    ("NINFO", 56),
    ("RKEY", 57),
    ("TALINK", 58),
    ("CDS", 59),
    ("CDNSKEY", 60),
    ("CSYNC", 62),
    ("ZONEMD", 63),
    ("DSYNC", 66),
    ("NID", 104),
    ("L32", 105),
    ("L64", 106),
    ("LP", 107),
    ("EUI48", 108),
    ("EUI64", 109),
    ("AVC", 258),
    ("DOA", 259),
    ("AMTRELAY", 260),
    ("RESINFO", 261),
    ("WALLET", 262),
    ("TA", 32768),
    ("DLV", 32769),
];

/// A text that names no type that users may publish.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a record type that can be published; use one of {list}, or TYPEnnn for a type without a name", list = RecordType::list(RecordType::publishable()))]
pub struct UnknownType(String);

impl RecordType {
    /// The types that users may ask for.
    pub fn publishable() -> impl Iterator<Item = Self> {
        Self::NAMED
            .iter()
            .map(|(rtype, ..)| *rtype)
            .filter(|rtype| *rtype < Self::Soa)
    }

    /// Whether users may ask for it as `TYPEnnn`, with values in the generic form of RFC 3597.
    pub fn is_generic(self) -> bool {
        // The rest are OPT, the types of queries, and those that servers use among themselves.
        let is_data = |code| matches!(code, 1..=40 | 42..=127 | 256..=65_399);
        matches!(self, Self::Other(code) if is_data(code) && LEFT_ALONE.iter().all(|(_, named)| *named != code))
    }

    /// Whether users may ask for it.
    pub fn is_publishable(self) -> bool {
        self < Self::Soa || self.is_generic()
    }

    /// Takes a mnemonic as a server gives it, whatever the type.
    pub fn from_stored(mnemonic: &str) -> Self {
        let mut named = Self::NAMED
            .iter()
            .map(|(_, name, code)| (*name, *code))
            .chain(LEFT_ALONE.iter().copied());
        let code = named
            .find(|(name, _)| name.eq_ignore_ascii_case(mnemonic))
            .map(|(_, code)| code);
        Self::from_code(
            code.or_else(|| mnemonic.strip_prefix("TYPE")?.parse().ok())
                .unwrap_or(0),
        )
    }

    /// Whether it is A or AAAA.
    pub fn is_address(self) -> bool {
        matches!(self, Self::A | Self::Aaaa)
    }

    /// Whether an address look-up is answered from a set of this type.
    pub fn gives_addresses(self) -> bool {
        matches!(self, Self::A | Self::Aaaa | Self::Cname | Self::Alias)
    }

    /// Whether the type tells clients where to connect. All such sets of a name are one
    /// namespace's.
    pub fn directs_clients(self) -> bool {
        self.gives_addresses() || self == Self::Https
    }

    /// Whether a zone gets records of this type by being signed.
    pub fn is_of_signing(self) -> bool {
        // NSEC3, NSEC3PARAM, CDS, CDNSKEY, and the type in which BIND notes its progress in
        // signing.
        matches!(
            self,
            Self::Dnskey | Self::Rrsig | Self::Nsec | Self::Other(50 | 51 | 59 | 60 | 65_534)
        )
    }

    /// Whether the type belongs on the parent's side of a zone cut.
    pub fn is_delegation(self) -> bool {
        matches!(self, Self::Ns | Self::Ds)
    }

    /// Whether a set of this type answers with the addresses of another name.
    pub(crate) fn is_pointer(self) -> bool {
        matches!(self, Self::Cname | Self::Alias)
    }

    /// Whether a set of this type holds exactly one value.
    pub fn is_singular(self) -> bool {
        matches!(self, Self::Cname | Self::Alias | Self::Dname | Self::Soa)
    }

    /// Joins mnemonics for a message.
    pub fn list(types: impl IntoIterator<Item = Self>) -> String {
        types
            .into_iter()
            .map(|rtype| rtype.to_string())
            .collect::<Vec<_>>()
            .join(", ")
    }
}

impl FromStr for RecordType {
    type Err = UnknownType;

    /// Reads a type that a user may publish, in any case.
    fn from_str(text: &str) -> Result<Self, UnknownType> {
        Some(Self::from_stored(text.trim()))
            .filter(|rtype| rtype.is_publishable())
            .ok_or_else(|| UnknownType(crate::excerpt(text)))
    }
}

impl fmt::Display for RecordType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = Self::NAMED.iter().map(|(_, name, code)| (*name, *code));
        match named
            .chain(LEFT_ALONE.iter().copied())
            .find(|(_, code)| *code == self.code())
        {
            Some((mnemonic, _)) => f.pad(mnemonic),
            None => write!(f, "TYPE{}", self.code()),
        }
    }
}

impl fmt::Debug for RecordType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl serde::Serialize for RecordType {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_cannot_ask_for_types_that_only_servers_write() {
        assert_eq!("cname".parse(), Ok(RecordType::Cname));
        assert_eq!(RecordType::publishable().count(), 26);
        assert_eq!("TYPE999".parse(), Ok(RecordType::Other(999)));
        assert_eq!(RecordType::from_stored("afsdb").to_string(), "AFSDB");
        for text in [
            "SOA",
            "LUA",
            "RRSIG",
            "TYPE18",
            "TYPE255",
            "TYPE65534",
            "FOO",
        ] {
            assert!(
                text.parse::<RecordType>()
                    .unwrap_err()
                    .to_string()
                    .contains("use one of A, AAAA"),
                "{text}"
            );
        }
        assert_eq!(RecordType::from_stored("LUA"), RecordType::Lua);
    }
}
