# For OMAP3 and AM335x: put this in a U-Boot script, after the device tree is loaded and before bootz.
# Each half is skipped if its file is not beside the script. It uses memory at 0x80100000-0x8027ffff.

# pmuboot.bin: `pmuboot image --board BOARD -o pmuboot.bin`
if load ${devtype} ${devnum}:${distro_bootpart} 0x80100000 ${prefix}pmuboot.bin; then
	# `go` does no cache maintenance. A U-Boot that lacks these commands says so and goes on.
	dcache flush
	icache flush
	go 0x80100000
fi

# pmuboot.dtbo: a copy of overlays/BOARD.dtbo
if load ${devtype} ${devnum}:${distro_bootpart} 0x80180000 ${prefix}pmuboot.dtbo; then
	fdt addr ${fdt_addr_r}
	# On a copy, because an overlay that does not fit destroys the tree.
	if fdt move ${fdt_addr_r} 0x80200000 0x60000 && fdt apply 0x80180000; then
		fdt move 0x80200000 ${fdt_addr_r} 0x60000
	fi
	fdt addr ${fdt_addr_r}
fi
