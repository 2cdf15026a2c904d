//! Asks one pod one question.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use hickory_proto::op::{Message, Query, ResponseCode};
use hickory_proto::rr::{Name, RData, RecordType};
use tokio::net::UdpSocket;

const TIMEOUT: Duration = Duration::from_secs(1);

pub struct Answer {
    pub code: ResponseCode,
    /// The number in the TXT record.
    pub version: Option<u32>,
    /// The serial in the SOA of a negative answer.
    pub serial: Option<u32>,
}

/// Asks for the TXT record of a name below `domain` that has never been asked for, so that no cache can answer.
pub async fn ask(server: SocketAddr, domain: &str) -> io::Result<Answer> {
    let name = Name::from_ascii(format!("{:x}.{domain}.", fastrand::u64(..))).map_err(io::Error::other)?;
    let mut question = Message::query();
    question.add_query(Query::query(name, RecordType::TXT));
    let any: IpAddr = if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(server).await?;
    socket.send(&question.to_vec().map_err(io::Error::other)?).await?;
    let mut buffer = [0; 1500];
    let length = tokio::time::timeout(TIMEOUT, socket.recv(&mut buffer)).await??;
    let reply = Message::from_vec(&buffer[..length]).map_err(io::Error::other)?;
    if reply.metadata.id != question.metadata.id {
        return Err(io::Error::other("the reply was to another question"));
    }
    let version = reply.answers.iter().find_map(|record| match &record.data {
        RData::TXT(text) => text.to_string().parse().ok(),
        _ => None,
    });
    let serial = reply.authorities.iter().find_map(|record| match &record.data {
        RData::SOA(soa) => Some(soa.serial),
        _ => None,
    });
    Ok(Answer { code: reply.metadata.response_code, version, serial })
}
