//! The sources' rules, through the public interface and a cluster made of a map.
#![allow(clippy::unwrap_used)]

mod common_rules;
mod gateway;
mod heritage;
mod index;
mod older_prefix;
mod order;
mod records;
mod routing;
mod service;
mod templates;
mod tunnel;
mod vendors;
mod world;
