//! How objects are read differently under our own rules and under ExternalDNS's.
//!
//! Only this file looks at the [`Mode`]. Replacing ExternalDNS's image by ours must change no
//! record, so its dialect keeps even the rules that we would not choose.

/// Whose rules decide what an object asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// `run` and `serve`.
    Native,
    /// `external-dns`.
    ExternalDns,
}

/// Every rule that depends on the mode.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    /// A kind that the cluster does not serve is expected, since the default sources include CRDs.
    pub sources_are_optional: bool,
    /// An object gives its names up once it has a `deletionTimestamp`, and not only when it is
    /// gone.
    pub heeds_deletion_timestamps: bool,
    /// Namespaces are always watched, for grants and to see them being deleted.
    pub(crate) follows_namespaces: bool,
    /// Objects take `view` and some other settings from their class and their Namespace.
    pub(crate) inherits_settings: bool,
    /// Addresses that no person wrote are told apart, to keep private ones out of public zones.
    pub(crate) guards_addresses: bool,
    /// The annotations for shares and health checks are read. A TXT registry could not store them.
    pub(crate) has_routing: bool,
    /// The tunnel annotations are read, ours and cloudflare-operator's.
    pub(crate) has_tunnels: bool,
    /// A mistyped annotation holds the object's names. Otherwise the default applies.
    pub(crate) holds_on_typos: bool,
    /// Every kind takes the `hostname` annotation and every setting. Otherwise some take fewer.
    pub(crate) reads_every_annotation: bool,
    /// Routes and Nodes ask only if they opt in with `publish`.
    pub(crate) needs_opt_in: bool,
    /// A route takes each annotation that it lacks from its Gateway. Otherwise it takes only the
    /// Gateway's `target`, and ignores its own.
    pub(crate) routes_inherit_annotations: bool,
    /// The `controller` annotation may say `zonewright` as well as `dns-controller`.
    pub(crate) answers_to_zonewright: bool,
    /// A name that gets both addresses and a CNAME from one object drops the CNAME at once.
    pub(crate) prefers_addresses: bool,
    /// A NodePort Service gets SRV records, which a zone's default grant would refuse.
    pub(crate) adds_node_port_srv: bool,
    /// A DNSEndpoint's PTR must lie under `in-addr.arpa` or `ip6.arpa`.
    pub(crate) ptr_needs_reverse_name: bool,
    /// A name is held if only an annotation under the older prefix stops the object asking for it.
    /// Our own rules need no such hold, since they take over no name that nothing asks for.
    pub(crate) holds_names_hidden_by_older_prefix: bool,
    /// What a Service needs that has a hostname annotation, but only a cluster IP.
    pub(crate) cluster_ip_needs: &'static str,
}

impl Dialect {
    pub(crate) fn of(mode: Mode) -> Self {
        let ours = mode == Mode::Native;
        let theirs = !ours;
        Self {
            sources_are_optional: ours,
            heeds_deletion_timestamps: ours,
            follows_namespaces: ours,
            inherits_settings: ours,
            guards_addresses: ours,
            has_routing: ours,
            has_tunnels: ours,
            holds_on_typos: ours,
            reads_every_annotation: ours,
            needs_opt_in: ours,
            routes_inherit_annotations: ours,
            answers_to_zonewright: ours,
            prefers_addresses: ours,
            adds_node_port_srv: theirs,
            ptr_needs_reverse_name: theirs,
            holds_names_hidden_by_older_prefix: theirs,
            cluster_ip_needs: match mode {
                Mode::Native => "internal-hostname, target or tunnel, as it has only a cluster IP",
                Mode::ExternalDns => "--publish-internal-services, as it has only a cluster IP",
            },
        }
    }
}
