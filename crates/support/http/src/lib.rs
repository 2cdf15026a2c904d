//! zonewright's outgoing connections: HTTP, TLS, the egress guard and rate limits.
//!
//! Failures come back as provider errors, already classed and free of secrets.

#![warn(missing_docs)]

mod egress;
mod http;
mod observe;
mod rate_limiter;
mod reply;
mod rest;
mod tls;

pub use egress::{Egress, is_local};
pub use http::{Http, HttpOptions, parse_url, secret_header};
pub use observe::{Call, observe_calls};
pub use rate_limiter::RateLimiter;
pub use reply::Reply;
pub use reqwest::{Method, RequestBuilder, StatusCode, Url, header};
pub use rest::{ListingLimit, url_below, with_retries};
pub use tls::{ClientIdentity, Tls, TlsOptions};
