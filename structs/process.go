package structs

import "fmt"

// Process is what a node has reported of a container's process.
type Process struct {
	// Preparing says what the node is fetching, while that delays the start.
	Preparing string `codec:"preparing,omitempty" json:",omitempty"`
	PID       int    `codec:"pid,omitempty"`
	StartedAt Time   `codec:"started_at,omitempty"`
	Exit      *Exit  `codec:"exit,omitempty"`
	// Orphaned means that its keeper died, so its exit status cannot be learnt.
	Orphaned bool `codec:"orphaned,omitempty"`
	// GameStatus is what it has told its SDK, and the claim that its keeper has accepted for it.
	GameStatus *GameStatus `codec:"play,omitempty" json:"Game,omitempty"`
}

// Exit is how a process ended.
type Exit struct {
	// Code follows the shell: 128+N after signal N, and 126 or 127 if the program
	// could not be started. It is negative if nobody saw the end.
	//
	// Code follows the shell: 128+N after signal N, 126 or 127 if the program
	// could not be started. It is ExitUnknown if nobody saw the end.
	Code    int    `codec:"code"`
	Message string `codec:"message,omitempty"`
}

// ExitUnknown is the code of a process whose end nobody saw.
const ExitUnknown = -1

func (e *Exit) String() string {
	switch {
	case e.Code == ExitUnknown:
		return e.Message
	case e.Message == "":
		return fmt.Sprintf("exit status %d", e.Code)
	}
	return fmt.Sprintf("exit status %d (%s)", e.Code, e.Message)
}
