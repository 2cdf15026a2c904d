//! A server block's address: `[scheme://]zone[:port]`.

use ipnet::IpNet;
use zonewright_core::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Key {
    pub zones: Vec<Name>,
    /// `None` unless it serves plain DNS.
    pub port: Option<u16>,
}

impl Key {
    pub fn parse(text: &str, default_port: u16) -> Result<Self, String> {
        let (scheme, address) = text.split_once("://").unwrap_or(("dns", text));
        let (zone, port) = match address.rsplit_once(':') {
            Some((zone, port)) if address.parse::<IpNet>().is_err() => (
                zone,
                port.parse()
                    .map_err(|_| format!("{text} does not end in a port number"))?,
            ),
            _ => (address, default_port),
        };
        Ok(Self {
            zones: zones(zone),
            port: scheme.eq_ignore_ascii_case("dns").then_some(port),
        })
    }
}

/// The zones that a word stands for. A network means its reverse zones, cut at the next whole
/// label.
pub(crate) fn zones(text: &str) -> Vec<Name> {
    let Ok(network) = text.parse::<IpNet>() else {
        return vec![Name::from_stored(text)];
    };
    let bits = if network.addr().is_ipv4() { 8 } else { 4 };
    let whole = network
        .trunc()
        .subnets(network.prefix_len().next_multiple_of(bits));
    whole.into_iter().flatten().map(reverse_zone).collect()
}

fn reverse_zone(network: IpNet) -> Name {
    let (labels, bits, suffix): (Vec<_>, _, _) = match network {
        IpNet::V4(network) => (
            network.addr().octets().iter().map(u8::to_string).collect(),
            8,
            "in-addr.arpa",
        ),
        IpNet::V6(network) => (
            format!("{:032x}", network.addr().to_bits())
                .chars()
                .map(String::from)
                .collect(),
            4,
            "ip6.arpa",
        ),
    };
    let kept = labels.iter().take(usize::from(network.prefix_len() / bits));
    Name::from_stored(&kept.fold(suffix.to_owned(), |name, label| format!("{label}.{name}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_give_zones_and_a_port() {
        for (text, zones, port) in [
            (".", "[.]", Some(1053)),
            ("dns://Lab.Example.:54", "[lab.example]", Some(54)),
            ("tls://lab.example:853", "[lab.example]", None),
            (
                "192.0.2.0/23:53",
                "[2.0.192.in-addr.arpa, 3.0.192.in-addr.arpa]",
                Some(53),
            ),
            ("fd00::/12", "[0.d.f.ip6.arpa]", Some(1053)),
        ] {
            let key = Key::parse(text, 1053).unwrap();
            assert_eq!(
                (format!("{:?}", key.zones).as_str(), key.port),
                (zones, port),
                "{text}"
            );
        }
        assert!(Key::parse(".:53{", 53).unwrap_err().contains("port number"));
    }
}
