package command

import (
	"io"
	"os"
)

// inputIsUnreadFile reports whether standard input is a file with data, of which nobody has read any.
func inputIsUnreadFile() bool {
	info, err := os.Stdin.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	offset, err := os.Stdin.Seek(0, io.SeekCurrent)
	return err == nil && offset == 0
}
