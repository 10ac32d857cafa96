// Package hadoop translates YARN's protocols onto the methods for applications that bring
// their own masters.
//
// Every token is signed with the muster secret that it stands for: an attempt's, or a
// delegation token's. So the front end stores nothing, a token outlives a leader, and it
// ends when its secret does. A node learns only the secrets of attempts that it hosts.
package hadoop

// The ports are the same on every machine, so an address is enough to find either.
const (
	ManagerPort = 8032
	NodePort    = 8041
)

// MetaKey is in the metadata of the nodes that run Hadoop's containers.
const MetaKey = "hadoop"
