//go:build 386 || arm

package launcher

import "golang.org/x/sys/unix"

// On these processors the calls with the plain names take only 16 bits of an id.
const sysSetgroups, sysSetgid, sysSetuid = unix.SYS_SETGROUPS32, unix.SYS_SETGID32, unix.SYS_SETUID32
