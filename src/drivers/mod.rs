//! Devices, each written against a [`Bus`] so that the host can stand in for it.

pub mod bus;
pub mod uart;

pub use bus::Bus;
