//! A client for whatever holds zones, shared by all zones there.

use std::net::SocketAddr;
use std::sync::Arc;

use zonewright_core::{Capabilities, Outcome, Reason};
use zonewright_engine::Account;
use zonewright_provider::{Error, ErrorKind, Provider};

pub struct Connection {
    pub account: Arc<Account>,
    /// Its zones exist only because a DNSZone says so, and need no `create`.
    pub always_creates: bool,
    /// Whom to ask about a zone that says nothing on verification, in place of its name servers. With none, nobody.
    pub servers: Option<Vec<SocketAddr>>,
    /// Of a Cloudflare account whose id is known.
    #[cfg(feature = "cloudflare")]
    pub tunnels: Option<zonewright_cloudflare::Tunnels>,
}

impl Connection {
    pub fn new(provider: impl Provider + 'static) -> Self {
        Self::shared(Arc::new(provider))
    }

    pub fn shared(provider: Arc<dyn Provider>) -> Self {
        Self {
            account: Account::new(provider),
            always_creates: false,
            servers: None,
            #[cfg(feature = "cloudflare")]
            tunnels: None,
        }
    }

    pub fn capabilities(&self) -> &Capabilities {
        self.account.capabilities()
    }
}

pub fn outcome_of(error: &Error) -> Outcome {
    let reason = match error.kind {
        ErrorKind::Unavailable | ErrorKind::Throttled | ErrorKind::Stale => Reason::ProviderUnavailable,
        ErrorKind::Credentials => Reason::CredentialsMissing,
        ErrorKind::Refused | ErrorKind::NoSuchZone => Reason::Refused,
        ErrorKind::Unsupported => Reason::Unsupported,
    };
    Outcome::new(reason, error.message.as_str())
}
