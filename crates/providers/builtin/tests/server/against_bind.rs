//! BIND serves the same zone, and dig must see the same replies from both.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use zonewright_provider::{Provider, Soa, ZoneSettings};
use zonewright_testkit::{Bind, Program, Scratch, tool};

use crate::{EXAMPLE, Running, name, sets_in};

const TYPES: [&str; 10] = [
    "A", "AAAA", "TXT", "MX", "SRV", "CNAME", "DNAME", "NS", "DS", "SOA",
];

/// Every name in the zone, those above it, and one and two labels below each.
fn questions() -> Vec<String> {
    let sets = sets_in("example.com", EXAMPLE);
    let known: BTreeSet<_> = sets
        .iter()
        .flat_map(|set| set.name.ancestors())
        .filter(|name| !name.is_empty())
        .collect();
    let names = known
        .iter()
        .flat_map(|name| ["", "host1.", "X.y."].map(|front| format!("{front}{name}.")));
    let mut questions: Vec<_> = names
        .flat_map(|name| TYPES.map(|kind| format!("-q {name} -t {kind}")))
        .collect();
    questions.extend(
        [
            "example.com CAA",
            "WwW.eXample.COM HTTPS +noedns",
            "www.example.com A +dnssec +cdflag +recurse",
            "www.example.com ANY +tcp",
            "deep.example.com ANY +tcp",
            "one.example.com A +tcp",
            "www.example.com A +edns=1 +noednsnegotiation",
            "www.example.com A +ednsopt=65001:abcd +ednsflags=0x40",
            "www.example.com TYPE999",
        ]
        .map(String::from),
    );
    questions
}

/// For each question: the status, the flags, and each record after the name of its section.
async fn dig(server: SocketAddr, questions: &[String]) -> Vec<BTreeSet<String>> {
    let files = Scratch::new();
    // dig reads only the first 14 words of a line, so the options that all share go on its command
    // line.
    let place = format!("@{} -p {}", server.ip(), server.port());
    let batch: String = questions
        .iter()
        .map(|question| format!("{place} {question}\n"))
        .collect();
    let options = format!("-r {place} +norecurse +nocookie +nostats +nocmd +time=20 -f");
    let printed = Program::new(tool("dig"))
        .args(options.split(' '))
        .arg(files.write("batch", batch))
        .run()
        .await
        .success();
    assert!(
        !printed.contains("malformed") && !printed.contains("extra bytes"),
        "{printed}"
    );
    printed.split("->>HEADER<<-").skip(1).map(facts).collect()
}

fn facts(reply: &str) -> BTreeSet<String> {
    let mut section = "";
    let facts = reply.lines().filter_map(|line| {
        let mut words: Vec<_> = line.split_whitespace().collect();
        match words.as_slice() {
            ["opcode:", ..] => return Some(words[..4].join(" ")),
            [";;", "flags:", ..] => return line.split("; QUERY").next().map(String::from),
            [";;", name, "SECTION:"] => section = name,
            [";", "EDNS:", ..] => return Some(line.into()),
            [] | [";" | ";;", ..] => {}
            _ if section == "QUESTION" => return Some(words.join(" ")),
            [_, _, _, "SOA", ..] => {
                words[6] = "serial";
                return Some(format!("{section} {}", words.join(" ").to_lowercase()));
            }
            _ => return Some(format!("{section} {}", words.join(" ").to_lowercase())),
        }
        None
    });
    facts.collect()
}

#[tokio::test]
async fn dig_sees_the_same_replies_from_bind() {
    let ours = Running::with(EXAMPLE).await;
    let soa = Soa {
        mailbox: Some(name("hostmaster.example.net")),
        refresh: Some(3600),
        retry: Some(600),
        expire: Some(86_400),
        negative_ttl: Some(60),
        ..Soa::default()
    };
    let settings = ZoneSettings {
        name_servers: vec![name("ns.example.net")],
        soa: Some(soa),
        ..ZoneSettings::default()
    };
    ours.builtin
        .configure_zone(&ours.zone, &settings)
        .await
        .unwrap();

    let options = "minimal-responses no-auth; zero-no-soa-ttl no; check-names primary ignore; check-mx ignore;";
    let bind = Bind::builder()
        .zone("example.com")
        .options(options)
        .start()
        .await;
    let sets = sets_in("example.com", EXAMPLE);
    let adds = sets.iter().flat_map(|set| {
        set.values.iter().map(move |value| {
            format!(
                "update add {}. {} {} {value}\n",
                set.name, set.ttl, set.rtype
            )
        })
    });
    bind.update(
        "example.com",
        &format!("check-names off\n{}", adds.collect::<String>()),
    )
    .await;

    let questions = questions();
    let (from_us, from_bind) = tokio::join!(
        dig(ours.address(), &questions),
        dig(bind.dns_address(), &questions)
    );
    assert_eq!(
        (from_us.len(), from_bind.len()),
        (questions.len(), questions.len())
    );
    let replies = questions.iter().zip(from_us.iter().zip(&from_bind));
    let differences: Vec<_> = replies
        .filter(|(_, (ours, theirs))| ours != theirs)
        .map(|(question, (ours, theirs))| {
            format!(
                "{question}\n  only ours: {:?}\n  only BIND's: {:?}",
                ours - theirs,
                theirs - ours
            )
        })
        .collect();
    assert!(
        differences.is_empty(),
        "{} replies differ:\n{}",
        differences.len(),
        differences.join("\n")
    );
    for expected in [
        "NXDOMAIN",
        "REFUSED",
        "YXDOMAIN",
        "BADVERS",
        "flags: do",
        " in srv ",
        " in ds ",
    ] {
        assert!(
            from_us.iter().flatten().any(|fact| fact.contains(expected)),
            "no question led to {expected}"
        );
    }
}
