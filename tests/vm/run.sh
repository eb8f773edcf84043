#!/bin/bash
# Runs end-to-end tests in a guest with Debian 12's Linux 6.1, systemd and only cgroup v2.
# Usage: run.sh [PYTEST ARGUMENT...], with paths relative to tests/e2e. Needs an x86-64 Debian 12.
set -euo pipefail

cd "$(dirname "$0")/../.."
vm=$PWD/build/vm
mkdir -p "$vm"

# The guest needs the packages of the server's libraries.
mapfile -t libraries < <(readelf -d build/bin/forkpend | sed -n 's|.*(NEEDED).*\[\(.*\)]|*/\1|p' |
    xargs dpkg-query --search | grep ':amd64: ' | cut -d : -f 1 | sort -u)
recipe=$(cat tests/vm/image.sh && echo "${libraries[*]}")
if ! [ -e "$vm/root.img" ] || ! cmp -s - "$vm/recipe" <<<"$recipe"; then
    echo "Building the guest's disk, which takes a few minutes the first time." >&2
    [ "$(id -u)" = 0 ] && as_root=() || as_root=(sudo)
    "${as_root[@]}" tests/vm/image.sh "$vm" "${libraries[@]}"
    echo "$recipe" >"$vm/recipe"
fi

read -ra users <<<"${FORKPEN_VM_USERS:-root tester sessionless}"
printf '%s\0' "${users[@]}" >"$vm/users"
for argument; do printf '%s\0' "$argument"; done >"$vm/arguments"
tar -cf "$vm/suite.tar" --owner=0 --group=0 --mode=a+rX --exclude=__pycache__ \
    build/bin build/lib pytest.ini tests/e2e tests/vm -C "$vm" users arguments

timeout --foreground 7200 qemu-system-x86_64 -accel tcg -smp 1 -m 2048 -nodefaults -nic none \
    -display none -no-reboot -serial stdio -kernel "$vm/vmlinuz" \
    -drive "file=$vm/root.img,format=raw,if=none,id=root,snapshot=on" \
    -drive "file=$vm/suite.tar,format=raw,if=none,id=suite,snapshot=on" \
    -device nvme,serial=disks -device nvme-ns,drive=root -device nvme-ns,drive=suite \
    -append 'root=/dev/nvme0n1 rw rootwait console=ttyS0 loglevel=1 panic=-1 cgroup_no_v1=all
             systemd.unit=suite.service systemd.show_status=false' </dev/null |
    sed -u 's/\r$//' | tee "$vm/console.log"

# QEMU's own status says nothing of the guest's.
grep -qx 'guest suite passed' "$vm/console.log"
