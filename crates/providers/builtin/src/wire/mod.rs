//! DNS messages, read and written in place. General libraries allocate for each name and record.

mod query;
mod reply;

pub use query::{Edns, Header, Query, Subnet};
pub use reply::{Reply, Section};

const HEADER_BYTES: usize = 12;
pub const MAX_NAME_BYTES: usize = 255;
pub const CLASS_IN: u16 = 1;
const TYPE_OPT: u16 = 41;
const OPTION_SUBNET: u16 = 8;
const FLAG_RESPONSE: u16 = 0x8000;
const OPCODE_MASK: u16 = 0x7800;
const EDNS_DNSSEC_OK: u16 = 0x8000;
/// The top bits of a length byte that make it the start of a compression pointer.
const POINTER: u8 = 0xc0;

/// The largest datagram that we send: what any IPv6 path carries unfragmented.
pub const MAX_UDP_BYTES: u16 = 1232;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rcode {
    NoError = 0,
    FormErr = 1,
    ServFail = 2,
    NxDomain = 3,
    NotImp = 4,
    Refused = 5,
    YxDomain = 6,
    BadVers = 16,
}

impl Rcode {
    pub const ALL: [Self; 8] = [
        Self::NoError,
        Self::FormErr,
        Self::ServFail,
        Self::NxDomain,
        Self::NotImp,
        Self::Refused,
        Self::YxDomain,
        Self::BadVers,
    ];
}

/// The labels of the well-formed name at `at`, through pointers.
fn labels(message: &[u8], mut at: usize) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        while *message.get(at)? >= POINTER {
            at = usize::from(u16::from_be_bytes([
                message[at] & !POINTER,
                *message.get(at + 1)?,
            ]));
        }
        let label = message.get(at + 1..at + 1 + usize::from(message[at]))?;
        at += 1 + label.len();
        (!label.is_empty()).then_some(label)
    })
}
