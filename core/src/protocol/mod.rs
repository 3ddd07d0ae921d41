//! Payment protocols. Each turns its own messages into the gate's neutral ones, and back.

pub mod x402;
