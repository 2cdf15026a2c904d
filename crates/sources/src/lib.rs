//! Turns Kubernetes objects into requests for DNS names.
