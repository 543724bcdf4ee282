//! What passes between a monitor and its loader, which are separate programs in one image.

use pmuboot_abi::Options;
use pmuboot_boards::Region;

/// The most cores that a monitor can serve.
pub const MAX_CORES: usize = 256;

/// The loader's entry point, at the board's `loader_offset`. It brings its own stack.
///
/// `argument` is what the image was started with. `resume` is `None` if the monitor cannot run at this
/// exception level; the loader then starts the OS itself. At EL2 `resident_bytes` counts one core:
/// see [`resident_bytes`](pmuboot_boards::armv8_el2::resident_bytes).
pub type Loader = unsafe extern "C" fn(
    argument: usize,
    resume: Option<Resume>,
    resident_bytes: usize,
    gather: Option<Gather>,
) -> !;

/// Brings every core that has a [release address](Plan::releases) into the EL2 monitor; false if one did not
/// come in time.
///
/// Call it once, with the MMU off, before [`Resume`]. From then on cores may run in the monitor's memory, which
/// must be kept from the OS even if the caller starts it without the monitor. They then enter it at EL2.
pub type Gather = unsafe extern "C" fn(plan: &Plan) -> bool;

/// Where the monitor goes on. The plan lies in the loader's memory, which the OS will take.
pub type Resume = unsafe extern "C" fn(plan: &Plan) -> !;

/// An `Option` whose layout two programs can rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Entry {
    /// There is nothing to start.
    Nothing,
    /// The OS starts at this address.
    At(usize),
}

/// What the loader found and prepared.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Plan {
    /// The image's options.
    pub options: Options,
    /// Where the OS starts.
    pub entry: Entry,
    /// The device tree's address, or 0.
    pub tree: usize,
    /// Start the OS at EL1 even if there is an EL2.
    pub at_el1: bool,
    /// How many cores the monitor serves.
    pub cores: usize,
    /// Each core's MPIDR affinity, by its number.
    pub affinities: [usize; MAX_CORES],
    /// At EL2, each core's `cpu-release-addr` on a spin table, a multiple of 8; 0 if it has none.
    pub releases: [usize; MAX_CORES],
    /// At EL2, whether there is firmware below that takes an SMC.
    pub firmware_below: bool,
    /// Where PSCI accepts an entry address.
    pub ram: [Region; 3],
}

impl Plan {
    /// A plan that starts nothing, on one cluster of cores.
    pub fn new(options: Options, cores: usize) -> Self {
        let ram = [Region::new(0, 0); 3];
        Self {
            options,
            entry: Entry::Nothing,
            tree: 0,
            at_el1: false,
            cores,
            affinities: core::array::from_fn(|number| number),
            releases: [0; MAX_CORES],
            firmware_below: true,
            ram,
        }
    }
}
