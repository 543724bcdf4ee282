// Only two vectors can be taken. The monitor masks interrupts and SError, routes none to itself, never runs
// on SP_EL0, and has AArch64 at the level below.
.macro vector offset
    .org \offset - 0x80
.endm

.macro unused offsets:vararg
.irp offset, \offsets
    vector  \offset
    b       {unexpected}
.endr
.endm

    // The table starts with the image, whose entry point has vector 0x000's place.
    .section .vectors, "ax"
    unused  0x080, 0x100, 0x180

    // A fault in the monitor or its loader.
    vector  0x200
    b       {unexpected}
    unused  0x280, 0x300, 0x380

    // An SMC or a trap from the OS. Some cores call the firmware at each kernel entry, and the monitor's memory
    // may be uncached, so a call that is not watched goes on without touching it. With no second stage no fault
    // comes to EL2, which leaves FAR_EL2 free to hold x9.
    vector  0x400
    msr     far_el2, x9
    mrs     x9, esr_el2
    // A syndrome is too wide for an immediate, but the low bits of this one are zero.
    ror     x9, x9, #{SMC_ZEROS}
    cmp     x9, #({SMC} >> {SMC_ZEROS})
    mrs     x9, elr_el2
    add     x9, x9, #4
    msr     elr_el2, x9
    b.ne    trap
    ubfx    w9, w0, #{OWNER_OFFSET}, #{OWNER_BITS}
    sub     w9, w9, #{FIRST_WATCHED}
    cmp     w9, #({LAST_WATCHED} - {FIRST_WATCHED})
    b.ls    call
    mrs     x9, tpidr_el2
    tbnz    x9, #{NO_FIRMWARE_BIT}, call
    mrs     x9, far_el2
forward:
    smc     #0
    leave
    unused  0x480, 0x500, 0x580, 0x600, 0x680, 0x700, 0x780

call:
    mrs     x9, far_el2
    stp     x30, x0, [sp, #-{FRAME}]!
    save_frame
    add     x0, sp, #{CALL}
    bl      {smc}
    cmp     w0, #{FORWARD}
    restore_frame
    b.eq    forward
    leave

// Compiled code keeps x20 to x29, so they are saved only if the instruction may name one.
.macro lower operation
    \operation x2, x3, [sp, #16]
    \operation x4, x5, [sp, #32]
    \operation x6, x7, [sp, #48]
    \operation x8, x9, [sp, #64]
    \operation x10, x11, [sp, #80]
    \operation x12, x13, [sp, #96]
    \operation x14, x15, [sp, #112]
    \operation x16, x17, [sp, #128]
    \operation x18, x19, [sp, #144]
    \operation x30, xzr, [sp, #240]
.endm

.macro upper operation
    \operation x20, x21, [sp, #160]
    \operation x22, x23, [sp, #176]
    \operation x24, x25, [sp, #192]
    \operation x26, x27, [sp, #208]
    \operation x28, x29, [sp, #224]
.endm

trap:
    mrs     x9, far_el2
    stp     x0, x1, [sp, #-{REGISTERS}]!
    lower   stp
    mrs     x0, esr_el2
    mov     x1, sp
    tbnz    w0, #{RT_16}, 2f
    bl      {trap}
1:  lower   ldp
    ldp     x0, x1, [sp], #{REGISTERS}
    leave
2:  upper   stp
    bl      {trap}
    upper   ldp
    b       1b
