//! An HTTPRoute's paths, as cloudflared's regular expressions.

use zonewright_core::Hold;

use crate::json::{self, Body, Unread, shapes};

shapes! {
    struct Spec {
        rules: Vec<Rule>,
    }

    struct Rule {
        matches: Vec<Match>,
    }

    struct Match {
        path: Path,
    }

    struct Path {
        r#type: Option<String>,
        value: String,
    }
}

/// None if the route may take any path. The Gateway still does the routing, so a pattern may be
/// wider than its match.
pub(crate) fn paths(route: &str) -> Result<Vec<String>, Hold> {
    let rules = json::parse::<Body<Spec, Unread>>(route)?.spec.rules;
    if rules.iter().any(|rule| rule.matches.is_empty()) {
        return Ok(Vec::new());
    }
    let patterns = rules
        .iter()
        .flat_map(|rule| &rule.matches)
        .map(|one| one.path.pattern());
    Ok(patterns.collect::<Option<_>>().unwrap_or_default())
}

impl Path {
    /// A user's own expression is never passed on: it is in the Gateway's dialect, and one that
    /// cloudflared cannot read would spoil the rules of the whole tunnel. Nor is an escaped path,
    /// since cloudflared sees them decoded.
    fn pattern(&self) -> Option<String> {
        let prefix = self.value.trim_end_matches('/');
        match self.r#type.as_deref() {
            _ if self.value.contains('%') => None,
            Some("Exact") if !self.value.is_empty() => {
                Some(format!("^{}$", regex::escape(&self.value)))
            }
            None | Some("PathPrefix") if !prefix.is_empty() => {
                Some(format!("^{}(/|$)", regex::escape(prefix)))
            }
            _ => None,
        }
    }
}
