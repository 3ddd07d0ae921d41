//! The books on each kind of store.
