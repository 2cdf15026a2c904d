//! An HTTPProxy's spec, checked. The controller and the admission webhook both read it here.

use std::collections::{BTreeSet, HashSet};
use std::net::IpAddr;

use kube::ResourceExt;
use url::Url;
use zonewright_api::proxy::routing::{Filter, FilterKind, Match, PathChange, PathChangeKind, PathMatchKind, Rewrite};
use zonewright_api::proxy::{Backend, Rule};
use zonewright_api::{FieldError, HTTPProxy};
use zonewright_core::Name;
use zonewright_net::Egress;

use crate::names;

/// An HTTPRoute takes no more, over all its rules.
const MAX_MATCHES: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub hostnames: BTreeSet<Name>,
    pub(crate) rules: Vec<Route>,
}

/// A rule with its `Host` rewrite in place.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Route {
    pub name: Option<String>,
    pub matches: Vec<Match>,
    pub filters: Vec<Filter>,
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    pub host: Host,
    pub port: u16,
    /// The name in its certificate; none for plain HTTP.
    pub tls: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Host {
    Name(Name),
    Address(IpAddr),
}

fn require(holds: bool, field: impl Into<String>, problem: &str) -> Result<(), FieldError> {
    if holds { Ok(()) } else { Err(FieldError::new(field, problem)) }
}

fn are_distinct<T: Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    items.into_iter().all(|item| seen.insert(item))
}

impl Spec {
    pub fn of(proxy: &HTTPProxy) -> Result<Self, FieldError> {
        let (name, namespace, rules) = (proxy.name_any(), proxy.namespace().unwrap_or_default(), &proxy.spec.rules);
        let is_label = name.len() <= names::MAX_LABEL && !name.contains('.');
        require(is_label, "metadata.name", "use at most 63 characters, and no dots")?;
        require(are_distinct(rules.iter().filter_map(|rule| rule.name.as_ref())), "spec.rules", "two have one name")?;
        let matches: usize = rules.iter().map(|rule| rule.matches.len().max(1)).sum();
        require(matches <= MAX_MATCHES, "spec.rules", "they have over 128 matches; split the proxy")?;
        let hostnames = proxy.spec.hostnames.iter().enumerate().map(|(at, text)| {
            let field = format!("spec.hostnames[{at}]");
            names::ownable(&field, names::hostname(&field, text)?)
        });
        let rules =
            rules.iter().enumerate().map(|(at, rule)| Route::of(&format!("spec.rules[{at}]"), rule, &namespace));
        Ok(Self { hostnames: hostnames.collect::<Result<_, _>>()?, rules: rules.collect::<Result<_, _>>()? })
    }
}

impl Route {
    fn of(field: &str, rule: &Rule, namespace: &str) -> Result<Self, FieldError> {
        for (at, found) in rule.matches.iter().enumerate() {
            check_match(&format!("{field}.matches[{at}]"), found)?;
        }
        for (at, filter) in rule.filters.iter().enumerate() {
            check_filter(&format!("{field}.filters[{at}]"), filter, &rule.matches)?;
        }
        let kinds = || rule.filters.iter().map(|filter| filter.kind);
        let single = kinds().filter(|kind| *kind != FilterKind::ExtensionRef).map(|kind| kind as u8);
        require(are_distinct(single), format!("{field}.filters"), "a type is repeated; merge those filters")?;
        let has = |wanted| kinds().any(|kind| kind == wanted);
        let redirects = has(FilterKind::RequestRedirect);
        require(redirects == rule.backends.is_empty(), field, "give either a backend or a RequestRedirect filter")?;
        require(!(redirects && has(FilterKind::UrlRewrite)), field, "a redirect takes no URLRewrite; remove one")?;

        let origin =
            rule.backends.first().map(|backend| Origin::of(&format!("{field}.backends[0]"), backend, namespace));
        let (origin, mut filters) = (origin.transpose()?, rule.filters.clone());
        if let Some(origin) = &origin {
            rewrite_host(&format!("{field}.filters"), &mut filters, origin)?;
        }
        Ok(Self { name: rule.name.clone(), matches: rule.matches.clone(), filters, origin })
    }
}

fn check_match(field: &str, found: &Match) -> Result<(), FieldError> {
    let headers = found.headers.iter().map(|header| header.name.to_ascii_lowercase());
    let is_unique = are_distinct(headers) && are_distinct(found.query_params.iter().map(|one| &one.name));
    require(is_unique, field, "a header or a parameter is named twice; give it a match of its own")?;
    let Some(path) = found.path.as_ref().filter(|path| path.kind != PathMatchKind::RegularExpression) else {
        return Ok(());
    };
    let (path, field) = (path.value.as_str(), format!("{field}.path.value"));
    let is_normal = !path.contains("//") && !path.split('/').any(|part| matches!(part, "." | ".."));
    require(path.starts_with('/') && is_normal, &field, "start with /, and leave out //, /./ and /../")?;
    let is_escape = |rest: &str| {
        rest.get(..2)
            .is_some_and(|code| code.bytes().all(|b| b.is_ascii_hexdigit()) && !code.eq_ignore_ascii_case("2f"))
    };
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-/._~!$&'()*+,;=:@%".contains(&byte);
    let is_encoded = path.bytes().all(is_plain) && path.split('%').skip(1).all(is_escape);
    require(is_encoded, field, "percent-encode what cannot stand in a URL's path; %2F is not allowed")
}

fn check_filter(field: &str, filter: &Filter, matches: &[Match]) -> Result<(), FieldError> {
    let given = [
        (FilterKind::RequestHeaderModifier, filter.request_header_modifier.is_some()),
        (FilterKind::ResponseHeaderModifier, filter.response_header_modifier.is_some()),
        (FilterKind::RequestRedirect, filter.request_redirect.is_some()),
        (FilterKind::UrlRewrite, filter.url_rewrite.is_some()),
        (FilterKind::Cors, filter.cors.is_some()),
        (FilterKind::ExtensionRef, filter.extension_ref.is_some()),
    ];
    let fits_type = given.iter().all(|(kind, is_given)| *is_given == (*kind == filter.kind));
    require(fits_type, field, "give the field that type names, and no other")?;
    if let Some(modifier) = filter.request_header_modifier.as_ref().or(filter.response_header_modifier.as_ref()) {
        let headers = || modifier.set.iter().chain(&modifier.add);
        let names = headers().map(|header| &header.name).chain(&modifier.remove).map(|name| name.to_ascii_lowercase());
        require(are_distinct(names), field, "a header is named twice; give each one action")?;
        let is_one_line = headers().all(|header| !header.value.contains(|c: char| c.is_control() && c != '\t'));
        require(is_one_line, field, "a header's value holds a line break or a control character; remove it")?;
    }
    let code = filter.request_redirect.as_ref().and_then(|redirect| redirect.status_code);
    let is_redirect = code.is_none_or(|code| matches!(code, 301..=303 | 307 | 308));
    require(is_redirect, format!("{field}.requestRedirect.statusCode"), "give 301, 302, 303, 307 or 308")?;
    let redirected = filter.request_redirect.as_ref().and_then(|redirect| redirect.path.as_ref());
    let path = redirected.or(filter.url_rewrite.as_ref().and_then(|rewrite| rewrite.path.as_ref()));
    path.map_or(Ok(()), |path| check_path_change(field, path, matches))
}

fn check_path_change(field: &str, path: &PathChange, matches: &[Match]) -> Result<(), FieldError> {
    let by_prefix = path.kind == PathChangeKind::ReplacePrefixMatch;
    let fits_type = path.replace_prefix_match.is_some() == by_prefix && path.replace_full_path.is_some() != by_prefix;
    require(fits_type, field, "in path, give the field that type names, and no other")?;
    let is_prefix = |found: &Match| found.path.as_ref().is_none_or(|path| path.kind == PathMatchKind::PathPrefix);
    let has_one_prefix = matches.len() <= 1 && matches.iter().all(is_prefix);
    require(!by_prefix || has_one_prefix, field, "ReplacePrefixMatch needs a rule with just one match, by PathPrefix")
}

/// Origins route by `Host`, and implementations change that header only through a URLRewrite.
fn rewrite_host(field: &str, filters: &mut Vec<Filter>, origin: &Origin) -> Result<(), FieldError> {
    let modifier = filters.iter_mut().find_map(|filter| filter.request_header_modifier.as_mut());
    let header =
        modifier.and_then(|found| found.set.extract_if(.., |header| header.name.eq_ignore_ascii_case("host")).next());
    let chosen = header.map(|header| names::host(field, &header.value)).transpose()?;
    filters.retain(|filter| filter.request_header_modifier.as_ref().is_none_or(|left| *left != Default::default()));

    let rewrite = filters.iter_mut().find_map(|filter| filter.url_rewrite.as_mut());
    let written = rewrite.as_ref().and_then(|rewrite| rewrite.hostname.clone());
    let own = if let Host::Name(name) = &origin.host { Some(name) } else { origin.tls.as_ref() };
    let hostname = chosen.map(|name| name.to_string()).or(written).or(own.map(Name::to_string));
    match rewrite {
        Some(rewrite) => rewrite.hostname = hostname,
        None if hostname.is_none() => {}
        None => filters.push(Filter {
            kind: FilterKind::UrlRewrite,
            url_rewrite: Some(Rewrite { hostname, path: None }),
            request_header_modifier: None,
            response_header_modifier: None,
            request_redirect: None,
            cors: None,
            extension_ref: None,
        }),
    }
    Ok(())
}

impl Origin {
    fn of(backend_field: &str, backend: &Backend, namespace: &str) -> Result<Self, FieldError> {
        let field = &format!("{backend_field}.endpoint");
        // The URL is never quoted, since it may hold a password.
        let malformed = || FieldError::new(field, "write it as http(s)://HOST[:PORT], with no user, path or query");
        let url = zonewright_net::parse_url(&backend.endpoint).ok().filter(is_bare).ok_or_else(malformed)?;
        let host = match url.host().ok_or_else(malformed)? {
            url::Host::Domain(text) => Host::Name(outside_name(field, text, namespace)?),
            url::Host::Ipv4(address) => Host::Address(outside_address(field, address.into())?),
            url::Host::Ipv6(address) => Host::Address(outside_address(field, address.to_canonical())?),
        };
        let field = &format!("{backend_field}.tls.hostname");
        let tls = match (url.scheme() == "https", &backend.tls, &host) {
            (false, None, _) => None,
            (false, Some(_), _) => return Err(FieldError::new(field, "it needs an https endpoint")),
            (true, Some(tls), _) => Some(names::host(field, &tls.hostname)?),
            (true, None, Host::Name(name)) => Some(name.clone()),
            (true, None, Host::Address(_)) => {
                return Err(FieldError::new(field, "give the name in the origin's certificate"));
            }
        };
        Ok(Self { host, tls, port: url.port_or_known_default().filter(|port| *port != 0).ok_or_else(malformed)? })
    }
}

fn is_bare(url: &Url) -> bool {
    url.username().is_empty() && url.password().or(url.query()).or(url.fragment()).is_none() && url.path() == "/"
}

/// The Gateway calls origins from inside the cluster, so a tenant must not name a neighbour's Service.
fn outside_name(field: &str, text: &str, namespace: &str) -> Result<Name, FieldError> {
    let name = names::host(field, text)?;
    let labels: Vec<_> = name.labels().collect();
    require(labels.len() > 1 && labels.last() != Some(&"localhost"), field, "give the origin's full name")?;
    let is_internal = |at: &usize| matches!(labels[*at..], ["svc"] | ["svc" | "pod", .., "local"]);
    let is_neighbours = (1..labels.len()).find(is_internal).is_some_and(|at| labels[at - 1] != namespace);
    require(!is_neighbours, field, "it names something in another namespace; use a Service of your own")?;
    Ok(name)
}

/// EndpointSlices take none of these, whatever `--allow-egress` says.
fn outside_address(field: &str, address: IpAddr) -> Result<IpAddr, FieldError> {
    let is_routable = Egress::guarded([]).check(address).is_ok() && !address.is_multicast();
    require(is_routable, field, "a loopback, link-local, multicast or unspecified address cannot be an origin")?;
    Ok(address)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn route(rule: Value) -> Result<Route, FieldError> {
        Route::of("rule", &serde_json::from_value(rule).unwrap(), "shop")
    }

    fn host_sent(backend: Value, filters: Value) -> Option<String> {
        let route = route(json!({"backends": [backend], "filters": filters})).unwrap();
        assert!(route.filters.iter().all(|filter| filter.request_header_modifier.is_none()));
        route.filters.into_iter().find_map(|filter| filter.url_rewrite?.hostname)
    }

    #[test]
    fn the_host_is_the_origins_unless_the_user_sets_it() {
        let (named, address) = (json!({"endpoint": "https://Origin.example"}), json!({"endpoint": "http://192.0.2.1"}));
        let secure = json!({"endpoint": "https://192.0.2.1", "tls": {"hostname": "tls.example"}});
        assert_eq!(host_sent(named.clone(), json!([])).as_deref(), Some("origin.example"));
        assert_eq!(host_sent(secure, json!([])).as_deref(), Some("tls.example"));
        assert_eq!(host_sent(address.clone(), json!([])), None);
        let set = json!({"set": [{"name": "HOST", "value": "mine.example"}]});
        for backend in [named, address] {
            let filters = json!([{"type": "RequestHeaderModifier", "requestHeaderModifier": set}]);
            assert_eq!(host_sent(backend, filters).as_deref(), Some("mine.example"));
        }
    }

    #[test]
    fn endpoints_are_bare_and_not_a_neighbours() {
        let accepts = |endpoint: &str| route(json!({"backends": [{"endpoint": endpoint}]})).is_ok();
        for endpoint in ["http://[2001:db8::1]:8080/", "http://web.shop.svc.cluster.local", "http://a.svc.example.com"]
        {
            assert!(accepts(endpoint), "{endpoint}");
        }
        for endpoint in [
            "ftp://a.example",
            "http://a.example/path",
            "http://a.example?q",
            "http://me:secret@a.example",
            "http://a.example:0",
            "http://127.0.0.1",
            "http://[fe80::1]",
            "http://localhost",
            "http://web.bank.svc",
            "http://web.bank.svc.cluster.local",
            "https://192.0.2.1",
        ] {
            assert!(!accepts(endpoint), "{endpoint}");
        }
    }

    #[test]
    fn a_rule_that_no_route_could_hold_names_its_field() {
        let backends = json!([{"endpoint": "http://a.example"}]);
        let redirect = json!({"type": "RequestRedirect", "requestRedirect": {}});
        let strip = json!({"path": {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/"}});
        let (strip, exact) =
            (json!({"type": "URLRewrite", "urlRewrite": strip}), json!({"type": "Exact", "value": "/"}));
        for (rule, field) in [
            (json!({}), "rule"),
            (json!({"backends": backends, "filters": [redirect]}), "rule"),
            (json!({"filters": [redirect, redirect]}), "rule.filters"),
            (json!({"filters": [{"type": "RequestRedirect"}]}), "rule.filters[0]"),
            (json!({"backends": backends, "filters": [strip], "matches": [{"path": exact}]}), "rule.filters[0]"),
            (json!({"backends": backends, "matches": [{"path": {"value": "api"}}]}), "rule.matches[0].path.value"),
            (json!({"backends": backends, "matches": [{"path": {"value": "/a%2"}}]}), "rule.matches[0].path.value"),
        ] {
            assert_eq!(route(rule.clone()).unwrap_err().field, field, "{rule}");
        }
    }
}
