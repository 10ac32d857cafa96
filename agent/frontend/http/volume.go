package httpapi

import (
	"cmp"
	"strings"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"GET /v1/volumes?application" + blocking, byServers, listVolumes},
	route{"PUT /v1/volume/{name}/{index}/{volume}?node", byServers, createVolume},
	route{"DELETE /v1/volume/{name...}?force", byServers, deleteVolumes},
	route{"PUT /v1/volume-move/{name...}?node", byServers, moveVolumes},
	route{"DELETE /v1/volume-move/{name...}", byServers, cancelVolumeMove},
	route{"PUT /v1/volume/{name}/{index}/{volume}/transfer/{session}", byServers, transferVolume},
)

func (c *call) volumeName() structs.VolumeName {
	name, err := structs.ParseVolumeName(strings.TrimRight(c.path("name")+"/"+c.path("index")+"/"+c.path("volume"), "/"))
	c.err = cmp.Or(c.err, err)
	return name
}

func listVolumes(c *call) error {
	return read(c, rpc.Volumes, &wire.VolumeQuery{Application: c.query.Get("application")}, orEmpty)
}

func createVolume(c *call) error {
	return write(c, rpc.CreateVolume, &wire.VolumeChange{Name: c.volumeName(), Node: c.query.Get("node")})
}

func deleteVolumes(c *call) error {
	return write(c, rpc.DeleteVolumes, &wire.VolumeChange{Name: c.volumeName(), Force: c.boolean("force")})
}

func moveVolumes(c *call) error {
	return write(c, rpc.MoveVolumes, &wire.VolumeChange{Name: c.volumeName(), Node: c.query.Get("node")})
}

func cancelVolumeMove(c *call) error {
	return write(c, rpc.MoveVolumes, &wire.VolumeChange{Name: c.volumeName(), Cancel: true})
}

func transferVolume(c *call) error {
	step := decode[wire.ExecStep](c)
	step.Volume, step.Session = new(c.volumeName()), c.path("session")
	return relay(c, rpc.TransferVolume, step, func(reply wire.ExecReply) wire.ExecReply { return reply })
}
