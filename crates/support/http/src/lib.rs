//! zonewright's outgoing connections: HTTP, TLS, the egress guard and rate budgets.
//!
//! Failures come back as provider errors, already classed and free of secrets.

mod budget;
mod egress;
mod http;
mod observe;
mod reply;
mod rest;
mod tls;

pub use budget::RateLimiter;
pub use egress::Egress;
pub use http::{Http, HttpOptions, parse_url, secret_header};
pub use observe::{Call, observe_calls};
pub use reply::Reply;
pub use reqwest::{Method, RequestBuilder, StatusCode, Url, header};
pub use rest::{Listing, url_below, with_retries};
pub use tls::{ClientIdentity, Tls, TlsOptions};
