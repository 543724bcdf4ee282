//! The loader: runs once on the boot core, finds the OS, edits its device tree and prints the banner.
//!
//! It has one module for each [`Handoff`], which fills in the plan. Then it goes back to the monitor, or straight
//! to the OS if there can be no monitor.

#![no_std]
#![no_main]

mod board;
mod checksums;
mod console;
mod entry;
mod fw_cfg;
mod image;
#[cfg(level = "el2")]
mod launch;
mod memory;

mod linux_image;
mod qemu;
mod raspberry_pi;
mod spl;
mod zynqmp;

use board::{BOARD, BUS, MONITOR};
use console::say;
use image::Image;
use pmuboot_boards::monitor::Handoff;
use pmuboot_hal::banner::Banner;
use pmuboot_hal::plan::{Entry, Gather, Plan, Resume};
use pmuboot_hal::{cpu, uart};

/// The entry code's call: the arguments of [`Loader`](pmuboot_hal::plan::Loader).
#[unsafe(no_mangle)]
extern "C" fn loader_main(
    argument: usize,
    resume: Option<Resume>,
    resident_bytes: usize,
    gather: Option<Gather>,
) -> ! {
    load(argument, resume.ok_or(entry::WRONG_LEVEL), resident_bytes, gather)
}

/// The entry code's call in an image that poses as a kernel, before the monitor has run.
#[cfg(level = "el2")]
#[unsafe(no_mangle)]
extern "C" fn launch_main(tree: usize, kernel: u64) -> ! {
    load(tree, Err(launch::launch(tree, kernel)), 0, None)
}

/// `resume` is the way back to the monitor, or why there is none.
fn load(
    argument: usize,
    resume: Result<Resume, &'static str>,
    resident_bytes: usize,
    gather: Option<Gather>,
) -> ! {
    uart::enable(BUS, BOARD.console);
    let image = &Image::read(resume.err());
    if let Err(reason) = resume {
        say!("{reason}: no monitor, and the PMU is left alone");
    }
    let plan = &mut Plan::new(image.options(), MONITOR.cores);
    let mut stays = true;
    match MONITOR.handoff {
        Handoff::FwCfg { base, ram } => qemu::prepare(image, plan, base, ram),
        Handoff::RaspberryPi => raspberry_pi::prepare(image, plan),
        Handoff::Spl { u_boot, .. } => stays = spl::prepare(image, plan, u_boot),
        Handoff::XilinxTable => zynqmp::prepare(plan),
        Handoff::LinuxImage { kernel_offset } => {
            let start = linux_image::Start { tree: argument, kernel_offset, resident_bytes, gather };
            stays = linux_image::prepare(image, plan, &start);
        }
        Handoff::Efi => unreachable!("pmuboot.efi takes the loader's place"),
    }
    match (resume.ok().filter(|_| stays), plan.entry) {
        (Some(resume), entry) => {
            if entry != Entry::Nothing {
                announce(plan);
            }
            // SAFETY: the monitor gave this address to be called once, with a plan. This one lies in the loader's
            // RAM, apart from the monitor's.
            unsafe { resume(plan) }
        }
        // SAFETY: each board's module names as the entry only what it or the stage before has put in memory.
        (None, Entry::At(entry)) => unsafe { entry::jump(entry, plan.tree) },
        (None, Entry::Nothing) => cpu::halt(),
    }
}

fn announce(plan: &Plan) {
    let options = &plan.options;
    let Some(counters) = cpu::event_counters() else {
        return say!("this core has no PMU, so there is nothing to enable");
    };
    let events = options.events.as_slice().len();
    if events > counters as usize {
        say!("{events} events but {counters} event counters: the rest are left out");
    }
    if !options.quiet {
        say!("{}", Banner { board: BOARD.name, cores: plan.cores, counters, options });
    }
}

/// Calls a function that does not exist, so that a loader with any path to a panic fails to link.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn the_loader_must_not_be_able_to_panic() -> !;
    }
    the_loader_must_not_be_able_to_panic()
}
