use std::path::Path;

use serde_json::{Value, json};
use zonewright_files::{MAX_OBJECT_BYTES, MAX_PROBLEMS, Parsed, parse};

use crate::object;

fn read(bytes: impl AsRef<[u8]>) -> Parsed {
    parse(Path::new("f"), bytes.as_ref())
}

/// Each object as `key@line`.
fn found(bytes: impl AsRef<[u8]>) -> Vec<String> {
    let parsed = read(bytes);
    assert_eq!(parsed.problems, []);
    parsed
        .objects
        .iter()
        .map(|object| format!("{}@{}", object.key, object.position.line))
        .collect()
}

fn problem(bytes: impl AsRef<[u8]>) -> String {
    read(bytes).problems[0].to_string()
}

fn spec(yaml: &str) -> Value {
    let parsed = read(format!(
        "apiVersion: v1\nkind: X\nmetadata: {{name: x}}\nspec:\n{yaml}"
    ));
    assert_eq!(parsed.problems, []);
    serde_json::from_str::<Value>(&parsed.objects[0].json).unwrap()["spec"].take()
}

#[test]
fn a_file_reads_alike_however_it_was_saved() {
    let clean = format!(
        "---\n# none\n---\n{}---\n\n...\n%YAML 1.1\n---\n{}---",
        object("a", "x"),
        object("b", "y")
    );
    let expected = read(&clean).objects;
    assert_eq!(
        found(&clean),
        ["Service default/a@4", "Service default/b@15"]
    );
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let joined = clean.replacen("---\n\n", "\u{feff}---\n\n", 1);
    for saved in [
        windows.as_bytes(),
        &utf16,
        joined.as_bytes(),
        clean.replace('\n', "\r").as_bytes(),
    ] {
        assert_eq!(read(saved).objects, expected);
    }
    assert!(found("").is_empty());
}

#[test]
fn lists_are_taken_apart_with_the_line_of_each_item() {
    let item = |name| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "ns"}});
    let a = item("a");
    let b = item("b");
    for text in [
        format!("apiVersion: v1\nitems:\n- {a}\n- {b}\nkind: List\n"),
        format!("{{\"kind\": \"List\",\n\t\"items\": [\n{a},\n{b}]}}"),
        format!("\n[\n{a},\n{b}]"),
        format!("\n\n{a}\n{b}"),
        format!("\n\n- {a}\n- {{kind: List, items: [{b}]}}"),
        "{kind: PodList, apiVersion: v1,\n items: [\n {metadata: {name: a, namespace: ns}},\n {metadata: {name: b, namespace: ns}}]}".into(),
    ] {
        assert_eq!(found(&text), ["Pod ns/a@3", "Pod ns/b@4"], "{text}");
    }
    assert!(found("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n").is_empty());
}

#[test]
fn values_are_read_as_kubectl_reads_them() {
    assert_eq!(
        spec(
            "  [yes, Off, ~, 300, 0644, 0x1f, -1_000, 1.5, 0, '1', !!str 2, 192.0.2.1, 2001:db8::1, 1h, .inf, +, 'a\"']"
        ),
        json!([
            true,
            false,
            null,
            300,
            420,
            31,
            -1000,
            1.5,
            0,
            "1",
            "2",
            "192.0.2.1",
            "2001:db8::1",
            "1h",
            ".inf",
            "+",
            "a\""
        ])
    );
    assert_eq!(
        spec(
            "  a: &a {p: 1, q: [2]}\n  b: {<<: [*a, {p: 3, r: 4}], q: 5}\n  c: *a\n  80: |\n    --- text\n"
        ),
        json!({"a": {"p": 1, "q": [2]}, "b": {"p": 1, "q": 5, "r": 4}, "c": {"p": 1, "q": [2]}, "80": "--- text\n"})
    );
}

#[test]
fn problems_name_their_line_and_spare_other_documents() {
    let good = object("a", "x");
    for (bad, expected) in [
        ("kind: X\nspec: [1, 2\n", "f:9: this is not valid YAML"),
        ("kind: X\nspec:\n\tx: 1\n", "f:10: this is not valid YAML"),
        ("kind: X\nkind: Y\n", "f:9: \"kind\" is given twice"),
        (
            "apiVersion: v1\nmetadata: {name: b}\n",
            "f:8: this object has no kind",
        ),
        (
            "apiVersion: v1\nkind: X\nmetadata:\n",
            "f:8: this object has no metadata.name",
        ),
        (
            "apiVersion: v1\nkind: X\nmetadata: {name: 7}\n",
            "f:8: metadata.name must be text",
        ),
        (
            "kind: X\nname: {{ .Values.name }}\n",
            "f:9: a key must be text; if this is a template",
        ),
        ("apiVers\n", "f:8: this is not a Kubernetes object"),
        ("a: &a [*a]\n", "f:8: "),
    ] {
        let parsed = read(format!("{good}---\n{bad}---\n{good}"));
        assert!(
            parsed.problems[0].to_string().starts_with(expected),
            "{bad}: {:?}",
            parsed.problems
        );
        assert_eq!(
            (parsed.objects.len(), parsed.problems.len()),
            (2, 1),
            "{bad}"
        );
    }
    assert_eq!(
        problem("{\n\"kind\": \"X\",\n\"spec\": [1"),
        "f:3: EOF while parsing a list"
    );
    assert!(problem("kind:\u{a0}X\nspec: 1\n").ends_with("; replace the no-break spaces"));
    assert!(problem("// note\n{\n\"kind\": \"X\"}").ends_with("; remove the // comment"));
    assert!(problem(b"a: b\nc: \xe9\n").starts_with("f:2: this is not Unicode"));
    assert!(problem(b"a\0:\0 \0b\0").contains("UTF-16 without a byte order mark"));
}

#[test]
fn limits_refuse_what_would_exhaust_memory_or_the_stack() {
    let mut laughs = String::from("a0: &a0 [lol, lol]\n");
    for n in 1..40 {
        laughs += &format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1);
    }
    assert!(problem(laughs).contains("aliases copy more than the limit"));
    let mut tower = String::from("a0: &a0 []\n");
    for n in 1..200 {
        tower += &format!("a{n}: &a{n} [*a{}]\n", n - 1);
    }
    for deep in [
        tower,
        "[".repeat(100_000),
        "- ".repeat(100_000),
        format!("{}{}", "[".repeat(200), "]".repeat(200)),
    ] {
        assert!(
            problem(&deep).contains("nested deeper than the limit"),
            "{}",
            problem(&deep)
        );
    }
    let large = json!({"apiVersion": "v1", "kind": "X", "metadata": {"name": "x"}, "a": "a".repeat(MAX_OBJECT_BYTES)});
    assert_eq!(
        problem(large.to_string()),
        "f:1: X default/x is over the limit of 8 MiB; split it"
    );
    assert!(
        read("{apiVersion: v1, kind: X, metadata: {name: x}, a: 1e308}").objects[0]
            .json
            .ends_with(":1e308}")
    );
    assert_eq!(read("---\nx\n".repeat(1000)).problems.len(), MAX_PROBLEMS);
}

#[test]
fn damaged_files_never_panic_and_yield_only_valid_json() {
    let text = format!(
        "{}  m: &m {{a: [1, 'é']}}\n  n: {{<<: *m}}\n---\n- {{kind: List, items: []}}\n",
        object("a", "x")
    );
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let mut bytes = text.clone().into_bytes();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            bytes[at] = random.choice(*b"\n\r -:[]{},&*<\"'#?!%.").unwrap();
        }
        for object in read(&bytes).objects {
            assert!(
                serde_json::from_str::<Value>(&object.json).is_ok(),
                "{}",
                object.json
            );
        }
    }
}
