/* The Raspberry Pi's monitor: all that stays fits in the first page, around the spin table and three
   vectors. tools/build links it twice: once to learn the functions' sizes, and again with those that fill
   each gap best named in gapN.ld. What runs only once lies above the page. */
INCLUDE board.ld

SECTIONS
{
    /* Text first, whose loss does no harm. The stock stub never runs this place again, so a write through
       a null pointer goes unnoticed there: U-Boot's SD driver makes one to 0x28. */
    .entry 0 : { KEEP(*(.entry)) }
    .messages : { *(.rodata .rodata.*) }
    .gap0 : ALIGN(4) { __gap0_start = .; INCLUDE gap0.ld }
    __gap0_end = 0x0c0;
    .table 0x0c0 : { KEEP(*(.spin_table)) }
    .bss 0x100 (NOLOAD) : {
        __bss_start = .;
        *(SORT_BY_ALIGNMENT(.bss*))
        . = ALIGN(16);
        __bss_end = .;
    }
    .gap1 : { __gap1_start = .; INCLUDE gap1.ld }
    __gap1_end = 0x200;
    .gap2 0x200 : { KEEP(*(.vector.0x200)) __gap2_start = .; INCLUDE gap2.ld }
    __gap2_end = 0x400;
    .gap3 0x400 : { KEEP(*(.vector.0x400)) __gap3_start = .; INCLUDE gap3.ld }
    __gap3_end = 0x500;
    .text 0x500 : { KEEP(*(.vector.0x500)) *(.text .text.*) }
    .stacks (NOLOAD) : ALIGN(16) {
        __stacks_start = .;
        . += STACKS_BYTES;
        __stacks_end = .;
    }
    /* Only the first link may pass the limit. tools/build refuses a second that does. */
    .once MAX(., RESIDENT_LIMIT) : { *(.once) *(.once.data) }
    .data : { *(.data .data.* .got .got.*) }
    __once_end = .;
    /DISCARD/ : { *(.eh_frame*) }
}

NOCROSSREFS_TO(.once .messages .gap0 .gap1 .gap2 .gap3 .text)

__loader = LOADER_OFFSET;
__stack_bytes = STACK_BYTES;
__resident_bytes = ABSOLUTE(__stacks_end);

ASSERT(SIZEOF(.data) == 0, "data would be lost with the code that runs once")
ASSERT(__once_end <= LOADER_OFFSET, "the monitor runs into its loader")
