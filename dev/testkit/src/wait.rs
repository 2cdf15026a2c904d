use std::fmt::Debug;
use std::time::{Duration, Instant};

/// How long any wait lasts: long enough for a loaded machine.
pub const DEADLINE: Duration = Duration::from_secs(60);

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Repeats `check` until it gives `Ok`. Past [`DEADLINE`], panics with the last `Err`.
pub async fn eventually<T, E: Debug, F: Future<Output = Result<T, E>>>(
    what: &str,
    check: impl FnMut() -> F,
) -> T {
    within(DEADLINE, what, check).await
}

/// Repeats `look` until `accept` likes what it sees, and returns that.
pub async fn until<T: Debug, F: Future<Output = T>>(
    what: &str,
    mut look: impl FnMut() -> F,
    accept: impl Fn(&T) -> bool,
) -> T {
    let accept = &accept;
    eventually(what, || {
        let seen = look();
        async move {
            let seen = seen.await;
            if accept(&seen) { Ok(seen) } else { Err(seen) }
        }
    })
    .await
}

/// Repeats `look` until it sees `expected`.
pub async fn eventually_eq<T: Debug + PartialEq<U>, U: Debug, F: Future<Output = T>>(
    what: &str,
    look: impl FnMut() -> F,
    expected: U,
) {
    until(&format!("{what}\n expected: {expected:?}"), look, |seen| {
        *seen == expected
    })
    .await;
}

/// Asserts that `look` sees `expected` throughout `period`.
pub async fn stays<T: Debug + PartialEq<U>, U: Debug, F: Future<Output = T>>(
    what: &str,
    period: Duration,
    mut look: impl FnMut() -> F,
    expected: U,
) {
    let start = Instant::now();
    loop {
        let is_last = start.elapsed() >= period;
        assert_eq!(look().await, expected, "{what}");
        if is_last {
            return;
        }
        tokio::time::sleep(LONGEST_PAUSE).await;
    }
}

/// Waits until `look` has seen the same throughout `period`.
pub async fn comes_to_rest<T: Debug + PartialEq, F: Future<Output = T>>(
    what: &str,
    period: Duration,
    mut look: impl FnMut() -> F,
) {
    let start = Instant::now();
    let mut last = look().await;
    let mut since = Instant::now();
    while since.elapsed() < period {
        tokio::time::sleep(LONGEST_PAUSE).await;
        let seen = look().await;
        if seen != last {
            assert!(
                start.elapsed() < DEADLINE,
                "still changing after {DEADLINE:?}: {what}\nlast seen: {seen:?}"
            );
            last = seen;
            since = Instant::now();
        }
    }
}

pub(crate) async fn within<T, E: Debug, F: Future<Output = Result<T, E>>>(
    limit: Duration,
    what: &str,
    mut check: impl FnMut() -> F,
) -> T {
    let start = Instant::now();
    let mut pause = FIRST_PAUSE;
    loop {
        match check().await {
            Ok(value) => return value,
            Err(seen) if start.elapsed() > limit => {
                panic!("not within {limit:?}: {what}\nlast seen: {seen:?}")
            }
            Err(_) => {}
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 3 / 2);
    }
}
