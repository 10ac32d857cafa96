package view

import (
	"github.com/muster-cluster/muster/structs"
)

// QueueStatus is a queue with a summary of the work in it and below it.
type QueueStatus struct {
	structs.Queue
	// Bounds is the guarantee and the max as amounts of the cluster as it is now.
	Bounds structs.Bounds
	// State is "running", "draining" or "stopped".
	State string
	// Applications counts the unfinished ones, and Waiting the containers that they lack.
	Applications, Waiting int
}

// NoSuchQueue is the error for a name that is not among the known ones.
func NoSuchQueue(code structs.Code, name string, known []string) error {
	return structs.Errorf(code, "there is no queue %q; `muster queues` lists them.%s", name, structs.DidYouMean(name, known))
}
