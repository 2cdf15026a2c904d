//! What health checks need of the cluster, and their verdicts as status shows them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::time::Instant;
use zonewright_api::HEALTH_CHECK_LABEL;
use zonewright_api::routing::AddressHealth;
use zonewright_core::ObjectRef;
use zonewright_health::{Access, Prober, async_trait};
use zonewright_http::Egress;
use zonewright_kube::ApiErrorKind;
use zonewright_retry::within;

use crate::Context;
use zonewright_runtime::Key;

const READ_EVERY: Duration = Duration::from_secs(10);
const READ_DEADLINE: Duration = Duration::from_secs(5);
/// Longer than any interval, so that a Secret in use outlasts an outage of the API server.
const FORGET_AFTER: Duration = Duration::from_secs(2 * 3600);
const MAX_HEADERS: usize = 32;
const MAX_HEADER_BYTES: usize = 8192;

type Headers = Result<HeaderMap, String>;

struct Cached {
    read_at: Instant,
    headers: tokio::sync::watch::Sender<Option<Headers>>,
}

struct Tenants {
    context: Arc<Context>,
    secrets: Mutex<HashMap<Key, Cached>>,
}

pub async fn run(context: Arc<Context>, prober: Arc<Prober>) {
    prober
        .run(Arc::new(Tenants {
            context,
            secrets: Mutex::default(),
        }))
        .await;
}

pub fn verdicts(prober: &Prober, object: &ObjectRef) -> Vec<AddressHealth> {
    let verdicts = prober
        .verdicts(object)
        .into_iter()
        .map(|(name, value, verdict)| AddressHealth {
            hostname: name.to_string(),
            address: value.to_string(),
            healthy: verdict.is_healthy(),
            message: verdict.why().to_owned(),
        });
    verdicts.collect()
}

#[async_trait]
impl Access for Tenants {
    fn egress(&self, namespace: &str) -> Egress {
        self.context.settings.egress(self.home(namespace))
    }

    /// Only the first read is waited for, so a slow API server delays no later probe.
    async fn headers(&self, namespace: &str, secret: &str) -> Headers {
        let mut headers = self
            .refresh(Key::new(self.home(namespace), secret))
            .subscribe();
        let known = headers
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|known| known.clone());
        known.unwrap_or_else(|| Err(format!("the Secret {secret} has not been read")))
    }
}

impl Tenants {
    /// Cluster-scoped objects are the administrator's.
    fn home<'a>(&'a self, namespace: &'a str) -> &'a str {
        if namespace.is_empty() {
            &self.context.settings.namespace
        } else {
            namespace
        }
    }

    fn refresh(&self, key: Key) -> tokio::sync::watch::Sender<Option<Headers>> {
        let mut secrets = self.secrets.lock();
        let headers = match secrets.get(&key) {
            Some(cached) if cached.read_at.elapsed() < READ_EVERY => return cached.headers.clone(),
            cached => cached
                .map(|cached| cached.headers.clone())
                .unwrap_or_default(),
        };
        secrets.retain(|_, cached| cached.read_at.elapsed() < FORGET_AFTER);
        secrets.insert(
            key.clone(),
            Cached {
                read_at: Instant::now(),
                headers: headers.clone(),
            },
        );
        let stored = self.context.api().objects::<Secret>(Some(&key.namespace));
        let shared = headers.clone();
        tokio::spawn(async move {
            let found = match within(READ_DEADLINE, stored.get(&key.name)).await {
                Ok(secret) => headers_in(secret.unwrap_or_default(), &key),
                Err(error) if error.kind == ApiErrorKind::Forbidden => {
                    Err(format!("the Secret {key} cannot be read: {error}"))
                }
                _ if shared.borrow().is_some() => return,
                _ => Err(format!(
                    "the Secret {key} cannot be read: the API server does not answer"
                )),
            };
            shared.send_replace(Some(found));
        });
        headers
    }
}

/// Without the label, whoever may write an Ingress could have any Secret beside it sent to an
/// address of theirs.
fn headers_in(secret: Secret, key: &Key) -> Headers {
    if secret
        .labels()
        .get(HEALTH_CHECK_LABEL)
        .is_none_or(|value| value != "true")
    {
        return Err(format!(
            "there is no Secret {key} with the label {HEALTH_CHECK_LABEL}=true; create or label it"
        ));
    }
    let data = secret.data.unwrap_or_default();
    let bytes: usize = data
        .iter()
        .map(|(name, value)| name.len() + value.0.len())
        .sum();
    if data.len() > MAX_HEADERS || bytes > MAX_HEADER_BYTES {
        return Err(format!(
            "the Secret {key} is too large; give up to {MAX_HEADERS} keys and {MAX_HEADER_BYTES} \
             bytes"
        ));
    }
    let header = |(name, value): (String, k8s_openapi::ByteString)| {
        let text = value
            .0
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&value.0)
            .trim_ascii();
        let header = HeaderName::try_from(&name)
            .ok()
            .zip(HeaderValue::from_bytes(text).ok());
        let (name, mut value) =
            header.ok_or_else(|| format!("{name} in the Secret {key} is not one line of text"))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    data.into_iter().map(header).collect()
}
