package peering

import "time"

// The tests have no claim on its way to a peer, so they need not wait between sweeps.
func init() { sweepInterval = 20 * time.Millisecond }
