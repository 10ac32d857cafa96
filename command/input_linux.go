package command

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// inputWaits reports whether standard input has data that is meant for this command. It takes none.
// What it shares with its parent is a script's own, as in a `while read` loop. A file that is still unread
// counts all the same, since some shells redirect their own input while a command runs.
func inputWaits() bool {
	waiting, err := unix.IoctlGetInt(int(os.Stdin.Fd()), unix.TIOCINQ)
	return err == nil && waiting != 0 && !isTerminal(os.Stdin) && (inputIsUnreadFile() || !inputIsParents())
}

func inputIsParents() bool {
	own, err := os.Stdin.Stat()
	if err != nil {
		return false
	}
	parents, err := os.Stat(fmt.Sprintf("/proc/%d/fd/0", os.Getppid()))
	return err == nil && os.SameFile(own, parents)
}
