package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"PUT /v1/config?cas", byServers, saveExports},
	route{"GET /v1/config/exported-services" + blocking, byServers, listExportsEntries},
	route{"GET /v1/config/exported-services/default" + blocking, byServers, readExportsEntry},
	route{"DELETE /v1/config/exported-services/default?cas", byServers, deleteExports},
	route{"GET /v1/exported-services" + blocking, byServers, listExports},
)

const exportsKind, exportsName = "exported-services", "default"

// exportsView is the one config entry that muster has.
type exportsView struct {
	Kind, Name           string
	Partition, Namespace string `json:",omitempty"`
	Services             []exportView
	Meta                 map[string]string `json:",omitempty"`
	structs.RaftIndex
}

type exportView struct {
	Name      string
	Namespace string `json:",omitempty"`
	Consumers []consumerView
}

type consumerView struct {
	Peer                     string
	Partition, SamenessGroup string `json:",omitempty"`
}

func viewExports(e *structs.ExportedServices) exportsView {
	return exportsView{Kind: exportsKind, Name: exportsName, Meta: e.Meta, RaftIndex: e.RaftIndex, Services: each(e.Services, func(s structs.ExportedService) exportView {
		return exportView{Name: s.Name, Consumers: each(s.Peers, func(peer string) consumerView { return consumerView{Peer: peer} })}
	})}
}

func saveExports(c *call) error {
	var head struct{ Kind string }
	text := c.jsonBody(maxJSONBytes)
	if json.Unmarshal(text, &head) == nil && head.Kind != exportsKind {
		return refusal{structs.Errorf(structs.Invalid, "config entries of the kind %.64q are not served: %s", head.Kind, noConfigEntries), http.StatusNotImplemented}
	}
	body := decodeFrom[exportsView](c, text)
	if c.err = cmp.Or(c.err, structs.Tenancy{Namespace: body.Namespace, Partition: body.Partition}.Validate()); body.Name != exportsName {
		c.refuse("the entry's Name must be %q, not %.64q", exportsName, body.Name)
	}
	return changeExports(c, &structs.ExportedServices{Meta: body.Meta, Services: structs.Each(body.Services, func(s exportView) structs.ExportedService {
		c.err = cmp.Or(c.err, structs.Tenancy{Namespace: s.Namespace}.Validate())
		return structs.ExportedService{Name: s.Name, Peers: structs.Each(s.Consumers, func(consumer consumerView) string {
			if consumer.Partition+consumer.SamenessGroup != "" {
				c.refuse("service %.100q: partitions and sameness groups are not served; name a Peer", s.Name)
			}
			return consumer.Peer
		})}
	})})
}

func deleteExports(c *call) error { return changeExports(c, nil) }

func changeExports(c *call, entry *structs.ExportedServices) error {
	q := &wire.ExportsSaving{Entry: entry}
	if c.has("cas") {
		q.Expect = new(c.number("cas"))
	}
	return write(c, rpc.SaveExports, q)
}

func listExportsEntries(c *call) error {
	return read(c, rpc.ExportsEntry, &structs.None{}, func(e *structs.ExportedServices) []exportsView {
		if e == nil {
			return []exportsView{}
		}
		return []exportsView{viewExports(e)}
	})
}

func readExportsEntry(c *call) error {
	pretty := c.has("pretty")
	return readAs(c, rpc.ExportsEntry, &structs.None{}, func(e *structs.ExportedServices) (*reply, error) {
		if e == nil {
			return textReply(http.StatusNotFound, fmt.Sprintf("Config entry not found for %q / %q", exportsKind, exportsName)), nil
		}
		return jsonReply(viewExports(e), pretty)
	})
}

// exportedServiceView is a service that the entry or its fleet exports.
type exportedServiceView struct {
	Service   string
	Consumers struct{ Peers []string }
}

func listExports(c *call) error {
	return read(c, rpc.Exports, &structs.None{}, func(all []structs.ExportedService) []exportedServiceView {
		return each(all, func(s structs.ExportedService) (v exportedServiceView) {
			v.Service, v.Consumers.Peers = s.Name, s.Peers
			return v
		})
	})
}
