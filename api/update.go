package api

// Amount is a number of containers, such as "2", or a share, such as "25%".
type Amount string

// Strategy is how a fleet replaces its outdated containers.
type Strategy string

// The strategies.
const (
	// Rolling replaces a few at a time.
	Rolling Strategy = "rolling"
	// Canary replaces a few, and rolls on after Promote.
	Canary Strategy = "canary"
	// Recreate starts none until all the old ones have ended.
	Recreate Strategy = "recreate"
	// InPlace gives each new container the node, ports and index of one that has ended.
	InPlace Strategy = "in_place"
)

// Update holds the settings of a fleet's rollouts. Changing them restarts nothing.
type Update struct {
	Strategy Strategy `json:",omitempty"`
	// Surge is how many may run beyond the count, and Unavailable how many of the count may be unready.
	Surge       Amount `json:",omitempty"`
	Unavailable Amount `json:",omitempty"`
	// Canaries, if set, is how many are replaced before Promote.
	Canaries Amount `json:",omitempty"`
	// MinUptime is how long a new container must have run before its readiness counts.
	MinUptime *Duration `json:",omitempty"`
	// Deadline is how long a rollout may wait for a new container before it is rolled back. Zero is for ever.
	Deadline *Duration `json:",omitempty"`
	// Probation is how long after its rollout a revision that keeps failing is rolled back. Nil is ten minutes, and zero never.
	Probation *Duration `json:",omitempty"`
}

// Buffer sizes a fleet by its claims, in place of a count.
type Buffer struct {
	// Ready is how many containers are kept unclaimed: a number, or a share of all.
	Ready Amount
	// Min and Max bound the count, claimed containers included. A Max of zero is no bound.
	Min int `json:",omitempty"`
	Max int `json:",omitempty"`
	// ShrinkAfter is how long a surplus must last before it is removed.
	ShrinkAfter *Duration `json:",omitempty"`
}
