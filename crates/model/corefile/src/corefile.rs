//! What a Corefile means for someone who wants to add zones to it.

use zonewright_core::Name;

use crate::container::matches;
use crate::key::{Key, zones};
use crate::lexer::Token;
use crate::parser::{Block, Directive, Import, parse};
use crate::{Container, Error};

const DEFAULT_CLUSTER_DOMAIN: &str = "cluster.local";

/// A Corefile with everything that it imports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Corefile {
    /// Where the cluster's own block listens. A new block inherits nothing, so it has to say the
    /// same.
    pub listener: Listener,
    /// Whether CoreDNS notices changes to it without a restart.
    pub reloads: bool,
    cluster_zones: Vec<Name>,
    /// The zones served on the listener's port, each with the key that names it.
    served: Vec<(Name, Token)>,
    imports: Vec<Import>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    pub port: u16,
    /// The block's `bind` directives as Corefile text, variables included.
    pub binds: Vec<String>,
}

impl Corefile {
    /// Reads `text`, which CoreDNS finds at the absolute `path`.
    pub fn parse(path: &str, text: &str, container: &Container) -> Result<Self, Error> {
        let parsed = parse(path, text, container)?;
        let mut served = Vec::new();
        let mut cluster_zones = Vec::new();
        let mut listeners = Vec::new();
        for block in &parsed.blocks {
            let keys = block
                .keys
                .iter()
                .map(|token| key(token, container))
                .collect::<Result<Vec<_>, _>>()?;
            let kubernetes = kubernetes_zones(block, &keys, container)?;
            for (key, token) in keys.iter().zip(&block.keys) {
                let Some(port) = key.port else { continue };
                served.extend(
                    key.zones
                        .iter()
                        .map(|zone| (port, zone.clone(), token.clone())),
                );
                // The best block to follow serves the cluster; failing that, everything.
                listeners.push((
                    (kubernetes.is_empty(), !key.zones.iter().any(Name::is_root)),
                    port,
                    block,
                ));
            }
            cluster_zones.extend(kubernetes.into_iter().filter(|zone| !zone.is_root()));
        }
        let (_, port, main) = listeners
            .into_iter()
            .min_by_key(|(rank, ..)| *rank)
            .ok_or_else(|| Error {
                file: path.into(),
                line: 1,
                problem: "no server block serves plain DNS; check that this is CoreDNS's Corefile"
                    .into(),
            })?;
        if cluster_zones.is_empty() {
            cluster_zones.push(Name::from_stored(DEFAULT_CLUSTER_DOMAIN));
        }
        Ok(Self {
            listener: Listener {
                port,
                binds: named(main, "bind").map(spell).collect(),
            },
            reloads: parsed
                .blocks
                .iter()
                .any(|block| named(block, "reload").next().is_some()),
            cluster_zones,
            served: served
                .into_iter()
                .filter(|(at, ..)| *at == port)
                .map(|(_, zone, token)| (zone, token))
                .collect(),
            imports: parsed.imports,
        })
    }

    /// Whether a file at `path` would be read as server blocks.
    pub fn imports_blocks_from(&self, path: &str) -> bool {
        self.imports
            .iter()
            .any(|import| import.top_level && matches(&import.pattern, path))
    }

    /// Whether a file at `path` would be read as any part of the configuration.
    pub fn imports(&self, path: &str) -> bool {
        self.imports
            .iter()
            .any(|import| matches(&import.pattern, path))
    }

    /// Says why a server block for `zone` must not be added, if so.
    pub fn admits(&self, zone: &Name) -> Result<(), String> {
        // The kubernetes plugin claims the reverse trees whole, but answers only for its own
        // addresses in them.
        let captures = |cluster: &&Name| {
            cluster.is_within(zone) || (zone.is_within(cluster) && !is_reverse(cluster))
        };
        if let Some(cluster) = self.cluster_zones.iter().find(captures) {
            return Err(format!(
                "{zone} would capture names of the cluster's own zone {cluster}; choose another \
                 domain"
            ));
        }
        match self.served.iter().find(|(served, _)| served == zone) {
            Some((_, key)) => Err(format!(
                "{zone} already has a server block at {}:{}; remove that block, or choose another \
                 domain",
                key.file, key.line
            )),
            None => Ok(()),
        }
    }
}

fn key(token: &Token, container: &Container) -> Result<Key, Error> {
    Key::parse(
        &container.expand(token)?,
        container.default_port.unwrap_or(53),
    )
    .map_err(|problem| token.error(problem))
}

fn named<'a>(block: &'a Block, name: &'a str) -> impl Iterator<Item = &'a Directive> {
    block
        .directives
        .iter()
        .filter(move |directive| directive.name.is(name))
}

fn kubernetes_zones(
    block: &Block,
    keys: &[Key],
    container: &Container,
) -> Result<Vec<Name>, Error> {
    let mut found = Vec::new();
    if named(block, "kubernetes").any(|directive| directive.arguments().next().is_none()) {
        found.extend(keys.iter().flat_map(|key| key.zones.clone()));
    }
    for directive in named(block, "kubernetes") {
        for argument in directive.arguments() {
            found.extend(zones(&container.expand(argument)?));
        }
    }
    Ok(found)
}

fn is_reverse(zone: &Name) -> bool {
    zone.ancestors()
        .any(|name| name == "in-addr.arpa" || name == "ip6.arpa")
}

fn spell(directive: &Directive) -> String {
    directive
        .rest
        .iter()
        .fold(directive.name.text.clone(), |text, token| {
            let gap = if token.starts_line { '\n' } else { ' ' };
            if token.text.is_empty()
                || token
                    .text
                    .contains(|c: char| c.is_whitespace() || c == '#' || c == '"')
            {
                text + &format!("{gap}\"{}\"", token.text.replace('"', "\\\""))
            } else {
                text + &format!("{gap}{}", token.text)
            }
        })
}
