//! An HTTPProxy's spec, checked. The controller and the admission webhook both read it here.

mod origin;
mod route_rules;

use std::collections::{BTreeSet, HashSet};

use kube::ResourceExt;
use zonewright_api::proxy::Rule;
use zonewright_api::proxy::routing::{Filter, FilterKind, Match, Rewrite};
use zonewright_api::{FieldError, HTTPProxy};
use zonewright_core::Name;

pub(crate) use self::origin::{Host, Origin};
use self::route_rules::{check_filter, check_match};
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
    /// Each with its weight.
    pub origins: Vec<(Origin, u32)>,
}

fn require(holds: bool, field: impl Into<String>, problem: &str) -> Result<(), FieldError> {
    if holds {
        Ok(())
    } else {
        Err(FieldError::new(field, problem))
    }
}

fn are_distinct<T: Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    items.into_iter().all(|item| seen.insert(item))
}

impl Spec {
    pub fn of(proxy: &HTTPProxy) -> Result<Self, FieldError> {
        let name = proxy.name_any();
        let namespace = proxy.namespace().unwrap_or_default();
        let rules = &proxy.spec.rules;
        let is_label = name.len() <= names::MAX_LABEL && !name.contains('.');
        require(
            is_label,
            "metadata.name",
            "use at most 63 characters, and no dots",
        )?;
        require(
            are_distinct(rules.iter().filter_map(|rule| rule.name.as_ref())),
            "spec.rules",
            "two have one name",
        )?;
        let matches: usize = rules.iter().map(|rule| rule.matches.len().max(1)).sum();
        require(
            matches <= MAX_MATCHES,
            "spec.rules",
            "they have over 128 matches; split the proxy",
        )?;
        let hostnames = proxy.spec.hostnames.iter().enumerate().map(|(at, text)| {
            let field = format!("spec.hostnames[{at}]");
            names::ownable(&field, names::hostname(&field, text)?)
        });
        let rules = rules
            .iter()
            .enumerate()
            .map(|(at, rule)| Route::of(&format!("spec.rules[{at}]"), rule, &namespace));
        Ok(Self {
            hostnames: hostnames.collect::<Result<_, _>>()?,
            rules: rules.collect::<Result<_, _>>()?,
        })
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
        let single = kinds()
            .filter(|kind| *kind != FilterKind::ExtensionRef)
            .map(|kind| kind as u8);
        require(
            are_distinct(single),
            format!("{field}.filters"),
            "a type is repeated; merge those filters",
        )?;
        let has = |wanted| kinds().any(|kind| kind == wanted);
        let redirects = has(FilterKind::RequestRedirect);
        require(
            redirects == rule.backends.is_empty(),
            field,
            "give either a backend or a RequestRedirect filter",
        )?;
        require(
            !(redirects && has(FilterKind::UrlRewrite)),
            field,
            "a redirect takes no URLRewrite; remove one",
        )?;

        let origin = |(at, backend): (usize, &zonewright_api::proxy::Backend)| {
            Ok((
                Origin::of(&format!("{field}.backends[{at}]"), backend, namespace)?,
                backend.weight.unwrap_or(1),
            ))
        };
        let origins: Vec<_> = rule
            .backends
            .iter()
            .enumerate()
            .map(origin)
            .collect::<Result<_, FieldError>>()?;
        require(
            are_distinct(origins.iter().map(|(origin, _)| origin)),
            format!("{field}.backends"),
            "one is repeated; add up its weights",
        )?;
        let mut filters = rule.filters.clone();
        if !origins.is_empty() {
            rewrite_host(&format!("{field}.filters"), &mut filters, &origins)?;
        }
        Ok(Self {
            name: rule.name.clone(),
            matches: rule.matches.clone(),
            filters,
            origins,
        })
    }
}

/// Origins route by `Host`, and implementations change that header only through a URLRewrite.
fn rewrite_host(
    field: &str,
    filters: &mut Vec<Filter>,
    origins: &[(Origin, u32)],
) -> Result<(), FieldError> {
    let modifier = filters
        .iter_mut()
        .find_map(|filter| filter.request_header_modifier.as_mut());
    let header = modifier.and_then(|found| {
        found
            .set
            .extract_if(.., |header| header.name.eq_ignore_ascii_case("host"))
            .next()
    });
    let chosen = header
        .map(|header| names::host(field, &header.value))
        .transpose()?;
    filters.retain(|filter| {
        filter
            .request_header_modifier
            .as_ref()
            .is_none_or(|left| *left != Default::default())
    });

    let rewrite = filters
        .iter_mut()
        .find_map(|filter| filter.url_rewrite.as_mut());
    let written = rewrite
        .as_ref()
        .and_then(|rewrite| rewrite.hostname.clone());
    let own = origins[0].0.own_name();
    let is_settled = chosen.is_some()
        || written.is_some()
        || origins.iter().all(|(origin, _)| origin.own_name() == own);
    require(
        is_settled,
        field,
        "the backends have different names, and a rule sends one Host; set it in a URLRewrite",
    )?;
    let hostname = chosen
        .map(|name| name.to_string())
        .or(written)
        .or(own.map(Name::to_string));
    match rewrite {
        Some(rewrite) => rewrite.hostname = hostname,
        None if hostname.is_none() => {}
        None => filters.push(Filter {
            kind: FilterKind::UrlRewrite,
            url_rewrite: Some(Rewrite {
                hostname,
                path: None,
            }),
            request_header_modifier: None,
            response_header_modifier: None,
            request_redirect: None,
            cors: None,
            extension_ref: None,
        }),
    }
    Ok(())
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
        assert!(
            route
                .filters
                .iter()
                .all(|filter| filter.request_header_modifier.is_none())
        );
        route
            .filters
            .into_iter()
            .find_map(|filter| filter.url_rewrite?.hostname)
    }

    #[test]
    fn the_host_is_the_origins_unless_the_user_sets_it() {
        let named = json!({"endpoint": "https://Origin.example"});
        let address = json!({"endpoint": "http://192.0.2.1"});
        let secure = json!({"endpoint": "https://192.0.2.1", "tls": {"hostname": "tls.example"}});
        assert_eq!(
            host_sent(named.clone(), json!([])).as_deref(),
            Some("origin.example")
        );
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
        for endpoint in [
            "http://[2001:db8::1]:8080/",
            "http://web.shop.svc.cluster.local",
            "http://a.svc.example.com",
        ] {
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
        let strip = json!({"type": "URLRewrite", "urlRewrite": strip});
        let exact = json!({"type": "Exact", "value": "/"});
        for (rule, field) in [
            (json!({}), "rule"),
            (json!({"backends": backends, "filters": [redirect]}), "rule"),
            (json!({"filters": [redirect, redirect]}), "rule.filters"),
            (
                json!({"filters": [{"type": "RequestRedirect"}]}),
                "rule.filters[0]",
            ),
            (
                json!({"backends": backends, "filters": [strip], "matches": [{"path": exact}]}),
                "rule.filters[0]",
            ),
            (
                json!({"backends": backends, "matches": [{"path": {"value": "api"}}]}),
                "rule.matches[0].path.value",
            ),
            (
                json!({"backends": backends, "matches": [{"path": {"value": "/a%2"}}]}),
                "rule.matches[0].path.value",
            ),
        ] {
            assert_eq!(route(rule.clone()).unwrap_err().field, field, "{rule}");
        }
    }
}
