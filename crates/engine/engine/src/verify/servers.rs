//! Finds a zone's authoritative servers, and whether the world is sent to them.

use std::net::{IpAddr, SocketAddr};

use zonewright_core::{Mirror, Name, Rdata, RecordType, Served};
use zonewright_http::Egress;

use zonewright_dns_client::{self as dns_client, Recursion};

const DNS_PORT: u16 = 53;
/// More name servers than this are not asked.
const MOST_SERVERS: usize = 13;
/// Nor more addresses of one than this.
const MOST_ADDRESSES: usize = 8;

#[derive(Clone)]
pub struct Server {
    pub name: String,
    /// Any one of them stands for the server.
    pub addresses: Vec<SocketAddr>,
}

impl Server {
    pub fn at(address: SocketAddr) -> Self {
        Self {
            name: address.to_string(),
            addresses: vec![address],
        }
    }
}

/// The zone's own NS names, each with the addresses that the zone holds for it.
pub fn listed_in(mirror: &Mirror, apex: &Name) -> Vec<(Name, Vec<IpAddr>)> {
    let values_at = |name: &Name| {
        mirror
            .at(name.as_str())
            .iter()
            .flat_map(|set| set.values.iter().map(|value| (set.rtype, value)))
    };
    let names = values_at(apex)
        .filter(|(rtype, _)| *rtype == RecordType::Ns)
        .filter_map(|(_, value)| value.target());
    names
        .map(|name| {
            (
                name.clone(),
                values_at(name)
                    .filter_map(|(_, value)| value.address())
                    .collect(),
            )
        })
        .collect()
}

/// The listed servers, provided that a resolver is sent to one of them.
pub async fn delegated(
    apex: &Name,
    listed: Vec<(Name, Vec<IpAddr>)>,
    resolver: Option<SocketAddr>,
    egress: &Egress,
) -> Result<Vec<Server>, Served> {
    let unknown = |message: String| Served::Unknown(message.into());
    if listed.is_empty() {
        return Err(unknown(
            "the zone lists no name servers; set verify.servers, or turn verification off".into(),
        ));
    }
    let resolver = resolver
        .map_or_else(dns_client::system_resolver, Ok)
        .map_err(|error| unknown(format!("no resolver: {error}")))?;
    let look_up = async |name: &Name, rtype| {
        let answer = dns_client::ask(resolver, name, rtype, Recursion::Yes).await;
        answer.map_err(|error| unknown(format!("the resolver {resolver} cannot be asked: {error}")))
    };
    let answer = look_up(apex, RecordType::Ns).await?;
    let public = answer.values(apex, RecordType::Ns);
    if !public
        .iter()
        .filter_map(Rdata::target)
        .any(|name| listed.iter().any(|(own, _)| own == name))
    {
        let own: Vec<_> = listed.iter().map(|(name, _)| name.as_str()).collect();
        let remedy = format!(
            "point its NS records at {}, or set verify.servers",
            own.join(", ")
        );
        return Err(match public.is_empty() {
            true if !answer.is_definite => unknown(format!(
                "the resolver {resolver} answers {} for {apex}; {remedy}",
                answer.code
            )),
            true => Served::NotDelegated(format!("{apex} is not delegated; {remedy}").into()),
            false => {
                Served::NotDelegated(format!("{apex} is delegated to {public}; {remedy}").into())
            }
        });
    }
    let mut servers = Vec::new();
    for (name, mut addresses) in listed.into_iter().take(MOST_SERVERS) {
        if addresses.is_empty() {
            addresses.extend(look_up(&name, RecordType::A).await?.addresses());
            addresses.extend(look_up(&name, RecordType::Aaaa).await?.addresses());
        }
        servers.push(permitted(&name, &addresses, egress)?);
    }
    Ok(servers)
}

/// The server at those of its addresses that may be asked. It is an error if the guard leaves none.
fn permitted(name: &Name, addresses: &[IpAddr], egress: &Egress) -> Result<Server, Served> {
    let open = addresses
        .iter()
        .filter(|address| egress.check(**address).is_ok());
    let open: Vec<_> = open
        .take(MOST_ADDRESSES)
        .map(|address| SocketAddr::new(*address, DNS_PORT))
        .collect();
    match addresses
        .iter()
        .find_map(|address| egress.check(*address).err())
    {
        Some(refusal) if open.is_empty() => Err(Served::Unknown(
            format!("{name} cannot be asked: {refusal}").into(),
        )),
        _ => Ok(Server {
            name: name.to_string(),
            addresses: open,
        }),
    }
}

/// Narrows each server to one address that answers. Asking here spares a time-out for every name.
/// One that refuses a zone that `has_been_served` has lost it, and is not just slow to load it.
pub(super) async fn reachable(
    apex: &Name,
    servers: Vec<Server>,
    has_been_served: bool,
) -> Result<Vec<Server>, Served> {
    if servers.is_empty() {
        return Err(Served::Unknown("there is no server to ask".into()));
    }
    let narrow = async |server: Server| {
        let mut why = "it has no address".to_owned();
        for address in server.addresses {
            match dns_client::ask(address, apex, RecordType::Soa, Recursion::No).await {
                Ok(answer) if has_been_served && !answer.is_definite => {
                    return Err(Served::Mismatch(
                        format!("{} answers {} for {apex}", server.name, answer.code).into(),
                    ));
                }
                Ok(_) => {
                    return Ok(Server {
                        name: server.name,
                        addresses: vec![address],
                    });
                }
                Err(error) => why = error.to_string(),
            }
        }
        Err(Served::Unknown(
            format!("{} cannot be asked: {why}", server.name).into(),
        ))
    };
    futures::future::join_all(servers.into_iter().map(narrow))
        .await
        .into_iter()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenants_name_server_is_asked_only_where_the_guard_allows() {
        let name = Name::parse("ns.example.com").unwrap();
        let [local, public]: [IpAddr; 2] =
            ["127.0.0.1", "192.0.2.53"].map(|text| text.parse().unwrap());
        let asked = |addresses: &[IpAddr], egress| {
            permitted(&name, addresses, &egress).map(|server| server.addresses)
        };
        assert_eq!(
            asked(&[local, public], Egress::guarded([])),
            Ok(vec![(public, DNS_PORT).into()])
        );
        assert_eq!(
            asked(&[local], Egress::Open),
            Ok(vec![(local, DNS_PORT).into()])
        );
        let refused = asked(&[local], Egress::guarded([]));
        assert!(
            matches!(&refused, Err(Served::Unknown(why)) if why.contains("--allow-egress")),
            "{refused:?}"
        );
    }
}
