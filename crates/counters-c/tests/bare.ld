/* One block at BASE, vectors first. */
ENTRY(_start)
SECTIONS {
	. = BASE;
	.text : { KEEP(*(.text.start)) *(.text*) }
	.rodata : { *(.rodata*) }
	.ARM.exidx : { *(.ARM.exidx*) }
	.data : { *(.data*) }
	.bss : ALIGN(16) { bss_start = .; *(.bss*) . = ALIGN(16); bss_end = .; }
}
