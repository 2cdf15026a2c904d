//! Manifests, in YAML and JSON.

use std::path::Path;

use zonewright_files::{MAX_PROBLEMS, Parsed, parse};

use super::{as_windows_saves, seeds, unix_text};
use crate::Target;

pub const MANIFEST: Target = Target {
    name: "manifest",
    seeds: || {
        seeds(&[
            "%YAML 1.1\n---\napiVersion: v1\nkind: X\nmetadata: &m {name: a}\nspec:\n  <<: [*m, {b: 0x1f}]\n  c: |\n    é\n  \
             d: [yes, ~, 1.5e3, !!str 2, \"\\t\"]\n...\n--- # none\n",
            "kind: PodList\napiVersion: v1\nitems:\n- metadata: {name: a, namespace: b}\n- {kind: List, items: []}\n",
            r#"{"apiVersion": "a/v1", "kind": "X", "metadata": {"generateName": "\u00e9"}} [{"kind": "List"}]"#,
        ])
    },
    check: manifest,
};

pub(super) fn read(bytes: &[u8]) -> Parsed {
    parse(Path::new("f"), bytes)
}

/// Each object is JSON that says who it is, lines lie within the file, and Windows' way of saving
/// changes nothing.
fn manifest(input: &[u8]) -> Option<()> {
    let Parsed {
        objects, problems, ..
    } = read(input);
    assert!(problems.len() <= MAX_PROBLEMS);
    if let Some(text) = unix_text(input) {
        let saved = read(&as_windows_saves(text));
        assert_eq!((&saved.objects, &saved.problems), (&objects, &problems));
        let positions = objects
            .iter()
            .map(|one| &one.position)
            .chain(problems.iter().map(|one| &one.position));
        assert!(
            positions
                .into_iter()
                .all(|position| position.line <= text.split('\n').count()),
            "{problems:?}"
        );
    }
    for object in &objects {
        let api_version = &object.api_version;
        let kind = format!("{}List", object.key.kind);
        let head = serde_json::json!({"apiVersion": api_version, "kind": kind}).to_string();
        let list = read(
            format!(
                "{},\"items\":[{}]}}",
                head.strip_suffix('}').unwrap(),
                object.json
            )
            .as_bytes(),
        );
        // The List makes the object two levels deeper, and its kind four bytes longer.
        if list.problems.iter().all(|problem| {
            !["nested deeper", "kind is not"]
                .iter()
                .any(|why| problem.message.contains(why))
        }) {
            let again: Vec<_> = list
                .objects
                .iter()
                .map(|again| (&again.key, again.json.clone()))
                .collect();
            assert_eq!(
                again,
                [(&object.key, object.json.clone())],
                "{:?}",
                list.problems
            );
        }
    }
    (!objects.is_empty()).then_some(())
}
