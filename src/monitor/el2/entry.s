.macro core_number register
    mrs     \register, tpidr_el2
.endm

    .section .entry, "ax"
    .global _start
_start:
    b       reset
    // An arm64 kernel's header. `pmuboot image` sets the size to cover the kernel that it appends.
    .word   0
    .quad   0                   // text_offset
    .quad   0                   // image_size
    .quad   0xa                 // little-endian, 4 KiB pages, placed anywhere
    .quad   0, 0, 0
    .ascii  "ARM\x64"
    .word   0

    .section .once, "ax"
// x0 is the argument of the stage before.
reset:
    check_level
    // The boot core borrows stack 0 until the loader has numbered the cores.
    msr     tpidr_el2, xzr
    take_over
    b       {start}

// The firmware below starts a core here. x0 should be its number, but is taken only as a hint.
    .global warm_entry
warm_entry:
    bl      find_core
    adr     x2, {restart}
    b       enter

// A spin table releases a core to here. One that is not expected, or not at EL2, could not serve the OS.
// It waits with no stack, since the loader may still be running in that place.
    .global spin_entry
spin_entry:
    msr     daifset, #0xf
    mrs     x9, currentel
    cmp     x9, #({EL} << 2)
    b.ne    park
    bl      find_core
    ldr     x11, [x10, #{MEMBER_RELEASE}]
    cbz     x11, park
    str     x11, [x10, #{MEMBER_ARRIVED}]
    adr     x12, spin_entry
    sevl
1:  wfe
    ldr     x0, [x11]
    cmp     x0, #0
    ccmp    x0, x12, #4, ne
    b.eq    1b
    dmb     sy
    address x9, {STAYS}
    ldrb    w9, [x9]
    adr     x2, {released}
    cbnz    w9, enter
    // The boot core went on at EL2 without the monitor, and all must start at one level.
    mov     x4, x0
.irp n, 0,1,2,3
    mov     x\n, #0
.endr
    br      x4

// Searches the roster from number x0 on. Gives this core's number in x1 and its member in x10, or parks it.
find_core:
    mrs     x9, mpidr_el1
    and     x10, x9, #({IDENTITY} & 0xffffff)
    and     x9, x9, #({IDENTITY} >> 32 << 32)
    orr     x9, x9, x10
    orr     x9, x9, #({IDENTITY} & 0xff000000)
    address x11, {ROSTER}
    mov     w12, #{MEMBER}
    mov     w13, #{CORES}
1:  and     x1, x0, #({CORES} - 1)
    umaddl  x10, w1, w12, x11
    ldr     x14, [x10, #{MEMBER_IDENTITY}]
    cmp     x14, x9
    b.ne    2f
    ret
2:  add     x0, x0, #1
    subs    w13, w13, #1
    b.ne    1b
park:
    wfi
    b       park

// x1 is the core's number, x2 where it goes on, and x0 the argument for that.
enter:
    msr     tpidr_el2, x1
    take_over
.if {CACHED}
    // Before the first use of the stack or the core's state, which other cores reach through their caches.
    // HCR_EL2.E2H decides how the others are laid out.
    mov     x9, #{HCR_RW}
    msr     hcr_el2, x9
    isb
    mov     x9, #{MAIR}
    msr     mair_el2, x9
    // PS is the core's PARange, up to the 48 bits that these tables can hold.
    mrs     x9, id_aa64mmfr0_el1
    and     x9, x9, #0xf
    mov     x10, #5
    cmp     x9, x10
    csel    x9, x9, x10, lo
    movz    x10, #({TCR} & 0xffff)
    movk    x10, #({TCR} >> 16), lsl #16
    orr     x9, x10, x9, lsl #16
    msr     tcr_el2, x9
    adrp    x9, {TABLES}
    msr     ttbr0_el2, x9
    isb
    tlbi    alle2
    dsb     nsh
    isb
    mrs     x9, sctlr_el2
    mov     x10, #{SCTLR_CACHED}
    orr     x9, x9, x10
    msr     sctlr_el2, x9
    isb
.endif
    br      x2

    exits
