package unpack

import (
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// whiteOut turns a layer's mark of a removal into overlayfs's.
func whiteOut(root *os.Root, name string) error {
	dir, err := root.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	if path.Base(name) == opaqueName {
		return os.NewSyscallError("setxattr", unix.Fsetxattr(int(dir.Fd()), "trusted.overlay.opaque", []byte("y"), 0))
	}
	return os.NewSyscallError("mknod", unix.Mknodat(int(dir.Fd()), strings.TrimPrefix(path.Base(name), whiteoutPrefix), unix.S_IFCHR, 0))
}
