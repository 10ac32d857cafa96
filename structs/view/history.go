package view

import "github.com/muster-cluster/muster/structs"

// UsagePoint is how an application stood at one moment of the last hour.
type UsagePoint struct {
	Time structs.Time
	// Measured counts the containers whose nodes gave a reading. Used and Granted are the sums for those.
	Measured int
	// Used has the mean CPU since the point before.
	Used, Granted structs.Resources
	// Wanted is its count. Ready leaves out the containers that are draining.
	Wanted, Ready, Claimed int
	// Restarts counts the containers that have ended unasked since the point before.
	Restarts int `codec:"restarts,omitempty" since:"2,optional"`
}
