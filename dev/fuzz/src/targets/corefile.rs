//! The Corefile, on which all of a cluster's DNS depends.

use zonewright_corefile::{Container, Corefile, Plugin, is_plugged, plug, unplug};

use super::{example, seeds, text};
use crate::Target;

const PATH: &str = "/etc/coredns/Corefile";
const PATTERN: &str = "/zw/*.server";
const OUR_FILE: &str = "/zw/a.server";

pub const COREFILE: Target = Target {
    name: "corefile",
    seeds: || {
        seeds(&[
            include_str!("../../../../crates/model/corefile/tests/samples/aks-snippets.Corefile"),
            include_str!("../../../../crates/model/corefile/tests/samples/eks-crlf-tabs.Corefile"),
            "(s) {\n bind {$IP} \"a b\"\n}\ndns://10.0.0.0/15:54,\n a. {\n import s\n kubernetes\n} # end",
            ". {\n}\nimport /zw/*.server\nb {\n}\nimport m*\n",
        ])
    },
    check: corefile,
};

/// Our line changes no other byte and nothing that was read, takes effect, and can be taken out
/// again.
fn corefile(input: &[u8]) -> Option<()> {
    let container = Container {
        variables: [
            ("DNS_PORT".into(), Some("1053".into())),
            ("HIDDEN".into(), None),
        ]
        .into(),
        files: [("/etc/coredns/more".into(), "c {\n reload\n}\n".into())].into(),
        ..Container::default()
    };
    let read = |text: &str| Corefile::parse(PATH, text, &container);
    let original = text(input)?;
    let bare = unplug(original, PATTERN).ok()?;
    assert_eq!(is_plugged(&bare, PATTERN), Ok(false));
    assert_eq!(is_plugged(original, PATTERN), Ok(bare != original));
    if let Ok(before) = read(original) {
        let after = read(&bare).unwrap();
        assert_eq!(
            (before.listener, before.reloads),
            (after.listener, after.reloads)
        );
    }

    let plugged = plug(&bare, PATTERN).ok()?;
    assert!(plugged.starts_with(&bare));
    assert_eq!(plug(&plugged, PATTERN).as_ref(), Ok(&plugged));
    assert_eq!(unplug(&plugged, PATTERN).as_ref(), Ok(&bare));
    let before = read(&bare).ok()?;
    let after = read(&plugged).unwrap();
    assert!(after.imports_blocks_from(OUR_FILE));
    assert_eq!(before.admits(&example()), after.admits(&example()));
    assert_eq!(
        (before.listener, before.reloads),
        (after.listener, after.reloads)
    );
    Some(())
}

pub const PLUGIN: Target = Target {
    name: "plugin",
    seeds: || {
        seeds(&[
            "errors",
            "log . \"{remote} #{>id} }\" # why",
            "cache 30 {\r\n  prefetch 5\r\n}",
        ])
    },
    check: plugin,
};

/// A user's directive cannot end our block, swallow what follows it, or add a block of its own.
fn plugin(input: &[u8]) -> Option<()> {
    let plugin: Plugin = text(input)?.parse().ok()?;
    assert_eq!(plugin.to_string().parse().as_ref(), Ok(&plugin));
    let read = |directive: &str| {
        let text = format!("example.com {{\n{directive}\nbind 192.0.2.1\n}}\n");
        Corefile::parse(PATH, &text, &Container::default())
    };
    // This one directive is meant to change what the Corefile means.
    if !plugin.to_string().contains("kubernetes") {
        assert_eq!(read(&plugin.to_string()), read("errors"));
    }
    Some(())
}
