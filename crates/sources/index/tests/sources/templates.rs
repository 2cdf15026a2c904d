//! Go templates.

use zonewright_index::{Config, ListError, Source};

use crate::gateway::{gateway, route};
use crate::service::{pod, service};
use crate::world::{NOTHING, Object, World, external_dns, ingress, node, object, published};

fn templated(source: Source, template: &str) -> Config {
    external_dns(&[source], |config| {
        config.fqdn_templates = vec![template.into()]
    })
}

fn bare() -> Object {
    service("LoadBalancer")
        .note("hostname", "")
        .label("env", "prod")
}

#[test]
fn fields_have_go_names_and_functions_take_their_subject_first() {
    let object = bare().note("corp.test/list", r#"[{"dns":"x"},{"dns":"y"}]"#);
    let object = object.with("spec.ports", "[{nodePort: 30080, targetPort: 8080}]");
    for (template, names) in [
        (
            "{{ range .Spec.Ports }}p{{ .TargetPort.IntVal }}{{ .TargetPort.StrVal }}{{ end }}",
            "p8080",
        ),
        (
            "{{.Name}}.{{.Namespace}}.{{.Kind}}.{{.APIVersion}}.",
            "db.default.service.v1",
        ),
        (
            r#"{{ .Spec.ClusterIP | replace "." "-" }}.{{ .ObjectMeta.Labels.env }}"#,
            "10-96-0-1.prod",
        ),
        (
            r#"{{ index .Spec.Selector "app" }}{{ index .Labels "none" }}{{ .Spec.ExternalName }}"#,
            "db",
        ),
        (
            "{{ range .Spec.Ports }}p{{ .Name }}{{ .NodePort }},{{ end }}n{{ len .Spec.ExternalIPs }}",
            "n0 p30080",
        ),
        (
            r#"{{ range .Status.LoadBalancer.Ingress }}{{ if isIPv4 .IP }}four{{ end }}{{ if isIPv6 .IP }}six{{ end }}{{ end }}"#,
            "four",
        ),
        (
            r#"{{ trimPrefix .Name "d" }}{{ trimSuffix .Name "b" }}{{ trim " X " | toLower }}"#,
            "bdx",
        ),
        (
            r#"{{ if and (hasKey .Labels "env") (contains .Labels.env "ro") (isSource "service") }}yes{{ end }}"#,
            "yes",
        ),
        (
            r#"{{ if eq .Labels.none "x" }}no{{ end }}{{ if isSource "ingress" }}no{{ end }}{{ or .Annotations.none "or" }}"#,
            "or",
        ),
        (
            r#"{{ range index .Annotations "corp.test/list" | fromJson }}{{ .dns }}, {{ end }}{{ range fromJson "{" }}z{{ end }}"#,
            "x y",
        ),
    ] {
        let lines = published(templated(Source::Service, template), [object.clone()]);
        assert_eq!(
            lines.join(" ").replace(" A 192.0.2.1", ""),
            names,
            "{template}"
        );
    }
}

#[test]
fn a_template_is_a_fallback_unless_it_is_combined() {
    let config = templated(Source::Ingress, "{{.Name}}.t.test");
    let objects = [
        ingress("a", "a.test"),
        ingress("b", "").note("hostname", "b.test"),
        ingress("c", ""),
    ];
    let names = |config| {
        published(config, objects.clone())
            .join(" ")
            .replace(" A 192.0.2.1", "")
    };
    assert_eq!(names(config.clone()), "a.test b.test c.t.test");
    assert_eq!(
        names(Config {
            ignore_hostname_annotation: true,
            ..config.clone()
        }),
        "a.test b.t.test c.t.test"
    );
    assert_eq!(
        names(Config {
            combine_fqdn_annotation: true,
            ..config
        }),
        "a.t.test a.test b.t.test b.test c.t.test"
    );
}

#[test]
fn an_error_holds_only_the_object_that_needs_the_template() {
    let annotated = service("LoadBalancer").with("metadata.name", "annotated");
    for template in [
        "{{ (index .Spec.Ports 1).Name }}",
        r#"{{ isSource "typo" }}"#,
        "{{ range 1000000 }}{{ end }}",
        "{{ trim 1 }}",
        r#"{{ $x := printf "%2000d" 1 }}{{ replace " " $x $x | len }}"#,
    ] {
        let lines = published(
            templated(Source::Service, template),
            [bare(), annotated.clone()],
        );
        assert_eq!(
            lines,
            ["db unlisted Invalid", "db.test A 192.0.2.1"],
            "{template}"
        );
    }
    assert_eq!(
        published(templated(Source::Service, "{{.Nmae}}.test"), [bare()]),
        ["<no value>.test misspelled"]
    );
}

#[test]
fn nodes_pods_and_routes_take_templates_in_their_own_ways() {
    let with = |source, objects: &[Object]| {
        published(templated(source, "{{.Name}}.t.test"), objects.to_vec())
    };
    assert_eq!(
        with(Source::Node, &[node("one", "10.0.1.1", "")]),
        ["one.t.test A 10.0.1.1"]
    );
    let dual = pod("db-0", "one").with("status.podIPs", "[{ip: 10.1.1.1}, {ip: 'fd00::1'}]");
    assert_eq!(
        with(Source::Pod, &[dual]),
        ["db-0.t.test A 10.1.1.1", "db-0.t.test AAAA fd00::1"]
    );
    let nameless = route("web", "{name: edge}", "True").with("spec.hostnames", "[]");
    assert_eq!(
        with(Source::HttpRoute, &[gateway("edge"), nameless]),
        ["web.t.test A 192.0.2.1"]
    );
    assert_eq!(
        with(
            Source::Kong,
            &[object("tcpingresses", "a", "").note("target", "lb.test")]
        ),
        NOTHING
    );
}

#[test]
fn pairs_bring_their_own_targets() {
    let config = external_dns(&[Source::Service], |config| {
        config.fqdn_target_templates = vec![
            "{{.Name}}.test:{{.Spec.ClusterIP}}".into(),
            "six.test: fd00::1,half".into(),
        ];
    });
    assert_eq!(
        published(config, [bare()]),
        ["db.test A 10.96.0.1", "six.test AAAA fd00::1"]
    );
}

#[test]
fn an_unstructured_object_has_json_keys_and_the_kind_that_discovery_gives() {
    let mut config = templated(Source::Unstructured, "{{.Spec.hostName}}.{{.Kind}}.test");
    config.target_templates = vec!["{{.Object.status.address}}".into()];
    config.unstructured_resources = vec!["widgets.v1.corp.test".into()];
    let widget = object(
        "widgets.corp.test",
        "a",
        "spec: {hostName: h}, status: {address: 192.0.2.3}",
    )
    .note("ttl", "7");
    let mut world = World::new(config, [widget.clone()]);
    assert_eq!(
        world.set_list_error("widgets", Some(ListError::Absent)),
        ["unknown widget"]
    );
    assert_eq!(
        world.set_list_error("widgets", None),
        ["ask a Inferred", "known widget", "known Widget"]
    );
    assert_eq!(world.lines(), ["h.widget.test A 192.0.2.3 ttl=7"]);
    assert_eq!(
        world.desired("a").object.resource_label().unwrap(),
        "widget/default/a"
    );
    world.apply(widget.clone().with("status", "{}"));
    assert_eq!(world.lines(), ["h.widget.test held Invalid"]);
    world.apply(widget.note("hostname", "n.test").note("target", "lb.test"));
    assert_eq!(world.lines(), ["n.test CNAME lb.test. ttl=7"]);
}
