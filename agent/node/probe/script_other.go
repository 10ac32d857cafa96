//go:build !unix

package probe

import "os/exec"

// ownGroup does nothing, since only the script itself can be ended here.
func ownGroup(*exec.Cmd) (kill func()) { return func() {} }
