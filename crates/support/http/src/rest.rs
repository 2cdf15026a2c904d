//! Small parts that REST clients share.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use reqwest::Url;
use zonewright_provider::{Error, ErrorKind, Result};

use crate::Reply;

/// The longest that [`with_retries`] waits for one more try.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// The most that the pages of one listing may add up to: several hundred thousand records.
const MAX_LISTING_MIB: usize = 128;

/// Bounds a paged listing, which a server could otherwise keep going until memory runs out.
#[derive(Debug, Default)]
pub struct ListingLimit(AtomicUsize);

impl ListingLimit {
    /// Passes a page on, unless it takes the listing over the limit.
    pub fn admit(&self, page: Reply) -> Result<Reply> {
        self.count(&page.origin, page.body.len()).map(|()| page)
    }

    /// The same for a page that has been parsed already.
    pub fn count(&self, server: &str, bytes: usize) -> Result<()> {
        let total = self.0.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if total > MAX_LISTING_MIB << 20 {
            let message =
                format!("{server} gave a listing of over {MAX_LISTING_MIB} MiB; split the zone");
            return Err(Error::new(ErrorKind::Refused, message));
        }
        Ok(())
    }
}

/// `base` with more path segments. Each is escaped, so none can add a segment or a query.
pub fn url_below(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// Tries a call up to three times through throttling and server errors.
///
/// For one step of many, such as a page of a listing, which the engine could only repeat from the
/// start.
pub async fn with_retries<T, F: Future<Output = Result<T>>>(
    mut call: impl FnMut() -> F,
) -> Result<T> {
    for pause in [100, 1000].map(Duration::from_millis) {
        match call().await {
            Err(Error {
                kind: ErrorKind::Throttled | ErrorKind::Unavailable,
                retry_after,
                ..
            }) if retry_after.is_none_or(|wait| wait <= LONGEST_WAIT) => {
                tokio::time::sleep(retry_after.unwrap_or(pause)).await;
            }
            outcome => return outcome,
        }
    }
    call().await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_ends_at_its_limit() {
        let listing = ListingLimit::default();
        let page = |bytes| {
            let (status, headers, origin, secrets) = Default::default();
            Reply {
                status,
                headers,
                body: vec![0; bytes],
                origin,
                secrets,
                may_quote_body: false,
            }
        };
        assert!((0..MAX_LISTING_MIB).all(|_| listing.admit(page(1 << 20)).is_ok()));
        assert!(listing.admit(page(1)).is_err());
    }

    #[test]
    fn segments_stay_segments() {
        let url = url_below(
            &"https://api.example/v4/".parse().unwrap(),
            &["a/b", "..", "c?d#e"],
        );
        assert_eq!(url.as_str(), "https://api.example/v4/a%2Fb/c%3Fd%23e");
    }
}
