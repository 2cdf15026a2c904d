//! Selectors, templates, and whole objects with their annotations.

use serde_json::json;
use zonewright_core::{Certainty, DesiredRecords, Intent};
use zonewright_index::{Config, Index, Labels, Selector, Source};

use super::{seeds, text};
use crate::Target;

/// A selector, and on each further line a label as `key=value`.
pub const SELECTOR: Target = Target {
    name: "selector",
    seeds: || {
        seeds(&[
            "app in (a, web),x/rank>2,!y\napp=web\nx/rank=3",
            "a!=b, c notin (d),e==f,g<1,h\na=b\ne=",
        ])
    },
    check: selector,
};

/// Spaces around commas count for nothing, a comma means "and", and opposite operators disagree.
fn selector(input: &[u8]) -> Option<()> {
    let mut lines = text(input)?.lines();
    let text = lines.next().filter(|text| !text.trim().is_empty())?;
    let labels: Labels = lines
        .filter_map(|line| line.split_once('='))
        .map(|(k, v)| (k.into(), v.into()))
        .collect();
    let read = |text: &str| text.parse::<Selector>();
    let selector = read(text).ok()?;
    let is_selected = selector.matches(&labels);
    let matches = |text: &str| read(text).unwrap().matches(&labels);
    assert_eq!(
        read(&format!(" {} ", text.replace(',', " , "))),
        Ok(selector)
    );
    assert_eq!(
        matches(&format!("{text},app")),
        is_selected && labels.contains_key("app")
    );
    assert_eq!(
        matches(&format!("!app,{text}")),
        is_selected && !labels.contains_key("app")
    );
    for (operator, opposite) in [("!=", "=="), (" notin (", " in (")] {
        if text.contains(operator)
            && !text.contains(',')
            && read(&text.replace(operator, opposite)).is_ok()
        {
            assert_ne!(matches(&text.replace(operator, opposite)), is_selected);
        }
    }
    Some(())
}

/// An annotation's value, a line feed, and a `--fqdn-template`.
pub const TEMPLATE: Target = Target {
    name: "template",
    seeds: || {
        seeds(&[
            "Blue\n{{.Name}}.{{index .Annotations \"a\" | toLower | replace \"u\" \"x\"}}.example.com",
            "[\"x\"]\n{{range $i, $v := fromJson .Annotations.a}}{{printf \"%s-%d\" $v $i}}.example.com,{{end}}",
            "a\n{{define \"n\"}}{{trimSuffix .Name \"b\"}}{{end}}{{if isSource \"service\"}}{{template \"n\" .}}{{end}}.x",
        ])
    },
    check: template,
};

/// A template is refused at the start, or gives sound records, and the same ones every time.
fn template(input: &[u8]) -> Option<()> {
    let (value, template) = text(input)?.split_once('\n')?;
    let sources = [Source::Service].into();
    let fqdn_templates = vec![template.into()];
    let index = Index::new(Config {
        sources,
        fqdn_templates,
        ..Config::external_dns()
    })
    .ok()?;
    let service = json!({
        "metadata": {"name": "web", "namespace": "shop", "annotations": {"a": value}},
        "spec": {"type": "ExternalName", "externalName": "192.0.2.1"},
    });
    let evaluate = || {
        index.evaluate(
            &index.resource_for("v1", "Service").unwrap(),
            &service.to_string(),
        )
    };
    let desired = evaluate().ok()?;
    assert_sound(&desired);
    assert_eq!(evaluate(), Ok(desired));
    Some(())
}

/// Manifests of any kinds.
pub const OBJECTS: Target = Target {
    name: "objects",
    seeds: || {
        seeds(&[
            include_str!("../../../../examples/quickstart/records.yaml"),
            "apiVersion: v1\nkind: Service\nmetadata:\n  name: a\n  annotations: {zonewright.dev/hostname: 'a.x, b.x', \
             zonewright.dev/ttl: 5m, zonewright.dev/target: '192.0.2.1,::1', zonewright.dev/weight: '8', \
             zonewright.dev/geo: EU, zonewright.dev/shared: 'true', zonewright.dev/record-type: ptr}\n",
            "- {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a, annotations: \
             {zonewright.dev/publish: 'true'}}, spec: {rules: [{host: '*.x'}]}, status: {loadBalancer: {ingress: [{hostname: lb.x}]}}}\n\
             - {apiVersion: externaldns.k8s.io/v1alpha1, kind: DNSEndpoint, metadata: {name: a}, spec: {endpoints: \
             [{dnsName: a.x, recordType: MX, recordTTL: 1, setIdentifier: b, targets: [1 b.x]}]}}\n",
            "- {apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: g, annotations: \
             {zonewright.dev/publish: 'true'}}, spec: {listeners: [{name: l, protocol: HTTP, port: 80, hostname: '*.x'}]}, \
             status: {addresses: [{value: 192.0.2.1}]}}\n\
             - {apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: r}, spec: {parentRefs: [{name: g}], \
             hostnames: [a.x]}, status: {parents: [{parentRef: {name: g}, conditions: [{type: Accepted, status: 'True'}]}]}}\n",
        ])
    },
    check: objects,
};

/// Desired records are sound, seeing the same objects again changes nothing, and nothing is left
/// once they have gone.
fn objects(input: &[u8]) -> Option<()> {
    let objects = super::manifests::read(input).objects;
    (!objects.is_empty()).then_some(())?;
    let mut index = Index::new(Config::native_with_every_source()).unwrap();
    for resource in index.resources() {
        index.begin_list(&resource, resource.versions[0], resource.kind);
        index.end_list(&resource);
    }
    let known = objects.iter().filter_map(|one| {
        Some((
            index.resource_for(&one.api_version, &one.key.kind)?,
            &*one.json,
        ))
    });
    let known: Vec<_> = known.collect();
    let mut apply_all = || {
        for (resource, json) in &known {
            index.apply(resource, json);
        }
        index.flush();
        let mut desired_records: Vec<_> = index.desired_records().cloned().collect();
        desired_records.sort_by(|a, b| a.object.cmp(&b.object));
        desired_records
    };
    let desired_records = apply_all();
    for desired in &desired_records {
        assert_sound(desired);
    }
    assert_eq!(apply_all(), desired_records);
    for (resource, json) in &known {
        index.delete(resource, json, Certainty::Witnessed);
    }
    index.flush();
    assert_eq!(index.desired_records().next(), None);
    (!desired_records.is_empty()).then_some(())
}

/// What the engine relies on.
fn assert_sound(desired: &DesiredRecords) {
    assert!(
        desired.intents.is_sorted_by(|a, b| a.0 < b.0),
        "{desired:?}"
    );
    for (name, intent) in &desired.intents {
        let is_whole = match intent {
            Intent::Publish(claim) => {
                !claim.is_empty() && claim.iter().all(|set| !set.values.is_empty())
            }
            Intent::Hold(hold) => !hold.message.is_empty(),
        };
        assert!(name.fits() && is_whole, "{desired:?}");
    }
}
