use super::*;
use crate::fixtures::*;
use crate::{ZoneChoice, ZoneId};

fn router(zones: impl IntoIterator<Item = ZoneConfig>) -> Router {
    let mut router = Router::default();
    zones.into_iter().for_each(|config| router.add(Arc::new(config), false));
    router
}

fn roles(router: &Router, request: &DesiredRecords) -> Vec<String> {
    let route = router.route(request, &request.intents[0].0);
    let zones = route.zones.iter().map(|(config, role)| format!("{} {role:?}", config.id));
    zones.chain(route.no_zone_reason.map(|outcome| outcome.reason.to_string())).collect()
}

fn of_namespace(id: &str, apex: &str, grants: Vec<Grant>) -> ZoneConfig {
    let home = id.split('/').next().unwrap().into();
    ZoneConfig { audience: Audience::Namespace { home, cluster_scoped: false, grants }, ..native(id, apex) }
}

fn choosing(choice: ZoneChoice, request: DesiredRecords) -> DesiredRecords {
    DesiredRecords { zones: Some(Box::new(choice)), ..request }
}

#[test]
fn the_closest_zone_is_home_but_not_to_its_own_delegation() {
    let router = router([native("top", "z.test"), native("eu", "eu.z.test")]);
    assert_eq!(roles(&router, &asks("a/x", "x.eu.z.test", "A 192.0.2.1")), ["eu Home", "top Former"]);
    assert_eq!(roles(&router, &asks("a/x", "eu.z.test", "NS ns.example")), ["top Home"]);
    assert_eq!(roles(&router, &asks("a/x", "badz.test", "A 192.0.2.1")), ["NotApplicable"]);
    assert_eq!(roles(&router, &DesiredRecords { authored: true, ..asks("a/x", "y.test", "hold") }), ["NoMatchingZone"]);
}

#[test]
fn a_retiring_zone_hands_its_names_up() {
    let router = router([native("top", "z.test"), ZoneConfig { retiring: true, ..native("eu", "eu.z.test") }]);
    assert_eq!(roles(&router, &asks("a/x", "x.eu.z.test", "hold")), ["eu Retiring", "top Home"]);
}

#[test]
fn a_view_never_falls_back_to_another() {
    let router =
        router([native("public", "z.test"), ZoneConfig { view: Some("lan".into()), ..native("lan", "z.test") }]);
    let in_views = |views: &[&str]| {
        let choice = ZoneChoice { zone: None, views: views.iter().map(ToString::to_string).collect() };
        roles(&router, &choosing(choice, asks("a/x", "x.z.test", "hold")))
    };
    assert_eq!(in_views(&[]), ["public Home"]);
    assert_eq!(in_views(&["lan"]), ["lan Home"]);
    assert_eq!(in_views(&["lan", "default"]), ["public Home", "lan Home"]);
    assert_eq!(in_views(&["lna"]), ["public Unchosen", "lan Unchosen", "NotApplicable"]);
}

#[test]
fn a_tenants_zone_draws_no_neighbours_names() {
    let router =
        router([of_namespace("dns/top", "z.test", vec![Grant::default()]), of_namespace("b/eu", "eu.z.test", vec![])]);
    let request = asks("a/x", "x.eu.z.test", "A 192.0.2.1");
    assert_eq!(roles(&router, &request), ["dns/top Home"]);
    let choice = ZoneChoice { zone: Some(ZoneId::of("b", "eu")), views: Vec::new() };
    assert_eq!(roles(&router, &choosing(choice, request)), ["dns/top Unchosen", "NotAllowed"]);
}

#[test]
fn grants_are_bounded() {
    let is_allowed = |grant: &Grant, path: &str, host: &str, text: &str| {
        let request = asks(path, host, text);
        let Intent::Publish(claim) = intent(text) else { panic!() };
        of_namespace("dns/z", "z.test", vec![grant.clone()]).permit(&request, &name(host), &claim).refusal.is_none()
    };
    let plain = Grant::default();
    assert!(is_allowed(&plain, "a/x", "*.x.z.test", "CNAME lb.example"));
    assert!(!is_allowed(&plain, "a/x", "_acme-challenge.z.test", "CNAME lb.example"));
    assert!(!is_allowed(&plain, "a/x", "*.z.test", "CNAME lb.example"));
    assert!(!is_allowed(&plain, "a/x", "x.z.test", "MX 10 mx.example"));
    assert!(!is_allowed(&plain, "a/x", "x.z.test", "NS ns.example"));
    assert!(is_allowed(&plain, "dns/x", "_dmarc.z.test", "TXT \"x\""));
    assert!(!is_allowed(&plain, "dns/x", "x._zw.z.test", "TXT \"x\""));

    let wide = Grant { names: vec![name("*.a.z.test"), name("_sip.a.z.test")], types: vec![RecordType::Txt], ..plain };
    assert!(
        is_allowed(&wide, "a/x", "x.a.z.test", "TXT \"x\"") && is_allowed(&wide, "a/x", "_sip.a.z.test", "TXT \"x\"")
    );
    assert!(
        !is_allowed(&wide, "a/x", "_other.a.z.test", "TXT \"x\"") && !is_allowed(&wide, "a/x", "b.z.test", "TXT \"x\"")
    );
}

#[test]
fn a_wildcard_cname_under_the_apex_needs_a_vetted_request() {
    let zone = of_namespace("dns/z", "z.test", vec![Grant::default()]);
    for domain_verified in [false, true] {
        let request = DesiredRecords { domain_verified, ..asks("a/x", "*.z.test", "CNAME lb.example") };
        let (host, Intent::Publish(claim)) = &request.intents[0] else { panic!() };
        assert_eq!(zone.permit(&request, host, claim).claim.is_some(), domain_verified);
    }
}

#[test]
fn tenants_adopt_only_by_grant() {
    let request = DesiredRecords { adopt: true, ..asks("a/x", "x.z.test", "A 192.0.2.1") };
    let (host, Intent::Publish(claim)) = &request.intents[0] else { panic!() };
    for adopt in [false, true] {
        let zone = of_namespace("dns/z", "z.test", vec![Grant { adopt, ..Grant::default() }]);
        assert_eq!(zone.permit(&request, host, claim).may_adopt, adopt);
    }
}

#[test]
fn on_route_53_a_name_goes_to_every_private_zone_unless_it_names_one() {
    let mut router = Router::default();
    for (id, apex, is_private) in [("public", "z.test", false), ("outer", "z.test", true), ("inner", "eu.z.test", true)]
    {
        let config = external_dns(|rules| rules.fills_every_private_zone = true);
        router.add(Arc::new(ZoneConfig { id: ZoneId(id.into()), apex: name(apex), ..config }), is_private);
    }
    let pinned = |id: &str| {
        let mut request = asks("a/x", "x.eu.z.test", "A 192.0.2.1");
        let Intent::Publish(claim) = &mut request.intents[0].1 else { panic!("a claim") };
        *claim = [crate::WantedSet {
            properties: [(Properties::HOSTED_ZONE, id)].into_iter().collect(),
            ..claim[0].clone()
        }]
        .into();
        roles(&router, &request)
    };
    assert_eq!(pinned("/hostedzone/outer"), ["outer Home"]);
    assert_eq!(pinned("typo"), ["inner Home", "public Home", "outer Home"]);
}
