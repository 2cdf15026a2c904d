//! Which addresses the whole internet can reach.

use std::net::{IpAddr, Ipv4Addr};

/// Whether `address` is a global unicast one. The documentation ranges count as global.
pub fn is_global(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224..=255, ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
                | [198, 18..=19, ..]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 lead to the IPv4 address inside.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_global(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into())
            }
            // Teredo, and the range for benchmarks.
            [0x2001, 0 | 2, ..] => false,
            [first, ..] => matches!(first, 0x2000..=0x3fff),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_internet_routes_is_global() {
        let global = "1.1.1.1 100.63.0.1 172.32.0.1 192.0.2.1 198.51.100.1 203.0.113.1 2001:db8::1 \
                      2606:4700::1 ::ffff:1.1.1.1 64:ff9b::1.1.1.1";
        let other = "10.0.0.1 100.64.0.1 127.0.0.1 169.254.0.1 172.31.0.1 192.168.0.1 198.18.0.1 \
                     224.0.0.1 240.0.0.1 0.0.0.0 ::1 fd00::1 fe80::1 ff02::1 ::ffff:10.0.0.1 \
                     64:ff9b::10.0.0.1 2002:a00:1::1 2001::1 ::10.0.0.1";
        for (texts, expected) in [(global, true), (other, false)] {
            for text in texts.split_whitespace() {
                assert_eq!(is_global(text.parse().unwrap()), expected, "{text}");
            }
        }
    }
}
