//! Ingresses, and through them the annotations, filters and pipeline that every kind shares.

use std::time::Duration;

use zonewright_core::Intent;
use zonewright_index::{Config, Idle, Index, Source};

use crate::world::{NOTHING, Object, World, external_dns, ingress, object, published};

const WEB: &str = "web.test A 192.0.2.1";

fn web() -> Object {
    ingress("web", "web.test")
}

fn with_flags(object: Object, change: impl FnOnce(&mut Config)) -> Vec<String> {
    published(external_dns(&[Source::Ingress], change), [object])
}

fn native(object: Object) -> Vec<String> {
    published(Config::native(), [object])
}

#[test]
fn an_ingress_asks_for_its_rules_its_tls_hosts_and_its_annotation() {
    let all = web()
        .with("spec.tls", "[{hosts: [tls.test, web.test]}]")
        .note("hostname", " Note.test. ,");
    let note = "note.test A 192.0.2.1";
    let tls = "tls.test A 192.0.2.1";
    assert_eq!(native(all.clone()), [note, tls, WEB]);
    assert_eq!(
        native(
            all.clone()
                .note("ingress-hostname-source", "Annotation-Only")
        ),
        [note]
    );
    assert_eq!(
        native(
            all.clone()
                .note("ingress-hostname-source", "defined-hosts-only")
        ),
        [tls, WEB]
    );
    assert_eq!(
        native(all.clone().note("ingress-hostname-source", "both")),
        ["web unlisted Invalid"]
    );
    assert_eq!(
        with_flags(all.clone(), |config| config.ignore_ingress_tls_spec = true),
        [note, WEB]
    );
    assert_eq!(
        with_flags(web(), |config| config.ignore_ingress_rules_spec = true),
        NOTHING
    );
}

#[test]
fn the_class_field_beats_the_class_annotation() {
    let public = |object| {
        with_flags(object, |config| {
            config.ingress_classes = vec!["public".into()]
        })
    };
    let annotated = web().note("kubernetes.io/ingress.class", "public");
    assert_eq!(public(annotated.clone()), [WEB]);
    assert_eq!(
        public(annotated.with("spec.ingressClassName", "private")),
        NOTHING
    );
    assert_eq!(public(web().with("spec.ingressClassName", "public")), [WEB]);
    assert_eq!(public(web()), NOTHING);
}

#[test]
fn targets_split_by_type_and_natively_addresses_beat_a_hostname() {
    let mixed = web().with(
        "status.loadBalancer.ingress",
        "[{ip: '2001:DB8::1', hostname: lb.test}]",
    );
    assert_eq!(
        with_flags(mixed.clone(), |_| ()),
        ["web.test AAAA 2001:db8::1", "web.test CNAME lb.test."]
    );
    assert_eq!(native(mixed), ["web.test AAAA 2001:db8::1"]);
    assert_eq!(
        native(web().note("target", "edge.test.")),
        ["web.test CNAME edge.test."]
    );
}

#[test]
fn a_missing_address_or_a_typo_holds() {
    assert_eq!(
        native(web().with("status", "{}")),
        ["web.test held NoAddress"]
    );
    for (key, value) in [
        ("target", "192.0.2.300"),
        ("target", "a b!"),
        ("target", "lb"),
        ("target", "a.test,b.test"),
        ("ttl", "0"),
        ("ttl", "soon"),
    ] {
        assert_eq!(
            native(web().note(key, value)),
            ["web.test held Invalid"],
            "{key}: {value}"
        );
    }
    assert_eq!(
        native(web().note("hostname", "bad!.test")),
        ["bad!.test misspelled", WEB]
    );
    assert_eq!(
        native(web().note("publish", "flase")),
        ["web unlisted Invalid"]
    );
    assert_eq!(with_flags(web().note("ttl", "soon"), |_| ()), [WEB]);
}

#[test]
fn our_prefix_wins_then_the_newer_and_an_explicit_one_is_read_alone() {
    let alpha = web().note("external-dns.alpha.kubernetes.io/ttl", "1");
    let newer = alpha
        .clone()
        .note("external-dns.kubernetes.io/ttl", "2m0.5s");
    let ours = newer
        .clone()
        .note("ttl", "3")
        .note("corp.test/ttl", "4")
        .note("target", "192.0.2.9");
    assert_eq!(native(alpha), [format!("{WEB} ttl=1")]);
    assert_eq!(native(newer), [format!("{WEB} ttl=120")]);
    assert_eq!(native(ours.clone()), ["web.test A 192.0.2.9 ttl=3"]);
    assert_eq!(
        with_flags(ours, |config| config.annotation_prefix =
            Some("corp.test/".into())),
        [format!("{WEB} ttl=4")]
    );
}

#[test]
fn an_object_that_asks_for_nothing_says_why() {
    let config = external_dns(&[Source::Ingress], |config| {
        config.namespace = Some("default".into());
        config.label_filter = "!hidden".parse().unwrap();
        config.annotation_filter = "!corp.test/hidden".parse().unwrap();
    });
    for (object, reason) in [
        (web().note("publish", "False"), Idle::OptedOut("it".into())),
        (
            web().note("controller", "other"),
            Idle::OtherController("other".into()),
        ),
        (web().label("hidden", ""), Idle::Filtered("--label-filter")),
        (
            web().note("corp.test/hidden", ""),
            Idle::Filtered("--annotation-filter"),
        ),
        (
            ingress("shop/web", "web.test"),
            Idle::Filtered("--namespace"),
        ),
        (ingress("web", ""), Idle::NoHostname),
    ] {
        let world = World::start(config.clone(), [object.clone()]);
        assert_eq!((world.why_idle(&object), world.told.len()), (reason, 0));
    }
    assert_eq!(
        published(config, [web().note("controller", "dns-controller")]),
        [WEB]
    );
}

#[test]
fn an_object_that_does_not_parse_is_held_and_the_field_is_named() {
    let objects = [
        ingress("spec", "a.test").with("spec.rules", "[{host: [1]}]"),
        ingress("meta", "b.test")
            .with("metadata.labels", "{a: 1}")
            .with("metadata.uid", "u1"),
        web()
            .with("metadata.annotations", "null")
            .with("spec.tls", "null"),
        object("ingresses", "", ""),
    ];
    let world = World::start(Config::native(), objects);
    assert_eq!(
        world.lines(),
        ["meta unlisted Invalid", "spec unlisted Invalid", WEB]
    );
    assert!(
        world
            .desired("spec")
            .hold_all
            .as_ref()
            .unwrap()
            .message
            .starts_with("spec.rules[0].host cannot be read")
    );
    assert_eq!(&*world.desired("meta").uid, "u1");
}

#[test]
fn properties_get_external_dns_names_and_reach_only_their_provider() {
    let keys = [
        "alias",
        "aws-weight",
        "azure-tags",
        "cloudflare-proxied",
        "webhook-k",
        "set-identifier",
    ];
    let object = keys
        .iter()
        .fold(web(), |object, key| object.note(key, "true"));
    let cloudflare = "external-dns.kubernetes.io/cloudflare-proxied=true";
    let all = format!(
        "{WEB} set=true alias=true aws/weight=true azure/tags=true {cloudflare} webhook/k=true"
    );
    assert_eq!(native(object.clone()), [all]);
    let aws = with_flags(object, |config| config.provider = Some("aws".into()));
    assert_eq!(aws, [format!("{WEB} set=true alias=true aws/weight=true")]);
}

#[test]
fn min_ttl_and_prefer_alias_only_fill_gaps() {
    let both = |config: &mut Config| {
        (config.min_ttl, config.prefer_alias) = (Duration::from_secs(60), true)
    };
    assert_eq!(
        with_flags(web().note("ttl", "5"), both),
        [format!("{WEB} ttl=5")]
    );
    assert_eq!(
        with_flags(web().note("target", "lb.test"), both),
        ["web.test CNAME lb.test. ttl=60 alias=true"]
    );
}

#[test]
fn nat64_comes_before_the_target_nets() {
    let object = web().note("target", "64:ff9b::c000:205, 10.0.0.1, 10.1.0.1, lb.test");
    let filtered = with_flags(object, |config| {
        config.nat64_networks = vec!["64:ff9b::/96".parse().unwrap()];
        config.target_nets = vec!["0.0.0.0/0".parse().unwrap()];
        config.exclude_target_nets = vec!["10.1.0.0/16".parse().unwrap()];
    });
    assert_eq!(filtered, ["web.test A 10.0.0.1, 192.0.2.5"]);
}

#[test]
fn pointers_are_pooled_skip_wildcards_and_are_held_with_their_address() {
    let config = external_dns(&[Source::Ingress], |config| config.create_ptr = true);
    let mut world = World::start(config, [web().note("hostname", "b.test,*.c.test")]);
    assert!(
        world
            .lines()
            .contains(&"1.2.0.192.in-addr.arpa PTR b.test., web.test.".to_owned())
    );
    let pointer = world
        .desired("web")
        .intent(&"1.2.0.192.in-addr.arpa".parse().unwrap());
    assert!(matches!(pointer, Some(Intent::Publish(sets)) if sets[0].pooled));
    world.apply(web().note("record-type", "none"));
    assert_eq!(world.lines(), [WEB]);
    world.apply(web().with("status", "{}"));
    assert_eq!(
        world.lines(),
        ["web unlisted NoAddress", "web.test held NoAddress"]
    );
    let opted_in = native(
        web()
            .note("record-type", "PTR")
            .note("target", "2001:db8::1"),
    );
    assert_eq!(
        opted_in[0],
        format!(
            "1.{}8.b.d.0.1.0.0.2.ip6.arpa PTR web.test.",
            "0.".repeat(23)
        )
    );
}

#[test]
fn views_are_a_comma_list() {
    let world = World::start(Config::native(), [web().note("view", "lan, default")]);
    assert_eq!(
        world.desired("web").zones.as_ref().unwrap().views,
        ["lan", "default"]
    );
}

#[test]
fn too_many_names_or_records_hold_the_object() {
    let names: Vec<_> = (0..zonewright_core::MAX_NAMES_PER_OBJECT)
        .map(|number| format!("n{number}.test"))
        .collect();
    assert_eq!(
        native(web().note("hostname", &names.join(","))),
        ["web unlisted Invalid"]
    );
    let targets: Vec<_> = (0..10_000)
        .map(|number| std::net::Ipv4Addr::from_bits(number).to_string())
        .collect();
    let vast = web()
        .note("hostname", &names[..10_000].join(","))
        .note("target", &targets.join(","));
    assert_eq!(native(vast), ["web unlisted Invalid"]);
}

#[test]
fn a_setting_that_cannot_work_is_refused_by_its_flag() {
    let refused = |flag: &str, change: fn(&mut Config)| {
        let error = Index::new(external_dns(&[Source::Ingress], change))
            .err()
            .unwrap()
            .to_string();
        assert!(error.contains(flag), "{error}");
    };
    refused("--annotation-prefix", |config| {
        config.annotation_prefix = Some("corp.test".into())
    });
    refused("--ignore-hostname-annotation", |config| {
        config.ignore_hostname_annotation = true
    });
    refused("--fqdn-template", |config| {
        config.fqdn_templates = vec!["{{ .Name".into()]
    });
    refused("--target-template", |config| {
        config.target_templates = vec!["{{ upper .Name }}".into()]
    });
    refused("--nat64-networks", |config| {
        config.nat64_networks = vec!["64:ff9b::/64".parse().unwrap()]
    });
    refused("--default-targets", |config| {
        config.default_targets = vec!["10.0.0.256".into()]
    });
    refused("--crd-source-apiversion", |config| {
        config.crd_source_apiversion = "v1".into()
    });
    refused("--unstructured-resource", |config| {
        config.unstructured_resources = vec!["widgets".into()]
    });
    refused("--ingress-class", |config| {
        config.ingress_classes = vec!["a".into()];
        config.annotation_filter = "kubernetes.io/ingress.class=a".parse().unwrap();
    });
}

#[test]
fn names_without_a_comma_between_them_are_not_glued_together() {
    let web = |names| ingress("web", "").note("hostname", names);
    assert_eq!(
        published(Config::native(), [web(" a.test,\n b.test\n")]),
        ["a.test A 192.0.2.1", "b.test A 192.0.2.1"]
    );
    let world = World::start(Config::native(), [web("a.test\nb.test")]);
    assert!(world.desired("web").intents.is_empty());
    assert!(
        world
            .desired("web")
            .hold_on_unlisted()
            .unwrap()
            .message
            .contains("a comma between names")
    );
}
