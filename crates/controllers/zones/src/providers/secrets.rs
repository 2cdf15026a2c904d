//! Watches exactly the Secrets that DNSProviders name, one by one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use parking_lot::Mutex;
use zonewright_core::{Outcome, Reason};
use zonewright_kube::ApiErrorKind;
use zonewright_watch::Target;

use crate::Context;
use zonewright_catalog::Secrets;
use zonewright_runtime::{Key, Store, Task};

type Users = Arc<Mutex<BTreeSet<Key>>>;

struct SecretWatch {
    store: Arc<Store<Arc<Secret>>>,
    users: Users,
    _task: Task,
}

#[derive(Default)]
pub struct SecretWatches(Mutex<HashMap<Key, SecretWatch>>);

impl SecretWatches {
    /// The named Secrets that exist. From now on, a change to any of them queues the provider.
    pub async fn read(
        &self,
        context: &Context,
        provider: &Key,
        names: &BTreeSet<String>,
    ) -> Result<Secrets, Outcome> {
        let mut secrets = Secrets::new();
        for name in names {
            let key = Key::new(provider.namespace.clone(), name.as_str());
            let store = {
                let mut watches = self.0.lock();
                let watch = watches
                    .entry(key.clone())
                    .or_insert_with(|| SecretWatch::start(context, &key));
                watch.users.lock().insert(provider.clone());
                watch.store.clone()
            };
            store.tried().await;
            if let Err(Some(error)) = store.sync_state() {
                let reason = if error.kind == ApiErrorKind::Forbidden {
                    Reason::CredentialsMissing
                } else {
                    Reason::ProviderUnavailable
                };
                return Err(Outcome::new(
                    reason,
                    format!("the Secret {key} cannot be read: {error}"),
                ));
            }
            secrets.extend(store.get(&key).map(|secret| (name.clone(), secret)));
        }
        Ok(secrets)
    }

    /// The Secrets that are watched for the provider.
    pub fn used_by(&self, provider: &Key) -> BTreeSet<String> {
        let watches = self.0.lock();
        let used = watches
            .iter()
            .filter(|(_, watch)| watch.users.lock().contains(provider));
        used.map(|(secret, _)| secret.name.to_string()).collect()
    }

    pub fn stop(&self, provider: &Key, name: &str) {
        let key = Key::new(provider.namespace.clone(), name);
        let mut watches = self.0.lock();
        let is_unused = |watch: &SecretWatch| {
            let mut users = watch.users.lock();
            users.remove(provider);
            users.is_empty()
        };
        if watches.get(&key).is_some_and(is_unused) {
            watches.remove(&key);
        }
    }
}

impl SecretWatch {
    fn start(context: &Context, secret: &Key) -> Self {
        let target = Target {
            namespace: Some(secret.namespace.to_string()),
            field_selector: Some(format!("metadata.name={}", secret.name)),
            ..Target::new("", "v1", "secrets")
        };
        let store = Arc::<Store<_>>::default();
        let users = Users::default();
        let api = context.api().clone();
        let queue = context.provider_queue.clone();
        let filled = store.clone();
        let told = users.clone();
        let task = Task::spawn(async move {
            let tell = || queue.extend(told.lock().clone());
            let first_list = async {
                filled.synced().await;
                tell();
            };
            tokio::join!(
                filled.follow_whole(api, target, |_, _, _| tell()),
                first_list
            )
        });
        Self {
            store,
            users,
            _task: task,
        }
    }
}
