//! Health checks without a cluster.

use zonewright_health::{Access, HeaderMap, async_trait};
use zonewright_http::Egress;

/// The manifests are the administrator's own, so their checks may go anywhere.
pub struct OpenAccess;

#[async_trait]
impl Access for OpenAccess {
    fn egress(&self, _: &str) -> Egress {
        Egress::Open
    }

    async fn headers(&self, _: &str, secret: &str) -> Result<HeaderMap, String> {
        Err(format!(
            "serve reads no Secrets, so it lacks the headers in {secret}; remove them from the \
             check"
        ))
    }
}
