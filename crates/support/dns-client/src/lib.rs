//! One uncached question to one DNS server.

use std::io::{Error, ErrorKind, Result};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use hickory_proto::op::{Edns, Message, MessageType, OpCode, Query, ResponseCode};
use hickory_proto::rr::{self, Record};
use hickory_proto::serialize::binary::{BinDecodable, BinEncodable, BinEncoder, NameEncoding};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};
use zonewright_core::{Name, Rdata, RecordType, Values};
use zonewright_retry::within;

const DEADLINE: Duration = Duration::from_millis(1500);
const UDP_PAYLOAD: u16 = 1232;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recursion {
    Yes,
    No,
}

#[derive(Debug)]
pub struct Answer {
    /// The response code, for messages.
    pub code: String,
    /// NOERROR or NXDOMAIN: what it lacks does not exist.
    pub is_definite: bool,
    pub is_authoritative: bool,
    pub is_referral: bool,
    /// The owner of the SOA that came with a negative answer.
    pub zone: Option<Name>,
    /// The lowest in the answer section.
    pub ttl: Option<u32>,
    /// The serial of that SOA.
    pub serial: Option<u32>,
    /// The answer section; of a referral, the delegation and its glue.
    pub records: Vec<(Name, RecordType, Rdata)>,
}

impl Answer {
    pub fn values(&self, name: &Name, rtype: RecordType) -> Values {
        self.records
            .iter()
            .filter(|record| record.0 == *name && record.1 == rtype)
            .map(|record| record.2.clone())
            .collect()
    }

    /// Every address given, at the end of a CNAME chain too.
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.records
            .iter()
            .filter(|_| !self.is_referral)
            .filter_map(|(_, _, value)| value.address())
    }
}

/// The first resolver of the system's configuration.
pub fn system_resolver() -> Result<SocketAddr> {
    let (config, _) = hickory_resolver::system_conf::read_system_conf().map_err(Error::other)?;
    let first = config
        .name_servers()
        .first()
        .map(|server| SocketAddr::new(server.ip, 53));
    first.ok_or_else(|| Error::other("the system names none"))
}

/// Asks over UDP, twice if need be, and over TCP if the answer is cut short.
pub async fn ask(
    server: SocketAddr,
    name: &Name,
    rtype: RecordType,
    recursion: Recursion,
) -> Result<Answer> {
    let mut wire_name = Vec::new();
    name.write_wire(&mut wire_name);
    let mut question = Message::new(fastrand::u16(..), MessageType::Query, OpCode::Query);
    question.metadata.recursion_desired = recursion == Recursion::Yes;
    question.add_query(Query::query(
        rr::Name::from_bytes(&wire_name).map_err(Error::other)?,
        rtype.code().into(),
    ));
    question
        .edns
        .get_or_insert_with(Edns::new)
        .set_max_payload(UDP_PAYLOAD);

    let mut reply = match within(DEADLINE, over_udp(server, &question)).await {
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            within(DEADLINE, over_udp(server, &question)).await?
        }
        reply => reply?,
    };
    if reply.metadata.truncation {
        reply = within(2 * DEADLINE, over_tcp(server, &question)).await?;
    }
    Ok(read(&reply))
}

fn reply_to(question: &Message, bytes: &[u8]) -> Option<Message> {
    Message::from_vec(bytes).ok().filter(|reply| {
        let matches_question = reply.queries == question.queries
            || (reply.queries.is_empty() && reply.answers.is_empty());
        reply.metadata.id == question.metadata.id
            && reply.metadata.message_type == MessageType::Response
            && matches_question
    })
}

async fn over_udp(server: SocketAddr, question: &Message) -> Result<Message> {
    let any: IpAddr = if server.is_ipv4() {
        Ipv4Addr::UNSPECIFIED.into()
    } else {
        Ipv6Addr::UNSPECIFIED.into()
    };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(server).await?;
    socket
        .send(&question.to_vec().map_err(Error::other)?)
        .await?;
    let mut buffer = vec![0; 4096];
    loop {
        let length = socket.recv(&mut buffer).await?;
        if let Some(reply) = reply_to(question, &buffer[..length]) {
            return Ok(reply);
        }
    }
}

async fn over_tcp(server: SocketAddr, question: &Message) -> Result<Message> {
    let bytes = question.to_vec().map_err(Error::other)?;
    let mut stream = TcpStream::connect(server).await?;
    stream
        .write_all(&[&(bytes.len() as u16).to_be_bytes(), &bytes[..]].concat())
        .await?;
    let mut buffer = vec![0; usize::from(stream.read_u16().await?)];
    stream.read_exact(&mut buffer).await?;
    reply_to(question, &buffer).ok_or_else(|| Error::other("the answer is not to our question"))
}

fn read(reply: &Message) -> Answer {
    let code = reply.metadata.response_code;
    let in_authority = |rtype| {
        reply
            .authorities
            .iter()
            .find(|record| record.record_type() == rtype)
    };
    let is_referral = reply.answers.is_empty()
        && !reply.metadata.authoritative
        && in_authority(rr::RecordType::NS).is_some();
    let referred = reply
        .authorities
        .iter()
        .chain(&reply.additionals)
        .filter(|_| is_referral);
    Answer {
        code: format!("{code:?}").to_uppercase(),
        is_definite: matches!(code, ResponseCode::NoError | ResponseCode::NXDomain),
        is_authoritative: reply.metadata.authoritative,
        is_referral,
        ttl: reply.answers.iter().map(|record| record.ttl).min(),
        zone: in_authority(rr::RecordType::SOA).map(|record| Name::from_labels(record.name.iter())),
        serial: in_authority(rr::RecordType::SOA)
            .and_then(convert)
            .and_then(|(.., soa)| soa.fields().get(2)?.number()),
        records: reply
            .answers
            .iter()
            .chain(referred)
            .filter_map(convert)
            .collect(),
    }
}

fn convert(record: &Record) -> Option<(Name, RecordType, Rdata)> {
    let rtype = RecordType::from_code(record.record_type().into());
    let mut wire = Vec::new();
    let mut encoder = BinEncoder::new(&mut wire);
    encoder.set_name_encoding(NameEncoding::Uncompressed);
    record.data.emit(&mut encoder).ok()?;
    Some((
        Name::from_labels(record.name.iter()),
        rtype,
        Rdata::from_wire(rtype, &wire),
    ))
}
