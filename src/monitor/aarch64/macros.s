// What the entry code and vectors of EL3 and EL2 have in common. Each level defines `core_number`.

.macro address register, symbol
    adrp    \register, \symbol
    add     \register, \register, :lo12:\symbol
.endm

.macro empty_stack
    core_number x9
    mov     w10, #{STACK_STRIDE}
    address x11, __stacks_start + {STACK_STRIDE}
    umaddl  x9, w9, w10, x11
    mov     sp, x9
.endm

// Masks interrupts. At any other level than the monitor's, the loader can still start the OS.
.macro check_level
    msr     daifset, #0xf
    mrs     x9, currentel
    cmp     x9, #({EL} << 2)
    b.eq    1f
    mov     x1, #0
    mov     x3, #0
    b       __loader
1:
.endm

// Makes the level fit to run Rust. It keeps x0-x8.
.macro take_over
    // Endianness and alignment checks are unknown until this is written.
    movz    x9, #({SCTLR} & 0xffff)
    movk    x9, #({SCTLR} >> 16), lsl #16
    msr     sctlr_el{EL}, x9
    address x9, _start
    msr     vbar_el{EL}, x9
    msr     spsel, #1
    isb
    empty_stack
.endm

.macro exits
    .global resume_after_loader
resume_after_loader:
    empty_stack
    b       {resume}

// Returns how many bytes lie between the image's start and the end of the stacks.
    .global clear_bss
clear_bss:
    address x9, __bss_start
    address x10, __bss_end
1:  stp     xzr, xzr, [x9], #16
    cmp     x9, x10
    b.lo    1b
    address x9, _start
    address x0, __stacks_end
    sub     x0, x0, x9
    ret

    .global return_to_os
return_to_os:
    msr     elr_el{EL}, x1
    empty_stack
.irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
    mov     x\n, #0
.endr
    leave
.endm

// A `Frame` starts with x30 and x0, which the vector pushes itself.
.macro save_frame
    stp     x1, x2, [sp, #16]
    stp     x3, x4, [sp, #32]
    stp     x5, x6, [sp, #48]
    stp     x7, x8, [sp, #64]
    stp     x9, x10, [sp, #80]
    stp     x11, x12, [sp, #96]
    stp     x13, x14, [sp, #112]
    stp     x15, x16, [sp, #128]
    stp     x17, x18, [sp, #144]
.endm

.macro restore_frame
    ldp     x17, x18, [sp, #144]
    ldp     x15, x16, [sp, #128]
    ldp     x13, x14, [sp, #112]
    ldp     x11, x12, [sp, #96]
    ldp     x9, x10, [sp, #80]
    ldp     x7, x8, [sp, #64]
    ldp     x5, x6, [sp, #48]
    ldp     x3, x4, [sp, #32]
    ldp     x1, x2, [sp, #16]
    ldp     x30, x0, [sp], #{FRAME}
.endm

// Extends the `Frame` to a `TrapFrame`, and calls `handler` with that in x1.
.macro with_trap_frame handler
    stp     xzr, x19, [sp, #-{REST}]!
    stp     x20, x21, [sp, #16]
    stp     x22, x23, [sp, #32]
    stp     x24, x25, [sp, #48]
    stp     x26, x27, [sp, #64]
    stp     x28, x29, [sp, #80]
    mov     x1, sp
    bl      \handler
    ldp     x28, x29, [sp, #80]
    ldp     x26, x27, [sp, #64]
    ldp     x24, x25, [sp, #48]
    ldp     x22, x23, [sp, #32]
    ldp     x20, x21, [sp, #16]
    ldp     xzr, x19, [sp], #{REST}
.endm

.macro leave
    eret
    // Some cores speculate straight past ERET.
    dsb     nsh
    isb
.endm
