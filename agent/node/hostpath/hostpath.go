// Package hostpath opens the paths of the machine that its operator has allowed
// containers to use.
package hostpath

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/muster-cluster/muster/structs"
)

// Open follows no link that leaves the allowed root, however the links are changed meanwhile.
func Open(allowed structs.Roots, path string, flag int) (*os.File, error) {
	switch root := allowed.Of(path); root {
	case "":
		return nil, fmt.Errorf("%s is under no -allow-path of the agent", path)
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
func OpenRegular(allowed structs.Roots, path string) (*os.File, error) {
	file, err := Open(allowed, path, os.O_RDONLY|syscall.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return file, nil
}
