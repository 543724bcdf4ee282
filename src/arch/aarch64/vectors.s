// Only three vectors can be taken. The monitor masks interrupts and SError, routes only FIQ to itself,
// never runs on SP_EL0, and has AArch64 at the level below. Where a page is all there is (SPARSE), the
// linker script places those three and packs code and data between them.
.macro vector offset
.if {SPARSE}
    .section .vector.\offset, "ax"
.else
    .org \offset - 0x80
.endif
.endm

.macro unused offsets:vararg
.if {SPARSE} == 0
.irp offset, \offsets
    .org \offset - 0x80
    b       {unexpected}
.endr
.endif
.endm

    // The table starts with the image, whose entry point has vector 0x000's place.
    .section .vectors, "ax"
    unused  0x080, 0x100, 0x180

    // A fault in the monitor or its loader.
    vector  0x200
    b       {unexpected}
    unused  0x280, 0x300, 0x380

    // An SMC or a trap from the OS.
    vector  0x400
    stp     x30, x0, [sp, #-{FRAME}]!
    mrs     x0, esr_el{EL}
save:
    stp     x1, x2, [sp, #16]
    stp     x3, x4, [sp, #32]
    stp     x5, x6, [sp, #48]
    stp     x7, x8, [sp, #64]
    stp     x9, x10, [sp, #80]
    stp     x11, x12, [sp, #96]
    stp     x13, x14, [sp, #112]
    stp     x15, x16, [sp, #128]
    stp     x17, x18, [sp, #144]
    mov     w1, #{SMC}
    cmp     w0, w1
    b.ne    save_the_rest
call:
    add     x0, sp, #{CALL}
    bl      {smc}
restore:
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
    eret
    // Some cores speculate straight past ERET.
    dsb     nsh
    isb
    unused  0x480

    // The doorbell.
    vector  0x500
    stp     x30, x0, [sp, #-{FRAME}]!
    mov     w0, #{FIQ}
    b       save
save_the_rest:
    stp     xzr, x19, [sp, #-{REST}]!
    stp     x20, x21, [sp, #16]
    stp     x22, x23, [sp, #32]
    stp     x24, x25, [sp, #48]
    stp     x26, x27, [sp, #64]
    stp     x28, x29, [sp, #80]
    mov     x1, sp
    bl      {trap}
    ldp     x28, x29, [sp, #80]
    ldp     x26, x27, [sp, #64]
    ldp     x24, x25, [sp, #48]
    ldp     x22, x23, [sp, #32]
    ldp     x20, x21, [sp, #16]
    ldp     xzr, x19, [sp], #{REST}
    cbnz    w0, call
    b       restore
    unused  0x580, 0x600, 0x680, 0x700, 0x780
