//! What CoreDNS sees around its Corefile: files and variables.

use std::collections::BTreeMap;

use crate::Error;
use crate::lexer::Token;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Container {
    /// The files that are known, by absolute path. An import of any other reads as empty.
    pub files: BTreeMap<String, String>,
    /// `None` for a variable whose value is known only inside the pod.
    pub variables: BTreeMap<String, Option<String>>,
    /// Variables that are not listed may be set too.
    pub has_more_variables: bool,
    /// The value of `-dns.port`.
    pub default_port: Option<u16>,
}

impl Container {
    /// The token's text with `{$NAME}` and `{%NAME%}` replaced.
    pub(crate) fn expand(&self, token: &Token) -> Result<String, Error> {
        let mut text = token.text.clone();
        for (open, close) in [("{%", "%}"), ("{$", "}")] {
            let mut done = String::new();
            let mut rest = text.as_str();
            while let Some((before, after)) = rest.split_once(open)
                && let Some((name, after)) = after.split_once(close)
            {
                let value = self.variable(name).ok_or_else(|| {
                    token.error(format!(
                        "the value of {name} is known only inside the pod; give it a literal \
                         value in the container's env"
                    ))
                })?;
                done.extend([before, value]);
                rest = after;
            }
            text = done + rest;
        }
        Ok(text)
    }

    fn variable(&self, name: &str) -> Option<&str> {
        match self.variables.get(name) {
            Some(value) => value.as_deref(),
            None => (!self.has_more_variables).then_some(""),
        }
    }
}

/// `path` as seen from the file `from`, without `.` and `..`.
pub(crate) fn resolve(from: &str, path: &str) -> String {
    let base = if path.starts_with('/') {
        ""
    } else {
        from.rsplit_once('/').map_or("", |(directory, _)| directory)
    };
    let mut parts = Vec::new();
    for part in base.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}

/// Matches a pattern with at most one `*`, as CoreDNS allows. Neither `*` nor `?` stands for a
/// slash.
pub(crate) fn matches(pattern: &str, path: &str) -> bool {
    let pattern: Vec<_> = pattern.chars().collect();
    let path: Vec<_> = path.chars().collect();
    let same = |wanted: &[char], found: &[char]| {
        wanted.len() == found.len()
            && wanted
                .iter()
                .zip(found)
                .all(|(a, b)| a == b || (*a == '?' && *b != '/'))
    };
    let Some(star) = pattern.iter().position(|character| *character == '*') else {
        return same(&pattern, &path);
    };
    let head = &pattern[..star];
    let tail = &pattern[star + 1..];
    let Some(end) = path
        .len()
        .checked_sub(tail.len())
        .filter(|end| *end >= star)
    else {
        return false;
    };
    same(head, &path[..star]) && same(tail, &path[end..]) && !path[star..end].contains(&'/')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_relative_to_the_importing_file() {
        assert_eq!(
            resolve("/etc/coredns/Corefile", "custom/*.server"),
            "/etc/coredns/custom/*.server"
        );
        assert_eq!(resolve("/etc/coredns/Corefile", "./../x//y"), "/etc/x/y");
        assert_eq!(resolve("/etc/coredns/Corefile", "/opt/z"), "/opt/z");
    }

    #[test]
    fn a_glob_stays_within_one_directory() {
        assert!(
            matches("/c/*.server", "/c/a.server")
                && matches("/c/a?*", "/c/ab")
                && matches("/c/a*", "/c/a")
        );
        assert!(
            !matches("/c/*.server", "/c/d/a.server")
                && !matches("/c/a*a", "/c/a")
                && !matches("/c?a", "/c/a")
        );
    }
}
