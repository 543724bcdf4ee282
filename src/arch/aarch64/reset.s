.macro address register, symbol
    adrp    \register, \symbol
    add     \register, \register, :lo12:\symbol
.endm

.macro empty_stack
.if {EL} == 3
    mrs     x9, mpidr_el1
    and     x9, x9, #({CORES} - 1)
.else
    mrs     x9, tpidr_el2
.endif
    mov     w10, #{STACK_BYTES}
    address x11, __stacks_start + {STACK_BYTES}
    umaddl  x9, w9, w10, x11
    mov     sp, x9
.endm

    .section .entry, "ax"
    .global _start
_start:
    b       reset
.if {EL} == 2
    // An arm64 kernel's header. `pmuboot image` sets the size to cover the kernel that it appends.
    .word   0
    .quad   0                   // text_offset
    .quad   0                   // image_size
    .quad   0xa                 // little-endian, 4 KiB pages, placed anywhere
    .quad   0, 0, 0
    .ascii  "ARM\x64"
    .word   0
.endif

    .section .once, "ax"
// x0 is the argument of the stage before.
reset:
    msr     daifset, #0xf
    mrs     x9, currentel
    cmp     x9, #({EL} << 2)
    b.eq    1f
    // The loader can still start the OS, without a monitor.
    mov     x1, #0
    b       __loader
1:
.if {EL} == 3
    mrs     x1, mpidr_el1
    and     x1, x1, #{AFFINITY_0_TO_2}
    cmp     x1, #{CORES}
    b.lo    enter
2:  wfi
    b       2b
.else
    // The boot core borrows stack 0 until the loader has numbered the cores.
    mov     x1, #0
    b       enter

// The firmware below starts a core here, with its number in x0.
    .global warm_entry
warm_entry:
    and     x1, x0, #({CORES} - 1)
    mov     x0, #-1
.endif
enter:
.if {EL} == 2
    msr     tpidr_el2, x1
.endif
    // Endianness and alignment checks are unknown until this is written.
    movz    x9, #({SCTLR} & 0xffff)
    movk    x9, #({SCTLR} >> 16), lsl #16
    msr     sctlr_el{EL}, x9
    address x9, _start
    msr     vbar_el{EL}, x9
    msr     spsel, #1
    isb
    empty_stack
    b       {start}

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
    eret
    dsb     nsh
    isb
