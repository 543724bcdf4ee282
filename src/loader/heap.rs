//! The loader's heap.

use core::alloc::{GlobalAlloc, Layout};
use core::cell::RefCell;
use core::ptr::{self, NonNull};
use linked_list_allocator::Heap;
use pmuboot_boards::Region;

#[global_allocator]
static HEAP: BootCoreHeap = BootCoreHeap(RefCell::new(Heap::empty()));

struct BootCoreHeap(RefCell<Heap>);

// SAFETY: the loader runs on one core with interrupts masked.
unsafe impl Sync for BootCoreHeap {}

// SAFETY: `Heap` hands out blocks of the layout asked for, and none twice.
unsafe impl GlobalAlloc for BootCoreHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.borrow_mut().allocate_first_fit(layout).map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller returns a block that `alloc` gave out with this layout.
        unsafe { self.0.borrow_mut().deallocate(NonNull::new_unchecked(block), layout) }
    }
}

/// Gives the heap its memory.
///
/// # Safety
/// Call it once. Nothing else may use `region` while anything allocated is alive.
pub unsafe fn init(region: Region) {
    // SAFETY: the caller's promise.
    unsafe { HEAP.0.borrow_mut().init(region.base as *mut u8, region.bytes as usize) };
}
