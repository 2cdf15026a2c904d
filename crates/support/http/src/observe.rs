//! Lets the program count outgoing HTTP calls, whichever client makes them.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::{Method, StatusCode, Url};

/// One finished call.
#[derive(Debug)]
pub struct Call<'a> {
    /// The request's method.
    pub method: &'a Method,
    /// Its query may hold secrets.
    pub url: &'a Url,
    /// `None` if no whole reply came.
    pub status: Option<StatusCode>,
    /// From sending the request to the end of the reply, without the wait for the rate limit.
    pub elapsed: Duration,
}

type Observer = Box<dyn Fn(&Call) + Send + Sync>;

static OBSERVER: OnceLock<Observer> = OnceLock::new();

/// Shows every later call in this process to `observer`. Only the first observer is kept.
pub fn observe_calls(observer: impl Fn(&Call) + Send + Sync + 'static) {
    OBSERVER.get_or_init(|| Box::new(observer));
}

pub(crate) fn report(call: &Call) {
    if let Some(observer) = OBSERVER.get() {
        observer(call);
    }
}
