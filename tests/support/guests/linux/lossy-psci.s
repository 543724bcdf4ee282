// Firmware for one core of QEMU's `virt` with a GICv2, whose CPU_SUSPEND loses all that a power-down may:
// EL2's registers, EL1's timers and the PMU. QEMU's own PSCI, and pmuboot's, lose nothing.
    .equ    KERNEL, 0x40200000
    .equ    TREE, 0x48000000
    .equ    GICD, 0x08000000
    .equ    GICC, 0x08010000
    .equ    SCR, 0x531              // NS, RES1, HCE, RW
    .equ    SCR_IRQ, 2

_start:
    msr     vbar_el3, xzr
    msr     cptr_el3, xzr
    msr     mdcr_el3, xzr
    // Every interrupt is the OS's.
    mov     x0, #GICD
    mov     w1, #-1
.irp word, 0,1,2,3,4,5,6,7,8
    str     w1, [x0, #0x80 + 4 * \word]
.endr
    mov     x0, #GICC
    str     w1, [x0, #4]
    mov     x2, #KERNEL
    mov     x3, #TREE

// Starts EL2 at x2, with x3 as its argument.
power_up:
    mov     x0, #SCR
    msr     scr_el3, x0
    ldr     x0, =0x30c50830
    msr     sctlr_el2, x0
.irp lost, hcr_el2, mdcr_el2, vbar_el2, tpidr_el2, ttbr0_el2, tcr_el2, mair_el2, cnthp_ctl_el2
    msr     \lost, xzr
.endr
.irp lost, cntv_ctl_el0, cntv_cval_el0, cntp_ctl_el0, cntp_cval_el0, pmcr_el0, pmuserenr_el0, pmccntr_el0
    msr     \lost, xzr
.endr
    mov     x0, #0xc0000000
    msr     pmccfiltr_el0, x0
.irp counter, 0,1,2,3,4,5
    msr     pmevtyper\counter\()_el0, x0
    msr     pmevcntr\counter\()_el0, xzr
.endr
    mov     x0, #0x15
    msr     pmcntenclr_el0, x0
    msr     pmovsset_el0, x0
    msr     pmselr_el0, x0
    msr     elr_el3, x2
    mov     x0, #0x3c9              // EL2h, interrupts masked
    msr     spsr_el3, x0
    mov     x0, x3
    mov     x1, #0
    mov     x2, #0
    mov     x3, #0
    eret
    .ltorg

// An SMC: PSCI 0.2's VERSION or CPU_SUSPEND, or else unknown.
    .org    0x400
    and     w0, w0, #~(1 << 30)
    eor     w0, w0, #1 << 31
    eor     w0, w0, #1 << 26
    cmp     w0, #1
    b.eq    suspend
    mov     x0, #2
    csinv   x0, x0, xzr, lo
    eret
suspend:
    mov     x0, #(SCR | SCR_IRQ)
    msr     scr_el3, x0
    isb
    wfi
    b       power_up
