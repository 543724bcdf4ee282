//! Devices, each written against a [`Bus`] so that the host can stand in for it.

pub mod bcm2836;
pub mod bus;
pub mod cortex_a53;
pub mod cortex_armv7;
pub mod fw_cfg;
pub mod gic;
pub mod power;
pub mod raspberry_pi;
pub mod uart;

pub use bus::Bus;
