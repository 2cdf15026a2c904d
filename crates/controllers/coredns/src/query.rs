//! Asks one pod which version of a file it serves.

use std::net::SocketAddr;

use zonewright_core::{Name, RecordType};
use zonewright_dns_client::{self as dns_client, Recursion};

pub struct Answer {
    pub code: String,
    /// The number in the TXT record.
    pub version: Option<u32>,
    /// The serial in the SOA of a negative answer.
    pub serial: Option<u32>,
}

/// Asks for the TXT record of a name below `domain` that has never been asked for, so that no cache
/// can answer.
pub async fn ask(server: SocketAddr, domain: &str) -> std::io::Result<Answer> {
    let name = Name::from_stored(&format!("{:x}.{domain}", fastrand::u64(..)));
    let answer = dns_client::ask(server, &name, RecordType::Txt, Recursion::No).await?;
    let version = answer
        .values(&name, RecordType::Txt)
        .iter()
        .find_map(|value| value.txt()?.content().parse().ok());
    Ok(Answer {
        code: answer.code,
        version,
        serial: answer.serial,
    })
}
