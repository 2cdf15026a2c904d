use super::*;
use crate::RecordType::*;

#[test]
fn every_type_has_one_spelling_that_survives_text_and_wire() {
    let samples = [
        (A, " 192.0.2.1", "192.0.2.1"),
        (Aaaa, "2001:DB8:0:0:0:0:0:1", "2001:db8::1"),
        (Cname, "LB.Example.net", "lb.example.net."),
        (Alias, "lb.example.net.", "lb.example.net."),
        (Txt, "say \"é\"; \\", r#""say \"\195\169\"; \\""#),
        (Txt, r#""\065 b"  "" "c""#, r#""A b" "" "c""#),
        (Mx, "10  MX.example.net", "10 mx.example.net."),
        (Mx, "0 .", "0 ."),
        (
            Srv,
            "10 5 5060 sip.example.net",
            "10 5 5060 sip.example.net.",
        ),
        (Ns, "ns.example.net", "ns.example.net."),
        (Ptr, "web.example.com", "web.example.com."),
        (Caa, "0 ISSUE ca.example", "0 issue \"ca.example\""),
        (
            Naptr,
            r#"100 10 u E2U+sip "!^.*$!sip:a b!" ."#,
            r#"100 10 "u" "E2U+sip" "!^.*$!sip:a b!" ."#,
        ),
        (Dname, "example.org", "example.org."),
        (Ds, "1 13 2 ABCD EF01", "1 13 2 abcdef01"),
        (Sshfp, "4 2 AB01", "4 2 ab01"),
        (Tlsa, "3 1 1 00FF", "3 1 1 00ff"),
        (
            Https,
            "1 . port=443 alpn=\"h2,h3\" ipv6hint=2001:DB8::1",
            "1 . alpn=h2,h3 port=443 ipv6hint=2001:db8::1",
        ),
        (Https, "0 svc.example.net", "0 svc.example.net."),
        (
            Svcb,
            "1 a.example dohpath=/q{?dns} mandatory=key7",
            "1 a.example. mandatory=key7 key7=\"/q{?dns}\"",
        ),
        (Hinfo, "x86 \"Linux 6\"", "\"x86\" \"Linux 6\""),
        (Dnskey, "257 3 13 AQID BAUG", "257 3 13 AQIDBAUG"),
        (
            Txt,
            "( \"v=DKIM1; \"\n \"p=AAAA\") ; key",
            r#""v=DKIM1; " "p=AAAA""#,
        ),
        (Txt, "(plain)", "\"(plain)\""),
        (Caa, "0 issuewild \"\"", "0 issuewild \";\""),
        (
            Loc,
            "52 22 23.5 n 4 W -2m 15m",
            "52 22 23.500 N 4 0 0.000 W -2.00m 10.00m 10000.00m 10.00m",
        ),
        (
            Uri,
            "10 1 \"https://example.net/\"",
            "10 1 \"https://example.net/\"",
        ),
        (Spf, "v=spf1 -all", "\"v=spf1 -all\""),
        (Cert, "PGP 0 RSASHA256 AQID", "3 0 8 AQID"),
        (Openpgpkey, "AQID BAUG", "AQIDBAUG"),
        (Smimea, "3 1 1 00FF", "3 1 1 00ff"),
        (Rp, "Admin.example.net .", "admin.example.net. ."),
        (Other(999), "\\# 3 AB CDEF", "\\# 3 abcdef"),
    ];
    assert!(RecordType::publishable().all(|rtype| samples.iter().any(|sample| sample.0 == rtype)));
    for (rtype, written, canonical) in samples {
        let value = Rdata::parse(rtype, written).unwrap();
        assert_eq!(value.to_string(), canonical);
        assert_eq!(Rdata::parse(rtype, canonical).unwrap(), value);
        let mut wire = Vec::new();
        value.write_wire(&mut wire);
        assert_eq!(
            (Rdata::from_wire(rtype, &wire), wire.len()),
            (value.clone(), value.wire_len())
        );
    }
}

#[test]
fn long_text_is_split_the_same_however_it_was_written() {
    let head = "a".repeat(255);
    let tail = "b".repeat(45);
    let split = Rdata::parse(Txt, &format!("\"{head}\" \"{tail}\"")).unwrap();
    assert_eq!(Rdata::parse(Txt, &format!("{head}{tail}")).unwrap(), split);
    assert_eq!(
        Rdata::parse(Txt, &format!("\"{head}{tail}\"")).unwrap(),
        split
    );
}

#[test]
fn bad_values_name_the_fix() {
    for (rtype, text, hint) in [
        (A, "192.0.2.300", "IPv4 address"),
        (Cname, "192.0.2.1", "not an address"),
        (Cname, "１92.0.2.1", "not an address"),
        (
            Soa,
            "ns.example a..example 1 2 3 4 5",
            "mailbox: give a name",
        ),
        (Cname, "a b", "use letters"),
        (Mx, "mx.example.net", "\"preference host\""),
        (
            Srv,
            "1 1 70000 a.example",
            "port: give a number from 0 to 65535",
        ),
        (Txt, "\"open", "quote is not closed"),
        (Txt, "\"\\999\"", "backslash"),
        (Txt, &"x".repeat(70_000), "limit of 16000"),
        (Https, "1 . port=1 port=2", "twice"),
        (Https, "1 . mandatory=port", "cannot list port"),
        (Ds, "1 13 2", "digest is missing"),
        (Loc, "91 N 4 E 2m", "give latitude"),
        (Other(999), "\\# 2 ab", "that many bytes"),
    ] {
        let message = Rdata::parse(rtype, text).unwrap_err().to_string();
        assert!(message.contains(hint) && message.len() < 300, "{message}");
    }
}

#[test]
fn what_others_stored_is_kept_as_it_is() {
    assert_eq!(
        Rdata::from_stored(Lua, "A \"pickrandom({})\"").to_string(),
        "A \"pickrandom({})\""
    );
    assert_eq!(
        Rdata::from_wire(Other(18), &[1, 2]).to_string(),
        "\\# 2 0102"
    );
    let twice = b"\0\x01\0\0\x09\0\0\0\x09\0\0";
    let long_port = b"\0\x01\0\0\x03\0\x03abc";
    let one_id_with_a_comma = b"\0\x01\0\0\x01\0\x04\x03a,b";
    assert_eq!(
        Rdata::from_wire(Https, one_id_with_a_comma).to_string(),
        "\\# 11 0001000001000403612c62"
    );
    assert_eq!(
        Rdata::from_wire(Https, twice).to_string(),
        "\\# 11 0001000009000000090000"
    );
    assert_eq!(
        Rdata::from_wire(Https, long_port).to_string(),
        "\\# 10 00010000030003616263"
    );
}
