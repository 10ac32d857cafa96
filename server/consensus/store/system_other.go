//go:build !unix

package store

// syncDir does nothing, since Windows cannot sync a directory.
func syncDir(string) error { return nil }

// isFull does not tell a full disk from other faults here, so one stops the server.
func isFull(error) bool { return false }
