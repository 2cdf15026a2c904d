//! Everything that a connector gives CoreDNS, and the files that say it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::identity::Identity;
use crate::zone::Zone;

/// Contents by ConfigMap key.
pub type Files = BTreeMap<String, String>;

/// The most that a ConfigMap holds.
const MAX_BYTES: usize = 1 << 20;
/// Kept free of records, so that a full ConfigMap never stands in the way of a rollback or a change
/// of plugins.
const RESERVE_BYTES: usize = 16 << 10;

/// Ends the first line of each file, before the number of its version.
const STAMP: &str = "; edits are undone. Version ";

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Content {
    /// The version of the server blocks.
    pub revision: u32,
    #[serde(rename = "surroundings")]
    pub render_context: RenderContext,
    pub plugins: Vec<String>,
    /// By domain.
    pub zones: BTreeMap<String, Arc<Zone>>,
}

/// What follows from the CoreDNS that we found. It is never rolled back, since the old facts no
/// longer hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RenderContext {
    pub directory: String,
    pub port: u16,
    pub binds: Vec<String>,
    pub glue: Vec<IpAddr>,
    /// The Corefile imports `*.override` files, and warns at each check for changes while there is
    /// none.
    pub wants_override: bool,
    /// Domains that the Corefile has since come to clash with, and how. They keep their records,
    /// but get no block.
    pub withheld: BTreeMap<String, String>,
}

impl Content {
    pub fn served_zones(&self) -> impl Iterator<Item = &Zone> {
        let served = self
            .zones
            .iter()
            .filter(|(domain, _)| !self.render_context.withheld.contains_key(*domain));
        served.map(|(_, zone)| &**zone)
    }

    /// Gives each file that differs from its `live` self a version above all earlier ones, and
    /// returns all files.
    ///
    /// Versions keep up with the clock, so that a serial also rises across unplugging.
    pub fn observed(&mut self, id: &Identity, live: &Files, now: u32) -> Files {
        let known = self
            .zones
            .values()
            .map(|zone| zone.serial)
            .chain(live.values().filter_map(|text| version_of(text)));
        let next = known
            .fold(self.revision, u32::max)
            .saturating_add(1)
            .max(now);
        let files = self.files(id);
        let differs = |key: String| files.get(&key) != live.get(&key);
        if differs(id.server_key()) {
            self.revision = next;
        }
        for zone in self
            .zones
            .values_mut()
            .filter(|zone| differs(id.zone_key(&zone.apex)))
        {
            Arc::make_mut(zone).serial = next;
        }
        self.files(id)
    }

    pub fn files(&self, id: &Identity) -> Files {
        let header = |comment, version| {
            format!("{comment} Written by the DNSConnector {id}{STAMP}{version}\n")
        };
        let mut files = Files::from([(
            id.server_key(),
            header('#', self.revision) + &self.server_blocks(id),
        )]);
        if self.render_context.wants_override {
            files.insert(id.override_key(), header('#', 0));
        }
        for zone in self.served_zones() {
            let text = zone.file(&self.render_context.glue);
            files.insert(id.zone_key(&zone.apex), header(';', zone.serial) + &text);
        }
        files
    }

    fn server_blocks(&self, id: &Identity) -> String {
        let RenderContext {
            directory,
            port,
            binds,
            ..
        } = &self.render_context;
        let mut text = String::new();
        let mut block = |domain: &str, own: &str, plugins: &[String]| {
            let _ = writeln!(text, "{domain}:{port} {{");
            for line in binds
                .iter()
                .map(String::as_str)
                .chain([own])
                .chain(plugins.iter().map(String::as_str))
            {
                let _ = writeln!(text, "    {line}");
            }
            text.push_str("}\n");
        };
        let answer = format!("answer \"{{{{ .Name }}}} 0 IN TXT {}\"", self.revision);
        block(
            &id.beacon(),
            &format!("reload 2s 1s\n    template IN TXT {{\n        {answer}\n    }}"),
            &[],
        );
        for zone in self.served_zones() {
            let file = format!(
                "file {directory}/{} {{\n        reload 250ms\n    }}",
                id.zone_key(&zone.apex)
            );
            block(zone.apex.as_str(), &file, &self.plugins);
        }
        if self.served_zones().next().is_none() && !self.plugins.is_empty() {
            block(
                &format!("plugins.{}", id.beacon()),
                "# The plugins are tried here until there is a zone.",
                &self.plugins,
            );
        }
        text
    }
}

fn version_of(file: &str) -> Option<u32> {
    file.lines().next()?.rsplit_once(STAMP)?.1.parse().ok()
}

pub fn size<'a>(files: impl IntoIterator<Item = (&'a String, &'a String)>) -> usize {
    files
        .into_iter()
        .map(|(key, text)| key.len() + text.len())
        .sum()
}

/// Refuses growth past what one ConfigMap holds. Shrinking always passes.
pub fn check_size(before: usize, after: usize) -> Result<(), String> {
    if after <= before.max(MAX_BYTES - RESERVE_BYTES) {
        return Ok(());
    }
    Err(format!(
        "the connector's zone files would take {after} bytes, and their ConfigMap is limited to 1 \
         MiB ({MAX_BYTES} bytes, of which {RESERVE_BYTES} are kept free); remove records, or move \
         a zone to another connector"
    ))
}

#[cfg(test)]
mod tests {
    use zonewright_core::RecordType;

    use super::*;
    use crate::zone::tests::{create, zone};

    fn content() -> (Identity, Content) {
        let render_context = RenderContext {
            directory: "/opt/coredns".into(),
            port: 53,
            binds: vec!["bind {$POD_IP}".into()],
            glue: vec!["10.96.0.10".parse().unwrap()],
            ..RenderContext::default()
        };
        let zones = ["a.example", "b.example"]
            .map(|domain| (domain.to_owned(), Arc::new(zone(domain))))
            .into();
        (
            Identity::new("kube-system", "coredns"),
            Content {
                render_context,
                zones,
                ..Content::default()
            },
        )
    }

    fn versions(content: &Content) -> [u32; 3] {
        [
            content.revision,
            content.zones["a.example"].serial,
            content.zones["b.example"].serial,
        ]
    }

    #[test]
    fn only_what_changed_gets_a_new_serial_and_a_rollback_gets_a_higher_one() {
        let (id, mut good) = content();
        let live = good.observed(&id, &Files::new(), 100);
        assert_eq!(
            (good.observed(&id, &live, 200), versions(&good)),
            (live.clone(), [100; 3])
        );

        let mut tried = good.clone();
        let changed = Arc::make_mut(tried.zones.get_mut("a.example").unwrap());
        changed
            .apply(&[create("www.a.example", RecordType::A, "192.0.2.1")])
            .unwrap();
        let clock_set_back = 50;
        let live = tried.observed(&id, &live, clock_set_back);
        assert_eq!(versions(&tried), [100, 101, 100]);

        good.observed(&id, &live, clock_set_back);
        assert_eq!(versions(&good), [100, 102, 100]);
    }

    #[test]
    fn a_zone_file_starts_with_its_soa_and_ends_with_its_proof() {
        let (id, mut content) = content();
        let files = content.observed(&id, &Files::new(), 7);
        assert_eq!(
            files[&id.zone_key(&"a.example".parse().unwrap())]
                .lines()
                .skip(1)
                .collect::<Vec<_>>(),
            [
                "$ORIGIN a.example.",
                "@ 5 IN SOA ns.dns.a.example. hostmaster.a.example. 7 7200 1800 1209600 5",
                "@ 3600 IN NS ns.dns.a.example.",
                "ns.dns 60 IN A 10.96.0.10",
                "*.serial._zw 0 IN TXT \"7\"",
            ]
        );
    }

    #[test]
    fn a_withheld_zone_has_neither_block_nor_file() {
        let (id, mut content) = content();
        content
            .render_context
            .withheld
            .insert("b.example".into(), "it clashes".into());
        let files = content.files(&id);
        assert!(
            files[&id.server_key()]
                .contains("a.example:53 {\n    bind {$POD_IP}\n    file /opt/coredns/")
        );
        assert!(
            files
                .iter()
                .all(|(key, text)| !key.contains("b.example") && !text.contains("b.example"))
        );
    }

    #[test]
    fn a_full_config_map_can_still_shrink() {
        assert!(check_size(0, MAX_BYTES).unwrap_err().contains("1 MiB"));
        assert_eq!(
            (
                check_size(0, 1_000_000),
                check_size(MAX_BYTES, MAX_BYTES - 1)
            ),
            (Ok(()), Ok(()))
        );
    }
}
