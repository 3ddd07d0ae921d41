//! Proves that the core needs no `std`. Building the core for wasm would not: that target has one.
//!
//! `std` brings a panic handler, so if any crate links it, the one below is a duplicate and the
//! check fails.
#![no_std]

pub use farebox_core;

// Only for wasm: in a build of the whole workspace, other members turn on `std` in shared crates.
#[cfg(target_arch = "wasm32")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}
