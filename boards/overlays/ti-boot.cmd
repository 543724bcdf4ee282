# For an OMAP3 or AM335x whose boot script `pmuboot install` cannot edit. Put this in the script, after the
# device tree is loaded and before bootz. It uses memory at 0x80100000-0x8027ffff, and changes ${filesize}.
# Each half is skipped if its file is not beside the script.

# pmuboot image --board BOARD -o pmuboot.bin
# mkimage -A arm -O u-boot -T standalone -C none -a 0x80100000 -d pmuboot.bin pmuboot.img
if load ${devtype} ${devnum}:${distro_bootpart} 0x80140000 ${prefix}pmuboot.img; then
	# bootm tests the checksum and cleans the data cache, neither of which `go` does.
	if bootm start 0x80140000 && bootm loados; then
		go 0x80100000
	fi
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
