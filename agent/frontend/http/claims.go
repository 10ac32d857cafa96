package httpapi

import (
	"bytes"
	"net/http"

	"github.com/muster-cluster/muster/agent/node/sdk"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"PUT /v1/fleet/{name}/claim", byServers, claimContainer},
	route{"DELETE /v1/claim/{id}", byServers, releaseClaim},
	route{sdk.AllocationRoute, byServers, allocateGameServer},
)

// claimView is a container that is the caller's until the claim is released, expires, or the game ends it.
type claimView struct {
	ClaimID, ID, Fleet, Node string
	// Address is the node's public address, if it has one.
	Address string
	// Ports gives each port's number by its name, or the first of its range.
	Ports map[string]int
	// Until is when its TTL ends the claim.
	Until structs.Time `json:",omitempty"`
	structs.GameData
}

func claimContainer(c *call) error {
	body := c.jsonBody(maxJSONBytes)
	if len(bytes.TrimSpace(body)) == 0 {
		body = []byte("{}")
	}
	q := decodeFrom[wire.ClaimRequest](c, body)
	if q.Fleet = c.path("name"); c.err != nil {
		return c.err
	}
	g, err := c.claim(*q)
	if err != nil {
		return err
	}
	view := claimView{
		ClaimID: g.Claim.ID, ID: g.Identity.ID, Fleet: g.Identity.Application, Node: g.Identity.Node, Address: g.Address(),
		Ports: map[string]int{}, Until: g.Claim.Until, GameData: g.GameData,
	}
	for _, port := range g.Ports {
		view.Ports[port.Name] = port.Number
	}
	return answer(c, view)
}

func (c *call) claim(q wire.ClaimRequest) (*structs.GameServer, error) {
	ctx, done := untilStopping(c.ctx)
	defer done()
	return rpc.MakeClaim(ctx, c.Client, q)
}

func releaseClaim(c *call) error { return write(c, rpc.Release, &structs.Named{Name: c.path("id")}) }

// allocateGameServer answers in Agones' form, its errors included.
func allocateGameServer(c *call) error {
	sdk.AllocationHandler(func(_ *http.Request, request structs.GameRequest) (*structs.GameServer, error) {
		return c.claim(wire.ClaimRequest{GameRequest: request})
	}).ServeHTTP(c.w, c.r)
	return nil
}
