/* One block at BASE, vectors first. QEMU starts with RAM zeroed. */
ENTRY(_start)
SECTIONS {
	. = BASE;
	.text : { KEEP(*(.text.start)) *(.text*) }
	.rodata : { *(.rodata*) }
	.ARM.exidx : { *(.ARM.exidx*) }
	.data : { *(.data*) }
	.bss : { *(.bss*) }
}
