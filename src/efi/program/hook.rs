//! The steps that the copy runs while Linux starts.
//!
//! All that can change the memory map, printing too, comes before Linux reads that map. So ExitBootServices
//! never fails on pmuboot's account.

use super::crossing::Crossing;
use super::memory::{self, Mapped};
use super::report;
use super::uefi::{Services, Uefi};
use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::slice;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use pmuboot_boards::monitor::Monitor;
use pmuboot_boards::{Region, armv8_el2};
use pmuboot_efi::cores::{self, Cores};
use pmuboot_efi::{Reason, acpi, placement};
use pmuboot_hal::{cache, cpu};
use pmuboot_tree::{HEADER_WORDS, Outline, Tree};
use r_efi::efi::{Event, Handle, MemoryDescriptor, Status};
use r_efi::system::{ACPI_20_TABLE_GUID, DTB_TABLE_GUID};

const MONITOR: &Monitor = pmuboot_boards::find(env!("PMUBOOT_BOARD")).unwrap().monitor().unwrap();
/// What the monitor takes with the most cores. The place where it expects its loader is within that.
pub const HOME_BYTES: usize = MONITOR.resident_limit as usize;

// entry.s
unsafe extern "efiapi" {
    /// Calls [`on_linux_starting`].
    pub fn linux_starts(event: Event, context: *mut c_void);
    fn exit_boot_services(image: Handle, map_key: usize) -> Status;
    fn get_memory_map(
        bytes: *mut usize,
        map: *mut MemoryDescriptor,
        key: *mut usize,
        stride: *mut usize,
        version: *mut u32,
    ) -> Status;
}

/// What the first step leaves for the second.
pub struct Waiting {
    uefi: Uefi,
    home: &'static mut [u8],
    counters: u32,
}

impl Waiting {
    /// `home` is [`HOME_BYTES`] that the OS will leave alone; the boot core has `counters` event counters.
    pub fn new(uefi: Uefi, home: &'static mut [u8], counters: u32) -> Self {
        Self { uefi, home, counters }
    }
}

pub static mut WAITING: MaybeUninit<Waiting> = MaybeUninit::zeroed();
// What the second leaves for the third.
static mut CROSSING: MaybeUninit<Crossing> = MaybeUninit::zeroed();
static mut REAL: MaybeUninit<Services> = MaybeUninit::zeroed();
static mut RESIDENT: Region = Region::new(0, 0);

fn crossing() -> *mut Crossing {
    (&raw mut CROSSING).cast()
}

/// Decides whether the monitor will stay.
///
/// # Safety
/// Only the firmware may call it, in the copy, once `install` has written that copy's [`WAITING`].
pub unsafe extern "efiapi" fn on_linux_starting(_: Event, _: *mut c_void) {
    // A stub that fails may return to the boot loader, and another start.
    static DECIDED: AtomicBool = AtomicBool::new(false);
    if DECIDED.load(Relaxed) {
        return;
    }
    DECIDED.store(true, Relaxed);
    // SAFETY: it is written, by the caller's promise. Boot services run on one core, so `DECIDED` lets only the
    // first call get here, and the `&mut` in it is not duplicated.
    let waiting = unsafe { (&raw const WAITING).read().assume_init() };
    let uefi = waiting.uefi;
    prepare(waiting).unwrap_or_else(|reason| report::decline(uefi, reason));
}

fn prepare(Waiting { uefi, home, counters }: Waiting) -> Result<(), Reason> {
    let (block, regime) = (memory::block()?, memory::regime()?);
    let cores = match find_cores(uefi, &Mapped(&regime)) {
        Ok(cores) => cores,
        Err(reason) => {
            uefi.free(home);
            return Err(reason);
        }
    };
    let resident = armv8_el2::resident_bytes(block.firmware.resident_bytes.into(), cores.count);
    let resident = Region::new(home.as_ptr() as u64, resident);
    let plan = cores::plan(block.options, &cores, resident);
    // SAFETY: this runs once, and before the static's only other user, so the reference is the only one. `regime`
    // has checked that this is EL2, `home` is reserved for good, and the release addresses are the tree's.
    let all_came = unsafe {
        crossing().write(Crossing::new(plan));
        (*crossing()).gather(&regime, home, MONITOR.loader_offset as usize)
    };
    // The rest stays either way, since other cores may be waiting in it.
    uefi.free(&mut home[resident.bytes as usize..]);
    if !all_came {
        return Err("a core did not come from its spin table");
    }
    report::announce(uefi, &block, cores.count, counters);
    // SAFETY: the statics' only readers are the two hooks, which nothing can call before they are set. They lie
    // in this copy, which lasts as long as boot services, and return what the real services do.
    unsafe {
        (REAL, RESIDENT) = (MaybeUninit::new(uefi.services()), resident);
        uefi.set_services(Services { get_memory_map, exit_boot_services });
    }
    Ok(())
}

fn find_cores(uefi: Uefi, memory: &Mapped<'_>) -> Result<Cores, Reason> {
    let this_core = cpu::affinity() as u64;
    let in_tree = uefi.table(DTB_TABLE_GUID).map_or(Ok(None), |at| cores_in_tree(memory, at, this_core))?;
    let in_acpi = uefi.table(ACPI_20_TABLE_GUID).map(|at| acpi::cores(memory, at, this_core)).transpose()?;
    cores::agree(in_tree, in_acpi)
}

/// `None` if the tree lists none: on a machine with ACPI, GRUB makes an empty one.
fn cores_in_tree(memory: &Mapped<'_>, address: u64, this_core: u64) -> Result<Option<Cores>, Reason> {
    const UNREADABLE: Reason = pmuboot_tree::Error::Absent.text();
    let header = memory.words(address, HEADER_WORDS).and_then(<[u32]>::first_chunk).ok_or(UNREADABLE)?;
    let used = pmuboot_tree::used_words(header).map_err(pmuboot_tree::Error::text)?;
    let tree =
        Tree::new(memory.words(address, used).ok_or(UNREADABLE)?).map_err(pmuboot_tree::Error::text)?;
    let outline = Outline::of(&tree);
    outline.cpus.map(|_| outline.cores(this_core)).transpose()
}

/// Calls the firmware's service, and [takes the monitor out](placement::hide) of the RAM that it lists.
///
/// # Safety
/// As for that service, and only once `prepare` has made this its hook.
pub unsafe extern "efiapi" fn on_get_memory_map(
    bytes: *mut usize,
    map: *mut MemoryDescriptor,
    key: *mut usize,
    stride: *mut usize,
    version: *mut u32,
) -> Status {
    // SAFETY: `prepare` has set both statics, and the arguments are the caller's own. On success the service has
    // filled `*bytes` of the caller's buffer, and has set `*stride` if there is one.
    unsafe {
        let status =
            ((&raw const REAL).read().assume_init().get_memory_map)(bytes, map, key, stride, version);
        if status == Status::SUCCESS && !map.is_null() && !stride.is_null() {
            placement::hide(slice::from_raw_parts_mut(map.cast(), *bytes), *stride, RESIDENT);
        }
        status
    }
}

/// Calls the firmware's service, which may fail and be tried again, and returns from its success at EL1.
///
/// # Safety
/// As for that service, and only once `prepare` has made this its hook.
pub unsafe extern "efiapi" fn on_exit_boot_services(image: Handle, map_key: usize) -> Status {
    // SAFETY: `prepare` has set the static, and the arguments are the caller's own.
    let status = unsafe { ((&raw const REAL).read().assume_init().exit_boot_services)(image, map_key) };
    let clean = |table: &[_]| cache::clean_and_invalidate(memory::addresses(table));
    // The service may have changed the tables. If it has spoilt them, every core starts at EL2.
    if status == Status::SUCCESS
        && let Ok(el1) = memory::regime().and_then(|regime| regime.hand_to_el1(clean))
    {
        // SAFETY: `prepare` wrote the crossing and gathered the cores with it, or it would not have set this hook.
        // The service succeeds only once, so this runs once. `hand_to_el1` has given EL1 the tables that map this
        // program and its callers now.
        unsafe { (*crossing()).drop_to_el1(el1) };
    }
    status
}
