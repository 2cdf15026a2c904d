//! Sample and generated Corefiles: what they mean, and that plugging in and unplugging lose
//! nothing.
#![cfg(test)]

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zonewright_corefile::{Container, Corefile, is_plugged, plug, unplug};

const PATH: &str = "/etc/coredns/Corefile";
const PATTERN: &str = "/opt/coredns/ours*.server";
const AKS: &str = include_str!("samples/aks-snippets.Corefile");
const EKS: &str = include_str!("samples/eks-crlf-tabs.Corefile");
const K3S: &str = include_str!("samples/k3s.Corefile");
const KUBEADM: &str = include_str!("samples/kubeadm.Corefile");
const RKE2: &str = include_str!("samples/rke2.Corefile");

fn container(files: &[(&str, &str)]) -> Container {
    let variables = [
        ("CLUSTER_ZONE", "azure.internal"),
        ("DNS_PORT", "1053"),
        ("UPSTREAM", "192.0.2.53"),
    ];
    Container {
        files: files
            .iter()
            .map(|(path, text)| (path.to_string(), text.to_string()))
            .collect(),
        variables: variables
            .iter()
            .map(|(name, value)| (name.to_string(), Some(value.to_string())))
            .collect(),
        ..Container::default()
    }
}

fn read(text: &str) -> Corefile {
    Corefile::parse(PATH, text, &container(&[])).unwrap()
}

fn refusal(corefile: &Corefile, zone: &str) -> String {
    corefile
        .admits(&zone.parse().unwrap())
        .err()
        .unwrap_or_default()
}

fn assert_round_trip(text: &str) {
    let plugged = plug(text, PATTERN).unwrap();
    assert!(plugged.starts_with(text) && !is_plugged(text, PATTERN).unwrap());
    assert_eq!(plug(&plugged, PATTERN).unwrap(), plugged);
    let ours = container(&[(
        "/opt/coredns/ours.server",
        "ours.example:53 ours.example:1053 {\n}\n",
    )]);
    let with_ours = Corefile::parse(PATH, &plugged, &ours).unwrap();
    assert!(
        refusal(&with_ours, "ours.example").contains("ours.server:1"),
        "not a block of its own in {plugged:?}"
    );
    assert_eq!(with_ours.listener, read(text).listener);
    assert_eq!(unplug(&plugged, PATTERN).unwrap(), text);
    assert_eq!(unplug(text, PATTERN).unwrap(), text);
}

#[test]
fn every_sample_round_trips_however_it_was_saved() {
    for sample in [AKS, EKS, K3S, KUBEADM, RKE2] {
        let windows = format!("\u{feff}{}", sample.replace('\r', "").replace('\n', "\r\n"));
        for text in [
            sample,
            sample.trim_end(),
            &windows,
            windows.trim_end(),
            &format!("{sample}\n\n# end"),
        ] {
            assert_round_trip(text);
            assert_eq!(
                (read(text).listener, read(text).reloads),
                (read(sample).listener, read(sample).reloads)
            );
        }
    }
    assert!(EKS.contains("\r\n") && plug(EKS, PATTERN).unwrap().ends_with("deleted\r\n"));
}

#[test]
fn later_edits_survive_unplugging() {
    let edit = |text: &str| {
        format!(
            "# top\n{}\nlater.example {{\n  whoami\n}}\n",
            text.replace("cache", "cache ")
        )
    };
    for sample in [KUBEADM, EKS] {
        assert_eq!(
            unplug(&edit(&plug(sample, PATTERN).unwrap()), PATTERN).unwrap(),
            edit(sample)
        );
    }
    let reformatted =
        format!("  import   \"{PATTERN}\"\n{KUBEADM}import {PATTERN}\n# kept\nbroken {{\n");
    assert_eq!(
        unplug(&reformatted, PATTERN).unwrap(),
        format!("{KUBEADM}# kept\nbroken {{\n")
    );
}

#[test]
fn two_connectors_unplug_in_either_order() {
    for sample in [RKE2, EKS.trim_end(), KUBEADM] {
        let both = plug(&plug(sample, "/a/*").unwrap(), "/b/*").unwrap();
        for [first, second] in [["/a/*", "/b/*"], ["/b/*", "/a/*"]] {
            assert_eq!(
                unplug(&unplug(&both, first).unwrap(), second).unwrap(),
                sample
            );
        }
    }
}

#[test]
fn a_block_that_would_swallow_our_line_is_refused() {
    for text in [
        ".:53\nerrors\n",
        ".:53 {\n  health {\n    lameduck 5s\n  }\n",
        ".:53{\nerrors\n",
    ] {
        assert!(
            plug(text, PATTERN)
                .unwrap_err()
                .to_string()
                .starts_with("Corefile:1: nothing can be added")
        );
    }
}

#[test]
fn samples_tell_their_port_reload_and_imports() {
    let facts = |text| {
        (
            read(text).listener.port,
            read(text).reloads,
            read(text).imports("/etc/coredns/custom/a.server"),
        )
    };
    assert_eq!(
        [AKS, EKS, K3S, KUBEADM, RKE2].map(facts),
        [
            (1053, true, true),
            (53, false, false),
            (53, true, true),
            (53, true, false),
            (53, true, false)
        ]
    );
    assert!(read(K3S).imports_blocks_from("/etc/coredns/custom/a.server"));
    assert!(!read(K3S).imports_blocks_from("/etc/coredns/custom/a.override"));
}

#[test]
fn the_listener_is_that_of_the_clusters_block() {
    let text = "(b) {\nbind {$POD_IP} lo {\nexcept ::1\n}\n}\na.example:54 {\n}\n. {\nimport b\nkubernetes c.local\n}";
    let listener = Corefile::parse(
        PATH,
        text,
        &Container {
            default_port: Some(55),
            ..container(&[])
        },
    )
    .unwrap()
    .listener;
    assert_eq!(
        (listener.port, listener.binds),
        (55, vec!["bind {$POD_IP} lo {\nexcept ::1\n}".to_owned()])
    );
}

#[test]
fn zones_that_capture_the_cluster_are_refused() {
    for zone in [
        "orchard.internal",
        "internal",
        "svc.Orchard.internal.",
        "in-addr.arpa",
        "arpa",
    ] {
        assert!(
            refusal(&read(KUBEADM), zone).contains("would capture"),
            "{zone}"
        );
    }
    for zone in [
        "lan.example",
        "myorchard.internal",
        "1.168.192.in-addr.arpa",
        "local",
    ] {
        assert_eq!(refusal(&read(KUBEADM), zone), "");
    }
    assert!(refusal(&read(AKS), "azure.internal").contains("would capture"));
    assert!(refusal(&read("k.example {\nkubernetes\n}"), "example").contains("own zone k.example"));
    assert!(refusal(&read(". {\nwhoami\n}"), "local").contains("own zone cluster.local"));
}

#[test]
fn zones_that_have_a_block_are_refused() {
    let custom = container(&[(
        "/etc/coredns/custom/x.server",
        "\nCorp.Example.:1053 {\n}\nother.example:54 {\n}",
    )]);
    let aks = Corefile::parse(PATH, AKS, &custom).unwrap();
    for zone in ["lab.example", "bench.example", "2.0.192.in-addr.arpa"] {
        assert!(
            refusal(&aks, zone).contains("already has a server block at /etc/coredns/Corefile:3"),
            "{zone}"
        );
    }
    assert!(refusal(&aks, "corp.example").contains("/etc/coredns/custom/x.server:2"));
    for zone in ["retired.example", "other.example", "sub.lab.example"] {
        assert_eq!(refusal(&aks, zone), "");
    }
}

#[test]
fn what_cannot_be_read_says_where_and_why() {
    let hidden = Container {
        has_more_variables: true,
        ..container(&[("/etc/coredns/loop", "import loop\n")])
    };
    for (text, problem) in [
        ("", ":1: no server block"),
        (". {\n}\n}", ":3: } stands where"),
        (". {\nlog }\n", ":2: this } closes nothing"),
        ("a, {\n}", ":1: an address must follow"),
        ("(a) {\n}\n(a) {\n}", ":3: the snippet a is defined twice"),
        ("(a) {\n", ":1: this snippet has no closing"),
        ("import a b", ":1: import takes exactly one"),
        ("import */*", "only one *"),
        ("import loop", "imports itself"),
        (
            &format!("(a) {{\nimport a\n{}\n}}\nimport a", "x".repeat(500_000)),
            "or 8 MiB",
        ),
        (
            ". {\nkubernetes {$SECRET}\n}",
            ":2: the value of SECRET is known only inside the pod",
        ),
    ] {
        let error = Corefile::parse(PATH, text, &hidden)
            .unwrap_err()
            .to_string();
        assert!(error.contains(problem), "{text:?}: {error}");
    }
}

fn generated() -> impl Strategy<Value = String> {
    let directive = prop::sample::select(vec![
        "errors".to_owned(),
        "\tcache   30 ".to_owned(),
        "health {\n lameduck 5s\n}".to_owned(),
        "forward . {$UPSTREAM} {%UPSTREAM%} # }".to_owned(),
        "import custom/*.override".to_owned(),
        "import shared".to_owned(),
        format!("log . \"\\\" }} # é\nimport {PATTERN}\n\""),
        String::new(),
    ]);
    let keys = prop::sample::select(vec![
        "a.example",
        "dns://b.example:53,\nc.example",
        "10.0.0.0/8 tls://d",
    ]);
    let block = (keys, "[ \t\n]", prop::collection::vec(directive, 0..5)).prop_map(
        |(keys, gap, directives)| format!("{keys}{gap}{{\n{}\n}}", directives.join("\n")),
    );
    let filler = prop::sample::select(vec![
        format!("# import {PATTERN}"),
        "import x/*.server".into(),
        " ".into(),
    ]);
    let parts = prop::collection::vec(prop_oneof![block, filler], 0..5);
    ("\u{feff}?", parts, any::<bool>(), "[ \t\r\n]{0,3}").prop_map(|(mark, parts, crlf, end)| {
        let text = format!(
            "{mark}(shared) {{\nlog\n}}\n.:53 {{\n}}\n{}",
            parts.join("\n")
        );
        text.replace('\n', if crlf { "\r\n" } else { "\n" }) + &end
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn generated_corefiles_round_trip(text in generated()) {
        assert_round_trip(&text);
    }

    #[test]
    fn any_text_is_refused_or_round_trips(text in r##"(\{|\}|\(a\)|import|a|,|"|\\|#|\{\$| |\n|\r|é){0,16}"##) {
        let _ = Corefile::parse(PATH, &text, &container(&[]));
        if let Ok(plugged) = plug(&text, PATTERN) {
            prop_assert!(is_plugged(&plugged, PATTERN).unwrap());
            prop_assert_eq!(unplug(&plugged, PATTERN).unwrap(), text);
        }
    }
}
