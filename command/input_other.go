//go:build !linux

package command

import "os"

// inputWaits reports whether standard input has data in it, where its size shows that.
func inputWaits() bool {
	info, err := os.Stdin.Stat()
	return err == nil && info.Size() > 0 && !isTerminal(os.Stdin)
}
