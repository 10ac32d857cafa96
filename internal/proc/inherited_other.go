//go:build !linux

package proc

// HideInherited does nothing, since only Linux runs containers.
func HideInherited() error { return nil }
