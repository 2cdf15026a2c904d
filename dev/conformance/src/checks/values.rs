//! What is written reads back as an equal value, or the engine would write it again for ever.

use anyhow::{Context, Result, ensure};
use zonewright_core::{AliasSupport, Rdata, RecordSet, RecordType, Txt};

use super::{address, set};
use crate::driver::Driver;

/// The labels that the type is at home at, and two values.
fn samples(rtype: RecordType) -> (&'static str, [String; 2]) {
    use RecordType::*;
    let digests = |first: &str, second: &str| {
        [
            format!("{first} {}", "ab".repeat(32)),
            format!("{second} {}", "0f".repeat(32)),
        ]
    };
    let (labels, values) = match rtype {
        A => ("a", ["192.0.2.1", "198.51.100.20"]),
        Aaaa => ("aaaa", ["2001:db8::1", "2001:db8:0:1:2:3:4:5"]),
        Txt => ("txt", ["v=spf1 -all", "second"]),
        Mx => ("mx", ["10 mx1.example.net", "20 mx2.example.net"]),
        Srv => (
            "_sip._tcp",
            ["10 5 5060 sip1.example.net", "20 1 5061 sip2.example.net"],
        ),
        Caa => (
            "caa",
            [
                "0 issue \"ca.example.net; account=1\"",
                "128 iodef \"mailto:ca@example.net\"",
            ],
        ),
        Naptr => (
            "naptr",
            [
                r#"100 10 "U" "E2U+sip" "!^.*$!sip:a@example.net!" ."#,
                r#"200 5 "S" "SIP+D2U" "" _sip._udp.example.net"#,
            ],
        ),
        Https => (
            "https",
            [
                "1 . alpn=h2,h3 port=8443",
                "2 svc.example.net ipv4hint=192.0.2.1 ipv6hint=2001:db8::1",
            ],
        ),
        Svcb => (
            "_8443._svc",
            ["1 svc1.example.net port=8443", "2 svc2.example.net alpn=h2"],
        ),
        Hinfo => ("hinfo", ["x86 \"Linux 6\"", "arm BSD"]),
        Loc => (
            "loc",
            ["52 22 23.5 N 4 53 32 E -2m", "1 S 170 W 10m 20m 300m 4m"],
        ),
        Uri => (
            "_http._tcp",
            [
                "10 1 \"https://example.net/a\"",
                "20 1 \"ftp://example.net/\"",
            ],
        ),
        Spf => ("spf", ["v=spf1 -all", "v=spf1 mx ~all"]),
        Cert => ("cert", ["PGP 0 0 AQID", "1 12345 13 BAUG"]),
        Openpgpkey => ("_openpgpkey", ["AQID", "BAUG"]),
        Rp => (
            "rp",
            ["admin.example.net .", "ops.example.net info.example.net"],
        ),
        Other(_) => ("generic", ["\\# 2 abcd", "\\# 1 00"]),
        Smimea => return ("_smimecert", digests("3 1 1", "2 0 1")),
        Ds => return ("ds", digests("12345 13 2", "54321 13 2")),
        Sshfp => return ("sshfp", digests("4 2", "1 2")),
        Tlsa => return ("_443._tcp", digests("3 1 1", "2 0 1")),
        Dnskey => {
            return (
                "",
                ["257", "256"].map(|flags| format!("{flags} 3 13 {}AQ==", "AQID".repeat(21))),
            );
        }
        _ => ("target", ["one.example.net", "two.example.net"]),
    };
    (labels, values.map(String::from))
}

/// Each type is created, grown where it can hold two values, and changed.
pub async fn every_type(driver: &mut Driver<'_>) -> Result<()> {
    let types =
        || {
            let generic = driver.can.generic_types.then_some(&RecordType::Other(4321));
            driver.can.types.iter().chain(generic).filter(|rtype| {
                **rtype != RecordType::Alias && !driver.suite.left_out.contains(rtype)
            })
        };
    let steps = [0..1, 0..2, 1..2].map(|range| {
        let mut sets = Vec::new();
        for &rtype in types() {
            let (labels, values) = samples(rtype);
            let name = match rtype {
                RecordType::Dnskey if driver.foreign.values().any(|set| set.rtype == rtype) => {
                    continue;
                }
                RecordType::Dnskey => driver.suite.domain.clone(),
                _ => driver.name(&format!("{labels}.type{}", rtype.code())),
            };
            let values = values[range.clone()].iter().map(String::as_str);
            let values: Vec<_> = values
                .take(if rtype.is_singular() { 1 } else { 2 })
                .collect();
            if rtype == RecordType::Ds {
                sets.push(set(&name, RecordType::Ns, &["ns.example.net"]));
            }
            sets.push(set(&name, rtype, &values));
        }
        sets
    });
    for (step, sets) in ["create", "add a value", "drop a value"]
        .into_iter()
        .zip(steps)
    {
        let adjusted = driver.adjust(&sets).await?;
        let kept = |set: &RecordSet| {
            adjusted
                .iter()
                .any(|other| other.name == set.name && other.values == set.values)
        };
        ensure!(
            sets.iter().all(kept),
            "adjust changed the values of a declared type"
        );
        driver.store(adjusted).await.context(step)?;
    }
    Ok(())
}

/// No TTL, a change of the TTL alone, and one under most providers' minimum.
pub async fn ttls(driver: &mut Driver<'_>) -> Result<()> {
    let plain = set(
        &driver.name("ttl"),
        RecordType::A,
        &["192.0.2.1", "192.0.2.2"],
    );
    for ttl in [0, 3600, 5] {
        driver
            .publish(&[RecordSet {
                ttl,
                ..plain.clone()
            }])
            .await
            .with_context(|| format!("TTL {ttl}"))?;
    }
    Ok(())
}

/// Text of the kind that marks and mail need must be stored. Stranger text may be refused, but
/// never garbled.
pub async fn odd_text(driver: &mut Driver<'_>) -> Result<()> {
    let needed = [
        Txt::new("heritage=external-dns,external-dns/owner=a b,external-dns/resource=ingress/ns/n"),
        Txt::new("v=DMARC1; p=none; rua=mailto:Reports@Example.net"),
        Txt::new("k".repeat(255)),
        Txt::new("0123456789".repeat(70)),
    ];
    let strange = [
        Txt::new(r#"say "hi" \ \065 'x' (y) <a>&amp; $z %20"#),
        Txt::new("\"quoted\""),
        Txt::new("  spaces  "),
        Txt::new("é ü 漢字"),
        Txt::new("é".repeat(200)),
        Txt::new("tab\tline\nend"),
        Txt::new([0, 127, 255]),
        Txt::new(""),
        Txt::from_strings(["one", "two"]),
    ];
    let mut sets = Vec::new();
    for (index, txt) in needed.iter().chain(&strange).enumerate() {
        let asked = RecordSet::new(
            driver.name(&format!("text{index}")),
            RecordType::Txt,
            600,
            [Rdata::Txt(txt.clone())],
        );
        match driver.try_adjust(&[asked]).await? {
            Ok(adjusted) => {
                let stored = adjusted
                    .iter()
                    .flat_map(|set| set.values.iter())
                    .filter_map(Rdata::txt);
                ensure!(
                    stored.map(Txt::content).eq([txt.content()]),
                    "adjust changed the text {txt}"
                );
                sets.extend(adjusted);
            }
            Err(why) => ensure!(index >= needed.len(), "adjust refused {why}"),
        }
    }
    driver.store(sets).await
}

pub async fn aliases(driver: &mut Driver<'_>) -> Result<()> {
    let apex = &driver.suite.domain;
    let free_apex = Some(apex.clone()).filter(|_| super::names::apex_has_no_address(driver));
    for name in free_apex.into_iter().chain([driver.name("alias")]) {
        for target in ["one.example.net", "two.example.net"] {
            match driver
                .try_adjust(&[set(&name, RecordType::Alias, &[target])])
                .await?
            {
                Ok(adjusted) => driver.store(adjusted).await?,
                Err(why) => ensure!(
                    driver.can.alias == AliasSupport::Adjusted,
                    "adjust refused {why}"
                ),
            }
        }
    }
    Ok(())
}

pub async fn set_identifiers(driver: &mut Driver<'_>) -> Result<()> {
    let name = driver.name("weighted");
    let weighted = |id: &str, weight: &str, last_byte| RecordSet {
        set_id: Some(id.into()),
        properties: [("aws/weight", weight)].into_iter().collect(),
        ..address(&name, last_byte)
    };
    driver
        .publish(&[weighted("blue", "10", 1), weighted("green <&>", "20", 2)])
        .await?;
    ensure!(
        driver.mirror.len() == 2,
        "two identifiers made {} sets",
        driver.mirror.len()
    );
    driver
        .publish(&[weighted("blue", "0", 1), weighted("green <&>", "20", 3)])
        .await?;
    driver.publish(&[weighted("green <&>", "20", 3)]).await
}
