//! DNS messages, with values kept in wire form so that a type we do not know cannot fail a
//! transfer.

use hickory_proto::serialize::binary::{BinDecodable, BinDecoder};
use zonewright_core::{Name, Rdata, RecordSet, RecordType};

pub(super) const HEADER_BYTES: usize = 12;

pub(super) const TSIG: RecordType = RecordType::Other(250);
pub(super) const IXFR: RecordType = RecordType::Other(251);
pub(super) const AXFR: RecordType = RecordType::Other(252);
pub(super) const ANY: RecordType = RecordType::Other(255);

const OPCODE_UPDATE: u8 = 5 << 3;
const IS_RESPONSE: u8 = 0x80;
const IS_AUTHORITATIVE: u8 = 0x04;
/// A compression pointer to the name that follows the header.
const POINTER_TO_QUESTION: [u8; 2] = [0xc0, HEADER_BYTES as u8];

#[derive(Clone, Copy)]
pub(super) enum Class {
    In = 1,
    None = 254,
    Any = 255,
}

/// Where a section's count is in the header. An update calls the first two prerequisites and
/// updates.
#[derive(Clone, Copy)]
pub(super) enum Section {
    Answer = 6,
    Authority = 8,
    Additional = 10,
}

/// A message being written. Its sections must be filled in order.
#[derive(Clone)]
pub(super) struct Request {
    pub bytes: Vec<u8>,
    subject: Name,
}

impl Request {
    pub fn query(name: &Name, rtype: RecordType) -> Self {
        let mut bytes = vec![0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0];
        bytes[..2].copy_from_slice(&fastrand::u16(..).to_be_bytes());
        name.write_wire(&mut bytes);
        bytes.extend(rtype.code().to_be_bytes());
        bytes.extend((Class::In as u16).to_be_bytes());
        Self {
            bytes,
            subject: name.clone(),
        }
    }

    pub fn update(apex: &Name) -> Self {
        let mut request = Self::query(apex, RecordType::Soa);
        request.bytes[2] = OPCODE_UPDATE;
        request
    }

    pub fn id(&self) -> u16 {
        u16::from_be_bytes([self.bytes[0], self.bytes[1]])
    }

    /// Adds a record without TTL or value, whose class gives it its meaning.
    pub fn push_bare(&mut self, section: Section, name: &Name, rtype: RecordType, class: Class) {
        self.push_owner(name);
        push_body(&mut self.bytes, section, rtype, class, 0, &[]);
    }

    /// Adds one record for each value.
    pub fn push_values(&mut self, section: Section, set: &RecordSet, class: Class, ttl: u32) {
        for value in set.values.iter() {
            let mut data = Vec::new();
            value.write_wire(&mut data);
            self.push_owner(&set.name);
            push_body(&mut self.bytes, section, set.rtype, class, ttl, &data);
        }
    }

    fn push_owner(&mut self, name: &Name) {
        let Some(labels) = name.relative_to(&self.subject) else {
            return name.write_wire(&mut self.bytes);
        };
        Name::from_stored(labels).write_wire(&mut self.bytes);
        self.bytes.pop();
        self.bytes.extend(POINTER_TO_QUESTION);
    }
}

/// Finishes a record whose owner has been written, and counts it.
pub(super) fn push_body(
    bytes: &mut Vec<u8>,
    section: Section,
    rtype: RecordType,
    class: Class,
    ttl: u32,
    data: &[u8],
) {
    bytes.extend(rtype.code().to_be_bytes());
    bytes.extend((class as u16).to_be_bytes());
    bytes.extend(ttl.to_be_bytes());
    bytes.extend((data.len() as u16).to_be_bytes());
    bytes.extend(data);
    adjust_count(bytes, section, 1);
}

pub(super) fn adjust_count(message: &mut [u8], section: Section, by: i16) {
    let at = section as usize;
    let count = u16::from_be_bytes([message[at], message[at + 1]]).wrapping_add_signed(by);
    message[at..at + 2].copy_from_slice(&count.to_be_bytes());
}

pub(super) struct Response {
    pub id: u16,
    pub code: u8,
    pub is_authoritative: bool,
    /// One set for each record.
    pub answers: Vec<RecordSet>,
    pub authority: Vec<RecordSet>,
    pub additional: Vec<RecordSet>,
    pub signature: Option<Signature>,
}

/// A TSIG record.
pub(super) struct Signature {
    /// Where the record starts in its message.
    pub offset: usize,
    pub time: u64,
    pub fudge: u16,
    pub mac: Vec<u8>,
    /// The id that was signed. A server that forwards an update gives it another.
    pub original_id: u16,
    pub error: u16,
    pub other: Vec<u8>,
}

impl Response {
    pub fn parse(message: &[u8]) -> Option<Self> {
        let mut reader = Reader(BinDecoder::new(message));
        let id = reader.u16()?;
        let [flags, code] = reader.u16()?.to_be_bytes();
        let [questions, answers, authority, extras] =
            [reader.u16()?, reader.u16()?, reader.u16()?, reader.u16()?];
        for _ in 0..questions {
            reader.name().zip(reader.bytes(4))?;
        }
        let answers = (0..answers)
            .map(|_| reader.record())
            .collect::<Option<_>>()?;
        let authority = (0..authority)
            .map(|_| reader.record())
            .collect::<Option<_>>()?;
        let mut signature = None;
        let mut additional = Vec::new();
        for _ in 0..extras {
            let offset = reader.0.index();
            let head = reader.head()?;
            // Only a signature that comes last covers the message.
            signature = None;
            match head {
                (_, TSIG, ..) => signature = Some(reader.signature(offset)?),
                head => additional.push(reader.value(head)?),
            }
        }
        let is_authoritative = flags & IS_AUTHORITATIVE != 0;
        (flags & IS_RESPONSE != 0).then_some(Self {
            id,
            code: code & 0x0f,
            is_authoritative,
            answers,
            authority,
            additional,
            signature,
        })
    }
}

/// The serial, if the set is an SOA.
pub(super) fn serial(set: &RecordSet) -> Option<u32> {
    set.values
        .first()
        .filter(|_| set.rtype == RecordType::Soa)?
        .fields()
        .get(2)?
        .number()
}

struct Reader<'a>(BinDecoder<'a>);

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        Some(self.0.read_slice(count).ok()?.unverified())
    }

    fn u16(&mut self) -> Option<u16> {
        Some(self.0.read_u16().ok()?.unverified())
    }

    fn counted(&mut self) -> Option<&'a [u8]> {
        let count = self.u16()?;
        self.bytes(count.into())
    }

    fn name(&mut self) -> Option<Name> {
        Some(Name::from_labels(
            hickory_proto::rr::Name::read(&mut self.0).ok()?.iter(),
        ))
    }

    /// The owner, the type, the TTL and where the value ends.
    fn head(&mut self) -> Option<(Name, RecordType, u32, usize)> {
        let name = self.name()?;
        let rtype = RecordType::from_code(self.u16()?);
        let _class = self.u16()?;
        let ttl = self.0.read_u32().ok()?.unverified();
        let length = self.u16()?;
        Some((name, rtype, ttl, self.0.index() + usize::from(length)))
    }

    fn rest(&mut self, end: usize) -> Option<&'a [u8]> {
        self.bytes(end.checked_sub(self.0.index())?)
    }

    fn record(&mut self) -> Option<RecordSet> {
        let head = self.head()?;
        self.value(head)
    }

    /// The rest of a record whose head has been read.
    fn value(
        &mut self,
        (name, rtype, ttl, end): (Name, RecordType, u32, usize),
    ) -> Option<RecordSet> {
        // What comes before the names that a server may compress, and how many of those there are.
        let (fixed_bytes, strings, names) = match rtype {
            RecordType::Ns | RecordType::Cname | RecordType::Ptr | RecordType::Dname => (0, 0, 1),
            RecordType::Soa => (0, 0, 2),
            RecordType::Mx => (2, 0, 1),
            RecordType::Srv => (6, 0, 1),
            RecordType::Naptr => (4, 3, 1),
            _ => (0, 0, 0),
        };
        let start = self.0.index();
        self.bytes(fixed_bytes)?;
        for _ in 0..strings {
            self.0.read_character_data().ok()?.unverified();
        }
        let mut data = self.0.slice_from(start).ok()?.to_vec();
        for _ in 0..names {
            self.name()?.write_wire(&mut data);
        }
        data.extend(self.rest(end)?);
        Some(RecordSet::new(
            name,
            rtype,
            ttl,
            [Rdata::from_wire(rtype, &data)],
        ))
    }

    /// The rest of the TSIG record that starts at `offset`.
    fn signature(&mut self, offset: usize) -> Option<Signature> {
        let _algorithm = self.name()?;
        let time = self
            .bytes(6)?
            .iter()
            .fold(0, |time, byte| time << 8 | u64::from(*byte));
        let fudge = self.u16()?;
        let mac = self.counted()?.to_vec();
        let original_id = self.u16()?;
        Some(Signature {
            offset,
            time,
            fudge,
            mac,
            original_id,
            error: self.u16()?,
            other: self.counted()?.to_vec(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer() -> (Vec<u8>, RecordSet) {
        let name = Name::from_stored("a.example.com");
        let set = RecordSet::new(
            name.clone(),
            RecordType::Mx,
            60,
            [Rdata::from_stored(RecordType::Mx, "1 mx.example")],
        );
        let mut message = Request::query(&name, RecordType::Mx);
        message.push_values(Section::Answer, &set, Class::In, 60);
        message.bytes[2] = IS_RESPONSE;
        (message.bytes, set)
    }

    #[test]
    fn a_message_that_is_cut_short_does_not_parse() {
        let (message, set) = answer();
        assert_eq!(Response::parse(&message).unwrap().answers, [set]);
        assert!((0..message.len()).all(|length| Response::parse(&message[..length]).is_none()));
    }

    #[test]
    fn damaged_messages_parse_to_no_more_than_they_hold() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let (mut message, _) = answer();
            let at = random.usize(..message.len());
            message[at] = random.u8(..);
            assert!(Response::parse(&message).is_none_or(|response| response.answers.len() <= 1));
        }
    }
}
