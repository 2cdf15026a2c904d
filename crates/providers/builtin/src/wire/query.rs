//! Reading a query.

use std::net::IpAddr;

use zonewright_core::name::{self, MAX_LABEL};

use super::{
    EDNS_DNSSEC_OK, FLAG_RESPONSE, HEADER_BYTES, MAX_NAME_BYTES, OPCODE_MASK, OPTION_SUBNET,
    POINTER, TYPE_OPT,
};

#[derive(Clone, Copy)]
pub struct Header {
    pub id: u16,
    pub flags: u16,
}

#[derive(Clone, Copy)]
pub struct Edns {
    pub version: u8,
    pub udp_bytes: u16,
    pub dnssec_ok: bool,
    pub subnet: Option<Subnet>,
}

/// The network of the client that a resolver asks for (RFC 7871).
#[derive(Clone, Copy)]
pub struct Subnet {
    pub address: IpAddr,
    pub bits: u8,
}

impl Subnet {
    /// One that is malformed counts as absent.
    fn read(option: &[u8]) -> Option<Self> {
        let (&[0, family, bits, _], prefix) = option.split_first_chunk()? else {
            return None;
        };
        let mut octets = [0; 16];
        octets.get_mut(..prefix.len())?.copy_from_slice(prefix);
        let address = match (family, bits) {
            (1, ..=32) => IpAddr::from(*octets.first_chunk::<4>()?),
            (2, ..=128) => IpAddr::from(octets),
            _ => return None,
        };
        (prefix.len() == usize::from(bits.div_ceil(8))).then_some(Self { address, bits })
    }
}

pub struct Query<'a> {
    /// Name, type and class, exactly as they were sent.
    pub question: &'a [u8],
    pub qtype: u16,
    pub class: u16,
    pub edns: Option<Edns>,
}

impl Header {
    /// Nothing for a packet that must get no reply: a runt, or a response, which could start a
    /// loop.
    pub fn read(packet: &[u8]) -> Option<Self> {
        let mut header = packet.get(..HEADER_BYTES)?;
        let id = read_u16(&mut header)?;
        let flags = read_u16(&mut header)?;
        (flags & FLAG_RESPONSE == 0).then_some(Self { id, flags })
    }

    pub fn is_standard_query(self) -> bool {
        self.flags & OPCODE_MASK == 0
    }
}

impl<'a> Query<'a> {
    /// Nothing unless the packet is well formed and asks exactly one question.
    pub fn read(packet: &'a [u8]) -> Option<Self> {
        let mut rest = packet.get(4..)?;
        let mut count = || read_u16(&mut rest).map(usize::from);
        let questions = count()?;
        let others = count()? + count()?;
        let additional = count()?;
        let start = rest;
        // No name comes before the question's, so it cannot be compressed.
        if questions != 1 || skip_name(&mut rest)? == Ending::Pointer {
            return None;
        }
        let qtype = read_u16(&mut rest)?;
        let class = read_u16(&mut rest)?;
        let question = &start[..start.len() - rest.len()];
        let mut edns = None;
        for position in 0..others + additional {
            let Some(found) = read_record(&mut rest)? else {
                continue;
            };
            // A message has at most one OPT, in its additional section.
            if position < others || edns.is_some() {
                return None;
            }
            edns = Some(found);
        }
        Some(Self {
            question,
            qtype,
            class,
            edns,
        })
    }

    /// Puts the question's name, in its canonical spelling, in `text`.
    pub fn spell_name(&self, text: &mut String) {
        text.clear();
        name::spell(super::labels(self.question, 0), text);
    }
}

#[derive(PartialEq)]
enum Ending {
    Root,
    Pointer,
}

fn skip_name(rest: &mut &[u8]) -> Option<Ending> {
    let before = rest.len();
    while before - rest.len() < MAX_NAME_BYTES {
        match *rest.split_off_first()? {
            0 => return Some(Ending::Root),
            POINTER.. => return rest.split_off_first().map(|_| Ending::Pointer),
            length if usize::from(length) > MAX_LABEL => return None,
            length => rest.split_off(..usize::from(length))?,
        };
    }
    None
}

/// Passes over one record, and gives its content if it is an OPT.
fn read_record(rest: &mut &[u8]) -> Option<Option<Edns>> {
    let is_at_root = rest.first() == Some(&0);
    skip_name(rest)?;
    let rtype = read_u16(rest)?;
    let udp_bytes = read_u16(rest)?;
    let [_, version] = read_u16(rest)?.to_be_bytes();
    let flags = read_u16(rest)?;
    let mut data = read_counted(rest)?;
    if rtype != TYPE_OPT {
        return Some(None);
    }
    let mut subnet = None;
    while version == 0 && !data.is_empty() {
        if let (OPTION_SUBNET, option) = (read_u16(&mut data)?, read_counted(&mut data)?) {
            subnet = Subnet::read(option);
        }
    }
    is_at_root.then_some(Some(Edns {
        version,
        udp_bytes,
        dnssec_ok: flags & EDNS_DNSSEC_OK != 0,
        subnet,
    }))
}

fn read_counted<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = read_u16(rest)?;
    rest.split_off(..usize::from(length))
}

fn read_u16(rest: &mut &[u8]) -> Option<u16> {
    Some(u16::from_be_bytes(rest.split_off(..2)?.try_into().ok()?))
}
