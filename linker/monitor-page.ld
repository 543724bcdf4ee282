INCLUDE board.ld
SECTIONS { . = IMAGE_BASE; .text : { KEEP(*(.text.entry)) KEEP(*(.options)) *(.text*) } /DISCARD/ : { *(.dyn* .hash .gnu.hash .eh_frame*) } __resident_bytes = 0; }
