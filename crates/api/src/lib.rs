//! zonewright's Kubernetes resources.
