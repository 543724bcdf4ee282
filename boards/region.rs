//! Physical memory.

/// A range of physical addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Region {
    /// Its first address.
    pub base: u64,
    /// Its length.
    pub bytes: u64,
}

impl Region {
    /// `bytes` bytes from `base`.
    pub const fn new(base: u64, bytes: u64) -> Self {
        Self { base, bytes }
    }

    /// The first address after it.
    pub const fn end(self) -> u64 {
        self.base.saturating_add(self.bytes)
    }

    /// Whether `address` is in it.
    pub const fn contains(self, address: u64) -> bool {
        address >= self.base && address - self.base < self.bytes
    }
}
