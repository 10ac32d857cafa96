// Package proxy is the process that carries a node's mesh traffic, and the link by which others tell it what to do.
//
// It knows nothing of the cluster. Keepers give it their containers' networks, and the agent the certificates, intentions and
// targets that those need. It keeps all that in memory, works on with it when either goes, and exits once it has no container.
//
// A proxy of another build hands its entries and its listeners to the agent's, and stays for the connections that it has.
// So a field may be added to the messages here, but none may change its meaning.
//
// The program that uses a Link must pass the arguments that follow Command to Main.
package proxy

import (
	"os"

	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Command is the first argument of a proxy process.
const Command = "mesh-proxy"

// Home is where a node's proxy has its socket, and the build that is asking.
type Home struct{ Dir, Build string }

// Kind is a kind of entry.
type Kind string

// The kinds. A container's entry is named by its ID, the roots by nothing, and the others by a service.
const (
	ContainerKind  Kind = "container"
	RootsKind      Kind = "roots"
	LeafKind       Kind = "leaf"
	IntentionsKind Kind = "intentions"
	TargetsKind    Kind = "targets"
)

// Key names an entry.
type Key struct {
	Kind Kind   `codec:"kind"`
	Name string `codec:"name,omitempty"`
}

// Entry is one thing that a proxy knows. It has the field of its kind.
type Entry struct {
	Key        Key                  `codec:"key"`
	Network    *network.Spec        `codec:"network,omitempty"`
	Trust      wire.Trust           `codec:"trust,omitempty"`
	Leaf       *wire.Leaf           `codec:"leaf,omitempty"`
	Intentions []*structs.Intention `codec:"intentions,omitempty"`
	Targets    wire.Targets         `codec:"targets,omitempty"`
	// files go beside the message: a container's namespace, and in a handover its listeners too.
	files []*os.File
}

// Needs lists the entries without which a container's connections cannot be made.
func Needs(m network.Mesh) []Key {
	keys := []Key{{Kind: RootsKind}, {LeafKind, m.Service}}
	if len(m.Ports) > 0 {
		keys = append(keys, Key{IntentionsKind, m.Service})
	}
	for _, u := range m.Upstreams {
		for _, service := range u.Services() {
			keys = append(keys, Key{TargetsKind, service})
		}
	}
	return keys
}

// request has at most one field set. Without any, it only shows that the proxy is there.
type request struct {
	Set      *Entry `codec:"set,omitempty"`
	Remove   *Key   `codec:"remove,omitempty"`
	Stats    bool   `codec:"stats,omitempty"`
	HandOver bool   `codec:"hand_over,omitempty"`
}

type reply struct {
	Build string `codec:"build"`
	Error string `codec:"error,omitempty"`
	Stats *Stats `codec:"stats,omitempty"`
}

// Stats is what has happened since they were last asked for.
type Stats struct {
	Traffic  []Traffic          `codec:"traffic,omitempty"`
	Failures []wire.MeshFailure `codec:"failures,omitempty"`
}

// Route is a pair of services, as one end's proxy sees it.
type Route struct {
	Source      string `codec:"source"`
	Destination string `codec:"destination"`
	Inbound     bool   `codec:"inbound,omitempty"`
}

// Traffic counts connections by how they began, and their bytes to and from the destination.
type Traffic struct {
	Route     Route `codec:"route"`
	Connected int64 `codec:"connected,omitempty"`
	Denied    int64 `codec:"denied,omitempty"`
	Failed    int64 `codec:"failed,omitempty"`
	Sent      int64 `codec:"sent,omitempty"`
	Received  int64 `codec:"received,omitempty"`
}

// MaxRoutes bounds the pairs of services that are counted apart. The rest count as from and to Others.
const (
	MaxRoutes = 2048
	Others    = "(others)"
)
