#!/bin/bash
# Builds FOLDER/{root.img,vmlinuz}: Debian 12 with systemd and its own 6.1 kernel. Needs root.
# Usage: image.sh FOLDER [PACKAGE...]
set -euo pipefail

folder=$1
tree=$folder/tree
packages=(
    systemd systemd-sysv dbus dbus-user-session libpam-systemd kmod udev procps
    apparmor sudo strace git gcc libc6-dev make nodejs python3-pytest
    busybox-static curl openssl ca-certificates iproute2 python3-numpy "${@:2}"
)

# The Debian mirror that this machine uses; failing that, mmdebstrap's own choice.
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)

rm -rf --one-file-system "$tree" "$folder/root.img"
mmdebstrap --quiet --variant=minbase --include="${packages[*]}" \
    bookworm "$tree" ${mirror:+"$mirror"}

# Unpacked, not installed: the disk and ext4 drivers are built in, so it needs no initramfs.
(
    cd "$tree/tmp"
    apt-get -qq download "$(apt-cache depends linux-image-cloud-amd64 |
        awk '/Depends: linux-image/ {print $2}')" 2>/dev/null
    dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x --keep-directory-symlink -C ..
    rm linux-image-*.deb
)
chroot "$tree" depmod "$(ls "$tree/lib/modules")"
cp "$tree"/boot/vmlinuz-6.1.* "$folder/vmlinuz"

chroot "$tree" useradd --create-home --uid 1000 tester
echo guest >"$tree/etc/hostname"
echo '127.0.0.1 localhost guest' >"$tree/etc/hosts"
cat >"$tree/etc/systemd/system/suite.service" <<'UNIT'
[Unit]
Requires=basic.target dbus.service systemd-logind.service
After=basic.target dbus.service systemd-logind.service
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate

[Service]
Type=oneshot
ExecStart=/bin/sh -ec 'tar -xf /dev/nvme0n2 -C /opt; exec /opt/tests/vm/guest.sh'
StandardOutput=tty
TTYPath=/dev/ttyS0
UNIT

mke2fs -q -t ext4 -d "$tree" "$folder/partial.img" 6G >/dev/null
mv "$folder/partial.img" "$folder/root.img"
rm -rf --one-file-system "$tree"
