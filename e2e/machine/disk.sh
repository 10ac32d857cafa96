#!/usr/bin/env bash
# Builds the test machine's disk unless it is cached, and prints the directory that has it, its kernel and its ssh key.
# It takes this machine's release of Debian, so that a program built here finds its C library there.
set -euo pipefail

packages=linux-image-cloud-amd64,systemd-sysv,dbus,openssh-server,iproute2,nftables,runc,crun,busybox-static,bind9-dnsutils,curl,procps,e2fsprogs,sudo
release=$(. /etc/os-release && echo "$VERSION_CODENAME")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/muster-machine/$release-$(cksum <"$0" | cut -d' ' -f1)

build() {
  [ "$(id -u)" = 0 ] && [ "$(uname -m)" = x86_64 ] && command -v mmdebstrap >/dev/null ||
    { echo "the machine's disk needs root on an amd64 Debian, and the packages of .ci/install"; exit 1; }
  mkdir -p "${cache%/*}"
  work=$(mktemp -d "$cache.XXXXXX")
  trap 'rm -rf --one-file-system "$work"' EXIT
  root=$work/root
  mmdebstrap --quiet --variant=apt --include="$packages" --aptopt="$(apt-config dump --no-empty Acquire | grep -E 'Check-|Proxy' || echo '#')" \
    "$release" "$root" $(ls /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources 2>/dev/null)

  mkdir "$work/out"
  ssh-keygen -q -t ed25519 -N '' -f "$work/out/key"
  install -D -m 600 "$work/out/key.pub" "$root/root/.ssh/authorized_keys"
  # The kernel's command line gives each machine its name and its ADDRESS.
  rm -f "$root"/etc/{hostname,resolv.conf,apt/apt.conf.d/99mmdebstrap}
  cat >"$root/etc/systemd/system/link.service" <<'UNIT'
[Unit]
Before=network-online.target ssh.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=sh -ec 'modprobe -a virtio_pci virtio_net; ip address add $$ADDRESS/24 dev eth0; ip link set eth0 up'
[Install]
WantedBy=multi-user.target
UNIT
  systemctl --quiet --root "$root" enable link.service
  # Under emulation each process costs a good part of a second, and muster needs none of these.
  rm "$root"/lib/systemd/system-generators/*
  systemctl --quiet --root "$root" mask getty.target timers.target modprobe@.service kmod-static-nodes.service e2scrub_reap.service ldconfig.service \
    systemd-{udevd,udev-trigger,logind,user-sessions,update-utmp,update-utmp-runlevel,journal-flush,modules-load,sysusers}.service \
    systemd-{tmpfiles-setup,tmpfiles-setup-dev,random-seed,remount-fs}.service systemd-udevd-{control,kernel}.socket \
    {dev-hugepages,dev-mqueue,sys-kernel-{debug,tracing,config},sys-fs-fuse-connections}.mount
  echo 'UsePAM no' >"$root/etc/ssh/sshd_config.d/machine.conf"

  mv "$root"/boot/vmlinuz-* "$work/out/kernel"
  mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$work/out/disk" 4G
  mv -T "$work/out" "$cache" || [ -d "$cache" ] # another run may have been quicker
}

[ -d "$cache" ] || build >&2
echo "$cache"
