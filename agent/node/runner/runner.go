// Package runner makes a node's containers follow the leader's assignments, and
// tells the leader what becomes of them.
//
// It keeps one table of containers, which the leader's stream, the keeper and the
// checks each update. It recovers from any break by starting over: from the
// keeper's records on one side, and with a full report on the other. Only if the leader
// has acknowledged every report does it resume its stream without one.
package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-cluster/muster/agent/node/content"
	"github.com/muster-cluster/muster/agent/node/device"
	"github.com/muster-cluster/muster/agent/node/mesh"
	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/agent/node/volume"
	"github.com/muster-cluster/muster/rpc/keys"

	"github.com/muster-cluster/muster/agent/node/cgroup"

	"github.com/muster-cluster/muster/agent/node/inputs"
	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/registry"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Config is what a runner needs from its agent.
type Config struct {
	Node string
	// Dir holds the keeper's and the containers' files.
	Dir         string
	Fingerprint structs.Fingerprint
	// Ephemeral ends the containers with the agent, and gives them its PATH.
	Ephemeral bool
	// UIDs are given to applications. Without any, containers run as the agent does.
	UIDs sandbox.IDRange
	// SubIDs are the other users of their images.
	SubIDs  sandbox.IDRange
	Network network.Node
	// Bind is where it listens for volumes that move here, and Keys, if set, how it knows their senders.
	Bind netip.Addr
	Keys *keys.Identity
	// Env is added to each container's environment.
	Env map[string]string
	// CDIDirs say what an image needs to use a device.
	CDIDirs []string
	// Runtime is the path of runc or crun, or "" for a node that runs no images.
	Runtime                string
	MinFreeDisk, CacheSize structs.Bytes
	Client                 *rpc.Client
	Logger                 *slog.Logger
	Registries             registry.Settings
	// Adapt, if set, returns the template to run in place of one that only this node can complete.
	Adapt func(t *structs.Template, home string) (*structs.Template, error)
}

// Runner runs the containers of one node.
type Runner struct {
	cfg     Config
	log     *slog.Logger
	store   keeper.Store
	content *content.Store
	// volumes is replaced once, under the lock, when Run has found its directory.
	volumes *volume.Store
	inputs  *inputs.Store
	mesh    *mesh.Controller
	node    *sandbox.Node
	// lifetime ends when Run does.
	lifetime context.Context
	// run names this run of the agent, sequence counts its reports, and acknowledged is the last that the leader has taken.
	run                    string
	sequence, acknowledged uint64
	// follows is the run that the leader had on record, and heard is set once it has taken a report of this one.
	follows string
	heard   bool

	// inTouch is set while the node follows its assignments.
	inTouch atomic.Bool
	// fullReportBytes is where a full report is split.
	fullReportBytes int

	// Each set names the containers that one loop has to look at.
	toReport, toKeeper, toFree worklist
	// toReportSoon names those whose news may wait for that of others.
	toReportSoon worklist
	// helpers are the goroutines of preparations, of checks and of the leader's calls.
	helpers sync.WaitGroup
	output  *outputWatcher
	// ownLogs is shared by the calls of OwnLogs, and ownLogReads counts them.
	ownLogs     sync.RWMutex
	ownLogReads atomic.Int32
	// finished is closed when Run returns.
	finished           chan struct{}
	fingerprintChanged dirty.Signal
	// awaitPorts is replaced in a simulation, whose ports are not this machine's.
	awaitPorts func(context.Context, structs.Identity, *structs.Template) error

	mu         sync.Mutex
	containers map[string]*container
	accounts   accounts
	// totals has the times of all its containers, ended ones too.
	totals   cgroup.Sample
	sessions map[sessionKey]*session
	// launching names the containers whose launch a keeper has yet to answer.
	launching map[string]bool
	// paced holds when each container's report may go, if it was held back.
	paced map[string]time.Time
	// templates are those that the leader may name by their slots.
	templates [wire.TemplateSlots]*structs.Template
	// format is the cluster's, and 0 until this session's stream has said.
	format int
	// cursor is where its stream may resume, or nil if a full report is due.
	cursor *wire.Cursor
	// diskLoweredAt belongs to watchDisk.
	diskLoweredAt time.Time
	// meta, disk, diskOffered and leaving are the parts of the fingerprint that change.
	meta        map[string]string
	diskOffered structs.Bytes
	disk        structs.Refusal
	leaving     bool
	// emptying is set once the leader has listed the containers while knowing that
	// the node is leaving. No other can follow.
	emptying bool
	// settled is raised when a container may have ceased to hold up Leave.
	settled broadcast
}

// New returns a runner that does nothing until Run.
func New(cfg Config) *Runner {
	cgroups := cgroup.Find()
	cfg.Fingerprint.Enforced, cfg.Fingerprint.Unenforced, cfg.Fingerprint.OwnUIDs = cgroups.Enforced, cgroups.Trouble, cfg.UIDs != sandbox.IDRange{}
	cfg.Fingerprint.Allows.Images = cfg.Runtime != "" && cgroups.Usable()
	if err := cfg.Network.Check(); err != nil {
		cfg.Fingerprint.NoPrivateNetworks = err.Error()
	}
	return newRunner(cfg, rand.Text())
}

func newRunner(cfg Config, run string) *Runner {
	cfg.Fingerprint.Features = structs.Features
	return &Runner{
		cfg: cfg, log: cfg.Logger, run: run, meta: cfg.Fingerprint.Meta, containers: map[string]*container{}, paced: map[string]time.Time{}, fullReportBytes: wire.MaxFullReportBytes,
		launching: map[string]bool{}, toReportSoon: newWorklist(), toReport: newWorklist(), toKeeper: newWorklist(), toFree: newWorklist(), awaitPorts: awaitPorts,
		mesh: mesh.New(cfg.Node, cfg.Client, cfg.Logger), volumes: volume.New(volume.Config{}), finished: make(chan struct{}), fingerprintChanged: dirty.NewSignal(), accounts: newAccounts(cfg.UIDs, cfg.SubIDs), sessions: map[sessionKey]*session{},
	}
}

// Run works until ctx ends, and may be called once. It leaves the containers
// running, unless they are ephemeral: then they and the keeper are gone when it returns.
func (r *Runner) Run(ctx context.Context) (err error) {
	defer close(r.finished)
	r.lifetime = ctx
	if r.store, err = keeper.OpenStore(r.cfg.Dir); err != nil {
		return err
	}
	if r.content, err = content.Open(filepath.Join(r.cfg.Dir, "cache"), int64(r.cfg.CacheSize)); err != nil {
		return fmt.Errorf("open the cache of artifacts and images: %w", err)
	}
	r.mu.Lock()
	r.volumes = r.newVolumeStore()
	r.mu.Unlock()
	r.inputs = inputs.New(r.cfg.Node, r.store.Root(), r.cfg.Client)
	defer r.inputs.Wait()
	r.findGPUs(ctx)
	r.node = &sandbox.Node{
		Dir: r.store.Sandbox, Runtime: r.cfg.Runtime, UIDs: r.cfg.UIDs, Env: r.cfg.Env,
		CDIDirs: r.cfg.CDIDirs, HasGPUs: len(r.cfg.Fingerprint.Devices[structs.GPU]) > 0,
	}
	if r.cfg.Ephemeral {
		r.node.Path = os.Getenv("PATH")
	}
	client, err := r.resume(ctx)
	if err != nil {
		if errors.Is(err, ctx.Err()) {
			return nil
		}
		return err
	}
	r.sweepInputs()
	if err := r.store.ClearStaging(); err != nil {
		r.log.Warn("could not remove what was prepared before a restart", "error", err)
	}
	if r.cfg.Fingerprint.Unenforced != "" {
		r.log.Warn("not all limits are enforced", "enforced", r.cfg.Fingerprint.Enforced, "reason", r.cfg.Fingerprint.Unenforced)
	}
	r.tryUserNamespaces()
	r.offerDisk(r.diskCapacity(r.measure(ctx, false)))
	r.checkDisk()
	r.noteStranded()
	r.output = watchOutput(r.log)
	defer func() {
		r.ownLogs.Lock()
		defer r.ownLogs.Unlock()
		r.output.close()
	}()

	var loops sync.WaitGroup
	loops.Go(func() { r.followLeader(ctx) })
	loops.Go(func() { r.complain(ctx) })
	loops.Go(func() { r.freeFiles(ctx) })
	loops.Go(func() { r.watchDisk(ctx) })
	loops.Go(func() { r.volumes.Run(ctx) })
	loops.Go(func() { r.mesh.Run(ctx, r.store.Proxy()) })
	loops.Go(func() { client = r.followKeeper(ctx, client) })
	loops.Wait()
	r.helpers.Wait()
	defer r.sweepInputs()
	return r.detach(context.WithoutCancel(ctx), client)
}

// findGPUs leaves it to the operator, if a flag has named or counted them.
func (r *Runner) findGPUs(ctx context.Context) {
	fp := &r.cfg.Fingerprint
	if _, given := fp.Counted[structs.GPU]; given {
		return
	}
	ids, err := device.FindNVIDIA(ctx)
	if err != nil {
		r.log.Warn("no GPU is offered; mend the driver and restart the agent, or give -device", "error", err)
	} else if len(ids) > 0 {
		counted, devices := map[string]int{structs.GPU: len(ids)}, structs.Devices{structs.GPU: ids}
		maps.Copy(counted, fp.Counted)
		maps.Copy(devices, fp.Devices)
		fp.Counted, fp.Devices = counted, devices
	}
}

// tryUserNamespaces keeps away the images that would only fail here. Nothing short of a trial can tell, since distributions patch their kernels.
func (r *Runner) tryUserNamespaces() {
	if fp := &r.cfg.Fingerprint; fp.Allows.Images && fp.OwnUIDs {
		account := &sandbox.Account{UID: r.cfg.UIDs.Last, GID: r.cfg.UIDs.Last, SubIDs: r.cfg.SubIDs.Last - sandbox.SubIDCount + 1}
		if err := sandbox.TryUserNamespaces(r.cfg.Runtime, account, filepath.Join(r.cfg.Dir, "trial")); err != nil {
			fp.NoUserNamespaces = err.Error()
			r.log.Warn("only images with an -allow-image-user can run here", "reason", err)
		}
	}
}

// Live returns how many containers have not ended, as last seen.
func (r *Runner) Live() (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.containers {
		if !c.Ended() {
			n++
		}
	}
	return n
}

// InTouch reports whether the node is following the leader's assignments.
func (r *Runner) InTouch() bool { return r.inTouch.Load() }

// SetMeta changes the metadata by which work is placed on the node. The caller must not change it afterwards.
func (r *Runner) SetMeta(meta map[string]string) {
	r.mu.Lock()
	r.meta = meta
	r.mu.Unlock()
	r.fingerprintChanged.Raise()
}

// Leave has the leader drain the node, and returns once it knows that every container
// has ended. If ctx ends first, the node still drains, and takes no work until a new runner runs.
func (r *Runner) Leave(ctx context.Context) error {
	r.mu.Lock()
	r.leaving = true
	r.mu.Unlock()
	r.fingerprintChanged.Raise()
	for {
		r.mu.Lock()
		empty, settled := r.empty(), r.settled.next()
		r.mu.Unlock()
		if empty {
			return nil
		}
		select {
		case <-settled:
		case <-r.finished:
			return fmt.Errorf("node %q stopped before the leader saw it empty; %d containers are live", r.cfg.Node, r.Live())
		case <-ctx.Done():
			return fmt.Errorf("the leader has not yet seen node %q empty; %d containers are live: %w", r.cfg.Node, r.Live(), ctx.Err())
		}
	}
}

func (r *Runner) empty() bool {
	for _, c := range r.containers {
		if !c.exitReported {
			return false
		}
	}
	return r.emptying
}

// worklist holds the IDs that a loop has yet to look at.
type worklist struct {
	*dirty.Set
	filled dirty.Signal
}

func newWorklist() worklist {
	filled := dirty.NewSignal()
	return worklist{dirty.NewSet(filled), filled}
}

// broadcast wakes all who wait. Its owner's lock guards it.
type broadcast struct{ waiting chan struct{} }

// next returns a channel that is closed by the next raise.
func (b *broadcast) next() <-chan struct{} {
	if b.waiting == nil {
		b.waiting = make(chan struct{})
	}
	return b.waiting
}

func (b *broadcast) raise() {
	if b.waiting != nil {
		close(b.waiting)
		b.waiting = nil
	}
}
