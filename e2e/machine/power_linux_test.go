//go:build soak

package machine

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

var powerCuts = flag.Int("power-cuts", 50, "how often to cut the power under load; a migration gets a tenth as many cuts")

// eagerSnapshots keeps a server taking snapshots and cutting its log for much of the time.
const eagerSnapshots = "-raft-snapshot-threshold=32 -raft-snapshot-interval=100ms -raft-trailing-logs=16"

// powerTest is a cluster whose only server is in a machine.
type powerTest struct {
	*ledger
	t       *testing.T
	machine *Machine
	random  *rand.Rand
}

func newPowerTest(t *testing.T, network *Network, keys KeyDir, binary, flags string) *powerTest {
	m := network.Add("server-1", "10.0.0.1")
	Boot(m)
	p := &powerTest{t: t, machine: m, random: rand.New(rand.NewPCG(TestSeed(t), 0))}
	p.ledger = newLedger(install(t, m, keys, binary, "-work=false "+flags))
	Must(t, p.awaitServer())
	return p
}

// awaitServer fails if the server ends instead of leading, as it does on a damaged disk.
func (p *powerTest) awaitServer() (ended error) {
	p.t.Helper()
	EventuallyWithin(p.t, slowLimit, "the server to lead", func() error {
		err := p.agent.Get("/v1/catalog/services?consistent").Err
		if err != nil && p.machine.Run("sleep 0.5; systemctl show --value -p NRestarts muster") != "0\n" {
			ended, err = fmt.Errorf("the server ends:\n%s", p.machine.Run("journalctl -b -t muster -n 5")), nil
		}
		return err
	})
	return ended
}

// cutWithin cuts the power at a random moment, and returns what is amiss after the next boot.
func (p *powerTest) cutWithin(span time.Duration, stopLoad func()) error {
	p.t.Helper()
	time.Sleep(time.Duration(p.random.Int64N(int64(span))))
	p.machine.CutPower()
	stopLoad()
	Boot(p.machine)
	if err := p.awaitServer(); err != nil {
		return err
	}
	return p.audit()
}

// cutUnderLoad has a snapshot in progress about as often as not.
func (p *powerTest) cutUnderLoad() error {
	stop := p.load(p.write, p.write, p.register, p.claim)
	p.awaitMore(3)
	return p.cutWithin(2*time.Second, stop)
}

// cutARestore cuts the power during a restore, or just after it.
func (p *powerTest) cutARestore() error {
	var saved bytes.Buffer
	Must(p.t, p.client.SaveSnapshot(p.t.Context(), &saved))
	restore := func(ctx context.Context) error { return p.client.RestoreSnapshot(ctx, bytes.NewReader(saved.Bytes())) }
	began := time.Now()
	Must(p.t, restore(p.t.Context()))
	takes := time.Since(began)

	Must(p.t, p.agent.Put("/v1/kv/unsaved", "").Err)
	ctx, cancel := context.WithCancel(p.t.Context())
	defer cancel()
	outcome := make(chan error, 1)
	go func() { outcome <- restore(ctx) }()
	if err := p.cutWithin(3*takes+time.Second, cancel); err != nil {
		return err
	}
	acknowledged, undone := <-outcome == nil, p.agent.Get("/v1/kv/unsaved").Status == http.StatusNotFound
	p.t.Logf("a restore of %s: acknowledged %t, in effect %t", takes, acknowledged, undone)
	if acknowledged && !undone {
		return errors.New("an acknowledged restore is lost")
	}
	return p.agent.Request(http.MethodDelete, "/v1/kv/unsaved", "").Err
}

// startGames gives the server a node outside the machine, so that the claimed containers outlast the cuts.
func startGames(t *testing.T, binary string) *powerTest {
	network, keys := NewNetwork(t), Keygen(t)
	p, host := newPowerTest(t, network, keys, binary, eagerSnapshots), network.AddHost("10.0.0.2")
	NewAgent(t, WithPrefix(host.Prefix()...), WithAddress(host.Address), WithKeys(keys), WithFlags("-cpu=100"), Joining(p.agent)).Start()
	p.agent.Muster("apply", WriteWorkload(t, `fleet "game" {
		command        = ["sleep", "36000"]
		memory         = "16MiB"
		shutdown_delay = "0s"
		buffer {
			ready = 4
			max   = 200
		}
	}`))
	return p
}

func TestPowerCutsLoseNothing(t *testing.T) {
	p := startGames(t, MusterBinary)
	for cut := 1; cut <= *powerCuts; cut++ {
		round := p.cutUnderLoad
		if cut%5 == 0 {
			round = p.cutARestore
		}
		Must(t, round())
		t.Logf("after cut %d, the writes, registrations and claims are %v", cut, p.counts())
	}
}

func TestPowerCutsCatchALogThatIsNotSynced(t *testing.T) {
	overlay := Overlay{}
	overlay.Replace(t, "server/consensus/store/bolt.go", "NoSync: noSync", "NoSync: true")
	p := startGames(t, overlay.Build(t))
	for cut := 1; cut <= 10; cut++ {
		if err := p.cutUnderLoad(); err != nil {
			t.Logf("caught at cut %d: %v", cut, err)
			return
		}
	}
	t.Error("ten cuts found nothing")
}

func TestPowerCutsDuringAMigrationLoseNothing(t *testing.T) {
	p := newPowerTest(t, NewNetwork(t), Keygen(t), BuildReleased(t), "")
	stop := p.load(p.write, p.register)
	p.awaitMore(2)
	for range 40 { // so that the migration takes several batches
		Must(t, p.agent.Put("/v1/kv/bulk", strings.Repeat("x", 400<<10)).Err)
	}
	stop()
	p.machine.Run("systemctl stop muster; cp -a /var/lib/muster released")
	p.machine.Upload("/usr/local/bin", MusterBinary)

	// The new log is written under another name, and then takes the old one's.
	const (
		drafting = "compgen -G '/var/lib/muster/raft/*.draft' >/dev/null"
		migrate  = "systemctl stop muster; rm -r /var/lib/muster; cp -a released /var/lib/muster; sync; systemctl start muster\n" +
			"until " + drafting + "; do sleep 0.01; done; echo begun\n"
	)
	await := func(script *Process, word string) time.Time {
		EventuallyWithin(t, slowLimit, "the migration to have "+word, func() error { return Contains(script.Output(), word) })
		return time.Now()
	}
	timed := p.machine.Background(migrate + "while " + drafting + "; do sleep 0.01; done; echo ended")
	began := await(timed, "begun")
	takes := await(timed, "ended").Sub(began) + 100*time.Millisecond
	t.Logf("a migration takes %s", takes)
	for range max(1, *powerCuts/10) {
		await(p.machine.Background(migrate), "begun")
		Must(t, p.cutWithin(takes*3/2, func() {}))
	}
}
