//! Small parts that REST clients share.

use std::time::Duration;

use reqwest::Url;
use zonewright_provider::{Error, ErrorKind, Result};

/// The longest that [`patiently`] waits for one more try.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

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
/// For one step of many, such as a page of a listing, which the engine could only repeat from the start.
pub async fn patiently<T, F: Future<Output = Result<T>>>(mut call: impl FnMut() -> F) -> Result<T> {
    for pause in [100, 1000].map(Duration::from_millis) {
        match call().await {
            Err(Error { kind: ErrorKind::Throttled | ErrorKind::Unavailable, retry_after, .. })
                if retry_after.is_none_or(|wait| wait <= LONGEST_WAIT) =>
            {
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
    fn segments_stay_segments() {
        let url = url_below(&"https://api.example/v4/".parse().unwrap(), &["a/b", "..", "c?d#e"]);
        assert_eq!(url.as_str(), "https://api.example/v4/a%2Fb/c%3Fd%23e");
    }
}
