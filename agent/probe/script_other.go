//go:build !unix

package probe

import "os/exec"

// cancelWithChildren can end only the script itself here.
func cancelWithChildren(*exec.Cmd) {}
