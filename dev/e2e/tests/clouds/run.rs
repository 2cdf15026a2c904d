//! `zonewright run` with a DNSProvider of each cloud.

use serde_json::{Value, json};
use zonewright_azure_stand_in as azure;
use zonewright_cloudflare_stand_in as cloudflare;
use zonewright_google_stand_in as google;
use zonewright_route53_stand_in as route53;
use zonewright_testkit::kube::condition;
use zonewright_testkit::stand_in::{Console, StandIn};
use zonewright_testkit::{Kube, Process, Program, Scratch, eventually_eq, until};

use crate::fixture::Fixture;
use crate::import::{
    an_import_from_cloudflare_changes_nothing, an_import_from_route53_changes_nothing,
};
use crate::{BALANCER, published, with_zone, writes, zonewright};

/// The operator's own namespace.
const HOME: &str = "zonewright";

/// Objects called `name` in `namespace`, for the zone `NAME.test`.
pub struct Site<'a> {
    kube: &'a Kube,
    namespace: &'a str,
    name: &'a str,
}

pub fn secret_ref(key: &str) -> Value {
    json!({"name": "keys", "key": key})
}

impl<'a> Site<'a> {
    /// A tenant, with the Secret `keys`.
    pub async fn tenant(kube: &'a Kube, name: &'a str, keys: Value) -> Self {
        kube.create_namespace(name).await;
        let metadata = json!({"name": "keys", "namespace": name, "labels": {"zonewright.dev/provider": "true"}});
        kube.apply_json(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keys})).await;
        Self {
            kube,
            namespace: name,
            name,
        }
    }

    fn object(&self, kind: &str, spec: Value) -> Value {
        let metadata = json!({"name": self.name, "namespace": self.namespace});
        json!({"apiVersion": "zonewright.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
    }

    fn path(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    fn domain(&self) -> String {
        format!("{}.test", self.name)
    }

    /// Applies the object, and waits until this generation of it is ready.
    pub async fn put(&self, kind: &str, spec: Value) -> Value {
        self.kube.apply_json(&self.object(kind, spec)).await;
        let is_ready = |object: &Value| {
            let ready = condition(object, "Ready");
            ready["status"] == "True"
                && ready["observedGeneration"] == object["metadata"]["generation"]
        };
        self.kube.wait_for(kind, &self.path(), is_ready).await
    }

    /// Applies the provider, and gives the message once it is turned down for this reason.
    async fn turned_down(&self, provider: Value, reason: &str) -> String {
        self.kube
            .apply_json(&self.object("DNSProvider", provider))
            .await;
        let has_reason = |object: &Value| {
            let ready = condition(object, "Ready");
            ready["reason"] == reason
                && ready["observedGeneration"] == object["metadata"]["generation"]
        };
        condition(
            &self
                .kube
                .wait_for("DNSProvider", &self.path(), has_reason)
                .await,
            "Ready",
        )["message"]
            .to_string()
    }

    /// The provider, a zone that it creates, and a record from lines of `name TYPE value`, with `$`
    /// for the domain.
    async fn publish(&self, provider: Value, networks: &[&str], lines: &[&str]) {
        self.put("DNSProvider", provider).await;
        let zone = json!({
            "domainName": self.domain(), "providerRef": {"name": self.name}, "create": true, "networks": networks,
            "deletionPolicy": "DeleteZone", "verify": {"enabled": false},
        });
        self.put("DNSZone", zone).await;
        let record = |line: &&str| {
            let words: Vec<_> = line.splitn(3, ' ').collect();
            json!({"name": words[0].replace('$', &self.domain()), "type": words[1], "values": [words[2]]})
        };
        self.put(
            "DNSRecord",
            json!({"records": lines.iter().map(record).collect::<Vec<_>>()}),
        )
        .await;
    }

    async fn remove(&self) {
        for kind in ["DNSRecord", "DNSZone"] {
            self.kube.delete(kind, &self.path()).await;
            self.kube.wait_until_gone(kind, &self.path()).await;
        }
    }
}

struct Clouds {
    cloudflare: StandIn<cloudflare::Cloudflare>,
    route53: StandIn<route53::Route53>,
    google: StandIn<google::Google>,
    azure: StandIn<azure::Azure>,
}

impl Clouds {
    fn writes(&self) -> Vec<String> {
        [
            writes(&self.cloudflare),
            writes(&self.route53),
            writes(&self.google),
            writes(&self.azure),
        ]
        .concat()
    }

    fn azure_spec(&self, more: Value) -> Value {
        let mut spec = json!({
            "subscriptionID": azure::SUBSCRIPTION, "resourceGroup": azure::GROUP,
            "url": self.azure.url(), "authorityURL": self.azure.url(),
        });
        spec.as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        json!({"azure": spec})
    }
}

/// A cluster with a running operator, whose own credentials are for the stand-ins.
pub struct Rig {
    pub kube: Kube,
    clouds: Clouds,
    operator: Program,
    process: Process,
    _files: Scratch,
}

impl Rig {
    pub async fn start() -> Self {
        let kube = Kube::start().await;
        let clouds = Clouds {
            cloudflare: StandIn::start().await,
            route53: StandIn::start().await,
            google: StandIn::start().await,
            azure: StandIn::start().await,
        };
        clouds.route53.api().needs_role = true;
        let files = Scratch::new();
        let binary = zonewright(clouds.google.url());
        kube.apply(&binary.clone().arg("crds").run().await.success())
            .await;
        kube.create_namespace(HOME).await;
        let operator = binary
            .args(["run", "--namespace", HOME, "--allow-egress=127.0.0.1/32"])
            .path_flag("--kubeconfig", kube.kubeconfig())
            .http_flag("--http-address")
            .env("AWS_ENDPOINT_URL", clouds.route53.url())
            .env("AWS_ROLE_ARN", route53::ROLE)
            .env(
                "AWS_WEB_IDENTITY_TOKEN_FILE",
                files.write("aws", route53::WEB_IDENTITY_TOKEN),
            )
            .env("AZURE_TENANT_ID", azure::TENANT)
            .env("AZURE_CLIENT_ID", azure::CLIENT)
            .env(
                "AZURE_FEDERATED_TOKEN_FILE",
                files.write("azure", azure::FEDERATED_TOKEN),
            )
            .env(
                "SSL_CERT_FILE",
                files.write("ca.pem", clouds.azure.certificate().unwrap()),
            );
        Self {
            kube,
            clouds,
            process: operator.start(),
            operator,
            _files: files,
        }
    }
}

impl Fixture for Rig {
    fn log(&self) -> String {
        self.process.log()
    }
}

scenarios! {
    Rig = Rig::start();
    only_the_operators_namespace_has_ambient_credentials,
    a_thousand_names_take_few_calls,
    an_import_from_cloudflare_changes_nothing,
    an_import_from_route53_changes_nothing,
}

#[tokio::test]
async fn every_cloud_creates_fills_and_deletes_a_zone() {
    let Rig {
        kube,
        clouds,
        operator,
        process: first,
        _files,
    } = Rig::start().await;
    let (cf, aws, gcp, az) = tokio::join!(
        Box::pin(on_cloudflare(&kube, &clouds)),
        Box::pin(on_route53(&kube, &clouds)),
        Box::pin(on_google(&kube, &clouds)),
        Box::pin(on_azure(&kube, &clouds)),
    );
    let sites = [cf, aws, gcp, az];

    // A new process finds everything as it should be. Its one write shows that it has planned the
    // zone.
    first.terminate().await.success();
    clouds.writes();
    let _second = operator.start();
    for site in &sites {
        let mut record = kube.get("DNSRecord", &site.path()).await.unwrap()["spec"].take();
        let more = json!({"name": format!("more.{}", site.domain()), "type": "A", "values": ["192.0.2.7"]});
        record["records"].as_array_mut().unwrap().push(more);
        site.put("DNSRecord", record).await;
    }
    let written = clouds.writes();
    assert_eq!(
        written.len(),
        5,
        "one batch for each cloud, and a mark and a record for Azure: {written:#?}"
    );

    for site in &sites {
        site.remove().await;
    }
    assert_eq!(
        [
            clouds.cloudflare.api().zones.len(),
            clouds.route53.api().zones.len()
        ],
        [0, 0]
    );
    assert_eq!(
        [
            clouds.google.api().zones.len(),
            clouds.azure.api().zones.len()
        ],
        [0, 0]
    );
}

async fn on_cloudflare<'a>(kube: &'a Kube, clouds: &Clouds) -> Site<'a> {
    let site = Site::tenant(kube, "cf", json!({"token": cloudflare::TOKEN})).await;
    let spec = json!({"apiTokenSecretRef": secret_ref("token"), "accountID": cloudflare::ACCOUNT, "url": clouds.cloudflare.url(), "proxied": true});
    site.publish(
        json!({"cloudflare": spec}),
        &[],
        &["$ ALIAS lb.example.net", "$ MX 10 mail.example.net"],
    )
    .await;
    assert_eq!(
        published(&clouds.cloudflare, "cf.test"),
        [
            "cf.test CNAME lb.example.net",
            "cf.test MX mail.example.net"
        ]
    );
    assert_eq!(
        clouds.cloudflare.api().record("cf.test", "CNAME")["proxied"],
        true
    );
    site
}

async fn on_route53<'a>(kube: &'a Kube, clouds: &Clouds) -> Site<'a> {
    let site = Site::tenant(
        kube,
        "aws",
        json!({"id": route53::ACCESS_KEY, "key": route53::SECRET_KEY}),
    )
    .await;
    let spec = json!({
        "accessKey": {"idSecretRef": secret_ref("id"), "keySecretRef": secret_ref("key")},
        "role": {"arn": route53::ROLE, "externalID": route53::EXTERNAL_ID},
        "url": clouds.route53.url(), "stsURL": clouds.route53.url(),
    });
    site.publish(
        json!({"route53": spec}),
        &["eu-west-1/vpc-1"],
        &[&format!("$ CNAME {BALANCER}"), "$ MX 10 mail.example.net"],
    )
    .await;
    let aliases = ["A", "AAAA"].map(|rtype| format!("aws.test {rtype} ALIAS {BALANCER}."));
    assert_eq!(
        published(&clouds.route53, "aws.test"),
        [&aliases[0], &aliases[1], "aws.test MX 10 mail.example.net."]
    );
    assert_eq!(clouds.route53.api().zones[0].vpcs, ["vpc-1"]);
    site
}

async fn on_google<'a>(kube: &'a Kube, clouds: &Clouds) -> Site<'a> {
    let key = clouds.google.api().service_account_key();
    let site = Site::tenant(kube, "gcp", json!({"key": key})).await;
    let spec = json!({"keySecretRef": secret_ref("key"), "url": clouds.google.url()});
    site.publish(
        json!({"google": spec}),
        &[],
        &["$ ALIAS lb.example.net", "*.$ A 192.0.2.1"],
    )
    .await;
    assert_eq!(
        published(&clouds.google, "gcp.test"),
        ["*.gcp.test A 192.0.2.1", "gcp.test ALIAS lb.example.net."]
    );
    site
}

async fn on_azure<'a>(kube: &'a Kube, clouds: &Clouds) -> Site<'a> {
    let site = Site::tenant(
        kube,
        "az",
        json!({"secret": azure::SECRET, "ca": clouds.azure.certificate()}),
    )
    .await;
    let spec = clouds.azure_spec(json!({
        "tenantID": azure::TENANT, "clientID": azure::CLIENT, "clientSecretRef": secret_ref("secret"),
        "caSecretRef": secret_ref("ca"), "visibility": "Both",
    }));
    let network = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/n";
    site.publish(
        spec,
        &[network],
        &["$ A 10.0.0.1", "www.$ CNAME lb.example.net"],
    )
    .await;
    assert_eq!(
        published(&clouds.azure, "az.test"),
        ["az.test A 10.0.0.1", "www.az.test CNAME lb.example.net"]
    );
    assert_eq!(clouds.azure.api().zones[0].links.len(), 1);
    site
}

async fn only_the_operators_namespace_has_ambient_credentials(Rig { kube, clouds, .. }: &Rig) {
    let tenant = Site::tenant(
        kube,
        "tenant",
        json!({"key": r#"{"type": "external_account"}"#}),
    )
    .await;
    let own = Site {
        kube,
        namespace: HOME,
        name: "ambient",
    };
    let google = json!({"google": {"ambient": true, "url": clouds.google.url()}});
    for spec in [
        json!({"route53": {"ambient": true}}),
        google,
        clouds.azure_spec(json!({"ambient": true})),
    ] {
        assert!(
            tenant
                .turned_down(spec.clone(), "NotAllowed")
                .await
                .contains("ambient credentials")
        );
        own.put("DNSProvider", spec).await;
    }
    let key_file =
        json!({"google": {"keySecretRef": secret_ref("key"), "url": clouds.google.url()}});
    assert!(
        tenant
            .turned_down(key_file, "Invalid")
            .await
            .contains("service_account")
    );
    for spec in [
        json!({"route53": {}}),
        json!({"google": {"ambient": false}}),
        clouds.azure_spec(json!({})),
    ] {
        let refusal = kube
            .try_apply(&own.object("DNSProvider", spec))
            .await
            .unwrap_err();
        assert!(
            format!("{refusal:?}").contains("or ambient: true"),
            "{refusal:?}"
        );
    }
}

async fn a_thousand_names_take_few_calls(Rig { kube, .. }: &Rig) {
    let cloud = with_zone::<cloudflare::Cloudflare>("many.test").await;
    let site = Site::tenant(kube, "many", json!({"token": cloudflare::TOKEN})).await;
    site.put(
        "DNSProvider",
        json!({"cloudflare": {"apiTokenSecretRef": secret_ref("token"), "url": cloud.url()}}),
    )
    .await;
    site.put(
        "DNSZone",
        json!({"domainName": "many.test", "providerRef": {"name": "many"}, "verify": {"enabled": false}}),
    )
    .await;
    cloud.take_calls();
    let ingress = json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "many", "namespace": "many"},
        "spec": {"rules": (0..1000).map(|at| json!({"host": format!("n{at}.many.test")})).collect::<Vec<_>>()},
        "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}},
    });
    kube.apply_json(&ingress).await;
    until(
        "every name is published",
        || async { published(&cloud, "many.test").len() },
        |count| *count == 1000,
    )
    .await;
    let calls = cloud.take_calls();
    assert!(calls.len() <= 25, "{calls:#?}");
    println!("1,000 names took {} calls", calls.len());
    kube.delete("Ingress", "many/many").await;
    eventually_eq(
        "nothing is left",
        || async { cloud.api().records("many.test").len() },
        0,
    )
    .await;
}
