//! The tokens, and the look-ups that find them. Nothing that was fetched is ever quoted.

use std::net::SocketAddr;
use std::sync::OnceLock;
use std::time::Duration;

use kube::ResourceExt;
use zonewright_api::Domain;
use zonewright_api::domain::{DnsToken, HttpToken, Verification};
use zonewright_core::{Name, RecordType, short_hash};
use zonewright_dns_client::Answer;
use zonewright_http::{Egress, Http, HttpOptions, Method, StatusCode, parse_url};

use crate::names::CHALLENGE_LABEL;
use crate::resolver::{addresses, ask};

const HTTP_DEADLINE: Duration = Duration::from_secs(5);
/// Room for an error page, so that its status can be told.
const MAX_BODY: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChallengeResult {
    Passed,
    /// The tenant must act.
    Missing(String),
    /// The resolver gives no definite answer, so nothing is known.
    Unclear(String),
    /// We are still at it.
    Waiting(String),
}

/// Bound to one Domain object, so that it proves nothing for another. It is no secret.
pub fn token(domain: &Domain, purpose: &str) -> String {
    format!(
        "zonewright-{}",
        short_hash([purpose, &domain.uid().unwrap_or_default()], 32)
    )
}

/// They follow from the proxy domain, the namespace and the domain, so a restore or a rebuilt
/// cluster keeps them.
pub fn tokens(domain: &Domain, name: &Name, settings: &crate::Settings) -> Verification {
    let installation = settings
        .serving
        .as_ref()
        .map_or("", |serving| serving.domain.as_str());
    let namespace = domain.namespace().unwrap_or_default();
    let hash = |purpose| short_hash([purpose, installation, &namespace, name.as_str()], 32);
    verification(
        name,
        settings.http_proof_port,
        format!("zonewright-{}", hash("ownership")),
        &hash("page"),
    )
}

/// Those that 0.1.0 gave out, which customers still have in their zones.
pub fn released_tokens(domain: &Domain, name: &Name, http_port: u16) -> Verification {
    verification(
        name,
        http_port,
        token(domain, "ownership"),
        &domain.uid().unwrap_or_default(),
    )
}

/// The token is not in the URL, or a page that repeats its own address would pass.
fn verification(name: &Name, http_port: u16, content: String, page: &str) -> Verification {
    let port = if http_port == 80 {
        String::new()
    } else {
        format!(":{http_port}")
    };
    let url = format!("http://{name}{port}/.well-known/zonewright-challenge/{page}");
    Verification {
        http_token: HttpToken {
            url,
            body: content.clone(),
        },
        dns_record: DnsToken {
            name: format!("{CHALLENGE_LABEL}.{name}"),
            rtype: "TXT".into(),
            content,
        },
    }
}

pub struct Prover {
    /// `None` for the system's.
    resolver: Option<SocketAddr>,
    /// For tenants, and for the administrator.
    clients: [(Egress, OnceLock<Result<Http, String>>); 2],
}

impl Prover {
    pub fn new(settings: &zonewright_zones::Settings) -> Self {
        let egresses = [
            Egress::guarded(settings.allow_egress.iter().copied()),
            Egress::Open,
        ];
        Self {
            resolver: settings.resolver,
            clients: egresses.map(|egress| (egress, OnceLock::new())),
        }
    }

    /// A definite answer, or how the proof stands without one.
    pub async fn look_up(&self, name: &Name, rtype: RecordType) -> Result<Answer, ChallengeResult> {
        match ask(self.resolver, name, rtype).await {
            Ok(answer) if answer.is_definite => Ok(answer),
            Ok(answer) => Err(ChallengeResult::Unclear(format!(
                "the resolver answers {} for {name}",
                answer.code
            ))),
            Err(error) => Err(ChallengeResult::Waiting(format!(
                "the resolver cannot be asked for {name}: {error}"
            ))),
        }
    }

    /// The record may be at the end of a CNAME.
    pub async fn txt(&self, name: &Name, tokens: &[&str]) -> ChallengeResult {
        let answer = match self.look_up(name, RecordType::Txt).await {
            Ok(answer) => answer,
            Err(proof) => return proof,
        };
        let mut texts = answer
            .records
            .iter()
            .filter_map(|(_, _, value)| value.txt())
            .peekable();
        if texts.peek().is_none() {
            ChallengeResult::Missing(format!("{name} has no TXT record"))
        } else if texts.any(|text| tokens.contains(&text.content().trim())) {
            ChallengeResult::Passed
        } else {
            ChallengeResult::Missing(format!("no TXT record of {name} holds the token"))
        }
    }

    pub async fn http(&self, token: &HttpToken, is_admins: bool) -> ChallengeResult {
        let (egress, client) = &self.clients[usize::from(is_admins)];
        let resolver = self.resolver;
        let client = client.get_or_init(|| {
            let options = HttpOptions {
                timeout: HTTP_DEADLINE,
                max_body: MAX_BODY,
                egress: egress.clone(),
                follow_redirects: true,
                ..HttpOptions::default()
            };
            Http::resolving_with(options, move |host| addresses(resolver, host))
                .map_err(|error| error.message)
        });
        let client = match client {
            Ok(client) => client,
            Err(why) => return ChallengeResult::Unclear(why.clone()),
        };
        let fetch = async {
            client
                .send(client.request(Method::GET, parse_url(&token.url)?))
                .await
        };
        let is_token = |body: &[u8]| {
            String::from_utf8_lossy(body)
                .trim_start_matches('\u{feff}')
                .trim()
                == token.body
        };
        match fetch.await {
            Err(error) => ChallengeResult::Missing(error.message),
            Ok(reply) if reply.status != StatusCode::OK => {
                ChallengeResult::Missing(format!("the page gives {}", reply.status))
            }
            Ok(reply) if is_token(&reply.body) => ChallengeResult::Passed,
            Ok(_) => {
                ChallengeResult::Missing("the page holds something other than the token".into())
            }
        }
    }
}
