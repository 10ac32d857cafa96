//go:build !amd64 && !arm64

package pid1

// Executable returns nil, since there is no code for this processor.
func Executable([]string) []byte { return nil }
