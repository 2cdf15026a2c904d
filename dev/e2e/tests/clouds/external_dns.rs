//! `zonewright external-dns` with each cloud's flags, variables and annotations.

use serde_json::{Value, json};
use zonewright_azure_stand_in as azure;
use zonewright_cloudflare_stand_in as cloudflare;
use zonewright_google_stand_in as google;
use zonewright_route53_stand_in as route53;
use zonewright_testkit::stand_in::{Console, StandIn};
use zonewright_testkit::{Crd, Kube, Program, Scratch, eventually_eq};

use crate::fixture::Fixture;
use crate::{BALANCER, published, with_zone, writes, zonewright};

/// The namespace `NAME` and the zone `NAME.test`.
struct Scene<'a, A> {
    kube: &'a Kube,
    cloud: StandIn<A>,
    files: Scratch,
    namespace: &'static str,
    zone: String,
}

impl<'a, A: Console> Scene<'a, A> {
    async fn new(kube: &'a Kube, namespace: &'static str) -> Self {
        kube.create_namespace(namespace).await;
        let zone = format!("{namespace}.test");
        Self {
            kube,
            cloud: with_zone(&zone).await,
            files: Scratch::new(),
            namespace,
            zone,
        }
    }

    fn program(&self, flags: &[&str]) -> Program {
        zonewright(self.cloud.url())
            .args([
                "external-dns",
                "--source=ingress",
                "--source=crd",
                "--policy=sync",
                "--txt-owner-id=east",
            ])
            .args(["--namespace", self.namespace])
            .path_flag("--kubeconfig", self.kube.kubeconfig())
            .http_flag("--metrics-address")
            .args(flags)
    }

    /// `host` is relative to the zone, or `@`. Annotations are given without their prefix.
    async fn ingress(
        &self,
        name: &str,
        host: &str,
        balancers: Value,
        annotations: &[(&str, &str)],
    ) {
        let prefixed = |(key, value): &(&str, &str)| {
            (
                format!("external-dns.alpha.kubernetes.io/{key}"),
                json!(value),
            )
        };
        let annotations: serde_json::Map<_, _> = annotations.iter().map(prefixed).collect();
        let ingress = json!({
            "apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
            "metadata": {"name": name, "namespace": self.namespace, "annotations": annotations},
            "spec": {"rules": [{"host": format!("{host}.{}", self.zone).trim_start_matches("@.")}]},
            "status": {"loadBalancer": {"ingress": balancers}},
        });
        self.kube.apply_json(&ingress).await;
    }

    /// Runs twice: the first must leave these records, and the second must write nothing.
    async fn converge(&self, program: &Program, expected: &[&str]) {
        let once = program.clone().arg("--once");
        once.run().await.success();
        assert_eq!(published(&self.cloud, &self.zone), expected);
        self.cloud.take_calls();
        once.run().await.success();
        assert_eq!(writes(&self.cloud), [""; 0]);
    }

    /// Deletes the Ingresses, after which nothing may be left, ownership included.
    async fn clear(&self, program: &Program) {
        self.delete_ingresses().await;
        self.assert_empties(program).await;
    }

    async fn delete_ingresses(&self) {
        for ingress in self.kube.list("Ingress", self.namespace).await {
            self.kube
                .delete(
                    "Ingress",
                    &format!(
                        "{}/{}",
                        self.namespace,
                        ingress["metadata"]["name"].as_str().unwrap()
                    ),
                )
                .await;
        }
    }

    async fn assert_empties(&self, program: &Program) {
        program.clone().arg("--once").run().await.success();
        assert_eq!(self.cloud.api().records(&self.zone), [""; 0]);
    }
}

fn address(ip: &str) -> Value {
    json!([{"ip": ip}])
}

async fn cluster() -> Kube {
    let kube = Kube::start().await;
    kube.install([Crd::dns_endpoint()]).await;
    kube
}

impl Fixture for Kube {
    /// Each scenario runs programs of its own.
    fn log(&self) -> String {
        String::new()
    }
}

scenarios! {
    Kube = cluster();
    cloudflare_proxies_and_flattens,
    cloudflare_takes_a_thousand_names_in_few_calls,
    route53_makes_aliases_and_weighted_sets,
    route53_fills_both_sides_of_a_split_horizon,
    route53_finds_its_credentials,
    google_uses_workload_identity_or_a_key,
    azure_uses_each_kind_of_credential,
    azure_rides_out_faults_and_reads_external_dns_records,
    a_zone_that_drops_out_of_the_listing_keeps_its_names,
}

fn on_cloudflare(scene: &Scene<'_, cloudflare::Cloudflare>, flags: &[&str]) -> Program {
    scene
        .program(flags)
        .arg("--provider=cloudflare")
        .env("CLOUDFLARE_BASE_URL", scene.cloud.url())
}

async fn cloudflare_proxies_and_flattens(kube: &Kube) {
    let scene = Scene::<cloudflare::Cloudflare>::new(kube, "cf").await;
    let id = scene.cloud.api().zones[0].id.clone();
    scene.cloud.api().add_record(
        &id,
        json!({"name": "@", "type": "TXT", "content": "v=spf1 -all"}),
    );
    scene
        .ingress(
            "www",
            "www",
            address("192.0.2.1"),
            &[("ttl", "600"), ("cloudflare-tags", "team:web")],
        )
        .await;
    scene
        .ingress(
            "any",
            "*",
            address("192.0.2.2"),
            &[("ttl", "600"), ("cloudflare-proxied", "false")],
        )
        .await;
    scene
        .ingress("apex", "@", json!([{"hostname": "lb.example.net"}]), &[])
        .await;
    let flags = [
        "--cloudflare-proxied",
        "--cloudflare-record-comment=from east",
        "--zone-id-filter",
        &id,
    ];
    let token = scene
        .files
        .write("token", format!("{}\n", cloudflare::TOKEN));
    let program =
        on_cloudflare(&scene, &flags).env("CF_API_TOKEN", format!("file:{}", token.display()));
    scene
        .converge(
            &program,
            &[
                "*.cf.test A 192.0.2.2",
                "cf.test CNAME lb.example.net",
                "www.cf.test A 192.0.2.1",
            ],
        )
        .await;
    let shown = |name| {
        json!(
            ["proxied", "ttl", "comment", "tags"]
                .map(|key| scene.cloud.api().record(name, "A")[key].take())
        )
    };
    assert_eq!(
        shown("www.cf.test"),
        json!([true, 1, "from east", ["team:web"]])
    );
    assert_eq!(shown("*.cf.test"), json!([false, 600, "from east", []]));

    let refusal = program
        .clone()
        .arg("--cloudflare-custom-hostnames")
        .run()
        .await
        .failure();
    assert!(refusal.contains("--provider=webhook"), "{refusal}");
    scene.cloud.api().zones[0]
        .records
        .retain(|_, record| record["content"] != "v=spf1 -all");
    scene
        .clear(
            &on_cloudflare(&scene, &[])
                .env("CF_API_KEY", cloudflare::KEY)
                .env("CF_API_EMAIL", cloudflare::EMAIL),
        )
        .await;
}

async fn cloudflare_takes_a_thousand_names_in_few_calls(kube: &Kube) {
    let scene = Scene::<cloudflare::Cloudflare>::new(kube, "many").await;
    let endpoint = |at| json!({"dnsName": format!("n{at}.many.test"), "recordType": "A", "targets": ["192.0.2.1"]});
    let endpoints = json!({
        "apiVersion": "externaldns.k8s.io/v1alpha1", "kind": "DNSEndpoint",
        "metadata": {"name": "many", "namespace": "many"},
        "spec": {"endpoints": (0..1000).map(endpoint).collect::<Vec<_>>()},
    });
    kube.apply_json(&endpoints).await;
    let program = on_cloudflare(&scene, &["--once"]).env("CF_API_TOKEN", cloudflare::TOKEN);
    program.run().await.success();
    assert_eq!(scene.cloud.api().records(&scene.zone).len(), 2000);
    let calls = scene.cloud.take_calls();
    assert!(calls.len() <= 25, "{calls:#?}");
    println!("1,000 names took {} calls", calls.len());
    program.run().await.success();
    assert_eq!(writes(&scene.cloud), [""; 0]);
}

fn on_aws(scene: &Scene<'_, route53::Route53>, flags: &[&str]) -> Program {
    scene
        .program(flags)
        .arg("--provider=aws")
        .env("AWS_ENDPOINT_URL", scene.cloud.url())
}

fn with_aws_keys(program: Program) -> Program {
    program
        .env("AWS_ACCESS_KEY_ID", route53::ACCESS_KEY)
        .env("AWS_SECRET_ACCESS_KEY", route53::SECRET_KEY)
}

async fn route53_makes_aliases_and_weighted_sets(kube: &Kube) {
    let scene = Scene::<route53::Route53>::new(kube, "aws").await;
    let private = scene.cloud.api().add_zone("www.aws.test");
    scene
        .cloud
        .api()
        .zone(&private)
        .unwrap()
        .vpcs
        .push("vpc-1".into());
    scene
        .ingress(
            "www",
            "www",
            json!([{"hostname": BALANCER}, {"hostname": format!("x{BALANCER}")}]),
            &[],
        )
        .await;
    scene
        .ingress(
            "both",
            "both",
            json!([{"hostname": BALANCER}, {"ip": "192.0.2.9"}]),
            &[],
        )
        .await;
    for (name, weight, ip) in [("blue", "80", "192.0.2.1"), ("green", "20", "192.0.2.2")] {
        scene
            .ingress(
                name,
                "*.app",
                address(ip),
                &[("set-identifier", name), ("aws-weight", weight)],
            )
            .await;
    }
    let program = with_aws_keys(on_aws(&scene, &["--aws-zone-type=public"]));
    let plain = [
        r"\052.app.aws.test A 192.0.2.1",
        r"\052.app.aws.test A 192.0.2.2",
        "both.aws.test A 192.0.2.9",
    ];
    let aliases = ["A", "AAAA"].map(|rtype| format!("www.aws.test {rtype} ALIAS {BALANCER}."));
    scene
        .converge(
            &program,
            &[&plain[..], &[&aliases[0], &aliases[1]]].concat(),
        )
        .await;
    let weights = |rtype| -> Vec<_> {
        scene.cloud.api().zones[0]
            .added_sets()
            .filter(|set| set.r#type == rtype)
            .filter_map(|set| set.weight)
            .collect()
    };
    assert_eq!([weights("A"), weights("TXT")], [[80, 20]; 2]);
    assert_eq!(scene.cloud.api().records("www.aws.test"), [""; 0]);

    let program = program.arg("--aws-prefer-cname");
    scene
        .converge(
            &program,
            &[&plain[..], &[&format!("www.aws.test CNAME {BALANCER}.")]].concat(),
        )
        .await;
    scene.clear(&program).await;
}

async fn route53_fills_both_sides_of_a_split_horizon(kube: &Kube) {
    let scene = Scene::<route53::Route53>::new(kube, "split").await;
    let private = scene.cloud.api().add_zone("split.test");
    scene
        .cloud
        .api()
        .zone(&private)
        .unwrap()
        .vpcs
        .push("vpc-1".into());
    scene
        .ingress("both", "both", address("192.0.2.1"), &[])
        .await;
    scene
        .ingress(
            "inside",
            "inside",
            address("10.0.0.1"),
            &[("aws-hosted-zone-id", &private)],
        )
        .await;
    let expected = [
        "both.split.test A 192.0.2.1",
        "both.split.test A 192.0.2.1",
        "inside.split.test A 10.0.0.1",
    ];
    scene
        .converge(&with_aws_keys(on_aws(&scene, &[])), &expected)
        .await;
    assert!(
        scene.cloud.api().zones[0]
            .added_sets()
            .all(|set| !set.name.contains("inside"))
    );
}

async fn route53_finds_its_credentials(kube: &Kube) {
    let scene = Scene::<route53::Route53>::new(kube, "iam").await;
    scene.cloud.api().needs_role = true;
    let role = [
        "--aws-assume-role",
        route53::ROLE,
        "--aws-assume-role-external-id",
        route53::EXTERNAL_ID,
    ];
    let keys = format!(
        "aws_access_key_id={}\naws_secret_access_key={}\n",
        route53::ACCESS_KEY,
        route53::SECRET_KEY
    );
    let programs = [
        with_aws_keys(on_aws(&scene, &role)),
        on_aws(&scene, &[]).env("AWS_ROLE_ARN", route53::ROLE).env(
            "AWS_WEB_IDENTITY_TOKEN_FILE",
            scene.files.write("token", route53::WEB_IDENTITY_TOKEN),
        ),
        on_aws(&scene, &role)
            .args(["--aws-profile=one", "--aws-profile=two"])
            .env(
                "AWS_SHARED_CREDENTIALS_FILE",
                scene
                    .files
                    .write("profiles", format!("[one]\n{keys}[two]\n{keys}")),
            ),
    ];
    for (program, last_byte) in programs.iter().zip(1..) {
        let ip = format!("192.0.2.{last_byte}");
        scene.ingress("www", "www", address(&ip), &[]).await;
        scene
            .converge(program, &[&format!("www.iam.test A {ip}")])
            .await;
    }
}

async fn google_uses_workload_identity_or_a_key(kube: &Kube) {
    let scene = Scene::<google::Google>::new(kube, "gcp").await;
    let private = json!({"name": "inside", "dnsName": "www.gcp.test.", "description": "", "visibility": "private"});
    scene.cloud.api().create_zone(private).unwrap();
    let on_google = |flags| {
        scene
            .program(flags)
            .args(["--provider=google", "--google-endpoint", scene.cloud.url()])
    };
    scene.ingress("www", "www", address("192.0.2.1"), &[]).await;
    scene
        .converge(
            &on_google(&["--google-zone-visibility=public"]),
            &["www.gcp.test A 192.0.2.1"],
        )
        .await;

    let key = scene.files.write(
        "key.json",
        format!("\u{feff}{}", scene.cloud.api().service_account_key()),
    );
    let program = on_google(&[
        "--google-project",
        google::PROJECT,
        "--zone-id-filter=4000000",
    ])
    .env("GOOGLE_APPLICATION_CREDENTIALS", key);
    scene
        .ingress("www", "www", json!([{"hostname": "lb.example.net"}]), &[])
        .await;
    scene
        .converge(&program, &["www.gcp.test CNAME lb.example.net."])
        .await;
    scene.clear(&program).await;
    assert!(
        scene
            .cloud
            .take_calls()
            .iter()
            .all(|call| call.contains("/dns/v1/"))
    );
}

fn azure_file(scene: &Scene<'_, azure::Azure>, credentials: Value) -> String {
    let mut file = json!({
        "cloud": "AzureStackCloud", "resourceManagerEndpoint": scene.cloud.url(),
        "activeDirectoryAuthorityHost": scene.cloud.url(), "resourceManagerAudience": "https://management.example/",
        "SubscriptionID": azure::SUBSCRIPTION, "resourceGroup": "overridden",
    });
    file.as_object_mut()
        .unwrap()
        .extend(credentials.as_object().unwrap().clone());
    format!("\u{feff}{file:#}").replace('\n', "\r\n")
}

fn on_azure(scene: &Scene<'_, azure::Azure>, provider: &str, file: &str) -> Program {
    scene
        .program(&[
            "--provider",
            provider,
            "--azure-resource-group",
            azure::GROUP,
        ])
        .path_flag("--azure-config-file", scene.files.write("azure.json", file))
        .env(
            "SSL_CERT_FILE",
            scene
                .files
                .write("ca.pem", scene.cloud.certificate().unwrap()),
        )
        .env(
            "IDENTITY_ENDPOINT",
            format!("{}/managed-identity", scene.cloud.url()),
        )
        .env("IDENTITY_HEADER", azure::SECRET)
        .env("AZURE_TENANT_ID", azure::TENANT)
        .env("AZURE_CLIENT_ID", azure::CLIENT)
        .env(
            "AZURE_FEDERATED_TOKEN_FILE",
            scene.files.write("token", azure::FEDERATED_TOKEN),
        )
}

fn azure_secret() -> Value {
    json!({"tenantId": azure::TENANT, "aadClientId": azure::CLIENT, "aadClientSecret": azure::SECRET})
}

async fn azure_uses_each_kind_of_credential(kube: &Kube) {
    let scene = Scene::<azure::Azure>::new(kube, "az").await;
    let managed = json!({"aadClientId": "msi", "aadClientSecret": "msi", "useManagedIdentityExtension": true});
    for (credentials, last_byte) in [
        azure_secret(),
        json!({"useWorkloadIdentityExtension": true}),
        managed,
    ]
    .into_iter()
    .zip(1..)
    {
        let ip = format!("192.0.2.{last_byte}");
        scene
            .ingress("any", "*", address(&ip), &[("azure-tags", "team=web")])
            .await;
        scene
            .converge(
                &on_azure(&scene, "azure", &azure_file(&scene, credentials)),
                &[&format!("*.az.test A {ip}")],
            )
            .await;
    }
    assert_eq!(
        scene.cloud.api().zones[0].sets[&("*".into(), "A".into())]["properties"]["metadata"],
        json!({"team": "web"})
    );
    let file = azure_file(&scene, azure_secret());
    scene.clear(&on_azure(&scene, "azure-dns", &file)).await;

    scene.cloud.api().add("az.test", true, Value::Null);
    scene.ingress("www", "www", address("10.0.0.1"), &[]).await;
    scene
        .converge(
            &on_azure(&scene, "azure-private-dns", &file),
            &["www.az.test A 10.0.0.1"],
        )
        .await;
    assert_eq!(scene.cloud.api().zones[0].sets.len(), 2);

    for (broken, advice) in [
        (azure_file(&scene, json!({})), "has no credentials"),
        (file.replace('}', ""), "line "),
    ] {
        let refusal = on_azure(&scene, "azure", &broken).run().await.failure();
        assert!(
            refusal.contains(advice) && !refusal.contains(azure::SECRET),
            "{refusal}"
        );
    }
}

async fn azure_rides_out_faults_and_reads_external_dns_records(kube: &Kube) {
    let scene = Scene::<azure::Azure>::new(kube, "faults").await;
    // On Azure, ExternalDNS stores the quotes as part of the text.
    let owner =
        "\"heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/faults/n0\"";
    scene.cloud.api().zones[0].store(
        "n0",
        "A",
        json!({"TTL": 300, "ARecords": [{"ipv4Address": "192.0.2.9"}]}),
        900,
    );
    scene.cloud.api().zones[0].store(
        "a-n0",
        "TXT",
        json!({"TTL": 300, "TXTRecords": [{"value": [owner]}]}),
        901,
    );
    let names = ["n0", "n1", "n2", "n3", "n4", "n5", "n6", "n7"];
    for name in names {
        scene.ingress(name, name, address("192.0.2.1"), &[]).await;
    }
    scene.cloud.misbehave_every(7);
    let program = on_azure(&scene, "azure", &azure_file(&scene, azure_secret()));
    let process = program.start();
    let expected = names.map(|name| format!("{name}.faults.test A 192.0.2.1"));
    eventually_eq(
        "every name is published",
        || async { published(&scene.cloud, &scene.zone) },
        expected,
    )
    .await;
    process.terminate().await.success();
    scene.cloud.misbehave(|_| None);

    // A single run has seen no delete, and these are all the names that we own.
    scene.delete_ingresses().await;
    let before = scene.cloud.api().records(&scene.zone);
    let refusal = program.clone().arg("--once").run().await.failure();
    assert_eq!(published(&scene.cloud, &scene.zone).len(), names.len());
    assert!(
        before
            .iter()
            .all(|line| scene.cloud.api().records(&scene.zone).contains(line)),
        "a mark went"
    );
    let approval = refusal
        .split_whitespace()
        .rfind(|word| word.starts_with("--approve-deletes="))
        .unwrap();
    scene.assert_empties(&program.arg(approval)).await;
}

async fn a_zone_that_drops_out_of_the_listing_keeps_its_names(kube: &Kube) {
    let scene = Scene::<cloudflare::Cloudflare>::new(kube, "hidden").await;
    let child = "sub.hidden.test";
    scene.cloud.api().add_zone(child);
    let in_child = || async { published(&scene.cloud, child) };
    let in_parent = || async { published(&scene.cloud, &scene.zone) };
    scene
        .ingress("old", "old.sub", address("192.0.2.1"), &[])
        .await;
    scene
        .ingress("www", "www.sub", address("192.0.2.1"), &[])
        .await;
    let process = on_cloudflare(&scene, &["--interval=1s"])
        .env("CF_API_TOKEN", cloudflare::TOKEN)
        .start();
    let both = [
        "old.sub.hidden.test A 192.0.2.1",
        "www.sub.hidden.test A 192.0.2.1",
    ];
    eventually_eq("the child's names", in_child, both).await;

    scene.cloud.api().hide_zones(&[child]);
    process
        .wait_for_log("no longer lists the zone sub.hidden.test")
        .await;
    kube.delete("Ingress", "hidden/old").await;
    scene.ingress("top", "top", address("192.0.2.2"), &[]).await;
    eventually_eq(
        "only the parent's own name",
        in_parent,
        ["top.hidden.test A 192.0.2.2"],
    )
    .await;
    scene.cloud.api().hide_zones(&[]);
    eventually_eq("the delete that was owed", in_child, [both[1]]).await;
    assert_eq!(in_parent().await, ["top.hidden.test A 192.0.2.2"]);

    scene.cloud.api().zones.retain(|zone| zone.name != child);
    eventually_eq(
        "the names of a deleted zone",
        in_parent,
        ["top.hidden.test A 192.0.2.2", both[1]],
    )
    .await;
}
