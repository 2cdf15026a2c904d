//! The page of a standby. A standby writes to no provider, so only the leader knows how names fare.

use maud::html;

use super::html::document;

/// A replica that does not hold the Lease.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standby {
    /// The pod that holds the Lease, if one is known to.
    pub leader: Option<String>,
    /// The namespace of the replicas' pods.
    pub namespace: String,
    /// The port of `--http-address`, which every replica shares.
    pub port: u16,
}

impl Standby {
    pub(super) fn page(&self) -> String {
        let body = html! {
            h1 { "This replica is a standby" }
            p { "It answers DNS for " code { "builtin" } " zones. Only the leader knows how each name fares." }
            div.notice {
                @if let Some(leader) = &self.leader {
                    p { "The leader is the pod " strong { (leader) } ". To see its page, run:" }
                    p { code { "kubectl port-forward -n " (self.namespace) " pod/" (leader) " " (self.port) } }
                } @else {
                    p { "No leader is known at the moment. Reload in a few seconds." }
                    p { "If that lasts, run " code { "zonewright doctor" } "." }
                }
            }
        };
        document("Standby", body)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_standby_leads_to_the_leader_if_there_is_one() {
        let page = |leader: Option<&str>| {
            Standby {
                leader: leader.map(str::to_owned),
                namespace: "dns".into(),
                port: 7979,
            }
            .page()
        };
        assert!(
            page(Some("zonewright-1"))
                .contains("kubectl port-forward -n dns pod/zonewright-1 7979")
        );
        assert!(page(None).contains("No leader is known") && !page(None).contains("port-forward"));
    }
}
