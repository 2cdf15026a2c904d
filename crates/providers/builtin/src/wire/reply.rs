//! Writing a reply, with compression and truncation.

use std::net::IpAddr;

use smallvec::SmallVec;
use zonewright_core::{RecordType, name};

use super::{
    CLASS_IN, EDNS_DNSSEC_OK, Edns, FLAG_RESPONSE, HEADER_BYTES, Header, MAX_UDP_BYTES,
    OPCODE_MASK, OPTION_SUBNET, POINTER, Query, Rcode, Subnet, TYPE_OPT, labels,
};
use crate::store::Record;

const FLAG_AUTHORITATIVE: u16 = 0x0400;
const FLAG_TRUNCATED: u16 = 0x0200;
const FLAG_RECURSION_DESIRED: u16 = 0x0100;
const FLAG_CHECKING_DISABLED: u16 = 0x0010;
const OPT_BYTES: usize = 11;
const MAX_SUBNET_BYTES: usize = 24;
const POINTER_REACH: usize = 0x4000;
const REMEMBERED_SUFFIXES: usize = 64;

/// Records are added in this order.
#[derive(Clone, Copy)]
pub enum Section {
    Answer,
    Authority,
    Additional,
}

/// The rest of a name, from some label on, that a later name can point at.
#[derive(Clone, Copy)]
struct Suffix {
    at: u16,
    /// Its uncompressed size, which rules out most candidates cheaply.
    bytes: u16,
}

pub struct Reply<'a> {
    out: &'a mut Vec<u8>,
    flags: u16,
    edns: Option<Edns>,
    /// The client subnet to repeat, and for how many of its bits the answer holds.
    scope: Option<(Subnet, u8)>,
    limit: usize,
    question_end: usize,
    counts: [u16; 3],
    suffixes: SmallVec<[Suffix; REMEMBERED_SUFFIXES]>,
}

impl<'a> Reply<'a> {
    /// Starts a reply of at most `limit` bytes in `out`.
    pub fn new(out: &'a mut Vec<u8>, header: Header, query: Option<&Query>, limit: usize) -> Self {
        out.clear();
        out.extend_from_slice(&header.id.to_be_bytes());
        out.resize(HEADER_BYTES, 0);
        out.extend_from_slice(query.map_or(&[], |query| query.question));
        let edns = query.and_then(|query| query.edns);
        let mut reply = Self {
            flags: FLAG_RESPONSE
                | header.flags & (OPCODE_MASK | FLAG_RECURSION_DESIRED | FLAG_CHECKING_DISABLED),
            edns,
            scope: None,
            limit: limit
                - edns.map_or(0, |edns| {
                    OPT_BYTES + edns.subnet.map_or(0, |_| MAX_SUBNET_BYTES)
                }),
            question_end: out.len(),
            counts: [0; 3],
            suffixes: SmallVec::new(),
            out,
        };
        if query.is_some() {
            let name_end = reply.question_end - 4;
            reply.remember(HEADER_BYTES, name_end - 1, name_end);
        }
        reply
    }

    pub fn echo_subnet(&mut self, subnet: Subnet, scope: u8) {
        self.scope = Some((subnet, scope));
    }

    pub fn set_authoritative(&mut self) {
        self.flags |= FLAG_AUTHORITATIVE;
    }

    /// Adds records that the client needs, with TTLs of at most `max_ttl`. If they do not fit, the
    /// reply is truncated.
    pub fn add(&mut self, section: Section, owner: &str, records: &[Record], max_ttl: u32) {
        if !self.add_if_room(section, owner, records, max_ttl) {
            self.flags |= FLAG_TRUNCATED;
        }
    }

    /// Adds all of the records or none.
    pub fn add_if_room(
        &mut self,
        section: Section,
        owner: &str,
        records: &[Record],
        max_ttl: u32,
    ) -> bool {
        if self.flags & FLAG_TRUNCATED != 0 {
            return false;
        }
        let length = self.out.len();
        let suffixes = self.suffixes.len();
        for record in records {
            self.write_record(
                owner,
                record.rtype,
                record.ttl.min(max_ttl),
                |reply| match record.value.target() {
                    // RFC 3597 allows compression only in the types of RFC 1035.
                    Some(target) if record.rtype != RecordType::Dname => {
                        reply.write_name(target.as_str())
                    }
                    _ => record.value.write_wire(reply.out),
                },
            );
            if self.out.len() > self.limit {
                self.out.truncate(length);
                self.suffixes.truncate(suffixes);
                return false;
            }
        }
        self.counts[section as usize] += records.len() as u16;
        true
    }

    /// Adds the CNAME that a DNAME implies.
    pub fn add_cname(&mut self, owner: &str, ttl: u32, target: &str) {
        if self.flags & FLAG_TRUNCATED == 0 {
            self.write_record(owner, RecordType::Cname, ttl, |reply| {
                reply.write_name(target)
            });
            self.counts[Section::Answer as usize] += 1;
        }
        if self.out.len() > self.limit {
            self.flags |= FLAG_TRUNCATED;
        }
    }

    pub fn finish(mut self, rcode: Rcode) {
        if rcode == Rcode::ServFail {
            self.flags &= !(FLAG_AUTHORITATIVE | FLAG_TRUNCATED);
        }
        // Half an answer is of no use, and a careless client might cache it.
        if rcode == Rcode::ServFail || self.flags & FLAG_TRUNCATED != 0 {
            self.out.truncate(self.question_end);
            self.counts = [0; 3];
        }
        if let Some(edns) = self.edns {
            self.out.push(0);
            let flags = if edns.dnssec_ok { EDNS_DNSSEC_OK } else { 0 };
            self.write_u16s([TYPE_OPT, MAX_UDP_BYTES, (rcode as u16 >> 4) << 8, flags]);
            self.write_options();
            self.counts[Section::Additional as usize] += 1;
        }
        let [answers, authority, additional] = self.counts;
        let questions = u16::from(self.question_end > HEADER_BYTES);
        let words = [
            self.flags | rcode as u16 & 0xf,
            questions,
            answers,
            authority,
            additional,
        ];
        for (slot, word) in self.out[2..HEADER_BYTES].chunks_exact_mut(2).zip(words) {
            slot.copy_from_slice(&word.to_be_bytes());
        }
    }

    fn write_options(&mut self) {
        let Some((Subnet { address, bits }, scope)) = self.scope else {
            return self.write_u16s([0]);
        };
        let (family, octets) = match address {
            IpAddr::V4(address) => (1, (u128::from(address.to_bits()) << 96).to_be_bytes()),
            IpAddr::V6(address) => (2, address.octets()),
        };
        let length = u16::from(bits.div_ceil(8));
        self.write_u16s([
            8 + length,
            OPTION_SUBNET,
            4 + length,
            family,
            u16::from_be_bytes([bits, scope]),
        ]);
        self.out.extend_from_slice(&octets[..length.into()]);
    }

    fn write_record(
        &mut self,
        owner: &str,
        rtype: RecordType,
        ttl: u32,
        write_value: impl FnOnce(&mut Self),
    ) {
        self.write_name(owner);
        self.write_u16s([rtype.code(), CLASS_IN, (ttl >> 16) as u16, ttl as u16, 0]);
        let start = self.out.len();
        write_value(self);
        let length = (self.out.len() - start) as u16;
        self.out[start - 2..start].copy_from_slice(&length.to_be_bytes());
    }

    fn write_u16s<const N: usize>(&mut self, words: [u16; N]) {
        self.out
            .extend_from_slice(words.map(u16::to_be_bytes).as_flattened());
    }

    /// Writes the name in full, then swaps its longest known suffix for a pointer.
    fn write_name(&mut self, text: &str) {
        let start = self.out.len();
        name::write_wire(text, self.out);
        let mut at = start;
        let end = self.out.len();
        while self.out[at] != 0 {
            if let Some(earlier) = self.earlier_copy(at) {
                self.out.truncate(at);
                self.write_u16s([u16::from(POINTER) << 8 | earlier]);
                break;
            }
            at += 1 + usize::from(self.out[at]);
        }
        self.remember(start, at, end);
    }

    fn earlier_copy(&self, at: usize) -> Option<u16> {
        let same_size = self
            .suffixes
            .iter()
            .filter(|suffix| usize::from(suffix.bytes) == self.out.len() - at);
        same_size.map(|suffix| suffix.at).find(|earlier| {
            labels(self.out, usize::from(*earlier))
                .zip(labels(self.out, at))
                .all(|(a, b)| a.eq_ignore_ascii_case(b))
        })
    }

    /// Notes the labels from `at` to `labels_end` of a name that would run to `name_end`
    /// uncompressed.
    fn remember(&mut self, mut at: usize, labels_end: usize, name_end: usize) {
        while at < labels_end.min(POINTER_REACH) && self.suffixes.len() < REMEMBERED_SUFFIXES {
            self.suffixes.push(Suffix {
                at: at as u16,
                bytes: (name_end - at) as u16,
            });
            at += 1 + usize::from(self.out[at]);
        }
    }
}
