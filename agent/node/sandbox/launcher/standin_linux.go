package launcher

import (
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() { Intercept(Arg, standIn) }

// standIn does what entry does. It returns only if it gets no list.
func standIn(parent *os.File) error {
	_ = unix.Exec("", nil, nil) // before it fails, it puts back the limit on open files that Go has raised
	list, err := unix.Mmap(-1, 0, maxListBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return err
	}
	start := unsafe.Pointer(&list[0])
	h := (*header)(start)
	if _, err := io.ReadFull(parent, list[:wordBytes]); err != nil {
		return err
	} else if _, err := io.ReadFull(parent, list[wordBytes:h.bytes]); err != nil {
		return err
	}
	word := func(offset uintptr) *uintptr { return (*uintptr)(unsafe.Add(start, offset)) }
	for at := h.addresses; at < h.bytes; at += wordBytes {
		*word(*word(at)) += uintptr(start) - listAddress
	}
	for next := h.first; ; {
		r := (*record)(unsafe.Add(start, next-uintptr(start)))
		result, _, errno := unix.RawSyscall6(r.number, r.args[0], r.args[1], r.args[2], r.args[3], r.args[4], r.args[5])
		if h.last, h.result, next = r.id, result, r.onSuccess; errno != 0 {
			h.result, next = -uintptr(errno), r.onFailure
		}
	}
}
