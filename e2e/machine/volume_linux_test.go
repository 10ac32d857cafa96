//go:build soak

package machine

import (
	"cmp"
	"errors"
	"path/filepath"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// The machine is the only server too, so each cut takes the leader with the node.
func TestPowerCutsLoseNoRowOfAVolume(t *testing.T) {
	network, keys := NewNetwork(t), Keygen(t)
	layer, bin := PostgresLayer(t)
	archive, m := ArchiveOf(t, ShellImage(t, layer)), network.Add("node-1", "10.0.0.1")
	Boot(m)
	m.Run("mkdir -p " + filepath.Dir(archive) + "; chmod 755 " + filepath.Dir(archive))
	m.Upload(filepath.Dir(archive), archive)
	a, host := install(t, m, keys, MusterBinary, nodeFlags+" -allow-path "+archive), network.AddHost("10.0.0.2")
	awaitNode(t, a)
	a.Muster("apply", "-detach", WriteWorkload(t, `fleet "db" {
		image          = "file://%s"
		user           = "web"
		env            = { PATH = "/bin:%s" }
		shutdown_delay = "0s"
		%s
		volume "data" { path = "/data" }
		port "pg" {}
		check "up" { tcp = true }
	}`, archive, bin, Script(`[ -e /data/pg/PG_VERSION ] || initdb -D /data/pg -A trust -U me; echo host all all all trust >/data/pg/pg_hba.conf;`+
		`exec postgres -D /data/pg -k /tmp -h $MUSTER_ADDRESS -p $MUSTER_PORT_PG`)))
	await := func(parts ...string) {
		t.Helper()
		EventuallyWithin(t, slowLimit, parts[0], func() error {
			return Contains(a.Try("status", "db").String()+a.Try("volume", "list").String(), parts...)
		})
	}
	await("1 of 1 ready")
	outside := NewAgent(t, WithPrefix(host.Prefix()...), WithAddress(host.Address), WithKeys(keys), WithFlags("-allow-path", archive), Joining(a)).Start()
	in := StartInserter(t, Invocation{Prefix: network.Operator.Prefix(), Binary: bin + "/psql"}, "me", a)
	cut := func(when string, onto string) {
		t.Helper()
		m.CutPower()
		Boot(m)
		awaitNode(t, a)
		EventuallyWithin(t, slowLimit, "the database to be back on "+onto, func() error {
			containers, err := a.Containers("db")
			for _, c := range containers {
				if c.Ready && c.Node == onto {
					_, err := in.Query(c, "select 1")
					return err
				}
			}
			return cmp.Or(err, errors.New(a.Try("status", "db").String()+a.Try("logs", "-tail", "5", "db").String()))
		})
		in.Audit("a cut " + when)
	}
	in.Audit("the start")
	cut("under load", m.Name)

	a.Muster("drain", "-detach", m.Name)
	await("copying to node")
	cut("of the source", outside.Name)
	a.Muster("drain", "-cancel", m.Name)

	// Once the old copy is gone, only what the machine has synced is left.
	a.Muster("drain", "-detach", outside.Name)
	EventuallyWithin(t, slowLimit, "the old copy to go", func() error {
		copies, err := filepath.Glob(outside.DataDir + "/work/volumes/db.*")
		return cmp.Or(err, Equal(copies, nil))
	})
	cut("of the target", m.Name)
}
