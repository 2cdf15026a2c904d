//! Real servers and stand-ins for zonewright's tests.
//!
//! Every server listens on loopback, keeps its files in a scratch folder, and is killed when its
//! value is dropped or the test process dies. A helper that fails panics, and a panic prints the
//! end of every live process's log.
//!
//! Records are lines of `name. ttl TYPE data`, and Kubernetes objects are JSON values or YAML text.

mod bind;
mod certificate;
mod coredns;
pub mod dns;
mod endpoint;
mod etcd;
mod fault_proxy;
pub mod geo;
pub mod http;
mod knot;
pub mod kube;
mod kubelet;
mod port;
mod powerdns;
mod process;
mod scratch;
pub mod stand_in;
mod tcp_proxy;
mod tools;
mod unbound;
mod wait;

pub use bind::{Bind, BindBuilder, TsigKey};
pub use certificate::Certificates;
pub use coredns::CoreDns;
pub use endpoint::Endpoint;
pub use etcd::Etcd;
pub use fault_proxy::{Call, Fault, FaultProxy};
pub use knot::Knot;
pub use kube::{Crd, Kube, User, yaml};
pub use kubelet::Kubelet;
pub use port::Port;
pub use powerdns::{PowerDns, PowerDnsBuilder};
pub use process::{Finished, Process, Program, Signal};
pub use scratch::Scratch;
pub use tcp_proxy::TcpProxy;
pub use tools::tool;
pub use unbound::Unbound;
pub use wait::{DEADLINE, comes_to_rest, eventually, eventually_eq, stays, until};
