//! Where a connection made on a tenant's word may go.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use tokio::net::TcpStream;
use url::{Host, Url};
use zonewright_core::is_global;
use zonewright_retry::within;

/// How long one address of a host gets to accept a connection.
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Decides which addresses may be reached. A refusal is an [`io::ErrorKind::PermissionDenied`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Egress {
    /// For what the administrator configured.
    Open,
    /// Global addresses only, and those that are opened.
    Guarded(Guard),
}

/// Tells whether a private address is that of a namespace's own Service or Ingress.
pub type IsOwn = dyn Fn(&str, IpAddr) -> bool + Send + Sync;

/// What a tenant may reach beside the global addresses.
#[derive(Clone)]
pub struct Guard {
    allowed: Arc<[IpNet]>,
    tenant: Option<(Arc<str>, Arc<IsOwn>)>,
}

impl Guard {
    fn namespace(&self) -> Option<&str> {
        self.tenant.as_ref().map(|(namespace, _)| &**namespace)
    }
}

impl PartialEq for Guard {
    fn eq(&self, other: &Self) -> bool {
        self.allowed == other.allowed && self.namespace() == other.namespace()
    }
}

impl Eq for Guard {}

impl std::fmt::Debug for Guard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Guard")
            .field(&self.allowed)
            .field(&self.namespace())
            .finish()
    }
}

impl Egress {
    /// The guard for anybody, with the networks that an administrator has opened.
    pub fn guarded(allowed: impl IntoIterator<Item = IpNet>) -> Self {
        Self::Guarded(Guard {
            allowed: allowed.into_iter().collect(),
            tenant: None,
        })
    }

    /// The same, with the addresses of the namespace's own Services and Ingresses.
    pub fn of_tenant(
        allowed: impl IntoIterator<Item = IpNet>,
        namespace: &str,
        is_own: Arc<IsOwn>,
    ) -> Self {
        Self::Guarded(Guard {
            allowed: allowed.into_iter().collect(),
            tenant: Some((namespace.into(), is_own)),
        })
    }

    /// Whether some addresses are refused.
    pub fn is_guarded(&self) -> bool {
        *self != Self::Open
    }

    /// Refuses an address that may not be reached, in words that name the flag which permits it.
    pub fn check(&self, address: IpAddr) -> io::Result<()> {
        let Self::Guarded(Guard { allowed, tenant }) = self else {
            return Ok(());
        };
        let plain = address.to_canonical();
        if is_global(plain)
            || allowed
                .iter()
                .any(|network| network.contains(&plain) || network.contains(&address))
        {
            return Ok(());
        }
        // A load balancer may well report a loopback address, which is ours and not the tenant's.
        let kind = match restriction(plain) {
            None if tenant
                .as_ref()
                .is_some_and(|(namespace, is_own)| is_own(namespace, plain)) =>
            {
                return Ok(());
            }
            kind => kind.unwrap_or("a private"),
        };
        Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            format!(
                "{address} is {kind} address; an administrator can permit it with --allow-egress"
            ),
        ))
    }

    /// Checks a URL whose host is an address. A name is checked when it is resolved.
    pub fn check_url(&self, url: &Url) -> io::Result<()> {
        match url.host() {
            Some(Host::Ipv4(address)) => self.check(address.into()),
            Some(Host::Ipv6(address)) => self.check(address.into()),
            _ => Ok(()),
        }
    }

    /// The permitted addresses of a host; never none. Connect to these, since a second look-up may
    /// differ.
    pub async fn resolve(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        self.keep_permitted(
            host,
            tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await?,
        )
    }

    fn keep_permitted(
        &self,
        host: &str,
        addresses: impl Iterator<Item = SocketAddr>,
    ) -> io::Result<Vec<SocketAddr>> {
        let mut failure = io::Error::new(io::ErrorKind::NotFound, format!("{host} has no address"));
        let mut permitted = Vec::new();
        for address in addresses {
            match self.check(address.ip()) {
                Ok(()) => permitted.push(address),
                Err(refusal) => failure = refusal,
            }
        }
        if permitted.is_empty() {
            Err(failure)
        } else {
            Ok(permitted)
        }
    }

    /// Connects to the first permitted address that answers.
    pub async fn connect(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let mut failure = io::Error::from(io::ErrorKind::TimedOut);
        for address in self.resolve(host, port).await? {
            match within(CONNECT_TIMEOUT, TcpStream::connect(address)).await {
                Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}

/// Whether the address leads to this machine or its link, whoever uses it.
pub fn is_local(address: IpAddr) -> bool {
    restriction(address.to_canonical()).is_some()
}

fn restriction(address: IpAddr) -> Option<&'static str> {
    match address {
        _ if address.is_loopback() => Some("a loopback"),
        IpAddr::V4(address) if address.is_link_local() => Some("a link-local"),
        IpAddr::V4(address) if address.octets()[0] == 0 => Some("an unspecified"),
        IpAddr::V4(_) => None,
        IpAddr::V6(address) if address.is_unicast_link_local() => Some("a link-local"),
        IpAddr::V6(address) => match address.segments() {
            // AWS serves its instance and pod credentials here, as it does on link-local addresses
            // in IPv4.
            [0xfd00, 0xec2, ..] => Some("a cloud metadata"),
            // The IPv4-compatible form, which covers `::` too, and NAT64's.
            [0, 0, 0, 0, 0, 0, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
                restriction(Ipv4Addr::from_bits(address.to_bits() as u32).into())
            }
            _ => None,
        },
    }
}

impl reqwest::dns::Resolve for Egress {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        let egress = self.clone();
        Box::pin(async move {
            let addresses = Self::resolve(&egress, name.as_str(), 0).await?;
            Ok(Box::new(addresses.into_iter()) as reqwest::dns::Addrs)
        })
    }
}

/// Guards the answers of a look-up that is not the system's.
pub(crate) struct GuardedLookup<F>(pub Egress, pub F);

impl<F, A> reqwest::dns::Resolve for GuardedLookup<F>
where
    F: Fn(String) -> A + Send + Sync,
    A: Future<Output = io::Result<Vec<IpAddr>>> + Send + 'static,
{
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        let egress = self.0.clone();
        let answer = (self.1)(name.as_str().to_owned());
        Box::pin(async move {
            let addresses = answer
                .await?
                .into_iter()
                .map(|address| SocketAddr::new(address, 0));
            Ok(
                Box::new(egress.keep_permitted(name.as_str(), addresses)?.into_iter())
                    as reqwest::dns::Addrs,
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permits(egress: &Egress, address: &str) -> bool {
        egress.check(address.parse().unwrap()).is_ok()
    }

    #[test]
    fn local_addresses_are_refused_in_every_spelling() {
        let guarded = Egress::guarded([]);
        let v4 = [
            "127.0.0.1",
            "127.9.9.9",
            "169.254.1.1",
            "0.0.0.0",
            "0.1.2.3",
        ];
        let embedded = v4
            .iter()
            .flat_map(|v4| ["", "::ffff:", "::", "64:ff9b::"].map(|form| format!("{form}{v4}")));
        for address in
            embedded.chain(["::1", "::", "fe80::1", "febf::1", "fd00:ec2::1"].map(String::from))
        {
            assert!(
                !permits(&guarded, &address) && permits(&Egress::Open, &address),
                "{address}"
            );
        }
        for address in ["192.0.2.1", "::ffff:192.0.2.1", "2001:db8::1"] {
            assert!(permits(&guarded, address), "{address}");
        }
    }

    #[test]
    fn a_tenant_reaches_no_private_address_but_its_own() {
        let is_own = |namespace: &str, address: IpAddr| {
            namespace == "shop" && ["10.96.0.7", "127.0.0.1"].contains(&&*address.to_string())
        };
        let of = |namespace| Egress::of_tenant([], namespace, Arc::new(is_own));
        assert!(permits(&of("shop"), "10.96.0.7") && !permits(&of("blog"), "10.96.0.7"));
        for address in ["10.96.0.1", "fd12::1", "100.100.100.200", "127.0.0.1"] {
            assert!(!permits(&of("shop"), address), "{address}");
        }
    }

    #[test]
    fn a_listed_network_opens_only_itself() {
        let egress = Egress::guarded(["127.0.0.0/30".parse().unwrap()]);
        assert!(permits(&egress, "127.0.0.1") && permits(&egress, "::ffff:127.0.0.1"));
        assert!(!permits(&egress, "127.0.0.4") && !permits(&egress, "::1"));
    }

    #[test]
    fn addresses_in_urls_are_checked_however_they_are_written() {
        for url in [
            "http://2130706433/",
            "http://0x7f.1/",
            "http://[::ffff:7f00:1]/",
        ] {
            assert!(
                Egress::guarded([])
                    .check_url(&url.parse().unwrap())
                    .is_err(),
                "{url}"
            );
        }
    }
}
