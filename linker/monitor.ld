/* A monitor that is resident as a whole. Its data and stacks go to Secure RAM, or else after its code. */
INCLUDE board.ld

SECTIONS
{
    . = MONITOR_BASE;
    .text : AT(IMAGE_BASE) {
        KEEP(*(.entry))
        . = ALIGN(0x80);
        KEEP(*(.vectors))
        *(.once .text .text.*)
    }
    .rodata : { *(.rodata .rodata.*) }
    .rela.dyn : { *(.rela .rela.*) }
    .data : { *(.data .data.* .got .got.*) }
    __code_end = ALIGN(16);

    . = SECURE_RAM_BASE != 0 ? SECURE_RAM_BASE : __code_end;
    .bss (NOLOAD) : ALIGN(32) {
        __bss_start = .;
        *(.bss .bss.*)
        __bss_end = ALIGN(16);
    }
    /* At EL2 this is the first core's state and stack, and the loader makes room for the others'. */
    .stacks (NOLOAD) : ALIGN(64) {
        __stacks_start = .;
        . += STACKS_BYTES;
        __stacks_end = .;
    }
    /DISCARD/ : { *(.dynsym .dynstr .dynamic .hash .gnu.hash .eh_frame* .ARM.exidx*) }
}

__loader = _start + (IMAGE_BASE - MONITOR_BASE + LOADER_OFFSET);
__stack_bytes = STACK_BYTES;
__resident_bytes = SECURE_RAM_BASE != 0
    ? ABSOLUTE(__code_end - _start) + ABSOLUTE(__stacks_end - __bss_start)
    : ABSOLUTE(__stacks_end - _start);

ASSERT(MONITOR_BASE % 0x800 == 0, "the vector table is misaligned")
ASSERT(SIZEOF(.data) + SIZEOF(.rela.dyn) == 0, "nothing copies or relocates a monitor's data")
ASSERT((SECURE_RAM_BASE != 0 ? __code_end : __stacks_end) <= _start + LOADER_OFFSET, "the monitor runs into its loader")
ASSERT(__resident_bytes + LATER_BYTES <= RESIDENT_LIMIT, "the monitor outgrew the board's resident_limit")
