INCLUDE board.ld
SECTIONS { . = IMAGE_BASE + LOADER_OFFSET; .text : { KEEP(*(.text.entry)) KEEP(*(.options)) *(.text*) } /DISCARD/ : { *(.dyn* .hash .gnu.hash .eh_frame*) } }
