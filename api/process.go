package api

import "time"

// Process is what a node has reported of a container's process.
type Process struct {
	// Preparing says what the node is fetching, while that delays the start.
	Preparing string `json:",omitempty"`
	PID       int
	StartedAt time.Time `json:",omitzero"`
	Exit      *Exit     `json:",omitempty"`
}

// Exit is how a process ended.
type Exit struct {
	// Code follows the shell: 128+N after signal N, and 126 or 127 if the program
	// could not be started. It is negative if nobody saw the end.
	Code    int
	Message string
}
