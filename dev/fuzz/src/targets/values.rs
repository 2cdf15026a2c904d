//! Names, record values and durations.

use zonewright_core::name::{MAX_LABEL, MAX_NAME};
use zonewright_core::rdata::MAX_VALUE_BYTES;
use zonewright_core::{Name, Rdata, RecordType, parse_duration};

use super::{seeds, text};
use crate::Target;

pub const NAME: Target = Target {
    name: "name",
    seeds: || {
        seeds(&[
            "www.Example.com.",
            "*._x.Bücher.example。",
            "xn--bcher-kva.example",
            " a-1.ｂ ",
        ])
    },
    check: name,
};

/// Every spelling of a name reads as that name.
fn name(input: &[u8]) -> Option<()> {
    let name = Name::parse(text(input)?).ok()?;
    assert!(name.fits() && !name.is_root());
    for spelling in [name.to_string(), name.fqdn(), name.fqdn().to_uppercase()] {
        assert_eq!(Name::parse(&spelling).as_ref(), Ok(&name));
        assert_eq!(Name::from_stored(&spelling), name);
    }
    assert_eq!(Name::from_labels(name.labels().map(str::as_bytes)), name);
    assert!(
        name.ancestors()
            .all(|above| name.is_within(&Name::from_stored(above)))
    );
    Some(())
}

/// The raw labels of somebody else's name, one a line.
pub const LABELS: Target = Target {
    name: "labels",
    seeds: || seeds(&["My Printer.1\n_ipp\nlan", "0/25\n*\n\\é\"\narpa"]),
    check: labels,
};

/// Any bytes survive our spelling, and that of a server.
fn labels(input: &[u8]) -> Option<()> {
    let labels: Vec<_> = input.split(|byte| *byte == b'\n').collect();
    (input.len() <= MAX_NAME
        && labels
            .iter()
            .all(|label| (1..=MAX_LABEL).contains(&label.len())))
    .then_some(())?;
    let counted = labels
        .iter()
        .flat_map(|label| [vec![label.len() as u8], label.to_ascii_lowercase()]);
    let expected: Vec<_> = counted.flatten().chain([0]).collect();
    let as_servers_spell = |byte: &u8| match byte {
        b'.' | b'\\' | b'"' => format!("\\{}", char::from(*byte)),
        b'!'..=b'~' => char::from(*byte).to_string(),
        _ => format!("\\{byte:03}"),
    };
    let theirs: String = labels
        .iter()
        .flat_map(|label| label.iter().map(as_servers_spell).chain([".".into()]))
        .collect();
    let ours = Name::from_labels(labels);
    assert_eq!(Name::from_stored(&ours.fqdn()), ours);
    for name in [ours, Name::from_stored(&theirs)] {
        let mut wire = Vec::new();
        name.write_wire(&mut wire);
        assert_eq!(wire, expected, "{name}");
    }
    Some(())
}

const VALUES: [&str; 18] = [
    "A 192.0.2.1",
    "AAAA 2001:DB8::1",
    "CNAME lb.Bücher.example",
    "PTR 1.2.3.x",
    "TXT say \"é\"; \\",
    r#"TXT "\065 b" "" "c\"""#,
    "MX 10 mx.example.net.",
    "SRV 10 5 5060 .",
    "CAA 0 issue \"ca.example; a=b\"",
    r#"NAPTR 100 10 u E2U+sip "!^.*$!sip:a b!" ."#,
    "DS 1 13 2 ABCD EF01",
    "SSHFP 4 2 AB01",
    "TLSA 3 1 1 00FF",
    "HTTPS 1 . alpn=\"h2,h3\" no-default-alpn port=443 ipv4hint=192.0.2.1 ech=AQID ipv6hint=2001:db8::1",
    "SVCB 1 a.example dohpath=/q{?dns} key99 mandatory=key7,key99",
    "HINFO x86 \"Linux 6\"",
    "DNSKEY 257 3 13 AQID BAUG",
    "SOA ns.example.com. first\\.last.example.com. 1 2 3 4 5",
];

/// A type, a space and a value.
pub const VALUE: Target = Target {
    name: "value",
    seeds: || seeds(&VALUES),
    check: value,
};

fn typed(line: &str) -> Option<(RecordType, Rdata)> {
    let (mnemonic, text) = line.split_once(' ')?;
    let rtype = RecordType::from_stored(mnemonic);
    Some((rtype, Rdata::parse(rtype, text).ok()?))
}

fn wire_of(value: &Rdata) -> Vec<u8> {
    let mut wire = Vec::new();
    value.write_wire(&mut wire);
    wire
}

/// A value that came back changed from a server would be written again for ever.
fn value(input: &[u8]) -> Option<()> {
    let (rtype, value) = typed(text(input)?)?;
    let shown = value.to_string();
    let wire = wire_of(&value);
    assert!(
        !shown.contains(|character: char| character.is_control()),
        "{shown:?}"
    );
    assert!(wire.len() == value.wire_len() && wire.len() <= MAX_VALUE_BYTES);
    assert_eq!(Rdata::parse(rtype, &shown).as_ref(), Ok(&value));
    assert_eq!(Rdata::from_wire(rtype, &wire), value);
    Some(())
}

/// A type's code in two bytes, then a value as a transfer carries it.
pub const WIRE_VALUE: Target = Target {
    name: "wire-value",
    seeds: || {
        let values = VALUES.into_iter().filter_map(typed);
        values
            .map(|(rtype, value)| [rtype.code().to_be_bytes().to_vec(), wire_of(&value)].concat())
            .collect()
    },
    check: wire_value,
};

/// Reading loses nothing but case, and the text of a value never reads as another value.
fn wire_value(input: &[u8]) -> Option<()> {
    let (code, wire) = input.split_first_chunk()?;
    let rtype = RecordType::from_code(u16::from_be_bytes(*code));
    let value =
        Some(Rdata::from_wire(rtype, wire)).filter(|value| !matches!(value, Rdata::Opaque(_)))?;
    assert_eq!(
        wire_of(&value).to_ascii_lowercase(),
        wire.to_ascii_lowercase(),
        "{value}"
    );
    if let Ok(reread) = Rdata::parse(rtype, &value.to_string()) {
        assert_eq!(wire_of(&reread), wire_of(&value), "{value}");
    }
    Some(())
}

pub const DURATION: Target = Target {
    name: "duration",
    seeds: || {
        seeds(&[
            "0",
            "1h30m",
            "+1.5s",
            "250ms7µs",
            ".25w1d",
            "2147483647s1ns",
        ])
    },
    check: duration,
};

/// Durations are exact, and their parts add up.
fn duration(input: &[u8]) -> Option<()> {
    let duration = parse_duration(text(input)?).ok()?;
    assert_eq!(
        parse_duration(&format!("{}ns", duration.as_nanos())),
        Ok(duration)
    );
    let parts = text(input)?.trim().trim_start_matches('+');
    let fits = i64::try_from(2 * duration.as_nanos()).is_ok();
    if parts != "0" {
        assert_eq!(
            parse_duration(&parts.repeat(2)).ok(),
            fits.then(|| 2 * duration)
        );
    }
    Some(())
}
