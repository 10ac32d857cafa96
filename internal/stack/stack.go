// Package stack spares a short-lived goroutine the growing of its stack.
package stack

// Grow takes the room that encoding a message needs, while there are no frames to copy.
// The runtime would double the stack several times, each from deep within reflection.
//
//go:noinline
func Grow() {
	var frame [10 << 10]byte
	keep(&frame)
}

//go:noinline
func keep(*[10 << 10]byte) {}
