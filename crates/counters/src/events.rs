//! Events by name or number, for each model of core.
//!
//! ```
//! use pmuboot_counters::{Model, Modes};
//!
//! assert_eq!(Model::CortexA72.event("Crypto_Spec").unwrap().number(), 0x77);
//! assert_eq!(Model::Arm1176.event("instructions").unwrap().number(), 0x07);
//! assert_eq!(Model::CortexA76.event("r08:u").unwrap().modes(), Modes::User);
//! ```

mod event;
mod model;
mod names;
mod tables;

pub use event::{Event, EventInfo, Modes};
pub use model::Model;
pub use names::NameError;
