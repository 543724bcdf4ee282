// What a UEFI caller keeps across a call, x18 too, which Rust may use. No code here touches an FP register.
.macro push_callers
    stp     x29, x30, [sp, #-112]!
    stp     x19, x20, [sp, #16]
    stp     x21, x22, [sp, #32]
    stp     x23, x24, [sp, #48]
    stp     x25, x26, [sp, #64]
    stp     x27, x28, [sp, #80]
    str     x18, [sp, #96]
.endm

.macro address register, symbol
    adrp    \register, \symbol
    add     \register, \register, :lo12:\symbol
.endm

// A way in from the firmware, which a panic also leaves by.
.macro entry function
    push_callers
    address x9, {CALLERS}
    mov     x10, sp
    str     x10, [x9]
    bl      \function
    b       return_to_callers
.endm

    .section .entry, "ax"
    .global _start
_start:
    // The image is linked at 0, and pointers in data need its address added.
    address x12, __image
    address x9, __relocations_start
    address x10, __relocations_end
1:  cmp     x9, x10
    b.hs    2f
    ldr     x13, [x9, #16]      // r_addend
    ldr     x11, [x9], #24      // r_offset
    add     x13, x13, x12
    str     x13, [x12, x11]
    b       1b
2:  entry   {start}

    .global linux_starts
linux_starts:
    entry   {linux_starts}

    .global exit_boot_services
exit_boot_services:
    entry   {exit_boot_services}

// It cannot panic, and may be called from within another entry.
    .global get_memory_map
get_memory_map:
    push_callers
    bl      {get_memory_map}
    b       return_to_callers

    .global abandon
abandon:
    address x9, {CALLERS}
    ldr     x9, [x9]
    mov     sp, x9
    mov     x0, #0
return_to_callers:
    ldr     x18, [sp, #96]
    ldp     x27, x28, [sp, #80]
    ldp     x25, x26, [sp, #64]
    ldp     x23, x24, [sp, #48]
    ldp     x21, x22, [sp, #32]
    ldp     x19, x20, [sp, #16]
    ldp     x29, x30, [sp], #112
    ret
