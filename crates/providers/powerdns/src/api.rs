//! Calls to the HTTP API, and what its errors mean.

use std::time::Duration;

use serde::Deserialize;
use zonewright_core::Name;
use zonewright_http::header::HeaderValue;
use zonewright_http::{Http, HttpOptions, Method, Reply, RequestBuilder, StatusCode, Url};
use zonewright_provider::{Error, ErrorKind, Result, Zone};

use super::Config;
use super::wire::ZoneInfo;

/// Zones are not paged, and this holds about two million sets.
const MAX_ZONE_BYTES: usize = 256 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Api {
    http: Http,
    /// `.../api/v1/servers/ID`
    server: Url,
    key: HeaderValue,
}

impl Api {
    pub fn new(config: Config) -> Result<Self> {
        let mut server = zonewright_http::parse_url(&config.url)?;
        let prefix = server
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/api/v1")
            .to_owned();
        server.set_path(&format!("{prefix}/api/v1/servers"));
        let Config { tls, egress, .. } = config;
        let options = HttpOptions {
            timeout: TIMEOUT,
            max_body: MAX_ZONE_BYTES,
            tls,
            egress,
            ..HttpOptions::default()
        };
        Ok(Self {
            http: Http::new(options)?,
            server: zonewright_http::url_below(&server, &[&config.server_id]),
            key: zonewright_http::secret_header(&config.api_key)?,
        })
    }

    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.http
            .request(method, zonewright_http::url_below(&self.server, path))
            .header("X-API-Key", self.key.clone())
    }

    pub fn zone_request(&self, method: Method, zone: &Zone) -> RequestBuilder {
        self.request(method, &["zones", &zone.id])
    }

    /// Gives the reply, whatever its status.
    pub async fn exchange(&self, request: RequestBuilder) -> Result<Reply> {
        self.http.send(request).await
    }

    /// All zones, or those of one domain.
    pub async fn zones(&self, apex: Option<&Name>) -> Result<Vec<ZoneInfo>> {
        let request = self
            .request(Method::GET, &["zones"])
            .query(&[("dnssec", "false")]);
        let reply = self
            .exchange(request.query(&[("zone", apex.map(Name::fqdn))]))
            .await?;
        if !reply.status.is_success() {
            return Err(failure(&reply));
        }
        let zones: Vec<ZoneInfo> = reply.json()?;
        Ok(zones
            .into_iter()
            .filter(|zone| apex.is_none_or(|apex| Name::from_stored(&zone.name) == *apex))
            .collect())
    }

    /// Sends a request about one zone, and gives the reply if it succeeded.
    pub async fn call(&self, zone: &Zone, request: RequestBuilder) -> Result<Reply> {
        self.check(zone, self.exchange(request).await?).await
    }

    /// Passes on a reply about one zone, if it succeeded.
    pub async fn check(&self, zone: &Zone, reply: Reply) -> Result<Reply> {
        if reply.status.is_success() {
            return Ok(reply);
        }
        let error = failure(&reply);
        // A proxy's 404 proves nothing, and some releases answer 422 for a missing zone. Only the
        // list is sure.
        let may_be_missing = matches!(
            reply.status,
            StatusCode::NOT_FOUND | StatusCode::UNPROCESSABLE_ENTITY
        );
        let blames_a_record = error.message.contains("RRset ") || error.message.contains("Record ");
        if may_be_missing && !blames_a_record && self.zones(Some(&zone.apex)).await?.is_empty() {
            return Err(Error::new(
                ErrorKind::NoSuchZone,
                format!("PowerDNS has no zone {}", zone.apex),
            ));
        }
        Err(error)
    }
}

/// A proxy's login page is a success too.
pub(super) fn ensure_written(reply: &Reply) -> Result<()> {
    if reply.status == StatusCode::NO_CONTENT {
        return Ok(());
    }
    let why = format!(
        "the answer to a write was {}, so it did not come from PowerDNS",
        reply.status
    );
    Err(Error::new(ErrorKind::Unavailable, why))
}

pub(super) fn failure(reply: &Reply) -> Error {
    #[derive(Deserialize)]
    struct Problem {
        error: String,
    }

    let advising = |advice: &str| Error {
        message: format!("{}; {advice}", reply.error()),
        ..reply.error()
    };
    match (reply.status, reply.json::<Problem>()) {
        (StatusCode::UNPROCESSABLE_ENTITY, Ok(Problem { error })) => {
            reply.error_saying(ErrorKind::Refused, &error)
        }
        (StatusCode::UNAUTHORIZED, _) => advising("check the PowerDNS API key"),
        (StatusCode::NOT_FOUND, _) => {
            advising("check the URL and the server id, and that PowerDNS has api=yes")
        }
        (StatusCode::BAD_REQUEST, Err(_)) => {
            advising("the request may be over PowerDNS's webserver-max-bodysize")
        }
        _ => reply.error(),
    }
}
