//! The addresses of origins. The operator looks them up itself: no other form works with every
//! implementation, and only so can it check where a name leads.

use std::collections::{BTreeSet, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use zonewright_api::condition::ConditionUpdate;
use zonewright_core::{Name, Reason, RecordType, is_global};
use zonewright_http::Egress;

use crate::resolver;
use crate::spec::Host;

const SHORTEST_TTL: Duration = Duration::from_secs(5);
const LONGEST_TTL: Duration = Duration::from_secs(300);
/// A Service's address may pass to another namespace, so a private address is checked this often.
const RECHECK_PRIVATE: Duration = Duration::from_secs(10);
/// Of each family.
const MOST_ADDRESSES: usize = 32;

#[derive(Clone)]
struct Lookup {
    /// For IPv4 and IPv6.
    found: [Result<Vec<IpAddr>, String>; 2],
    expires: Instant,
}

pub struct Resolved {
    /// Those that requests may be sent to.
    pub addresses: BTreeSet<IpAddr>,
    pub fault: Option<ConditionUpdate>,
    /// When to resolve it again.
    pub lasts: Option<Duration>,
}

#[derive(Default)]
pub struct Origins(Mutex<HashMap<Name, Lookup>>);

impl Origins {
    /// `last` are the addresses in use, which outlive a failed look-up.
    pub async fn resolve(
        &self,
        host: &Host,
        last: &[IpAddr],
        server: Option<SocketAddr>,
        egress: &Egress,
    ) -> Resolved {
        let name = match host {
            Host::Address(address) => {
                return screen(
                    Resolved {
                        addresses: [*address].into(),
                        fault: None,
                        lasts: None,
                    },
                    egress,
                );
            }
            Host::Name(name) => name,
        };
        let Lookup { found, expires } = self.look_up(name, server).await;
        let (addresses, failure) = settle(&found, last);
        let fate = if addresses.is_empty() {
            ""
        } else {
            ", so its last addresses stay"
        };
        let fault = failure.map(|why| {
            ConditionUpdate::no(
                Reason::Pending,
                format!("the origin {name} cannot be looked up{fate}: {why}"),
            )
        });
        screen(
            Resolved {
                addresses,
                fault,
                lasts: Some(expires.saturating_duration_since(Instant::now())),
            },
            egress,
        )
    }

    async fn look_up(&self, name: &Name, server: Option<SocketAddr>) -> Lookup {
        let known = self
            .0
            .lock()
            .get(name)
            .filter(|known| known.expires > Instant::now())
            .cloned();
        if let Some(known) = known {
            return known;
        }
        // A pod's search path would complete a Service's name, and the resolver does not.
        let whole = if name.as_str().ends_with(".svc") {
            Name::from_stored(&format!("{name}.cluster.local"))
        } else {
            name.clone()
        };
        let replies = tokio::join!(
            resolver::ask(server, &whole, RecordType::A),
            resolver::ask(server, &whole, RecordType::Aaaa)
        );
        let replies = <[_; 2]>::from(replies);
        let ttl = replies
            .iter()
            .flatten()
            .filter_map(|reply| reply.ttl)
            .min()
            .unwrap_or(0);
        let found = replies.map(|reply| match reply {
            Ok(reply) if reply.is_definite => Ok(BTreeSet::from_iter(reply.addresses())
                .into_iter()
                .take(MOST_ADDRESSES)
                .collect()),
            Ok(reply) => Err(format!("the resolver answers {}", reply.code)),
            Err(error) => Err(format!("the resolver cannot be asked: {error}")),
        });
        let now = Instant::now();
        let lookup = Lookup {
            found,
            expires: now + Duration::from_secs(ttl.into()).clamp(SHORTEST_TTL, LONGEST_TTL),
        };
        let mut all = self.0.lock();
        if all.len() == all.capacity() {
            all.retain(|_, known| known.expires > now);
        }
        all.insert(name.clone(), lookup.clone());
        lookup
    }
}

/// The addresses to use, and why none was found. A family whose look-up failed keeps its last ones.
fn settle(
    found: &[Result<Vec<IpAddr>, String>; 2],
    last: &[IpAddr],
) -> (BTreeSet<IpAddr>, Option<String>) {
    let mut addresses: BTreeSet<_> = found.iter().flatten().flatten().copied().collect();
    if addresses.is_empty() {
        let why = found
            .iter()
            .find_map(|family| family.clone().err())
            .unwrap_or_else(|| "it has no address".into());
        return (last.iter().copied().collect(), Some(why));
    }
    addresses.extend(
        last.iter()
            .filter(|address| found[usize::from(address.is_ipv6())].is_err()),
    );
    (addresses, None)
}

/// Takes out the addresses that the tenant may not reach, and those that no EndpointSlice takes.
fn screen(mut resolved: Resolved, egress: &Egress) -> Resolved {
    if resolved
        .addresses
        .iter()
        .any(|address| !is_global(*address))
    {
        resolved.lasts = Some(
            resolved
                .lasts
                .unwrap_or(RECHECK_PRIVATE)
                .min(RECHECK_PRIVATE),
        );
    }
    resolved.addresses.retain(|address| {
        let is_unroutable = zonewright_http::is_local(*address) || address.is_multicast();
        let refusal = match is_unroutable {
            true => Some(format!(
                "{address} is a loopback, link-local or multicast address"
            )),
            false => egress.check(*address).err().map(|error| error.to_string()),
        };
        let Some(why) = refusal else { return true };
        resolved.fault = Some(ConditionUpdate::no(
            Reason::NotAllowed,
            format!("an origin's address is left out: {why}"),
        ));
        false
    });
    resolved
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(texts: &[&str]) -> Vec<IpAddr> {
        texts.iter().map(|text| text.parse().unwrap()).collect()
    }

    #[test]
    fn a_family_that_fails_keeps_its_last_addresses() {
        let last = addresses(&["192.0.2.1", "2001:db8::1"]);
        let new = || Ok(addresses(&["192.0.2.2"]));
        let kept = |found| Vec::from_iter(settle(&found, &last).0);
        assert_eq!(kept([new(), Ok(Vec::new())]), addresses(&["192.0.2.2"]));
        assert_eq!(
            kept([new(), Err("down".into())]),
            addresses(&["192.0.2.2", "2001:db8::1"])
        );
        assert_eq!(kept([Ok(Vec::new()), Ok(Vec::new())]), last);
    }

    #[test]
    fn a_tenant_reaches_only_global_addresses_and_its_own() {
        let own: IpAddr = "10.0.0.1".parse().unwrap();
        let egress = Egress::of_tenant(
            [],
            "shop",
            std::sync::Arc::new(move |_: &str, address| address == own),
        );
        let all = addresses(&[
            "10.0.0.1",
            "10.0.0.2",
            "127.0.0.1",
            "169.254.0.1",
            "192.0.2.1",
        ]);
        let resolved = screen(
            Resolved {
                addresses: all.into_iter().collect(),
                fault: None,
                lasts: None,
            },
            &egress,
        );
        assert_eq!(
            Vec::from_iter(resolved.addresses),
            addresses(&["10.0.0.1", "192.0.2.1"])
        );
        assert_eq!(
            (resolved.fault.is_some(), resolved.lasts),
            (true, Some(RECHECK_PRIVATE))
        );
    }
}
