// Package hostpath opens the paths of the machine that its operator has allowed
// containers to use.
package hostpath

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/muster-cluster/muster/structs"
)

// Open follows no link that leaves the allowed root, however the links are changed meanwhile.
// Nor does any link lead it to what is tied to other queues.
func Open(access structs.PathAccess, path string, flag int) (*os.File, error) {
	if closed := access.ClosedBy(path); closed != "" {
		return nil, fmt.Errorf("%s is closed to this queue, since -allow-path ties %s to others", path, closed)
	} else if access.Open.Of(path) == "" {
		return nil, fmt.Errorf("%s is under no -allow-path of the agent", path)
	}
	// A narrower root may be in a directory that containers write, and so be a link of their making.
	file, err := openWithin(widest(access, path), path, flag)
	if err != nil || len(access.Closed) == 0 {
		return file, err
	}
	reached, err := os.Readlink(fmt.Sprint("/proc/self/fd/", file.Fd()))
	if closed := withoutLinks(access).ClosedBy(reached); err == nil && closed != "" {
		err = fmt.Errorf("%s is closed to this queue, since it leads to or holds %s, which -allow-path ties to others", path, closed)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func widest(access structs.PathAccess, path string) string {
	return slices.Concat(access.Open, access.Closed).Of(path)
}

// withoutLinks names the roots as the kernel names an open file. A link beneath a widest root may close more, but opens nothing.
func withoutLinks(access structs.PathAccess) (resolved structs.PathAccess) {
	anchored := func(root string) string {
		top := widest(access, root)
		return filepath.Join(Real(top), strings.TrimPrefix(root, top))
	}
	for _, root := range access.Open {
		resolved.Open = append(resolved.Open, anchored(root))
	}
	for _, root := range access.Closed {
		resolved.Closed = append(resolved.Closed, anchored(root), Real(root))
	}
	return resolved
}

// Real follows the links in as much of a path as exists.
func Real(path string) string {
	path, _ = filepath.Abs(path) // it fails only without a working directory, which the path's use reports
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	} else if parent := filepath.Dir(path); parent != path && path != "" {
		return filepath.Join(Real(parent), filepath.Base(path))
	}
	return path
}

func openWithin(root, path string, flag int) (*os.File, error) {
	switch root {
	case "/", path: // there is no outside, or the operator has named this very file or link
		return os.OpenFile(path, flag, 0)
	default:
		dir, err := os.OpenRoot(root)
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		name, _ := filepath.Rel(root, path) // it is known to be beneath
		return dir.OpenFile(name, flag, 0)
	}
}

// OpenRegular opens a file to read. It refuses a pipe or a device, which might never end.
func OpenRegular(access structs.PathAccess, path string) (*os.File, error) {
	file, err := Open(access, path, os.O_RDONLY|syscall.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return file, nil
}
