//! Watches a Kubernetes cluster for zonewright.
