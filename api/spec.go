package api

import (
	"encoding/json"
	"time"
)

// Kind says what an application does with its containers.
type Kind string

// The kinds of application.
const (
	// Fleet keeps Count containers running.
	Fleet Kind = "fleet"
	// Job runs Count containers to completion, each with its own MUSTER_INDEX.
	Job Kind = "job"
)

// Spec describes an application. A field that is left zero takes its default.
type Spec struct {
	Kind  Kind
	Name  string
	Queue string `json:",omitempty"`
	// Count left nil means 1 at first, and for a fleet whatever it is scaled to.
	Count *int `json:",omitempty"`
	// LostAfter is how long a container on a silent node goes unreplaced.
	LostAfter Duration `json:",omitempty"`
	// Transient has a job forgotten an hour after it ends.
	Transient bool `json:",omitempty"`
	Template  Template
}

// Template describes each container of an application.
type Template struct {
	Command   []string
	Env       map[string]string `json:",omitempty"`
	Resources Resources
	Ports     []Port  `json:",omitempty"`
	Checks    []Check `json:",omitempty"`
	// ServicePort, Tags and Meta make up a fleet's entries in the catalog.
	ServicePort string            `json:",omitempty"`
	Tags        []string          `json:",omitempty"`
	Meta        map[string]string `json:",omitempty"`
	// ShutdownDelay separates leaving the catalog from SIGTERM, and Grace SIGTERM from SIGKILL.
	ShutdownDelay *Duration `json:",omitempty"`
	Grace         *Duration `json:",omitempty"`
}

// Resources is an amount of CPU and memory.
type Resources struct {
	MilliCPU    int64
	MemoryBytes int64
}

// Port is a port that each container is given.
type Port struct {
	Name string
	// Protocol is "tcp" or "udp".
	Protocol string `json:",omitempty"`
	// Static asks for this number rather than any from the node's range.
	Static int `json:",omitempty"`
}

// Check probes a port: by GET of the path HTTP if that is set, else by a TCP connection.
type Check struct {
	Name     string
	Port     string   `json:",omitempty"`
	HTTP     string   `json:",omitempty"`
	Interval Duration `json:",omitempty"`
	Timeout  Duration `json:",omitempty"`
	// Failures is how many probes in a row must fail to make the container unready.
	Failures int `json:",omitempty"`
}

// Duration is a time.Duration whose JSON form is a string such as "30s".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalJSON implements json.Marshaler.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.String()) }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	parsed, err := time.ParseDuration(text)
	*d = Duration(parsed)
	return err
}
