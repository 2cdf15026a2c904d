//! Look-ups through `--resolver`, or else the system's.

use std::io;
use std::net::{IpAddr, SocketAddr};

use zonewright_core::{Name, RecordType};
use zonewright_dns_client::{self as dns_client, Answer, Recursion};

pub async fn ask(
    resolver: Option<SocketAddr>,
    name: &Name,
    rtype: RecordType,
) -> io::Result<Answer> {
    dns_client::ask(
        resolver.map_or_else(dns_client::system_resolver, Ok)?,
        name,
        rtype,
        Recursion::Yes,
    )
    .await
}

pub async fn addresses(resolver: Option<SocketAddr>, host: String) -> io::Result<Vec<IpAddr>> {
    let name = Name::parse(&host).map_err(io::Error::other)?;
    match tokio::join!(
        ask(resolver, &name, RecordType::A),
        ask(resolver, &name, RecordType::Aaaa)
    ) {
        (Err(error), Err(_)) => Err(error),
        (four, six) => Ok(four
            .iter()
            .chain(&six)
            .flat_map(Answer::addresses)
            .collect()),
    }
}
