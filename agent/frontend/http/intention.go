package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/agent/cache"

	"github.com/muster-cluster/muster/internal/spiffe"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"GET /v1/connect/intentions?filter" + blocking, byServers, listIntentions},
	route{"POST /v1/connect/intentions", byServers, refusingWith500(createIntention)},
	route{"GET /v1/connect/intentions/match?by&name" + blocking, byServers, matchIntentions},
	route{"GET /v1/connect/intentions/check?source&destination&source-type", byServers, checkIntention},
	route{"GET /v1/connect/intentions/exact?source&destination" + blocking, byServers, readIntention},
	route{"PUT /v1/connect/intentions/exact?source&destination&cas", byServers, updateIntention},
	route{"DELETE /v1/connect/intentions/exact?source&destination", byServers, deleteIntention},
	route{"GET /v1/connect/intentions/{id}" + blocking, byServers, readIntention},
	route{"PUT /v1/connect/intentions/{id}", byServers, updateIntention},
	route{"DELETE /v1/connect/intentions/{id}", byServers, deleteIntention},
	route{"POST /v1/agent/connect/authorize", byServers, authorizeConnection},
)

// intentionView says whether one service may connect to another through the mesh.
type intentionView struct {
	ID          string `json:",omitempty"`
	Description string `json:",omitempty"`
	// SourceName and DestinationName are services, or "*" for all.
	SourceName, DestinationName string
	// SourcePeer is set if the source is a service of that peer.
	SourcePeer              string `json:",omitempty"`
	SourceNS, DestinationNS string
	SourceType              string
	Action                  structs.IntentionAction
	Meta                    map[string]string `json:",omitempty"`
	// Precedence says which of those that match decides: the highest.
	Precedence int
	// Declared is set if it follows from the allow of the fleet that is its destination.
	Declared             bool `json:",omitempty"`
	CreatedAt, UpdatedAt structs.Time
	structs.RaftIndex
}

func viewIntention(i *structs.Intention) intentionView {
	peer, source := structs.SplitPeer(i.Source)
	return intentionView{
		ID: i.ID, Description: i.Description, SourcePeer: peer, SourceName: source, DestinationName: i.Destination, SourceNS: "default", DestinationNS: "default", SourceType: "consul",
		Action: i.Action, Meta: i.Meta, Precedence: i.Precedence(), Declared: i.Declared, CreatedAt: i.CreatedAt, UpdatedAt: i.UpdatedAt, RaftIndex: i.RaftIndex,
	}
}

// intentionBody has what Consul's clients may send too.
type intentionBody struct {
	intentionView
	SourcePartition, DestinationPartition, SourceSamenessGroup string
	Permissions                                                []json.RawMessage
	// These are what Consul gives and ignores.
	CreatedAt, UpdatedAt, Hash, DefaultAddr, DefaultPort json.RawMessage
}

func (c *call) intention() structs.Intention {
	body := decode[intentionBody](c)
	c.err = cmp.Or(c.err, structs.Tenancy{Namespace: body.SourceNS, Partition: body.SourcePartition}.Validate(),
		structs.Tenancy{Namespace: body.DestinationNS, Partition: body.DestinationPartition}.Validate())
	if len(body.Permissions) > 0 || body.SourceSamenessGroup != "" {
		c.refuse("Permissions and SourceSamenessGroup are not served: muster's mesh carries TCP; give an Action")
	} else if body.SourceType != "" && body.SourceType != "consul" {
		c.refuse(`SourceType must be "consul"`)
	}
	if body.SourcePeer != "" {
		body.SourceName = structs.ServiceOfPeer(body.SourcePeer, cmp.Or(body.SourceName, c.query.Get("source")))
	}
	return structs.Intention{Source: body.SourceName, Destination: body.DestinationName, Action: body.Action, Description: body.Description, Meta: body.Meta}
}

// serviceName takes "[[PARTITION/]NAMESPACE/]NAME", and "peer:PEER/[NAMESPACE/]NAME".
func (c *call) serviceName(parameter, text string) string {
	if peer, service := structs.SplitPeer(text); peer != "" {
		return structs.ServiceOfPeer(peer, strings.TrimPrefix(service, "default/"))
	}
	parts := append([]string{"", ""}, strings.SplitN(text, "/", 3)...)
	parts = parts[len(parts)-3:]
	if c.err = cmp.Or(c.err, structs.Tenancy{Partition: parts[0], Namespace: parts[1]}.Validate()); parts[2] == "" {
		c.refuse("required query parameter '%s' not set", parameter)
	}
	return parts[2]
}

func (c *call) intentionName() *wire.IntentionName {
	if id := c.path("id"); id != "" {
		return &wire.IntentionName{ID: id}
	}
	return &wire.IntentionName{Source: c.serviceName("source", c.query.Get("source")), Destination: c.serviceName("destination", c.query.Get("destination"))}
}

func listIntentions(c *call) error {
	return readList(c, rpc.Intentions, &wire.IntentionQuery{}, viewIntention, nil)
}

func readIntention(c *call) error {
	pretty, name := c.has("pretty"), c.intentionName()
	return readAs(c, rpc.Intention, name, func(i *structs.Intention) (*reply, error) {
		if i == nil {
			return textReply(http.StatusNotFound, wire.NoSuchIntention(*name).Error()), nil
		}
		return jsonReply(viewIntention(i), pretty)
	})
}

func saveIntention(c *call, q *wire.IntentionSaving, shape func(*structs.Intention) (*reply, error)) error {
	if c.err != nil {
		return c.err
	}
	saved, err := rpc.SaveIntention.Call(c.ctx, c.Client, q)
	if err != nil {
		return err
	}
	r, err := shape(saved)
	if err == nil {
		c.send(r)
	}
	return err
}

func createIntention(c *call) error {
	return saveIntention(c, &wire.IntentionSaving{Intention: c.intention(), Expect: new(uint64)}, func(i *structs.Intention) (*reply, error) {
		return jsonReply(struct{ ID string }{i.ID}, c.has("pretty"))
	})
}

func updateIntention(c *call) error {
	q, name := &wire.IntentionSaving{Intention: c.intention()}, c.intentionName()
	if q.Intention.ID, q.ByID = name.ID, name.ID != ""; !q.ByID {
		if peer, service := structs.SplitPeer(q.Intention.Source); peer != "" && service == name.Source {
			name.Source = q.Intention.Source // Consul's client puts the peer only in the body
		}
		if i := q.Intention; !strings.EqualFold(cmp.Or(i.Source, name.Source), name.Source) || !strings.EqualFold(cmp.Or(i.Destination, name.Destination), name.Destination) {
			c.refuse("the body names other services than ?source and ?destination; leave them out of it")
		}
		q.Intention.Source, q.Intention.Destination = name.Source, name.Destination
	}
	if c.has("cas") {
		q.Expect = new(c.number("cas"))
	}
	return saveIntention(c, q, func(i *structs.Intention) (*reply, error) {
		if q.ByID {
			return jsonReply(struct{ ID string }{i.ID}, c.has("pretty"))
		}
		return jsonReply(true, c.has("pretty"))
	})
}

func deleteIntention(c *call) error { return write(c, rpc.DeleteIntention, c.intentionName()) }

func matchIntentions(c *call) error {
	asked, by := c.query["name"], c.oneOf("by", "source", "destination")
	if by == "" || len(asked) == 0 {
		c.refuse("required query parameters 'by' and 'name' not set")
	}
	names := structs.Each(asked, func(text string) string { return structs.Fold(c.serviceName("name", text)) })
	q, side := &wire.IntentionQuery{Sources: names}, func(i *structs.Intention) string { return i.Source }
	if by == "destination" {
		q, side = &wire.IntentionQuery{Destinations: names}, func(i *structs.Intention) string { return i.Destination }
	}
	return read(c, rpc.Intentions, q, func(all []*structs.Intention) map[string][]intentionView {
		matches := map[string][]intentionView{}
		for n, name := range names {
			matches[asked[n]] = each(slices.DeleteFunc(slices.Clone(all), func(i *structs.Intention) bool { return !structs.Covers(side(i), name) }), viewIntention)
		}
		return matches
	})
}

// rulingView has Consul's Allowed, and the reason.
type rulingView struct {
	Allowed bool
	Reason  string
}

func checkIntention(c *call) error {
	name := c.intentionName()
	c.oneOf("source-type", "consul")
	return read(c, rpc.Authorize, &wire.Connection{Source: name.Source, Destination: name.Destination}, func(a wire.Authorization) rulingView {
		return rulingView{a.Authorized, a.Reason}
	})
}

// authorizeConnection is asked for each connection, so it gives the last answer while the servers are silent.
func authorizeConnection(c *call) error {
	body := decode[struct{ Target, ClientCertURI, ClientCertSerial string }](c)
	id, err := spiffe.Parse(body.ClientCertURI)
	if body.Target == "" {
		c.refuse("Target service must be specified")
	} else if err != nil {
		c.refuse("ClientCertURI not a valid Connect identifier: %v", err)
	}
	if c.err != nil {
		return c.err
	}
	q := &wire.Connection{Source: id.Service, Destination: body.Target, TrustDomain: cmp.Or(id.TrustDomain, "(none)")}
	query := cache.NewQuery(fmt.Sprintf("authorize %q", *q), c.Client, rpc.Authorize, q, func(a wire.Authorization) (*reply, error) { return jsonReply(a, false) })
	shared, err := c.replies.GetOrHeld(c.ctx, query, rpc.Default, cachedTimeout)
	if err == nil {
		c.send(shared.Value)
	}
	return err
}
