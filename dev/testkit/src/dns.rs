//! Asks a name server.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

pub use hickory_proto::op::ResponseCode;
use hickory_proto::op::{Edns, Message, Query};
use hickory_proto::rr::{Name, RData, Record, RecordType};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};

use crate::{eventually, eventually_eq};

const TIMEOUT: Duration = Duration::from_secs(2);

/// The values of type `kind` in the answer, sorted. TXT strings are joined and not quoted.
///
/// Waits for a server that is silent, so an empty list always is an answer.
pub async fn answers(server: SocketAddr, name: &str, kind: &str) -> Vec<String> {
    let reply = eventually(&format!("{server} answers {name} {kind}"), || {
        query(server, name, kind)
    })
    .await;
    let wanted = record_type(kind);
    let mut values: Vec<_> = reply
        .answers
        .iter()
        .filter(|record| record.record_type() == wanted)
        .map(value)
        .collect();
    values.sort();
    values
}

/// Waits until [`answers`] gives `expected`.
pub async fn wait_for(server: SocketAddr, name: &str, kind: &str, expected: &[&str]) {
    eventually_eq(
        &format!("the answer to {name} {kind}"),
        || answers(server, name, kind),
        expected,
    )
    .await;
}

/// One query with EDNS, over UDP, and again over TCP if the reply is truncated.
pub async fn query(server: SocketAddr, name: &str, kind: &str) -> io::Result<Message> {
    let mut question = question(name, kind);
    let mut edns = Edns::new();
    edns.set_max_payload(1232);
    question.set_edns(edns);
    let reply = over_udp(server, &question).await?;
    if reply.metadata.truncation {
        over_tcp(server, &question).await
    } else {
        Ok(reply)
    }
}

/// A query without EDNS, to adjust and send with [`over_udp`] or [`over_tcp`].
pub fn question(name: &str, kind: &str) -> Message {
    let mut name =
        Name::from_ascii(name).unwrap_or_else(|error| panic!("{name} is not a name: {error}"));
    name.set_fqdn(true);
    let mut message = Message::query();
    message.add_query(Query::query(name, record_type(kind)));
    message
}

pub async fn over_udp(server: SocketAddr, question: &Message) -> io::Result<Message> {
    let socket = UdpSocket::bind(if server.is_ipv4() {
        "127.0.0.1:0"
    } else {
        "[::1]:0"
    })
    .await?;
    socket.connect(server).await?;
    socket
        .send(&question.to_vec().map_err(io::Error::other)?)
        .await?;
    let mut reply = vec![0; usize::from(u16::MAX)];
    let length = tokio::time::timeout(TIMEOUT, socket.recv(&mut reply)).await??;
    Message::from_vec(&reply[..length]).map_err(io::Error::other)
}

pub async fn over_tcp(server: SocketAddr, question: &Message) -> io::Result<Message> {
    let bytes = question.to_vec().map_err(io::Error::other)?;
    let length = u16::try_from(bytes.len()).map_err(io::Error::other)?;
    let exchange = async {
        let mut stream = TcpStream::connect(server).await?;
        stream
            .write_all(&[&length.to_be_bytes()[..], &bytes].concat())
            .await?;
        let mut reply = vec![0; usize::from(stream.read_u16().await?)];
        stream.read_exact(&mut reply).await?;
        Message::from_vec(&reply).map_err(io::Error::other)
    };
    tokio::time::timeout(TIMEOUT * 5, exchange).await?
}

/// A section of a reply as sorted lines of `name. ttl TYPE data`.
pub fn lines(records: &[Record]) -> Vec<String> {
    let line = |record: &Record| {
        format!(
            "{} {} {} {}",
            record.name.to_ascii(),
            record.ttl,
            record.record_type(),
            value(record)
        )
    };
    let mut lines: Vec<_> = records.iter().map(line).collect();
    lines.sort();
    lines
}

fn value(record: &Record) -> String {
    match &record.data {
        RData::TXT(text) => String::from_utf8_lossy(&text.txt_data.concat()).into_owned(),
        other => other.to_string(),
    }
}

/// A mnemonic such as `AAAA`, or `TYPE39`.
fn record_type(kind: &str) -> RecordType {
    let number = kind
        .strip_prefix("TYPE")
        .and_then(|number| number.parse::<u16>().ok());
    number
        .map(RecordType::from)
        .or_else(|| kind.parse().ok())
        .unwrap_or_else(|| panic!("unknown type {kind}"))
}

pub(crate) fn absolute(name: &str) -> String {
    format!("{}.", name.trim_end_matches('.'))
}

/// The longest of `zones` that holds `name`.
pub(crate) fn closest_zone<'a>(zones: &'a [String], name: &str) -> &'a str {
    let dotted = format!(".{}", absolute(name).to_lowercase());
    let holding = zones
        .iter()
        .filter(|zone| dotted.ends_with(&format!(".{zone}")));
    holding
        .max_by_key(|zone| zone.len())
        .unwrap_or_else(|| panic!("{name} is in none of {zones:?}"))
}

/// Splits `name ttl TYPE data`.
pub(crate) fn fields(line: &str) -> [&str; 4] {
    let fields: Vec<_> = line.splitn(4, ' ').collect();
    fields
        .try_into()
        .unwrap_or_else(|_| panic!("not `name ttl TYPE data`: {line}"))
}

/// Whether a record line is one of our ownership marks, or a plain one of ExternalDNS's.
pub fn is_mark(line: &str) -> bool {
    let [name, _, kind, data] = fields(line);
    kind == "TXT"
        && (data.contains("heritage=external-dns") || format!(".{name}").contains("._zw."))
}
