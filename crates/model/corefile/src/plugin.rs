//! A user's extra directive for our server blocks.

use std::fmt;
use std::str::FromStr;

use zonewright_core::excerpt;

use crate::lexer::{Token, tokens};

const MAX_BYTES: usize = 4096;

/// Directives that the connector writes itself, or that would take its place.
const RESERVED: [&str; 4] = ["auto", "bind", "file", "reload"];

/// Exactly one directive, perhaps with a nested block, that ends where its text ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plugin(String);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} {problem}")]
pub struct PluginError {
    text: String,
    problem: String,
}

impl FromStr for Plugin {
    type Err = PluginError;

    fn from_str(text: &str) -> Result<Self, PluginError> {
        let text = text.trim().replace("\r\n", "\n");
        check(&text).map_err(|problem| PluginError {
            text: excerpt(&text),
            problem,
        })?;
        Ok(Self(text))
    }
}

impl fmt::Display for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn check(text: &str) -> Result<(), String> {
    if text.len() > MAX_BYTES {
        return Err(format!("is over the limit of {MAX_BYTES} bytes"));
    }
    if text.contains(|c: char| (c.is_control() && c != '\n' && c != '\t') || c == '\u{feff}') {
        return Err("holds a control character; remove it".into());
    }
    let tokens = tokens("", text).map_err(|_| "has a quote that is not closed")?;
    let is_name = |name: &str| {
        !name.is_empty()
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let (name, rest) = tokens
        .split_first()
        .filter(|(name, _)| is_name(&name.text))
        .ok_or("must start with a plugin's name")?;
    if RESERVED.contains(&name.text.as_str()) {
        return Err(format!(
            "cannot be added, since the connector decides on {} itself; remove it",
            name.text
        ));
    }
    tokens
        .iter()
        .try_for_each(|token| check_token(token, text))?;
    check_nesting(rest)
}

/// Refuses what could turn into other tokens than those that were checked.
fn check_token(token: &Token, text: &str) -> Result<(), String> {
    let spelled = &text[token.span.clone()];
    if token.is("import") {
        Err("imports text that cannot be checked; write the directive out".into())
    } else if !spelled.starts_with('"') && spelled.contains('#') {
        Err("has a # inside a word; quote the word".into())
    } else {
        Ok(())
    }
}

fn check_nesting(tokens: &[Token]) -> Result<(), String> {
    let mut depth = 0_usize;
    for token in tokens {
        if token.is("}") {
            depth = depth
                .checked_sub(1)
                .ok_or("has a } that would end the server block; remove it")?;
        } else if token.starts_line && depth == 0 {
            return Err("holds more than one directive; give each its own entry".into());
        } else if token.is("{") {
            depth += 1;
        }
    }
    if depth == 0 {
        Ok(())
    } else {
        Err("has a { that is not closed".into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Container;
    use crate::parser::parse;

    #[test]
    fn one_directive_is_taken_with_its_options() {
        for text in [
            "errors",
            " log . \"{remote} #{>id} }\" ",
            "cache 30 {\r\n  prefetch 5\r\n}",
            "log # why",
        ] {
            assert_eq!(
                text.parse::<Plugin>().unwrap().to_string(),
                text.trim().replace('\r', "")
            );
        }
    }

    #[test]
    fn a_plugin_cannot_leave_its_block() {
        for (text, problem) in [
            ("log\n}\n.:53 {\nwhoami", "would end the server block"),
            ("log \"}\"", "would end the server block"),
            ("log#x }", "# inside a word"),
            ("log {", "not closed"),
            ("log \"a", "quote that is not closed"),
            ("log\nerrors", "more than one directive"),
            ("{\n}", "must start with"),
            ("", "must start with"),
            ("import /etc/*", "cannot be checked"),
            ("cache {\nimport x\n}", "cannot be checked"),
            ("bind 0.0.0.0", "decides on bind"),
            ("log \r}", "control character"),
            (&"x".repeat(5000), "4096 bytes"),
        ] {
            let error = text.parse::<Plugin>().unwrap_err().to_string();
            assert!(error.contains(problem), "{text:?}: {error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn whatever_is_taken_stays_one_directive(tail in r#"( \{| \}|\n| |"|\\|#|a|import){0,8}"#) {
            if let Ok(plugin) = format!("log{tail}").parse::<Plugin>() {
                let text = format!("a {{\n{plugin}\nerrors\n}}\nb {{\n}}\n");
                let blocks = parse("Corefile", &text, &Container::default()).unwrap().blocks;
                let shape: Vec<_> = blocks.iter().map(|block| (block.directives.len(), block.closed)).collect();
                prop_assert_eq!(shape, [(2, true), (0, true)]);
            }
        }
    }
}
