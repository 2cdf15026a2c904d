#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

use zonewright_core::Name;
use zonewright_testkit::{Program, Scratch, tool};
use zonewright_zonefile::{MAX_FILE_BYTES, MAX_PROBLEMS, ProblemKind, read, write};

const BY_HAND: &str = include_str!("samples/bind.zone");

fn lines(bytes: impl AsRef<[u8]>, apex: Option<&str>) -> Vec<String> {
    let zone = read(
        bytes.as_ref(),
        apex.map(|apex| Name::parse(apex).unwrap()).as_ref(),
    );
    assert_eq!(zone.problems, []);
    zone.sets.iter().map(ToString::to_string).collect()
}

/// The zone as BIND understands it, in its own spelling.
async fn through_bind(text: &str, style: &str) -> String {
    let files = Scratch::new();
    let check = Program::new(tool("named-checkzone")).args([
        "-i",
        "none",
        "-s",
        style,
        "-o",
        "-",
        "example.com",
    ]);
    check.arg(files.write("zone", text)).run().await.success()
}

#[tokio::test]
async fn we_read_what_bind_reads_and_it_reads_what_we_write() {
    let ours = lines(BY_HAND, None);
    assert_eq!(
        ours[0],
        r"example.com 3600 SOA ns1.example.com. first\046last.example.com. 2024010101 7200 1800 1209600 5400"
    );
    assert_eq!(ours.len(), 26, "{ours:#?}");
    let full = through_bind(BY_HAND, "full").await;
    assert_eq!(lines(&full, None), ours);
    assert_eq!(lines(through_bind(BY_HAND, "relative").await, None), ours);

    let zone = read(BY_HAND.as_bytes(), None);
    let written = write(&zone.apex.unwrap(), &zone.sets);
    assert_eq!(lines(&written, None), ours);
    assert_eq!(
        through_bind(&written, "full").await.to_lowercase(),
        full.to_lowercase()
    );
}

#[test]
fn a_file_reads_alike_however_it_was_saved() {
    let windows = format!("\u{feff}{}", BY_HAND.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1_comment = [b"; caf\xe9\n", BY_HAND.trim_end().as_bytes()].concat();
    for saved in [windows.as_bytes(), &utf16, &latin1_comment] {
        assert_eq!(lines(saved, None), lines(BY_HAND, None));
    }
}

#[test]
fn utf_16_that_is_unmarked_or_cut_off_is_one_problem() {
    let utf16 = |text: &str| {
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    let cut_off = [utf16("\u{feff}; one\n; two"), vec![b'x']].concat();
    for (saved, line) in [(utf16(BY_HAND), 1), (cut_off, 2)] {
        let [problem] = &read(&saved, None).problems[..] else {
            panic!("not one problem")
        };
        assert_eq!(problem.line, line);
        assert!(
            problem.message.ends_with("save the file as UTF-8"),
            "{problem}"
        );
    }
}

#[test]
fn cloudflare_exports_keep_their_apex_and_proxy_settings() {
    let export = ";; Domain:     example.com.\n;; SOA Record\n\
        example.com\t3600\tIN\tSOA\ta.ns.cloudflare.com. dns.cloudflare.com. 2050000000 10000 2400 604800 3600\n\n\
        example.com.\t1\tIN\tCNAME\torigin.example.net. ; our shop cf_tags=team:web,cf-proxied:true\n\
        ssh.example.com.\t1\tIN\tA\t192.0.2.1 ; cf_tags=cf-proxied:false\n";
    assert_eq!(lines(export, None), lines(export, Some("example.com")));
    let zone = read(export.as_bytes(), None);
    assert_eq!(zone.apex.unwrap().as_str(), "example.com");
    let proxied: Vec<_> = zone
        .sets
        .iter()
        .map(|set| {
            set.properties
                .get("external-dns.kubernetes.io/cloudflare-proxied")
        })
        .collect();
    assert_eq!(proxied, [None, Some("true"), Some("false")]);
}

#[test]
fn only_cloudflare_exports_have_comments_and_tags() {
    let settings = |remark: &str| {
        let zone = read(
            format!("a.example. 1 A 192.0.2.1 ;{remark}\r\n").as_bytes(),
            None,
        );
        zone.sets[0]
            .properties
            .iter()
            .map(|(_, value)| value.to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(settings(" just a remark"), [""; 0]);
    assert_eq!(
        settings(" says cf_tags= twice cf_tags="),
        ["says cf_tags= twice"]
    );
    assert_eq!(
        settings(r#" cf_tags=bare,cf-flatten-cname,quoted:"a \"b\"""#),
        [r#"bare,quoted:a "b""#]
    );
}

#[test]
fn a_set_whose_settings_cannot_be_kept_is_left_out_whole() {
    for (one, other, words) in [
        (
            "A 192.0.2.1 ; cf_tags=cf-proxied:false",
            "A 192.0.2.2 ; cf_tags=cf-proxied:true",
            "settings differ",
        ),
        ("TXT x", "TXT y ; for mail cf_tags=", "settings differ"),
        (
            "TXT x ; cf_tags=",
            "TXT y ; cf_tags=list:\"a,b\"",
            "holds a comma",
        ),
        (
            "AWS ALIAS A b $self false",
            "AWS ALIAS AAAA b $self true",
            "settings differ",
        ),
        (
            "AWS ALIAS A b Z1 true",
            "AWS ALIAS AAAA b Z2 true",
            "settings differ",
        ),
    ] {
        let zone = read(
            format!("$ORIGIN example.com.\na 1 {one}\na 1 {other}\nb 1 A 192.0.2.9").as_bytes(),
            None,
        );
        let found: Vec<_> = zone
            .problems
            .iter()
            .map(|problem| (problem.line, problem.kind, problem.message.contains(words)))
            .collect();
        assert_eq!(
            found,
            [2, 3].map(|line| (line, ProblemKind::Unsupported, true)),
            "{other}"
        );
        assert_eq!(
            zone.sets
                .iter()
                .map(|set| set.name.as_str())
                .collect::<Vec<_>>(),
            ["b.example.com"]
        );
    }
}

#[test]
fn route_53_exports_keep_their_aliases_and_wildcards() {
    let export = "$ORIGIN example.com.\n\
        @\t86400\tAWS\tALIAS\tA lb.elb.amazonaws.com. Z35SXDOTRQ7X7K false\n\
        @\t86400\tAWS\tALIAS\tAAAA lb.elb.amazonaws.com. Z35SXDOTRQ7X7K false\n\
        www\t86400\tAWS\tALIAS\tA @ $self false\n\
        \\052.apps\t300\tIN\tA\t192.0.2.1\n";
    assert_eq!(
        lines(export, None),
        [
            "*.apps.example.com 300 A 192.0.2.1",
            "example.com 86400 ALIAS lb.elb.amazonaws.com.",
            "www.example.com 86400 ALIAS example.com."
        ]
    );
}

#[test]
fn each_line_that_cannot_be_taken_is_named_and_the_rest_is_read() {
    use ProblemKind::*;
    for (line, kind, words) in [
        ("a A 192.0.2.300", Invalid, "give an IPv4 address"),
        ("a 1x A 192.0.2.1", Invalid, "is not a time"),
        ("a 4000000000 A 192.0.2.1", Invalid, "is not a time"),
        ("a CH TXT x", Invalid, "\"CH\" is not a record type"),
        ("a", Invalid, "type and value are missing"),
        ("a TXT", Invalid, "has no value"),
        ("a TXT \"open", Invalid, "a quote is not closed"),
        ("a TXT x )", Invalid, "was not opened"),
        ("a..b A 192.0.2.1", Invalid, "empty label"),
        ("a A \\# 3 c00002", Invalid, "not a valid A value"),
        ("first CNAME other", Invalid, "only one CNAME, and line 2"),
        (
            "a.example.org. A 192.0.2.1",
            Unsupported,
            "does not belong to the zone example.com",
        ),
        ("$INCLUDE other.zone", Invalid, "is not followed"),
        ("$TTL", Invalid, "$TTL time"),
        ("$GENERATE 5-1 a$ A 192.0.2.$", Invalid, "is not a range"),
        (
            "$GENERATE 1-2 a${-5} A 192.0.2.$",
            Invalid,
            "no negative result",
        ),
        (
            "a AFSDB 1 host",
            Unsupported,
            "AFSDB records cannot be published",
        ),
        (
            "a A 192.0.2.1 ; AWS routing=\"WEIGHTED\" weight=1 identifier=\"x\"",
            Unsupported,
            "routing policy",
        ),
        ("a NSEC b A", Signature, "whoever signs"),
    ] {
        let zone = read(
            format!("$ORIGIN example.com\nfirst 60 CNAME last\n{line}\nlast A 192.0.2.9")
                .as_bytes(),
            None,
        );
        let [problem] = zone.problems.as_slice() else {
            panic!("{line}: {:?}", zone.problems)
        };
        assert!(
            (problem.line, problem.kind) == (3, kind) && problem.message.contains(words),
            "{line}: {problem:?}"
        );
        assert_eq!(zone.sets.len(), 2, "{line}");
    }
    let first_problem = |text: &[u8]| read(text, None).problems[0].to_string();
    assert!(first_problem(b"\nwww 60 A 192.0.2.1").starts_with("line 2: \"www\" is relative"));
    assert!(first_problem(b"; only a header\n").contains("holds no records"));
    assert!(first_problem(b"a. A 192.0.2.1").contains("TTL is missing"));
    assert!(
        first_problem(b"\na. 1 TXT ( x\ny\n").starts_with("line 2: a parenthesis is not closed")
    );
    assert!(first_problem(b"$GENERATE 0-4000000000 a$. 1 TXT x").contains("more than the limit"));
    assert!(first_problem(&vec![b' '; MAX_FILE_BYTES + 1]).contains("over the limit"));
    assert_eq!(
        read("x\n".repeat(1000).as_bytes(), None).problems.len(),
        MAX_PROBLEMS
    );
    let strays = format!("$ORIGIN a.\n{}", "b. 1 TXT x\n".repeat(1000));
    // BIND skips these too, so they stop nothing.
    assert_eq!(read(strays.as_bytes(), None).problems.len(), 1000);
}

#[test]
fn whatever_a_damaged_file_gives_survives_writing_and_reading() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let mut bytes = BY_HAND.as_bytes().to_vec();
        for _ in 0..random.usize(1..8) {
            let at = random.usize(..bytes.len());
            bytes[at] = random.choice(*b"\n \t\\\"();$@.{}*/0\xe9").unwrap();
        }
        let zone = read(&bytes, None);
        let written = write(&zone.apex.unwrap_or_else(Name::root), &zone.sets);
        assert_eq!(read(written.as_bytes(), None).sets, zone.sets, "{written}");
    }
}

const HEAD: &str =
    "$ORIGIN example.com.\n$TTL 300\n@ SOA 192.0.2.53. root 1 1h 1h 1w 1h\n@ NS ns.example.net.\n";

#[tokio::test]
async fn the_types_of_real_zones_come_back_whole() {
    let text = HEAD.to_owned()
        + "a LOC 52 22 23.5 N 4 53 32 W -2m 15m\na URI 1 2 \"https://example.net/\"\n\
    a SPF v=spf1 -all\na CERT PGP 0 RSASHA256 AQID\na OPENPGPKEY AQID\na SMIMEA 3 1 1 00ff\n\
    a RP admin info\na TYPE999 \\# 2 abcd\nc CNAME 5.0/25.2.0.192.in-addr.arpa.\n\
    $GENERATE 26-26 ${0,5,n} PTR a\n";
    let ours = lines(&text, None);
    assert_eq!(ours.len(), 12, "{ours:#?}");
    let by_bind = through_bind(&text, "full").await;
    assert_eq!(lines(&by_bind, None), ours);
    let zone = read(text.as_bytes(), None);
    assert_eq!(
        through_bind(&write(&zone.apex.unwrap(), &zone.sets), "full").await,
        by_bind
    );
}

#[tokio::test]
async fn what_bind_loads_and_we_cannot_publish_is_named_and_stops_nothing_else() {
    let text = HEAD.to_owned()
        + "_ipp._tcp PTR Hall\\032Printer._ipp._tcp\n_ipp._tcp PTR plain._ipp._tcp\n\
    ns.example.net. A 192.0.2.53\nafs AFSDB 1 host\nwww A 192.0.2.1\n";
    through_bind(&text, "full").await;
    let zone = read(text.as_bytes(), None);
    let problems: Vec<_> = zone
        .problems
        .iter()
        .map(|problem| (problem.line, problem.kind))
        .collect();
    assert_eq!(
        problems,
        [5, 6, 7, 8].map(|line| (line, ProblemKind::Unsupported))
    );
    assert_eq!(
        zone.sets.last().unwrap().to_string(),
        "www.example.com 300 A 192.0.2.1"
    );
    assert_eq!(zone.sets.len(), 3);
}

#[test]
fn an_included_file_has_its_own_origin_and_lines() {
    let include = |path: &str| match path {
        "hosts" => Ok(b"a A 192.0.2.1\nb A wrong\n".to_vec()),
        _ => Ok(b"$INCLUDE loop\n".to_vec()),
    };
    let text = HEAD.to_owned() + "$INCLUDE \"hosts\" lab\nc A 192.0.2.3\n$INCLUDE loop\n";
    let zone = zonewright_zonefile::read_including(text.as_bytes(), None, &include);
    let names: Vec<_> = zone.sets.iter().map(|set| set.name.as_str()).collect();
    assert!(
        names.contains(&"a.lab.example.com") && names.contains(&"c.example.com"),
        "{names:?}"
    );
    let places: Vec<_> = zone
        .problems
        .iter()
        .map(|problem| (problem.file.as_deref(), problem.line))
        .collect();
    assert_eq!(places, [(Some("hosts"), 2), (Some("loop"), 1)]);
}
