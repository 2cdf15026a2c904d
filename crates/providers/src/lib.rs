//! zonewright's back ends for DNS servers that you run yourself, and for ExternalDNS's webhook providers.

pub mod etcd;
pub mod powerdns;
pub mod rfc2136;
mod sets;
pub mod webhook;

use zonewright_net::Url;

/// `base` with more path segments, each escaped.
fn url_below(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}
