package api

import (
	"context"
	"net/http"
	"time"
)

// ClaimRequest asks for one of a fleet's containers. The zero value takes any that is ready, or fails at once.
type ClaimRequest struct {
	// Key gives a repeated request the same claim, for as long as that stands.
	Key string `json:",omitempty"`
	// Wait is how long a server may take to come free. TTL, if set, replaces the fleet's ClaimTTL.
	Wait Duration `json:",omitempty"`
	TTL  Duration `json:",omitempty"`
	// Selectors are in order of preference.
	Selectors []Selector `json:",omitempty"`
	// Distributed spreads claims over the nodes, rather than fill one after another.
	Distributed bool       `json:",omitempty"`
	Priorities  []Priority `json:",omitempty"`
	// Patch is applied in the same step as the claim. A server that cannot take all of it is passed over.
	Patch Patch `json:",omitzero"`
}

// Selector matches the servers that meet all of its terms.
type Selector struct {
	// Allocated asks to join a server that is claimed already, in place of a ready one.
	Allocated bool                       `json:",omitempty"`
	Labels    map[string]string          `json:",omitempty"`
	Counters  map[string]CounterSelector `json:",omitempty"`
	Lists     map[string]ListSelector    `json:",omitempty"`
}

// CounterSelector bounds a counter's count, and the room that it has left.
type CounterSelector struct{ Count, Available Range }

// ListSelector bounds the room that a list has left, and may name a value that it must have.
type ListSelector struct {
	Contains  string `json:",omitempty"`
	Available Range
}

// Range includes both of its ends. A Max of 0 means none.
type Range struct{ Min, Max int64 }

// Priority orders servers by the room left in a counter or a list, the least first.
type Priority struct {
	Name             string
	List, Descending bool
}

// Patch is a set of changes to a game server's data.
type Patch struct {
	Labels      map[string]string        `json:",omitempty"`
	Annotations map[string]string        `json:",omitempty"`
	Counters    map[string]CounterAction `json:",omitempty"`
	Lists       map[string]ListAction    `json:",omitempty"`
}

// CounterAction changes a counter, in the order of its fields.
type CounterAction struct {
	Capacity *int64 `json:",omitempty"`
	Count    *int64 `json:",omitempty"`
	Add      int64  `json:",omitempty"`
}

// ListAction changes a list, in the order of its fields.
type ListAction struct {
	Clear    bool     `json:",omitempty"`
	Remove   []string `json:",omitempty"`
	Capacity *int64   `json:",omitempty"`
	Add      []string `json:",omitempty"`
}

// GameData describes a game to matchmakers, and a match to its game.
type GameData struct {
	Labels      map[string]string      `json:",omitempty"`
	Annotations map[string]string      `json:",omitempty"`
	Counters    map[string]GameCounter `json:",omitempty"`
	Lists       map[string]GameList    `json:",omitempty"`
}

// GameCounter is how a counter stands.
type GameCounter struct{ Count, Capacity int64 }

// GameList is how a list stands.
type GameList struct {
	Values   []string
	Capacity int64
}

// Claim is a container that is the caller's until the claim is released, expires, or the game ends it.
type Claim struct {
	ClaimID, ID, Fleet, Node string
	// Address is the node's public address, if it has one.
	Address string
	// Ports gives each port's number by its name, or the first of its range.
	Ports map[string]int
	// Until is when its TTL ends the claim.
	Until time.Time `json:",omitzero"`
	GameData
}

// Claim takes one of a fleet's containers. If none is free, the error's Code is Overloaded.
func (c *Client) Claim(ctx context.Context, fleet string, request ClaimRequest) (Claim, error) {
	return put[Claim](ctx, c, "/v1/fleet/"+fleet+"/claim", request)
}

// Release ends a claim, and has its container replaced. It reports whether the claim still stood.
func (c *Client) Release(ctx context.Context, claimID string) (stood bool, err error) {
	stood, _, err = call[bool](ctx, c, request{method: http.MethodDelete, path: "/v1/claim/", name: claimID})
	return stood, err
}
