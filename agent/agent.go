// Package agent wires up the parts that run on every machine, starts them and
// stops them in order.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/agent/config"
	"github.com/muster-cluster/muster/agent/frontend/dns"
	"github.com/muster-cluster/muster/agent/gossip"
	"github.com/muster-cluster/muster/agent/local"
	"github.com/muster-cluster/muster/agent/node/runner"
	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/internal/gctune"
	"github.com/muster-cluster/muster/internal/proc"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/server"
	"github.com/muster-cluster/muster/server/backup"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
)

type agent struct {
	cfg       *config.Config
	log       *slog.Logger
	dir       *datadir.Dir
	listeners *listeners
	pool      *gossip.Pool
	client    *rpc.Client
	// server is nil on a client, and runner on an agent that takes no work.
	server    *server.Server
	runner    *runner.Runner
	local     *local.State
	dns       *dns.Server
	logLevel  slog.LevelVar
	departure *departure
	// keys is nil on an open cluster, where enrolment has no part.
	keys      *keys.Identity
	enrolment *stage
	reloading sync.Mutex
	// defaultToken is acl.tokens.default, which a reload replaces.
	defaultToken atomic.Pointer[string]
}

// Run is an agent's whole life. It returns when ctx ends, the agent has left the
// cluster, or one of its parts has failed.
func Run(ctx context.Context, cfg *config.Config, logTo io.Writer) (err error) {
	// A file that a wrapper left open would reach commands that run as a container's user.
	if err := proc.HideInherited(); err != nil {
		return fmt.Errorf("list the open files: %w", err)
	}
	a := &agent{cfg: cfg, departure: newDeparture()}
	a.startLogging(logTo)
	hangups, release := catchHangups()
	defer release()
	if a.dir, err = datadir.Open(cfg.DataDir, cfg.NodeName); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.dir.Close()) }()
	if err := a.openKeys(); err != nil {
		return err
	}
	if a.listeners, err = listen(cfg, a.log); err != nil {
		return err
	}
	defer a.listeners.close()

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// Each stage needs those before it, so they stop in the opposite order.
	core, work, front := newStage(fail), newStage(fail), newStage(fail)
	a.enrolment = newStage(fail)
	if err = a.startCore(core); err == nil {
		err = a.startLocal(work)
	}
	if err == nil {
		a.startWork(work)
		a.startFrontEnds(front)
		front.start(func(ctx context.Context) error { return a.reloadAt(ctx, hangups) })
		a.log.Info("agent is running", "version", structs.Version, "node", cfg.NodeName, "server", cfg.Server, "work", *cfg.Work, "keyed", cfg.Keyed(),
			"gossip", netip.AddrPortFrom(cfg.Advertise, uint16(cfg.Ports.Gossip)).String(), "http", addressesOf(a.listeners.http))
		a.live(ctx, work)
	}
	return errors.Join(err, work.stop(), front.stop(), a.enrolment.stop(), core.stop())
}

func (a *agent) startCore(core *stage) (err error) {
	self := structs.Member{Name: a.cfg.NodeName, ID: a.dir.NodeID, Address: a.cfg.Advertise.String(), Datacenter: a.cfg.Datacenter}
	if a.cfg.Server {
		self.Server = &structs.ServerInfo{Port: a.cfg.Ports.Server, Version: structs.Version, Format: fsm.FormatVersion, Expect: a.cfg.BootstrapExpect}
	}
	pool := gossip.Config{
		Self: self, Version: structs.Version, Bind: netip.AddrPortFrom(a.cfg.Bind, uint16(a.cfg.Ports.Gossip)),
		PeersFile: a.dir.Path("peers"), Logger: a.log,
	}
	if a.keys != nil {
		pool.Keys = a.keys.Ring()
	}
	if a.pool, err = gossip.New(pool); err != nil {
		return err
	}
	core.start(a.pool.Run)
	if len(a.cfg.Join) > 0 {
		if err := a.pool.JoinAny(a.cfg.Join); err != nil {
			return fmt.Errorf("-join: %w", err)
		}
	}
	core.start(func(ctx context.Context) error { return a.pool.RetryJoin(ctx, a.cfg.RetryJoin, a.cfg.RetryInterval) })

	a.client = rpc.NewClient(a.pool.Servers)
	a.client.UseMembers(a.pool.CountAlive)
	if a.client.Name = a.cfg.NodeName; a.keys != nil {
		a.client.UseKeys(a.keys)
	}
	core.start(func(ctx context.Context) error {
		<-ctx.Done()
		a.client.Close()
		return nil
	})
	if a.cfg.Server {
		err = a.startServer(core)
	}
	if err != nil {
		return err
	}
	core.start(func(ctx context.Context) error {
		a.client.FollowLeaders(ctx, a.pool.Leaders(), a.log)
		return nil
	})
	if a.keys != nil {
		a.startEnrolment(self)
	}
	return nil
}

func (a *agent) startServer(core *stage) (err error) {
	cfg := server.Config{
		NodeID: a.dir.NodeID, Datacenter: a.cfg.Datacenter, Listener: a.listeners.server, Advertise: netip.AddrPortFrom(a.cfg.Advertise, uint16(a.cfg.Ports.Server)),
		Expect: a.cfg.BootstrapExpect, Raft: a.cfg.Raft, Membership: a.pool, Client: a.client, Logger: a.log,
		Keys: a.keys, IsAdminToken: a.adminTokens(), Registries: a.cfg.Registries, Audit: a.cfg.Audit, Scalers: a.cfg.AutoscaleURLs,
	}
	if !a.cfg.InMemory() {
		cfg.Dir = a.dir.Path(raftDir)
	}
	if a.server, err = server.New(cfg); err != nil {
		return err
	}
	gctune.Pace(a.server.Records)
	a.client.UseLocal(cfg.Advertise.String(), a.server.Handlers())
	core.start(a.server.Run)
	prometheus.MustRegister(prometheus.CollectorFunc(a.server.Collect))
	return a.startBackups(core)
}

func (a *agent) startBackups(core *stage) error {
	cfg := a.cfg.Backups
	if cfg.Interval == 0 {
		return nil
	}
	schedule := &backup.Schedule{
		Dir: cmp.Or(cfg.Dir, a.dir.Path("snapshots")), Node: a.cfg.NodeName, Interval: cfg.Interval, Retain: cfg.Retain, Snapshot: a.server.Backup, Logger: a.log,
	}
	if err := schedule.Prepare(); err != nil {
		return err
	}
	core.start(schedule.Run)
	return nil
}

const raftDir = "raft"

// Recover is consensus.Recover for the stopped server whose data directory is given.
func Recover(dataDir string, apply bool) (consensus.Recovery, error) {
	dir, err := datadir.OpenExisting(dataDir)
	if err != nil {
		return consensus.Recovery{}, err
	}
	recovery, err := consensus.Recover(dir.Path(raftDir), dir.NodeID, apply)
	return recovery, errors.Join(err, dir.Close())
}

// stage is a set of parts that stop together.
type stage struct {
	ctx    context.Context
	cancel context.CancelFunc
	parts  errgroup.Group
	// fail is told if a part fails, so that the agent stops.
	fail func(error)
}

func newStage(fail func(error)) *stage {
	s := &stage{fail: fail}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *stage) start(run func(context.Context) error) {
	s.parts.Go(func() error {
		err := run(s.ctx)
		if err != nil {
			s.fail(err)
		}
		return err
	})
}

// stop ends the parts, and returns the first failure among them.
func (s *stage) stop() error {
	s.cancel()
	return s.parts.Wait()
}

const (
	// readyTimeout outlasts an election, so that a load balancer does not drop every agent during one.
	readyTimeout = 2 * time.Second
	inTouchPause = 20 * time.Millisecond
)

// ready says why requests should go to another agent, if they should.
func (a *agent) ready(ctx context.Context) error {
	select {
	case <-a.departure.asked:
		return errors.New("this agent is leaving")
	default:
	}
	if a.server != nil && !a.server.CaughtUp() {
		return errors.New("this server has not caught up with a leader")
	}
	ctx, cancel := context.WithTimeout(rpc.WithCredential(ctx, rpc.Credential{}), readyTimeout)
	defer cancel()
	if _, _, err := rpc.OwnRights.Call(ctx, a.client, &structs.None{}, rpc.Options{}); err != nil {
		return errors.New("this agent cannot reach a leader")
	}
	for a.runner != nil && !a.runner.InTouch() {
		if !rpc.Sleep(ctx, inTouchPause) {
			return errors.New("this node gets no orders from the leader; see its log")
		}
	}
	return nil
}
