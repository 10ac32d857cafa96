//go:build amd64 || arm64

package pid1

import (
	"slices"
	"strings"

	"github.com/muster-cluster/muster/internal/staticelf"
)

// codeBytes is the room for the code. Data follows it, at addresses that the code knows.
const codeBytes = 640

//nolint:unused // the assembly uses them
const (
	// allSignals and noSignals are masks, and candidates is a list of paths. Each ends in a NUL, as does the list.
	allSignals = staticelf.ContentAddress + codeBytes
	noSignals  = allSignals + 8
	candidates = noSignals + 8

	reportFD = ReportFD
)

// entry is never called. It refers to no symbol, so a copy of its code runs anywhere.
func entry() //nolint:unused // code, which is in assembly, takes its address

// code returns the code of entry, and whatever follows that.
func code() *[codeBytes]byte

// Executable returns a static program that runs the first of the paths that it can, with its own arguments and
// environment. It returns nil on a processor that there is no code for.
func Executable(paths []string) []byte {
	data := strings.Repeat("\xff", 8) + strings.Repeat("\x00", 8) + strings.Join(paths, "\x00") + "\x00\x00"
	return staticelf.Wrap(slices.Concat(code()[:], []byte(data)))
}
