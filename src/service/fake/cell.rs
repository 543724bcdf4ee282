//! The cells of the host's tests: plain ones, or loom's, whose loads may give any value that silicon could.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

thread_local! {
    /// Whether new cells are loom's. All of a model's threads run on the host thread that started it.
    pub static MODELLED: Cell<bool> = const { Cell::new(false) };
}

enum Atomic {
    Plain(AtomicUsize),
    Modelled(loom::sync::atomic::AtomicUsize),
}

impl Default for Atomic {
    fn default() -> Self {
        if MODELLED.get() { Self::Modelled(Default::default()) } else { Self::Plain(Default::default()) }
    }
}

macro_rules! cells {
    ($($name:ident($value:ty);)*) => {$(
        #[derive(Default)]
        pub struct $name(Atomic);

        impl $name {
            pub fn get(&self) -> $value {
                (match &self.0 {
                    Atomic::Plain(atomic) => atomic.load(Relaxed),
                    Atomic::Modelled(atomic) => atomic.load(Relaxed),
                }) as $value
            }

            pub fn set(&self, value: $value) {
                match &self.0 {
                    Atomic::Plain(atomic) => atomic.store(value as usize, Relaxed),
                    Atomic::Modelled(atomic) => atomic.store(value as usize, Relaxed),
                }
            }
        }
    )*};
}

cells! {
    Byte(u8);
    Half(u16);
    Word(u32);
    Wide(usize);
}
