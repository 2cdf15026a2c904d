//! A cluster with the operator in it, and a PowerDNS for its zones.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use zonewright_testkit::kube::condition;
use zonewright_testkit::{
    Crd, Fault, FaultProxy, Kube, PowerDns, Process, Program, User, dns, eventually_eq, until, yaml,
};

/// The operator's own namespace.
pub const HOME: &str = "zonewright";
/// Long enough for the operator to have done what it must not do.
pub const A_WHILE: Duration = Duration::from_secs(3);

/// The rights that `docs/reference/rights.md` lists, which every test runs with.
pub fn documented_rights() -> &'static str {
    let page = include_str!("../../../../docs/reference/rights.md");
    let block = page
        .split_once("```yaml\nrules:\n")
        .and_then(|(_, rest)| rest.split_once("```"));
    block.expect("docs/reference/rights.md lists the rules").0
}

pub fn zonewright() -> Program {
    Program::new(env!("CARGO_BIN_EXE_zonewright-under-test"))
}

pub struct Rig {
    /// First, so that it stops before its servers do, and its log ends with what matters.
    operator: Mutex<Option<Arc<Process>>>,
    /// Further replicas.
    standbys: Mutex<Vec<Process>>,
    pub kube: Kube,
    pub pdns: PowerDns,
    /// Holds `lb.target.example`, for ALIAS records, and serves as another provider.
    pub other_pdns: PowerDns,
    /// Whom the operator runs as.
    pub user: User,
}

impl crate::fixture::Fixture for Rig {
    fn log(&self) -> String {
        self.operator().log()
    }
}

impl Rig {
    /// With the operator running, and a standby beside it.
    pub async fn with_standby() -> Self {
        let rig = Self::start().await;
        rig.add_standby(rig.command()).await;
        rig
    }

    /// With the operator running.
    pub async fn start() -> Self {
        let rig = Self::without_operator().await;
        rig.resume().await;
        rig
    }

    pub async fn without_operator() -> Self {
        let (mut kube, other_pdns) =
            tokio::join!(Kube::start(), PowerDns::start(&["target.example"]));
        other_pdns
            .put(&["lb.target.example. 60 A 192.0.2.200"])
            .await;
        let pdns = PowerDns::builder()
            .alias_resolver(other_pdns.dns_address())
            .start()
            .await;
        kube.apply(&zonewright().arg("crds").run().await.success())
            .await;
        kube.install(Crd::gateway_api()).await;
        kube.create_namespace(HOME).await;
        kube.start_collectors().await;
        let user = kube.user("operator", documented_rights()).await;
        Self {
            kube,
            pdns,
            other_pdns,
            user,
            operator: Mutex::default(),
            standbys: Mutex::default(),
        }
    }

    /// `zonewright run` for this cluster, as an administrator would start it.
    pub fn strict_command(&self, kubeconfig: &std::path::Path) -> Program {
        let resolver = format!("--resolver={}", self.pdns.dns_address());
        let run = zonewright().args(["run", "--namespace", HOME, &resolver]);
        run.path_flag("--kubeconfig", kubeconfig)
            .http_flag("--http-address")
    }

    /// The same, with tenants let through to the servers on loopback.
    pub fn command(&self) -> Program {
        self.strict_command(&self.user.kubeconfig)
            .arg("--allow-egress=127.0.0.1/32")
    }

    pub fn operator(&self) -> Arc<Process> {
        self.operator
            .lock()
            .unwrap()
            .clone()
            .expect("the operator runs")
    }

    /// Starts the operator, and waits until it leads.
    pub async fn launch(&self, command: Program) {
        *self.operator.lock().unwrap() = Some(Arc::new(command.start()));
        self.operator().wait_for_log("leading").await;
    }

    /// It runs until [`Self::stop`].
    pub async fn add_standby(&self, command: Program) {
        let standby = command.start();
        standby.ready().await;
        self.standbys.lock().unwrap().push(standby);
    }

    pub async fn resume(&self) {
        self.launch(self.command()).await;
    }

    pub async fn stop(&self) {
        let standbys = std::mem::take(&mut *self.standbys.lock().unwrap());
        for standby in standbys {
            standby.terminate().await.success();
        }
        self.operator().terminate().await.success();
    }

    /// Sends SIGKILL to every replica, and spares the next process the wait for their Leases.
    pub async fn kill(&self) {
        self.operator().kill();
        std::mem::take(&mut *self.standbys.lock().unwrap())
            .iter()
            .for_each(Process::kill);
        for lease in self.kube.list("Lease", HOME).await {
            self.kube
                .delete(
                    "Lease",
                    &format!("{HOME}/{}", text(&lease["metadata"]["name"])),
                )
                .await;
        }
    }

    pub async fn restart(&self) {
        self.stop().await;
        self.resume().await;
    }

    /// A new namespace, with the domain `NAME.example` and nothing in it.
    pub async fn bare_site(&self, name: &str) -> Site<'_> {
        self.kube.create_namespace(name).await;
        self.site_in(name, name)
    }

    pub fn site_in(&self, namespace: &str, name: &str) -> Site<'_> {
        Site {
            rig: self,
            namespace: namespace.to_owned(),
            domain: format!("{name}.example"),
        }
    }

    /// A new namespace with a working Secret, DNSProvider and DNSZone, each called `main`.
    pub async fn site(&self, name: &str) -> Site<'_> {
        self.site_with(name, &self.pdns.url(), json!({})).await
    }

    /// The same, reaching PowerDNS at `url`, and with more in the zone's spec.
    pub async fn site_with(&self, name: &str, url: &str, spec: Value) -> Site<'_> {
        let site = self.bare_site(name).await;
        self.pdns.create_zone(&site.domain).await;
        site.provider("main", url).await;
        site.zone("main", spec).await;
        site.ready("DNSZone", "main").await;
        site
    }
}

/// One scenario's namespace and domain. Names of objects are relative to the first, and `$` stands
/// for the second.
pub struct Site<'a> {
    pub rig: &'a Rig,
    pub namespace: String,
    pub domain: String,
}

impl Site<'_> {
    pub fn fill(&self, text: &str) -> String {
        text.replace('$', &self.domain)
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace)
    }

    pub async fn apply(&self, text: &str) {
        for mut object in yaml(&self.fill(text)) {
            object["metadata"]["namespace"] = self.namespace.as_str().into();
            self.rig.kube.apply_json(&object).await;
        }
    }

    /// Applies an object of one of our kinds.
    pub async fn put(&self, kind: &str, name: &str, spec: Value) {
        let metadata = json!({"name": name});
        let object = json!({"apiVersion": "zonewright.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec});
        self.apply(&object.to_string()).await;
    }

    pub async fn secret(&self, name: &str, key: &str) {
        let labels = json!({"zonewright.dev/provider": "true"});
        self.apply(&format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: {name}, labels: {labels}}}, stringData: {{key: {key}}}}}"
        ))
        .await;
    }

    /// A DNSProvider for PowerDNS, and its Secret of the same name.
    pub async fn provider(&self, name: &str, url: &str) {
        self.secret(name, PowerDns::API_KEY).await;
        self.put(
            "DNSProvider",
            name,
            json!({"powerdns": {"url": url, "apiKeySecretRef": {"name": name, "key": "key"}}}),
        )
        .await;
    }

    /// A DNSZone for the site's domain at the provider `main`, verified at PowerDNS, unless `spec`
    /// says otherwise.
    pub async fn zone(&self, name: &str, spec: Value) {
        let verify = json!({"servers": [self.rig.pdns.dns_address()]});
        let mut whole =
            json!({"domainName": "$", "providerRef": {"name": "main"}, "verify": verify});
        whole
            .as_object_mut()
            .unwrap()
            .extend(spec.as_object().unwrap().clone());
        self.put("DNSZone", name, whole).await;
    }

    /// A DNSRecord from lines of `name TYPE value`.
    pub async fn record(&self, name: &str, lines: &[&str]) {
        self.put("DNSRecord", name, json!({"records": records(lines)}))
            .await;
    }

    /// An Ingress whose load balancer has this address.
    pub async fn ingress(&self, name: &str, hosts: &[&str], address: &str) {
        let ingress = json!({
            "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": name},
            "spec": {"rules": hosts.iter().map(|host| json!({"host": host})).collect::<Vec<_>>()},
            "status": {"loadBalancer": {"ingress": [{"ip": address}]}},
        });
        self.apply(&ingress.to_string()).await;
    }

    pub async fn get(&self, kind: &str, name: &str) -> Option<Value> {
        self.rig.kube.get(kind, &self.path(name)).await
    }

    pub async fn patch(&self, kind: &str, name: &str, patch: Value) {
        self.rig
            .kube
            .patch(
                kind,
                &self.path(name),
                serde_json::from_str(&self.fill(&patch.to_string())).unwrap(),
            )
            .await;
    }

    /// Sets `zonewright.dev/KEY`, or removes it with null.
    pub async fn annotate(&self, kind: &str, name: &str, key: &str, value: impl Into<Value>) {
        self.patch(
            kind,
            name,
            json!({"metadata": {"annotations": {format!("zonewright.dev/{key}"): value.into()}}}),
        )
        .await;
    }

    pub async fn delete(&self, kind: &str, name: &str) {
        self.rig.kube.delete(kind, &self.path(name)).await;
    }

    pub async fn gone(&self, kind: &str, name: &str) {
        self.rig.kube.wait_until_gone(kind, &self.path(name)).await;
    }

    pub async fn wait_for(&self, kind: &str, name: &str, accept: impl Fn(&Value) -> bool) -> Value {
        self.rig.kube.wait_for(kind, &self.path(name), accept).await
    }

    pub async fn ready(&self, kind: &str, name: &str) -> Value {
        self.rig
            .kube
            .wait_for_condition(kind, &self.path(name), "Ready", "True")
            .await
    }

    /// Waits until `Ready` has this reason for the object's present generation.
    pub async fn reads(&self, kind: &str, name: &str, reason: &str) -> Value {
        self.wait_for(kind, name, |object| {
            let ready = condition(object, "Ready");
            ready["reason"] == reason
                && ready["observedGeneration"] == object["metadata"]["generation"]
        })
        .await
    }

    /// Waits until the hostname's `DNSRecordProgrammed` has this reason, and returns the DNSRecord.
    pub async fn hostname_reads(&self, record: &str, hostname: &str, reason: &str) -> Value {
        self.wait_for("DNSRecord", record, |record| {
            self.programmed(record, hostname)["reason"] == reason
        })
        .await
    }

    pub fn hostname<'v>(&self, object: &'v Value, hostname: &str) -> &'v Value {
        let mut statuses = object["status"]["hostnameStatuses"]
            .as_array()
            .into_iter()
            .flatten();
        statuses
            .find(|status| status["hostname"] == self.fill(hostname))
            .unwrap_or(&Value::Null)
    }

    pub fn programmed<'v>(&self, object: &'v Value, hostname: &str) -> &'v Value {
        condition(self.hostname(object, hostname), "DNSRecordProgrammed")
    }

    /// Waits for the DNSRecord that is derived from an object, found by its labels, and returns its
    /// name.
    pub async fn derived(&self, kind: &str, name: &str) -> String {
        let labels =
            json!({"zonewright.dev/source-kind": kind, "zonewright.dev/source-name": name});
        let find = || async {
            let records = self.rig.kube.list("DNSRecord", &self.namespace).await;
            records
                .iter()
                .find(|record| record["metadata"]["labels"] == labels)
                .map(|record| text(&record["metadata"]["name"]))
        };
        until(
            &format!("{kind} {} has a DNSRecord", self.path(name)),
            find,
            Option::is_some,
        )
        .await
        .unwrap()
    }

    /// Waits for an Event with this reason about the object, and returns its message.
    pub async fn event(&self, kind: &str, name: &str, reason: &str) -> String {
        let is_it = |event: &&Value| {
            event["reason"] == reason
                && event["involvedObject"]["kind"] == kind
                && event["involvedObject"]["name"] == name
        };
        let find = || async {
            self.rig
                .kube
                .list("Event", &self.namespace)
                .await
                .iter()
                .find(is_it)
                .map(|event| text(&event["message"]))
        };
        until(
            &format!("{kind} {} has the Event {reason}", self.path(name)),
            find,
            Option::is_some,
        )
        .await
        .unwrap()
    }

    /// What PowerDNS answers for the name's addresses now.
    pub async fn dig(&self, name: &str) -> Vec<String> {
        self.rig.pdns.answers(&self.fill(name), "A").await
    }

    pub async fn resolves(&self, name: &str, addresses: &[&str]) {
        dns::wait_for(
            self.rig.pdns.dns_address(),
            &self.fill(name),
            "A",
            addresses,
        )
        .await;
    }

    /// Everything in the zone but its SOA and NS, marks included.
    pub async fn stored(&self) -> Vec<String> {
        self.rig.pdns.records(&self.domain).await
    }

    pub async fn emptied(&self) {
        eventually_eq(
            &format!("{} holds no record and no mark", self.domain),
            || self.stored(),
            [""; 0],
        )
        .await;
    }

    /// Waits until the brake has stopped the DNSZone's deletes, and lets them go ahead.
    pub async fn approve(&self, zone: &str) {
        let is_braked = |zone: &Value| zone["status"]["waitingDeletes"].is_object();
        let braked = self.wait_for("DNSZone", zone, is_braked).await;
        self.annotate(
            "DNSZone",
            zone,
            "approve-deletes",
            text(&braked["status"]["waitingDeletes"]["digest"]),
        )
        .await;
    }

    /// Deletes the object, and waits until it has gone.
    pub async fn remove(&self, kind: &str, name: &str) {
        self.delete(kind, name).await;
        self.gone(kind, name).await;
    }

    /// Deletes the object, and takes its finalizers off.
    pub async fn force_away(&self, kind: &str, name: &str) {
        self.delete(kind, name).await;
        self.patch(kind, name, json!({"metadata": {"finalizers": null}}))
            .await;
    }

    /// Writes a zone file's line to PowerDNS, as a person would.
    pub async fn put_by_hand(&self, line: &str) {
        self.rig.pdns.put(&[self.fill(line)]).await;
    }
}

/// Until it is healed, the proxy answers as a PowerDNS would whose key is valid and sees no zone.
pub fn hide_zones(proxy: &FaultProxy) {
    proxy.inject(|call| match call.path.split_once("/zones") {
        Some((_, rest)) if call.method == "GET" && !rest.starts_with('/') => {
            Some(Fault::Reply(200, "[]".into()))
        }
        Some(_) => Some(Fault::Status(404)),
        None => None,
    });
}

/// A DNSRecord's `records`, from lines of `name TYPE value`.
pub fn records(lines: &[&str]) -> Value {
    let record = |line: &&str| {
        let words: Vec<_> = line.splitn(3, ' ').collect();
        json!({"name": words[0], "type": words[1], "values": [words[2]]})
    };
    lines.iter().map(record).collect()
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn ready_message(object: &Value) -> String {
    text(&condition(object, "Ready")["message"])
}

#[track_caller]
pub fn assert_mentions(message: &str, words: &[&str]) {
    for word in words {
        assert!(message.contains(word), "{word:?} is not in {message:?}");
    }
}
