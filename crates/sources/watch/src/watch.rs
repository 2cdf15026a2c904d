//! The list-and-watch loop for one resource.
//!
//! Objects are handed on as the bytes that the server sent, so one that does not parse harms only
//! itself, and no more than two pages of them are in memory.

use std::convert::Infallible;
use std::time::Duration;

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout_at};
use zonewright_core::Certainty;

use crate::paging::{FIRST_PAGE_ITEMS, Paging};
use crate::{Discovered, Target};
use zonewright_kube::Api;
use zonewright_kube::ApiError;
use zonewright_kube::ApiErrorKind;
use zonewright_kube::with_causes;
use zonewright_retry::{Backoff, Retries};

const ITEMS_AT_ONCE: usize = 25;
/// Watches are this short, so that a connection that died silently is soon noticed.
const WATCH_SECONDS: std::ops::Range<u64> = 45..60;
const WATCH_GRACE: Duration = Duration::from_secs(10);
/// The shortest pause between lists where we may not watch.
const POLL: Duration = Duration::from_secs(5);

/// What the loop tells its caller. Objects are JSON; those of a list may lack `kind` and
/// `apiVersion`.
#[derive(Debug)]
pub enum Event<'a> {
    /// A list starts. Until it ends it says nothing about what is absent, and it may start again
    /// instead.
    ListBegan(&'a Discovered),
    Listed(&'a [&'a RawValue]),
    /// Every object has been listed, so any other is gone.
    ListEnded,
    /// What the watch saw, in order. Objects that are going with their CRD are also told so before
    /// they are listed.
    Changed(&'a [Change<'a>]),
    /// A try has failed, after this many others. The trouble lasts until a list ends.
    Failed(&'a ApiError, u32),
}

#[derive(Debug)]
pub struct Change<'a> {
    pub object: &'a RawValue,
    pub deleted: bool,
    /// `Inferred` if the object is going because its CRD is.
    pub certainty: Certainty,
}

/// Lists and watches `target` until the future is dropped. It outlasts every failure, and logs each
/// once.
pub async fn watch(api: Api, target: Target, tell: impl FnMut(Event<'_>) + Send) -> Infallible {
    let mut watcher = Watcher {
        api,
        target,
        tell,
        retries: Retries::new(Backoff::RECONNECT),
        error: None,
        polling: false,
    };
    loop {
        if let Err(error) = watcher.list_and_follow().await {
            watcher.fail(error).await;
        }
    }
}

struct Watcher<F> {
    api: Api,
    target: Target,
    tell: F,
    retries: Retries,
    error: Option<ApiErrorKind>,
    polling: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
    #[serde(rename = "continue")]
    next_page: String,
    remaining_item_count: Option<usize>,
    deletion_timestamp: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
}

pub(crate) fn is_deleting(object: &RawValue) -> bool {
    serde_json::from_str::<Object>(object.get())
        .is_ok_and(|object| object.metadata.deletion_timestamp.is_some())
}

impl<F: FnMut(Event<'_>) + Send> Watcher<F> {
    /// Returns when it is time to list again.
    async fn list_and_follow(&mut self) -> Result<(), ApiError> {
        let started = Instant::now();
        let served = self.target.discover(&self.api).await?;
        let mut version = self.list(&served).await?;
        let poll = POLL.max(started.elapsed() * 10);
        if self.error.take().is_some() {
            tracing::info!("{} can be read now", self.target);
        }
        loop {
            let started = Instant::now();
            let outcome = self.follow(&served, &mut version).await;
            let lasted = started.elapsed() > Duration::from_secs(1);
            if lasted {
                self.retries.reset();
            }
            match outcome {
                Err(error) if error.kind == ApiErrorKind::Forbidden => {
                    if !std::mem::replace(&mut self.polling, true) {
                        tracing::warn!(
                            "{} are polled, so changes are slow; grant the right to watch them",
                            self.target
                        );
                    }
                    self.retries.reset();
                    sleep(poll).await;
                    return Ok(());
                }
                // Listing everything again is the last thing that a busy server needs.
                Err(error) if matches!(error.kind, ApiErrorKind::Throttled(_)) => {
                    tracing::warn!("changes to {} are late: {error}", self.target);
                    tokio::join!(sleep(error.retry_after()), self.retries.pause());
                }
                Err(error) => return Err(error),
                // A watch that keeps ending at once must not spin.
                Ok(()) if !lasted => self.retries.pause().await,
                Ok(()) => {}
            }
        }
    }

    async fn fail(&mut self, error: ApiError) {
        if error.kind != ApiErrorKind::Expired {
            match error.kind {
                kind if self.error == Some(kind) => {}
                ApiErrorKind::Absent if self.target.optional => {
                    tracing::info!("{} are not installed", self.target)
                }
                _ => tracing::warn!(
                    "cannot read {}, so what depends on them is held: {error}",
                    self.target
                ),
            }
            self.error = Some(error.kind);
            (self.tell)(Event::Failed(&error, self.retries.failures()));
        }
        tokio::join!(sleep(error.retry_after()), self.retries.pause());
    }

    /// Returns the version to watch from.
    async fn list(&mut self, served: &Discovered) -> Result<String, ApiError> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: Metadata,
            /// Required, though it may be null: some other answer must not read as an empty list.
            #[serde(borrow, deserialize_with = "Option::deserialize")]
            items: Option<Vec<&'a RawValue>>,
        }
        let url = |limit: usize, page: &str| {
            self.target
                .url(served, &[("limit", &limit.to_string()), ("continue", page)])
        };
        let mut body = self.api.get(&url(FIRST_PAGE_ITEMS, "")).await?;
        let mut is_first = true;
        let mut paging = Paging::default();
        let mut is_terminating = false;
        loop {
            let page: Page = serde_json::from_slice(&body).map_err(ApiError::garbled)?;
            let items = page.items.unwrap_or_default();
            if std::mem::take(&mut is_first) {
                // The CRD's removal may have begun since discovery. The first page fixes what the
                // whole list holds.
                let may_be_swept = self.target.may_be_custom()
                    && (!page.metadata.next_page.is_empty()
                        || items.iter().any(|item| is_deleting(item)));
                let fresh = if may_be_swept {
                    self.target.discover_at(&self.api, served.version).await?
                } else {
                    None
                };
                let served = fresh.as_ref().unwrap_or(served);
                is_terminating = self.target.may_be_custom() && served.is_terminating();
                (self.tell)(Event::ListBegan(served));
            }
            let swept = if is_terminating {
                swept(&items)
            } else {
                Vec::new()
            };
            if !swept.is_empty() {
                (self.tell)(Event::Changed(&swept));
            }
            if page.metadata.next_page.is_empty() {
                (self.tell)(Event::Listed(&items));
                (self.tell)(Event::ListEnded);
                return Ok(page.metadata.resource_version);
            }
            let limit =
                paging.next_limit(items.len(), body.len(), page.metadata.remaining_item_count);
            // The server prepares the next page while this one is taken in.
            let next = url(limit, &page.metadata.next_page);
            let take_in = async {
                for items in items.chunks(ITEMS_AT_ONCE) {
                    tokio::task::yield_now().await;
                    (self.tell)(Event::Listed(items));
                }
            };
            body = tokio::join!(self.api.get(&next), take_in).0?;
        }
    }

    /// One watch. `Ok` means that the next may resume from `version`.
    async fn follow(&mut self, served: &Discovered, version: &mut String) -> Result<(), ApiError> {
        let seconds = fastrand::u64(WATCH_SECONDS);
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version.as_str()),
            ("timeoutSeconds", &seconds.to_string()),
        ];
        let mut body = self.api.stream(&self.target.url(served, &query)).await?;
        self.polling = false;
        let deadline = Instant::now() + Duration::from_secs(seconds) + WATCH_GRACE;
        let mut unread = Vec::new();
        while let Ok(Some(frame)) = timeout_at(deadline, body.frame()).await {
            let frame = match frame {
                Ok(frame) => frame,
                Err(error) => {
                    tracing::debug!(
                        "the watch on {} broke: {}",
                        self.target,
                        with_causes(&error)
                    );
                    break;
                }
            };
            let Some(data) = frame.data_ref() else {
                continue;
            };
            unread.extend_from_slice(data);
            if let Some(end) = data.iter().rposition(|byte| *byte == b'\n') {
                let whole = unread.len() - data.len() + end;
                self.deliver(served, &unread[..whole], version).await?;
                unread.drain(..=whole);
            }
        }
        Ok(())
    }

    /// Hands on the events in `lines`, up to the first that is an error.
    async fn deliver(
        &mut self,
        served: &Discovered,
        lines: &[u8],
        version: &mut String,
    ) -> Result<(), ApiError> {
        let mut changes = Vec::new();
        let mut crd_state = None;
        let mut outcome = Ok(());
        for line in lines
            .split(|byte| *byte == b'\n')
            .filter(|line| !line.trim_ascii().is_empty())
        {
            let (verb, object, metadata) = match parse_event(line) {
                Ok(event) => event,
                Err(error) => {
                    outcome = Err(error);
                    break;
                }
            };
            *version = metadata.resource_version;
            let deleted = verb == "DELETED";
            let certainty = match crd_state {
                _ if !deleted && metadata.deletion_timestamp.is_none() => Certainty::Witnessed,
                Some(certainty) => certainty,
                None => {
                    *crd_state.insert(certainty_of_deletes(&self.api, &self.target, served).await)
                }
            };
            if verb != "BOOKMARK" {
                changes.push(Change {
                    object,
                    deleted,
                    certainty,
                });
            }
        }
        if !changes.is_empty() {
            (self.tell)(Event::Changed(&changes));
        }
        outcome
    }
}

/// A CRD that was removed while we were down leaves objects that look as if a person had deleted
/// them.
fn swept<'a>(items: &[&'a RawValue]) -> Vec<Change<'a>> {
    let deleting = items.iter().filter(|object| is_deleting(object));
    deleting
        .map(|object| Change {
            object,
            deleted: false,
            certainty: Certainty::Inferred,
        })
        .collect()
}

fn parse_event(line: &[u8]) -> Result<(&str, &RawValue, Metadata), ApiError> {
    #[derive(Deserialize)]
    struct Line<'a> {
        r#type: &'a str,
        object: &'a RawValue,
    }
    let line: Line = serde_json::from_slice(line).map_err(ApiError::garbled)?;
    if line.r#type == "ERROR" {
        return Err(ApiError::from_status(None, line.object.get().as_bytes()));
    }
    let object: Object = serde_json::from_str(line.object.get()).map_err(ApiError::garbled)?;
    Ok((line.r#type, line.object, object.metadata))
}

/// Removing a CRD deletes its objects one by one, just as a person would. Only discovery tells the
/// two apart.
async fn certainty_of_deletes(api: &Api, target: &Target, served: &Discovered) -> Certainty {
    if !target.may_be_custom() {
        return Certainty::Witnessed;
    }
    match target.discover_at(api, served.version).await {
        Ok(Some(resource)) if !resource.is_terminating() => Certainty::Witnessed,
        _ => Certainty::Inferred,
    }
}
