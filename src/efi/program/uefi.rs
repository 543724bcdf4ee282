//! The UEFI services that this program uses.

use core::ffi::c_void;
use core::fmt;
use core::ops::Range;
use core::ptr::{self, null_mut};
use core::slice;
use pmuboot_efi::PAGE_BYTES;
use pmuboot_efi::names::{MAX_TEXT, VENDOR, ucs2};
use r_efi::efi::{self, Guid, Handle, Status};
use r_efi::protocols::{file, loaded_image, memory_attribute, simple_file_system};

/// The firmware, during boot services. While they last, its tables and the services in them are valid, and a
/// service keeps no pointer that it is given unless UEFI says so. Every call below rests on that.
#[derive(Clone, Copy)]
pub struct Uefi(*mut efi::SystemTable);

/// Two entries of the table of boot services.
#[derive(Clone, Copy)]
pub struct Services {
    pub get_memory_map: efi::BootGetMemoryMap,
    pub exit_boot_services: efi::BootExitBootServices,
}

fn check(status: Status) -> Option<()> {
    (status == Status::SUCCESS).then_some(())
}

impl Uefi {
    /// # Safety
    /// `system` must be the firmware's table, and the result must not be used after ExitBootServices.
    pub unsafe fn new(system: *mut efi::SystemTable) -> Self {
        Self(system)
    }

    fn system(&self) -> &efi::SystemTable {
        // SAFETY: the table is valid, as promised to `new`, and changes only within a service, when no reference
        // from here is in use.
        unsafe { &*self.0 }
    }

    fn boot(&self) -> &efi::BootServices {
        // SAFETY: as in `system`.
        unsafe { &*self.system().boot_services }
    }

    /// Sets a variable of pmuboot's for this boot, or deletes it if `value` is empty. A full store is no reason
    /// to stop.
    pub fn set_variable(self, name: &str, value: &[u8]) {
        let (mut name, mut vendor) = (ucs2(name.as_bytes()), VENDOR);
        let attributes = efi::VARIABLE_BOOTSERVICE_ACCESS | efi::VARIABLE_RUNTIME_ACCESS;
        // SAFETY: the name has its terminator, and the service only reads the value, whose length it is given.
        unsafe {
            let set = (*self.system().runtime_services).set_variable;
            set(name.as_mut_ptr(), &mut vendor, attributes, value.len(), value.as_ptr().cast_mut().cast());
        }
    }

    /// The address of a configuration table.
    pub fn table(self, guid: Guid) -> Option<u64> {
        let system = self.system();
        // SAFETY: each index is below the number of entries that the system table states.
        let entry = |index| unsafe { system.configuration_table.add(index).read() };
        let found = (0..system.number_of_table_entries).map(entry).find(|table| table.vendor_guid == guid);
        found.map(|table| table.vendor_table as u64)
    }

    /// Adds a configuration table.
    pub fn add_table(self, mut guid: Guid, address: u64) -> Option<()> {
        // SAFETY: the service copies the GUID, and stores the address without reading from it.
        check(unsafe { (self.boot().install_configuration_table)(&mut guid, address as *mut c_void) })
    }

    /// Has `notify` called whenever the configuration table `guid` is installed.
    ///
    /// # Safety
    /// Both must last as long as boot services: U-Boot keeps the pointer to the GUID.
    pub unsafe fn watch_table(self, guid: *const Guid, notify: efi::EventNotify) -> Option<()> {
        let (create, mut event) = (self.boot().create_event_ex, null_mut());
        // SAFETY: the two pointers that the event keeps outlast it, by the caller's promise.
        check(unsafe {
            create(efi::EVT_NOTIFY_SIGNAL, efi::TPL_CALLBACK, Some(notify), ptr::null(), guid, &mut event)
        })
    }

    /// The services that pmuboot stands in for, as they are now.
    pub fn services(self) -> Services {
        Services {
            get_memory_map: self.boot().get_memory_map,
            exit_boot_services: self.boot().exit_boot_services,
        }
    }

    /// Replaces them.
    ///
    /// # Safety
    /// The new ones must last as long as boot services, and keep the old ones' contracts.
    pub unsafe fn set_services(self, services: Services) {
        let (table, mut crc) = (self.system().boot_services, 0);
        // SAFETY: UEFI lets a driver change this table, and no reference to it is alive. Its CRC is taken over the
        // length that it states, with the field zero.
        unsafe {
            (*table).get_memory_map = services.get_memory_map;
            (*table).exit_boot_services = services.exit_boot_services;
            (*table).hdr.crc32 = 0;
            ((*table).calculate_crc32)(table.cast(), (*table).hdr.header_size as usize, &mut crc);
            (*table).hdr.crc32 = crc;
        }
    }

    /// Zeroed pages, at `address` if one is given. They are zeroed only if `is_writable` agrees.
    pub fn allocate(
        self,
        kind: efi::MemoryType,
        address: Option<u64>,
        bytes: usize,
        is_writable: impl Fn(Range<u64>) -> bool,
    ) -> Option<&'static mut [u8]> {
        let how = if address.is_some() { efi::ALLOCATE_ADDRESS } else { efi::ALLOCATE_ANY_PAGES };
        let mut address = address.unwrap_or(0);
        // SAFETY: on success the pages are ours alone until `free`, and they are written only if mapped for that.
        unsafe {
            check((self.boot().allocate_pages)(how, kind, bytes.div_ceil(PAGE_BYTES), &mut address))?;
            is_writable(address..address + bytes as u64).then(|| {
                (address as *mut u8).write_bytes(0, bytes);
                slice::from_raw_parts_mut(address as *mut u8, bytes)
            })
        }
    }

    /// Gives back pages from [`Uefi::allocate`].
    pub fn free(self, pages: &'static mut [u8]) {
        // SAFETY: this was the only reference to the pages, so nothing uses them afterwards.
        unsafe { (self.boot().free_pages)(pages.as_ptr() as u64, pages.len().div_ceil(PAGE_BYTES)) };
    }

    /// Shows `look` the memory map, and how far apart its entries are.
    pub fn with_memory_map<T>(self, look: impl FnOnce(&[u8], usize) -> Option<T>) -> Option<T> {
        let (mut key, mut stride, mut version) = (0, 0, 0);
        let mut get = |buffer: &mut [u8]| {
            let (get, mut bytes) = (self.boot().get_memory_map, buffer.len());
            // SAFETY: the service writes no more than the length that it is given, which is the buffer's.
            let status =
                unsafe { get(&mut bytes, buffer.as_mut_ptr().cast(), &mut key, &mut stride, &mut version) };
            (status, bytes)
        };
        // The buffer itself makes the map longer.
        let buffer = self.allocate(efi::BOOT_SERVICES_DATA, None, get(&mut []).1 + PAGE_BYTES, |_| true)?;
        let (status, bytes) = get(buffer);
        let result = check(status).and_then(|()| look(&buffer[..bytes], stride));
        self.free(buffer);
        result
    }

    /// Makes pages read-only and executable, where firmware tells the two apart.
    pub fn make_code(self, pages: Range<u64>) {
        let (mut guid, mut protocol) = (memory_attribute::PROTOCOL_GUID, null_mut());
        let (start, bytes) = (pages.start, pages.end - pages.start);
        // SAFETY: on success the pointer is to the protocol of that GUID. The pages hold only code.
        unsafe {
            if (self.boot().locate_protocol)(&mut guid, null_mut(), &mut protocol) == Status::SUCCESS {
                let protocol = protocol.cast::<memory_attribute::Protocol>();
                ((*protocol).set_memory_attributes)(protocol, start, bytes, efi::MEMORY_RO);
                ((*protocol).clear_memory_attributes)(protocol, start, bytes, efi::MEMORY_XP);
            }
        }
    }

    fn protocol<T>(self, handle: Handle, mut guid: Guid) -> Option<*mut T> {
        let mut protocol = null_mut();
        // SAFETY: the service checks the handle, and writes only the pointer.
        check(unsafe { (self.boot().handle_protocol)(handle, &mut guid, &mut protocol) })?;
        Some(protocol.cast())
    }

    /// What the firmware knows of a running image.
    pub fn loaded_image(self, image: Handle) -> Option<loaded_image::Protocol> {
        // SAFETY: the GUID is that type's.
        self.protocol::<loaded_image::Protocol>(image, loaded_image::PROTOCOL_GUID)
            .map(|it| unsafe { it.read() })
    }

    /// Deletes a file of a partition. It succeeds only if the file was there, and now is not.
    pub fn delete(self, partition: Handle, path: &str) -> Result<(), Status> {
        let system =
            self.protocol::<simple_file_system::Protocol>(partition, simple_file_system::PROTOCOL_GUID);
        let (system, mut root, mut path) =
            (system.ok_or(Status::UNSUPPORTED)?, null_mut(), ucs2(path.as_bytes()));
        // SAFETY: each protocol comes from a call that succeeded, and is not used once it is closed or deleted.
        unsafe {
            check(((*system).open_volume)(system, &mut root)).ok_or(Status::UNSUPPORTED)?;
            let mut open = || {
                let mut opened: *mut file::Protocol = null_mut();
                let mode = file::MODE_READ | file::MODE_WRITE;
                let status = ((*root).open)(root, &mut opened, path.as_mut_ptr(), mode, 0);
                check(status).map(|()| opened).ok_or(status)
            };
            let outcome = open().and_then(|opened| {
                let deleted = ((*opened).delete)(opened) == Status::SUCCESS;
                let is_gone = open().map(|again| ((*again).close)(again)) == Err(Status::NOT_FOUND);
                if deleted && is_gone { Ok(()) } else { Err(Status::DEVICE_ERROR) }
            });
            ((*root).close)(root);
            outcome
        }
    }
}

/// The console, if there is one.
impl fmt::Write for Uefi {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let console = self.system().con_out;
        for part in text.as_bytes().chunks(MAX_TEXT).filter(|_| !console.is_null()) {
            // SAFETY: the console is not null, and the text has its terminator.
            unsafe { ((*console).output_string)(console, ucs2(part).as_mut_ptr()) };
        }
        Ok(())
    }
}
