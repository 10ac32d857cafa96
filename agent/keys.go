package agent

import (
	"context"
	"slices"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/structs"
)

// departTimeout bounds the wait for a leader when an agent leaves.
const departTimeout = 3 * time.Second

// openKeys gives a keyed agent its identity.
func (a *agent) openKeys() error {
	if !a.cfg.Keyed() {
		return nil
	}
	ring, err := a.readKeyFile()
	if err != nil {
		return err
	}
	own, err := keys.LoadOwnKey(a.dir.Path("identity.pem"))
	if err != nil {
		return err
	}
	a.keys = keys.NewIdentity(ring, keys.Self{Name: a.cfg.NodeName, Key: own, Domain: a.cfg.Domain, Addresses: a.cfg.OwnAddresses()})
	return nil
}

func (a *agent) readKeyFile() (*keys.Ring, error) {
	ring, err := keys.Load(a.cfg.KeyFile)
	switch {
	case err != nil:
		return nil, structs.Errorf(structs.Invalid, "-key-file %v", err)
	case a.cfg.Server && !ring.IsServer():
		return nil, structs.Errorf(structs.Invalid, "-key-file %s is a node's key; a server needs server.key", a.cfg.KeyFile)
	case !a.cfg.Server && ring.IsServer():
		a.log.Warn("this machine holds server.key, which owns the cluster, and needs only node.key", "file", a.cfg.KeyFile)
		return ring.ForNodes(), nil
	}
	return ring, nil
}

// adminTokens returns the test for admin.token, or nil on an open agent. Only a server's can say yes.
func (a *agent) adminTokens() func(secret string) bool {
	if a.keys == nil {
		return nil
	}
	return func(secret string) bool { return a.keys.Ring().IsAdminToken(secret) }
}

// startEnrolment keeps the agent enrolled, and stops it if the cluster refuses it.
func (a *agent) startEnrolment(self structs.Member) {
	run := a.client.Enrolment(self, a.log)
	a.enrolment.start(func(ctx context.Context) error {
		err := run(ctx)
		if structs.CodeOf(err) == structs.Denied {
			_ = a.pool.Leave() // the refusal is the error to report
		}
		return err
	})
}

// leavePool tells the leader first, since with keys it does not take gossip's word.
func (a *agent) leavePool() error {
	// An enrolment that was opened again would take the departure back.
	if a.keys != nil && a.enrolment.stop() == nil {
		ctx, cancel := context.WithTimeout(context.Background(), departTimeout)
		defer cancel()
		if _, err := rpc.Depart.Call(ctx, a.client, &structs.Named{Name: a.cfg.NodeName}); err != nil {
			a.log.Warn("could not tell the leader of leaving, so it will count this node as failed", "error", err)
		}
	}
	return a.pool.Leave()
}

// changedKeys reads and checks the key file as it is now. It returns nil if that holds the keys in use.
func (a *agent) changedKeys(ctx context.Context) (*keys.Ring, error) {
	if a.keys == nil {
		return nil, nil
	}
	ring, err := a.readKeyFile()
	if err != nil || slices.Equal(ring.IDs(), a.keys.Ring().IDs()) {
		return nil, err
	}
	return ring, a.pool.CheckKeys(ctx, ring)
}

func (a *agent) useKeys(ring *keys.Ring) error {
	a.keys.Use(ring)
	a.log.Info("using new keys", "generations", ring.IDs())
	return a.pool.UseKeys(ring)
}
