/* The loader: code and constants in the image, which may be flash; the stack in its own RAM. */
INCLUDE board.ld

SECTIONS
{
    . = IMAGE_BASE + LOADER_OFFSET;
    .text : {
        KEEP(*(.entry))
        . = ALIGN(8);
        KEEP(*(.options))
        *(.text .text.*)
    }
    .rodata : { *(.rodata .rodata.* .data.rel.ro .data.rel.ro.* .got .got.*) }
    .rela.dyn : ALIGN(8) {
        __relocations_start = .;
        *(.rela .rela.*)
        __relocations_end = .;
    }
    .data : { *(.data .data.*) }
    __code_end = .;

    . = LOADER_RAM_BASE;
    .bss (NOLOAD) : ALIGN(16) {
        *(.bss .bss.*)
        __bss_end = ALIGN(16);
    }
    .stack (NOLOAD) : {
        . += LOADER_RAM_BYTES - SIZEOF(.bss);
        __stack_end = .;
    }
    /DISCARD/ : { *(.dynsym .dynstr .dynamic .hash .gnu.hash .eh_frame* .ARM.exidx*) }
}

__image = _start - LOADER_OFFSET;

ASSERT(SIZEOF(.data) + SIZEOF(.bss) == 0, "nothing sets up variables for the loader")
ASSERT(__code_end <= IMAGE_BASE + IMAGE_BYTES, "the loader outgrew the board's image")
ASSERT(__code_end <= LOADER_RAM_BASE || LOADER_RAM_BASE < IMAGE_BASE, "the loader runs into its RAM")
