package terraform

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

func peeringTokenKind() *kind {
	return peeringKindWith("peering_token", "The side of a [peering](peering.md) that the other cluster calls. Destroying it ends the peering.", generatePeeringToken,
		field{name: "meta", of: textMap, fixed: true},
		field{name: "server_external_addresses", of: textList, role: option, fixed: true, about: "Where the peer reaches the servers' port, if not at their own addresses"},
		field{name: "token", of: cty.String, role: output, sensitive: true, about: "For the other cluster's `muster_peering`. It works once"})
}

func peeringKind() *kind {
	return peeringKindWith("peering", "The side of a [peering](peering.md) that uses the token. Destroying it ends the peering.", establishPeering,
		field{name: "meta", of: textMap},
		field{name: "token", of: cty.String, role: option, required: true, sensitive: true, fixed: true, about: "That of the other cluster's `muster_peering_token`"})
}

// peeringKindWith takes the call that makes one side, which returns the token if it has made one.
func peeringKindWith(name, about string, create func(context.Context, *api.Client, object) (object, error), own ...field) *kind {
	return &kind{
		name: name, about: about, identify: identifyBy("name"), normalize: normalizePeering, read: readPeering,
		write: func(ctx context.Context, client *api.Client, plan object, at revision) (*stored, error) {
			before, err := readPeering(ctx, client, plan)
			if err = cmp.Or(err, checkRevision("peering "+plan.text("name"), at[""], cmp.Or(before, &stored{}).revision[""])); err != nil {
				return nil, err
			}
			made, err := create(ctx, client, plan)
			if err != nil {
				return nil, err
			}
			now, err := readPeering(ctx, client, made)
			if now == nil {
				err = cmp.Or(err, errors.New("somebody has deleted the peering meanwhile"))
			}
			return now, err
		},
		remove: func(ctx context.Context, client *api.Client, state object) error {
			return ignoreMissing(client.DeletePeering(ctx, state.text("name")))
		},
		fields: slices.Concat(fields{
			{name: "name", of: cty.String, required: true, fixed: true, about: "What this cluster calls the other"},
		}, own, fields{
			idField("The name"),
			{name: "state", of: cty.String, role: output, about: "Such as `ACTIVE`, as of the last refresh"},
			{name: "datacenter", of: cty.String, role: output, about: "The peer's"},
			{name: "lag", of: cty.String, role: output, about: "How far the peer is behind, such as `\"80ms\"`"},
		}),
	}
}

func normalizePeering(o object) (_ object, err error) {
	if o["name"].IsKnown() {
		err = at("name", structs.ValidatePeerName(o.text("name")))
	}
	return object{"name": o["name"], "meta": o["meta"]}.withoutEmpty(), err
}

// readPeering keeps the state's token, which the cluster does not. One that the other side has deleted must be made again.
func readPeering(ctx context.Context, client *api.Client, state object) (*stored, error) {
	p, err := client.Peering(ctx, state.text("name"))
	if err != nil || p.State == api.PeeringTerminated {
		return nil, ignoreMissing(err)
	}
	return storedAt(p.CreateIndex, object{"name": cty.StringVal(p.Name), "meta": pairs(p.Meta)}.withoutEmpty().with(object{
		"id": cty.StringVal(p.Name), "token": state["token"], "state": cty.StringVal(string(p.State)), "datacenter": cty.StringVal(p.Remote.Datacenter),
		"lag": cty.StringVal(time.Duration(p.StreamStatus.Lag).Round(time.Millisecond).String()),
	})), nil
}

func generatePeeringToken(ctx context.Context, client *api.Client, plan object) (object, error) {
	token, err := client.GeneratePeeringToken(ctx, api.PeeringRequest{PeerName: plan.text("name"), Meta: plan.pairs("meta"), ServerExternalAddresses: plan.texts("server_external_addresses")})
	return plan.with(object{"token": cty.StringVal(token)}), err
}

func establishPeering(ctx context.Context, client *api.Client, plan object) (object, error) {
	meta := map[string]string{} // nil would keep what there is
	maps.Copy(meta, plan.pairs("meta"))
	return plan, client.EstablishPeering(ctx, api.PeeringRequest{PeerName: plan.text("name"), Meta: meta, PeeringToken: plan.text("token")})
}
