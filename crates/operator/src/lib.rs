//! zonewright's controllers: status, finalizers and the objects that it makes.
