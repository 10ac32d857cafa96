package httpapi

import (
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"GET /v1/secrets?prefix" + blocking, byServers, listSecrets},
	route{"PUT /v1/secrets/unseal", byServers, unsealSecrets},
	route{"GET /v1/secret/{name...}", byServers, readSecret},
	route{"PUT /v1/secret/{name...}?version", byServers, putSecret},
	route{"DELETE /v1/secret/{name...}?force", byServers, deleteSecret},
)

func listSecrets(c *call) error {
	return read(c, rpc.Secrets, &wire.SecretQuery{Prefix: c.query.Get("prefix")}, orEmpty)
}

func unsealSecrets(c *call) error {
	return relay(c, rpc.ResealSecrets, decode[wire.Resealing](c), orEmpty)
}

func readSecret(c *call) error {
	c.w.Header().Set("Cache-Control", "no-store")
	return relay(c, rpc.ReadSecret, &structs.Named{Name: c.path("name")}, func(s view.SecretValue) view.SecretValue { return s })
}

func putSecret(c *call) error {
	q := &wire.SecretPut{Name: c.path("name"), Value: c.body(structs.MaxSecretBytes)}
	if c.has("version") {
		q.Expect = new(c.query.Get("version"))
	}
	return write(c, rpc.PutSecret, q)
}

func deleteSecret(c *call) error {
	return write(c, rpc.DeleteSecret, &wire.SecretDeletion{Name: c.path("name"), Force: c.boolean("force")})
}
