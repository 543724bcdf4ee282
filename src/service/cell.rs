//! Values that cores share.
//!
//! With the MMU off exclusives do not work, so these offer only loads and stores, which barriers put in order.

use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicUsize, Ordering::Relaxed};

macro_rules! cells {
    ($($name:ident($atomic:ty, $value:ty);)*) => {$(
        /// A value that any core may load or store.
        #[derive(Default)]
        #[repr(transparent)]
        pub struct $name($atomic);

        impl $name {
            /// Zero.
            pub const fn new() -> Self {
                Self(<$atomic>::new(0))
            }

            /// Loads it.
            #[inline(always)]
            pub fn get(&self) -> $value {
                self.0.load(Relaxed)
            }

            /// Stores it.
            #[inline(always)]
            pub fn set(&self, value: $value) {
                self.0.store(value, Relaxed)
            }
        }
    )*};
}

cells! {
    Byte(AtomicU8, u8);
    Half(AtomicU16, u16);
    Word(AtomicU32, u32);
    Wide(AtomicUsize, usize);
}
