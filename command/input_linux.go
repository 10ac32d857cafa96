package command

import (
	"os"

	"golang.org/x/sys/unix"
)

// inputWaits reports whether standard input is a pipe or a file with data in it. It takes none, so that a script's own stays whole.
func inputWaits() bool {
	waiting, err := unix.IoctlGetInt(int(os.Stdin.Fd()), unix.TIOCINQ)
	return err == nil && waiting != 0 && !isTerminal(os.Stdin)
}
