// Package proc finds, identifies and connects to Linux processes.
package proc

// Self is the running binary, even after an upgrade has replaced its file.
const Self = "/proc/self/exe"
