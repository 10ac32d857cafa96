package httpapi

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"POST /v1/peering/token", byServers, generateToken},
	route{"POST /v1/peering/establish", byServers, establishPeering},
	route{"GET /v1/peering/{name}" + blocking, byServers, readPeering},
	route{"DELETE /v1/peering/{name}", byServers, deletePeering},
	route{"GET /v1/peerings" + blocking, byServers, listPeerings},
)

// peeringBody has what both requests take.
type peeringBody struct {
	PeerName, Partition string
	Meta                map[string]string
}

func (c *call) peeringRequest(body peeringBody) *wire.PeeringRequest {
	if c.err = cmp.Or(c.err, structs.Tenancy{Partition: body.Partition}.Validate()); body.PeerName == "" {
		c.refuse("PeerName is required in the payload: it is the name by which this cluster is to know the other")
	}
	return &wire.PeeringRequest{Name: body.PeerName, Meta: body.Meta}
}

func generateToken(c *call) error {
	body := decode[struct {
		peeringBody
		ServerExternalAddresses []string
	}](c)
	q := c.peeringRequest(body.peeringBody)
	if q.ExternalAddresses = body.ServerExternalAddresses; c.err != nil {
		return c.err
	}
	token, err := rpc.GenerateToken.Call(c.ctx, c.Client, q)
	if err != nil {
		return err
	}
	return answer(c, struct{ PeeringToken string }{token})
}

func establishPeering(c *call) error {
	body := decode[struct {
		peeringBody
		PeeringToken string
	}](c)
	q := c.peeringRequest(body.peeringBody)
	q.Token, c.ctx = body.PeeringToken, rpc.WithTimeout(c.ctx, wire.EstablishTimeout)
	return relay(c, rpc.Establish, q, func(none structs.None) structs.None { return none })
}

func listPeerings(c *call) error {
	return readAfresh(c, rpc.Peerings, &structs.Named{}, func(all []view.Peering, _ rpc.Meta) (*reply, error) { return listReply(orEmpty(all), c.has("pretty")) })
}

func readPeering(c *call) error {
	return readAfresh(c, rpc.Peerings, &structs.Named{Name: c.path("name")}, func(found []view.Peering, _ rpc.Meta) (*reply, error) {
		if len(found) == 0 {
			return textReply(http.StatusNotFound, structs.NoSuchPeering(c.path("name")).Error()), nil
		}
		return jsonReply(found[0], c.has("pretty"))
	})
}

func deletePeering(c *call) error {
	return write(c, rpc.DeletePeering, &structs.Named{Name: c.path("name")})
}

// peer returns the one whose exports a read of the catalog is for, by ?peer or ?dc, or "".
func (c *call) peer() string {
	peer, datacenter := c.query.Get("peer"), c.query.Get("dc")
	if peer != "" {
		c.err = cmp.Or(c.err, structs.ValidatePeerName(peer))
	}
	if c.err != nil || c.isOwnDatacenter(datacenter) {
		return peer
	} else if peer != "" {
		c.refuse("?dc and ?peer each say where to read; give one")
		return ""
	}
	peers, _, err := rpc.PeerDatacenters.Call(c.ctx, c.Client, &structs.None{}, rpc.Options{Consistency: c.consistency()})
	if c.err = cmp.Or(c.err, err); err == nil {
		if peer, err = peers.Find(datacenter); err != nil { // it has Consul's status
			c.err = cmp.Or(c.err, structs.Errorf(structs.Unavailable, "%v", err))
		}
	}
	c.query.Set("peer", peer) // for the cache's key
	c.query.Del("dc")
	return peer
}

func (c *call) isOwnDatacenter(name string) bool {
	return name == "" || structs.Fold(name) == c.Agent.Datacenter
}

// catalogDatacenters answers without the servers too, with this cluster's alone.
func catalogDatacenters(c *call) error {
	ctx, cancel := context.WithTimeout(c.ctx, cachedTimeout)
	defer cancel()
	peers, _, _ := rpc.PeerDatacenters.Call(ctx, c.Client, &structs.None{}, rpc.Options{Consistency: rpc.Stale})
	others := slices.DeleteFunc(slices.Compact(slices.Sorted(maps.Values(peers))), c.isOwnDatacenter)
	return answer(c, append([]string{c.Agent.Datacenter}, others...))
}
