//! System registers with named fields, in either execution state.

/// Defines registers as `aarch64-cpu` does: `NAME.get()`, and fields as `NAME::FIELD`.
macro_rules! registers {
    ($word:ident; $($name:ident = $encoding:literal $([$($field:ident $offset:literal $bits:literal),* $(,)?])?;)*) => {$(
        #[allow(non_snake_case, non_upper_case_globals)]
        pub mod $name {
            use core::arch::asm;
            use tock_registers::interfaces::{Readable, Writeable};
            tock_registers::register_bitfields![$word, pub Fields [ALL OFFSET(0) NUMBITS($word::BITS as usize) [], $($($field OFFSET($offset) NUMBITS($bits) [],)*)?]];
            #[allow(unused_imports)]
            pub use Fields::*;

            pub struct Reg;

            impl Readable for Reg {
                type T = $word;
                type R = Fields::Register;

                #[inline(always)]
                fn get(&self) -> $word {
                    let value;
                    // SAFETY: reading a system register leaves memory alone.
                    unsafe {
                        #[cfg(target_arch = "aarch64")]
                        asm!(concat!("mrs {}, ", $encoding), out(reg) value, options(nomem, nostack, preserves_flags));
                        #[cfg(target_arch = "arm")]
                        asm!(concat!("mrc p15, ", $encoding), out(reg) value, options(nomem, nostack, preserves_flags));
                    }
                    value
                }
            }

            impl Writeable for Reg {
                type T = $word;
                type R = Fields::Register;

                #[inline(always)]
                fn set(&self, value: $word) {
                    // SAFETY: none of these registers changes how this exception level sees memory.
                    unsafe {
                        #[cfg(target_arch = "aarch64")]
                        asm!(concat!("msr ", $encoding, ", {:x}"), in(reg) value, options(nomem, nostack, preserves_flags));
                        #[cfg(target_arch = "arm")]
                        asm!(concat!("mcr p15, ", $encoding), in(reg) value, options(nomem, nostack, preserves_flags));
                    }
                }
            }
        }
        pub const $name: $name::Reg = $name::Reg;
    )*};
}
pub(super) use registers;
