//! Physical memory that holds what the OS is handed.

use core::slice;
use pmuboot_boards::Region;
use pmuboot_tree::{Error, HEADER_WORDS, used_words};

/// A region's bytes.
///
/// # Safety
/// The region must be memory, not at address 0, that nothing writes while the slice lives.
pub unsafe fn bytes(region: Region) -> &'static [u8] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(region.base as *const u8, region.bytes as usize) }
}

/// A region's bytes or words, to fill.
///
/// # Safety
/// The region must be RAM, aligned for an integer `T`, that nothing else uses while the slice lives.
pub unsafe fn room<T>(region: Region) -> &'static mut [T] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts_mut(region.base as *mut T, region.bytes as usize / size_of::<T>()) }
}

/// Where a slice lies.
pub fn region_of<T>(slice: &[T]) -> Region {
    Region::new(slice.as_ptr() as u64, size_of_val(slice) as u64)
}

/// The device tree at an address, without its padding. `before_reading` gets each region that will be read.
///
/// # Safety
/// The address must be 0, or RAM that nothing writes while the slice lives.
pub unsafe fn tree(address: usize, before_reading: impl Fn(Region)) -> Result<&'static [u32], Error> {
    let start = address as *const u32;
    if start.is_null() || !start.is_aligned() {
        return Err(Error::Absent);
    }
    before_reading(Region::new(address as u64, 4 * HEADER_WORDS as u64));
    // SAFETY: RAM by the caller's promise.
    let words = used_words(unsafe { &*start.cast() })?;
    before_reading(Region::new(address as u64, 4 * words as u64));
    // SAFETY: the same, and `used_words` bounds how far a bad header can lead.
    Ok(unsafe { slice::from_raw_parts(start, words) })
}

/// Fills `to` from the address `from` below it. The two may overlap.
///
/// # Safety
/// Both must be RAM, and nothing that is in use may lie in `to`.
#[cfg(level = "el2")]
pub unsafe fn move_up(from: u64, to: Region) {
    // With the MMU off each access goes to memory, so a pair of registers at a time halves the wait.
    type Pair = u128;
    let (source, target) = (from as *const Pair, to.base as *mut Pair);
    // SAFETY: the caller's promise. From the top down, nothing is overwritten before it is read.
    unsafe {
        if source.is_aligned() && target.is_aligned() && to.bytes.is_multiple_of(size_of::<Pair>() as u64) {
            for index in (0..to.bytes as usize / size_of::<Pair>()).rev() {
                target.add(index).write_volatile(source.add(index).read_volatile());
            }
        } else {
            target.cast::<u8>().copy_from(source.cast(), to.bytes as usize);
        }
    }
}

/// Copies as much as both have.
pub fn copy<T: Copy>(to: &mut [T], from: &[T]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
}
