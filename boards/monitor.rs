//! What a board with a monitor has.

use crate::region::Region;

/// A monitor and its loader. An image is the monitor, the loader, then what it carries.
#[derive(Clone, Copy, Debug)]
pub struct Monitor {
    /// Where the monitor runs.
    pub level: Level,
    /// The most cores that it serves.
    pub cores: usize,
    /// Each core's stack.
    pub stack_bytes: usize,
    /// The generic timer's frequency, which the highest exception level must set; 0 if the stage before chose it.
    pub timer_hz: u32,
    /// Where the image runs, and the most that it may take with what it carries. At EL2 it runs anywhere.
    pub image: Region,
    /// Where the loader starts in the image; the monitor must end before it.
    pub loader_offset: u64,
    /// Where the monitor's data and stacks go, if not after its code.
    pub secure_ram: Option<Region>,
    /// The build fails if more than this stays resident.
    pub resident_limit: u64,
    /// The loader's data and stack. The OS gets it back.
    pub loader_ram: Region,
    /// Where the loader writes an edited device tree. The OS gets it back.
    pub tree_room: Region,
    /// What it sets up outside the cores.
    pub chip: Chip,
    /// How one core interrupts another.
    pub doorbell: Doorbell,
    /// How the OS starts and stops cores.
    pub power: Power,
    /// How the loader learns what to start.
    pub handoff: Handoff,
}

impl Monitor {
    /// The address that the monitor's code runs at.
    pub const fn base(&self) -> u64 {
        match self.handoff {
            Handoff::Spl { sram, .. } => sram,
            Handoff::FwCfg { .. }
            | Handoff::RaspberryPi
            | Handoff::XilinxTable
            | Handoff::LinuxImage { .. }
            | Handoff::Efi => self.image.base,
        }
    }
}

/// Where a monitor runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// AArch64 EL3.
    El3,
    /// AArch64 EL2, above the board's own EL3 firmware.
    El2,
    /// ARMv7 Monitor mode.
    Armv7,
}

/// What the firmware that a monitor replaces would have set up outside the cores.
#[derive(Clone, Copy, Debug)]
pub enum Chip {
    /// Nothing.
    Ready,
    /// The generic timer's clock.
    Bcm2837 {
        /// The per-core block.
        local: usize,
    },
    /// The same, and a GIC that is wholly the OS's.
    Bcm2711 {
        /// The per-core block.
        local: usize,
        /// Its GIC-400.
        gic: Gic,
    },
    /// The interconnect's snoops, and the generic timer's frequency.
    Zynqmp,
}

/// How one core interrupts another in the monitor.
#[derive(Clone, Copy, Debug)]
pub enum Doorbell {
    /// A Group 0 software-generated interrupt.
    Gic(Gic),
    /// Mailbox 3 of the BCM2836's per-core block at this address, as an FIQ.
    Bcm2836Mailbox(usize),
    /// It cannot.
    None,
}

/// A Generic Interrupt Controller.
#[derive(Clone, Copy, Debug)]
pub struct Gic {
    /// GICD.
    pub distributor: usize,
    /// GICC, used if the GIC is a GICv2.
    pub cpu_interface: usize,
    /// Core 0's GICR, if the GIC may be a GICv3.
    pub redistributors: Option<usize>,
}

/// How the OS starts and stops cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    /// The monitor serves PSCI with this controller.
    Psci(PowerController),
    /// Cores wait on the Raspberry Pi's spin table.
    SpinTable,
    /// As without the monitor: by the PSCI of the firmware below, or by its spin table.
    Forwarded,
    /// There is one core.
    SingleCore,
}

/// What carries out PSCI's power requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PowerController {
    /// All cores leave reset together; pin 0 of the PL061 at this address powers off and pin 1 resets.
    Pl061(usize),
    /// ZynqMP's reset controllers.
    Zynqmp,
}

/// How the loader learns what to start.
#[derive(Clone, Copy, Debug)]
pub enum Handoff {
    /// QEMU's fw_cfg at `base` has the kernel, unless the image carries one; the device tree is at the start of `ram`.
    FwCfg {
        /// The device's address.
        base: usize,
        /// The first address of RAM.
        ram: u64,
    },
    /// The Raspberry Pi's firmware writes the device tree's and the kernel's address into the stub.
    RaspberryPi,
    /// FSBL or SPL leaves a table of entry points.
    XilinxTable,
    /// Started like an arm64 kernel; the real one lies this far into the image, plus its `text_offset`.
    LinuxImage {
        /// A multiple of 2 MiB, as the kernel asks.
        kernel_offset: u64,
    },
    /// An EFI program takes the loader's place, and the monitor starts when the OS leaves the firmware.
    Efi,
    /// U-Boot's SPL loads the image, with U-Boot in it. U-Boot takes all of DRAM, so the monitor moves out.
    Spl {
        /// Where the monitor runs.
        sram: u64,
        /// U-Boot's address.
        u_boot: u64,
    },
}
