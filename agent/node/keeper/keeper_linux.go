package keeper

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/agent/node/proxy"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/agent/node/logs"
	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/agent/node/sdk"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/internal/proc"
	"github.com/muster-cluster/muster/structs"
)

// keeper is one event loop, however many containers there are. Only run's goroutine touches it.
type keeper struct {
	store     Store
	ephemeral bool
	bootID    string
	log       *slog.Logger
	// cgroups is where the containers' go, under a family name that no other keeper has.
	cgroups cgroup.Parent
	family  string
	// vacated is the last of them to have been removed, until removeFamily.
	vacated        cgroup.Group
	networks       *network.Host
	proxy          *proxy.Link
	warnedOfOutput sync.Once
	// tasks is how timers and the listener get work done in the loop.
	tasks      chan func()
	childEnded chan os.Signal
	dismissed  chan os.Signal
	// sdk is nil until a container needs an endpoint. changedGames names the games whose news the agent lacks.
	sdk          *sdk.Server
	changedGames *dirty.Set
	someChanged  dirty.Signal

	// agent is nil while there is none.
	agent *link[request, Update]
	// greeted is false until the agent has had the list that later news builds on.
	greeted bool
	// closing is set once it ends all its containers, and starts no further task.
	closing bool
	// live has the tasks too, by TaskID.
	live map[string]*container
	// Invariant: each pid here is a child that has not been reaped, so no other
	// process or group can have the number. reap keeps it; signal relies on it.
	children map[int]*container
}

// container is a live container.
type container struct {
	Record
	// group is nil unless it has tasks. parent is set if it is one, and so is task unless it is an orphan.
	group  *group
	parent *container
	task   *TaskLaunch
	// game is nil unless it is a game server, or has been offered a claim.
	game *game
	// output is nil if it has no pipes.
	output *logs.Collector
	// stdin, if it has an input, keeps that from ending.
	stdin *os.File
	// network is nil if it is on the machine's.
	network *network.Network
	// pidfd is set for an orphan, if the kernel has them.
	pidfd *os.File
	// steps are those of its stop orders, and terminated is set once they have sent its stop signal.
	steps      []*time.Timer
	terminated bool
	// launched yields the outcome of launcher, and is nil once that is in failure.
	launcher *sandbox.Launcher
	launched <-chan launchOutcome
	failure  *structs.Exit
	// isPlain is set if this keeper has started it, without an image.
	isPlain bool
	// accountsSeen is what its lists of users were copied from. Once it runs, only monitor touches it.
	accountsSeen sandbox.AccountsVersion
	// hint is a likely cause of a failure at its start.
	hint string
	// gone is set once its first process has ended, whose number may then be another's.
	gone bool
	// killedFor explains a SIGKILL that the keeper sent.
	killedFor string
	// survivedKills counts the kernel's kills for memory that it has outlived because it was held.
	survivedKills uint64
	meter         meter
}

func newKeeper(store Store, ephemeral bool) (*keeper, error) {
	bootID, err := proc.BootID()
	if err != nil {
		return nil, err
	}
	// A container's descendants then pass to the keeper, and not to an init that may never reap them.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("become a subreaper: %w", err)
	}
	k := &keeper{
		store: store, ephemeral: ephemeral, bootID: bootID, log: slog.New(slog.NewTextHandler(os.Stderr, nil)),
		tasks: make(chan func()), childEnded: make(chan os.Signal, 1), dismissed: make(chan os.Signal, 1),
		cgroups: cgroup.Find(), family: "muster-" + shortHash(store.dir+store.build),
		live: map[string]*container{}, children: map[int]*container{}, someChanged: dirty.NewSignal(),
	}
	k.changedGames, k.networks = dirty.NewSet(k.someChanged), network.NewHost("muster-"+shortHash(store.dir), k.log)
	k.proxy = proxy.NewLink(store.Proxy(), k.log, nil)
	signal.Notify(k.childEnded, unix.SIGCHLD)
	// These are caught and not ignored, since containers would inherit the latter.
	signal.Notify(k.dismissed, unix.SIGHUP, unix.SIGINT, unix.SIGTERM)
	return k, nil
}

func (k *keeper) run() error {
	k.monitor()
	defer k.removeFamily()
	for k.agent != nil || len(k.live) > 0 && !k.ephemeral {
		var (
			requests <-chan request
			emptied  <-chan struct{}
		)
		if k.agent != nil {
			requests, emptied = k.agent.received, k.agent.emptied
		}
		if len(k.live)+len(requests) == 0 {
			k.removeFamily()
		}
		select {
		case req, open := <-requests:
			switch {
			case !open:
				k.dropAgent()
			case req.Hello != nil:
				k.greet(req.Hello)
			case req.Start != nil:
				k.start(req.Start)
			case req.Obey != nil:
				k.obey(req.Obey)
			}
		case <-k.someChanged:
			k.tellOfGames()
		case <-emptied:
			k.tellOfGames()
		case <-k.childEnded:
			k.reap()
		case task := <-k.tasks:
			task()
		case sig := <-k.dismissed:
			if len(k.live) == 0 {
				k.dropAgent()
			} else {
				k.log.Warn("staying until the containers have ended", "signal", sig, "containers", len(k.live))
			}
		}
	}
	if k.ephemeral {
		return k.killAll()
	}
	return nil
}

// after runs task in the loop once d has passed.
func (k *keeper) after(d time.Duration, task func()) *time.Timer {
	return time.AfterFunc(d, func() { k.tasks <- task })
}

// admit makes conn the one agent. Requests that the last one left unread are
// dropped, so nothing starts that the greeting does not show.
func (k *keeper) admit(conn net.Conn) {
	k.dropAgent()
	k.agent, k.greeted = newLink[request, Update](conn), false
}

func (k *keeper) greet(h *hello) {
	if h.Adopt {
		if err := k.takeOver(h.Except); err != nil {
			k.agent.send(Update{Refusal: err.Error()})
			return
		}
	}
	for _, c := range k.live {
		if !c.gone && c.launched == nil { // systemd may have lifted the limits to restart the agent
			_ = c.Cgroup.Create(c.Limits)
		}
	}
	k.agent.send(Update{Version: protocolVersion, Records: slices.DeleteFunc(k.liveRecords(), func(r Record) bool { return r.Task != "" })})
	k.greeted = true
}

func (k *keeper) liveRecords() (records []Record) {
	for _, c := range k.live {
		records = append(records, c.latest())
	}
	return records
}

func (k *keeper) dropAgent() {
	if k.agent != nil {
		k.agent.close()
		k.agent = nil
	}
}

func (k *keeper) tell(record Record) {
	if k.agent != nil && k.greeted && record.Task == "" {
		k.agent.send(Update{Records: []Record{record}})
	}
}

// save carries on after a failure: a full disk must not cost a running container.
func (k *keeper) save(record Record) {
	if err := k.store.write(record); err != nil {
		k.log.Error("could not write a container's state", "container", record.Identity.ID, "error", err)
	}
}
