#!/bin/sh
# Written by `pmuboot install`, and removed by `pmuboot uninstall`. It never fails an update.
# usage: hook packages|kernel   before an update: deselects what that could leave stale
#        hook after             installs again, around the kernel that would boot now

exec </dev/null >&2
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

[ "$(id -u)" = 0 ] || exit 0
pmuboot install --hook="$1" && exit 0

# With no pmuboot to renew it, a copy of a kernel must go. U-Boot then takes the entry that stands behind it.
for folder in /boot /boot/firmware; do
    [ -f "$folder/extlinux/extlinux.conf" ] || continue
    [ -f "$folder/pmuboot-armv8-el2.list" ] || continue
    sed -n 's/^file \(pmuboot-[^/]*\)$/\1/p' "$folder/pmuboot-armv8-el2.list" | while read -r copy; do
        rm -f "$folder/$copy"
        # That entry is a copy too, and must not stand in for the user's own for good.
        menu=$(readlink -f "$folder/extlinux/extlinux.conf")
        new=${menu%/*}/.pmuboothooked
        cp -p "$menu" "$new" && sed "\\|/${copy}[[:space:]]*\$|d" "$menu" >"$new" && sync && mv "$new" "$menu"
        rm -f "$new"
    done
    sync
done
echo "pmuboot: a hook failed, so the counters may stay closed until \`pmuboot install\` succeeds"
exit 0
