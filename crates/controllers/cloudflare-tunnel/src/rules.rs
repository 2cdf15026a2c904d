//! From a tunnel's usage and its present ingress rules to those that it should have. Pure.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::Map;
use zonewright_api::CloudflareTunnel;
use zonewright_cloudflare::IngressRule;
use zonewright_core::{Name, short_hash};
use zonewright_engine::gate::Cleared;
use zonewright_engine::gate::tunnels::Unrouted;
use zonewright_index::Origin;

use crate::usage::{Claim, Usage};

const NOT_FOUND: &str = "http_status:404";

/// Only [`wanted`] makes one, so a hostname loses its rules only if the gate has cleared it.
pub struct Wanted {
    rules: Vec<IngressRule>,
    /// On an adopted tunnel, the marks of those that are ours.
    pub marks: BTreeSet<String>,
    /// Paths that two objects send to different places.
    pub clashes: BTreeSet<String>,
}

impl Wanted {
    pub fn rules(&self) -> &[IngressRule] {
        &self.rules
    }
}

/// The hostnames of those present rules that are ours to remove, and that no user asks to keep.
pub fn unclaimed(
    tunnel: &CloudflareTunnel,
    usage: &Usage,
    present: &[IngressRule],
) -> BTreeSet<Name> {
    let is_ours = ownership(tunnel);
    let is_claimed =
        |hostname| usage.granted.contains_key(hostname) || usage.held.contains(hostname);
    let rules = present.iter().filter(|rule| {
        !rule.is_catch_all() && is_ours(rule) && !is_block(rule) && !is_claimed(&rule.hostname)
    });
    rules
        .map(|rule| Name::from_stored(&rule.hostname))
        .collect()
}

/// Tells our rules from those that an adopted tunnel came with.
fn ownership(tunnel: &CloudflareTunnel) -> impl Fn(&IngressRule) -> bool {
    let noted: BTreeSet<_> = tunnel
        .status
        .iter()
        .flat_map(|status| &status.own_rules)
        .collect();
    move |rule| tunnel.spec.adopt.is_none() || noted.contains(&mark(rule))
}

pub fn wanted(
    tunnel: &CloudflareTunnel,
    usage: &Usage,
    present: &[IngressRule],
    cleared: &Cleared<Unrouted>,
) -> Wanted {
    let mut ours = Vec::new();
    let mut clashes = BTreeSet::new();
    for (hostname, claims) in &usage.granted {
        ours.extend(of_hostname(hostname, claims, usage, &mut clashes));
    }
    let is_adopted = tunnel.spec.adopt.is_some();
    let is_ours = ownership(tunnel);
    let may_go = |hostname: &String| {
        usage.granted.contains_key(hostname) || cleared.contains(&Name::from_stored(hostname))
    };
    let taken: BTreeSet<_> = ours.iter().map(mark).collect();
    let mut foreign = Vec::new();
    for rule in present
        .iter()
        .filter(|rule| !rule.is_catch_all() && !taken.contains(&mark(rule)))
    {
        if !is_ours(rule) {
            foreign.push(rule.clone());
        } else if is_block(rule) {
            ours.extend(usage.is_partial.then(|| rule.clone()));
        } else if usage.held.contains(&rule.hostname) || !may_go(&rule.hostname) {
            ours.push(rule.clone());
        }
    }
    ours.extend(blocks(usage, &ours, present));
    ours.sort_by_cached_key(precedence);
    let marks = ours.iter().filter(|_| is_adopted).map(mark).collect();
    let mut placed: Vec<_> = ours
        .into_iter()
        .map(|rule| (place_among(&foreign, &rule), rule))
        .collect();
    placed.extend(foreign.into_iter().enumerate());
    placed.sort_by_key(|(place, _)| *place);
    let kept_fallback = present
        .last()
        .filter(|last| is_adopted && last.is_catch_all());
    let fallback = kept_fallback.cloned().unwrap_or_else(|| IngressRule {
        service: tunnel
            .spec
            .fallback
            .as_deref()
            .filter(|_| !is_adopted)
            .unwrap_or(NOT_FOUND)
            .to_owned(),
        ..IngressRule::default()
    });
    Wanted {
        rules: placed
            .into_iter()
            .map(|(_, rule)| rule)
            .chain([fallback])
            .collect(),
        marks,
        clashes,
    }
}

fn is_block(rule: &IngressRule) -> bool {
    rule.service == NOT_FOUND
}

/// Rules that keep the requests of routes that have opted out from a Gateway's wider rule.
fn blocks(usage: &Usage, ours: &[IngressRule], present: &[IngressRule]) -> Vec<IngressRule> {
    let taken: BTreeSet<_> = ours.iter().map(mark).collect();
    let wildcards: Vec<_> = ours
        .iter()
        .filter(|rule| rule.hostname.starts_with('*'))
        .collect();
    let is_needed = |block: &IngressRule| {
        let is_below = |wide: &&IngressRule| {
            block.hostname.ends_with(&wide.hostname[1..])
                && !usage.observed.contains_key(&wide.hostname)
        };
        usage.granted.contains_key(&block.hostname)
            || wildcards.iter().any(is_below)
            || (usage.held.contains(&block.hostname) && present.contains(block))
    };
    let all = usage.blocked.iter().map(|(hostname, path)| IngressRule {
        hostname: hostname.clone(),
        path: path.clone(),
        service: NOT_FOUND.to_owned(),
        ..IngressRule::default()
    });
    all.filter(|block| !taken.contains(&mark(block)) && is_needed(block))
        .collect()
}

/// Stands for a rule in the status. It leaves out the origin, so that an edited rule is still ours
/// to set back.
fn mark(rule: &IngressRule) -> String {
    short_hash([rule.hostname.as_str(), rule.path.as_str()], 12)
}

/// How many of others' rules go ahead of ours: their narrower ones, but none that would take all of
/// its requests.
fn place_among(foreign: &[IngressRule], ours: &IngressRule) -> usize {
    let hides_ours = |rule: &IngressRule| {
        let is_above = rule
            .hostname
            .strip_prefix('*')
            .is_some_and(|domain| ours.hostname.ends_with(domain));
        (is_above || rule.hostname == ours.hostname) && !rule.path.contains(char::is_alphanumeric)
    };
    let open = foreign.iter().position(hides_ours).unwrap_or(foreign.len());
    if ours.hostname.starts_with('*') {
        return open;
    }
    foreign[..open]
        .iter()
        .rposition(|rule| rule.hostname == ours.hostname)
        .map_or(0, |at| at + 1)
}

fn of_hostname(
    hostname: &str,
    claims: &[Claim],
    usage: &Usage,
    clashes: &mut BTreeSet<String>,
) -> Vec<IngressRule> {
    let mut winners: Vec<(&str, &Claim)> = Vec::new();
    for claim in claims {
        let paths = &claim.tunnel_target.paths;
        for path in paths
            .iter()
            .map(String::as_str)
            .chain(paths.is_empty().then_some(""))
        {
            match winners.iter().find(|(taken, _)| *taken == path) {
                None => winners.push((path, claim)),
                Some((_, winner))
                    if winner.tunnel_target.origin == claim.tunnel_target.origin
                        || claim.is_of_a_parent() => {}
                Some((_, winner)) => {
                    clashes.insert(format!(
                        "{hostname} of {} leads to {}",
                        claim.object, winner.object
                    ));
                }
            }
        }
    }
    let is_blocked = |path: &str| {
        usage
            .blocked
            .contains(&(hostname.to_owned(), path.to_owned()))
    };
    winners.retain(|(path, claim)| !(claim.is_of_a_parent() && is_blocked(path)));
    winners
        .into_iter()
        .map(|(path, claim)| rule(hostname, path, &claim.tunnel_target.origin))
        .collect()
}

fn rule(hostname: &str, path: &str, origin: &Origin) -> IngressRule {
    let mut origin_request = Map::new();
    if origin.url.starts_with("https:") {
        match &origin.server_name {
            Some(name) => origin_request.insert("originServerName".into(), name.as_str().into()),
            None => origin_request.insert("matchSNItoHost".into(), true.into()),
        };
        origin_request.extend(
            origin
                .no_tls_verify
                .then(|| ("noTLSVerify".into(), true.into())),
        );
    }
    let hostname = hostname.to_owned();
    let path = path.to_owned();
    let service = origin.url.clone();
    IngressRule {
        hostname,
        path,
        service,
        origin_request,
        rest: Map::new(),
    }
}

/// The first match wins, so the narrower comes first: of hostnames, and then of paths.
fn precedence(rule: &IngressRule) -> impl Ord + use<> {
    let wildcard_depth = rule
        .hostname
        .starts_with('*')
        .then(|| Reverse(rule.hostname.split('.').count()));
    let is_prefix = !rule.path.ends_with('$');
    (
        wildcard_depth,
        rule.hostname.clone(),
        is_prefix,
        Reverse(rule.path.len()),
        rule.path.clone(),
    )
}
