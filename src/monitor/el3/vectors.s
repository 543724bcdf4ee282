// Only three vectors can be taken. The monitor masks interrupts and SError, routes at most FIQ to itself,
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
    mrs     x0, esr_el3
save:
    save_frame
    mov     w1, #{SMC}
    cmp     w0, w1
    b.ne    save_the_rest
call:
    add     x0, sp, #{CALL}
    bl      {smc}
restore:
    restore_frame
    leave
    unused  0x480

    // The doorbell.
    vector  0x500
    stp     x30, x0, [sp, #-{FRAME}]!
    mov     w0, #{FIQ}
    b       save
.if {SPARSE}
    .section .text.save_the_rest, "ax"
.endif
    .type   save_the_rest, %function
save_the_rest:
    with_trap_frame {trap}
    cbnz    w0, call
    b       restore
    .size   save_the_rest, . - save_the_rest
    unused  0x580, 0x600, 0x680, 0x700, 0x780
