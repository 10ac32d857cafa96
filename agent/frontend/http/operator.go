package httpapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare([]route{
	{"GET /v1/operator/raft/configuration", byServers, raftConfiguration},
	{"DELETE /v1/operator/raft/peer?id&address", byServers, raftRemovePeer},
	{"POST /v1/operator/raft/transfer-leader?id", byServers, raftTransferLeader},
	{"GET /v1/operator/autopilot/health", byServers, autopilotHealth},
	{"GET /v1/status/leader", byServers, statusLeader},
	{"GET /v1/status/peers", byServers, statusPeers},
	{"DELETE /v1/operator/node/{node...}?free-name", byServers, removeNode},
}...)

// raftServerView is a server in the Raft configuration.
type raftServerView struct {
	ID, Node, Address string
	Leader            bool
	ProtocolVersion   string
	Voter             bool
}

func raftConfiguration(c *call) error {
	peers, err := rpc.RaftPeers.Call(c.ctx, c.Client, &structs.None{})
	if err != nil {
		return err
	}
	return answer(c, struct {
		Servers []raftServerView
		Index   uint64
	}{Servers: each(peers, func(s view.ServerHealth) raftServerView {
		return raftServerView{ID: s.ID, Node: s.Name, Address: s.Address, Leader: s.Leader, ProtocolVersion: "3", Voter: s.Voter}
	})})
}

func raftRemovePeer(c *call) error {
	if c.has("id") == c.has("address") {
		return structs.Errorf(structs.Invalid, "Must specify either ?id with the server's ID or name, or ?address with its IP:port")
	}
	_, err := rpc.RemovePeer.Call(c.ctx, c.Client, &structs.Named{Name: cmp.Or(c.query.Get("id"), c.query.Get("address"))})
	return err
}

func raftTransferLeader(c *call) error {
	if _, err := rpc.TransferLeader.Call(c.ctx, c.Client, &structs.Named{Name: c.query.Get("id")}); err != nil {
		return err
	}
	return answer(c, struct{ Success bool }{true})
}

// clusterHealthView is the servers as the leader has just found them.
type clusterHealthView struct {
	Healthy bool
	// FailureTolerance is how many more voters can fail while a quorum remains.
	FailureTolerance int
	Servers          []serverHealthView
}

// serverHealthView is one of those servers.
type serverHealthView struct {
	ID, Name, Address, Version string
	SerfStatus                 structs.MemberStatus
	Leader, Healthy, Voter     bool
	LastContact                structs.Duration
	LastTerm, LastIndex        uint64
}

// autopilotHealth answers 429 for a cluster that is not healthy, as Consul does.
func autopilotHealth(c *call) error {
	health, err := rpc.ClusterHealth.Call(c.ctx, c.Client, &structs.None{})
	if err != nil {
		return err
	}
	healthy := !slices.ContainsFunc(health, func(s view.ServerHealth) bool { return !s.Healthy })
	r, err := jsonReply(clusterHealthView{healthy, health.FailureTolerance(), each(health, func(s view.ServerHealth) serverHealthView {
		return serverHealthView{
			ID: s.ID, Name: s.Name, Address: s.Address, Version: s.Version, SerfStatus: s.Status, Leader: s.Leader, Healthy: s.Healthy,
			Voter: s.Voter, LastContact: s.LastContact, LastTerm: s.LastTerm, LastIndex: s.LastIndex,
		}
	})}, c.has("pretty"))
	if err != nil {
		return err
	}
	if !healthy {
		r.status = http.StatusTooManyRequests
		c.w.Header().Set("X-Muster-Error", string(structs.Unavailable)) // so that the report is not taken for a proxy's refusal
	}
	r.send(c.w)
	return nil
}

func statusLeader(c *call) error {
	status, err := rpc.ServerStatus.Call(c.ctx, c.Client, &structs.None{})
	if err != nil {
		return err
	}
	return answer(c, status.Leader)
}

func statusPeers(c *call) error {
	status, err := rpc.ServerStatus.Call(c.ctx, c.Client, &structs.None{})
	if err != nil {
		return err
	}
	return answer(c, each(status.Peers, func(peer structs.Peer) string { return peer.Address }))
}

func removeNode(c *call) error {
	removal := &wire.NodeRemoval{Node: c.required("node"), FreeName: c.boolean("free-name")}
	if c.refuseBody(); c.err != nil {
		return c.err
	}
	_, err := rpc.RemoveNode.Call(c.ctx, c.Client, removal)
	return err
}

var _ = declare([]route{
	{"GET /v1/snapshot", byServers, saveSnapshot},
	// The right is checked here too, so that a refused caller's body is never read.
	{"PUT /v1/snapshot?revive", func(c *call) error { return c.need(acl.ACL, "", acl.Write) }, restoreSnapshot},
}...)

// restoreTimeout lets the leader read a large snapshot twice: to try it, and to restore it.
const restoreTimeout = 10 * time.Minute

func saveSnapshot(c *call) error {
	began := false
	err := rpc.SaveBackup.Follow(c.ctx, c.Client, &structs.None{}, func(piece wire.BackupPiece) error {
		if !began {
			began = true
			c.w.Header().Set("Content-Type", "application/x-gzip")
			c.w.Header().Set("X-Consul-Index", strconv.FormatUint(piece.Index, 10))
		}
		_, err := c.w.Write(piece.Data)
		return err
	})
	if err != nil && began {
		panic(http.ErrAbortHandler) // so that nobody takes the part for the whole
	}
	return err
}

func restoreSnapshot(c *call) error {
	if c.r.ContentLength > wire.MaxBackupBytes {
		return unreadable(&http.MaxBytesError{Limit: wire.MaxBackupBytes})
	}
	upload, revive := rand.Text(), c.boolean("revive")
	if c.err != nil {
		return c.err
	}
	err := c.upload(upload)
	if err == nil {
		c.ctx = rpc.WithTimeout(c.ctx, restoreTimeout)
		err = write(c, rpc.RestoreBackup, &wire.Restoring{Upload: upload, Revive: revive})
	}
	if err != nil {
		// If this fails too, the pieces are reaped.
		_, _ = rpc.UploadBackup.Call(context.WithoutCancel(c.ctx), c.Client, &wire.BackupPiece{Upload: upload})
	}
	return err
}

func (c *call) upload(name string) error {
	control := http.NewResponseController(c.w)
	for offset := int64(0); ; {
		_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // it fails only on a closed connection, as the read then will
		data, err := io.ReadAll(io.LimitReader(c.r.Body, wire.MaxBackupPieceBytes))
		if err != nil {
			return unreadable(err)
		} else if len(data) == 0 {
			return control.SetReadDeadline(time.Time{})
		}
		if _, err := rpc.UploadBackup.Call(c.ctx, c.Client, &wire.BackupPiece{Upload: name, Offset: offset, Data: data}); err != nil {
			return err
		}
		offset += int64(len(data))
	}
}
