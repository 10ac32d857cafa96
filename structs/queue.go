package structs

// DefaultQueue always exists, and takes the applications that name no other.
const DefaultQueue = "default"

// Queue is a share of the cluster to which applications are submitted.
type Queue struct {
	Name string `codec:"name"`
	// Used is the sum of the allocations charged to the queue.
	Used Resources `codec:"used"`
	RaftIndex
}
